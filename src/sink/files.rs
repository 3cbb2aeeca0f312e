//! Resolves frames strip by strip on idle cores, and writes their files on threads of its own.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, unbounded};
use rayon::prelude::*;

use super::{FrameSink, SinkEvent, Snapshot, WrittenFrame};
use crate::error::{Result, catch_panic};
use crate::film::{FrameSums, PartialPng, ResolvedFrame, Strip, StripCounter, StripSums};
use crate::job::Job;
use crate::tile::{Grid, Tile};

/// Several keep the cores busy while one waits for the disk.
pub(crate) const WRITERS: u32 = 4;

/// Whether the top of a last frame of this size is written while the rest is rendered. Otherwise
/// every device would wait for the disk; for a small frame the further syncs cost more.
pub(crate) fn is_written_early(area: Tile) -> bool {
    area.pixel_count() >= 1 << 22
}

/// A frame's strips, each with the seconds that it took. Whoever needs one first resolves it.
type Strips = Arc<[OnceLock<(Strip, f64)>]>;

enum Request {
    Frame(u32, Snapshot, Strips),
    Preview(u32, Snapshot, Strips),
    Top(u32, Strips),
}

pub(crate) struct FileSink {
    job: Arc<Job>,
    /// The frames that are still being rendered.
    open: BTreeMap<u32, (StripCounter, Strips)>,
    /// A frame always goes to the same writer, so its final picture comes after its previews.
    writers: Vec<(Sender<Request>, JoinHandle<()>)>,
    events: Receiver<SinkEvent>,
}

impl FileSink {
    /// With `hashes_files`, a written frame comes with the hashes that a checkpoint keeps.
    pub fn new(job: Arc<Job>, hashes_files: bool) -> Self {
        let (sender, events) = unbounded();
        let start = |_| {
            let ((queue, requests), events) = (unbounded(), sender.clone());
            let mut writer = FrameWriter { job: job.clone(), hashes_files, begun: None };
            let serve = move || requests.iter().for_each(|it| _ = events.send(writer.serve(it)));
            (queue, std::thread::spawn(serve))
        };
        Self { writers: (0..WRITERS).map(start).collect(), job, open: BTreeMap::new(), events }
    }

    fn request(&self, frame: u32, request: Request) {
        _ = self.writers[(frame % WRITERS) as usize].0.send(request);
    }
}

impl FrameSink for FileSink {
    fn tile_done(&mut self, frame: u32, tile: u32, sums: &FrameSums) {
        let begin = || (StripCounter::new(sums.grid()), unresolved(sums.grid()));
        let (counter, strips) = self.open.entry(frame).or_insert_with(begin);
        for strip in counter.tile_done(tile) {
            let (job, strips) = (self.job.clone(), strips.clone());
            let sums = sums.strip(strip, |_| job.settings.spp);
            // After a panic the strip is left to the writer, which reports it.
            let resolve =
                move || Ok(_ = strips[strip as usize].get_or_init(|| resolve(&job, frame, &sums)));
            rayon::spawn(|| _ = catch_panic(resolve));
        }
    }

    fn frame_reset(&mut self, frame: u32) {
        self.open.remove(&frame);
    }

    fn end_is_near(&mut self, frame: u32) {
        if let Some((_, strips)) = self.open.get(&frame)
            && self.job.outputs.is_png_in_strips()
            && is_written_early(self.job.settings.area())
        {
            self.request(frame, Request::Top(frame, strips.clone()));
        }
    }

    fn preview(&mut self, frame: u32, snapshot: Snapshot) {
        let strips = unresolved(snapshot.sums.grid());
        self.request(frame, Request::Preview(frame, snapshot, strips));
    }

    fn frame_done(&mut self, frame: u32, snapshot: Snapshot) {
        let strips =
            self.open.remove(&frame).map_or_else(|| unresolved(snapshot.sums.grid()), |it| it.1);
        self.request(frame, Request::Frame(frame, snapshot, strips));
    }

