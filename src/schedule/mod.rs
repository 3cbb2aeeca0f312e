//! Decides who renders what. It is told what happened and when, and answers with what to do: it
//! reads no clock and sees no pixels, so real ranks and a simulation drive the same code.

mod frames;
mod leases;
mod ledger;
mod passes;
mod ranges;
mod scenes;
mod speed;
#[cfg(test)]
mod tests;
mod timeouts;
mod whole_frames;
mod workers;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use crate::protocol::{LeaseId, SceneIndex, WorkDone, WorkerId};
use crate::tile::{Grid, Task};
pub(crate) use ledger::{Contributor, Ledger, TileProgress};
pub(crate) use ranges::Ranges;
pub(crate) use speed::{LEASE_SECONDS, Speed};
use whole_frames::WholeFrames;
use workers::{State, WorkerTable};

/// Between ticks: while a worker is idle, and otherwise.
const TICK_SECONDS: [f64; 2] = [0.005, 0.05];

#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub grid: Grid,
    pub spp: u32,
    /// No frame is begun while this many are in memory, or this many wait to be written.
    pub open_frames: usize,
    pub unwritten_frames: u32,
    /// Render in passes over the whole frame that take at most this long.
    pub pass_seconds: Option<f64>,
    /// When rendering must end.
    pub deadline: Option<f64>,
    /// A worker that is not heard for this long is dropped, until it is heard again.
    pub silence_seconds: Option<f64>,
    /// When only silent workers are left, the job waits this long after the last was heard.
    pub return_seconds: f64,
    /// Without it, all frames are shared by tiles.
    pub whole_frames: Option<WholeFramePolicy>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct WholeFramePolicy {
    /// A frame that would take one worker longer is shared by tiles, which a checkpoint can keep.
    pub longest_seconds: f64,
    /// A guess of how long a scene takes to load, if that is done on demand.
    pub load_seconds: f64,
}

/// What has come of a delivery of whole frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Commit {
    /// The files of the wanted frames are in their places.
    Done,
    /// The worker does not see the master's files, or cannot write. It gets only tiles from now on.
    Refused,
    Unloadable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    /// A sign of life. The first one makes the job wait for that worker.
    Heard(WorkerId),
    /// The worker takes messages, and is starting its device.
    Joined(WorkerId),
    /// It has a device, which may hold no scene yet. `speed` and `slots` are as below.
    Opened {
        worker: WorkerId,
        speed: f64,
        slots: usize,
    },
    /// Its device holds `scene`, and can take `slots` leases. `speed` is a guess, in samples a second.
    Ready {
        worker: WorkerId,
        scene: SceneIndex,
        speed: f64,
        slots: usize,
    },
    Result {
        worker: WorkerId,
        lease: LeaseId,
        device_seconds: f64,
    },
    FramesProgress {
        worker: WorkerId,
        lease: LeaseId,
        done: WorkDone,
    },
    /// It has done with a lease of whole frames.
    Delivered {
        worker: WorkerId,
        lease: LeaseId,
        done: WorkDone,
    },
    Committed(LeaseId, Commit),
    /// The master cannot load this scene.
    Unloadable(SceneIndex),
    /// Its leases of tiles are gone, and it is starting again with the scene that it was last given.
    Lost(WorkerId),
    Retired(WorkerId),
    /// It is retired, and nothing that it delivered can be trusted.
    Wrong(WorkerId),
    /// Nothing can be trusted that this device delivered in earlier runs.
    WrongEarlier(u32),
    Written(u32),
    /// [`Scheduler::next_tick`] has come.
    Tick,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    /// Start the frame's sums, from the checkpoint's if it is resumed. It may have been closed before.
    Open {
        frame: u32,
        is_resumed: bool,
    },
    /// Give the worker this frame's scene. Answer with [`Event::Ready`].
    Load {
        worker: WorkerId,
        frame: u32,
    },
    /// The tasks are all of the scene that the worker holds, and of one film exponent.
    Lend {
        worker: WorkerId,
        lease: LeaseId,
        tasks: Vec<Task>,
    },
    /// They are of one scene. The worker holds it, unless scenes are loaded on demand.
    LendFrames {
        worker: WorkerId,
        lease: LeaseId,
        frames: Range<u32>,
    },
    /// Of the `frames` of the delivery at hand, put the `wanted` ones in their places, and discard the
    /// others. Answer with [`Event::Committed`].
    Commit {
        lease: LeaseId,
        frames: Range<u32>,
        wanted: Vec<u32>,
    },
    /// Load the scene on the master. Answer with [`Scheduler::on_fetched`] or [`Event::Unloadable`].
    Fetch(SceneIndex),
    /// The master no longer needs it.
    Release(SceneIndex),
    /// Not all of its frames will be rendered.
    Failed(SceneIndex),
    /// A frame that was finished is to be rendered again.
    Spoilt(u32),
    /// The tasks of the result at hand, each with whether to add it.
    Accept(Vec<(Task, bool)>),
    /// The tile has all its samples, and stays as it is unless it is reset.
    TileDone {
        frame: u32,
        tile: u32,
    },
    /// The frame is open, or still to be opened from the checkpoint.
    Reset {
        frame: u32,
        tile: u32,
    },
    /// The frame is complete. Answer with [`Event::Written`].
    Write(u32),
    /// The frame's sums are no longer needed.
    Close(u32),
    /// The worker's leases are offered to others too.
    Straggling(WorkerId),
    Dropped(WorkerId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Rendering,
    /// Work is left, and nobody to do it.
    NoWorkers,
    /// The workers are no longer needed.
    Writing,
    Done,
}

