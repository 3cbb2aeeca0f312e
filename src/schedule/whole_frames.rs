//! The scheduler's leases of whole frames. Their worker loads, renders and writes them alone, and the
//! master only commits the files.

use std::collections::BTreeMap;
use std::ops::Range;

use super::ledger::Contributor;
use super::speed::LEASE_SECONDS;
use super::timeouts::STRAGGLER_FACTOR;
use super::workers::{FrameLease, State, Worker};
use super::{Action, Commit, Scheduler};
use crate::protocol::{LeaseId, WorkDone, WorkerId};

/// A scene that has to be loaded goes to one worker while its frames take less than this.
const SCENE_LEASE_SECONDS: f64 = 10.0;
const MOST_FRAMES: usize = 1024;
/// What a frame that is shared by tiles costs the master: to receive, resolve and write it.
const SHARED_FRAME_SECONDS: f64 = 0.02;
const SHARED_PIXEL_SECONDS: f64 = 2.5e-8;
/// The last frames are shared if that takes less than this share of the time.
const WORTH_SHARING: f64 = 0.75;
/// A worker that loads or renders says so every second. Each copy of a frame has four times as long.
const STALL_SECONDS: f64 = 3.0;

/// The frames that are lent whole, or whose files are being committed.
#[derive(Default)]
pub(super) struct WholeFrames {
    /// Nothing for one that is being committed.
    frames: BTreeMap<u32, Option<LeaseId>>,
    commits: BTreeMap<LeaseId, PendingCommit>,
    /// How often a frame has been recalled for being late.
    copies: BTreeMap<u32, i32>,
    /// Of the leases that are not recalled.
    pub samples_done: u64,
    /// The latest that a worker has measured.
    pub load_seconds: f64,
}

struct PendingCommit {
    worker: WorkerId,
    frames: Vec<u32>,
    /// Its worker's device has been caught since.
    is_spoilt: bool,
}

impl WholeFrames {
    pub fn count(&self) -> usize {
        self.frames.len()
    }

    pub fn first(&self) -> Option<u32> {
        self.frames.keys().next().copied()
    }

    pub fn is_committing(&self) -> bool {
        !self.commits.is_empty()
    }

    pub fn spoil_commits_of(&mut self, worker: WorkerId) {
        self.commits.values_mut().for_each(|commit| commit.is_spoilt |= commit.worker == worker);
    }

    /// Forgets the lent ones among `frames`.
    pub fn abandon(&mut self, frames: Range<u32>) {
        self.frames.extract_if(frames, |_, lease| lease.is_some()).for_each(drop);
    }
}

impl Scheduler {
    pub(super) fn frame_samples(&self) -> u64 {
        self.config.grid.area.pixel_count() * u64::from(self.config.spp)
    }

    /// Whether the frames that are left are for single workers, rather than for all by tiles.
    pub(super) fn lends_whole_frames(&self) -> bool {
        let Some(policy) = self.config.whole_frames else { return false };
        let active = f64::from(self.workers.active());
        let alone = self.frame_samples() as f64 * active / self.workers.expected_speed();
        let pixels = self.config.grid.area.pixel_count() as f64;
        let at_master =
            SHARED_FRAME_SECONDS + SHARED_PIXEL_SECONDS * pixels + self.whole.load_seconds;
        let shared = self.work.frames.len() as f64 * at_master.max(alone / active);
        alone <= policy.longest_seconds && shared >= WORTH_SHARING * alone
    }

    /// The master holds neither samples of it nor, unless there is only one, its scene.
    pub(super) fn may_go_whole(&self, frame: u32) -> bool {
        !self.work.resumed.contains_key(&frame) && !self.fetched.contains_key(&self.scene_of(frame))
    }

    /// A worker gets further leases, to load while it renders, as long as every other can have as many.
    pub(super) fn lend_whole_frames(&mut self) {
        while let Some((id, worker)) = self.workers.with_room_for_frames()
            && let (left, active) = (self.work.frames.len(), self.workers.active() as usize)
            && left >= worker.frame_leases.len() * active
            && self.lends_whole_frames()
            && let Some(start) = self.work.frames.iter().position(|&it| self.may_go_whole(it))
        {
            let loads = self.work.is_loaded_on_demand;
            let seconds = if loads { SCENE_LEASE_SECONDS } else { LEASE_SECONDS };
            let wanted = (seconds * worker.speed.rate / self.frame_samples() as f64) as usize;
            let most = wanted.min(left.div_ceil(2 * active)).clamp(1, MOST_FRAMES);
            let first = self.work.frames[start];
            let run = self.work.frames.range(start..).zip(first..).take(most);
            let is_alike = |(frame, next): &(&u32, u32)| {
                **frame == *next
                    && self.scene_of(*next) == self.scene_of(first)
                    && self.may_go_whole(*next)
            };
            let frames = first..first + run.take_while(is_alike).count() as u32;
            self.work.frames.drain(start..start + frames.len());
            self.leases_made += 1;
            let lease = LeaseId(self.leases_made);
            self.whole.frames.extend(frames.clone().map(|frame| (frame, Some(lease))));
            self.actions.push(Action::LendFrames { worker: id, lease, frames: frames.clone() });
            let (now, done) = (self.now, WorkDone::default());
            self.workers.update(id, now, |worker| {
                if worker.frame_leases.is_empty() {
                    worker.busy_since = now;
                }
                worker.scene = worker.scene.filter(|_| !loads);
                worker.last_lease = lease;
                let lease =
                    FrameLease { id: lease, frames, lent_at: now, done, is_recalled: false };
                worker.frame_leases.push_back(lease);
            });
        }
    }

