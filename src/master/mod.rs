//! The master: it tells the scheduler what the workers say, does what the scheduler decides, and
//! holds the frames' sums.

mod books;
mod checkpoint;
pub(crate) mod checkup;
mod darkroom;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::select_biased;
use xxhash_rust::xxh3::xxh3_64;

use crate::compile::CompiledScene;
use crate::error::{Error, Result};
use crate::film::{FrameSums, Outputs, ResolvedFrame, TileSums};
use crate::host::{allowed_cores, peak_memory_bytes};
use crate::layout::View;
use crate::protocol::{Batch, Cause, Failure, Note, Order, WorkerId};
use crate::report::{Report, Timeline, WriteRecord};
use crate::schedule::{Action, Event, Rules, Scheduler, Status};
use crate::settings::ImageSettings;
use crate::tile::{Grid, Task, Tile};
use crate::transport::{Letter, Post};
use books::Books;
use checkpoint::Partial;
pub(crate) use checkpoint::{Checkpoint, Fingerprint};
use darkroom::{Darkroom, Done, WRITERS};

/// Frames are begun ahead only while their sums fit in this.
const FILM_BYTES: u64 = 4 << 30;
/// Guesses, in samples a second, that size a worker's first leases.
const GPU_SPEED: f64 = 4e8;
const THREAD_SPEED: f64 = 5e5;

pub(crate) struct Job<'a> {
    pub scene: Arc<CompiledScene>,
    /// Each frame's number and camera.
    pub frames: Vec<(u32, View)>,
    pub settings: ImageSettings,
    pub tile_side: u32,
    /// Makes the strips parts of these PNG files. Without it they keep their linear layers.
    pub png: Option<&'a Outputs>,
    /// Takes a frame and its number, on any thread.
    pub deliver: &'a (dyn Fn(&ResolvedFrame, u32) -> Result<()> + Sync),
    /// Where to save a checkpoint, and every how many seconds.
    pub saving: Option<(PathBuf, f64)>,
    pub preview_seconds: Option<f64>,
    /// When rendering must end.
    pub deadline: Option<f64>,
    /// Under MPI, the ranks that have a worker, and how long one may be silent.
    pub ranks: Option<(std::ops::Range<u32>, f64)>,
    pub keeps_timeline: bool,
    /// All times count from here.
    pub started: Instant,
    /// Set to save the checkpoint and stop.
    pub interrupted: &'a AtomicBool,
}

pub(crate) enum Notice {
    Warning(String),
    Opened {
        is_gpu: bool,
    },
    /// Samples accepted in this run and in how long, and those still to render.
    Progress {
        samples: u64,
        seconds: f64,
        samples_left: f64,
    },
}

pub(crate) struct Outcome {
    /// With what the master knows filled in.
    pub report: Report,
    pub timeline: Timeline,
    /// Whether every frame that this run wrote is black.
    pub is_black: bool,
    pub result: Result<()>,
}

impl Outcome {
    /// What is odd about the finished pictures.
    pub fn warnings(&self, why_black: &str) -> impl Iterator<Item = String> {
        let count = self.report.non_finite_samples;
        let left_out = (count > 0).then(|| {
            format!(
                "{count} samples were not finite, and were left out; a light may be far too bright"
            )
        });
        left_out.into_iter().chain(self.is_black.then(|| why_black.into()))
    }
}

impl Job<'_> {
    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    fn grid(&self) -> Grid {
        Grid { area: self.settings.area(), side: self.tile_side }
    }

    fn rules(&self) -> Rules {
        Rules {
            pass_seconds: self.preview_seconds,
            deadline: self.deadline,
            silence_seconds: self.ranks.as_ref().map(|ranks| ranks.1),
            ..plain_rules(&self.settings, self.tile_side)
        }
    }

    /// A few samples from all over the first frame.
    fn probe(&self) -> Batch {
        const SIDE: u32 = 12;
        let (mut probe, area) = (Batch::new(self.settings.sampling()), self.settings.area());
        for cell in 0..SIDE * SIDE {
            let along = |length: u32, cell: u32| length * (2 * cell + 1) / (2 * SIDE);
            let (x, y) =
                (area.x + along(area.width, cell % SIDE), area.y + along(area.height, cell / SIDE));
            probe.push(self.frames[0].1, Tile { x, y, width: 1, height: 1 }, 0..2);
        }
        probe
    }
}

