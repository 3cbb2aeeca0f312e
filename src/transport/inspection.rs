//! Checks results from other ranks on their way to the master. Reading every byte takes more than
//! the thread that calls MPI, or the master's loop, can spare in a large job.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crossbeam_channel::{Sender, unbounded};

use super::Letter;
use crate::protocol::{Cause, Checksum, Failure, Note, Remedy};

pub(crate) const INSPECTORS: u32 = 4;

/// Threads that end when this is dropped.
#[derive(Default)]
pub(super) struct Inspectors(Vec<Sender<(Letter, Checksum)>>);

pub(super) fn changed_on_the_way() -> Failure {
    let message = "a message was changed on its way through MPI; have the network checked";
    Failure::new(Cause::Checksum, Remedy::None, message)
}

impl Inspectors {
    /// They add the time that they work to `nanoseconds`.
    pub fn start(master: &Sender<Letter>, nanoseconds: &Arc<AtomicU64>) -> Self {
        let start = |_| {
            let (desk, letters) = unbounded::<(Letter, Checksum)>();
            let (master, nanoseconds) = (master.clone(), nanoseconds.clone());
            std::thread::spawn(move || {
                for (mut letter, checksum) in letters {
                    let began = Instant::now();
                    if matches!(&letter.note, Note::Result { block, .. } if !checksum.fits(&block.sums))
                    {
                        letter.note =
                            Note::DeviceLost { failure: changed_on_the_way(), is_last: true };
                    }
                    nanoseconds.fetch_add(began.elapsed().as_nanos() as u64, Ordering::Relaxed);
                    _ = master.send(letter);
                }
            });
            desk
        };
        Self((0..INSPECTORS).map(start).collect())
    }

    /// A worker's letters all go through one thread, and so stay in order.
    pub fn submit(&self, letter: Letter, checksum: Checksum) {
        if let Some(desk) = self.0.get((letter.from.0 % INSPECTORS) as usize) {
            _ = desk.send((letter, checksum));
        }
    }
}
