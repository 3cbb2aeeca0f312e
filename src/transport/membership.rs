//! Which ranks still answer, and when each may exit. It is told the time and sends nothing itself.
//!
//! `MPI_Finalize` hangs unless every rank calls it. So rank 0 sends `Stop`, each rank answers `Bye`
//! when its worker has ended, and `Release` tells all whether to finalize or to abort.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Control {
    Heartbeat,
    Stop,
    Bye,
    Release { status: u8, can_finalize: bool },
}

/// How a rank is to exit, and with what status.
#[derive(Debug, PartialEq)]
pub(crate) enum Exit {
    Finalize(u8),
    /// On rank 0, with the ranks that do not answer.
    Abort(u8, Vec<u32>),
    MasterSilent {
        seconds: f64,
    },
}

pub(super) struct Membership {
    rank: u32,
    silence_seconds: f64,
    /// For each rank.
    heard_at: Vec<f64>,
    next_heartbeat: f64,
    /// Whether the workers have been told to stop.
    pub is_stopped: bool,
    /// When this rank's other threads ended, and with what status.
    finished: Option<(f64, u8)>,
    /// On rank 0, the others that have not said `Bye`. On those, itself until it has.
    present: BTreeSet<u32>,
    exit: Option<Exit>,
    /// Messages to send, each with its receiver. Rank 0's worker sends heartbeats to rank 0 too.
    pub outbox: Vec<(u32, Control)>,
}

impl Membership {
    /// A rank is taken for gone after `silence_seconds`, and rank 0 after three times as long.
    pub fn new(rank: u32, ranks: u32, silence_seconds: f64) -> Self {
        Self {
            rank,
            silence_seconds,
            heard_at: vec![0.0; ranks as usize],
            next_heartbeat: 0.0,
            is_stopped: false,
            finished: None,
            present: if rank == 0 { (1..ranks).collect() } else { [rank].into() },
            exit: None,
            outbox: Vec::new(),
        }
    }

    /// After its `Bye` a rank sends nothing, so that no message is left over at the end.
    pub fn may_send(&self) -> bool {
        self.rank == 0 || !self.present.is_empty()
    }

    /// Any message is a sign of life.
    pub fn hear(&mut self, from: u32, now: f64) {
        self.heard_at[from as usize] = now;
    }

    pub fn on_control(&mut self, from: u32, control: Control) {
        match control {
            Control::Heartbeat => {}
            Control::Stop => self.is_stopped = true,
            Control::Bye => _ = self.present.remove(&from),
            Control::Release { status, can_finalize: true } => {
                self.exit = Some(Exit::Finalize(status))
            }
            Control::Release { status, .. } => self.exit = Some(Exit::Abort(status, Vec::new())),
        }
    }

    /// On rank 0.
    pub fn stop_workers(&mut self) {
        self.is_stopped = true;
        self.send_to_others(Control::Stop);
    }

    /// This rank's other threads have ended.
    pub fn finish(&mut self, now: f64, status: u8) {
        self.finished = Some((now, status));
    }

    /// Called often. `is_busy` says whether any message is under way. The outbox is to be sent
    /// also when the rank exits.
    pub fn poll(&mut self, now: f64, is_busy: bool) -> Option<Exit> {
        if now >= self.next_heartbeat && self.may_send() {
            self.next_heartbeat = now + (self.silence_seconds / 10.0).min(1.0);
            self.outbox.push((0, Control::Heartbeat));
            if self.rank == 0 {
                self.send_to_others(Control::Heartbeat);
            }
        }
        if self.rank == 0 { self.poll_master(now) } else { self.poll_worker(now, is_busy) }
    }

    fn send_to_others(&mut self, control: Control) {
        self.outbox.extend((1..self.heard_at.len() as u32).map(|rank| (rank, control)));
    }

    fn poll_worker(&mut self, now: f64, is_busy: bool) -> Option<Exit> {
        if self.is_stopped && self.finished.is_some() && !is_busy && self.present.remove(&self.rank)
        {
            self.outbox.push((0, Control::Bye));
        }
        let seconds = 3.0 * self.silence_seconds;
        self.exit
            .take()
            .or((now - self.heard_at[0] > seconds).then_some(Exit::MasterSilent { seconds }))
    }

    fn poll_master(&mut self, now: f64) -> Option<Exit> {
        let (finished_at, status) = self.finished?;
        // Heartbeats do not prolong the wait for a rank whose worker never ends.
        let is_awaited = |&rank: &u32| {
            now - self.heard_at[rank as usize].min(finished_at) < self.silence_seconds
        };
        if self.present.iter().any(is_awaited) {
            return None;
        }
        let can_finalize = self.present.is_empty();
        self.send_to_others(Control::Release { status, can_finalize });
        Some(match can_finalize {
            true => Exit::Finalize(status),
            false => Exit::Abort(status, self.present.iter().copied().collect()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three ranks, of which rank 0 ends with status 7 at `end`. `frozen` does nothing after 5 s, and
    /// the worker of `stuck` never ends. Returns when and how each rank exits.
    fn run(end: f64, frozen: Option<u32>, stuck: Option<u32>) -> Vec<Option<(f64, Exit)>> {
        let mut ranks = Vec::from_iter((0..3).map(|rank| Membership::new(rank, 3, 10.0)));
        let mut exits = vec![None, None, None];
        for now in (0..400).map(|step| f64::from(step) / 2.0) {
            if now == end {
                ranks[0].stop_workers();
                ranks[0].finish(now, 7);
            }
            for rank in 0..3 {
                let (own, exit) = (&mut ranks[rank as usize], &mut exits[rank as usize]);
                if exit.is_some() || frozen == Some(rank) && now > 5.0 {
                    continue;
                }
                if rank > 0 && own.is_stopped && stuck != Some(rank) {
                    own.finish(now, 0);
                }
                let had_left = !own.may_send();
                *exit = own.poll(now, false).map(|exit| (now, exit));
                for (to, control) in std::mem::take(&mut own.outbox) {
                    assert!(!had_left, "rank {rank} sent {control:?} after its Bye");
                    ranks[to as usize].hear(rank, now);
                    ranks[to as usize].on_control(rank, control);
                }
            }
        }
        exits
    }

    #[test]
    fn heartbeats_keep_a_long_job_together_and_all_finalize_with_the_masters_status() {
        assert_eq!(run(100.0, None, None), [(); 3].map(|()| Some((100.5, Exit::Finalize(7)))));
    }

    #[test]
    fn rank_that_has_long_been_silent_is_not_waited_for() {
        let abort = |ranks| Some((100.5, Exit::Abort(7, ranks)));
        assert_eq!(run(100.0, Some(2), None), [abort(vec![2]), abort(vec![]), None]);
    }

    #[test]
    fn rank_that_answers_but_never_ends_is_waited_for_once() {
        assert_eq!(run(100.0, None, Some(1))[0], Some((110.0, Exit::Abort(7, vec![1]))));
    }

    #[test]
    fn workers_leave_a_silent_master_after_three_timeouts() {
        let gone = || Some((35.5, Exit::MasterSilent { seconds: 30.0 }));
        assert_eq!(run(f64::MAX, Some(0), None), [None, gone(), gone()]);
    }

    #[test]
    fn bye_waits_for_messages_under_way() {
        let mut worker = Membership::new(1, 2, 10.0);
        worker.on_control(0, Control::Stop);
        worker.finish(0.0, 0);
        for (is_busy, has_left) in [(true, false), (false, true)] {
            worker.poll(0.0, is_busy);
            assert_eq!(worker.outbox.contains(&(0, Control::Bye)), has_left);
        }
    }
}
