//! A worker keeps one device going for the master: it starts it, gives it leases, checks its
//! results, and replaces it when it fails. It outlives jobs and scenes.

mod build;
mod frames;
mod load;
mod open;
mod scenes;
mod start;
mod verify;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, never, select};

use crate::clock::AwakeClock;
use crate::compile::{Builders, CompiledScene, SharedScene};
use crate::device::{
    Backend, DeviceProcess, DeviceSpec, Injection, LeaseKey, Reply, Request, guessed_speed,
    has_usable_gpu, slots,
};
use crate::host;
use crate::loader::{LOAD_SECONDS, LoaderOptions};
use crate::protocol::{
    Assignment, Batch, BatchResult, Cause, Failure, HostInfo, LeaseId, MasterMessage, Remedy,
    WorkerId, WorkerMessage,
};
use crate::transport::{Endpoint, LocalMessage};
use frames::{FrameRenderer, is_own_batch};
use verify::{Expectation, Verifier};

/// A device is given up when it has failed this often with no result between. A hang counts twice.
const MOST_FAILURES: u32 = 5;
/// The clock must be read this often to tell a wait from a suspension.
const LONGEST_WAIT: Duration = Duration::from_millis(250);
pub(crate) const INIT_SECONDS: f64 = 120.0;
pub(crate) const HANG_SECONDS: f64 = 10.0;

#[derive(Clone, Debug)]
pub(crate) struct WorkerOptions {
    pub backend: Backend,
    /// The worker's place among those of its host, which chooses its GPU.
    pub gpu: u32,
    /// The most to take on a GPU.
    pub gpu_memory: Option<u64>,
    pub threads: u32,
    /// Those that a device on the CPU keeps to.
    pub processors: Vec<usize>,
    /// `raytrace`. Without it, devices run in this process.
    pub executable: Option<PathBuf>,
    pub init_seconds: f64,
    pub hang_seconds: f64,
    /// For reading a scene of a series or a batch.
    pub load_seconds: f64,
    pub injections: Vec<Injection>,
    /// Start a worker for each further GPU that this one finds.
    pub takes_all_gpus: bool,
    pub names_nvrtc: bool,
    pub mpi_library: Option<String>,
}

impl WorkerOptions {
    /// For a device in this process, on the calling thread's processors.
    pub fn new(backend: Backend, threads: u32) -> Self {
        Self {
            backend,
            gpu: 0,
            gpu_memory: None,
            threads,
            processors: host::allowed_processors(),
            executable: None,
            init_seconds: INIT_SECONDS,
            hang_seconds: HANG_SECONDS,
            load_seconds: LOAD_SECONDS,
            injections: Vec::new(),
            takes_all_gpus: false,
            names_nvrtc: false,
            mpi_library: None,
        }
    }
}

/// Starts a worker's thread, which ends when the endpoint stops its workers. Nothing if it has.
pub(crate) fn spawn(
    endpoint: &Arc<Endpoint>,
    id: WorkerId,
    options: WorkerOptions,
) -> Option<JoinHandle<()>> {
    let inbox = endpoint.connect(id)?;
    let (cores, mpi_library) = (host::cores_of(&options.processors), options.mpi_library.clone());
    endpoint.send_to_master(
        id,
        WorkerMessage::Hello(HostInfo { name: host::name(), cores, mpi_library }),
    );
    endpoint.gpu_orders.set_starting(options.backend != Backend::Cpu && has_usable_gpu());
    let injections = options.injections.iter().filter(|it| it.rank.is_none_or(|rank| rank == id.0));
    let spec = DeviceSpec {
        backend: options.backend,
        gpu: options.gpu,
        gpu_memory: options.gpu_memory,
        threads: options.threads,
        processors: options.processors.clone(),
        names_nvrtc: options.names_nvrtc,
        faults: injections.map(|injection| (injection.fault, injection.chance)).collect(),
    };
    let mut worker = Worker {
        id,
        endpoint: endpoint.clone(),
        inbox,
        options,
        spec,
        clock: AwakeClock::start(),
        verifier: Verifier::start(),
        assignment: None,
        is_ready: false,
        has_own_scene: false,
        frames: None,
        failures: 0,
        rebuilds_trees: true,
        other_gpus: Vec::new(),
    };
    Some(std::thread::spawn(move || {
        if catch_unwind(AssertUnwindSafe(|| worker.run())).is_err() {
            let failure = Failure::new(Cause::Crash, Remedy::None, "the worker's thread panicked");
            // It answers every later job too, which would otherwise wait for it.
            while worker
                .give_up(WorkerMessage::DeviceLost { failure: failure.clone(), is_last: true })
                .is_ok()
            {}
        }
        worker.other_gpus.into_iter().for_each(|thread| _ = thread.join());
    }))
}

