//! Reads scene files.

mod compose;
mod geometry;
mod images;
mod limits;
mod log;
mod mtl;
mod obj;
mod paths;
mod polygon;
mod source;
#[cfg(test)]
mod tests;
mod text;
pub(crate) mod views;

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::scene::Scene;
pub(crate) use images::environment;
use log::Log;

/// A scene, and what was learnt while reading it.
pub(crate) struct Loaded {
    pub scene: Scene,
    /// One for each cause, without a prefix.
    pub warnings: Vec<String>,
    /// Every file that was read, side files included.
    pub files: Vec<PathBuf>,
}

/// Reads the files at `paths` as one scene.
pub(crate) fn load(paths: &[PathBuf]) -> Result<Loaded> {
    let mut log = Log::default();
    let parts = paths.iter().map(|path| model(path, &mut log)).collect::<Result<_>>()?;
    let scene = compose::merge(parts);
    Ok(Loaded { scene, warnings: log.warnings, files: log.files })
}

fn model(path: &Path, log: &mut Log) -> Result<Scene> {
    let bytes = source::read(path).map_err(|fault| Error::in_file(path, fault))?;
    log.read(path);
    match source::extension(path).as_str() {
        "obj" => obj::read(path, &bytes, log),
        _ => Err("this is not a format that can be read".to_owned()),
    }
    .map_err(|fault| Error::in_file(path, fault))
}
