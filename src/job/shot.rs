//! A shot: the frames of one scene, and where they go.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::film_scale::{AwaitedScale, FilmScale};
use crate::compile::SharedScene;
use crate::film::{Outputs, Picture, StripSums};
use crate::guide::may_repay_training;
use crate::kernel::Batch;
use crate::layout::View;
use crate::settings::ImageSettings;
use crate::tile::Tile;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Frame {
    /// For its file's name.
    pub number: u32,
    pub view: View,
    pub film_scale: AwaitedScale,
}

/// A list of views or of ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SideFile {
    #[serde(with = "crate::raw_path")]
    pub path: PathBuf,
    pub text: String,
}

/// A frame is known by its *place* in `frames`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Shot {
    pub frames: Vec<Frame>,
    pub settings: ImageSettings,
    pub outputs: Outputs,
    /// They are written with the first frame.
    pub side_files: Vec<SideFile>,
    /// The warning to give if every frame is black.
    pub black_image_hint: String,
}

#[derive(Clone)]
pub(crate) struct CompiledShot {
    pub scene: Arc<SharedScene>,
    pub shot: Arc<Shot>,
}

impl Shot {
    /// A strip of a frame.
    pub fn resolve(&self, place: u32, sums: &StripSums) -> Picture {
        let exponent = self.frames[place as usize].film_scale.get().exponent;
        sums.resolve(&self.settings, self.outputs.film_range(exponent))
    }

    /// For tasks of this frame, and of others with its film scale.
    pub fn empty_batch(&self, place: u32) -> Batch {
        Batch::new(self.frames[place as usize].film_scale.get().sampling(&self.settings))
    }

    /// Adds a task of a frame, which may be guided.
    pub fn push(&self, batch: &mut Batch, place: u32, tile: Tile, samples: Range<u32>) {
        let frame = &self.frames[place as usize];
        batch.is_guided =
            self.settings.guiding && may_repay_training(frame.film_scale.get().rays_per_path);
        batch.push(frame.view, tile, samples);
    }

    /// A few samples from all over a frame, which would not repay a guide's training.
    pub fn probe(&self, place: u32) -> Batch {
        let (mut probe, view) = (self.empty_batch(place), self.frames[place as usize].view);
        self.settings.area().grid_of_pixels(12).for_each(|pixel| probe.push(view, pixel, 0..2));
        probe
    }

    pub fn side_files_of(&self, place: u32) -> &[SideFile] {
        if place == 0 { &self.side_files } else { &[] }
    }

    /// Those that are written with a frame.
    pub fn files(&self, place: u32) -> Vec<PathBuf> {
        let side_files = self.side_files_of(place).iter().map(|file| file.path.clone());
        self.outputs.files(self.frames[place as usize].number).chain(side_files).collect()
    }

    pub fn part(&self, places: Range<u32>) -> Self {
        Self {
            frames: self.frames[places.start as usize..places.end as usize].into(),
            settings: self.settings,
            outputs: self.outputs.clone(),
            side_files: self.side_files_of(places.start).into(),
            black_image_hint: self.black_image_hint.clone(),
        }
    }
}

impl CompiledShot {
    /// Chooses each frame's film scale.
    pub fn new(scene: SharedScene, shot: Shot) -> Self {
        let compiled = Self::begin(scene, shot);
        compiled.shot.frames.iter().for_each(|frame| _ = frame.film_scale.get());
        compiled
    }

    /// Chooses the first frames' film scales. The others follow in order, beside the render.
    pub fn begin(scene: impl Into<Arc<SharedScene>>, mut shot: Shot) -> Self {
        const RUN: usize = FilmScale::FIRST_FRAMES;
        let scene = scene.into();
        shot.frames.iter_mut().for_each(|frame| _ = frame.film_scale.0.take());
        let (traced, shot) = (scene.with_best_tree().0, Arc::new(shot));
        let choose_run = move |shot: &Shot, first: usize| {
            shot.frames[first..].par_iter().take(RUN).for_each(|frame| {
                _ = frame.film_scale.0.set(FilmScale::choose(&traced, frame.view, &shot.settings))
            })
        };
        choose_run(&shot, 0);
        let (later, mut firsts) = (Arc::downgrade(&shot), (RUN..shot.frames.len()).step_by(RUN));
        if firsts.len() > 0 {
            std::thread::spawn(move || {
                firsts.try_for_each(|first| later.upgrade().map(|shot| choose_run(&shot, first)))
            });
        }
        Self { scene, shot }
    }

    pub fn only_frame(&self, place: u32) -> Self {
        Self { scene: self.scene.clone(), shot: self.shot.part(place..place + 1).into() }
    }
}
