//! From a spec and files to a job: a [`Plan`] is checked, loaded as a [`Setup`], and compiled.

mod black_image_hint;
mod cameras;
mod overrides;
mod plan;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use crate::compile::{CompiledScene, Space};
use crate::error::Result;
use crate::film::Outputs;
use crate::layout::View;
use crate::protocol::SceneIndex;
use crate::scene::{Camera, Scene};
use crate::settings::ImageSettings;
pub(crate) use cameras::as_flags;
pub(crate) use plan::{Destination, Plan};

/// A loaded scene with its lights and cameras.
pub(crate) struct Setup {
    pub scene: Scene,
    /// Each frame's number, for its file's name, and its camera.
    pub frames: Vec<(u32, Camera)>,
    pub settings: ImageSettings,
    pub outputs: Outputs,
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
}

/// Frames that are ready to render. It says nothing of who renders them.
#[derive(Clone)]
pub(crate) struct Job {
    pub scenes: Vec<Arc<CompiledScene>>,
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
        let frame = |(number, camera)| Frame {
            number,
            view: space.view(&camera, settings.size),
            scene: SceneIndex(0),
        };
        let frames = frames.into_iter().map(frame).collect();
        let scenes = vec![Arc::new(CompiledScene::new(scene)?)];
        Ok(Job { scenes, frames, settings, outputs, black_image_hint })
    }
}

impl Job {
    /// What the sums of the frame at `index` are scaled by.
    pub fn film_scale(&self, index: u32) -> f32 {
        self.scenes[self.frames[index as usize].scene.0 as usize].layout().film_scale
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
