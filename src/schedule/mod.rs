//! Decides who renders what. It is told what happened and when, and answers with what to do: it
//! reads no clock and sees no pixels, so real ranks and a simulation drive the same code.

mod ledger;
mod passes;
mod ranges;
mod roster;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};

use crate::protocol::{LeaseId, WorkerId};
use crate::tile::{Grid, Task};
use ledger::Ledger;
use passes::{Next, Outlook};
pub(crate) use ranges::Ranges;
use roster::{Lease, Roster, State};

/// A lease should take this long: little is lost with it, and the master hardly notices it.
const LEASE_SECONDS: f64 = 0.25;
/// While a worker's speed is a guess.
const FIRST_LEASE_SECONDS: f64 = 0.04;
/// Leases shrink to this toward the end, so that all workers finish together.
const LAST_LEASE_SECONDS: f64 = 0.01;
/// These bound a result's size, its paths to 32 bits, and what the CPU needs to check a pixel.
pub(crate) const LEASE_PIXELS: u64 = 1 << 20;
const LEASE_TASKS: usize = 4096;
const LEASE_SAMPLES: u64 = 1 << 30;
const TASK_SAMPLES: u64 = 8192;
/// A worker is a straggler when it is this much later than three times its estimate.
const GRACE_SECONDS: f64 = 0.1;
/// A last frame of this many pixels begins to be written this long before the end. Begun sooner, it
/// would more often be left behind half written by a job that is killed.
const SPOOLED_PIXELS: u64 = 1 << 22;
const SPOOL_SECONDS: f64 = 1.0;

#[derive(Clone, Debug)]
pub(crate) struct Rules {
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    /// A sign of life. The first one announces a worker.
    Heard(WorkerId),
    /// `speed` is a guess, in samples a second. It can hold `slots` leases.
    Ready {
        worker: WorkerId,
        speed: f64,
        slots: usize,
    },
    Result {
        worker: WorkerId,
        lease: LeaseId,
        device_seconds: f64,
    },
    /// Its leases are gone, and it is starting again.
    Lost(WorkerId),
    Retired(WorkerId),
    /// It is retired, and nothing that it delivered can be trusted.
    Wrong(WorkerId),
    Written(u32),
    /// [`Scheduler::next_tick`] has come.
    Tick,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    /// Start the frame's sums. It may have been closed before.
    Open(u32),
    Lend {
        worker: WorkerId,
        lease: LeaseId,
        tasks: Vec<Task>,
    },
    /// The tasks of the result at hand, each with whether to add it.
    Take(Vec<(Task, bool)>),
    Reset {
        frame: u32,
        tile: u32,
    },
    /// The strip has all its samples, and stays as it is unless a tile is reset.
    Develop {
        frame: u32,
        strip: u32,
    },
    /// The job is about to end: put on disk what is developed of its last frame.
    Spool(u32),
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
    Deserted,
    /// The workers are no longer needed.
    Writing,
    Done,
}

pub(crate) struct Scheduler {
    rules: Rules,
    ledger: Ledger,
    roster: Roster,
    /// Frames still to begin, and what some have from a checkpoint.
    unopened: VecDeque<u32>,
    head_starts: BTreeMap<u32, Vec<Ranges>>,
    now: f64,
    ticked_at: f64,
    leases_made: u64,
    actions: Vec<Action>,
}

impl Scheduler {
    /// `frames` is sorted. `head_starts` has, for some of them, what is done of each tile.
    pub fn new(rules: Rules, frames: Vec<u32>, head_starts: BTreeMap<u32, Vec<Ranges>>) -> Self {
        Self {
            ledger: Ledger::new(rules.grid, rules.spp),
            rules,
            roster: Roster::default(),
            unopened: frames.into(),
            head_starts,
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
            Event::Ready { worker, speed, slots } => {
                self.hear(worker);
                self.roster.update(worker, now, |worker| {
                    if worker.state == State::Starting {
                        (worker.state, worker.speed, worker.slots) = (State::Ready, speed, slots);
                        worker.measured_seconds = 0.0;
                    }
                });
            }
            Event::Result { worker, lease, device_seconds } => {
                self.take(worker, lease, device_seconds)
            }
            Event::Lost(worker) => self.unseat(worker, State::Starting),
            Event::Retired(worker) => self.unseat(worker, State::Retired),
            Event::Wrong(worker) => self.distrust(worker),
            Event::Written(index) => {
                _ = self.ledger.frames.entry(index).and_modify(|frame| frame.writes -= 1)
            }
            Event::Tick => self.tick(),
        }
        self.feed();
        self.settle_frames();
        std::mem::take(&mut self.actions)
    }

