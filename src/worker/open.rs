//! Opens a device in a fresh process. A try that takes unusually long gets another beside it, and
//! the first to open wins: a driver that hangs seldom does so twice, and a slow one is not cut off.

use crossbeam_channel::Select;

use super::{Halt, Worker, WorkerOptions, spawn};
use crate::device::{DeviceProcess, Reply, Request};
use crate::protocol::{Cause, DeviceInfo, Failure, Remedy, WorkerId, WorkerMessage};

/// A second try begins this long after the first. Each further one waits twice as long as the last.
const SECOND_TRY_SECONDS: f64 = 3.0;

pub(super) fn hung(step: &str) -> Failure {
    let message = format!("{step} hung; if the host is only slow, raise --init-timeout");
    Failure::new(Cause::Hang, Remedy::Retry, message)
}

impl Worker {
    /// Takes at most `seconds`. `gpu` gets the GPU's ordinal as soon as one is chosen.
    pub(super) fn open(
        &mut self,
        seconds: f64,
        gpu: &mut Option<u32>,
    ) -> Result<(DeviceProcess, DeviceInfo), Halt> {
        let (mut tries, mut pause) = (vec![self.start_process()?], SECOND_TRY_SECONDS);
        let (until, mut next_try) = (self.clock.now() + seconds, self.clock.now() + pause);
        while self.clock.now() < until {
            // A thread that loses could not be ended.
            if self.clock.now() >= next_try && self.options.executable.is_some() {
                tries.extend(self.start_process());
                pause *= 2.0;
                next_try += pause;
            }
            let Some(index) = self.wait_for_tries(&tries)? else { continue };
            let failure = match tries[index].replies.try_recv() {
                Ok(Ok(Reply::Opened(info))) => {
                    let overtaken = "opening the device hung, and a later try overtook it";
                    let failure = Failure::new(Cause::Hang, Remedy::Retry, overtaken);
                    (0..index).for_each(|_| self.report_failed_try(failure.clone(), *gpu));
                    return Ok((tries.swap_remove(index), info));
                }
                Ok(Ok(Reply::Found { gpus, chosen })) => {
                    *gpu = Some(chosen);
                    self.start_other_gpus(gpus);
                    continue;
                }
                Ok(Ok(Reply::Failed(failure))) => failure,
                Ok(Err(error)) => tries[index].explain(&error),
                Ok(Ok(_)) | Err(_) => continue,
            };
            tries.remove(index);
            if tries.is_empty() {
                return Err(failure.into());
            }
            // Its remedy is not followed: it may have failed only because another try has the GPU.
            self.report_failed_try(failure, *gpu);
        }
        Err(hung("opening the device").into())
    }

    /// Waits a moment, and deals with the master. Returns a try that may have a reply.
    fn wait_for_tries(&mut self, tries: &[DeviceProcess]) -> Result<Option<usize>, Halt> {
        let mut select = Select::new();
        tries.iter().for_each(|process| _ = select.recv(&process.replies));
        let from_master = select.recv(&self.inbox);
        match select.ready_timeout(super::LONGEST_WAIT) {
            Ok(index) if index == from_master => self.wait(None, 0.0).map(|_| None),
            ready => Ok(ready.ok()),
        }
    }

    fn report_failed_try(&self, failure: Failure, gpu: Option<u32>) {
        self.send(WorkerMessage::StartFailed {
            failure: Failure { gpu, ..failure },
            is_last: false,
        });
    }

    fn start_process(&self) -> Result<DeviceProcess, Failure> {
        let executable = self.options.executable.as_deref();
        let process = DeviceProcess::start(executable).map_err(|error| {
            let is_missing = error.kind() == std::io::ErrorKind::NotFound;
            let name = executable.unwrap_or("a thread".as_ref()).display();
            let message = format!("{name} could not be started for the device: {error}");
            let remedy = if is_missing { Remedy::None } else { Remedy::Retry };
            Failure::new(Cause::Error, remedy, message)
        })?;
        process.send(Request::Open(self.spec.clone()));
        Ok(process)
    }

    fn start_other_gpus(&mut self, gpus: u32) {
        if std::mem::take(&mut self.options.takes_all_gpus) {
            self.other_gpus.extend((1..gpus).filter_map(|gpu| {
                spawn(&self.endpoint, WorkerId(gpu), WorkerOptions { gpu, ..self.options.clone() })
            }));
        }
    }
}