/// Of its sums.
pub(crate) fn frame_bytes(settings: &ImageSettings) -> u64 {
    settings.area().pixel_count() * u64::from(settings.sampling().channels) * 8
}

/// For a render without passes, in which no worker falls silent.
pub(crate) fn plain_rules(settings: &ImageSettings, tile_side: u32) -> Rules {
    Rules {
        grid: Grid { area: settings.area(), side: tile_side },
        spp: settings.spp,
        open_frames: (FILM_BYTES / frame_bytes(settings)).clamp(2, 256) as usize,
        unwritten_frames: 2 * WRITERS,
        pass_seconds: None,
        deadline: None,
        silence_seconds: None,
    }
}

/// How many leases a device works on at once. A GPU has 0 `threads`.
pub(crate) fn lanes(threads: u32) -> usize {
    if threads == 0 { 2 } else { 1 }
}

/// Announces a device. It holds one lease more than it works on, so that it never waits.
pub(crate) fn ready(worker: WorkerId, threads: u32) -> Event {
    let speed = if threads == 0 { GPU_SPEED } else { THREAD_SPEED * f64::from(threads) };
    Event::Ready { worker, speed, slots: lanes(threads) + 1 }
}

fn is_lie(failure: &Failure) -> bool {
    failure.cause == Cause::WrongAnswer
}

/// Renders the job, carrying on from `checkpoint`, with the workers that the post reaches.
pub(crate) fn run(
    job: &Job,
    checkpoint: Checkpoint,
    post: &Post,
    notify: &mut dyn FnMut(Notice),
) -> Outcome {
    post.broadcast(job.scene.clone());
    // Sums that grow in passes, or from a checkpoint, do not stay in their messages.
    if let (Some((ranks, _)), None, None, true) =
        (&job.ranks, job.preview_seconds, job.deadline, checkpoint.partial.is_empty())
    {
        post.make_room(frame_bytes(&job.settings) * u64::from(ranks.end - 1) / ranks.len() as u64);
    }
    rayon::in_place_scope(|pool| {
        std::thread::scope(|scope| {
            let frames = (0..job.frames.len() as u32)
                .filter(|frame| !checkpoint.finished.contains_key(frame));
            let head_starts =
                checkpoint.partial.iter().map(|(&frame, partial)| (frame, partial.done.clone()));
            let mut master = Master {
                job,
                post,
                scheduler: Scheduler::new(job.rules(), frames.collect(), head_starts.collect()),
                books: Books::open(job, notify),
                darkroom: Darkroom::open(scope, pool, job),
                open: BTreeMap::new(),
                closed: checkpoint,
                is_dismissed: false,
                is_black: None,
                next_save: job.saving.as_ref().map(|saving| job.now() + saving.1),
                next_preview: job.preview_seconds.map(|seconds| job.now() + seconds.min(1.0)),
            };
            master.books.report.resumed_samples = master.closed.sample_count(&job.grid());
            let result = master.render();
            master.finish(result)
        })
    })
}

struct Master<'a, 'job> {
    job: &'a Job<'a>,
    post: &'a Post,
    scheduler: Scheduler,
    books: Books<'a>,
    darkroom: Darkroom<'a, 'job>,
    open: BTreeMap<u32, FrameSums>,
    /// What there is of the frames that are not open.
    closed: Checkpoint,
    is_dismissed: bool,
    is_black: Option<bool>,
    /// Nothing while one is being written.
    next_save: Option<f64>,
    next_preview: Option<f64>,
}

impl Master<'_, '_> {
    fn render(&mut self) -> Result<()> {
        for worker in self.job.ranks.iter().flat_map(|ranks| ranks.0.clone()).map(WorkerId) {
            self.books.enrol(worker);
            self.tell(Event::Heard(worker));
        }
        loop {
            if self.job.now() >= self.scheduler.next_tick() {
                self.tick();
            }
            match self.scheduler.status() {
                Status::Done => return Ok(()),
                Status::Deserted => return Err(self.books.post_mortem()),
                Status::Writing => self.dismiss(),
                Status::Rendering if self.job.interrupted.load(Ordering::Relaxed) => {
                    return Err(Error::Stopped(String::new()));
                }
                Status::Rendering => {}
            }
            let patience =
                Duration::from_secs_f64((self.scheduler.next_tick() - self.job.now()).max(0.0));
            let woken_at;
            select_biased! {
                recv(self.darkroom.done) -> done => {
                    woken_at = self.job.now();
                    self.on_done(done.expect("the darkroom is open"))?;
                }
                recv(self.post.letters()) -> letter => {
                    woken_at = self.job.now();
                    self.on_letter(letter.expect("the post is open"));
                }
                default(patience) => continue,
            }
            self.books.report.master.busy_seconds += self.job.now() - woken_at;
        }
    }