    pub(super) fn on_frames_progress(&mut self, id: WorkerId, lease: LeaseId, done: WorkDone) {
        self.hear(id);
        self.workers.update(id, self.now, |worker| {
            let Some(lease) = worker.frame_leases.iter_mut().find(|it| it.id == lease) else {
                return;
            };
            let before = std::mem::replace(&mut lease.done, done);
            let samples = done.samples - before.samples;
            self.whole.samples_done += if lease.is_recalled { 0 } else { samples };
            if samples > 0 {
                worker.speed.measure(samples, done.device_seconds - before.device_seconds);
            }
            worker.busy_since = self.now;
        });
        if done.load_seconds > 0.0 {
            self.whole.load_seconds = done.load_seconds;
        }
    }

    /// The first copy of a frame counts. A lease that the worker does not hold has none.
    pub(super) fn on_delivered(&mut self, id: WorkerId, lease: LeaseId, done: WorkDone) {
        self.on_frames_progress(id, lease, done);
        let held = self.workers.update(id, self.now, |worker| {
            worker.loads_at_once = done.loads_at_once().unwrap_or(worker.loads_at_once);
            worker.frame_leases.remove(worker.frame_leases.iter().position(|it| it.id == lease)?)
        });
        let Some(held) = held else { return };
        self.whole.samples_done -= if held.is_recalled { 0 } else { done.samples };
        let mut frames = Vec::new();
        for frame in held.frames.clone() {
            let is_lent = self.whole.frames.get(&frame).is_some_and(Option::is_some);
            let waiting = self.work.frames.binary_search(&frame).ok();
            if waiting.and_then(|at| self.work.frames.remove(at)).is_some() || is_lent {
                self.whole.frames.insert(frame, None);
                frames.push(frame);
            }
        }
        let wanted = frames.clone();
        self.actions.push(Action::Commit { lease, frames: held.frames, wanted });
        self.whole.commits.insert(lease, PendingCommit { worker: id, frames, is_spoilt: false });
    }

    /// Until now nobody else has been given these frames, so no older file can land on a newer.
    pub(super) fn on_committed(&mut self, lease: LeaseId, outcome: Commit) {
        let PendingCommit { worker, frames, is_spoilt } =
            self.whole.commits.remove(&lease).expect("a commit is answered once");
        for &frame in &frames {
            self.whole.frames.remove(&frame);
            if outcome == Commit::Done && !is_spoilt {
                self.whole.copies.remove(&frame);
                self.work.closed.insert(frame, vec![Contributor::Worker(worker)]);
            } else if !self.failed.contains(&self.scene_of(frame)) {
                self.requeue(frame);
            }
        }
        match (outcome, frames.first()) {
            (Commit::Refused, _) => {
                self.workers.update(worker, self.now, |it| it.writes_files = false)
            }
            (Commit::Unloadable, Some(&frame)) => self.fail_scene(self.scene_of(frame)),
            _ => {}
        }
    }

    fn requeue(&mut self, frame: u32) {
        self.work.frames.insert(self.work.frames.partition_point(|&other| other < frame), frame);
    }

    /// Offers the worker's frames to others, from its lease at `first` on. They still count if they
    /// come first.
    pub(super) fn recall_frames(&mut self, id: WorkerId, first: usize) {
        let recalled = self.workers.update(id, self.now, |worker| {
            let live = worker.frame_leases.range_mut(first..).filter(|lease| !lease.is_recalled);
            Vec::from_iter(live.map(|lease| {
                lease.is_recalled = true;
                (lease.id, lease.frames.clone(), lease.done.samples)
            }))
        });
        for (lease, frames, samples) in recalled {
            self.whole.samples_done -= samples;
            let own = self.whole.frames.extract_if(frames, |_, holder| *holder == Some(lease));
            for (frame, _) in Vec::from_iter(own) {
                *self.whole.copies.entry(frame).or_default() += 1;
                self.requeue(frame);
            }
        }
    }

    /// The first of the worker's leases that has stalled, or that an idle worker of `idle_speed`
    /// would deliver far sooner.
    pub(super) fn first_late_frames(&self, worker: &Worker, idle_speed: f64) -> Option<usize> {
        let mut ahead = 0.0;
        worker.frame_leases.iter().enumerate().position(|(place, lease)| {
            let samples = (lease.frames.len() as u64 * self.frame_samples()) as f64;
            ahead += (samples - lease.done.samples as f64) / worker.speed.rate;
            let copies = self.whole.copies.get(&lease.frames.start).copied().unwrap_or(0);
            let has_stalled =
                self.now - worker.busy_since > libm::scalbn(STALL_SECONDS, 2 * copies);
            let afresh = samples / idle_speed + self.whole.load_seconds + SHARED_FRAME_SECONDS;
            // It may stand behind a scene that takes long to load.
            let is_queued =
                place > 0 && self.now - lease.lent_at > STALL_SECONDS + STRAGGLER_FACTOR * ahead;
            let is_slow = worker.state == State::Ready && ahead > STRAGGLER_FACTOR * afresh;
            !lease.is_recalled && (has_stalled || copies == 0 && (is_slow || is_queued))
        })
    }
}
