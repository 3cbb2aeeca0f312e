//! What a session remembers of its workers from one job to the next.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::Serialize;

use crate::master::Ranks;
use crate::protocol::{DeviceInfo, Failure, HostInfo, WorkerId, WorkerMessage};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WorkerState {
    Starting,
    Ready,
    /// Its device has failed, and another is being started.
    Restarting,
    /// Its rank does not answer.
    Silent,
    /// It has given its device up, until a job gives it another try.
    Retired,
    /// Its device gave a wrong answer.
    Distrusted,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct WorkerStatus {
    pub id: u32,
    /// These two are empty until they are known.
    pub host: String,
    pub device: String,
    pub state: WorkerState,
    /// How often its device has failed, and the last cause.
    pub failures: u32,
    pub failure: Option<String>,
}

#[derive(Default)]
struct Entry {
    host: Option<HostInfo>,
    device: Option<DeviceInfo>,
    /// Why it has given its device up.
    retired: Option<Failure>,
    /// Whether it has delivered in the job at hand, and to an earlier job that was completed.
    has_delivered: bool,
    has_delivered_before: bool,
    /// Its device has passed a probe, and not failed since.
    is_started: bool,
    failures: u32,
    last_failure: Option<String>,
    heard_at: Option<Instant>,
    is_silent: bool,
}

impl Entry {
    fn is_distrusted(&self) -> bool {
        self.retired.as_ref().is_some_and(Failure::is_wrong_answer)
    }

    fn replay(&self) -> impl Iterator<Item = WorkerMessage> {
        let state = match self.retired.clone() {
            Some(failure) => Some(WorkerMessage::StartFailed { failure, is_last: true }),
            None => self.device.clone().map(WorkerMessage::Opened),
        };
        self.host.clone().map(WorkerMessage::Hello).into_iter().chain(state)
    }

    fn state(&self) -> WorkerState {
        match self {
            _ if self.is_distrusted() => WorkerState::Distrusted,
            Self { is_silent: true, .. } => WorkerState::Silent,
            Self { retired: Some(_), .. } => WorkerState::Retired,
            Self { is_started: true, .. } => WorkerState::Ready,
            Self { failures: 0, .. } => WorkerState::Starting,
            _ => WorkerState::Restarting,
        }
    }
}

#[derive(Default)]
pub(super) struct Roster {
    entries: BTreeMap<WorkerId, Entry>,
    /// Nothing without MPI.
    ranks: Option<Ranks>,
}

impl Roster {
    pub fn of_ranks(ranks: &Ranks) -> Self {
        let entries = ranks.workers.clone().map(|rank| (WorkerId(rank), Entry::default()));
        Self { entries: entries.collect(), ranks: Some(ranks.clone()) }
    }

    /// Returns whether the worker's state has changed.
    pub fn observe(&mut self, worker: WorkerId, message: &WorkerMessage) -> bool {
        // A dedicated master sends itself heartbeats too.
        if self.ranks.as_ref().is_some_and(|ranks| !ranks.workers.contains(&worker.0)) {
            return false;
        }
        let entry = self.entries.entry(worker).or_default();
        let before = entry.state();
        (entry.heard_at, entry.is_silent) = (Some(Instant::now()), false);
        match message {
            WorkerMessage::Hello(host) => entry.host = Some(host.clone()),
            WorkerMessage::Opened(device) => entry.device = Some(device.clone()),
            WorkerMessage::Result { .. } | WorkerMessage::Delivered { .. } => {
                entry.has_delivered = true
            }
            WorkerMessage::Started { .. } => entry.is_started = true,
            WorkerMessage::StartFailed { failure, is_last }
            | WorkerMessage::DeviceLost { failure, is_last } => {
                (entry.is_started, entry.failures) = (false, entry.failures + 1);
                entry.last_failure = Some(failure.message.clone());
                if *is_last {
                    entry.retired = Some(failure.clone())
                }
            }
            _ => {}
        }
        entry.state() != before
    }

    /// Called when every message that has arrived has been observed. Brief jobs do not last long
    /// enough to drop a silent rank themselves.
    pub fn mark_silent(&mut self) {
        let Some(ranks) = &self.ranks else { return };
        let is_long_ago = |at: Instant| at.elapsed().as_secs_f64() > ranks.silence_seconds;
        self.entries
            .values_mut()
            .for_each(|it| it.is_silent = it.heard_at.is_some_and(is_long_ago));
    }

    pub fn statuses(&self) -> Vec<WorkerStatus> {
        let status = |(worker, entry): (&WorkerId, &Entry)| WorkerStatus {
            id: worker.0,
            host: entry.host.as_ref().map(|host| host.name.clone()).unwrap_or_default(),
            device: entry.device.as_ref().map(|device| device.name.clone()).unwrap_or_default(),
            state: entry.state(),
            failures: entry.failures,
            failure: entry.last_failure.clone(),
        };
        self.entries.iter().map(status).collect()
    }

    /// Those that have said hello, and are not silent.
    pub fn workers(&self) -> impl Iterator<Item = WorkerId> {
        let present = self.entries.iter().filter(|(_, it)| it.host.is_some() && !it.is_silent);
        present.map(|(&worker, _)| worker)
    }

    /// The workers that get another try in a new job: all that have given up, unless their device
    /// gave a wrong answer.
    pub fn take_restartable(&mut self) -> Vec<WorkerId> {
        let retired =
            self.entries.iter_mut().filter(|(_, it)| it.host.is_some() && !it.is_distrusted());
        retired.filter_map(|(&worker, entry)| entry.retired.take().map(|_| worker)).collect()
    }

    /// The messages that tell a new job what is known.
    pub fn replay(&self) -> Vec<(WorkerId, WorkerMessage)> {
        let of = |worker| self.entries[&worker].replay().map(move |message| (worker, message));
        self.workers().flat_map(of).collect()
    }

    /// What the job at hand has not been told of a worker, since it was silent when that began.
    pub fn withheld(&self, worker: WorkerId) -> Vec<WorkerMessage> {
        self.entries
            .get(&worker)
            .into_iter()
            .filter(|it| it.is_silent)
            .flat_map(Entry::replay)
            .collect()
    }

    /// Returns a warning for each device that was caught after earlier jobs had used it.
    pub fn end_job(&mut self, is_complete: bool) -> impl Iterator<Item = String> {
        self.entries.iter_mut().filter_map(move |(worker, entry)| {
            let is_kept = std::mem::take(&mut entry.has_delivered) && is_complete;
            if !entry.is_distrusted() {
                entry.has_delivered_before |= is_kept;
                return None;
            }
            std::mem::take(&mut entry.has_delivered_before).then(|| {
                format!(
                    "worker {} gave a wrong answer, and this session's earlier images have pixels \
                     from it; render them again",
                    worker.0
                )
            })
        })
    }
}
