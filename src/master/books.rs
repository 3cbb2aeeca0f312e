//! The master's books: who did what and what went wrong, kept as the report and the timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::{Job, Notice};
use crate::error::Error;
use crate::protocol::{Batch, BatchResult, DeviceInfo, Failure, LeaseId, Note, WorkerId};
use crate::report::{Fault, LeaseRecord, Report, TaskRecord, Timeline, WorkerReport};
use crate::tile::{Grid, Task};

/// A large job may have the same fault on every rank. The report has them all.
const MOST_WARNINGS: usize = 20;

#[derive(Default)]
struct Account {
    report: WorkerReport,
    /// When each lease that it holds was sent.
    leases: BTreeMap<LeaseId, f64>,
    holding_since: f64,
    holding_seconds: f64,
    is_starting: bool,
    last_failure: Option<Failure>,
}

pub(super) struct Books<'a> {
    job: &'a Job<'a>,
    pub notify: &'a mut dyn FnMut(Notice),
    pub report: Report,
    pub timeline: Timeline,
    accounts: BTreeMap<WorkerId, Account>,
    warned: BTreeSet<(Option<WorkerId>, &'static str)>,
    opened_at: f64,
    scene_spread_at: f64,
    first_lease_at: Option<f64>,
    last_result_at: f64,
}

impl<'a> Books<'a> {
    pub fn open(job: &'a Job, notify: &'a mut dyn FnMut(Notice)) -> Self {
        let now = job.now();
        Self {
            job,
            notify,
            report: Report::default(),
            timeline: Timeline::default(),
            accounts: BTreeMap::new(),
            warned: BTreeSet::new(),
            opened_at: now,
            scene_spread_at: now,
            first_lease_at: None,
            last_result_at: now,
        }
    }

    fn account(&mut self, worker: WorkerId) -> &mut Account {
        let rank = if self.job.ranks.is_some() { worker.0 } else { 0 };
        let report = WorkerReport { rank, ..Default::default() };
        self.accounts.entry(worker).or_insert(Account { report, ..Default::default() })
    }

    pub fn enrol(&mut self, worker: WorkerId) {
        self.account(worker).is_starting = true;
    }

    pub fn knows(&self, worker: WorkerId) -> bool {
        self.accounts.contains_key(&worker)
    }

    pub fn threads(&mut self, worker: WorkerId) -> u32 {
        self.account(worker).report.threads
    }

    fn name(&mut self, worker: WorkerId) -> String {
        let kind = if self.job.ranks.is_some() { "rank" } else { "worker" };
        match self.account(worker).report.host.as_str() {
            "" => format!("{kind} {}", worker.0),
            host => format!("{kind} {} on {host}", worker.0),
        }
    }

    fn warn_once(&mut self, worker: Option<WorkerId>, topic: &'static str, warning: String) {
        if self.warned.insert((worker, topic))
            && (worker.is_none() || self.warned.len() <= MOST_WARNINGS)
        {
            (self.notify)(Notice::Warning(warning));
        }
    }

    fn record(
        &mut self,
        worker: WorkerId,
        at_seconds: f64,
        kind: &str,
        message: String,
        action: &str,
    ) {
        let rank = self.account(worker).report.rank;
        self.report.faults.push(Fault {
            at_seconds,
            rank,
            worker: worker.0,
            kind: kind.into(),
            message,
            action: action.into(),
        });
    }

    fn fail(
        &mut self,
        worker: WorkerId,
        at: f64,
        kind: &str,
        failure: &Failure,
        action: &'static str,
    ) {
        let device = self
            .account(worker)
            .report
            .uuid
            .clone()
            .or(failure.gpu.map(|gpu| format!("GPU {gpu}")));
        let warning = format!(
            "{}{}: {}; {action}",
            self.name(worker),
            device.map(|gpu| format!(", {gpu}")).unwrap_or_default(),
            failure.message
        );
        self.warn_once(Some(worker), action, warning);
        self.record(worker, at, kind, failure.message.clone(), action);
        self.account(worker).last_failure = Some(failure.clone());
    }