    fn events(&self) -> Receiver<SinkEvent> {
        self.events.clone()
    }

    fn flush(&mut self) {
        let threads = Vec::from_iter(self.writers.drain(..).map(|(_, thread)| thread));
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

fn unresolved(grid: Grid) -> Strips {
    (0..grid.strip_count()).map(|_| OnceLock::new()).collect()
}

/// Others may wait for it, so it must not hand work to the pool.
fn resolve(job: &Job, frame: u32, sums: &StripSums) -> (Strip, f64) {
    let began = Instant::now();
    let picture = job.resolve(frame, sums);
    let png = job.outputs.is_png_in_strips().then_some(&job.outputs.film);
    (Strip::new(picture, png), began.elapsed().as_secs_f64())
}

/// One of the threads.
struct FrameWriter {
    job: Arc<Job>,
    hashes_files: bool,
    /// The top of a frame that is on disk, with the strips that it is from.
    begun: Option<(Strips, PartialPng)>,
}

impl FrameWriter {
    fn serve(&mut self, request: Request) -> SinkEvent {
        match request {
            Request::Frame(frame, snapshot, strips) => {
                let written = catch_panic(|| self.write(frame, &snapshot, &strips));
                SinkEvent::Written(frame, written.map(|it| self.with_hashes(frame, it)))
            }
            Request::Preview(frame, snapshot, strips) => SinkEvent::Previewed(
                catch_panic(|| self.write(frame, &snapshot, &strips)).map(drop),
            ),
            Request::Top(frame, strips) => {
                let began = Instant::now();
                // A failure is dropped: writing the whole frame reports it, if the cause lasts.
                self.begun = catch_panic(|| Ok(self.write_top(frame, strips))).unwrap_or(None);
                SinkEvent::WrittenEarly { seconds: began.elapsed().as_secs_f64() }
            }
        }
    }

    fn with_hashes(&self, frame: u32, mut written: WrittenFrame) -> WrittenFrame {
        if self.hashes_files {
            written.files = self.job.outputs.hash_files(self.job.frames[frame as usize].number);
        }
        written
    }

    /// Nothing if it is of another frame, or of this one before it was reset.
    fn take_begun(&mut self, strips: &Strips) -> Option<PartialPng> {
        self.begun.take_if(|(own, _)| Arc::ptr_eq(own, strips)).map(|(_, png)| png)
    }

    fn write_top(&mut self, frame: u32, strips: Strips) -> Option<(Strips, PartialPng)> {
        let ready = Vec::from_iter(strips.iter().map_while(|strip| Some(&strip.get()?.0)));
        let (number, area) = (self.job.frames[frame as usize].number, self.job.settings.area());
        let mut png = match self.take_begun(&strips) {
            Some(png) => png,
            None => {
                self.job.outputs.begin_png(number, [area.width, area.height], ready.first()?)?
            }
        };
        let new = &ready[png.strips..];
        (new.is_empty() || png.add(new).is_ok()).then_some((strips, png))
    }

    fn write(&mut self, frame: u32, snapshot: &Snapshot, strips: &Strips) -> Result<WrittenFrame> {
        let resolved = strips.par_iter().enumerate().map(|(index, strip)| {
            let (strip, seconds) =
                strip.get_or_init(|| resolve(&self.job, frame, &snapshot.strip(index as u32)));
            (strip, *seconds)
        });
        let (resolved, seconds): (Vec<_>, Vec<f64>) = resolved.unzip();
        let (resolved, began) = (ResolvedFrame(resolved), Instant::now());
        let is_written = self.take_begun(strips).is_some_and(|png| {
            let rest = &resolved.0[png.strips..];
            png.finish(rest).is_ok()
        });
        if !is_written {
            self.job.outputs.write_resolved(&resolved, self.job.frames[frame as usize].number)?;
        }
        Ok(WrittenFrame::new(snapshot, &resolved, seconds.iter().sum(), began))
    }
}
