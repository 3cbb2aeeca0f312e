//! The one thread of a rank that calls MPI. It moves messages between the network and the post,
//! keeps up the heartbeats, and sees that the job ends whoever has stopped answering.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, unbounded};

use super::inspection::{Inspectors, changed_on_the_way};
use super::relay::Relay;
use super::{Errand, Letter, Network, Post, Wire};
use crate::clock::AwakeClock;
use crate::protocol::{Cause, Failure, Note, Order, Remedy, WorkerId, pack, unpack};

/// A blocking receive would spin a core, so the pump sleeps: briefly after something has happened
/// or while a message is under way, and longer the quieter it has been.
pub(crate) const NAP_SECONDS: [f64; 2] = [30e-6, 2e-3];

/// How a rank is to exit.
pub(crate) enum Parting {
    /// Every rank is there to finalize.
    Orderly(u8),
    /// The job must be aborted. On rank 0, these ranks are the reason.
    Abrupt(u8, Vec<u32>),
    MasterGone {
        seconds: f64,
    },
}

pub(crate) struct Pump<'a> {
    network: &'a mut dyn Network,
    rank: u32,
    errands: Receiver<Errand>,
    silence_seconds: f64,
    clock: AwakeClock,
    /// For each rank, when it was last heard.
    heard_at: Vec<f64>,
    relay: Relay,
    /// None but on rank 0.
    inspectors: Inspectors,
    /// An order to start that came before the scene was whole.
    held: Option<Order>,
    has_lent: bool,
    is_dismissed: bool,
    /// When this rank's threads ended, and with what status.
    done: Option<(f64, u8)>,
    /// The other ranks that have not said goodbye, or on those, itself.
    present: BTreeSet<u32>,
    parting: Option<Parting>,
}

impl<'a> Pump<'a> {
    /// A rank is taken for gone after `silence_seconds`, and rank 0 after three times as long.
    pub fn new(network: &'a mut dyn Network, ranks: u32, silence_seconds: f64) -> (Self, Post) {
        let (rank, (to_pump, errands)) = (network.rank(), unbounded());
        let post = Post { has_master: rank == 0, errands: Some(to_pump), ..Post::alone() };
        let inspectors =
            (rank == 0).then(|| Inspectors::start(&post.letters.0, &post.check_nanoseconds));
        let pump = Self {
            network,
            rank,
            errands,
            silence_seconds,
            clock: AwakeClock::start(),
            heard_at: vec![0.0; ranks as usize],
            relay: Relay::default(),
            inspectors: inspectors.unwrap_or_default(),
            held: None,
            has_lent: false,
            is_dismissed: false,
            done: None,
            present: if rank == 0 { (1..ranks).collect() } else { [rank].into() },
            parting: None,
        };
        (pump, post)
    }

    /// Runs until the rank is to exit. `interrupted` is set by a signal.
    pub fn run(mut self, post: &Post, interrupted: &AtomicBool) -> Parting {
        let (mut active_at, mut next_heartbeat) = (0.0, 0.0);
        loop {
            let now = self.clock.now();
            let is_eager = self.network.is_busy() || self.relay.is_downloading();
            let nap = ((now - active_at) / if is_eager { 500.0 } else { 10.0 })
                .clamp(NAP_SECONDS[0], NAP_SECONDS[1]);
            let nap = if self.heard_at.len() == 1 { 0.25 } else { nap };
            let arrived = self.network.poll();
            let polled_at = self.clock.now();
            let first = self.errands.recv_timeout(Duration::from_secs_f64(if arrived.is_some() {
                0.0
            } else {
                nap
            }));
            let napped = self.clock.now() - polled_at;
            if arrived.is_some() || first.is_ok() {
                active_at = now;
            }
            for errand in first.into_iter().chain(self.errands.clone().try_iter()) {
                self.run_errand(errand, post, now);
            }
            if let Some((from, words)) = arrived {
                self.heard_at[from as usize] = now;
                if let Err(failure) = self.deliver(from, words, post, now) {
                    let worker = WorkerId(if self.rank == 0 { from } else { self.rank });
                    post.tell_master(worker, Note::DeviceLost { failure, is_last: true });
                }
            }
            self.relay.on_tick(now);
            for (to, wire) in std::mem::take(&mut self.relay.outbox) {
                self.send(to, wire);
            }
            if self.rank > 0 && interrupted.swap(false, Ordering::Relaxed) {
                self.send(0, Wire::Note(Note::Interrupted));
            }
            if now >= next_heartbeat {
                next_heartbeat = now + (self.silence_seconds / 10.0).min(1.0);
                self.beat(post);
            }
            if self.has_lent && (is_eager || active_at == now) {
                let nanoseconds = (self.clock.now() - now - napped) * 1e9;
                post.receive_nanoseconds.fetch_add(nanoseconds as u64, Ordering::Relaxed);
            }
            if let Some(parting) =
                if self.rank == 0 { self.master_parting(now) } else { self.worker_parting(now) }
            {
                return parting;
            }
        }
    }

