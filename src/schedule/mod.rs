//! Decides who renders what. It is told what happened and when, and answers with what to do: it
//! reads no clock and sees no pixels, so real ranks and a simulation drive the same code.

mod frames;
mod leases;
mod ledger;
mod passes;
mod ranges;
#[cfg(test)]
mod tests;
mod timeouts;
mod workers;

use std::collections::{BTreeMap, VecDeque};

use crate::protocol::{LeaseId, SceneIndex, WorkerId};
use crate::tile::{Grid, Task};
use ledger::Ledger;
pub(crate) use ledger::{Contributor, TileProgress};
pub(crate) use ranges::Ranges;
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    /// A sign of life. The first one makes the job wait for that worker.
    Heard(WorkerId),
    /// The worker takes messages, and is starting its device.
    Joined(WorkerId),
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
    /// Its leases are gone, and it is starting again with the scene that it was last given.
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
    /// The scale of each one's sums. A lease has only one.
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
    workers: WorkerTable,
    now: f64,
    ticked_at: f64,
    leases_made: u64,
    actions: Vec<Action>,
}

impl Scheduler {
    pub fn new(config: Config, work: Work) -> Self {
        Self {
            ledger: Ledger::new(config.grid),
            config,
            work,
            workers: WorkerTable::default(),
            now: 0.0,
            ticked_at: 0.0,
            leases_made: 0,
            actions: Vec::new(),
        }
    }

    pub fn on_event(&mut self, now: f64, event: Event) -> Vec<Action> {
        self.now = now;
        match event {
            Event::Heard(worker) => self.hear(worker),
            Event::Joined(worker) => {
                self.hear(worker);
                let lendable = self.next_task().map(|task| task.frame);
                let pending = self.ledger.frames.keys().next_back().or(self.work.frames.front());
                if let Some(frame) = lendable.or(pending.copied()) {
                    self.assign_scene(worker, frame);
                }
            }
            Event::Ready { worker, scene, speed, slots } => {
                self.hear(worker);
                self.workers.update(worker, now, |worker| {
                    // One that names another scene was sent before the worker got its latest.
                    if worker.state == State::Loading && worker.scene == Some(scene) {
                        (worker.state, worker.speed, worker.slots) = (State::Ready, speed, slots);
                        worker.measured_seconds = 0.0;
                    }
                });
            }
            Event::Result { worker, lease, device_seconds } => {
                self.on_result(worker, lease, device_seconds)
            }
            Event::Lost(worker) => self.take_back_leases(worker, State::Loading),
            Event::Retired(worker) => self.take_back_leases(worker, State::Retired),
            Event::Wrong(worker) => {
                self.take_back_leases(worker, State::Retired);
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
        match self.work.frames.is_empty() && frames.all(|frame| frame.is_sent) {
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

    /// Whether the frame is open or still to begin.
    pub fn is_pending(&self, frame: u32) -> bool {
        self.ledger.frames.contains_key(&frame) || self.work.frames.binary_search(&frame).is_ok()
    }

    /// Samples that are not done yet, were there no time limit.
    pub fn samples_left(&self) -> f64 {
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
