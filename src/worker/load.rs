//! Puts a scene on a device, and later a better tree of it.

use std::sync::Arc;

use super::open::hung;
use super::{Device, Halt, Wake, Worker};
use crate::compile::{Cores, SharedScene};
use crate::device::{Reply, Request};
use crate::protocol::{Assignment, WorkerMessage};

/// Allowed for compiling the kernels, and for each byte of the scene.
const COMPILE_SECONDS: f64 = 30.0;
const SECONDS_PER_BYTE: f64 = 1e-8;

impl Worker {
    /// Puts the scene on the device and checks the probe, unless the device has that scene already.
    /// It may take `seconds`, beside what compiling and uploading need.
    pub(super) fn load(
        &mut self,
        device: &mut Device,
        Assignment { scene, probe, .. }: &Assignment<Arc<SharedScene>>,
        seconds: f64,
    ) -> Result<(), Halt> {
        let (scene, tree) = scene.with_best_tree();
        self.send(WorkerMessage::TreeLoaded(tree));
        if device.scene.as_ref().is_some_and(|held| held.manifest() == scene.manifest()) {
            return Ok(());
        }
        let scene = Arc::new(scene);
        // It lives until the probe is back, since the device may not have mapped its tree yet.
        let before = device.scene.replace(scene.clone());
        let until = self.clock.now().max(device.uploads_until)
            + seconds
            + COMPILE_SECONDS
            + scene.byte_count() as f64 * SECONDS_PER_BYTE;
        let expectation = self.verifier.every_pixel(&scene, probe);
        device.process.load(&scene, before.as_deref());
        device.process.send(Request::Render(None, probe.clone()));
        loop {
            if let Reply::Rendered { mut result, .. } = self.reply(device, until)? {
                return Ok(expectation.check(&mut result)?);
            }
        }
    }

    /// Called before each lease. Asks for a better tree if the job will repay it, and swaps it in
    /// once it is built. Earlier leases go on in the old one.
    pub(super) fn update_tree(&mut self, device: &mut Device, seconds_left: f64) {
        let shared = &self.assignment.as_ref().expect("a lease follows its scene").scene;
        let cores = if device.gpu.is_some() { Cores::Idle } else { Cores::Shared };
        shared.trees().expect_use(seconds_left, cores);
        let (scene, tree) = shared.with_best_tree();
        let before = device.scene.as_deref().expect("it is loaded");
        if scene.manifest() != before.manifest() {
            device.process.load(&scene, Some(before));
            device.uploads_until = self.clock.now() + scene.byte_count() as f64 * SECONDS_PER_BYTE;
            device.scene = Some(Arc::new(scene));
            self.send(WorkerMessage::TreeLoaded(tree));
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