    pub fn next_tick(&self) -> f64 {
        self.ticked_at + if self.roster.idle().next().is_some() { 0.005 } else { 0.05 }
    }

    pub fn status(&self) -> Status {
        let mut frames = self.ledger.frames.values();
        match self.unopened.is_empty() && frames.all(|frame| frame.is_sent) {
            true if self.ledger.frames.is_empty() => Status::Done,
            true => Status::Writing,
            false if self.roster.is_deserted() => Status::Deserted,
            false => Status::Rendering,
        }
    }

    /// What is done of each tile of an open frame.
    pub fn done(&self, frame: u32) -> Vec<Ranges> {
        self.ledger.frames[&frame].done_by_tile().cloned().collect()
    }

    /// Whether an open frame is complete and being written.
    pub fn is_sent(&self, frame: u32) -> bool {
        self.ledger.frames[&frame].is_sent
    }

    /// Whether the frame is open or still to begin.
    pub fn is_pending(&self, frame: u32) -> bool {
        self.ledger.frames.contains_key(&frame) || self.unopened.binary_search(&frame).is_ok()
    }

    /// Samples that are not done yet, were there no time limit.
    pub fn samples_left(&self) -> f64 {
        let pixels = self.rules.grid.area.pixel_count() as f64;
        let open = self.ledger.frames.values().filter(|frame| !frame.is_cut).map(|frame| {
            let target = if frame.is_final { frame.target } else { self.rules.spp };
            pixels * f64::from(target) - frame.done as f64
        });
        open.sum::<f64>() + self.unopened.len() as f64 * pixels * f64::from(self.rules.spp)
    }

    fn hear(&mut self, id: WorkerId) {
        self.roster
            .update(id, self.now, |worker| (worker.heard_at, worker.is_silent) = (self.now, false));
    }

    fn take(&mut self, id: WorkerId, lease: LeaseId, device_seconds: f64) {
        self.hear(id);
        let lease = self.roster.update(id, self.now, |worker| {
            let lease =
                worker.leases.remove(worker.leases.iter().position(|held| held.id == lease)?)?;
            worker.measure(lease.samples, device_seconds);
            worker.busy_since = self.now;
            for task in &lease.tasks {
                let (first, last) =
                    worker.frames.take().map_or((task.frame, task.frame), |f| f.into_inner());
                worker.frames = Some(first.min(task.frame)..=last.max(task.frame));
            }
            Some(lease)
        });
        let Some(lease) = lease else { return };
        let judge = |task: Task| {
            if !lease.is_recalled {
                self.ledger.recall(&task);
            }
            let is_new = self.ledger.accept(&task, id);
            (task, is_new)
        };
        let tasks = lease.tasks.into_iter().map(judge).collect();
        self.actions.push(Action::Take(tasks));
        let full = self.ledger.full_strips.drain(..);
        self.actions.extend(full.map(|(frame, strip)| Action::Develop { frame, strip }));
    }

    /// Offers the worker's leases to others. Returns whether it had any that were not on offer.
    fn recall(&mut self, id: WorkerId) -> bool {
        self.roster.update(id, self.now, |worker| {
            let leases = worker.leases.iter_mut().rev().filter(|lease| !lease.is_recalled);
            let recall = |lease: &mut Lease| {
                lease.is_recalled = true;
                lease.tasks.iter().rev().for_each(|task| self.ledger.recall(task));
            };
            leases.map(recall).count() > 0
        })
    }

