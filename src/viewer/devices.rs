//! The viewer's use of a session: it runs jobs, and tells the pages how the workers are.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use crossbeam_channel::never;
use serde_json::{Value, json};

use super::hub::Hub;
use super::warnings::Warnings;
use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::job::{CompiledShot, Job};
use crate::master::{Notice, Options};
use crate::session::{Run, Session, WorkerState, WorkerStatus};
use crate::sink::{Snapshot, SumsSink};

/// Between tries for workers that have given their devices up, and before one when all have.
const RETRY: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Devices<'a> {
    pub session: Session,
    hub: &'a Hub,
    stop: &'a AtomicBool,
    pub warnings: Warnings<'a>,
    /// Samples a second in the last pass, by the worker's id.
    speeds: BTreeMap<u32, f64>,
    retry_at: Instant,
    has_rendered: bool,
    /// How many devices have given a wrong answer.
    pub distrusted: usize,
}

pub(super) enum Kind<'a> {
    /// It is brief, and is left to finish: if each move cancelled it, a drag would show nothing.
    Brief,
    /// A request cancels it.
    Long,
    /// Likewise. It carries on from these sums, and leaves its own there.
    Pass(&'a mut Option<Checkpoint>),
}

fn count_distrusted(workers: &[WorkerStatus]) -> usize {
    workers.iter().filter(|worker| worker.state == WorkerState::Distrusted).count()
}

fn publish(hub: &Hub, workers: &[WorkerStatus], speeds: &BTreeMap<u32, f64>) {
    let describe = |worker: &WorkerStatus| {
        let mut value = json!(worker);
        value["samples_per_second"] = json!(speeds.get(&worker.id));
        value
    };
    hub.publish("workers", Value::from_iter(workers.iter().map(describe)));
}

impl<'a> Devices<'a> {
    pub fn new(
        session: Session,
        hub: &'a Hub,
        stop: &'a AtomicBool,
        warnings: Warnings<'a>,
    ) -> Self {
        let (speeds, has_rendered, distrusted) = Default::default();
        let retry_at = Instant::now() + RETRY;
        Self { session, hub, stop, warnings, speeds, retry_at, has_rendered, distrusted }
    }

    /// Called between jobs.
    pub fn poll(&mut self) -> Vec<WorkerStatus> {
        let workers = self.session.poll_workers();
        publish(self.hub, &workers, &self.speeds);
        self.distrusted = count_distrusted(&workers);
        workers
    }

    /// Nothing if the job was cancelled or is to be tried again. An error ends the viewer.
    pub fn render(&mut self, compiled: &CompiledShot, kind: Kind) -> Result<Option<Snapshot>> {
        let (hub, distrusted, speeds) = (self.hub, self.distrusted, &self.speeds);
        let on_workers = |workers: Vec<WorkerStatus>| {
            publish(hub, &workers, speeds);
            // Starting over shows a picture sooner than a rollback does.
            if count_distrusted(&workers) > distrusted {
                hub.wake();
            }
        };
        let cancel = if matches!(kind, Kind::Brief) { never() } else { hub.wakes().clone() };
        let mut sums = if let Kind::Pass(sums) = kind { Some(sums) } else { None };
        let mut run = Run {
            options: Options { returns_checkpoint: sums.is_some(), ..Default::default() },
            cancel,
            restarts_workers: Instant::now() >= self.retry_at,
            on_workers: &on_workers,
            ..Run::new(self.stop)
        };
        if let Some(checkpoint) = sums.as_mut().and_then(|sums| sums.take()) {
            run.checkpoint = checkpoint;
        }
        if run.restarts_workers {
            self.retry_at = Instant::now() + RETRY;
        }
        let (job, mut sink) = (Job::OneScene(compiled.clone()), SumsSink::new());
        let outcome = self.session.render(&job, run, &mut sink, &mut |notice| {
            if let Notice::Warning(warning) = notice {
                self.warnings.give(warning)
            }
        });
        if let Some(sums) = sums {
            *sums = outcome.checkpoint;
            let has_ranks = self.session.rank_count().is_some();
            let workers = (0..).zip(&outcome.report.workers).filter(|it| it.1.busy_seconds > 0.0);
            self.speeds.extend(workers.map(|(place, it)| {
                (if has_ranks { it.rank } else { place }, it.samples as f64 / it.busy_seconds)
            }));
        }
        let workers = self.poll();
        match outcome.result {
            Ok(()) => self.has_rendered = true,
            Err(Error::Cancelled) => return Ok(None),
            Err(Error::Failed(fault)) if self.has_rendered && self.distrusted < workers.len() => {
                let cause = fault.lines().next().unwrap_or_default();
                self.warnings.give(format!("{cause}; trying again"));
                std::thread::sleep(PAUSE);
                self.retry_at = Instant::now();
                return Ok(None);
            }
            Err(error) => return Err(error),
        }
        Ok(sink.snapshot.filter(|_| self.distrusted == distrusted))
    }
}
