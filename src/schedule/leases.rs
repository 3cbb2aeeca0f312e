//! The scheduler's leases: how large they are, who gets them, and what happens when they come back.

use super::workers::{Lease, State};
use super::{Action, Scheduler, Work};
use crate::protocol::{LeaseId, WorkerId};

/// Leases shrink to this toward the end, so that all workers finish together.
pub(super) const LAST_LEASE_SECONDS: f64 = 0.01;
/// The delay of results is a mean over one from each worker, or over this many.
const DELAY_WINDOW: u32 = 16;

impl Scheduler {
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

    /// Asks for the exponents that it lacks, in order, until one is not `chosen` yet.
    pub fn learn_film_exponents(&mut self, chosen: impl Fn(usize) -> Option<i32>) {
        let known = &mut self.work.film_exponents;
        known.extend((known.len()..).map_while(chosen));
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
            let unlent = self.shared_samples_left() - self.ledger.lent as f64;
            let free_at = self.now + worker.backlog_seconds();
            let time_left = self.config.deadline.map_or(f64::MAX, |deadline| deadline - free_at);
            let share =
                (unlent / self.workers.expected_speed()).min(time_left) / worker.slots as f64;
            let seconds = share.clamp(LAST_LEASE_SECONDS, worker.speed.longest_lease_seconds());
            let Work { scenes, film_exponents, .. } = &self.work;
            let kind = |frame: u32| {
                (scenes[frame as usize], film_exponents.get(frame as usize).ok_or(frame))
            };
            let (tasks, samples) = self
                .ledger
                .lend_tasks(seconds * worker.speed.rate, |it| kind(it) == kind(next.frame));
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

    /// A result for a lease that the worker does not hold is ignored.
    pub(super) fn on_result(&mut self, id: WorkerId, lease: LeaseId, device_seconds: f64) {
        self.hear(id);
        let weight = 1.0 / f64::from(self.workers.working().max(DELAY_WINDOW));
        let lease = self.workers.update(id, self.now, |worker| {
            let delay = (self.now - worker.busy_since - worker.backlog_seconds()).max(0.0);
            let lease =
                worker.leases.remove(worker.leases.iter().position(|it| it.id == lease)?)?;
            self.result_delay += weight * (delay - self.result_delay);
            worker.speed.measure(lease.samples, device_seconds);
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

    /// The worker's device is gone. A worker that is retired stays so, and any other keeps its whole
    /// frames.
    pub(super) fn take_back_leases(&mut self, id: WorkerId, state: State) {
        self.hear(id);
        self.recall_leases(id);
        if state == State::Retired {
            self.recall_frames(id, 0);
        }
        self.workers.update(id, self.now, |worker| {
            worker.leases.clear();
            worker.frame_leases.retain(|_| state != State::Retired);
            worker.state = if worker.state == State::Retired { State::Retired } else { state };
        });
    }
}