struct Worker {
    id: WorkerId,
    endpoint: Arc<Endpoint>,
    inbox: Receiver<LocalMessage>,
    options: WorkerOptions,
    spec: DeviceSpec,
    clock: AwakeClock,
    verifier: Verifier,
    /// The scene that the device is to hold, and whether it does.
    assignment: Option<Assignment<Arc<SharedScene>>>,
    is_ready: bool,
    /// That scene was loaded here for whole frames, and the master knows nothing of it.
    has_own_scene: bool,
    /// Nothing until the job lends whole frames.
    frames: Option<FrameRenderer>,
    /// Since the last result.
    failures: u32,
    /// Until a device has failed to load a tree that it was to build again.
    rebuilds_trees: bool,
    /// The workers that this one has started.
    other_gpus: Vec<JoinHandle<()>>,
}

/// A device process, and what it has been given.
struct Device {
    process: DeviceProcess,
    gpu: Option<u32>,
    /// What a GPU had room for when it was opened.
    free_bytes: Option<u64>,
    /// It has passed a probe of this scene, or renders one with its first batch.
    scene: Option<Arc<CompiledScene>>,
    /// Scenes that it has been sent, and has not mapped yet.
    pending_loads: u32,
    /// Some of it is in host memory.
    is_paged: bool,
    build: Option<build::Build>,
    /// What the host's checks find in the trees that it has built.
    tree_faults: (Sender<&'static str>, Receiver<&'static str>),
    /// Of its scene, if it is still to be rendered: with the next batch.
    probe: Option<Batch>,
    /// Until then it may be building or uploading a tree, and show no progress.
    busy_until: f64,
    leases: BTreeMap<LeaseKey, Expectation>,
}

/// Why a worker stops what it is doing.
enum Halt {
    Stopped,
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// What ended a wait.
enum Wake {
    Lease {
        id: LeaseId,
        batch: Batch,
        seconds_left: f64,
    },
    Restart,
    /// The result of a lease has been dealt with, and shows as [`Reply::Progress`].
    Reply(Reply),
    Other,
}

impl Worker {
    /// Returns when the worker is stopped.
    fn run(&mut self) {
        loop {
            let final_message = match self.start() {
                Ok(mut device) => match self.serve(&mut device) {
                    Ok(()) => continue,
                    Err(Halt::Stopped) => return,
                    Err(Halt::Failed(failure)) => {
                        self.on_lost(Failure { gpu: device.gpu, ..failure })
                    }
                },
                Err(Halt::Stopped) => return,
                Err(Halt::Failed(failure)) => {
                    Some(WorkerMessage::StartFailed { failure, is_last: true })
                }
            };
            if final_message.is_some_and(|message| self.give_up(message).is_err()) {
                return;
            }
        }
    }

    /// Returns the message to give up with, if the device is not to be started again.
    fn on_lost(&mut self, failure: Failure) -> Option<WorkerMessage> {
        self.frames.iter_mut().for_each(FrameRenderer::on_device_lost);
        self.failures += if failure.cause == Cause::Hang { 2 } else { 1 };
        self.spec.gpu += u32::from(failure.remedy == Remedy::AnotherGpu);
        if failure.remedy == Remedy::None || self.failures >= MOST_FAILURES {
            return Some(WorkerMessage::DeviceLost { failure, is_last: true });
        }
        self.send(WorkerMessage::DeviceLost { failure, is_last: false });
        None
    }

    /// Sends `message`, and returns when a later job asks for another try.
    fn give_up(&mut self, message: WorkerMessage) -> Result<(), Halt> {
        self.frames = None;
        self.send(message);
        let is_restart = |message| matches!(message, MasterMessage::Restart);
        self.inbox.iter().any(is_restart).then_some(()).ok_or(Halt::Stopped)?;
        (self.assignment, self.failures) = (None, 0);
        Ok(())
    }

