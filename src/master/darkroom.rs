//! Develops and writes frames and checkpoints on threads of their own, so that the master's loop
//! never waits for a disk.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::thread::Scope;

use crossbeam_channel::{Receiver, Sender, unbounded};
use rayon::prelude::*;

use super::Job;
use super::checkpoint::{Checkpoint, Finished, Partial};
use crate::error::Result;
use crate::film::{FrameSums, PartialPng, ResolvedFrame, Strip, StripSums};
use crate::schedule::Ranges;

/// Several keep the cores busy while one waits for the disk.
pub(super) const WRITERS: u32 = 4;

/// A frame's strips, each with the seconds that it took. Whoever needs one first develops it.
type Tray = Arc<[OnceLock<(Strip, f64)>]>;

enum Chore {
    Frame { index: u32, partial: Partial, tray: Tray, is_preview: bool },
    Spool { index: u32, tray: Tray },
    Save(Checkpoint, PathBuf),
}

pub(super) enum Done {
    Frame {
        index: u32,
        finished: Finished,
        is_black: bool,
        develop_seconds: f64,
        saving: Range<f64>,
    },
    Spooled {
        seconds: f64,
    },
    Preview,
    Saved,
}

pub(super) struct Darkroom<'a, 'job> {
    job: &'job Job<'job>,
    pool: &'a rayon::Scope<'job>,
    /// Of the frames that are still being rendered.
    trays: BTreeMap<u32, Tray>,
    /// A frame always goes to the same writer, so its final picture comes after its previews. The
    /// last one saves checkpoints.
    writers: Vec<Sender<Chore>>,
    /// Each with whether it worked.
    pub done: Receiver<(Done, Result<()>)>,
}

impl<'a, 'job> Darkroom<'a, 'job> {
    /// Its threads end when it is dropped and they have done their chores.
    pub fn open<'scope>(
        scope: &'scope Scope<'scope, 'job>,
        pool: &'a rayon::Scope<'job>,
        job: &'job Job,
    ) -> Self {
        let (report, done) = unbounded();
        let start = |_| {
            let ((writer, chores), report) = (unbounded(), report.clone());
            scope.spawn(move || {
                let mut writer = Writer { job, spooled: None };
                chores.iter().for_each(|chore| _ = report.send(writer.carry_out(chore)))
            });
            writer
        };
        Self {
            job,
            pool,
            trays: BTreeMap::new(),
            writers: (0..=WRITERS).map(start).collect(),
            done,
        }
    }

    /// Starts on a strip that has all its samples.
    pub fn develop(&mut self, index: u32, strip: u32, sums: &FrameSums) {
        let job = self.job;
        let tray = self.trays.entry(index).or_insert_with(|| empty_tray(job)).clone();
        let sums = sums.strip(strip, |_| job.settings.spp);
        self.pool.spawn(move |_| _ = tray[strip as usize].get_or_init(|| develop(&sums, job)));
    }

    /// Starts to write what is developed of a frame.
    pub fn spool(&self, index: u32) {
        if let Some(tray) = self.trays.get(&index).cloned() {
            _ = self.writers[(index % WRITERS) as usize].send(Chore::Spool { index, tray });
        }
    }

    /// Forgets what is developed of a frame whose sums have changed.
    pub fn discard(&mut self, index: u32) {
        self.trays.remove(&index);
    }

    pub fn write(&mut self, index: u32, partial: Partial, is_preview: bool) {
        let tray = if is_preview { None } else { self.trays.remove(&index) };
        let tray = tray.unwrap_or_else(|| empty_tray(self.job));
        let chore = Chore::Frame { index, partial, tray, is_preview };
        _ = self.writers[(index % WRITERS) as usize].send(chore);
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

fn empty_tray(job: &Job) -> Tray {
    (0..job.grid().strip_count()).map(|_| OnceLock::new()).collect()
}

/// Others may wait for it, so it must not hand work to the pool.
fn develop(sums: &StripSums, job: &Job) -> (Strip, f64) {
    let start = job.now();
    let picture = sums.resolve(&job.settings, job.scene.header().film_scale);
    (Strip::new(picture, job.png.map(|png| &png.film)), job.now() - start)
}

/// One of the threads.
struct Writer<'job> {
    job: &'job Job<'job>,
    /// With the tray that its strips are from.
    spooled: Option<(Tray, PartialPng)>,
}

impl Writer<'_> {
    /// Nothing if it is of another frame, or of this one before its sums changed.
    fn take_spool(&mut self, tray: &Tray) -> Option<PartialPng> {
        self.spooled.take_if(|(own, _)| Arc::ptr_eq(own, tray)).map(|(_, spool)| spool)
    }

    /// A spool that fails is given up. Writing the whole frame will tell why, if the cause lasts.
    fn spool(&mut self, index: u32, tray: Tray) {
        let ready = Vec::from_iter(tray.iter().map_while(|place| Some(&place.get()?.0)));
        let (number, area) = (self.job.frames[index as usize].0, self.job.settings.area());
        let spool = self
            .take_spool(&tray)
            .or_else(|| self.job.png?.spool(number, [area.width, area.height], ready.first()?));
        self.spooled = spool.and_then(|mut spool| {
            let new = &ready[spool.strips..];
            (new.is_empty() || spool.add(new).is_ok()).then(|| (tray.clone(), spool))
        });
    }

    fn carry_out(&mut self, chore: Chore) -> (Done, Result<()>) {
        let job = self.job;
        let (index, partial, tray, is_preview) = match chore {
            Chore::Frame { index, partial, tray, is_preview } => (index, partial, tray, is_preview),
            Chore::Spool { index, tray } => {
                let start = job.now();
                self.spool(index, tray);
                return (Done::Spooled { seconds: job.now() - start }, Ok(()));
            }
            Chore::Save(checkpoint, path) => return (Done::Saved, checkpoint.save(&path)),
        };
        let samples = |tile| partial.done[tile as usize].count();
        let strips = tray.par_iter().enumerate().map(|(strip, place)| {
            let (strip, seconds) =
                place.get_or_init(|| develop(&partial.sums.strip(strip as u32, samples), job));
            (strip, *seconds)
        });
        let (strips, seconds): (Vec<_>, Vec<f64>) = strips.unzip();
        let (print, start) = (ResolvedFrame(strips), job.now());
        let is_written = self.take_spool(&tray).is_some_and(|spool| {
            let rest = &print.0[spool.strips..];
            spool.finish(rest).is_ok()
        });
        let outcome =
            if is_written { Ok(()) } else { (job.deliver)(&print, job.frames[index as usize].0) };
        if is_preview {
            return (Done::Preview, outcome);
        }
        let spp = partial.done.iter().map(Ranges::count).min().unwrap_or(0);
        let done = Done::Frame {
            index,
            finished: Finished { spp, hash: print.hash() },
            is_black: print.is_black(),
            develop_seconds: seconds.iter().sum(),
            saving: start..job.now(),
        };
        (done, outcome)
    }
}