    fn others(&self) -> std::ops::Range<u32> {
        1..self.heard_at.len() as u32
    }

    /// After its goodbye a rank is silent, so that no message is left over at the end.
    fn send(&mut self, to: u32, wire: Wire) {
        self.has_lent |= matches!(wire, Wire::Order(Order::Lease { .. }));
        if self.rank == 0 || !self.present.is_empty() {
            self.network.send(to, pack(wire));
        }
    }

    fn beat(&mut self, post: &Post) {
        post.tell_master(WorkerId(self.rank), Note::Heartbeat);
        for rank in self.others() {
            if self.rank == 0 && !self.network.is_sending_to(rank) {
                self.send(rank, Wire::Heartbeat);
            }
        }
    }

    fn run_errand(&mut self, errand: Errand, post: &Post, now: f64) {
        match errand {
            Errand::Send(to, wire) => self.send(to, wire),
            Errand::Broadcast => {
                let bytes = post.scene().bytes().len() as u64;
                self.others().for_each(|rank| self.send(rank, Wire::Offer { bytes }));
            }
            Errand::MakeRoom(bytes) => crate::heap::prepare(bytes),
            Errand::Dismiss => {
                self.is_dismissed = true;
                self.others().for_each(|rank| self.send(rank, Wire::Dismiss));
            }
            Errand::Done(status) => self.done = Some((now, status)),
        }
    }

    fn deliver(
        &mut self,
        from: u32,
        words: Vec<u64>,
        post: &Post,
        now: f64,
    ) -> Result<(), Failure> {
        let no_scene =
            |error: crate::Error| Failure::new(Cause::Error, Remedy::None, error.to_string());
        let (wire, checksum) = unpack(words).ok_or_else(changed_on_the_way)?;
        match wire {
            Wire::Bye => _ = self.present.remove(&from),
            Wire::Release { status, is_orderly: true } => {
                self.parting = Some(Parting::Orderly(status))
            }
            Wire::Release { status, is_orderly: false } => {
                self.parting = Some(Parting::Abrupt(status, Vec::new()))
            }
            _ if self.is_dismissed => {}
            Wire::Heartbeat => {}
            Wire::Note(note) => {
                let letter = Letter { from: WorkerId(from), arrived_at: Instant::now(), note };
                self.inspectors.submit(letter, checksum)
            }
            Wire::Order(order @ Order::Start { .. }) => self.held = Some(order),
            Wire::Order(order) => _ = post.hand_over(WorkerId(self.rank), order),
            Wire::Offer { bytes } => {
                self.relay.on_offer(self.rank, bytes, now).map_err(no_scene)?
            }
            Wire::Fetch { chunk } => self.relay.on_fetch(from, chunk, post),
            Wire::Chunk { words, .. } if !checksum.fits(&words) => return Err(changed_on_the_way()),
            Wire::Chunk { chunk, words } => {
                self.relay.on_chunk(from, chunk, &words, now, post).map_err(no_scene)?
            }
            Wire::Dismiss => {
                (self.is_dismissed, self.relay) = (true, Relay::default());
                post.dismiss();
            }
        }
        if let Some(order) = self.held.take_if(|_| post.scene.get().is_some()) {
            post.tell_master(WorkerId(self.rank), Note::HasScene);
            post.hand_over(WorkerId(self.rank), order);
        }
        Ok(())
    }