/// What a job asks to be rendered.
#[derive(Default)]
pub(crate) struct Work {
    /// The scene of each of the job's frames.
    pub scenes: Vec<SceneIndex>,
    /// If so, `scenes` rises, and an exponent is known only while the master has that scene.
    pub is_loaded_on_demand: bool,
    /// The scale of each one's sums. A lease has only one. Frames past its end have none yet, and
    /// share no lease.
    pub film_exponents: Vec<i32>,
    /// Those that are not finished yet, in rising order.
    pub frames: VecDeque<u32>,
    /// For some of them, what a checkpoint has of each tile.
    pub resumed: BTreeMap<u32, Vec<TileProgress>>,
    /// Those that are finished, with who rendered them.
    pub closed: BTreeMap<u32, Vec<Contributor>>,
}

pub(crate) struct Scheduler {
    config: Config,
    /// Without the frames that have been opened.
    work: Work,
    ledger: Ledger,
    whole: WholeFrames,
    /// The scenes that the master has asked for, each with whether it is loaded.
    fetched: BTreeMap<SceneIndex, bool>,
    failed: BTreeSet<SceneIndex>,
    workers: WorkerTable,
    now: f64,
    ticked_at: f64,
    /// How much later than expected results have come of late, over all workers.
    result_delay: f64,
    leases_made: u64,
    actions: Vec<Action>,
}

impl Scheduler {
    pub fn new(config: Config, work: Work) -> Self {
        let mut whole = WholeFrames::default();
        whole.load_seconds = config.whole_frames.map_or(0.0, |policy| policy.load_seconds);
        Self {
            ledger: Ledger::new(config.grid),
            whole,
            fetched: BTreeMap::new(),
            failed: BTreeSet::new(),
            config,
            work,
            workers: WorkerTable::default(),
            now: 0.0,
            ticked_at: 0.0,
            result_delay: 0.0,
            leases_made: 0,
            actions: Vec::new(),
        }
    }

    pub fn on_event(&mut self, now: f64, event: Event) -> Vec<Action> {
        self.now = now;
        match event {
            Event::Heard(worker) => self.hear(worker),
            Event::Joined(worker) if self.work.is_loaded_on_demand => self.hear(worker),
            Event::Opened { worker, speed, slots } => {
                self.hear(worker);
                self.workers.update(worker, now, |worker| {
                    if self.work.is_loaded_on_demand && worker.scene.is_none() {
                        worker.become_ready(speed, slots);
                    }
                });
            }
            Event::Joined(worker) => {
                self.hear(worker);
                let lendable = self.next_task().map(|task| task.frame);
                let pending = self.ledger.frames.keys().next_back().or(self.work.frames.front());
                if let Some(frame) = lendable.or(pending.copied()).or(self.whole.first()) {
                    self.assign_scene(worker, frame);
                }
            }
            Event::Ready { worker, scene, speed, slots } => {
                self.hear(worker);
                self.workers.update(worker, now, |worker| {
                    // One that names another scene was sent before the worker got its latest.
                    if worker.scene == Some(scene) {
                        worker.become_ready(speed, slots);
                    }
                });
            }
            Event::Result { worker, lease, device_seconds } => {
                self.on_result(worker, lease, device_seconds)
            }
            Event::FramesProgress { worker, lease, done } => {
                self.on_frames_progress(worker, lease, done)
            }
            Event::Delivered { worker, lease, done } => self.on_delivered(worker, lease, done),
            Event::Committed(lease, outcome) => self.on_committed(lease, outcome),
            Event::Unloadable(scene) => {
                self.fetched.remove(&scene);
                self.fail_scene(scene);
            }
            Event::Lost(worker) => self.take_back_leases(worker, State::Loading),
            Event::Retired(worker) => self.take_back_leases(worker, State::Retired),
            Event::Wrong(worker) => {
                self.take_back_leases(worker, State::Retired);
                self.whole.spoil_commits_of(worker);
                self.roll_back(Contributor::Worker(worker));
            }
            Event::WrongEarlier(device) => self.roll_back(Contributor::Earlier(device)),
            Event::Written(index) => {
                _ = self.ledger.frames.entry(index).and_modify(|frame| frame.writes -= 1)
            }
            Event::Tick => self.on_tick(),
        }
        // A frame that closes makes room for the next.
        loop {
            self.lend_whole_frames();
            self.fill_slots();
            if !self.write_and_close_frames() {
                return std::mem::take(&mut self.actions);
            }
        }
    }

