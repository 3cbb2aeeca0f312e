//! Writes the kernels' copy of the shared structs, compiles the kernels for the CPU, and gathers
//! their source into one text for NVRTC.

#[path = "src/layout/header.rs"]
mod header;
#[allow(dead_code, reason = "only the descriptions of its items are needed")]
#[path = "src/layout/mod.rs"]
mod layout;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use layout::macros;

/// Floating-point arithmetic must be exactly as written, or the bits would differ from the GPU's.
const CPU_FLAGS: &str = "-std=c++17 -ffp-contract=off -fno-fast-math -fno-math-errno \
                         -fno-exceptions -fno-rtti -fno-strict-aliasing";
const AVX2_FLAGS: &str = "-mavx2 -mfma -mbmi -mpopcnt";

fn layout_header() -> String {
    let functions = layout::CpuEntryPoints::FUNCTIONS;
    let check = |name| format!("static_assert(sizeof(kernel_takes_wave({name})))");
    format!(
        "#pragma once\n{}{}#define CHECK_GPU_KERNELS {}\n",
        header::data(layout::CONSTANTS, layout::STRUCTS),
        header::entry_points("CpuEntryPoints", "CPU_ENTRY_POINTS", functions),
        Vec::from_iter(layout::GPU_KERNELS.iter().map(check)).join("; ")
    )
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

fn compile_for_cpu(variant: &str, flags: &str, out: &Path) {
    let mut build = cc::Build::new();
    build.cpp(true).cpp_link_stdlib(None).opt_level(3).debug(false);
    build.include("kernels").include(out).out_dir(out.join(variant));
    build.define("ENTRY_POINTS", format!("raytrace_kernels_{variant}").as_str());
    build.flags(CPU_FLAGS.split_whitespace().chain(flags.split_whitespace()));
    build.file("kernels/entry_cpu.cpp").compile(&format!("kernels_{variant}"));
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-changed=src/layout");
    // For the tests, which compile their own entry points.
    println!("cargo::rustc-env=KERNEL_CPU_FLAGS={CPU_FLAGS}");
    println!("cargo::rustc-env=KERNEL_AVX2_FLAGS={AVX2_FLAGS}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("layout.h"), layout_header())?;

    let mut source = String::new();
    amalgamate("entry_cuda.cu", &out, &mut HashSet::new(), &mut source);
    fs::write(out.join("kernels.cu"), source)?;

    compile_for_cpu("portable", "", &out);
    if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        compile_for_cpu("avx2", AVX2_FLAGS, &out);
    }
    Ok(())
}
