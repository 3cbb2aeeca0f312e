//! The processors that render, a GPU or CPU cores, and the process that one of them lives in.

pub(crate) mod cpu;
mod cuda;
mod inject;
mod process;
mod serve;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use crate::compile::{CompiledScene, Manifest, SegmentId, SegmentRef};
use crate::protocol::{Batch, BatchResult, DeviceInfo, Failure, JobId, LeaseId, Message};
pub(crate) use cuda::{GPU_STREAMS, has_usable_gpu};
use inject::SceneFlip;
pub(crate) use inject::{Fault, Injection};
pub(crate) use process::{DEVICE_ARGUMENT, DeviceProcess};
pub(crate) use serve::serve_parent;

/// Which kind of processor renders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Backend {
    /// A GPU, or the CPU where the machine has no driver or no GPU.
    #[default]
    Auto,
    /// Every visible NVIDIA GPU.
    Cuda,
    /// The cores of this machine.
    Cpu,
}

/// What a device process is to open.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DeviceSpec {
    pub backend: Backend,
    /// Taken modulo the number of visible GPUs.
    pub gpu: u32,
    pub threads: u32,
    /// Those that rendering on the CPU keeps to.
    pub processors: Vec<usize>,
    /// Loading NVRTC only to name it takes time.
    pub names_nvrtc: bool,
    /// Faults to rehearse, each with its chance.
    pub faults: Vec<(Fault, f64)>,
}

/// Lease numbers begin anew in each job.
pub(crate) type LeaseKey = (JobId, LeaseId);

/// From a worker to its device process.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Open(DeviceSpec),
    /// Part of the next scene to be loaded: in the shared memory at `path`, or else in `words`.
    Segment {
        segment: SegmentRef,
        path: Option<PathBuf>,
        #[serde(skip)]
        words: Vec<u64>,
    },
    /// Later batches are of this scene. Each segment has just been sent, or is in the last scene.
    Load(Manifest),
    /// No later scene has this segment.
    Forget(SegmentId),
    /// Without a lease, this is a probe.
    Render(Option<LeaseKey>, Batch),
    /// Abandons the leases sent so far.
    Cancel,
}

/// From a device process to its worker.
#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// The driver is up. Sent before any GPU is touched.
    Found {
        gpus: u32,
        chosen: u32,
    },
    Opened(DeviceInfo),
    /// Rendering has got further since the last reply.
    Progress,
    Rendered {
        lease: Option<LeaseKey>,
        seconds: f64,
        result: BatchResult,
    },
    Abandoned(LeaseKey),
    Failed(Failure),
}

impl Message for Request {
    fn payload(&mut self) -> Option<&mut Vec<u64>> {
        if let Self::Segment { words, .. } = self { Some(words) } else { None }
    }
}

impl Message for Reply {
    fn payload(&mut self) -> Option<&mut Vec<u64>> {
        if let Self::Rendered { result, .. } = self { Some(&mut result.sums) } else { None }
    }
}

/// A batch's link to the rest of the device process while it is rendered.
struct Monitor<'a> {
    /// Cleared whenever the worker is told, which is how it tells a slow device from a hung one.
    has_progressed: &'a AtomicBool,
    is_cancelled: &'a AtomicBool,
}

impl Monitor<'_> {
    /// Called before each step of work. Returns whether the batch is still wanted.
    fn step(&self) -> bool {
        // Read first, so that threads do not contend for the cache line.
        if !self.has_progressed.load(Ordering::Relaxed) {
            self.has_progressed.store(true, Ordering::Relaxed);
        }
        !self.is_cancelled.load(Ordering::Relaxed)
    }
}

/// Renders one batch at a time, of a scene `S`. The result of a cancelled batch is incomplete.
type Stream<S> = Box<dyn FnMut(&S, &Batch, &Monitor) -> Result<BatchResult, Failure> + Send>;

/// A GPU, or CPU cores.
trait Device {
    /// A scene as the device holds it.
    type Scene: Send + Sync;

    /// Holds its copy of the scene against the segments' checksums.
    fn load(&mut self, scene: &CompiledScene, flip: SceneFlip) -> Result<Self::Scene, Failure>;

    /// Keeps the segment only for as long as a loaded scene has it.
    fn forget(&mut self, _: SegmentId) {}

    /// Called once, after the first scene is loaded. The device outlives them.
    fn streams(&mut self) -> Result<Vec<Stream<Self::Scene>>, Failure>;
}

/// Renders a batch on the current pool's threads, without a worker. Its marks are taken off.
#[cfg(test)]
pub(crate) fn render_on_cpu(scene: &CompiledScene, batch: &Batch) -> BatchResult {
    let [has_progressed, is_cancelled] = &[false; 2].map(AtomicBool::new);
    let mut result = cpu::render(scene, batch, &Monitor { has_progressed, is_cancelled });
    assert!(result.unmark() && result.matches_checksum());
    result
}
