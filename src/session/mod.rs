//! A session owns workers and their devices, and renders job after job with them.

mod batch;
mod placement;
mod render_to_files;
mod roster;
mod series_log;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_channel::{Receiver, never};

use crate::checkpoint::Checkpoint;
use crate::compile::Builders;
use crate::error::Result;
use crate::job::Job;
use crate::loader::{LOAD_SECONDS, LoaderOptions};
use crate::master::diagnostics::{self, WorkerHealth};
use crate::master::{self, Context, Notice, Outcome, Ranks};
use crate::protocol::{JobId, MasterMessage, WorkerId};
use crate::sink::FrameSink;
use crate::tile::TILE_SIDE;
use crate::transport::Endpoint;
use crate::worker::{self, WorkerOptions};
pub(crate) use render_to_files::{FileOptions, Rendered, ReportFiles};
use roster::Roster;
pub(crate) use roster::{WorkerState, WorkerStatus};

pub(crate) struct Session {
    endpoint: Arc<Endpoint>,
    /// Nothing without MPI.
    ranks: Option<Ranks>,
    mpi_library: Option<String>,
    /// For this process's worker, until it is started.
    own_worker: Option<WorkerOptions>,
    thread: Option<JoinHandle<()>>,
    roster: Roster,
    last_job: JobId,
}

/// How to render one job.
pub(crate) struct Run<'a> {
    /// The session fills in the ranks.
    pub options: master::Options,
    /// What to carry on from, and where to save it.
    pub checkpoint: Checkpoint,
    pub checkpoint_path: Option<&'a Path>,
    /// All times count from here.
    pub started: Instant,
    /// Set to end the job with [`crate::error::Error::Stopped`].
    pub stop: &'a AtomicBool,
    /// As in [`Context`].
    pub cancel: Receiver<()>,
    /// Whether workers that have given their devices up get another try.
    pub restarts_workers: bool,
    /// Called when a worker's state has changed.
    pub on_workers: &'a dyn Fn(Vec<WorkerStatus>),
    /// No job follows, so the devices are shut down while the last files are written.
    pub is_last: bool,
    /// For the scenes of a series that rank 0 loads: `raytrace`, and the time that one may take.
    pub executable: Option<PathBuf>,
    pub load_seconds: f64,
    /// Files by which a worker can tell that it sees the outputs' folders.
    pub markers: Vec<PathBuf>,
}

impl<'a> Run<'a> {
    /// From the beginning, with no limit.
    pub fn new(stop: &'a AtomicBool) -> Self {
        Self {
            options: master::Options::default(),
            checkpoint: Checkpoint::empty(TILE_SIDE),
            checkpoint_path: None,
            started: Instant::now(),
            stop,
            cancel: never(),
            restarts_workers: true,
            on_workers: &|_| (),
            is_last: false,
            executable: None,
            load_seconds: LOAD_SECONDS,
            markers: Vec::new(),
        }
    }
}

impl Session {
    /// With a worker for each of this host's GPUs, or one for its cores.
    pub fn local(options: WorkerOptions) -> Self {
        Self::on_one_device(WorkerOptions { takes_all_gpus: true, ..options })
    }

    pub fn on_one_device(options: WorkerOptions) -> Self {
        Self::new(Arc::new(Endpoint::local()), Some(options))
    }

    /// Every other rank calls [`serve`].
    pub fn on_rank_0(
        endpoint: Arc<Endpoint>,
        ranks: Ranks,
        mpi_library: &str,
        own_worker: Option<WorkerOptions>,
    ) -> Self {
        let mut session = Self::new(endpoint, own_worker);
        session.roster = Roster::of_ranks(&ranks);
        (session.ranks, session.mpi_library) = (Some(ranks), Some(mpi_library.into()));
        session
    }

    fn new(endpoint: Arc<Endpoint>, own_worker: Option<WorkerOptions>) -> Self {
        let (roster, last_job) = Default::default();
        Self {
            endpoint,
            ranks: None,
            mpi_library: None,
            own_worker,
            thread: None,
            roster,
            last_job,
        }
    }

    /// Nothing without MPI.
    pub fn rank_count(&self) -> Option<u32> {
        self.ranks.as_ref().map(|ranks| ranks.workers.end)
    }

    /// Returns at once, so that a scene can be loaded meanwhile. A job calls it if nobody has.
    pub fn start_devices(&mut self) {
        if let Some(options) = self.own_worker.take() {
            self.thread = worker::spawn(&self.endpoint, WorkerId(0), options);
        }
    }

    /// For the trees of scenes that are compiled after [`Self::start_devices`].
    pub fn builders(&self) -> Builders {
        Builders { rank: 0, gpus: self.thread.as_ref().map(|_| self.endpoint.gpu_orders.clone()) }
    }

    pub fn render(
        &mut self,
        job: &Job,
        run: Run,
        sink: &mut dyn FrameSink,
        notify: &mut dyn FnMut(Notice),
    ) -> Outcome {
        self.start_devices();
        let Run { options, checkpoint, checkpoint_path, started, stop, is_last, .. } = run;
        let (executable, timeout_seconds) = (run.executable, run.load_seconds);
        let loader = LoaderOptions { executable, timeout_seconds, builders: self.builders() };
        let endpoint = &*self.endpoint;
        self.last_job.0 += 1;
        if run.restarts_workers {
            for worker in self.roster.take_restartable() {
                endpoint.send_to_worker(worker, MasterMessage::Restart);
            }
        }
        let context = Context {
            id: self.last_job,
            endpoint,
            replay: self.roster.replay(),
            observe: &mut |worker, message| {
                let withheld = self.roster.withheld(worker);
                if self.roster.observe(worker, message) {
                    (run.on_workers)(self.roster.statuses())
                }
                withheld
            },
            release_workers: &|| {
                if is_last {
                    endpoint.stop_workers()
                }
            },
            notify,
            started,
            stop,
            cancel: run.cancel,
            checkpoint_path,
            loader,
            markers: &run.markers,
        };
        let options = master::Options { ranks: self.ranks.clone(), ..options };
        let outcome = master::run(job, options, checkpoint, sink, context);
        self.roster
            .workers()
            .for_each(|worker| endpoint.send_to_worker(worker, MasterMessage::Cancel));
        self.roster
            .end_job(outcome.result.is_ok())
            .for_each(|warning| notify(Notice::Warning(warning)));
        outcome
    }

    /// Takes in what the workers have said since the last job, and returns their states.
    pub fn poll_workers(&mut self) -> Vec<WorkerStatus> {
        for envelope in self.endpoint.master_inbox().try_iter() {
            self.roster.observe(envelope.from, &envelope.message);
        }
        self.roster.mark_silent();
        self.roster.statuses()
    }

    /// Has each device start `starts` times, and times it. It ends the session.
    pub fn diagnose(mut self, starts: u32) -> Result<BTreeMap<WorkerId, WorkerHealth>> {
        self.start_devices();
        diagnostics::run(&self.endpoint, self.ranks.clone(), starts)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.endpoint.stop_workers();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// The part of a rank other than 0 in a session. Returns when that has ended.
pub(crate) fn serve(endpoint: &Arc<Endpoint>, rank: u32, options: WorkerOptions) {
    _ = worker::spawn(endpoint, WorkerId(rank), options).map(JoinHandle::join);
}