    fn dismiss(&mut self) {
        self.is_dismissed = true;
        self.post.dismiss();
    }

    fn tick(&mut self) {
        self.tell(Event::Tick);
        let (samples, seconds) = (self.books.report.samples, self.books.render_seconds());
        (self.books.notify)(Notice::Progress {
            samples,
            seconds,
            samples_left: self.scheduler.samples_left(),
        });
        let now = self.job.now();
        if let (Some(_), Some((path, _))) =
            (self.next_save.take_if(|time| now >= *time), &self.job.saving)
        {
            self.darkroom.save(self.checkpoint(), path.clone());
        }
        if self.next_preview.is_some_and(|time| now >= time)
            && samples > 0
            && let Some(&frame) = self.open.keys().find(|&&frame| !self.scheduler.is_sent(frame))
        {
            self.next_preview = None;
            self.darkroom.write(frame, self.partial(frame), true);
        }
    }

    fn on_letter(&mut self, Letter { from: worker, arrived_at, note }: Letter) {
        if matches!(note, Note::Heartbeat) && !self.books.knows(worker) || self.is_dismissed {
            return;
        }
        self.books.on_note(worker, (arrived_at - self.job.started).as_secs_f64(), &note);
        match note {
            Note::Hello { .. } => {
                self.post.tell_worker(worker, Order::Start { probe: self.job.probe() });
                self.tell(Event::Heard(worker));
            }
            Note::Ready { .. } => {
                let threads = self.books.threads(worker);
                self.tell(ready(worker, threads));
            }
            Note::Result { lease, device_seconds, mut block } => {
                for action in self
                    .scheduler
                    .on_event(self.job.now(), Event::Result { worker, lease, device_seconds })
                {
                    if let Action::Take(tasks) = &action {
                        self.books.on_result(
                            worker,
                            lease,
                            device_seconds,
                            &block,
                            tasks,
                            &self.job.grid(),
                        );
                        self.add(tasks, std::mem::take(&mut block.sums));
                    }
                    self.perform(action);
                }
            }
            Note::DeviceLost { failure, .. } if is_lie(&failure) => {
                self.tell(Event::Wrong(worker));
                self.closed.finished.retain(|&frame, _| !self.scheduler.is_pending(frame));
                // The checkpoint on disk may hold its work.
                self.next_save = self.next_save.map(|_| 0.0);
            }
            Note::DeviceLost { is_last: true, .. } | Note::StartFailed { is_last: true, .. } => {
                self.tell(Event::Retired(worker))
            }
            Note::DeviceLost { .. } => self.tell(Event::Lost(worker)),
            Note::Interrupted => self.job.interrupted.store(true, Ordering::Relaxed),
            Note::HasScene | Note::StartFailed { .. } | Note::Opened(_) | Note::Heartbeat => {
                self.tell(Event::Heard(worker))
            }
        }
    }

    fn add(&mut self, tasks: &[(Task, bool)], sums: Vec<u64>) {
        let (message, channels) = (Arc::new(sums), self.job.settings.sampling().channels as usize);
        let mut range = 0..0;
        for (task, is_accepted) in tasks {
            let length = self.job.grid().tile(task.tile).pixel_count() as usize * channels;
            range = range.end..range.end + length;
            if *is_accepted {
                let sums = TileSums { message: message.clone(), range: range.clone() };
                self.open.entry(task.frame).and_modify(|frame| frame.add(task.tile, sums));
            }
        }
    }

    fn tell(&mut self, event: Event) {
        for action in self.scheduler.on_event(self.job.now(), event) {
            self.perform(action);
        }
    }