    fn worker_parting(&mut self, now: f64) -> Option<Parting> {
        if self.is_dismissed && self.done.is_some() && !self.network.is_busy() {
            self.send(0, Wire::Bye);
            self.present.clear();
        }
        let seconds = 3.0 * self.silence_seconds;
        self.parting
            .take()
            .or((now - self.heard_at[0] > seconds).then_some(Parting::MasterGone { seconds }))
    }

    fn master_parting(&mut self, now: f64) -> Option<Parting> {
        let (done_at, status) = self.done?;
        let is_awaited =
            |&rank: &u32| now - self.heard_at[rank as usize].min(done_at) < self.silence_seconds;
        if self.present.iter().any(is_awaited) {
            return None;
        }
        let is_orderly = self.present.is_empty();
        self.others().for_each(|rank| self.send(rank, Wire::Release { status, is_orderly }));
        while self.network.is_busy() && self.clock.now() < now + 1.0 {
            self.network.poll();
            std::thread::sleep(Duration::from_secs_f64(NAP_SECONDS[0]));
        }
        Some(if is_orderly {
            Parting::Orderly(status)
        } else {
            Parting::Abrupt(status, self.present.iter().copied().collect())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{BatchResult, LeaseId};

    /// Gives rank 0 these messages from rank 1, the last first.
    struct Script(Vec<Vec<u64>>);

    impl Network for Script {
        fn rank(&self) -> u32 {
            0
        }
        fn gather(&self, _: u64) -> Vec<u64> {
            unreachable!()
        }
        fn gather_on_host(&self, _: u64) -> Vec<u64> {
            unreachable!()
        }
        fn send(&mut self, _: u32, _: Vec<u64>) {}
        fn poll(&mut self) -> Option<(u32, Vec<u64>)> {
            self.0.pop().map(|words| (1, words))
        }
        fn is_sending_to(&self, _: u32) -> bool {
            false
        }
        fn is_busy(&self) -> bool {
            false
        }
        fn finalize(&mut self) {}
        fn abort(&self, _: u8) -> ! {
            unreachable!()
        }
    }

    fn as_the_master_reads(words: Vec<u64>) -> Option<Note> {
        let mut network = Script(vec![pack(Wire::Bye), words]);
        let (pump, post) = Pump::new(&mut network, 2, 10.0);
        post.sign_off(0);
        assert!(matches!(pump.run(&post, &AtomicBool::new(false)), Parting::Orderly(0)));
        // The letters end when the inspectors have.
        let letters = post.letters().clone();
        drop(post);
        letters.iter().find(|letter| letter.from == WorkerId(1)).map(|letter| letter.note)
    }

    #[test]
    fn any_word_changed_between_ranks_retires_the_sender() {
        let block = BatchResult { sums: vec![1, 2, 3], ..Default::default() };
        let result = Note::Result { lease: LeaseId(1), device_seconds: 1.0, block: block.clone() };
        let sent = pack(Wire::Note(result));
        let read = as_the_master_reads(sent.clone());
        assert!(matches!(read, Some(Note::Result { block: read, .. }) if read == block));
        for words in [sent, pack(Wire::Chunk { chunk: 0, words: vec![4, 5] })] {
            for index in 0..words.len() {
                let mut changed = words.clone();
                changed[index] ^= 1;
                let Some(Note::DeviceLost { failure, is_last }) = as_the_master_reads(changed)
                else {
                    panic!("word {index} passed");
                };
                assert_eq!((failure.cause, is_last), (Cause::Checksum, true));
            }
        }
    }
}
