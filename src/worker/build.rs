//! Has a GPU build a tree for its host.

use std::time::Instant;

use super::{Device, Worker};
use crate::bvh::quick_seconds;
use crate::compile::{TreeOrder, UncheckedBvh};
use crate::device::{BuiltBvh, Request};
use crate::protocol::{Cause, Failure, Remedy};

/// A build may take `--hang-timeout`, this long for compiling, and so many times as long as the
/// quick builder would, since the host's cores sort and gather the triangles of chunks.
const COMPILE_SECONDS: f64 = 10.0;
const MOST_SLOWDOWN: f64 = 6.0;

/// A tree that a device is building.
pub(super) struct Build {
    order: TreeOrder,
    started: Instant,
    deadline: f64,
}

impl Worker {
    pub(super) fn start_build(&mut self, device: &mut Device, order: TreeOrder) {
        if device.gpu.is_none() {
            return;
        }
        let geometry = order.prototypes.segment();
        device.process.send_segment(geometry);
        let is_forced = order.is_forced;
        device.process.send(Request::BuildTree { geometry: geometry.id(), is_forced });
        let deadline = self.clock.now().max(device.busy_until)
            + self.options.hang_seconds
            + COMPILE_SECONDS
            + MOST_SLOWDOWN * quick_seconds(order.prototypes.triangle_count());
        device.busy_until = deadline;
        device.build = Some(Build { order, started: Instant::now(), deadline });
    }

    /// Called when the device has nothing to say.
    pub(super) fn check_build(&mut self, device: &Device) -> Result<(), Failure> {
        match device.build.as_ref().is_some_and(|build| self.clock.now() > build.deadline) {
            true => Err(Failure::new(Cause::Hang, Remedy::Retry, "building the tree hung")),
            false => Ok(()),
        }
    }

    /// Without a sound `bvh`, the host's cores build the tree.
    pub(super) fn finish_build(&mut self, device: &mut Device, bvh: Option<BuiltBvh>) {
        let Build { order, started, .. } =
            device.build.take().expect("a device builds what it is asked to");
        if let Some((build, Ok(bvh))) = bvh.map(|bvh| (bvh.build, bvh.open())) {
            let faults = device.tree_faults.0.clone();
            order.deliver(UncheckedBvh { bvh, build, started, faults });
        }
        device.process.send(Request::ReleaseBvh);
        // Its leases have waited for the build.
        device.busy_until = self.clock.now();
    }
}

pub(super) fn wrong_tree(fault: &str) -> Failure {
    Failure::new(Cause::WrongAnswer, Remedy::None, format!("the GPU built a wrong tree: {fault}"))
}
