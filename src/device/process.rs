//! A device process from the outside.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{Reply, Request, serve};
use crate::child::{Attachment, Child, Ending};
use crate::compile::{CompiledScene, Segment};
use crate::protocol::{Cause, Failure, Remedy};

/// The argument that makes `raytrace` a device process.
pub(crate) const DEVICE_ARGUMENT: &str = "--serve-device";

pub(crate) type DeviceProcess = Child<Request, Reply>;

impl DeviceProcess {
    pub fn start(executable: Option<&Path>) -> io::Result<Self> {
        Self::spawn(executable, DEVICE_ARGUMENT, |socket| serve::serve(socket, || ()))
    }

    /// It must live until the process has answered a later request.
    pub fn send_segment(&self, segment: &Segment) {
        self.send(Request::Segment(segment.reference(), Attachment::of(segment.bytes())));
    }

    /// Replaces the scene `before`, whose segments are not sent again. `scene` must live until
    /// [`Reply::Loaded`], since the process maps its memory by a file descriptor.
    pub fn load(&self, scene: &CompiledScene, before: Option<&CompiledScene>) {
        let held = Vec::from_iter(before.iter().flat_map(|before| before.manifest()));
        let is_new = |segment: &&Arc<Segment>| !held.iter().any(|held| held.id == segment.id());
        scene.segments().iter().filter(is_new).for_each(|segment| self.send_segment(segment));
        self.send(Request::Load(scene.manifest()));
    }

    /// The failure that an error among the replies stands for.
    pub fn explain(&mut self, error: &io::Error) -> Failure {
        if error.kind() == io::ErrorKind::InvalidData {
            return Failure::corrupted("a message from the device process");
        }
        let ending = self.ending();
        let message = ending.describe("the device process");
        match ending {
            Ending::OtherBuild => Failure::permanent(message),
            Ending::OutOfMemory => Failure::new(Cause::OutOfMemory, Remedy::Retry, message),
            Ending::Died(_) => Failure::new(Cause::Crash, Remedy::Retry, message),
        }
    }
}
