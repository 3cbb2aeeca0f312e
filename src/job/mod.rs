//! From a spec and files to a job: a [`Plan`] is checked, loaded as a [`Setup`], and compiled.

mod black_image_hint;
mod cameras;
mod file_guard;
mod film_scale;
mod overrides;
mod plan;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use crate::compile::{SharedScene, Space};
use crate::error::{Error, Result};
use crate::film::{Outputs, Picture, StripSums};
use crate::layout::View;
use crate::memory::FreeMemory;
use crate::protocol::SceneIndex;
use crate::scene::{Camera, Scene};
use crate::settings::ImageSettings;
use crate::tile::Tile;
pub(crate) use cameras::as_flags;
pub(crate) use file_guard::{FileId, Output};
pub(crate) use film_scale::FilmScale;
pub(crate) use plan::{Destination, Plan};

/// A loaded scene with its lights and cameras.
pub(crate) struct Setup {
    pub scene: Scene,
    /// Each frame's number, for its file's name, and its camera.
    pub frames: Vec<(u32, Camera)>,
    pub settings: ImageSettings,
    pub outputs: Outputs,
    /// The files that were named, in their order.
    pub scenes: Vec<PathBuf>,
    /// Every input file that was read.
    pub files: Vec<PathBuf>,
    /// The spec's overrides of lights and materials, as a checkpoint hashes them.
    pub description: String,
    /// Without a prefix.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Frame {
    /// For its file's name.
    pub number: u32,
    pub view: View,
    pub scene: SceneIndex,
    pub film_scale: FilmScale,
}

/// Frames that are ready to render. It says nothing of who renders them.
#[derive(Clone)]
pub(crate) struct Job {
    pub scenes: Vec<Arc<SharedScene>>,
    pub frames: Vec<Frame>,
    pub settings: ImageSettings,
    pub outputs: Outputs,
    /// The warning to give if every frame is black.
    pub black_image_hint: String,
}

impl Setup {
    pub fn compile(self) -> Result<Job> {
        let black_image_hint = black_image_hint::guess(&self).into();
        let Self { scene, frames, settings, outputs, .. } = self;
        let space = Space::of(&scene);
        let scene = Arc::new(SharedScene::new(scene)?);
        let (compiled, _) = scene.with_best_tree();
        let frame = |(number, camera)| {
            let view = space.view(&camera, settings.size);
            let film_scale = FilmScale::choose(&compiled, view, &settings);
            Frame { number, view, scene: SceneIndex(0), film_scale }
        };
        let frames = frames.into_par_iter().map(frame).collect();
        Ok(Job { scenes: vec![scene], frames, settings, outputs, black_image_hint })
    }
}

impl Job {
    /// A strip of the frame at `index`.
    pub fn resolve(&self, index: u32, sums: &StripSums) -> Picture {
        let exponent = self.frames[index as usize].film_scale.exponent;
        sums.resolve(&self.settings, self.outputs.film_range(exponent))
    }

    /// How many frames the free memory holds at once.
    pub fn frames_in_memory(&self) -> Result<usize> {
        frames_in_memory(&self.settings, &self.outputs)
    }

    /// The job of the frame at `index` alone.
    pub fn only_frame(&self, index: usize) -> Option<Self> {
        let frame = *self.frames.get(index)?;
        Some(Self {
            scenes: vec![self.scenes[frame.scene.0 as usize].clone()],
            frames: vec![Frame { scene: SceneIndex(0), ..frame }],
            settings: self.settings,
            outputs: self.outputs.clone(),
            black_image_hint: self.black_image_hint.clone(),
        })
    }
}

/// How many such frames the free memory holds at once. It is an error if that is none.
pub(crate) fn frames_in_memory(settings: &ImageSettings, outputs: &Outputs) -> Result<usize> {
    // Beside the sums: compressed strips, or else strips, the picture and an encoder's planes in
    // floats, each half as large as the sums.
    let bytes = settings.frame_bytes() * if outputs.is_png_in_strips() { 3 } else { 5 } / 2;
    let (free, Tile { width, height, .. }) = (FreeMemory::now(), settings.area());
    free.check(bytes, format_args!("a frame of {width}x{height}"))
        .map_err(|fault| Error::Input(format!("{fault}; render it in parts with --crop")))?;
    Ok((free.bytes / bytes) as usize)
}
