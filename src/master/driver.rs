//! Turns the workers' messages into the scheduler's events, and its actions into messages, sums and
//! calls of the sink. It is told the time and does no I/O, so the simulator drives it too.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::contributors::{self, WorkerDevices};
use super::frame_log::FrameLog;
use super::stats::Stats;
use super::timer::Timer;
use super::{Notice, Options, Outcome, Outline, Progress};
use crate::checkpoint::{Checkpoint, Finished, Partial, SavedTile};
use crate::device::{guessed_speed, slots};
use crate::error::{Error, Result};
use crate::file_stamp::FileStamp;
use crate::film::FrameSums;
use crate::job::Shot;
use crate::protocol::{
    Assignment, BatchResult, Delivery, JobId, LeaseId, MasterMessage, SceneIndex, SceneSummary,
    WorkerId, WorkerMessage, WrittenFrame,
};
use crate::schedule::{Action, Config, Event, Scheduler, Status, TileProgress, Work};
use crate::settings::ImageSettings;
use crate::sink::{FrameSink, Snapshot, WRITERS, sums_by_task};
use crate::tile::{Grid, Task};

/// Frames are begun ahead only while their sums fit in this.
const FILM_BYTES: u64 = 4 << 30;
/// The sink is told this long before the expected end.
const NEAR_END_SECONDS: f64 = 1.0;

/// What the driver's owner is to do.
pub(crate) enum Output {
    /// The scene is the job's at the assignment's index.
    Send(WorkerId, MasterMessage<()>),
    /// Send a lease of these whole frames. Their scene will be traced for about `seconds_left`.
    LendFrames {
        worker: WorkerId,
        lease: LeaseId,
        frames: Range<u32>,
        seconds_left: f64,
    },
    /// Answer with [`Driver::on_committed`].
    Commit(LeaseId, CommitOrder),
    /// Load the scene, answer with [`Driver::on_fetched`], and keep it until it is released.
    Fetch(SceneIndex),
    Release(SceneIndex),
    /// Answer with [`Driver::on_saved`].
    Save(Checkpoint),
    Notify(Notice),
}

/// What is to be done with the parts of one lease.
#[derive(Default)]
pub(crate) struct CommitOrder {
    /// Unless the master finds all of these as they are, nothing is committed.
    pub inputs: Vec<FileStamp>,
    pub commit: Vec<PathBuf>,
    pub discard: Vec<PathBuf>,
}

/// A delivery whose commit is under way.
pub(super) struct Committing {
    pub worker: WorkerId,
    pub frames: Range<u32>,
    pub wanted: Vec<u32>,
    pub delivery: Delivery,
}

pub(crate) struct Driver<'a, S: ?Sized> {
    job: JobId,
    pub(super) settings: ImageSettings,
    pub(super) options: Options,
    /// As in [`Outline`].
    pub(super) numbers: Vec<u32>,
    pub(super) frames_per_scene: Option<u32>,
    /// Of the scenes that the master holds.
    pub(super) shots: BTreeMap<SceneIndex, Arc<Shot>>,
    pub(super) summaries: BTreeMap<SceneIndex, SceneSummary>,
    /// Why the scene of the event at hand cannot be loaded.
    pub(super) load_error: Option<Error>,
    grid: Grid,
    pub sink: &'a mut S,
    pub(super) scheduler: Scheduler,
    pub(super) stats: Stats,
    pub(super) devices: WorkerDevices,
    open: BTreeMap<u32, FrameSums>,
    pub(super) commits: BTreeMap<LeaseId, Committing>,
    /// What there is of the frames that are not open. Finished ones are kept only to be saved.
    pub(super) closed: Checkpoint,
    pub(super) log: FrameLog,
    /// Nothing until a frame has been written.
    is_black: Option<bool>,
    saves: Option<Timer>,
    previews: Option<Timer>,
    pub(super) now: f64,
    pub(super) outputs: Vec<Output>,
}