    fn send(&self, message: WorkerMessage) {
        self.endpoint.send_to_master(self.id, message);
    }

    /// Waits for the master or the device, but not past `until` and not for long.
    fn wait(&mut self, device: Option<&mut Device>, until: f64) -> Result<Wake, Halt> {
        let replies = device.as_ref().map_or(never(), |device| device.process.replies.clone());
        let tree_faults = device.as_ref().map_or(never(), |device| device.tree_faults.1.clone());
        let takes_orders = device.as_ref().is_some_and(|device| device.build.is_none());
        let orders = if takes_orders { self.endpoint.gpu_orders.receiver.clone() } else { never() };
        let timeout = Duration::from_secs_f64(
            (until - self.clock.now()).clamp(0.0, LONGEST_WAIT.as_secs_f64()),
        );
        let loaded = self.frames.as_ref().map_or(never(), FrameRenderer::loaded);
        let written = self.frames.as_ref().map_or(never(), FrameRenderer::written);
        if let Some(frames) = &mut self.frames {
            frames.on_tick(self.clock.now());
            frames.outbox.drain(..).for_each(|it| self.endpoint.send_to_master(self.id, it));
        }
        select! {
            recv(self.inbox) -> message => match message.map_err(|_| Halt::Stopped)? {
                MasterMessage::Lease { id, batch, seconds_left } => {
                    return Ok(Wake::Lease { id, batch, seconds_left });
                }
                MasterMessage::Restart => return Ok(Wake::Restart),
                MasterMessage::Load(assignment) => {
                    (self.assignment, self.is_ready, self.has_own_scene) = (Some(assignment), false, false)
                }
                MasterMessage::Frames(lease) => {
                    let options = self.loader_options();
                    self.frames.get_or_insert_with(|| FrameRenderer::new(&lease, options)).on_lease(*lease)
                }
                MasterMessage::Cancel => {
                    device.iter().for_each(|it| it.process.send(Request::Cancel));
                    self.frames = None;
                }
            },
            recv(loaded) -> scene => self.frames().on_loaded(scene.expect("the loaders answer")),
            recv(written) -> event => self.frames().on_written(event.expect("the sink is open")),
            recv(replies) -> reply => {
                let device = device.expect("it replied");
                let reply = reply.expect("the last reply is an error");
                let reply = reply.map_err(|error| device.process.explain(&error))?;
                return Ok(Wake::Reply(self.on_reply(device, reply)?));
            }
            recv(tree_faults) -> fault => {
                return Err(build::wrong_tree(fault.expect("the device has a sender")).into());
            }
            recv(orders) -> order => {
                self.start_build(device.expect("it takes orders"), order.expect("the endpoint lives"))
            }
            default(timeout) => device.map_or(Ok(()), |device| self.check_build(device))?,
        }
        Ok(Wake::Other)
    }

    fn frames(&mut self) -> &mut FrameRenderer {
        self.frames.as_mut().expect("only its channels wake the worker")
    }

    fn loader_options(&self) -> LoaderOptions {
        LoaderOptions {
            executable: self.options.executable.clone(),
            timeout_seconds: self.options.load_seconds,
            builders: Builders {
                rank: self.endpoint.rank,
                gpus: Some(self.endpoint.gpu_orders.clone()),
            },
        }
    }

    /// Makes the scene of the next whole frame the one to load, if the worker has loaded that itself.
    fn take_next_scene(&mut self) {
        let current = self.assignment.as_ref().map(|assignment| &assignment.scene);
        if let Some(next) = self.frames.as_mut().and_then(|frames| frames.next_scene(current)) {
            (self.assignment, self.is_ready, self.has_own_scene) = (Some(next), false, true);
        }
    }

