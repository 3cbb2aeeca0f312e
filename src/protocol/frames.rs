//! Whole frames, which one worker renders and writes, and whose scene it may load too.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{JobId, LeaseId};
use crate::atomic_file::Stage;
use crate::error::Error;
use crate::file_stamp::FileStamp;
use crate::film::{FileHashes, OutOfRange};
use crate::job::{Recipe, Shot, Source};

/// Answered by a [`Delivery`], unless the worker gives its device up or the job ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FrameLease {
    pub job: JobId,
    pub id: LeaseId,
    pub frames: LeasedFrames,
    /// The worker leaves its files as these parts. Only the master renames them, so a worker that
    /// has been given up can replace no file.
    pub stage: Stage,
    /// Files of the master's in the outputs' folders. A worker that lacks one sees other folders.
    #[serde(with = "crate::raw_path")]
    pub markers: Vec<PathBuf>,
    pub hashes_files: bool,
    /// About how long the device will trace this scene; 0 if that is not known.
    pub seconds_left: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum LeasedFrames {
    /// All of these, in the scene that the worker was last assigned.
    OfAssignedScene(Box<Shot>),
    /// Those at `places` in a scene that the worker is to load.
    OfSource { scene: u32, recipe: Box<Recipe>, source: Source, places: Range<u32> },
}

/// What a worker has done of one lease.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkDone {
    pub samples: u64,
    pub rays: u64,
    pub non_finite_samples: u64,
    pub device_seconds: f64,
    /// 0 if it held the scene already.
    pub load_seconds: f64,
}

impl WorkDone {
    /// How many scenes like its own must be loaded at once to keep ahead of the device. Nothing if
    /// it loaded none, or rendered nothing.
    pub fn loads_at_once(&self) -> Option<usize> {
        const MARGIN: f64 = 1.25;
        const MOST: usize = 4;
        let loads = (MARGIN * self.load_seconds / self.device_seconds).ceil();
        (loads.is_finite() && loads > 0.0).then(|| MOST.min(loads as usize))
    }
}

/// What was learnt by loading a scene, or by trying to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SceneSummary {
    pub triangles: u64,
    /// Without a prefix.
    pub warnings: Vec<String>,
    pub black_image_hint: String,
    /// Of every file that was read or looked for.
    pub inputs: Vec<FileStamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub work: WorkDone,
    /// Empty for an assigned scene.
    pub summary: SceneSummary,
    pub outcome: LeaseOutcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum LeaseOutcome {
    /// Each of its frames, in order.
    Staged(Vec<WrittenFrame>),
    /// The scene's files are at fault.
    Unloadable(Error),
    /// The worker cannot load or write frames, for this reason.
    Declined(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct WrittenFrame {
    /// The fewest samples that a pixel has.
    pub spp: u32,
    /// Of its linear data.
    pub hash: u64,
    pub is_black: bool,
    pub out_of_range: OutOfRange,
    /// Where its files are, or will be once they are committed.
    #[serde(with = "crate::raw_path")]
    pub paths: Vec<PathBuf>,
    /// Of those files, as [`crate::file_stamp::version_of`] gives it.
    pub version: u64,
    /// Empty unless they were asked for.
    pub files: FileHashes,
    /// Added up over the cores.
    pub resolve_seconds: f64,
    /// For its files, up to the moment when this was sent.
    pub save_seconds: f64,
}