    fn perform(&mut self, action: Action) {
        let Job { settings, frames, .. } = self.job;
        match action {
            Action::Open(frame) => {
                let resumed = self.closed.partial.remove(&frame).map(|partial| partial.sums);
                self.open.insert(
                    frame,
                    resumed.unwrap_or_else(|| FrameSums::new(self.job.grid(), settings)),
                );
            }
            Action::Lend { worker, lease, tasks } => {
                let mut batch = Batch {
                    counts_rays: self.job.keeps_timeline,
                    ..Batch::new(settings.sampling())
                };
                for task in tasks {
                    batch.push(
                        frames[task.frame as usize].1,
                        self.job.grid().tile(task.tile),
                        task.samples,
                    );
                }
                self.books.on_lend(worker, lease, &batch);
                self.post.tell_worker(worker, Order::Lease { id: lease, batch });
            }
            Action::Take(_) => {}
            Action::Reset { frame, tile } => {
                self.open.entry(frame).and_modify(|sums| sums.reset(tile));
                self.darkroom.discard(frame);
                self.closed.finished.remove(&frame);
            }
            Action::Develop { frame, strip } => {
                self.darkroom.develop(frame, strip, &self.open[&frame])
            }
            Action::Spool(frame) => self.darkroom.spool(frame),
            Action::Write(frame) => {
                // A still keeps its sums, so that a higher --spp can carry on.
                if frames.len() == 1 && self.job.saving.is_some() {
                    self.closed.partial.insert(frame, self.partial(frame));
                }
                self.darkroom.write(frame, self.partial(frame), false);
            }
            Action::Close(frame) => _ = self.open.remove(&frame),
            Action::Straggling(worker) => self.books.on_straggling(worker),
            Action::Dropped(worker) => self.books.on_dropped(worker),
        }
    }

    fn on_done(&mut self, (done, result): (Done, Result<()>)) -> Result<()> {
        let now = self.job.now();
        match done {
            Done::Frame { index, finished, is_black, develop_seconds, saving: span } => {
                result?;
                self.is_black = Some(self.is_black.unwrap_or(true) && is_black);
                self.books.report.master.develop_seconds += develop_seconds;
                self.books.report.master.save_seconds += span.end - span.start;
                let frame = self.job.frames[index as usize].0;
                self.books
                    .timeline
                    .writes
                    .extend(self.job.keeps_timeline.then_some(WriteRecord { frame, span }));
                self.tell(Event::Written(index));
                if !self.scheduler.is_pending(index) {
                    self.closed.finished.insert(index, finished);
                }
                return Ok(());
            }
            Done::Spooled { seconds } => self.books.report.master.save_seconds += seconds,
            Done::Preview => {
                self.next_preview = self.job.preview_seconds.map(|seconds| now + seconds)
            }
            Done::Saved => self.next_save = self.job.saving.as_ref().map(|saving| now + saving.1),
        }
        if let Err(error) = result {
            (self.books.notify)(Notice::Warning(format!(
                "{error}; the earlier file is kept, and the render goes on"
            )));
        }
        Ok(())
    }

    fn partial(&self, frame: u32) -> Partial {
        Partial { done: self.scheduler.done(frame), sums: self.open[&frame].clone() }
    }

    fn checkpoint(&self) -> Checkpoint {
        let mut checkpoint = self.closed.clone();
        checkpoint.partial.extend(self.open.keys().map(|&frame| (frame, self.partial(frame))));
        checkpoint
    }

    fn finish(mut self, mut result: Result<()>) -> Outcome {
        self.dismiss();
        // Frames under way stay open, and a save under way must not land on top of the last.
        self.darkroom.close();
        if let Some((path, _)) = &self.job.saving {
            let saved = self.checkpoint().save(path);
            result = match (result, saved) {
                (Err(Error::Stopped(_)), Ok(())) => Err(Error::Stopped(format!(
                    "stopped; the same command carries on from {}",
                    path.display()
                ))),
                (Err(Error::Stopped(_)), failed) => failed,
                (result, saved) => {
                    saved.unwrap_or_else(|error| {
                        (self.books.notify)(Notice::Warning(error.to_string()))
                    });
                    result
                }
            };
        }
        let (mut report, timeline) = self.books.close();
        report.complete = result.is_ok();
        report.error = result.as_ref().err().map(Error::to_string);
        report.master.receive_seconds = self.post.receive_seconds();
        report.master.check_seconds = self.post.check_seconds();
        report.master.cores = allowed_cores().len() as u32;
        report.master.peak_memory_bytes = peak_memory_bytes();
        let finished = self.closed.finished.values().filter(|_| result.is_ok());
        report.spp_reached = finished.clone().map(|frame| frame.spp).min().unwrap_or(0);
        report.image_hash = finished.map(|frame| frame.hash.as_str()).collect();
        if report.complete && self.job.frames.len() > 1 {
            report.image_hash = format!("{:016x}", xxh3_64(report.image_hash.as_bytes()));
        }
        Outcome { report, timeline, is_black: self.is_black == Some(true), result }
    }
}
