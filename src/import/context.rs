//! What the files of one load share: warnings, side files that are read once, and the memory.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use image::DynamicImage;

use super::budget::Budget;
use super::images::ImageCache;
use super::mtl_library::Libraries;
use super::paths::FileResolver;

#[derive(Default)]
pub(super) struct Context {
    /// These two have no duplicates, and are in order of first occurrence.
    pub warnings: Vec<String>,
    pub files: Vec<PathBuf>,
    pub resolver: FileResolver,
    pub budget: Budget,
    pub images: ImageCache,
    /// By the paths of the libraries that an OBJ file names.
    pub material_libraries: HashMap<Vec<PathBuf>, Arc<Libraries>>,
    known_warnings: HashSet<String>,
    known_files: HashSet<PathBuf>,
}

impl Context {
    pub fn warn(&mut self, path: &Path, fault: impl Display) {
        let warning = format!("{}: {fault}", path.display());
        if self.known_warnings.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }

    pub fn read(&mut self, path: &Path) {
        if self.known_files.insert(path.to_owned()) {
            self.files.push(path.to_owned());
        }
    }
}

/// Returns the images that could be read, and for each file its index among them.
pub(super) fn read_textures(
    files: Vec<PathBuf>,
    context: &mut Context,
) -> (Vec<Arc<DynamicImage>>, Vec<Option<u32>>) {
    let (mut images, mut indices) = (Vec::new(), Vec::new());
    for (file, image) in files.iter().zip(context.images.read(&files, &context.budget)) {
        context.read(file);
        indices.push(image.is_ok().then_some(images.len() as u32));
        match image {
            Ok(image) => images.push(image),
            Err(fault) => context.warn(file, format!("left out this texture: {fault}")),
        }
    }
    (images, indices)
}