    /// Any but a result.
    pub fn on_note(&mut self, worker: WorkerId, at: f64, note: &Note) {
        let account = self.account(worker);
        match note {
            Note::Hello { host, cores, .. } => {
                (account.report.host, account.report.cores) = (host.clone(), cores.clone());
                account.is_starting = true;
            }
            Note::HasScene => self.scene_spread_at = self.scene_spread_at.max(at),
            Note::Opened(device) => self.on_opened(worker, device),
            Note::Ready { seconds } => {
                account.report.init_attempts += 1;
                account.report.init_seconds += seconds;
                account.is_starting = false;
            }
            Note::StartFailed { failure, is_last } => {
                account.report.init_attempts += 1;
                account.is_starting = !is_last;
                let action = if *is_last { "it sits out" } else { "trying again in a new process" };
                self.fail(worker, at, &format!("init-{}", failure.cause.word()), failure, action);
            }
            Note::DeviceLost { failure, is_last } => {
                account.is_starting = !is_last;
                account.release(at, |_| true);
                let action = if super::is_lie(failure) {
                    let (samples, rays) = (
                        std::mem::take(&mut account.report.samples),
                        std::mem::take(&mut account.report.rays),
                    );
                    (self.report.samples, self.report.rays) =
                        (self.report.samples - samples, self.report.rays - rays);
                    "it is retired, and all it delivered is rendered again"
                } else if *is_last {
                    "it is retired, and its leases go to others"
                } else {
                    "it is started again, and its leases are re-issued"
                };
                self.fail(worker, at, failure.cause.word(), failure, action);
            }
            Note::Result { .. } | Note::Heartbeat | Note::Interrupted => {}
        }
    }

    fn on_opened(&mut self, worker: WorkerId, device: &DeviceInfo) {
        let name = self.name(worker);
        let uuid = device.gpu.as_ref().map(|gpu| gpu.uuid.clone());
        let sharer = self
            .accounts
            .iter()
            .find(|(id, other)| **id != worker && uuid.is_some() && other.report.uuid == uuid);
        if let (Some((other, _)), Some(uuid)) = (sharer, &uuid) {
            let warning = format!(
                "{name} shares {uuid} with rank {}; more ranks than GPUs bring no speed",
                other.0
            );
            self.warn_once(None, "sharing", warning);
        }
        if let Some(reason) = &device.fallback {
            self.warn_once(None, "fallback", format!("{name}: {reason}; rendering on the CPU"));
        }
        (self.notify)(Notice::Opened { is_gpu: uuid.is_some() });
        let report = &mut self.account(worker).report;
        report.backend = if uuid.is_some() { "cuda" } else { "cpu" }.into();
        report.driver = device.gpu.as_ref().map(|gpu| gpu.driver.clone());
        (report.device, report.threads, report.uuid) = (device.name.clone(), device.threads, uuid);
    }

    pub fn on_straggling(&mut self, worker: WorkerId) {
        self.record(
            worker,
            self.job.now(),
            "straggler",
            "its leases are late".into(),
            "they are also given to idle workers",
        );
    }

    pub fn on_dropped(&mut self, worker: WorkerId) {
        use crate::protocol::{Cause, Remedy};
        let failure = Failure::new(Cause::Hang, Remedy::None, "the rank does not answer");
        self.fail(
            worker,
            self.job.now(),
            "silent",
            &failure,
            "it is dropped, and its leases go to others",
        );
    }

    pub fn on_lend(&mut self, worker: WorkerId, lease: LeaseId, batch: &Batch) {
        let now = self.job.now();
        self.first_lease_at.get_or_insert(now);
        let account = self.account(worker);
        if account.leases.is_empty() {
            account.holding_since = now;
        }
        account.leases.insert(lease, now);
        account.report.bytes_received += size_of_val(&*batch.tasks) as u64;
    }

