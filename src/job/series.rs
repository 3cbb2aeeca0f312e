//! A job of many scenes: the steps of a time series or an animation, or the assets of a batch.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use super::recipe::{Recipe, Source};
use super::time_steps::TimeSteps;
use crate::film::Outputs;
use crate::scene::Camera;

/// Each scene has as many frames as any other, and they follow each other in the job.
#[derive(Clone)]
pub(crate) struct Series {
    pub recipe: Recipe,
    pub(super) scenes: Scenes,
    /// About how long one scene takes to load, or 0 if that is not known.
    pub load_seconds: f64,
}

#[derive(Clone)]
pub(super) enum Scenes {
    Steps {
        steps: TimeSteps,
        /// Those to render, by their places.
        places: Range<u32>,
        cameras: StepCameras,
    },
    Assets {
        assets: Vec<Asset>,
        /// What they all have.
        template: Source,
    },
}

#[derive(Clone)]
pub(super) enum StepCameras {
    /// The file's own, which may move.
    OfEachScene,
    /// By the step's place, and from the first again after the last.
    InTurn(Vec<Camera>),
    /// By the frame's number. The last stays.
    Keyed(Vec<Camera>),
}

#[derive(Clone)]
pub(super) struct Asset {
    pub path: PathBuf,
    pub name: OsString,
}

impl StepCameras {
    /// From the `cameras` that were chosen for the survey. `first` is the first step.
    pub fn new(
        recipe: &Recipe,
        steps: &TimeSteps,
        first: &Source,
        cameras: Vec<Camera>,
        has_files_camera: bool,
    ) -> Self {
        let cameras_move = steps.is_animated() || steps.inputs.are_numbered_renders();
        match (first.cameras.is_empty(), &recipe.spec.views) {
            _ if has_files_camera && cameras_move => Self::OfEachScene,
            (false, None) => Self::Keyed(cameras),
            _ => Self::InTurn(cameras),
        }
    }

    pub fn at(&self, steps: &TimeSteps, place: u32) -> Option<Camera> {
        match self {
            Self::OfEachScene => None,
            Self::InTurn(cameras) => Some(cameras[place as usize % cameras.len()]),
            Self::Keyed(cameras) => {
                cameras.get(steps.numbers[place as usize] as usize).or(cameras.last()).copied()
            }
        }
    }

    pub fn source(&self, steps: &TimeSteps, place: u32) -> Source {
        let number = steps.numbers[place as usize];
        Source {
            files: steps.inputs.files(number),
            name: None,
            moment: steps.moment(number),
            cameras: Vec::from_iter(self.at(steps, place)),
            views: 0..1,
            first_number: number,
            outlines: 0,
        }
    }
}

impl Series {
    pub fn scene_count(&self) -> u32 {
        match &self.scenes {
            Scenes::Steps { places, .. } => places.len() as u32,
            Scenes::Assets { assets, .. } => assets.len() as u32,
        }
    }

    pub fn frames_per_scene(&self) -> u32 {
        match &self.scenes {
            Scenes::Steps { .. } => 1,
            Scenes::Assets { template, .. } => template.views.len() as u32,
        }
    }

    pub fn frame_count(&self) -> u32 {
        self.scene_count() * self.frames_per_scene()
    }

    pub fn is_batch(&self) -> bool {
        matches!(self.scenes, Scenes::Assets { .. })
    }

    /// The scene of the job's frame at `index`, and that frame's place in it.
    pub fn locate(&self, index: u32) -> (u32, u32) {
        (index / self.frames_per_scene(), index % self.frames_per_scene())
    }

    pub fn source(&self, scene: u32) -> Source {
        match &self.scenes {
            Scenes::Steps { steps, places, cameras } => cameras.source(steps, places.start + scene),
            Scenes::Assets { assets, template } => {
                let Asset { path, name } = assets[scene as usize].clone();
                Source { files: vec![path], name: Some(name), ..template.clone() }
            }
        }
    }

    /// Nothing for a step.
    pub fn asset_path(&self, scene: u32) -> Option<&PathBuf> {
        self.asset(scene).map(|asset| &asset.path)
    }

    fn asset(&self, scene: u32) -> Option<&Asset> {
        let Scenes::Assets { assets, .. } = &self.scenes else { return None };
        Some(&assets[scene as usize])
    }

    /// Of the job's frame at `index`.
    pub fn number(&self, index: u32) -> u32 {
        match &self.scenes {
            Scenes::Steps { steps, places, .. } => steps.numbers[(places.start + index) as usize],
            Scenes::Assets { template, .. } => template.first_number + self.locate(index).1,
        }
    }

    /// As [`super::Shot::files`] will have them.
    pub fn files(&self, index: u32) -> Vec<PathBuf> {
        let ((scene, place), number) = (self.locate(index), self.number(index));
        let name = self.asset(scene).map(|asset| asset.name.clone());
        let outputs = Outputs { name, ..self.recipe.outputs.clone() };
        let side_paths = (place == 0).then(|| self.recipe.side_paths(&outputs, number));
        outputs.files(number).chain(side_paths.into_iter().flatten().flatten()).collect()
    }

    /// Of the job's frames.
    pub fn frames_of(&self, scene: u32) -> Range<u32> {
        scene * self.frames_per_scene()..(scene + 1) * self.frames_per_scene()
    }
}
