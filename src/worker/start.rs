//! Starts a device, in one fresh process after another, until it has passed its first probe.

use std::collections::BTreeMap;

use super::{Device, Halt, Worker};
use crate::device::{Backend, has_usable_gpu};
use crate::protocol::{Cause, DeviceInfo, Failure, Remedy, WorkerMessage};

/// The pause after a failed try grows from the first of these to the second.
const BACK_OFF_SECONDS: [f64; 2] = [0.02, 2.0];
/// A driver that is still coming up may see no GPU, so it is asked this many times.
const TRIES_WITHOUT_GPU: u32 = 4;

/// What is known of one try at starting.
#[derive(Default)]
struct Attempt {
    /// Why the CPU is tried in place of a GPU.
    fallback: Option<&'static str>,
    gpu: Option<u32>,
    seconds_without_scene: f64,
}

impl Worker {
    /// A device that has passed the probe. A failure is that of the last try, and is not sent yet.
    pub(super) fn start(&mut self) -> Result<Device, Halt> {
        let (mut began, mut pause) = (self.clock.now(), BACK_OFF_SECONDS[0]);
        let (mut tries_without_gpu, mut fallback) = (0, None);
        loop {
            let mut attempt = Attempt { fallback, ..Default::default() };
            let outcome = self.try_start(began + self.options.init_seconds, &mut attempt);
            began += attempt.seconds_without_scene;
            let failure = match outcome {
                Ok(device) => {
                    let seconds = self.clock.now() - began;
                    self.send(WorkerMessage::Started { seconds });
                    return Ok(device);
                }
                Err(Halt::Stopped) => return Err(Halt::Stopped),
                Err(Halt::Failed(failure)) => Failure { gpu: attempt.gpu, ..failure },
            };
            tries_without_gpu += u32::from(failure.cause == Cause::NoGpu);
            let has_none =
                failure.cause == Cause::NoDriver || tries_without_gpu >= TRIES_WITHOUT_GPU;
            if has_none && self.spec.backend == Backend::Auto && !has_usable_gpu() {
                (self.spec.backend, tries_without_gpu) = (Backend::Cpu, 0);
                fallback = Some("no GPU is visible");
                continue;
            }
            let resume_at = self.clock.now() + pause * (0.5 + fastrand::f64());
            let is_late = resume_at >= began + self.options.init_seconds;
            self.spec.gpu += u32::from(failure.remedy == Remedy::AnotherGpu);
            if has_none || failure.remedy == Remedy::None || is_late {
                return Err(failure.into());
            }
            self.send(WorkerMessage::StartFailed { failure, is_last: false });
            while self.clock.now() < resume_at {
                self.wait(None, resume_at)?;
            }
            pause = (pause * 1.4).min(BACK_OFF_SECONDS[1]);
        }
    }

    /// A hang should leave time for more tries, but a sound driver can take many seconds.
    pub(super) fn seconds_to_open(&self) -> f64 {
        (self.options.init_seconds / 4.0).max(10.0)
    }

    fn try_start(&mut self, deadline: f64, attempt: &mut Attempt) -> Result<Device, Halt> {
        let allowed = self.seconds_to_open().min(deadline - self.clock.now()).max(1.0);
        let (process, info) = self.open(allowed, &mut attempt.gpu)?;
        self.endpoint.gpu_orders.set_starting(false);
        let cap = self.spec.allocatable_bytes();
        let free_bytes = info.gpu.as_ref().map(|gpu| gpu.free_bytes.min(cap));
        let mut device = Device {
            process,
            gpu: attempt.gpu,
            free_bytes,
            scene: None,
            pending_loads: 0,
            is_paged: false,
            build: None,
            tree_faults: crossbeam_channel::unbounded(),
            probe: None,
            busy_until: 0.0,
            leases: BTreeMap::new(),
        };
        let fallback = info.fallback.or(attempt.fallback.map(String::from));
        self.send(WorkerMessage::Opened(DeviceInfo { fallback, ..info }));

        let opened_at = self.clock.now();
        let assignment = loop {
            attempt.seconds_without_scene = self.clock.now() - opened_at;
            self.take_next_scene();
            match &self.assignment {
                Some(assignment) => break assignment.clone(),
                None => self.wait(Some(&mut device), f64::MAX)?,
            };
        };
        self.load(&mut device, &assignment, allowed).map(|()| device)
    }
}
