//! Turns the workers' messages into the scheduler's events, and its actions into messages, sums and
//! calls of the sink. It is told the time and does no I/O, so the simulator drives it too.

use std::collections::BTreeMap;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::contributors::{self, WorkerDevices};
use super::stats::Stats;
use super::timer::Timer;
use super::{Notice, Options, Outcome, Progress};
use crate::checkpoint::{Checkpoint, Finished, Partial, SavedTile};
use crate::device::GPU_STREAMS;
use crate::error::{Error, Result};
use crate::film::{FrameSums, OutOfRange, TileSums};
use crate::job::Frame;
use crate::protocol::{
    Assignment, Batch, BatchResult, JobId, LeaseId, MasterMessage, WorkerId, WorkerMessage,
};
use crate::schedule::{Action, Config, Event, Scheduler, Status, TileProgress, Work};
use crate::settings::ImageSettings;
use crate::sink::{FrameSink, Snapshot, WRITERS, WrittenFrame};
use crate::tile::{Grid, Task};

/// Frames are begun ahead only while their sums fit in this.
const FILM_BYTES: u64 = 4 << 30;
/// Guesses, in samples a second, that size a worker's first leases.
const GPU_SPEED: f64 = 4e8;
const THREAD_SPEED: f64 = 5e5;
/// The sink is told this long before the expected end.
const NEAR_END_SECONDS: f64 = 1.0;

/// How many leases a device works on at once. A GPU has 0 `threads`.
pub(crate) fn streams(threads: u32) -> usize {
    if threads == 0 { GPU_STREAMS } else { 1 }
}

/// What the driver's owner is to do.
pub(crate) enum Output {
    /// The scene is the job's at the assignment's index.
    Send(WorkerId, MasterMessage<()>),
    /// Answer with [`Driver::on_saved`].
    Save(Checkpoint),
    Notify(Notice),
}

pub(crate) struct Driver<'a, S: ?Sized> {
    job: JobId,
    frames: &'a [Frame],
    settings: ImageSettings,
    options: Options,
    grid: Grid,
    pub sink: &'a mut S,
    scheduler: Scheduler,
    stats: Stats,
    devices: WorkerDevices,
    open: BTreeMap<u32, FrameSums>,
    /// What there is of the frames that are not open.
    closed: Checkpoint,
    /// Nothing until a frame has been written.
    is_black: Option<bool>,
    saves: Option<Timer>,
    previews: Option<Timer>,
    now: f64,
    outputs: Vec<Output>,
}

