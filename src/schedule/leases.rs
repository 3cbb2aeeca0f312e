//! The scheduler's leases: how large they are, who gets them, and what happens when they come back.

use super::workers::{Lease, State};
use super::{Action, Scheduler};
use crate::protocol::{LeaseId, SceneIndex, WorkerId};
use crate::tile::{LARGEST_TILE_SIDE, Task};

/// A lease should take this long: little is lost with it, and the master hardly notices it.
const LEASE_SECONDS: f64 = 0.25;
/// While a worker's speed is a guess.
const FIRST_LEASE_SECONDS: f64 = 0.04;
/// Leases shrink to this toward the end, so that all workers finish together.
pub(super) const LAST_LEASE_SECONDS: f64 = 0.01;
/// These bound a result's size, its paths to 32 bits, and what the CPU needs to check a pixel.
const LEASE_PIXELS: u64 = (LARGEST_TILE_SIDE as u64).pow(2);
const LEASE_TASKS: usize = 4096;
const LEASE_SAMPLES: u64 = 1 << 30;
const TASK_SAMPLES: u64 = 8192;

impl Scheduler {
    fn scene_of(&self, frame: u32) -> SceneIndex {
        self.work.scenes[frame as usize]
    }

    fn can_share_lease(&self, a: u32, b: u32) -> bool {
        let exponents = &self.work.film_exponents;
        self.scene_of(a) == self.scene_of(b) && exponents[a as usize] == exponents[b as usize]
    }

    /// The worker gets no lease until it holds the scene. It keeps those that it has.
    pub(super) fn assign_scene(&mut self, id: WorkerId, frame: u32) {
        let scene = Some(self.scene_of(frame));
        let is_assigned = self.workers.update(id, self.now, |worker| {
            let can_load = worker.state != State::Retired;
            if can_load {
                (worker.state, worker.scene) = (State::Loading, scene);
            }
            can_load
        });
        self.actions.extend(is_assigned.then_some(Action::Load { worker: id, frame }));
    }

    /// Gives each worker that has a free slot a lease, or else the scene of the next task.
    pub(super) fn fill_slots(&mut self) {
        while let Some(next) = self.next_task()
            && let Some((id, worker)) = self.workers.least_loaded()
        {
            let scene = self.scene_of(next.frame);
            if worker.scene != Some(scene) {
                self.assign_scene(id, next.frame);
                continue;
            }
            let unlent = self.samples_left() - self.ledger.lent as f64;
            let free_at = self.now + worker.backlog_seconds();
            let time_left = self.config.deadline.map_or(f64::MAX, |deadline| deadline - free_at);
            let share =
                (unlent / self.workers.expected_speed()).min(time_left) / worker.slots as f64;
            let longest = (4.0 * worker.measured_seconds).clamp(FIRST_LEASE_SECONDS, LEASE_SECONDS);
            let seconds = share.clamp(LAST_LEASE_SECONDS, longest);
            let budget = ((seconds * worker.speed) as u64).clamp(1, LEASE_SAMPLES);
            let (tasks, samples) = self.lend_tasks(next.frame, budget);
            self.leases_made += 1;
            let lease = Lease { id: LeaseId(self.leases_made), tasks, samples, is_recalled: false };
            self.actions.push(Action::Lend {
                worker: id,
                lease: lease.id,
                tasks: lease.tasks.clone(),
            });
            self.workers.update(id, self.now, |worker| {
                if worker.leases.is_empty() {
                    worker.busy_since = self.now;
                }
                worker.last_lease = lease.id;
                worker.leases.push_back(lease);
            });
        }
    }

    /// At least one task of `frame`, and about `budget` samples. Each task sends all its pixels
    /// back, so a tile is divided by samples only where it is much too large.
    fn lend_tasks(&mut self, frame: u32, budget: u64) -> (Vec<Task>, u64) {
        let (mut tasks, mut samples, mut pixels) = (Vec::new(), 0, 0);
        while let Some(mut task) =
            self.ledger.peek().filter(|task| self.can_share_lease(task.frame, frame))
        {
            let area = self.config.grid.tile(task.tile).pixel_count();
            let count = (task.samples.len() as u64).min(TASK_SAMPLES);
            let is_full = samples + area * count / 2 > budget
                || pixels + area > LEASE_PIXELS
                || tasks.len() == LEASE_TASKS;
            if is_full && !tasks.is_empty() {
                break;
            }
            let parts = ((area * count + budget / 2) / budget).max(1);
            task.samples.end = task.samples.start + count.div_ceil(parts) as u32;
            self.ledger.lend(&task);
            (samples, pixels) = (samples + task.sample_count(&self.config.grid), pixels + area);
            tasks.push(task);
        }
        (tasks, samples)
    }

    /// A result for a lease that the worker does not hold is ignored.
    pub(super) fn on_result(&mut self, id: WorkerId, lease: LeaseId, device_seconds: f64) {
        self.hear(id);
        let lease = self.workers.update(id, self.now, |worker| {
            let lease =
                worker.leases.remove(worker.leases.iter().position(|it| it.id == lease)?)?;
            worker.measure(lease.samples, device_seconds);
            worker.busy_since = self.now;
            Some(lease)
        });
        let Some(lease) = lease else { return };
        let (mut tasks, mut tiles_done) = (Vec::new(), Vec::new());
        for task in lease.tasks {
            if !lease.is_recalled {
                self.ledger.recall(&task);
            }
            let tile_samples = self.ledger.accept(&task, id);
            if tile_samples == Some(self.config.spp) {
                tiles_done.push(Action::TileDone { frame: task.frame, tile: task.tile });
            }
            tasks.push((task, tile_samples.is_some()));
        }
        self.actions.push(Action::Accept(tasks));
        self.actions.extend(tiles_done);
    }

    /// Offers the worker's leases to others. Their results still count if they come first.
    pub(super) fn recall_leases(&mut self, id: WorkerId) {
        self.workers.update(id, self.now, |worker| {
            for lease in worker.leases.iter_mut().rev().filter(|lease| !lease.is_recalled) {
                lease.is_recalled = true;
                lease.tasks.iter().rev().for_each(|task| self.ledger.recall(task));
            }
        })
    }

    /// The worker's device is gone. A worker that is retired stays so.
    pub(super) fn take_back_leases(&mut self, id: WorkerId, state: State) {
        self.hear(id);
        self.recall_leases(id);
        self.workers.update(id, self.now, |worker| {
            worker.leases.clear();
            worker.state = if worker.state == State::Retired { State::Retired } else { state };
        });
    }
}