    fn unseat(&mut self, id: WorkerId, state: State) {
        self.hear(id);
        self.recall(id);
        self.roster.update(id, self.now, |worker| {
            worker.leases.clear();
            worker.state = if worker.state == State::Retired { State::Retired } else { state };
        });
    }

    fn distrust(&mut self, id: WorkerId) {
        self.unseat(id, State::Retired);
        let reset = self.ledger.reset_work_of(id).into_iter();
        self.actions.extend(reset.map(|(frame, tile)| Action::Reset { frame, tile }));
        // Who added to a closed frame is no longer known, so each that might be spoilt is redone.
        for frame in
            self.roster.update(id, self.now, |worker| worker.frames.take()).into_iter().flatten()
        {
            if let (false, Err(at)) =
                (self.ledger.frames.contains_key(&frame), self.unopened.binary_search(&frame))
            {
                self.unopened.insert(at, frame);
            }
        }
    }

    fn tick(&mut self) {
        let now = self.now;
        // A long gap means that the job was suspended, and nobody is to blame.
        let was_asleep = now - self.ticked_at > 2.0;
        self.ticked_at = now;
        let idle_speed = match self.ledger.peek() {
            None => self.roster.idle().map(|worker| worker.speed).sum(),
            Some(_) => 0.0,
        };
        let mut verdicts = Vec::new();
        for (id, worker) in
            self.roster.iter().filter(|(_, w)| !w.is_silent && w.state != State::Retired)
        {
            let (expected, waited) = (worker.backlog_seconds(), now - worker.busy_since);
            let for_the_idle = expected * worker.speed / idle_speed + LAST_LEASE_SECONDS;
            if was_asleep {
                verdicts.push((id, None));
            } else if self.rules.silence_seconds.is_some_and(|limit| now - worker.heard_at > limit)
            {
                verdicts.push((id, Some(Action::Dropped(id))));
            } else if idle_speed > 0.0
                && (waited > 3.0 * expected + GRACE_SECONDS
                    || expected - waited > 3.0 * for_the_idle + GRACE_SECONDS)
                && worker.leases.iter().any(|lease| !lease.is_recalled)
            {
                verdicts.push((id, Some(Action::Straggling(id))));
            }
        }
        for (id, verdict) in verdicts {
            self.roster.update(id, now, |worker| match verdict {
                None => (worker.heard_at, worker.busy_since) = (now, now),
                Some(Action::Dropped(_)) => worker.is_silent = true,
                Some(_) => {}
            });
            if let Some(action) = verdict {
                self.recall(id);
                self.actions.push(action);
            }
        }
        if self.rules.grid.area.pixel_count() >= SPOOLED_PIXELS
            && self.unopened.is_empty()
            && self.samples_left() < SPOOL_SECONDS * self.roster.measured_speed()
            && let Some((&last, _)) = self.ledger.frames.iter().rfind(|(_, frame)| !frame.is_sent)
        {
            self.actions.push(Action::Spool(last));
        }
        if self.rules.deadline.is_some_and(|deadline| now >= deadline) {
            for frame in self.ledger.frames.values_mut() {
                let is_whole = frame.done_by_tile().all(|done| done.count() > 0);
                frame.is_cut = is_whole;
            }
        }
    }

    /// Fills every free slot for which there is work.
    fn feed(&mut self) {
        while self.next_task().is_some()
            && let Some((id, worker)) = self.roster.hungriest()
        {
            let unlent = self.samples_left() - self.ledger.lent as f64;
            let free_at = self.now + worker.backlog_seconds();
            let time_left = self.rules.deadline.map_or(f64::MAX, |deadline| deadline - free_at);
            let share = (unlent / self.roster.hoped_speed()).min(time_left) / worker.slots as f64;
            let trusted = (4.0 * worker.measured_seconds).clamp(FIRST_LEASE_SECONDS, LEASE_SECONDS);
            let seconds = share.clamp(LAST_LEASE_SECONDS, trusted);
            let (tasks, samples) =
                self.gather(((seconds * worker.speed) as u64).clamp(1, LEASE_SAMPLES));
            self.leases_made += 1;
            let lease = Lease { id: LeaseId(self.leases_made), tasks, samples, is_recalled: false };
            self.actions.push(Action::Lend {
                worker: id,
                lease: lease.id,
                tasks: lease.tasks.clone(),
            });
            self.roster.update(id, self.now, |worker| {
                if worker.leases.is_empty() {
                    worker.busy_since = self.now;
                }
                worker.leases.push_back(lease);
            });
        }
    }

