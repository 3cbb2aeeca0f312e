//! Decides what a render takes over from its checkpoint.

use super::flags::RenderFlags;
use super::say;
use super::stage::Stage;
use crate::error::Result;
use crate::film::frame_path;
use crate::kernel::build_name;
use crate::master::{Checkpoint, Fingerprint};

/// An empty one, with tiles of `tile_side`, if there is nothing to resume.
pub(super) fn open(flags: &RenderFlags, stage: &Stage, tile_side: u32) -> Result<Checkpoint> {
    let Stage { files, description, frames, settings, outputs, .. } = stage;
    let fresh = Checkpoint {
        build: build_name(),
        look: format!("{:?}", outputs.film).replace("FilmSettings", "Development"),
        tile_side,
        ..Default::default()
    };
    let Some(path) = &flags.run.checkpoint else { return Ok(fresh) };
    let fingerprint = Fingerprint::new(files, description, frames, settings)?;
    let Some(mut saved) = Checkpoint::load(path, &fingerprint, settings)? else {
        return Ok(Checkpoint { fingerprint, ..fresh });
    };
    if saved.build != fresh.build {
        say(format_args!(
            "warning: {} is from raytrace {}; the picture will be right, but its bits may differ from one rendered in one go",
            path.display(),
            saved.build
        ));
    }
    // A finished frame counts only if its files are what this command would write.
    let is_there = |index: u32| {
        frames.get(index as usize).is_some_and(|frame| {
            outputs.paths.iter().all(|path| frame_path(path, frame.0).exists())
        })
    };
    saved.finished.retain(|&index, frame| {
        saved.look == fresh.look
            && frame.spp == settings.spp
            && is_there(index)
            && !saved.partial.contains_key(&index)
    });
    if !flags.reports.quiet {
        say(format_args!("resuming from {}", path.display()));
    }
    Ok(Checkpoint { build: fresh.build, look: fresh.look, ..saved })
}