    pub fn next_tick(&self) -> f64 {
        self.ticked_at + TICK_SECONDS[usize::from(self.workers.idle().next().is_none())]
    }

    pub fn status(&self) -> Status {
        let mut frames = self.ledger.frames.values();
        let is_all_begun = self.work.frames.is_empty() && self.whole.count() == 0;
        match is_all_begun && frames.all(|frame| frame.is_sent) {
            _ if self.whole.is_committing() => Status::Rendering,
            true if self.ledger.frames.is_empty() => Status::Done,
            true => Status::Writing,
            false if self.workers.is_exhausted() && !self.awaits_silent_worker() => {
                Status::NoWorkers
            }
            false => Status::Rendering,
        }
    }

    /// What is done of each tile of an open frame.
    pub fn tiles(&self, frame: u32) -> impl Iterator<Item = &TileProgress> {
        self.ledger.frames[&frame].tiles()
    }

    /// Of a frame that is not pending.
    pub fn contributors_to_closed(&self, frame: u32) -> &[Contributor] {
        &self.work.closed[&frame]
    }

    /// The open frames that are not complete, in rising order.
    pub fn frames_in_progress(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.ledger.frames.iter().filter(|(_, frame)| !frame.is_sent).map(|(&index, _)| index)
    }

    /// Whether the frame is finished.
    pub fn is_closed(&self, frame: u32) -> bool {
        self.work.closed.contains_key(&frame)
    }

    /// Those that are done of the frames that are lent whole.
    pub fn undelivered_samples(&self) -> u64 {
        self.whole.samples_done
    }

    /// Samples that are not done yet, were there no time limit.
    pub fn samples_left(&self) -> f64 {
        let lent_whole = self.whole.count() as u64 * self.frame_samples();
        self.shared_samples_left() + lent_whole.saturating_sub(self.whole.samples_done) as f64
    }

    /// Without the frames that are lent whole.
    fn shared_samples_left(&self) -> f64 {
        let pixels = self.config.grid.area.pixel_count() as f64;
        let open = self.ledger.frames.values().filter(|frame| !frame.is_cut).map(|frame| {
            let target = if frame.is_final { frame.target } else { self.config.spp };
            pixels * f64::from(target) - frame.done as f64
        });
        open.sum::<f64>() + self.work.frames.len() as f64 * pixels * f64::from(self.config.spp)
    }

    /// About how long rendering will go on. Nothing until a speed has been measured.
    pub fn seconds_left(&self) -> Option<f64> {
        let allowed = self.config.deadline.map_or(f64::MAX, |deadline| deadline - self.now);
        Some(allowed.min(self.samples_left() / self.measured_speed()?))
    }

    fn measured_speed(&self) -> Option<f64> {
        // Adding and taking away speeds leaves a rounding error where there should be zero.
        Some(self.workers.measured_speed()).filter(|&speed| speed > 1e-3)
    }

    /// Whether every frame has been begun, and the rest should take less than `seconds`.
    pub fn ends_within(&self, seconds: f64) -> bool {
        self.work.frames.is_empty() && self.samples_left() < seconds * self.workers.measured_speed()
    }

    fn hear(&mut self, id: WorkerId) {
        let now = self.now;
        self.workers.update(id, now, |worker| (worker.heard_at, worker.is_silent) = (now, false));
    }
}
