//! Gets a device ready for a scene: opens it, in one fresh process after another, and probes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::open::hung;
use super::{Device, Halt, Wake, Worker};
use crate::compile::CompiledScene;
use crate::device::{Backend, Reply, Request, has_usable_gpu};
use crate::protocol::{Assignment, Cause, DeviceInfo, Failure, Remedy, WorkerMessage};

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
        let allowed = self.seconds_to_open().min(deadline - self.clock.now()).max(1.0);
        let (process, info) = self.open(allowed, &mut attempt.gpu)?;
        let mut device = Device { process, gpu: attempt.gpu, scene: None, leases: BTreeMap::new() };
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
            if let Reply::Rendered { mut result, .. } = self.reply(device, until)? {
                return Ok(expectation.check(&mut result)?);
            }
        }
    }

    /// Leases that come meanwhile were meant for a device that the master knows to be lost.
    fn reply(&mut self, device: &mut Device, until: f64) -> Result<Reply, Halt> {
        while self.clock.now() < until {
            if let Wake::Reply(reply) = self.wait(Some(device), until)? {
                return Ok(reply);
            }
        }
        Err(hung("loading the scene").into())
    }
}
