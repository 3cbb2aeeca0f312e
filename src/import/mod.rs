//! Reads scene files.

mod budget;
mod compose;
mod context;
mod geometry;
mod gltf;
mod images;
pub(crate) mod limits;
mod memory;
mod mtl;
mod mtl_library;
mod obj;
mod paths;
mod ply;
mod polygon;
mod scene_file;
#[cfg(any(test, fuzzing))]
pub(crate) mod soundness;
mod source;
mod stl;
#[cfg(test)]
mod tests;
mod text;
pub(crate) mod views;
mod warnings;

use std::path::{Path, PathBuf};

use glam::DVec3;

use crate::error::{Error, Result};
use crate::scene::Scene;
use crate::scene::sequence::KeyFrame;
use context::Context;
pub(crate) use images::environment;
pub(crate) use memory::MeshSlices;
use scene_file::SceneFile;
pub(crate) use scene_file::{Setting, unknown};
pub(crate) use source::stem;

/// A scene, and what was learnt while reading it.
pub(crate) struct Loaded {
    pub scene: Scene,
    /// One for each cause, without a prefix.
    pub warnings: Vec<String>,
    /// Every file that was read, side files included.
    pub files: Vec<PathBuf>,
}

/// What scene files say that needs no mesh.
#[derive(Default)]
pub(crate) struct Preamble {
    pub settings: Vec<Setting>,
    pub up: Option<DVec3>,
    pub key_frames: Vec<KeyFrame>,
}

/// Reads the files at `paths` as one scene.
pub(crate) fn load(paths: &[PathBuf]) -> Result<Loaded> {
    load_with_meshes(paths, &[])
}

/// Makes one scene of the files at `paths` and, after them, `meshes`.
pub(crate) fn load_with_meshes(paths: &[PathBuf], meshes: &[MeshSlices]) -> Result<Loaded> {
    if paths.is_empty() && meshes.is_empty() {
        return Err(Error::Input("name a scene to render".into()));
    }
    let mut context = Context::default();
    let mut parts = Vec::new();
    for path in paths {
        if is_scene_file(path) {
            context.read(path);
            let file = open_scene_file(path)?;
            let scene =
                file.build(&mut context).and_then(|it| context.budget.shortage().and(Ok(it)));
            parts.push(scene.map_err(|fault| Error::in_file(path, fault))?);
        } else {
            parts.push(model(path, &mut context)?);
        }
    }
    for (index, mesh) in meshes.iter().enumerate() {
        let name = PathBuf::from(format!("mesh {index}"));
        parts.push(mesh.read(&name, &mut context).map_err(|fault| Error::in_file(&name, fault))?);
    }
    let mut scene = compose::merge(parts);
    scene.keep_used_images();
    if let (0, Some(path)) = (scene.triangle_count(), paths.first()) {
        return Err(Error::in_file(path, "it has no [[mesh]]; add one, or name a mesh after it"));
    }
    Ok(Loaded { scene, warnings: context.warnings, files: context.files })
}

/// Reads the scene files among `paths`, and sees that the others are there. No mesh is read.
pub(crate) fn preamble(paths: &[PathBuf]) -> Result<Preamble> {
    let mut preamble = Preamble::default();
    for path in paths {
        if !is_scene_file(path) {
            reader(path).map_err(|fault| Error::in_file(path, fault))?;
            continue;
        }
        let file = open_scene_file(path)?;
        preamble.settings.extend(file.settings());
        preamble.up = preamble.up.or(file.up());
        preamble.key_frames.extend(file.cameras().map_err(|fault| Error::in_file(path, fault))?.1);
    }
    Ok(preamble)
}

fn is_scene_file(path: &Path) -> bool {
    source::extension(path) == "toml"
}

fn open_scene_file(path: &Path) -> Result<SceneFile<'_>> {
    let file = source::read(path).and_then(|bytes| SceneFile::parse(path, &bytes));
    file.map_err(|fault| Error::in_file(path, fault))
}

fn model(path: &Path, context: &mut Context) -> Result<Scene> {
    context.read(path);
    let scene = reader(path).and_then(|read| {
        let scene = read(path, &source::read(path)?, context)?;
        context.budget.shortage()?;
        context.budget.add_triangles(scene.triangle_count()).and(Ok(scene))
    });
    scene.map_err(|fault| Error::in_file(path, fault))
}

type Reader = fn(&Path, &[u8], &mut Context) -> Result<Scene, String>;

/// The reader for the mesh at `path`, which must exist.
fn reader(path: &Path) -> Result<Reader, String> {
    let reader: Result<Reader, _> = match source::extension(path).as_str() {
        "obj" => Ok(obj::read),
        "ply" => Ok(ply::read),
        "stl" => Ok(stl::read),
        "gltf" | "glb" => Ok(gltf::read),
        "png" | "jpg" | "jpeg" | "exr" | "pfm" | "hdr" => {
            return Err("this is an image; put -o before an output, or --env before a sky".into());
        }
        "mtl" => Err("this is a material library; name the OBJ file that uses it"),
        "json" => Err("this is no mesh; put --views before a list of views"),
        "zip" | "7z" | "rar" | "tar" | "tgz" => Err("this is an archive; unpack it first"),
        _ => Err("only .obj, .ply, .stl, .gltf, .glb and .toml can be read; export it as glTF"),
    };
    source::size(path)?;
    Ok(reader?)
}
