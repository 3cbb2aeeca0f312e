//! The processors that render, a GPU or CPU cores, and the process that one of them lives in.

pub(crate) mod cpu;
mod cuda;
mod inject;
mod process;
mod serve;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use crate::protocol::{Batch, BatchResult, DeviceInfo, Failure, LeaseId, Message};
pub(crate) use cuda::has_usable_gpu;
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

/// From a worker to its device process.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Open(DeviceSpec),
    /// The path of a compiled scene's bytes.
    Load(PathBuf),
    /// Without a lease, this is the probe.
    Render(Option<LeaseId>, Batch),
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
        lease: Option<LeaseId>,
        seconds: f64,
        block: BatchResult,
    },
    Failed(Failure),
}

impl Message for Request {
    fn payload(&mut self) -> Option<&mut Vec<u64>> {
        None
    }
}

impl Message for Reply {
    fn payload(&mut self) -> Option<&mut Vec<u64>> {
        if let Self::Rendered { block, .. } = self { Some(&mut block.sums) } else { None }
    }
}

/// Beats at each step of work, which tells a slow device from one that hangs.
#[derive(Default)]
pub(crate) struct Pulse(AtomicBool);

impl Pulse {
    fn beat(&self) {
        // Read first, so that threads do not fight over the cache line.
        if !self.0.load(Ordering::Relaxed) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    fn has_beaten(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

/// Renders one batch at a time. A device has one or several.
type Lane<'a> = Box<dyn FnMut(&Batch, &Pulse) -> Result<BatchResult, Failure> + Send + 'a>;

/// A whole picture in one go, without a scheduler, and what its paths counted.
#[cfg(test)]
pub(crate) fn render_on_cpu(
    scene: &crate::scene::Scene,
    camera: &crate::scene::Camera,
    settings: &crate::settings::ImageSettings,
) -> (crate::film::Picture, crate::kernel::RayCounts) {
    use crate::compile::{CompiledScene, Space};
    let compiled = CompiledScene::new(scene).unwrap();
    let mut batch = Batch::new(settings.sampling());
    batch.push(Space::of(scene).view(camera, settings.size), settings.area(), 0..settings.spp);
    let mut block = cpu::render(&compiled, &batch, &Pulse::default());
    assert!(block.unmark());
    let grid = crate::tile::Grid { area: settings.area(), side: crate::settings::MAX_SIDE };
    let mut sums = crate::film::FrameSums::new(grid, settings);
    sums.add(0, block.sums.into());
    let resolve =
        |strip| sums.strip(strip, |_| settings.spp).resolve(settings, compiled.header().film_scale);
    let strips = (0..grid.strip_count()).map(|strip| crate::film::Strip::new(resolve(strip), None));
    (crate::film::ResolvedFrame(Vec::from_iter(strips).iter().collect()).picture(), block.counts)
}
