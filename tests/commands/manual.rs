//! The manual against the product. A block that opens with "```sh tested" is run.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::common::{Folder, RAYTRACE, mpirun, scene, start};

/// For the files that examples suppose a reader to have.
const STAND_INS: [(&str, &str); 11] = [
    ("room.obj", "scenes/cornell.obj"),
    ("model.obj", "scenes/cornell.obj"),
    ("cornell.mtl", "scenes/cornell.mtl"),
    ("model.glb", "fuzz/seeds/gltf/model.glb"),
    ("model.ply", "fuzz/seeds/ply/model.ply"),
    ("step-0001.ply", "fuzz/seeds/ply/model.ply"),
    ("step-0002.ply", "fuzz/seeds/ply/model.ply"),
    ("animated.gltf", "fuzz/seeds/gltf/animated.gltf"),
    ("flow.vtu", "fuzz/seeds/vtu/cells.vtu"),
    ("scan.nrrd", "scenes/parts/cloud.nrrd"),
    ("part.stl", "fuzz/seeds/stl/model.stl"),
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let files = ["", "docs", "renders"].iter().flat_map(|folder| root().join(folder).read_dir());
    let paths = files.flatten().map(|file| file.unwrap().path());
    let pages = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Stands in for `raytrace`. It makes every render small, so that the manual can show large ones.
fn shrinking_script() -> String {
    format!(
        r#"#!/bin/sh
case "$*" in
doctor* | info* | completions* | -* | scale*--reports*) exec '{RAYTRACE}' "$@" ;;
esac
for word; do
    shift
    case $last in
    --size) word=32x18 ;;
    --ranks) word=1,2 ;;
    --spp | --turntable) word=$((word > 32 ? 32 : word)) ;;
    esac
    set -- "$@" "$word"
    last=$word
done
case "$*" in *--size*) ;; *) set -- "$@" --size 32x18 ;; esac
exec '{RAYTRACE}' "$@"
"#
    )
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "the manual uses mpirun")]
fn commands_in_the_manual_work() {
    let mut count = 0;
    for (path, text) in pages() {
        // A page's blocks share a folder, so that one can use what another wrote.
        let folder = Folder::new();
        symlink(scene(""), folder.path("scenes")).unwrap();
        for (name, file) in STAND_INS {
            fs::copy(root().join(file), folder.path(name)).unwrap();
        }
        fs::create_dir(folder.path("bin")).unwrap();
        fs::write(folder.path("bin/raytrace"), shrinking_script()).unwrap();
        fs::set_permissions(folder.path("bin/raytrace"), fs::Permissions::from_mode(0o755))
            .unwrap();
        for block in text.split("```sh tested\n").skip(1) {
            let block = block.split("```").next().unwrap();
            let launcher = format!("mpirun() {{ command '{}' \"$@\"; }}", mpirun());
            let script = format!("{launcher}\nPATH=$PWD/bin:$PATH\nset -ex\n{block}");
            let ran = start(folder.command("bash", "-c").arg(script)).finish();
            assert_eq!(ran.status, Some(0), "{}:\n{}", path.display(), ran.stderr);
            count += 1;
        }
    }
    assert!(count >= 4, "only {count} blocks are marked");
}

#[test]
fn manual_has_every_flag_of_the_help() {
    let flags = |text: &str| -> BTreeSet<String> {
        let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
        words.filter(|word| word.starts_with("--")).map(String::from).collect()
    };
    let documented = flags(&String::from_iter(pages().into_iter().map(|page| page.1)));
    for tool in ["", "view", "batch", "doctor", "info"] {
        let offered = flags(&Folder::new().run(&format!("{tool} --help")).succeeded().stdout);
        assert!(offered.contains("--help"));
        assert_eq!(Vec::from_iter(offered.difference(&documented)), [""; 0], "raytrace {tool}");
    }
}

#[test]
fn links_in_the_manual_lead_somewhere() {
    for (path, text) in pages() {
        for link in text.split("](").skip(1).filter(|link| !link.starts_with("http")) {
            let target = path.with_file_name(link.split([')', '#']).next().unwrap());
            assert!(target.exists(), "{} links to {}", path.display(), target.display());
        }
    }
}
