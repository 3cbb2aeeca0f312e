//! Decides what a render takes over from its checkpoint.

use std::path::Path;

use super::Checkpoint;
use super::fingerprint::{Fingerprint, film_text};
use crate::error::Result;
use crate::film::frame_path;
use crate::job::Setup;
use crate::kernel::build_name;

pub(crate) struct Resumed {
    pub checkpoint: Checkpoint,
    /// Without a prefix.
    pub warning: Option<String>,
    pub note: Option<String>,
}

impl Checkpoint {
    /// An empty one, with tiles of `tile_side`, if there is no file at `path`.
    pub fn resume(path: &Path, setup: &Setup, tile_side: u32) -> Result<Resumed> {
        let Setup { files, description, frames, settings, outputs, .. } = setup;
        let fresh = Self {
            build: build_name(),
            fingerprint: Fingerprint::new(files, description, frames, settings)?,
            film: film_text(&outputs.film),
            ..Self::empty(tile_side)
        };
        let Some(mut saved) = Self::load(path, &fresh.fingerprint, settings)? else {
            return Ok(Resumed { checkpoint: fresh, warning: None, note: None });
        };
        let warning = (saved.build != fresh.build).then(|| {
            format!(
                "{} is from raytrace {}; the picture will be right, but its bits may differ from \
                 one rendered in one go",
                path.display(),
                saved.build
            )
        });
        // A finished frame counts only if its files are what this command would write.
        let has_files = |index: u32| {
            frames.get(index as usize).is_some_and(|frame| {
                outputs.paths.iter().all(|path| frame_path(path, frame.0).exists())
            })
        };
        saved.finished.retain(|&index, frame| {
            saved.film == fresh.film
                && frame.spp == settings.spp
                && has_files(index)
                && !saved.partial.contains_key(&index)
        });
        let checkpoint = Self { build: fresh.build, film: fresh.film, ..saved };
        Ok(Resumed { checkpoint, warning, note: Some(format!("resuming from {}", path.display())) })
    }
}
