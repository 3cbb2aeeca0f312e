//! Develops and writes frames and checkpoints on threads of their own, so that the master's loop
//! never waits for a disk.

use std::ops::Range;
use std::path::PathBuf;
use std::thread::Scope;

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::Job;
use super::checkpoint::{Checkpoint, Finished, Partial};
use crate::error::Result;
use crate::schedule::Ranges;

/// Each uses all cores while it encodes; several keep them busy while one waits for the disk.
pub(super) const WRITERS: u32 = 4;

enum Chore {
    Frame { index: u32, partial: Partial, is_preview: bool },
    Save(Checkpoint, PathBuf),
}

pub(super) enum Done {
    Frame { index: u32, finished: Finished, is_black: bool, span: Range<f64> },
    Preview,
    Saved,
}

pub(super) struct Darkroom {
    /// A frame always goes to the same writer, so its final picture comes after its previews. The
    /// last one saves checkpoints.
    writers: Vec<Sender<Chore>>,
    /// Each with whether it worked.
    pub done: Receiver<(Done, Result<()>)>,
}

impl Darkroom {
    /// Its threads end when it is dropped and they have done their chores.
    pub fn open<'scope>(scope: &'scope Scope<'scope, '_>, job: &'scope Job) -> Self {
        let (report, done) = unbounded();
        let start = |_| {
            let ((writer, chores), report) = (unbounded(), report.clone());
            scope.spawn(move || {
                chores.iter().for_each(|chore| _ = report.send(carry_out(chore, job)))
            });
            writer
        };
        Self { writers: (0..=WRITERS).map(start).collect(), done }
    }

    pub fn write(&self, index: u32, partial: Partial, is_preview: bool) {
        _ = self.writers[(index % WRITERS) as usize].send(Chore::Frame {
            index,
            partial,
            is_preview,
        });
    }

    pub fn save(&self, checkpoint: Checkpoint, path: PathBuf) {
        _ = self.writers[WRITERS as usize].send(Chore::Save(checkpoint, path));
    }

    /// Waits for the chores at hand.
    pub fn close(&mut self) {
        self.writers.clear();
        self.done.iter().for_each(drop);
    }
}

fn carry_out(chore: Chore, job: &Job) -> (Done, Result<()>) {
    let (index, partial, is_preview) = match chore {
        Chore::Frame { index, partial, is_preview } => (index, partial, is_preview),
        Chore::Save(checkpoint, path) => return (Done::Saved, checkpoint.save(&path)),
    };
    let start = job.now();
    let samples: Vec<u32> = partial.done.iter().map(Ranges::count).collect();
    let picture = partial.sums.resolve(&job.settings, job.scene.header().film_scale, &samples);
    drop(partial);
    let finished = Finished { spp: samples.into_iter().min().unwrap_or(0), hash: picture.hash() };
    let is_black = picture.is_black();
    let outcome = (job.deliver)(picture, job.frames[index as usize].0);
    (
        if is_preview {
            Done::Preview
        } else {
            Done::Frame { index, finished, is_black, span: start..job.now() }
        },
        outcome,
    )
}
