//! Calls single parts of the kernels through `tests/kernels/inspect.cpp`, which the tests compile
//! themselves so that no release holds it.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use glam::Vec3;
use libloading::Library;

use crate::compile::CompiledScene;
use crate::kernel::Build;
use crate::layout::macros::{entry_points, shared};
use crate::layout::{Scene, header};

shared! {
    // The kinds of a query.
    const TREE_HIT = 0;
    const BRUTE_FORCE_HIT = 1;
    const BSDF_SAMPLE = 2;
    const BSDF_VALUE = 3;
    const LIGHT_SAMPLE = 4;
    const LIGHT_PDF = 5;
    const SCALAR_FUNCTIONS = 6;
    const RANDOM_PAIR = 7;
    const FILTER_SAMPLE = 8;
    const PHASE_FUNCTION = 9;

    ---

    struct Query {
        kind: u32,
        origin: Vec3,
        direction: Vec3,
        other: Vec3,
        u: Vec3,
    }

    struct QueryResult {
        direction: Vec3,
        value: Vec3,
        pdf: f32,
        id: u32,
    }
}

entry_points! {
    struct Inspector {
        fn inspect(scene: &Scene, query: &Query) -> QueryResult;
    }
}

impl Inspector {
    pub fn portable() -> &'static Self {
        static BUILD: LazyLock<&Inspector> = LazyLock::new(|| Inspector::compile(""));
        &BUILD
    }

    /// The build that a render on this processor would use.
    pub fn fastest() -> &'static Self {
        static BUILD: LazyLock<&Inspector> =
            LazyLock::new(|| Inspector::compile(Build::fastest().flags));
        &BUILD
    }

    pub fn ask(&self, scene: &CompiledScene, query: Query) -> QueryResult {
        // SAFETY: the scene has been checked, and is in host memory.
        unsafe { (self.inspect)(scene.layout(), &query) }
    }

    fn compile(flags: &str) -> &'static Self {
        let (folder, root) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")));
        let table = header::entry_points("Inspector", "INSPECTOR_ENTRY_POINTS", Self::FUNCTIONS);
        let queries = header::data(CONSTANTS, STRUCTS) + &table;
        std::fs::write(folder.path().join("queries.h"), queries).unwrap();
        let (mut compiler, library) = (Command::new("c++"), folder.path().join("inspect.so"));
        compiler.args(["-shared", "-fPIC", "-O3", "-fvisibility-inlines-hidden"]);
        compiler.args(env!("KERNEL_CPU_FLAGS").split_whitespace().chain(flags.split_whitespace()));
        for include in [&root.join("kernels"), Path::new(env!("OUT_DIR")), folder.path()] {
            compiler.arg("-I").arg(include);
        }
        compiler.arg(root.join("tests/kernels/inspect.cpp")).arg("-o").arg(&library);
        assert!(compiler.status().unwrap().success());
        // SAFETY: the table was declared from this type, and the library is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(&library).unwrap()));
            &**library.get::<*const Self>("entry_points").unwrap()
        }
    }
}
