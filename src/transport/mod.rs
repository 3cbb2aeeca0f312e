//! Carries messages between the master and the workers: by channels within a process, and through a
//! [`Network`] between ranks. `mpi.rs` here is compiled into `raytrace-mpi` alone.

mod inspection;
mod pump;
mod relay;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, unbounded};
use serde::{Deserialize, Serialize};

use crate::compile::CompiledScene;
use crate::protocol::{Message, Note, Order, WorkerId};
pub(crate) use inspection::INSPECTORS;
pub(crate) use pump::{NAP_SECONDS, Parting, Pump};

/// What raytrace needs of MPI. Only the gathers and `finalize` may block.
pub trait Network {
    fn rank(&self) -> u32;
    /// Every rank's `word`.
    fn gather(&self, word: u64) -> Vec<u64>;
    /// The `word` of every rank on this host.
    fn gather_on_host(&self, word: u64) -> Vec<u64>;
    fn send(&mut self, rank: u32, words: Vec<u64>);
    /// Moves transfers on, and returns a message that has arrived whole, in its sender's order.
    fn poll(&mut self) -> Option<(u32, Vec<u64>)>;
    /// Whether a message to `rank` is under way.
    fn is_sending_to(&self, rank: u32) -> bool;
    /// Whether any message is under way, in or out.
    fn is_busy(&self) -> bool;
    fn finalize(&mut self);
    /// Ends every rank.
    fn abort(&self, status: u8) -> !;
}

/// Between ranks.
#[derive(Serialize, Deserialize)]
enum Wire {
    Order(Order),
    Note(Note),
    /// The scene is ready to be fetched.
    Offer {
        bytes: u64,
    },
    Fetch {
        chunk: u64,
    },
    Chunk {
        chunk: u64,
        #[serde(skip)]
        words: Vec<u64>,
    },
    /// From rank 0: it is alive.
    Heartbeat,
    /// From rank 0: the worker is no longer needed. Answered by `Bye`.
    Dismiss,
    Bye,
    /// From rank 0: exit, through `finalize` if every rank is there for it.
    Release {
        status: u8,
        is_orderly: bool,
    },
}

impl Message for Wire {
    fn payload(&mut self) -> Option<&mut Vec<u64>> {
        match self {
            Self::Note(Note::Result { block, .. }) => Some(&mut block.sums),
            Self::Chunk { words, .. } => Some(words),
            _ => None,
        }
    }
}

/// What the threads of a rank ask of its pump.
enum Errand {
    Send(u32, Wire),
    Broadcast,
    MakeRoom(u64),
    Dismiss,
    /// The rank's own work is over; on rank 0, with the job's exit status.
    Done(u8),
}

/// A note as the master gets it.
pub(crate) struct Letter {
    pub from: WorkerId,
    pub arrived_at: Instant,
    pub note: Note,
}

/// The one place where the threads of a process hand in and pick up messages.
pub(crate) struct Post {
    /// Whether the master is in this process.
    has_master: bool,
    /// To the workers in this process. Gone once they are dismissed.
    lines: Mutex<Option<BTreeMap<WorkerId, Sender<Order>>>>,
    letters: (Sender<Letter>, Receiver<Letter>),
    /// To the pump, if there are ranks.
    errands: Option<Sender<Errand>>,
    scene: OnceLock<Arc<CompiledScene>>,
    receive_nanoseconds: AtomicU64,
    check_nanoseconds: Arc<AtomicU64>,
}

impl Post {
    /// For a master whose workers are all in its process.
    pub fn alone() -> Self {
        Self {
            has_master: true,
            lines: Mutex::new(Some(BTreeMap::new())),
            letters: unbounded(),
            errands: None,
            scene: OnceLock::new(),
            receive_nanoseconds: AtomicU64::new(0),
            check_nanoseconds: Arc::default(),
        }
    }

    fn lines(&self) -> MutexGuard<'_, Option<BTreeMap<WorkerId, Sender<Order>>>> {
        self.lines.lock().expect("nothing panics with the lock")
    }

    fn ask_pump(&self, errand: Errand) {
        if let Some(errands) = &self.errands {
            _ = errands.send(errand);
        }
    }

    /// A worker's orders, which end when it is dismissed. Nothing if that has happened.
    pub fn connect(&self, worker: WorkerId) -> Option<Receiver<Order>> {
        let (line, orders) = unbounded();
        self.lines().as_mut()?.insert(worker, line);
        Some(orders)
    }

    /// Returns the order if the worker is not in this process.
    fn hand_over(&self, worker: WorkerId, order: Order) -> Option<Order> {
        match self.lines().as_ref()?.get(&worker) {
            Some(line) => line.send(order).ok().and(None),
            None => Some(order),
        }
    }

    pub fn tell_worker(&self, worker: WorkerId, order: Order) {
        if let Some(order) = self.hand_over(worker, order) {
            self.ask_pump(Errand::Send(worker.0, Wire::Order(order)));
        }
    }

    pub fn tell_master(&self, from: WorkerId, note: Note) {
        if self.has_master {
            _ = self.letters.0.send(Letter { from, arrived_at: Instant::now(), note });
        } else {
            self.ask_pump(Errand::Send(0, Wire::Note(note)));
        }
    }

    /// The master's.
    pub fn letters(&self) -> &Receiver<Letter> {
        &self.letters.1
    }

    /// How long the pump has worked on messages since the first lease.
    pub fn receive_seconds(&self) -> f64 {
        self.receive_nanoseconds.load(Ordering::Relaxed) as f64 / 1e9
    }

    /// How long the checksums of results have taken, added up over the threads.
    pub fn check_seconds(&self) -> f64 {
        self.check_nanoseconds.load(Ordering::Relaxed) as f64 / 1e9
    }

    /// Says that this many bytes of results will come from other ranks, and be kept.
    pub fn make_room(&self, bytes: u64) {
        self.ask_pump(Errand::MakeRoom(bytes));
    }

    /// Starts the scene on its way to every rank.
    pub fn broadcast(&self, scene: Arc<CompiledScene>) {
        _ = self.scene.set(scene);
        self.ask_pump(Errand::Broadcast);
    }

    /// It is there before [`Order::Start`] is delivered.
    pub fn scene(&self) -> &Arc<CompiledScene> {
        self.scene.get().expect("the scene comes before the order to start")
    }

    /// Ends the workers of this process and, from the master's, all others.
    pub fn dismiss(&self) {
        if self.lines().take().is_some() && self.has_master {
            self.ask_pump(Errand::Dismiss);
        }
    }

    /// Dismisses the workers when it is dropped, so that not even a panic waits for them.
    pub fn dismissal(&self) -> impl Drop {
        struct Dismissal<'a>(&'a Post);
        impl Drop for Dismissal<'_> {
            fn drop(&mut self) {
                self.0.dismiss();
            }
        }
        Dismissal(self)
    }

    /// Tells the pump that this rank's threads have ended; on rank 0, with the job's exit status.
    pub fn sign_off(&self, status: u8) {
        self.ask_pump(Errand::Done(status));
    }
}