    /// At least one task, and about `budget` samples. Each task sends all its pixels back, so a
    /// tile is divided by samples only where it is much too large.
    fn gather(&mut self, budget: u64) -> (Vec<Task>, u64) {
        let (mut tasks, mut samples, mut pixels) = (Vec::new(), 0, 0);
        while let Some(mut task) = self.ledger.peek() {
            let area = self.rules.grid.tile(task.tile).pixel_count();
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
            (samples, pixels) = (samples + task.sample_count(&self.rules.grid), pixels + area);
            tasks.push(task);
        }
        (tasks, samples)
    }

    /// Starts passes and frames until there is something to lend, or nothing more can be started.
    fn next_task(&mut self) -> Option<Task> {
        loop {
            if let Some(task) = self.ledger.peek() {
                return Some(task);
            }
            let growing =
                self.ledger.frames.iter().find(|(_, frame)| !frame.is_final && !frame.is_cut);
            match growing.map(|(&index, frame)| (index, passes::next(&self.outlook(frame.target))))
            {
                Some((index, Next::PassTo(target))) => self.ledger.start_pass(index, target),
                Some((index, Next::Finish)) => {
                    _ = self.ledger.frames.entry(index).and_modify(|frame| frame.is_final = true)
                }
                Some((_, Next::Wait)) => return None,
                None => self.open_frame()?,
            }
        }
    }

    fn outlook(&self, target: u32) -> Outlook {
        let speed = Some(self.roster.measured_speed()).filter(|&speed| speed > 1e-3);
        let seconds_out = speed.map_or(0.0, |speed| self.ledger.lent as f64 / speed);
        Outlook {
            target,
            spp: self.rules.spp,
            pixels: self.rules.grid.area.pixel_count(),
            sample_seconds: speed.map(|speed| self.rules.grid.area.pixel_count() as f64 / speed),
            pass_seconds: self.rules.pass_seconds,
            spare_seconds: self.rules.deadline.map(|deadline| deadline - self.now - seconds_out),
            later_frames: self.unopened.len() as u32,
            is_work_out: self.ledger.lent > 0,
        }
    }

    fn open_frame(&mut self) -> Option<()> {
        let unwritten: u32 = self.ledger.frames.values().map(|frame| frame.writes).sum();
        if self.ledger.frames.len() >= self.rules.open_frames
            || unwritten >= self.rules.unwritten_frames
        {
            return None;
        }
        let index = self.unopened.pop_front()?;
        self.ledger.open(index, self.head_starts.remove(&index).unwrap_or_default());
        let target = self.ledger.frames[&index].target;
        if target > 0 {
            self.ledger.start_pass(index, target);
        }
        self.actions.push(Action::Open(index));
        Some(())
    }

    fn settle_frames(&mut self) {
        let frames = self
            .ledger
            .frames
            .iter()
            .filter(|(_, frame)| !frame.is_sent && self.ledger.is_complete(frame));
        for index in frames.map(|(&index, _)| index).collect::<Vec<_>>() {
            self.ledger
                .frames
                .entry(index)
                .and_modify(|frame| (frame.is_sent, frame.writes) = (true, frame.writes + 1));
            self.actions.push(Action::Write(index));
        }
        let closed =
            self.ledger.frames.extract_if(.., |_, frame| frame.is_sent && frame.writes == 0);
        let before = self.actions.len();
        self.actions.extend(closed.map(|(index, _)| Action::Close(index)));
        if self.actions.len() > before {
            self.feed();
            self.settle_frames();
        }
    }
}
