//! A worker keeps one device going for the master: it starts it, feeds it, checks its results, and
//! replaces it when it fails.

mod audit;
mod start;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::Scope;
use std::time::Duration;

use crossbeam_channel::{Receiver, never, select};

use crate::clock::AwakeClock;
use crate::device::{Backend, DeviceProcess, DeviceSpec, Injection, Reply, Request};
use crate::host::cores_of;
use crate::protocol::{Batch, Cause, Failure, LeaseId, Note, Order, Remedy, WorkerId};
use crate::transport::Post;
use audit::Auditor;

/// A device is retired when it has failed this often with no result between. A hang counts twice.
const STRIKES: u32 = 5;
pub(crate) const INIT_SECONDS: f64 = 120.0;
pub(crate) const HANG_SECONDS: f64 = 10.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct WorkerOptions {
    pub backend: Backend,
    /// The worker's place among those of its host, which chooses its GPU.
    pub gpu: u32,
    pub threads: u32,
    /// Those that a device on the CPU keeps to.
    pub processors: Vec<usize>,
    /// `raytrace`. Without it, devices run in this process.
    pub executable: Option<PathBuf>,
    pub init_seconds: f64,
    pub hang_seconds: f64,
    pub injections: Vec<Injection>,
    /// Start a worker for each further GPU that this one finds.
    pub takes_all_gpus: bool,
    pub names_nvrtc: bool,
    pub mpi_library: Option<String>,
}

/// Without MPI: `lead` gets a worker for every GPU, or one for the CPU, and starts them when it likes.
pub(crate) fn with_local_workers<T>(
    options: WorkerOptions,
    lead: impl FnOnce(&Post, &dyn Fn()) -> T,
) -> T {
    let (post, options) = (Post::alone(), WorkerOptions { takes_all_gpus: true, ..options });
    std::thread::scope(|scope| {
        let _dismissal = post.dismissal();
        lead(&post, &|| spawn(scope, &post, WorkerId(0), options.clone()))
    })
}

/// Starts a worker, which ends when the post dismisses it.
pub(crate) fn spawn<'scope>(
    scope: &'scope Scope<'scope, '_>,
    post: &'scope Post,
    id: WorkerId,
    options: WorkerOptions,
) {
    let Some(orders) = post.connect(id) else { return };
    let host = rustix::system::uname().nodename().to_string_lossy().into();
    post.tell_master(
        id,
        Note::Hello {
            host,
            cores: cores_of(&options.processors),
            mpi_library: options.mpi_library.clone(),
        },
    );
    let injections = options
        .injections
        .iter()
        .filter(|injection| injection.rank.is_none_or(|rank| rank == id.0));
    let spec = DeviceSpec {
        backend: options.backend,
        gpu: options.gpu,
        threads: options.threads,
        processors: options.processors.clone(),
        names_nvrtc: options.names_nvrtc,
        faults: injections.map(|injection| (injection.fault, injection.chance)).collect(),
    };
    scope.spawn(move || {
        let mut colleagues = options
            .takes_all_gpus
            .then(|| WorkerOptions { takes_all_gpus: false, ..options.clone() });
        let mut on_gpus_found = |gpus: u32| {
            let Some(options) = colleagues.take() else { return };
            (1..gpus).for_each(|gpu| {
                spawn(scope, post, WorkerId(gpu), WorkerOptions { gpu, ..options.clone() })
            });
        };
        let clock = AwakeClock::start();
        Worker {
            id,
            post,
            orders,
            options,
            spec,
            clock,
            job: None,
            on_gpus_found: &mut on_gpus_found,
        }
        .run();
    });
}

struct Worker<'a> {
    id: WorkerId,
    post: &'a Post,
    orders: Receiver<Order>,
    options: WorkerOptions,
    spec: DeviceSpec,
    clock: AwakeClock,
    /// Once the scene is there.
    job: Option<(Batch, Arc<Auditor>)>,
    on_gpus_found: &'a mut dyn FnMut(u32),
}

/// Why a worker stops what it is doing.
enum Halt {
    Dismissed,
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

enum Wake {
    Lease(LeaseId, Batch),
    Restart,
    Reply(Reply),
    Nothing,
}

impl Worker<'_> {
    fn run(mut self) {
        let mut strikes = 0;
        while let Some((mut device, gpu)) = self.start() {
            let failure = match self.serve(&mut device, &mut strikes) {
                Ok(()) => continue,
                Err(Halt::Dismissed) => return,
                Err(Halt::Failed(failure)) => failure,
            };
            strikes += if failure.cause == Cause::Hang { 2 } else { 1 };
            let is_last = failure.remedy == Remedy::None || strikes >= STRIKES;
            self.spec.gpu += u32::from(failure.remedy == Remedy::AnotherGpu);
            self.tell(Note::DeviceLost { failure: Failure { gpu, ..failure }, is_last });
            if is_last {
                return;
            }
        }
    }

    fn tell(&self, note: Note) {
        self.post.tell_master(self.id, note);
    }

    /// Waits for an order or a reply, but not past `until` and not for long.
    fn wait(&mut self, device: Option<&mut DeviceProcess>, until: f64) -> Result<Wake, Halt> {
        let replies = device.as_ref().map_or(never(), |device| device.replies.clone());
        let patience = Duration::from_secs_f64((until - self.clock.now()).clamp(0.0, 0.25));
        select! {
            recv(self.orders) -> order => match order.map_err(|_| Halt::Dismissed)? {
                Order::Lease { id, batch } => Ok(Wake::Lease(id, batch)),
                Order::Restart => Ok(Wake::Restart),
                Order::Start { probe } => {
                    self.job = Some((probe, Arc::new(Auditor::start(self.post.scene().clone()))));
                    Ok(Wake::Nothing)
                }
            },
            recv(replies) -> reply => match reply.expect("the last reply is an error") {
                Ok(Reply::Failed(failure)) => Err(failure.into()),
                Ok(reply) => Ok(Wake::Reply(reply)),
                Err(error) => Err(device.expect("it replied").explain(&error).into()),
            },
            default(patience) => Ok(Wake::Nothing),
        }
    }

    /// Returns if the device is to be started afresh.
    fn serve(&mut self, device: &mut DeviceProcess, strikes: &mut u32) -> Result<(), Halt> {
        let auditor = self.job.as_ref().expect("a device is started with the scene").1.clone();
        let (mut expectations, mut alive_at) = (BTreeMap::new(), self.clock.now());
        loop {
            let wake = self.wait(Some(device), f64::MAX)?;
            if expectations.is_empty() || matches!(wake, Wake::Reply(_)) {
                alive_at = self.clock.now();
            }
            match wake {
                Wake::Restart => return Ok(()),
                Wake::Lease(id, mut batch) => {
                    expectations.insert(id, auditor.random_pixels(&mut batch));
                    device.send(Request::Render(Some(id), batch));
                }
                Wake::Reply(Reply::Rendered { lease: Some(lease), seconds, mut block }) => {
                    expectations
                        .remove(&lease)
                        .expect("a device renders what it was sent")
                        .judge(&mut block)?;
                    self.tell(Note::Result { lease, device_seconds: seconds, block });
                    *strikes = 0;
                }
                _ if self.clock.now() - alive_at > self.options.hang_seconds => {
                    let message = format!(
                        "the device made no progress for {} s (--hang-timeout)",
                        self.options.hang_seconds
                    );
                    return Err(Failure::new(Cause::Hang, Remedy::Retry, message).into());
                }
                _ => {}
            }
        }
    }
}