impl<'a, S: FrameSink + ?Sized> Driver<'a, S> {
    /// Carries on from `checkpoint`, whose tile size it takes.
    pub fn new(
        now: f64,
        job: JobId,
        Outline { settings, numbers, frames_per_scene, shot }: Outline,
        options: Options,
        mut checkpoint: Checkpoint,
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
            whole_frames: options.whole_frames,
        };
        let frames = 0..numbers.len() as u32;
        let mut work = Work {
            scenes: frames
                .clone()
                .map(|it| SceneIndex(it / frames_per_scene.unwrap_or(u32::MAX)))
                .collect(),
            is_loaded_on_demand: shot.is_none(),
            film_exponents: match shot {
                Some(_) => Vec::new(),
                None => vec![0; numbers.len()],
            },
            frames: frames.collect(),
            ..Default::default()
        };
        contributors::resume(&mut work, &checkpoint);
        let mut stats = Stats::new(now, options.ranks.is_some());
        stats.report.resumed_samples = checkpoint.sample_count(&grid);
        let log = FrameLog::new(numbers.len(), &checkpoint);
        if options.checkpoint_seconds.is_none() {
            checkpoint.finished.clear();
        }
        let mut driver = Self {
            job,
            numbers,
            frames_per_scene,
            shots: BTreeMap::from_iter(shot.map(|shot| (SceneIndex(0), shot))),
            summaries: BTreeMap::new(),
            load_error: None,
            commits: BTreeMap::new(),
            log,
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
            self.sink.preview(&self.frame_ref(frame), snapshot);
        }
        if let Some(frame) = self.scheduler.frames_in_progress().next_back()
            && self.scheduler.ends_within(NEAR_END_SECONDS)
        {
            self.sink.end_is_near(&self.frame_ref(frame));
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
                let threads = device.threads;
                Event::Opened { worker, speed: guessed_speed(threads), slots: slots(threads) }
            }
            WorkerMessage::Ready { job, scene } if job == self.job => {
                let threads = self.stats.threads(worker);
                Event::Ready { worker, scene, speed: guessed_speed(threads), slots: slots(threads) }
            }
            WorkerMessage::FramesProgress { job, lease, done } if job == self.job => {
                Event::FramesProgress { worker, lease, done }
            }
            WorkerMessage::Delivered { job, lease, delivery } if job == self.job => {
                return self.on_delivered(worker, lease, *delivery);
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
        let number = self.options.keeps_timeline.then_some(self.numbers[frame as usize]);
        self.stats.on_written(number, written.resolve_seconds, now - written.save_seconds..now);
        self.schedule(Event::Written(frame));
        if self.scheduler.is_closed(frame) {
            self.finish_frame(frame, written);
            self.announce_if_done(self.locate(frame).0);
        }
    }

