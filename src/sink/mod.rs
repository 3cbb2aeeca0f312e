//! Where finished tiles and frames go: to files or to memory.

mod files;
mod memory;

use std::time::Instant;

use crossbeam_channel::Receiver;

use crate::error::Result;
use crate::film::{FileHashes, FrameSums, OutOfRange, ResolvedFrame, StripSums};
pub(crate) use files::{FileSink, WRITERS, is_written_early};
pub(crate) use memory::MemorySink;

/// Takes a job's frames, each known by its index in the job. No method may wait for a disk.
pub(crate) trait FrameSink {
    /// The tile has all its samples in `sums`, so work on it can begin.
    fn tile_done(&mut self, _frame: u32, _tile: u32, _sums: &FrameSums) {}

    /// Some of the frame's tiles are rendered again, so what was made of them is void.
    fn frame_reset(&mut self, _frame: u32) {}

    /// Called often in about the last second of the job, with its last frame.
    fn end_is_near(&mut self, _frame: u32) {}

    /// Shows a frame that is not complete. Answered by [`SinkEvent::Previewed`].
    fn preview(&mut self, frame: u32, snapshot: Snapshot);

    /// Answered by [`SinkEvent::Written`]. After a reset the frame comes again.
    fn frame_done(&mut self, frame: u32, snapshot: Snapshot);

    fn events(&self) -> Receiver<SinkEvent>;

    /// Returns when all that it was given has been dealt with.
    fn flush(&mut self) {}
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

#[derive(Default)]
pub(crate) struct WrittenFrame {
    /// The fewest samples that a pixel has.
    pub spp: u32,
    pub hash: String,
    pub is_black: bool,
    pub out_of_range: OutOfRange,
    /// Empty unless they were asked for.
    pub files: FileHashes,
    /// Added up over the cores.
    pub resolve_seconds: f64,
    /// For its files, up to the moment when this was sent.
    pub save_seconds: f64,
}

impl Snapshot {
    fn strip(&self, strip: u32) -> StripSums {
        self.sums.strip(strip, |tile| self.samples[tile as usize])
    }
}

impl WrittenFrame {
    /// Of a frame whose saving has just ended.
    fn new(
        snapshot: &Snapshot,
        resolved: &ResolvedFrame,
        resolve_seconds: f64,
        began_saving: Instant,
    ) -> Self {
        Self {
            spp: snapshot.samples.iter().copied().min().unwrap_or(0),
            hash: resolved.hash(),
            is_black: resolved.is_black(),
            out_of_range: resolved.out_of_range(),
            files: FileHashes::new(),
            resolve_seconds,
            save_seconds: began_saving.elapsed().as_secs_f64(),
        }
    }
}
