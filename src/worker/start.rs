//! Gets a device ready for a scene: opens it, in one fresh process after another, and probes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Device, Halt, Wake, Worker, WorkerOptions, spawn};
use crate::compile::CompiledScene;
use crate::device::{Backend, DeviceProcess, Reply, Request, has_usable_gpu};
use crate::protocol::{Assignment, Cause, DeviceInfo, Failure, Remedy, WorkerId, WorkerMessage};

/// The pause after a failed try grows from the first of these to the second.
const BACK_OFF_SECONDS: [f64; 2] = [0.02, 2.0];
/// A driver that is still coming up may see no GPU, so it is asked this many times.
const TRIES_WITHOUT_GPU: u32 = 4;
/// Allowed for compiling the kernels, and for each byte of the scene.
const COMPILE_SECONDS: f64 = 30.0;
const SECONDS_PER_BYTE: f64 = 1e-8;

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
        let process = self.start_process()?;
        let mut device = Device { process, gpu: None, scene: None, leases: BTreeMap::new() };
        let allowed = self.seconds_to_open().min(deadline - self.clock.now()).max(1.0);
        device.process.send(Request::Open(self.spec.clone()));
        let until = self.clock.now() + allowed;
        let info = loop {
            match self.reply(&mut device, until, "opening the device")? {
                Reply::Opened(info) => break info,
                Reply::Found { gpus, chosen } => {
                    (attempt.gpu, device.gpu) = (Some(chosen), Some(chosen));
                    self.start_other_gpus(gpus);
                }
                _ => {}
            }
        };
        let fallback = info.fallback.or(attempt.fallback.map(String::from));
        self.send(WorkerMessage::Opened(DeviceInfo { fallback, ..info }));

        let opened_at = self.clock.now();
        let assignment = loop {
            attempt.seconds_without_scene = self.clock.now() - opened_at;
            match &self.assignment {
                Some(assignment) => break assignment.clone(),
                None => self.wait(Some(&mut device), f64::MAX)?,
            };
        };
        self.load(&mut device, &assignment, allowed).map(|()| device)
    }

    fn start_process(&self) -> Result<DeviceProcess, Failure> {
        let executable = self.options.executable.as_deref();
        DeviceProcess::start(executable).map_err(|error| {
            let is_missing = error.kind() == std::io::ErrorKind::NotFound;
            let name = executable.unwrap_or("a thread".as_ref()).display();
            let message = format!("{name} could not be started for the device: {error}");
            Failure::new(
                Cause::Error,
                if is_missing { Remedy::None } else { Remedy::Retry },
                message,
            )
        })
    }

    fn start_other_gpus(&mut self, gpus: u32) {
        if std::mem::take(&mut self.options.takes_all_gpus) {
            self.other_gpus.extend((1..gpus).filter_map(|gpu| {
                spawn(&self.endpoint, WorkerId(gpu), WorkerOptions { gpu, ..self.options.clone() })
            }));
        }
    }

    /// Puts the scene on the device and checks the probe, unless the device has that scene already.
    /// It may take `seconds`, beside what compiling and uploading need.
    pub(super) fn load(
        &mut self,
        device: &mut Device,
        Assignment { scene, probe, .. }: &Assignment<Arc<CompiledScene>>,
        seconds: f64,
    ) -> Result<(), Halt> {
        let before = device.scene.replace(scene.clone());
        if before.as_ref().is_some_and(|before| before.manifest() == scene.manifest()) {
            return Ok(());
        }
        let until = self.clock.now()
            + seconds
            + COMPILE_SECONDS
            + scene.byte_count() as f64 * SECONDS_PER_BYTE;
        let expectation = self.verifier.every_pixel(scene, probe);
        device.process.load(scene, before.as_deref());
        device.process.send(Request::Render(None, probe.clone()));
        drop(before);
        loop {
            if let Reply::Rendered { mut result, .. } =
                self.reply(device, until, "loading the scene")?
            {
                return Ok(expectation.check(&mut result)?);
            }
        }
    }

    /// Leases that come meanwhile were meant for a device that the master knows to be lost.
    fn reply(&mut self, device: &mut Device, until: f64, step: &str) -> Result<Reply, Halt> {
        while self.clock.now() < until {
            if let Wake::Reply(reply) = self.wait(Some(device), until)? {
                return Ok(reply);
            }
        }
        let message = format!("{step} hung; if the host is only slow, raise --init-timeout");
        Err(Failure::new(Cause::Hang, Remedy::Retry, message).into())
    }
}
