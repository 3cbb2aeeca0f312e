//! Where finished tiles and frames go: to files, to memory, or back to the caller as sums.

mod files;
mod memory;
mod sums;

use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::Receiver;
use rayon::prelude::*;

use crate::error::Result;
use crate::film::{FrameSums, Picture, ResolvedFrame, Strip, StripSums, TileSums};
use crate::job::{Frame, Shot};
use crate::protocol::WrittenFrame;
use crate::settings::ImageSettings;
use crate::tile::{Grid, Task};
pub(crate) use files::{FileSink, WRITERS, is_written_early};
pub(crate) use memory::MemorySink;
pub(crate) use sums::SumsSink;

/// Takes a job's frames. No method may wait for a disk.
pub(crate) trait FrameSink {
    /// The tile has all its samples in `sums`, so work on it can begin.
    fn tile_done(&mut self, _: &FrameRef, _tile: u32, _sums: &FrameSums) {}

    /// Some of the tiles of the frame at `index` are rendered again, so what was made of them is void.
    fn frame_reset(&mut self, _index: u32) {}

    /// Called often in about the last second of the job, with its last frame.
    fn end_is_near(&mut self, _: &FrameRef) {}

    /// Shows a frame that is not complete. Answered by [`SinkEvent::Previewed`].
    fn preview(&mut self, frame: &FrameRef, snapshot: Snapshot);

    /// Answered by [`SinkEvent::Written`]. After a reset the frame comes again.
    fn frame_done(&mut self, frame: &FrameRef, snapshot: Snapshot);

    fn events(&self) -> Receiver<SinkEvent>;

    /// Returns when all that it was given has been dealt with.
    fn flush(&mut self) {}
}

/// A frame of a shot, with the index by which a sink knows it.
#[derive(Clone)]
pub(crate) struct FrameRef {
    pub index: u32,
    pub shot: Arc<Shot>,
    pub place: u32,
}

impl FrameRef {
    pub fn frame(&self) -> &Frame {
        &self.shot.frames[self.place as usize]
    }

    fn resolve(&self, sums: &StripSums) -> Picture {
        self.shot.resolve(self.place, sums)
    }
}

/// Cuts a batch's sums into those of its tasks, without a copy.
pub(crate) fn sums_by_task<'a>(
    sums: Vec<u64>,
    tasks: impl IntoIterator<Item = &'a Task>,
    grid: Grid,
    settings: &ImageSettings,
) -> Vec<TileSums> {
    let (message, channels, mut end) = (Arc::new(sums), settings.channels(), 0);
    let of_task = |task: &Task| {
        let start = end;
        end += grid.tile(task.tile).pixel_count() as usize * channels;
        TileSums { message: message.clone(), range: start..end }
    };
    tasks.into_iter().map(of_task).collect()
}

/// A frame's sums as they stood.
pub(crate) struct Snapshot {
    pub sums: FrameSums,
    /// For each tile, the samples of each of its pixels.
    pub samples: Vec<u32>,
}

pub(crate) enum SinkEvent {
    Written(u32, Result<WrittenFrame>),
    Previewed(Result<()>),
    /// The top of a frame has been written ahead of the rest.
    WrittenEarly {
        seconds: f64,
    },
}

impl Snapshot {
    fn strip(&self, strip: u32) -> StripSums {
        self.sums.strip(strip, |tile| self.samples[tile as usize])
    }

    /// Of the frame at `place` in `shot`.
    fn resolve_strips(&self, shot: &Shot, place: u32) -> Vec<Strip> {
        let strips = (0..self.sums.grid().strip_count()).into_par_iter();
        strips.map(|strip| Strip::new(shot.resolve(place, &self.strip(strip)), None)).collect()
    }

    /// Of a shot's first frame.
    pub fn picture(&self, shot: &Shot) -> Picture {
        ResolvedFrame(self.resolve_strips(shot, 0).iter().collect()).picture()
    }

    /// Of a frame whose saving has just ended. It says nothing of files yet.
    fn written(
        &self,
        resolved: &ResolvedFrame,
        resolve_seconds: f64,
        began_saving: Instant,
    ) -> WrittenFrame {
        WrittenFrame {
            spp: self.samples.iter().copied().min().unwrap_or(0),
            hash: resolved.hash(),
            is_black: resolved.is_black(),
            out_of_range: resolved.out_of_range(),
            resolve_seconds,
            save_seconds: began_saving.elapsed().as_secs_f64(),
            ..Default::default()
        }
    }
}
