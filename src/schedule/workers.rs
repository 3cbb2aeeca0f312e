//! The workers as the scheduler knows them: their state, scene, leases and speed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use super::speed::Speed;
use crate::protocol::{LeaseId, SceneIndex, WorkDone, WorkerId};
use crate::tile::Task;

/// One lease is being written, one is being rendered and one is ready. Others are being loaded.
const FRAME_SLOTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It is starting its device, or loading a scene.
    Loading,
    Ready,
    Retired,
}

pub(super) struct Lease {
    pub id: LeaseId,
    pub tasks: Vec<Task>,
    pub samples: u64,
    /// Its tasks are on offer to others. Its result still counts if it comes first.
    pub is_recalled: bool,
}

pub(super) struct FrameLease {
    pub id: LeaseId,
    pub frames: Range<u32>,
    pub lent_at: f64,
    pub done: WorkDone,
    pub is_recalled: bool,
}

pub(super) struct Worker {
    pub state: State,
    /// The one that it was last given. It holds it if it is ready.
    pub scene: Option<SceneIndex>,
    pub is_silent: bool,
    pub heard_at: f64,
    /// When it last delivered, or got work after having none.
    pub busy_since: f64,
    /// How many leases it holds at most.
    pub slots: usize,
    pub leases: VecDeque<Lease>,
    /// While it holds one, it gets no tiles.
    pub frame_leases: VecDeque<FrameLease>,
    /// As its last scene called for, and 0 until it has loaded one.
    pub loads_at_once: usize,
    /// Until a delivery of whole frames is refused.
    pub writes_files: bool,
    pub speed: Speed,
    /// The last that it was lent.
    pub last_lease: LeaseId,
}

impl Worker {
    pub fn is_working(&self) -> bool {
        self.state == State::Ready && !self.is_silent
    }

    pub fn become_ready(&mut self, speed: f64, slots: usize) {
        if self.state == State::Loading {
            (self.state, self.speed, self.slots) = (State::Ready, Speed::guess(speed), slots);
        }
    }

    /// How long all that it holds should take.
    pub fn backlog_seconds(&self) -> f64 {
        self.leases.iter().map(|lease| lease.samples as f64).sum::<f64>() / self.speed.rate
    }
}

/// Keeps totals up to date, so that an event costs the same with any number of workers.
#[derive(Default)]
pub(super) struct WorkerTable {
    workers: BTreeMap<WorkerId, Worker>,
    /// Those with a free slot, the emptiest first, and among those the one that has waited longest.
    with_free_slot: BTreeSet<(usize, LeaseId, WorkerId)>,
    with_room_for_frames: BTreeSet<(usize, LeaseId, WorkerId)>,
    working: u32,
    loading: u32,
    speed: f64,
    measured_speed: f64,
}

impl WorkerTable {
    /// Changes a worker, who is new if unknown.
    pub fn update<R>(
        &mut self,
        id: WorkerId,
        now: f64,
        change: impl FnOnce(&mut Worker) -> R,
    ) -> R {
        let known = self.workers.remove(&id).inspect(|worker| self.count(id, worker, false));
        let mut worker = known.unwrap_or(Worker {
            state: State::Loading,
            scene: None,
            is_silent: false,
            heard_at: now,
            busy_since: now,
            slots: 0,
            leases: VecDeque::new(),
            frame_leases: VecDeque::new(),
            loads_at_once: 0,
            writes_files: true,
            speed: Speed::default(),
            last_lease: LeaseId(0),
        });
        let result = change(&mut worker);
        self.count(id, &worker, true);
        self.workers.insert(id, worker);
        result
    }

    fn count(&mut self, id: WorkerId, worker: &Worker, is_added: bool) {
        let step = if is_added { 1 } else { -1 };
        if worker.is_working() {
            self.working = self.working.wrapping_add_signed(step);
            let change = f64::from(step) * worker.speed.rate;
            self.speed += change;
            self.measured_speed += if worker.speed.is_measured() { change } else { 0.0 };
            if self.working == 0 {
                (self.speed, self.measured_speed) = (0.0, 0.0);
            }
            // More work would only wait behind a lease that is late.
            let is_late = worker.leases.iter().any(|lease| lease.is_recalled)
                || worker.frame_leases.iter().any(|lease| lease.is_recalled);
            let (tiles, frames) = (worker.leases.len(), worker.frame_leases.len());
            for (set, held, has_room) in [
                (&mut self.with_free_slot, tiles, tiles < worker.slots && frames == 0),
                (
                    &mut self.with_room_for_frames,
                    frames,
                    frames < FRAME_SLOTS + worker.loads_at_once && worker.writes_files,
                ),
            ] {
                let place = (held, worker.last_lease, id);
                _ = if is_added && has_room && !is_late {
                    set.insert(place)
                } else {
                    set.remove(&place)
                };
            }
        } else if worker.state == State::Loading && !worker.is_silent {
            self.loading = self.loading.wrapping_add_signed(step);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (WorkerId, &Worker)> {
        self.workers.iter().map(|(&id, worker)| (id, worker))
    }

    pub fn least_loaded(&self) -> Option<(WorkerId, &Worker)> {
        self.with_free_slot.first().map(|(.., id)| (*id, &self.workers[id]))
    }

    pub fn with_room_for_frames(&self) -> Option<(WorkerId, &Worker)> {
        self.with_room_for_frames.first().map(|(.., id)| (*id, &self.workers[id]))
    }

    /// Those that hold nothing.
    pub fn idle(&self) -> impl Iterator<Item = &Worker> {
        self.with_free_slot
            .iter()
            .take_while(|(held, ..)| *held == 0)
            .map(|(.., id)| &self.workers[id])
    }

    pub fn working(&self) -> u32 {
        self.working
    }

    /// Those that work, or are loading.
    pub fn active(&self) -> u32 {
        self.working + self.loading
    }

    /// Of all that work now and have delivered something.
    pub fn measured_speed(&self) -> f64 {
        self.measured_speed
    }

    /// Once those that are loading have joined.
    pub fn expected_speed(&self) -> f64 {
        self.speed * f64::from(self.active()) / f64::from(self.working.max(1))
    }

    /// Whether nobody is left who works or might.
    pub fn is_exhausted(&self) -> bool {
        !self.workers.is_empty() && self.active() == 0
    }
}