    /// The scheduler has closed it.
    pub(super) fn finish_frame(&mut self, frame: u32, written: WrittenFrame) {
        self.is_black = Some(self.is_black.unwrap_or(true) && written.is_black);
        self.log.insert(frame, &written);
        if self.saves.is_some() {
            let WrittenFrame { spp, hash, files, out_of_range, .. } = written;
            let devices = self.devices.devices_of(self.scheduler.contributors_to_closed(frame));
            let (hash, inputs) = (format!("{hash:016x}"), self.input_versions(frame));
            self.closed
                .finished
                .insert(frame, Finished { spp, hash, files, devices, out_of_range, inputs });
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
            samples: self.stats.report.samples + self.scheduler.undelivered_samples(),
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
        let checkpoint = self.options.returns_checkpoint.then(|| self.checkpoint());
        let (mut report, timeline) = self.stats.finish(now);
        report.complete = result.is_ok();
        report.error = result.as_ref().err().map(Error::to_string);
        if report.complete {
            self.log.summarize(&mut report);
        }
        let is_black = self.is_black == Some(true) && self.frames_per_scene.is_none();
        Outcome { report, timeline, is_black, checkpoint, result }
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
                    self.stats.record_lease(record, tasks, &result, &self.grid, &self.numbers);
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
        // The checkpoint on disk, or on its way there, may hold the device's work.
        self.saves.iter_mut().for_each(Timer::expire);
    }

    fn add(&mut self, tasks: &[(Task, bool)], sums: Vec<u64>) {
        if self.options.is_simulated {
            return;
        }
        let sums = sums_by_task(sums, tasks.iter().map(|it| &it.0), self.grid, &self.settings);
        for ((task, _), sums) in tasks.iter().zip(sums).filter(|((_, is_accepted), _)| *is_accepted)
        {
            self.open.entry(task.frame).and_modify(|frame| frame.add(task.tile, sums));
        }
    }

    pub(super) fn schedule(&mut self, event: Event) {
        if let (None, Some(shot)) = (self.frames_per_scene, self.shots.values().next()) {
            let chosen =
                |frame: usize| Some(shot.frames.get(frame)?.film_scale.if_chosen()?.exponent);
            self.scheduler.learn_film_exponents(chosen);
        }
        for action in self.scheduler.on_event(self.now, event) {
            self.perform(action);
        }
    }

    pub(super) fn perform(&mut self, action: Action) {
        match action {
            Action::Open { frame, is_resumed } => {
                let resumed = self.closed.partial.remove(&frame).filter(|_| is_resumed);
                let exponent = self.frame_ref(frame).frame().film_scale.get().exponent;
                let blank = || FrameSums::new(self.grid, &self.settings);
                self.open.insert(frame, resumed.map_or_else(blank, |it| it.sums_at(exponent)));
            }
            Action::Load { worker, frame } => {
                let (index, place) = self.locate(frame);
                let probe = self.shots[&index].probe(place);
                let assignment = Assignment { job: self.job, index, scene: (), probe };
                self.outputs.push(Output::Send(worker, MasterMessage::Load(assignment)));
            }
            Action::Lend { worker, lease, tasks } => {
                let (scene, place) = self.locate(tasks[0].frame);
                let shot = &self.shots[&scene];
                let mut batch = shot.empty_batch(place);
                batch.counts_rays = self.options.keeps_timeline;
                for Task { frame, tile, samples } in tasks {
                    shot.push(&mut batch, self.locate(frame).1, self.grid.tile(tile), samples);
                }
                self.stats.on_lend(self.now, worker, lease, size_of_val(&*batch.tasks));
                let seconds_left = self.seconds_left_in_scene();
                let lease = MasterMessage::Lease { id: lease, batch, seconds_left };
                self.outputs.push(Output::Send(worker, lease));
            }
            Action::LendFrames { worker, lease, frames } => {
                self.stats.on_lend(self.now, worker, lease, 0);
                let seconds_left = self.seconds_left_in_scene();
                self.outputs.push(Output::LendFrames { worker, lease, frames, seconds_left });
            }
            // Only `on_result` has the sums, and `on_delivered` the files.
            Action::Accept(_) | Action::Commit { .. } => {}
            Action::Fetch(scene) => self.outputs.push(Output::Fetch(scene)),
            Action::Release(scene) => self.release(scene),
            Action::Failed(scene) => self.announce_failure(scene),
            Action::Spoilt(frame) => {
                self.announce_if_spoilt(frame);
                self.log.remove(frame);
                self.closed.finished.remove(&frame);
            }
            Action::TileDone { frame, tile } => {
                self.sink.tile_done(&self.frame_ref(frame), tile, &self.open[&frame])
            }
            Action::Reset { frame, tile } => {
                self.open.entry(frame).and_modify(|sums| sums.reset(tile));
                self.closed.partial.entry(frame).and_modify(|saved| saved.reset_tile(tile));
                self.sink.frame_reset(frame);
            }
            Action::Write(frame) => {
                // A still keeps its sums, so that a higher --spp can carry on.
                let is_wanted = self.saves.is_some() || self.options.returns_checkpoint;
                if self.numbers.len() == 1 && is_wanted {
                    self.closed.partial.insert(frame, self.partial(frame));
                }
                let snapshot = self.snapshot(frame);
                self.sink.frame_done(&self.frame_ref(frame), snapshot);
            }
            Action::Close(frame) => _ = self.open.remove(&frame),
            Action::Straggling(worker) => self.stats.on_straggling(self.now, worker),
            Action::Dropped(worker) => self.stats.on_dropped(self.now, worker),
        }
    }

    /// The scenes that are left are taken to share the time that is left.
    fn seconds_left_in_scene(&self) -> f64 {
        let frame = self.settings.area().pixel_count() as f64 * f64::from(self.settings.spp);
        let scene = self.frames_per_scene.map_or(f64::MAX, |count| frame * f64::from(count));
        self.scheduler.seconds_left().unwrap_or(0.0)
            * (scene / self.scheduler.samples_left()).min(1.0)
    }

    fn partial(&self, frame: u32) -> Partial {
        let saved = |TileProgress { done, contributors }: &TileProgress| SavedTile {
            done: done.clone(),
            devices: self.devices.devices_of(contributors),
        };
        Partial {
            film_exponent: self.frame_ref(frame).frame().film_scale.get().exponent,
            inputs: self.input_versions(frame),
            tiles: self.scheduler.tiles(frame).map(saved).collect(),
            sums: self.open[&frame].clone(),
        }
    }

    fn snapshot(&self, frame: u32) -> Snapshot {
        let samples = self.scheduler.tiles(frame).map(|tile| tile.done.count()).collect();
        Snapshot { sums: self.open[&frame].clone(), samples }
    }
}
