//! Holds results from other ranks against their devices' checksums, on threads of their own.
//! Reading every byte takes more time than the MPI thread or the master's loop can spare.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use crossbeam_channel::{Sender, unbounded};

use super::endpoint::{Endpoint, Envelope};
use crate::protocol::{Cause, Failure, Remedy, WorkerMessage};

pub(crate) const CHECKSUM_THREADS: u32 = 4;

/// The threads end when this is dropped.
#[derive(Default)]
pub(super) struct ChecksumThreads(Vec<Sender<Envelope>>);

pub(super) fn corrupted_message() -> Failure {
    let message = "a message was changed on its way through MPI; have the network checked";
    Failure::new(Cause::Checksum, Remedy::None, message)
}

impl ChecksumThreads {
    pub fn start(endpoint: &Arc<Endpoint>) -> Self {
        let start = |_| {
            let ((sender, queue), endpoint) = (unbounded::<Envelope>(), endpoint.clone());
            std::thread::spawn(move || {
                for mut envelope in queue {
                    let began = Instant::now();
                    if let WorkerMessage::Result { result, .. } = &envelope.message
                        && !result.matches_checksum()
                    {
                        let failure = corrupted_message();
                        envelope.message = WorkerMessage::DeviceLost { failure, is_last: true };
                    }
                    let nanoseconds = began.elapsed().as_nanos() as u64;
                    endpoint.check_nanoseconds.fetch_add(nanoseconds, Ordering::Relaxed);
                    endpoint.deliver_to_master(envelope);
                }
            });
            sender
        };
        Self((0..CHECKSUM_THREADS).map(start).collect())
    }

    /// A worker's messages all go through one thread, and so stay in order.
    pub fn submit(&self, envelope: Envelope) {
        if let Some(queue) = self.0.get((envelope.from.0 % CHECKSUM_THREADS) as usize) {
            _ = queue.send(envelope);
        }
    }
}
