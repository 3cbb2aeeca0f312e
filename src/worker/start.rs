//! Gets a device going, in one fresh process after another.

use super::{Halt, Wake, Worker};
use crate::device::{Backend, DeviceProcess, Reply, Request, has_usable_gpu};
use crate::protocol::{Cause, DeviceInfo, Failure, Note, Remedy};

/// The pause after a failed try grows from the first of these to the second.
const BACK_OFF_SECONDS: [f64; 2] = [0.02, 2.0];
/// A driver that is still coming up may see no GPU, so it is asked this many times.
const LOOKS_FOR_A_GPU: u32 = 4;
/// Allowed for compiling the kernels, and for each byte of the scene.
const COMPILE_SECONDS: f64 = 30.0;
const SECONDS_PER_BYTE: f64 = 1e-8;

/// What one try has learnt.
#[derive(Default)]
struct Try {
    /// Why the CPU is tried in place of a GPU.
    fallback: Option<&'static str>,
    gpu: Option<u32>,
    seconds_without_scene: f64,
}

impl Worker<'_> {
    /// A device that has passed the probe, and its GPU. Nothing if there will be none.
    pub(super) fn start(&mut self) -> Option<(DeviceProcess, Option<u32>)> {
        let (mut began, mut pause) = (self.clock.now(), BACK_OFF_SECONDS[0]);
        let (mut empty_looks, mut fallback) = (0, None);
        loop {
            let mut attempt = Try { fallback, ..Default::default() };
            let outcome = self.try_start(began + self.options.init_seconds, &mut attempt);
            began += attempt.seconds_without_scene;
            let failure = match outcome {
                Ok(process) => {
                    let seconds = self.clock.now() - began;
                    self.tell(Note::Ready { seconds });
                    return Some((process, attempt.gpu));
                }
                Err(Halt::Dismissed) => return None,
                Err(Halt::Failed(failure)) => Failure { gpu: attempt.gpu, ..failure },
            };
            empty_looks += u32::from(failure.cause == Cause::NoGpu);
            let has_none = failure.cause == Cause::NoDriver || empty_looks >= LOOKS_FOR_A_GPU;
            if has_none && self.spec.backend == Backend::Auto && !has_usable_gpu() {
                (self.spec.backend, empty_looks) = (Backend::Cpu, 0);
                fallback = Some("no GPU is visible");
                continue;
            }
            let resume_at = self.clock.now() + pause * (0.5 + fastrand::f64());
            let is_last = has_none
                || failure.remedy == Remedy::None
                || resume_at >= began + self.options.init_seconds;
            self.spec.gpu += u32::from(failure.remedy == Remedy::AnotherGpu);
            self.tell(Note::StartFailed { failure, is_last });
            if is_last {
                return None;
            }
            while self.clock.now() < resume_at {
                self.wait(None, resume_at).ok()?;
            }
            pause = (pause * 1.4).min(BACK_OFF_SECONDS[1]);
        }
    }

    fn try_start(&mut self, deadline: f64, attempt: &mut Try) -> Result<DeviceProcess, Halt> {
        let mut process =
            DeviceProcess::start(self.options.executable.as_deref()).map_err(|error| {
                let remedy = if error.kind() == std::io::ErrorKind::NotFound {
                    Remedy::None
                } else {
                    Remedy::Retry
                };
                let name =
                    self.options.executable.as_deref().unwrap_or("a thread".as_ref()).display();
                Failure::new(
                    Cause::Error,
                    remedy,
                    format!("{name} could not be started for the device: {error}"),
                )
            })?;
        // A hang should leave time for more tries, but a sound driver can take many seconds.
        let allowed =
            (self.options.init_seconds / 4.0).max(10.0).min(deadline - self.clock.now()).max(1.0);
        process.send(Request::Open(self.spec.clone()));
        let until = self.clock.now() + allowed;
        let device = loop {
            match self.reply(&mut process, until, "opening the device")? {
                Reply::Opened(device) => break device,
                Reply::Found { gpus, chosen } => {
                    attempt.gpu = Some(chosen);
                    (self.on_gpus_found)(gpus);
                }
                _ => {}
            }
        };
        let fallback = device.fallback.or(attempt.fallback.map(String::from));
        self.tell(Note::Opened(DeviceInfo { fallback, ..device }));

        let opened_at = self.clock.now();
        let (probe, auditor) = loop {
            attempt.seconds_without_scene = self.clock.now() - opened_at;
            match &self.job {
                Some(job) => break job.clone(),
                None => self.wait(Some(&mut process), f64::MAX)?,
            };
        };
        let bytes = self.post.scene().bytes();
        let until =
            self.clock.now() + allowed + COMPILE_SECONDS + bytes.len() as f64 * SECONDS_PER_BYTE;
        let expectation = auditor.every_pixel(&probe);
        process.send(Request::Load(bytes.path()));
        process.send(Request::Render(None, probe));
        loop {
            if let Reply::Rendered { mut block, .. } =
                self.reply(&mut process, until, "loading the scene")?
            {
                expectation.judge(&mut block)?;
                return Ok(process);
            }
        }
    }

    /// Leases that come meanwhile were meant for a device that the master knows to be lost.
    fn reply(
        &mut self,
        process: &mut DeviceProcess,
        until: f64,
        step: &str,
    ) -> Result<Reply, Halt> {
        while self.clock.now() < until {
            if let Wake::Reply(reply) = self.wait(Some(process), until)? {
                return Ok(reply);
            }
        }
        let message = format!("{step} hung; if the host is only slow, raise --init-timeout");
        Err(Failure::new(Cause::Hang, Remedy::Retry, message).into())
    }
}
