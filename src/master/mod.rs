//! The master: [`Driver`] carries out the scheduler's decisions without any I/O, and [`run`]
//! connects it to the clock, the workers and the disk.

mod commits;
mod contributors;
mod deliveries;
pub(crate) mod diagnostics;
mod driver;
mod event_loop;
mod faults;
mod frame_log;
mod scenes;
mod stats;
#[cfg(test)]
mod tests;
mod timer;

use std::ops::Range;
use std::sync::Arc;

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::job::{Job, Shot};
use crate::report::{Report, Timeline};
use crate::schedule::WholeFramePolicy;
use crate::settings::ImageSettings;
pub(crate) use commits::COMMIT_THREADS;
pub(crate) use driver::{Driver, Output};
pub(crate) use event_loop::{Context, run};
pub(crate) use frame_log::FrameRecord;
pub(crate) use scenes::SceneNews;

/// What the driver knows of a job at its start.
pub(crate) struct Outline {
    pub settings: ImageSettings,
    /// Of each frame.
    pub numbers: Vec<u32>,
    /// Nothing for a job of one scene, which has a shot instead.
    pub frames_per_scene: Option<u32>,
    pub shot: Option<Arc<Shot>>,
}

impl Outline {
    pub fn of_shot(shot: Arc<Shot>) -> Self {
        let numbers = shot.frames.iter().map(|frame| frame.number).collect();
        Self { settings: shot.settings, numbers, frames_per_scene: None, shot: Some(shot) }
    }

    fn of(job: &Job) -> Self {
        match job {
            Job::OneScene(compiled) => Self::of_shot(compiled.shot.clone()),
            Job::Series(series) => Self {
                settings: job.settings(),
                numbers: (0..job.frame_count()).map(|frame| job.number(frame)).collect(),
                frames_per_scene: Some(series.frames_per_scene()),
                shot: None,
            },
        }
    }
}

/// How a job is rendered. Times are seconds since its start.
#[derive(Clone, Default)]
pub(crate) struct Options {
    /// Between checkpoints. Without it none is made.
    pub checkpoint_seconds: Option<f64>,
    pub preview_seconds: Option<f64>,
    /// When rendering must end.
    pub deadline: Option<f64>,
    /// Nothing without MPI.
    pub ranks: Option<Ranks>,
    /// The most frames that memory allows to be open, if that is known.
    pub frames_in_memory: Option<usize>,
    /// Without it, the master writes every frame.
    pub whole_frames: Option<WholeFramePolicy>,
    pub keeps_timeline: bool,
    /// Asks for [`Outcome::checkpoint`], in a job of one frame.
    pub returns_checkpoint: bool,
    /// Results come without sums.
    pub is_simulated: bool,
}

#[derive(Clone)]
pub(crate) struct Ranks {
    /// Those that have a worker. The last of them is the last of all.
    pub workers: Range<u32>,
    /// How long one may not answer.
    pub silence_seconds: f64,
    /// How long the job waits for one to return when none is left that answers.
    pub return_seconds: f64,
}

impl Ranks {
    pub fn never_silent(workers: Range<u32>) -> Self {
        Self { workers, silence_seconds: f64::MAX, return_seconds: 0.0 }
    }
}

/// What a front end may want to show while a job runs.
#[derive(Debug, PartialEq)]
pub(crate) enum Notice {
    Warning(String),
    Note(String),
    /// The scene has been read and compiled.
    Loaded {
        seconds: f64,
        samples: u64,
    },
    Opened {
        is_gpu: bool,
    },
    Progress(Progress),
    /// In a job of many scenes, with the scene's index.
    Scene(u32, SceneNews),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Progress {
    /// Accepted in this run.
    pub samples: u64,
    /// Were there no time limit.
    pub samples_left: f64,
    /// From the first lease to the latest result.
    pub seconds: f64,
    /// Until the deadline, if there is one.
    pub seconds_allowed: Option<f64>,
}

pub(crate) struct Outcome {
    /// With what the master knows filled in.
    pub report: Report,
    pub timeline: Timeline,
    /// Whether every frame that this run wrote is black.
    pub is_black: bool,
    /// What a job with more samples carries on from, however this one ended.
    pub checkpoint: Option<Checkpoint>,
    pub result: Result<()>,
}

impl Outcome {
    /// What is odd about the finished pictures.
    pub fn warnings(&self, black_image_hint: &str) -> Vec<String> {
        let Report { non_finite_samples, clipped_pixels, dim_pixels, clipped_labels, .. } =
            self.report;
        let counted = [
            (
                non_finite_samples,
                "samples were not finite, and were left out; a light may be far too bright",
            ),
            (
                clipped_pixels,
                "pixels were too bright to hold, and are clipped; dim the brightest light, or \
                 leave out --exr-precision half if it is given",
            ),
            (
                dim_pixels,
                "pixels may have lost dim light, because a light in view is far too \
                 bright; dim it, or lower --exposure",
            ),
            (
                clipped_labels,
                "depths or ids do not fit a 16-bit PNG, and are clipped; give another \
                 --depth-scale, or write the layers as .npy or .exr",
            ),
        ];
        let counted = counted.into_iter().filter(|&(count, _)| count > 0);
        let counted = counted.map(|(count, what)| format!("{count} {what}"));
        counted.chain(self.is_black.then(|| black_image_hint.into())).collect()
    }
}
