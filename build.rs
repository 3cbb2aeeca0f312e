//! Writes the kernels' copy of the shared structs, compiles the kernels for the CPU, and gathers
//! each GPU program's source into one text for NVRTC. Also names the build.

#[path = "src/layout/header.rs"]
mod header;
#[allow(dead_code, reason = "only the descriptions of its items are needed")]
#[path = "src/layout/mod.rs"]
mod layout;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::{env, fs, io, thread};

use layout::macros;
use xxhash_rust::xxh3::Xxh3;

/// Floating-point arithmetic must be exactly as written, or the bits would differ from the GPU's.
const CPU_FLAGS: &str = "-std=c++17 -ffp-contract=off -fno-fast-math -fno-math-errno \
                         -fno-exceptions -fno-rtti -fno-strict-aliasing";
const AVX2_FLAGS: &str = "-mavx2 -mfma -mbmi -mpopcnt";
const AVX512_FLAGS: &str = "-mavx512bw -mavx512dq -mavx512vl -mfma -mbmi -mpopcnt";
const SOURCE_EXTENSIONS: [&str; 4] = ["rs", "h", "cpp", "cu"];

fn layout_header() -> String {
    let functions = layout::CpuEntryPoints::FUNCTIONS;
    [
        "#pragma once\n".into(),
        header::features(layout::FEATURES),
        header::data(layout::bsdfs::CONSTANTS, layout::bsdfs::STRUCTS),
        header::data(layout::media::CONSTANTS, layout::media::STRUCTS),
        header::data(layout::data::CONSTANTS, layout::data::STRUCTS),
        header::data(layout::shading::CONSTANTS, layout::shading::STRUCTS),
        header::data(layout::camera::CONSTANTS, layout::camera::STRUCTS),
        header::data(layout::guide::CONSTANTS, layout::guide::STRUCTS),
        header::data(layout::CONSTANTS, layout::STRUCTS),
        header::data(layout::build::CONSTANTS, layout::build::STRUCTS),
        header::data(layout::paging::CONSTANTS, layout::paging::STRUCTS),
        header::entry_points("CpuEntryPoints", "CPU_ENTRY_POINTS", functions),
        header::kernel_list(&layout::KERNELS),
        header::kernel_list(&layout::build::KERNELS),
    ]
    .concat()
}

/// Appends `name` with its includes in place, each once, and `#line`s for messages and profilers.
fn amalgamate(name: &str, out: &Path, seen: &mut HashSet<String>, text: &mut String) {
    if !seen.insert(name.to_owned()) {
        return;
    }
    let folder = if name == "layout.h" { out } else { Path::new("kernels") };
    let source = fs::read_to_string(folder.join(name)).expect(name);
    *text += &format!("#line 1 \"{name}\"\n");
    for (index, line) in source.lines().enumerate() {
        if let Some(included) = line.strip_prefix("#include \"") {
            amalgamate(included.trim_end_matches('"'), out, seen, text);
            *text += &format!("#line {} \"{name}\"", index + 2);
        } else if line != "#pragma once" {
            *text += line;
        }
        *text += "\n";
    }
}

/// Adds the names and bytes of all files under `path`.
fn hash_files(path: &Path, hasher: &mut Xxh3) -> io::Result<()> {
    if path.is_dir() {
        let entries = path.read_dir()?.map(|entry| Ok(entry?.path()));
        let entries: BTreeSet<_> = entries.collect::<io::Result<_>>()?;
        return entries.iter().try_for_each(|entry| hash_files(entry, hasher));
    }
    if path.extension().is_some_and(|it| SOURCE_EXTENSIONS.iter().any(|known| it == *known)) {
        hasher.update(path.as_os_str().as_encoded_bytes());
        hasher.update(&fs::read(path)?);
    }
    Ok(())
}

/// This script runs after any change to `src`, so the compiler is spared unless `inputs` changes.
fn compile_for_cpu(variant: &str, flags: &str, inputs: u64, out: &Path) -> io::Result<()> {
    let (mut build, folder) = (cc::Build::new(), out.join(variant));
    build.cpp(true).cpp_link_stdlib(None).opt_level(3).debug(false);
    build.include("kernels").include(out).out_dir(&folder);
    build.define("ENTRY_POINTS", format!("raytrace_kernels_{variant}").as_str());
    build.flags(CPU_FLAGS.split_whitespace().chain(flags.split_whitespace()));
    let stamp = format!("{inputs:x} {:?}", build.get_compiler().to_command());
    if fs::read_to_string(folder.join("stamp")).is_ok_and(|last| last == stamp) {
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=static=kernels_{variant}");
        return Ok(());
    }
    build.file("kernels/entry_cpu.cpp").compile(&format!("kernels_{variant}"));
    fs::write(folder.join("stamp"), stamp)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-changed=src");
    // For the tests, which compile their own entry points.
    println!("cargo::rustc-env=KERNEL_CPU_FLAGS={CPU_FLAGS}");
    println!("cargo::rustc-env=KERNEL_AVX2_FLAGS={AVX2_FLAGS}");
    println!("cargo::rustc-env=KERNEL_AVX512_FLAGS={AVX512_FLAGS}");
    let (out, header) = (PathBuf::from(env::var("OUT_DIR")?), layout_header());
    fs::write(out.join("layout.h"), &header)?;

    for program in ["entry_cuda.cu", "entry_cuda_build.cu"] {
        let mut source = String::new();
        amalgamate(program, &out, &mut HashSet::new(), &mut source);
        fs::write(out.join(program), source)?;
    }

    let mut hasher = Xxh3::new();
    hasher.update(header.as_bytes());
    hash_files("kernels".as_ref(), &mut hasher)?;
    let mut variants = vec![("portable", "")];
    if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        variants.extend([("avx2", AVX2_FLAGS), ("avx512", AVX512_FLAGS)]);
    }
    thread::scope(|scope| {
        for (variant, flags) in variants {
            let (inputs, out) = (hasher.digest(), &out);
            scope.spawn(move || compile_for_cpu(variant, flags, inputs, out).expect(variant));
        }
    });
    hash_files("src".as_ref(), &mut hasher)?;
    println!("cargo::rustc-env=SOURCE_HASH={:08x}", hasher.digest() as u32);
    Ok(())
}
