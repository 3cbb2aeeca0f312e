//! From a spec and files to a job: a [`Plan`] is checked, loaded as a [`Setup`], and compiled.

mod black_image_hint;
mod cameras;
mod data_look;
mod dataset;
mod default_notes;
mod defaults;
mod file_guard;
mod film_scale;
mod frame_cameras;
mod kept_scene;
mod live_scene;
mod overrides;
mod placement;
mod plan;
mod random_views;
mod recipe;
mod series;
mod shot;
mod still;
mod survey;
#[cfg(test)]
mod tests;
mod texture_places;
mod time_steps;
mod videos;
mod view_sizes;

use std::path::PathBuf;

use crate::compile::{Builders, SceneSegments, SharedScene, Space};
use crate::error::{Error, Result};
use crate::file_stamp::{FileStamp, InputVersions};
use crate::film::Outputs;
use crate::memory::FreeMemory;
use crate::scene::{Camera, Scene};
use crate::settings::ImageSettings;
use crate::tile::Tile;
pub(crate) use cameras::{as_flags, widened};
pub(crate) use dataset::Dataset;
pub(crate) use defaults::{DefaultRules, Defaults, Lighting};
pub(crate) use file_guard::{FileId, Output};
pub(crate) use film_scale::FilmScale;
pub(crate) use kept_scene::KeptScene;
pub(crate) use live_scene::{LiveFrame, LiveScene};
pub(crate) use plan::{Destination, Plan};
pub(crate) use recipe::{Recipe, Source};
pub(crate) use series::Series;
pub(crate) use shot::{CompiledShot, Frame, Shot, SideFile};
pub(crate) use still::CAMERA_KEYS;
pub(crate) use texture_places::TexturePlaces;
pub(crate) use time_steps::Inputs;
pub(crate) use videos::Videos;

/// A loaded scene with its lights and cameras. For a series, it is the survey of a few steps.
pub(crate) struct Setup {
    pub scene: Scene,
    /// Each frame's number, for its file's name, and its camera.
    pub frames: Vec<(u32, Camera)>,
    pub settings: ImageSettings,
    pub outputs: Outputs,
    /// The files that were named, in their order.
    pub scenes: Vec<PathBuf>,
    /// Every input file that was read. For a series, only those that belong to no step.
    pub files: Vec<PathBuf>,
    /// As in [`crate::import::Loaded`].
    pub stamps: Vec<FileStamp>,
    /// The spec's overrides of lights and materials, as a checkpoint hashes them.
    pub description: String,
    pub default_rules: DefaultRules,
    /// Every frame sees only the backs of single-sided faces.
    pub is_seen_from_behind: bool,
    /// Without a prefix.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    pub side_files: Vec<SideFile>,
    pub series: Option<Series>,
    pub videos: Videos,
}

/// Frames that are ready to render. It says nothing of who renders them.
pub(crate) enum Job {
    OneScene(CompiledShot),
    /// Each scene is loaded when its frames are rendered, and where.
    Series(Box<Series>),
}

impl Setup {
    pub fn compile(mut self, builders: &Builders) -> Result<Job> {
        if let Some(series) = self.series.take() {
            return Ok(Job::Series(series.into()));
        }
        self.compile_scene(builders).map(Job::OneScene)
    }

    fn compile_scene(self, builders: &Builders) -> Result<CompiledShot> {
        let (segments, shot) = self.into_segments()?;
        Ok(CompiledShot::begin(SharedScene::with_first_tree(segments, builders, None)?, shot))
    }

    /// All of compiling that needs no tree. The frames have no film scale yet.
    pub fn into_segments(self) -> Result<(SceneSegments, Shot)> {
        let shot = self.shot();
        Ok((SceneSegments::new(self.scene)?, shot))
    }

    /// Of the geometry it needs only the bounds.
    fn shot(&self) -> Shot {
        let (space, settings) = (Space::of(&self.scene), self.settings);
        let frame = |&(number, camera)| Frame {
            number,
            view: space.view(&camera, settings.size),
            ..Default::default()
        };
        Shot {
            frames: self.frames.iter().map(frame).collect(),
            settings,
            outputs: self.outputs.clone(),
            side_files: self.side_files.clone(),
            black_image_hint: black_image_hint::guess(self).into(),
        }
    }
}

impl Job {
    /// Nothing for a series.
    pub fn one_scene(&self) -> Option<&CompiledShot> {
        if let Self::OneScene(compiled) = self { Some(compiled) } else { None }
    }

    pub fn series(&self) -> Option<&Series> {
        if let Self::Series(series) = self { Some(series) } else { None }
    }

    pub fn settings(&self) -> ImageSettings {
        match self {
            Self::OneScene(compiled) => compiled.shot.settings,
            Self::Series(series) => series.recipe.settings,
        }
    }

    /// In a batch they still have `{name}`.
    pub fn outputs(&self) -> &Outputs {
        match self {
            Self::OneScene(compiled) => &compiled.shot.outputs,
            Self::Series(series) => &series.recipe.outputs,
        }
    }

    pub fn frame_count(&self) -> u32 {
        match self {
            Self::OneScene(compiled) => compiled.shot.frames.len() as u32,
            Self::Series(series) => series.frame_count(),
        }
    }

    /// For the name of the file of the frame at `index`.
    pub fn number(&self, index: u32) -> u32 {
        match self {
            Self::OneScene(compiled) => compiled.shot.frames[index as usize].number,
            Self::Series(series) => series.number(index),
        }
    }

    /// Those that are written with the frame at `index`.
    pub fn files(&self, index: u32) -> Vec<PathBuf> {
        match self {
            Self::OneScene(compiled) => compiled.shot.files(index),
            Self::Series(series) => series.files(index),
        }
    }

    /// Whether the frame at `index` would be made from these very files. Always so for one scene.
    pub fn has_inputs(&self, index: u32, inputs: &InputVersions) -> bool {
        self.series().is_none_or(|series| {
            inputs.begin_with(&series.source(series.locate(index).0).files) && inputs.are_current()
        })
    }

    /// The frame at `index` alone, with the warnings of loading it.
    pub fn only_frame(&self, index: u32) -> Result<(CompiledShot, Vec<String>)> {
        match self {
            Self::OneScene(compiled) => Ok((compiled.only_frame(index), Vec::new())),
            Self::Series(series) => {
                let (scene, place) = series.locate(index);
                let mut setup =
                    series.recipe.set_up(&series.source(scene), &mut Default::default())?;
                let warnings = std::mem::take(&mut setup.warnings);
                Ok((setup.compile_scene(&Builders::default())?.only_frame(place), warnings))
            }
        }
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