impl<'a, S: FrameSink + ?Sized> Driver<'a, S> {
    /// Carries on from `checkpoint`, whose tile size it takes.
    pub fn new(
        now: f64,
        job: JobId,
        (frames, settings): (&'a [Frame], ImageSettings),
        options: Options,
        checkpoint: Checkpoint,
        sink: &'a mut S,
    ) -> Self {
        let grid = Grid { area: settings.area(), side: checkpoint.tile_side };
        let open_frames = (FILM_BYTES / settings.frame_bytes()).clamp(2, 256) as usize;
        let config = Config {
            grid,
            spp: settings.spp,
            open_frames: open_frames.min(options.frames_in_memory.unwrap_or(usize::MAX)),
            unwritten_frames: 2 * WRITERS,
            pass_seconds: options.preview_seconds,
            deadline: options.deadline,
            silence_seconds: options.ranks.as_ref().map(|ranks| ranks.silence_seconds),
            return_seconds: options.ranks.as_ref().map_or(0.0, |ranks| ranks.return_seconds),
        };
        let mut work = Work {
            scenes: frames.iter().map(|frame| frame.scene).collect(),
            film_exponents: frames.iter().map(|frame| frame.film_scale.exponent).collect(),
            frames: (0..frames.len() as u32).collect(),
            ..Default::default()
        };
        contributors::resume(&mut work, &checkpoint);
        let mut stats = Stats::new(now, options.ranks.is_some());
        stats.report.resumed_samples = checkpoint.sample_count(&grid);
        let mut driver = Self {
            job,
            frames,
            settings,
            grid,
            sink,
            scheduler: Scheduler::new(config, work),
            stats,
            devices: WorkerDevices::default(),
            open: BTreeMap::new(),
            closed: checkpoint,
            is_black: None,
            saves: options.checkpoint_seconds.map(|every| Timer::new(now + every, every)),
            previews: options.preview_seconds.map(|every| Timer::new(now + every.min(1.0), every)),
            options,
            now,
            outputs: Vec::new(),
        };
        let ranks = driver.options.ranks.as_ref().map_or(0..0, |ranks| ranks.workers.clone());
        for worker in ranks.map(WorkerId) {
            driver.stats.expect(worker);
            driver.schedule(Event::Heard(worker));
        }
        driver
    }

    pub fn status(&self) -> Status {
        self.scheduler.status()
    }

    /// When to call [`Self::on_tick`].
    pub fn next_tick(&self) -> f64 {
        self.scheduler.next_tick()
    }

    /// Called after each of the methods below.
    pub fn take_outputs(&mut self) -> Vec<Output> {
        self.outputs.extend(self.stats.notices.drain(..).map(Output::Notify));
        std::mem::take(&mut self.outputs)
    }

    pub fn on_tick(&mut self, now: f64) {
        self.now = now;
        self.schedule(Event::Tick);
        let progress = self.progress();
        self.outputs.push(Output::Notify(Notice::Progress(progress)));
        if self.saves.as_mut().is_some_and(|timer| timer.start_if_due(now)) {
            self.outputs.push(Output::Save(self.checkpoint()));
        }
        if let Some(frame) = self.scheduler.frames_in_progress().next()
            && progress.samples > 0
            && self.previews.as_mut().is_some_and(|timer| timer.start_if_due(now))
        {
            let snapshot = self.snapshot(frame);
            self.sink.preview(frame, snapshot);
        }
        if let Some(frame) = self.scheduler.frames_in_progress().next_back()
            && self.scheduler.ends_within(NEAR_END_SECONDS)
        {
            self.sink.end_is_near(frame);
        }
    }

    /// The message reached this process at `arrived_at`.
    pub fn on_message(
        &mut self,
        now: f64,
        worker: WorkerId,
        arrived_at: f64,
        message: WorkerMessage,
    ) {
        self.now = now;
        // A dedicated master sends itself heartbeats too.
        if matches!(message, WorkerMessage::Heartbeat) && !self.stats.knows(worker) {
            return;
        }
        self.stats.on_message(worker, arrived_at, &message);
        let event = match message {
            WorkerMessage::Hello(_) => Event::Joined(worker),
            WorkerMessage::Opened(device) => {
                let host = &self.stats.worker(worker).report.host;
                self.devices.on_opened(worker, host, &device, &mut self.closed);
                Event::Heard(worker)
            }
            WorkerMessage::Ready { job, scene } if job == self.job => {
                let threads = self.stats.threads(worker);
                let speed =
                    if threads == 0 { GPU_SPEED } else { THREAD_SPEED * f64::from(threads) };
                // It holds one lease more than it works on, so that it never waits.
                Event::Ready { worker, scene, speed, slots: streams(threads) + 1 }
            }
            WorkerMessage::Result { job, lease, device_seconds, result } if job == self.job => {
                return self.on_result(worker, lease, device_seconds, result);
            }
            WorkerMessage::DeviceLost { failure, .. }
            | WorkerMessage::StartFailed { failure, .. }
                if failure.is_wrong_answer() =>
            {
                return self.on_wrong_answer(worker);
            }
            WorkerMessage::DeviceLost { is_last: true, .. }
            | WorkerMessage::StartFailed { is_last: true, .. } => Event::Retired(worker),
            WorkerMessage::DeviceLost { .. } => Event::Lost(worker),
            _ => Event::Heard(worker),
        };
        self.schedule(event);
    }

    pub fn on_written(&mut self, now: f64, frame: u32, written: WrittenFrame) {
        self.now = now;
        self.is_black = Some(self.is_black.unwrap_or(true) && written.is_black);
        let number = self.options.keeps_timeline.then_some(self.frames[frame as usize].number);
        self.stats.on_written(number, written.resolve_seconds, now - written.save_seconds..now);
        self.schedule(Event::Written(frame));
        if !self.scheduler.is_pending(frame) {
            let WrittenFrame { spp, hash, files, out_of_range, .. } = written;
            let devices = self.devices.devices_of(self.scheduler.contributors_to_closed(frame));
            self.closed
                .finished
                .insert(frame, Finished { spp, hash, files, devices, out_of_range });
        }
    }

    pub fn on_previewed(&mut self, now: f64, result: Result<()>) {
        self.previews.iter_mut().for_each(|timer| timer.on_finished(now));
        self.warn_if_failed(result);
    }

    pub fn on_saved(&mut self, now: f64, result: Result<()>) {
        self.saves.iter_mut().for_each(|timer| timer.on_finished(now));
        self.warn_if_failed(result);
    }

    pub fn progress(&self) -> Progress {
        Progress {
            samples: self.stats.report.samples,
            samples_left: self.scheduler.samples_left(),
            seconds: self.stats.render_seconds(),
            seconds_allowed: self.options.deadline.map(|deadline| deadline - self.now),
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let mut checkpoint = self.closed.clone();
        checkpoint.partial.extend(self.open.keys().map(|&frame| (frame, self.partial(frame))));
        checkpoint
    }

    /// For [`Status::NoWorkers`].
    pub fn no_workers_error(&self) -> Error {
        self.stats.no_workers_error()
    }

    pub fn finish(self, now: f64, result: Result<()>) -> Outcome {
        let (mut report, timeline) = self.stats.finish(now);
        report.complete = result.is_ok();
        report.error = result.as_ref().err().map(Error::to_string);
        let finished = self.closed.finished.values().filter(|_| result.is_ok());
        report.spp_reached = finished.clone().map(|frame| frame.spp).min().unwrap_or(0);
        let out_of_range: OutOfRange = finished.clone().map(|frame| frame.out_of_range).sum();
        (report.clipped_pixels, report.dim_pixels) = (out_of_range.clipped, out_of_range.dim);
        report.image_hash = finished.map(|frame| frame.hash.as_str()).collect();
        if report.complete && self.frames.len() > 1 {
            report.image_hash = format!("{:016x}", xxh3_64(report.image_hash.as_bytes()));
        }
        Outcome { report, timeline, is_black: self.is_black == Some(true), result }
    }

    fn warn_if_failed(&mut self, result: Result<()>) {
        if let Err(error) = result {
            let warning = format!("{error}; the earlier file is kept, and the render goes on");
            self.outputs.push(Output::Notify(Notice::Warning(warning)));
        }
    }

    fn on_result(
        &mut self,
        worker: WorkerId,
        lease: LeaseId,
        device_seconds: f64,
        mut result: BatchResult,
    ) {
        let event = Event::Result { worker, lease, device_seconds };
        for action in self.scheduler.on_event(self.now, event) {
            if let Action::Accept(tasks) = &action {
                let record = self.stats.on_result(
                    self.now,
                    (worker, lease),
                    device_seconds,
                    &result,
                    tasks,
                    &self.grid,
                );
                if self.options.keeps_timeline {
                    self.stats.record_lease(record, tasks, &result, &self.grid, self.frames);
                }
                self.add(tasks, std::mem::take(&mut result.sums));
            }
            self.perform(action);
        }
    }

    fn on_wrong_answer(&mut self, worker: WorkerId) {
        self.schedule(Event::Wrong(worker));
        for device in self.devices.earlier(worker, &self.closed) {
            self.schedule(Event::WrongEarlier(device));
        }
        self.closed.finished.retain(|&frame, _| !self.scheduler.is_pending(frame));
        // The checkpoint on disk, or on its way there, may hold the device's work.
        self.saves.iter_mut().for_each(Timer::expire);
    }

    fn add(&mut self, tasks: &[(Task, bool)], sums: Vec<u64>) {
        if self.options.is_simulated {
            return;
        }
        let (message, channels) = (Arc::new(sums), self.settings.channels());
        let mut range = 0..0;
        for (task, is_accepted) in tasks {
            range =
                range.end..range.end + self.grid.tile(task.tile).pixel_count() as usize * channels;
            if *is_accepted {
                let sums = TileSums { message: message.clone(), range: range.clone() };
                self.open.entry(task.frame).and_modify(|frame| frame.add(task.tile, sums));
            }
        }
    }

    fn schedule(&mut self, event: Event) {
        for action in self.scheduler.on_event(self.now, event) {
            self.perform(action);
        }
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Open { frame, is_resumed } => {
                let resumed = self.closed.partial.remove(&frame).filter(|_| is_resumed);
                let blank = || FrameSums::new(self.grid, &self.settings);
                self.open.insert(frame, resumed.map_or_else(blank, |partial| partial.sums));
            }
            Action::Load { worker, frame } => {
                let frame = &self.frames[frame as usize];
                let probe = probe(frame, &self.settings);
                let assignment = Assignment { job: self.job, index: frame.scene, scene: (), probe };
                self.outputs.push(Output::Send(worker, MasterMessage::Load(assignment)));
            }
            Action::Lend { worker, lease, tasks } => {
                let film_scale = self.frames[tasks[0].frame as usize].film_scale;
                let mut batch = Batch::new(film_scale.sampling(&self.settings));
                batch.counts_rays = self.options.keeps_timeline;
                for Task { frame, tile, samples } in tasks {
                    batch.push(self.frames[frame as usize].view, self.grid.tile(tile), samples);
                }
                self.stats.on_lend(self.now, worker, lease, &batch);
                let seconds_left = self.scheduler.seconds_left().unwrap_or(0.0);
                let lease = MasterMessage::Lease { id: lease, batch, seconds_left };
                self.outputs.push(Output::Send(worker, lease));
            }
            // Only `on_result` has the sums.
            Action::Accept(_) => {}
            Action::TileDone { frame, tile } => {
                self.sink.tile_done(frame, tile, &self.open[&frame])
            }
            Action::Reset { frame, tile } => {
                self.open.entry(frame).and_modify(|sums| sums.reset(tile));
                self.closed.partial.entry(frame).and_modify(|saved| saved.reset_tile(tile));
                self.sink.frame_reset(frame);
            }
            Action::Write(frame) => {
                // A still keeps its sums, so that a higher --spp can carry on.
                if self.frames.len() == 1 && self.saves.is_some() {
                    self.closed.partial.insert(frame, self.partial(frame));
                }
                let snapshot = self.snapshot(frame);
                self.sink.frame_done(frame, snapshot);
            }
            Action::Close(frame) => _ = self.open.remove(&frame),
            Action::Straggling(worker) => self.stats.on_straggling(self.now, worker),
            Action::Dropped(worker) => self.stats.on_dropped(self.now, worker),
        }
    }

    fn partial(&self, frame: u32) -> Partial {
        let saved = |TileProgress { done, contributors }: &TileProgress| SavedTile {
            done: done.clone(),
            devices: self.devices.devices_of(contributors),
        };
        Partial {
            film_exponent: self.frames[frame as usize].film_scale.exponent,
            tiles: self.scheduler.tiles(frame).map(saved).collect(),
            sums: self.open[&frame].clone(),
        }
    }

    fn snapshot(&self, frame: u32) -> Snapshot {
        let samples = self.scheduler.tiles(frame).map(|tile| tile.done.count()).collect();
        Snapshot { sums: self.open[&frame].clone(), samples }
    }
}

/// A few samples from all over the frame.
fn probe(frame: &Frame, settings: &ImageSettings) -> Batch {
    let mut probe = Batch::new(frame.film_scale.sampling(settings));
    settings.area().grid_of_pixels(12).for_each(|pixel| probe.push(frame.view, pixel, 0..2));
    probe
}
