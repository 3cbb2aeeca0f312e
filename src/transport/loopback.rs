//! A network between the threads of a test.

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::Network;

type Packet = (u32, Vec<u64>);

pub(crate) struct Loopback {
    rank: u32,
    inbox: Receiver<Packet>,
    ranks: Vec<Sender<Packet>>,
}

impl Loopback {
    pub fn ranks<const N: usize>() -> [Self; N] {
        let channels = [(); N].map(|()| unbounded());
        let ranks = Vec::from_iter(channels.iter().map(|channel| channel.0.clone()));
        let rank = |rank: usize| Self {
            rank: rank as u32,
            inbox: channels[rank].1.clone(),
            ranks: ranks.clone(),
        };
        std::array::from_fn(rank)
    }
}

impl Network for Loopback {
    fn rank(&self) -> u32 {
        self.rank
    }

    fn gather(&self, _: u64) -> Vec<u64> {
        unreachable!("only the command gathers")
    }

    fn gather_on_host(&self, _: u64) -> Vec<u64> {
        unreachable!("only the command gathers")
    }

    fn survive_errors(&mut self) {}

    fn send(&mut self, rank: u32, words: Vec<u64>) {
        _ = self.ranks[rank as usize].send((self.rank, words));
    }

    fn poll(&mut self) -> Option<Packet> {
        self.inbox.try_recv().ok()
    }

    fn is_sending_to(&self, _: u32) -> bool {
        false
    }

    fn is_busy(&self) -> bool {
        false
    }

    fn finalize(&mut self) {}

    fn abort(&self, _: u8) -> ! {
        unreachable!("only the command aborts")
    }
}