    /// Each task comes with whether it was accepted.
    pub fn on_result(
        &mut self,
        worker: WorkerId,
        lease: LeaseId,
        device_seconds: f64,
        block: &BatchResult,
        tasks: &[(Task, bool)],
        grid: &Grid,
    ) {
        let (now, result_bytes) = (self.job.now(), size_of_val(&*block.sums) as u64);
        let accepted =
            || tasks.iter().filter(|(_, is_accepted)| *is_accepted).map(|(task, _)| task);
        let samples: u64 = accepted().map(|task| task.sample_count(grid)).sum();
        let all: u64 = tasks.iter().map(|(task, _)| task.sample_count(grid)).sum();
        let rays = (u128::from(block.counts.rays) * u128::from(samples) / u128::from(all)) as u64;
        self.last_result_at = now;
        self.report.samples += samples;
        self.report.rays += rays;
        self.report.non_finite_samples += u64::from(block.counts.non_finite);
        self.report.master.results += 1;
        self.report.master.bytes_received += result_bytes;
        let account = self.account(worker);
        let lent = account.leases.get(&lease).copied().unwrap_or(now)..now;
        account.release(now, |id| id == lease);
        account.report.leases += 1;
        account.report.tasks += accepted().count() as u64;
        account.report.samples += samples;
        account.report.rays += rays;
        account.report.busy_seconds += device_seconds;
        account.report.bytes_sent += result_bytes;
        if self.job.keeps_timeline {
            let record = |((task, _), &rays): (&(Task, bool), &u64)| {
                let tile = grid.tile(task.tile);
                let (x, y) = (tile.x - grid.area.x, tile.y - grid.area.y);
                let frame = self.job.frames[task.frame as usize].0;
                TaskRecord {
                    frame,
                    columns: x..x + tile.width,
                    rows: y..y + tile.height,
                    samples: task.samples.clone(),
                    rays,
                }
            };
            let tasks = tasks.iter().zip(&block.task_rays).map(record).collect();
            self.timeline.leases.push(LeaseRecord {
                worker: worker.0,
                lent,
                device_seconds,
                result_bytes,
                tasks,
            });
        }
    }

    /// Since the first lease.
    pub fn render_seconds(&self) -> f64 {
        self.first_lease_at.map_or(0.0, |first| (self.last_result_at - first).max(0.0))
    }

    /// The error of a job that has no device left.
    pub fn post_mortem(&self) -> Error {
        let mut text = String::from(if self.first_lease_at.is_some() {
            "every device has failed"
        } else {
            "no device could be started"
        });
        let width = self
            .accounts
            .values()
            .map(|account| account.report.host.len())
            .max()
            .unwrap_or(0)
            .max(4);
        _ = write!(text, "\n  {:width$}  rank  GPU  cause", "host");
        for Account { report, last_failure, .. } in self.accounts.values() {
            let gpu = last_failure
                .as_ref()
                .and_then(|failure| failure.gpu)
                .map_or("-".into(), |gpu| gpu.to_string());
            let cause = last_failure.as_ref().map_or("unknown", |failure| &failure.message);
            _ = write!(text, "\n  {:width$}  {:>4}  {gpu:>3}  {cause}", report.host, report.rank);
        }
        Error::Failed(text)
    }

    pub fn close(mut self) -> (Report, Timeline) {
        let (first_lease_at, end) = (self.first_lease_at.unwrap_or(self.opened_at), self.job.now());
        let phases = [
            ("broadcast", self.opened_at..self.scene_spread_at),
            ("device start", self.opened_at..first_lease_at),
            ("render", first_lease_at..first_lease_at + self.render_seconds()),
            ("write", self.last_result_at..end),
        ];
        let report = &mut self.report;
        [
            report.broadcast_seconds,
            report.device_start_seconds,
            report.render_seconds,
            report.write_seconds,
        ] = phases.each_ref().map(|(_, span)| span.end - span.start);
        self.timeline.phases.extend(phases.map(|(name, span)| (name.into(), span)));

        // Until here a worker went by its id.
        let index = |id: &mut u32| *id = self.accounts.range(..WorkerId(*id)).count() as u32;
        report.faults.iter_mut().for_each(|fault| index(&mut fault.worker));
        self.timeline.leases.iter_mut().for_each(|lease| index(&mut lease.worker));
        report.workers = Vec::from_iter(self.accounts.into_values().map(|account| WorkerReport {
            init_attempts: account.report.init_attempts + u32::from(account.is_starting),
            communication_seconds: (account.holding_seconds - account.report.busy_seconds).max(0.0),
            ..account.report
        }));
        (self.report, self.timeline)
    }
}

impl Account {
    fn release(&mut self, now: f64, is_over: impl Fn(LeaseId) -> bool) {
        if !self.leases.is_empty() {
            self.holding_seconds += (now - self.holding_since).max(0.0);
            self.holding_since = now;
        }
        self.leases.retain(|&lease, _| !is_over(lease));
    }
}
