//! Writes the kernels' copy of the shared structs, compiles the kernels for the CPU, and gathers
//! their source into one text for NVRTC.

#[path = "src/layout.rs"]
mod layout;

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn layout_header() -> Result<String, std::fmt::Error> {
    let mut text = String::from("#pragma once\n");
    for (name, value) in layout::CONSTANTS {
        writeln!(text, "constexpr uint {name} = {value}u;")?;
    }
    for (name, size, fields) in layout::STRUCTS {
        writeln!(text, "struct {}{name} {{", if size % 16 == 0 { "WIDE_LOADS " } else { "" })?;
        for (field, kind) in *fields {
            let (scalar, length) = match kind.trim_matches(['[', ']']).split_once(';') {
                Some((scalar, length)) => (scalar, format!("[{}]", length.trim())),
                None => (*kind, String::new()),
            };
            let scalar = scalar.replace("f32", "float").replace("u32", "uint");
            writeln!(text, "    {scalar} {field}{length};")?;
        }
        writeln!(text, "}};\nstatic_assert(sizeof({name}) == {size}, \"see src/layout.rs\");")?;
    }
    Ok(text)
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

fn compile_for_cpu(variant: &str, flags: &[&str], out: &Path) {
    let mut build = cc::Build::new();
    build.cpp(true).cpp_link_stdlib(None).std("c++17").opt_level(3).debug(false);
    build.include("kernels").include(out).out_dir(out.join(variant));
    build.define("ENTRY_POINTS", format!("raytrace_kernels_{variant}").as_str());
    let strict = ["-ffp-contract=off", "-fno-fast-math", "-fno-math-errno"];
    let bare = ["-fno-exceptions", "-fno-rtti", "-fno-strict-aliasing"];
    for flag in strict.iter().chain(&bare).chain(flags) {
        build.flag(flag);
    }
    build.file("kernels/entry_cpu.cpp").compile(&format!("kernels_{variant}"));
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-changed=src/layout.rs");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("layout.h"), layout_header()?)?;

    let mut source = String::new();
    amalgamate("entry_cuda.cu", &out, &mut HashSet::new(), &mut source);
    fs::write(out.join("kernels.cu"), source)?;

    compile_for_cpu("portable", &[], &out);
    if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        compile_for_cpu("avx2", &["-mavx2", "-mfma", "-mbmi", "-mpopcnt"], &out);
    }
    Ok(())
}