    /// Keeps the device's slots full of batches of whole frames.
    fn feed(&mut self, device: &mut Device) {
        let threads = if device.gpu.is_some() { 0 } else { self.options.threads };
        self.frames.iter_mut().for_each(|frames| frames.has_idle_cores = device.gpu.is_some());
        while device.leases.len() < slots(threads)
            && let (Some(frames), Some(assignment)) = (&mut self.frames, &self.assignment)
            && let Some((key, batch, seconds_left)) =
                frames.next_batch(&assignment.scene, guessed_speed(threads))
        {
            self.render(device, key, batch, seconds_left);
        }
        self.take_next_scene();
    }

    fn render(&mut self, device: &mut Device, key: LeaseKey, mut batch: Batch, seconds_left: f64) {
        self.update_tree(device, seconds_left);
        let scene = device.scene.as_ref().expect("it is loaded");
        device
            .leases
            .insert(key, self.verifier.random_pixels(scene, &mut batch, device.probe.take()));
        device.process.send(Request::Render(Some(key), batch));
    }

    fn on_reply(&mut self, device: &mut Device, reply: Reply) -> Result<Reply, Failure> {
        match reply {
            Reply::Failed(failure) => return Err(failure),
            Reply::Built(bvh) => self.finish_build(device, bvh),
            Reply::Loaded(placement) => {
                device.is_paged = placement.is_some_and(|it| it.is_paged());
                placement.inspect(|&it| self.send(WorkerMessage::Placed(it)));
                device.pending_loads -= 1;
            }
            Reply::Guided { lease, pixels, stages } => {
                device.leases.get_mut(&lease).expect("it was sent").follow(pixels, stages)
            }
            Reply::Abandoned(lease) => _ = device.leases.remove(&lease),
            Reply::Rendered { lease: Some(lease), seconds, result } => {
                self.deliver(device, lease, seconds, result)?
            }
            other => return Ok(other),
        }
        Ok(Reply::Progress)
    }

    fn deliver(
        &mut self,
        device: &mut Device,
        (job, lease): LeaseKey,
        device_seconds: f64,
        mut result: BatchResult,
    ) -> Result<(), Failure> {
        let expectation =
            device.leases.remove(&(job, lease)).expect("a device renders what it is sent");
        expectation.check(&mut result)?;
        if !is_own_batch((job, lease)) {
            self.send(WorkerMessage::Result { job, lease, device_seconds, result });
        } else if let Some(frames) = &mut self.frames {
            frames.on_result((job, lease), device_seconds, result);
        }
        self.assignment.iter().for_each(|it| it.scene.trees().add_use(device_seconds));
        self.failures = 0;
        Ok(())
    }

    /// Returns if the device is to be started afresh.
    fn serve(&mut self, device: &mut Device) -> Result<(), Halt> {
        self.is_ready = false;
        let mut progressed_at = self.clock.now();
        loop {
            let assignment = self.assignment.as_ref().expect("a device starts with a scene");
            let job = assignment.job;
            if !self.is_ready {
                // Set first, since a newer assignment may come during the load.
                self.is_ready = true;
                let (assignment, is_own) = (assignment.clone(), self.has_own_scene);
                let held = device.scene.as_ref().map(|scene| scene.manifest());
                self.load(device, &assignment, self.seconds_to_open())?;
                if !is_own {
                    self.send(WorkerMessage::Ready { job, scene: assignment.index });
                }
                // Job after job in one scene must not hide that the device hangs.
                if held != device.scene.as_ref().map(|scene| scene.manifest()) {
                    progressed_at = self.clock.now();
                }
                continue;
            }
            self.feed(device);
            if !self.is_ready {
                continue;
            }
            let wake = self.wait(Some(device), f64::MAX)?;
            if device.leases.is_empty() || matches!(wake, Wake::Reply(_)) {
                progressed_at = self.clock.now();
            }
            match wake {
                Wake::Restart => return Ok(()),
                Wake::Lease { id, batch, seconds_left } => {
                    assert!(!self.has_own_scene, "a lease of tiles follows its scene");
                    self.render(device, (job, id), batch, seconds_left);
                }
                _ if self.clock.now() - progressed_at.max(device.busy_until)
                    > self.options.hang_seconds =>
                {
                    let seconds = self.options.hang_seconds;
                    let message =
                        format!("the device made no progress for {seconds} s (--hang-timeout)");
                    return Err(Failure::new(Cause::Hang, Remedy::Retry, message).into());
                }
                _ => {}
            }
        }
    }
}
