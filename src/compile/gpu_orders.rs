//! Has a GPU of this process build a host's tree, and checks what it returns.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::packed_bvh::PackedBvh;
use super::prototypes::Prototypes;
use super::tree::Tree;
use crate::bvh::{Builder, GpuBuild, TreeInfo, check_coverage, quick_seconds};
use crate::error::Result;
use crate::layout::Node;
use crate::memory::FreeMemory;

/// A GPU that is still starting is waited for as long as the CPU would build, and at least this long.
const START_SECONDS: f64 = 1.0;
/// The wait for a GPU that must build.
const FORCED_START_SECONDS: f64 = 120.0;

/// An order is handed over only when a worker is ready to take it.
#[derive(Clone)]
pub(crate) struct GpuOrders {
    sender: Sender<TreeOrder>,
    /// For workers whose device is open.
    pub receiver: Receiver<TreeOrder>,
    is_starting: Arc<AtomicBool>,
}

/// Dropping it leaves the tree to the CPU. Its worker must do so if the GPU hangs.
pub(crate) struct TreeOrder {
    pub prototypes: Arc<Prototypes>,
    /// The GPU is to build it even where the CPU would be faster.
    pub is_forced: bool,
    answer: Sender<UncheckedBvh>,
}

/// What a GPU has built.
pub(crate) struct UncheckedBvh {
    pub bvh: PackedBvh,
    pub build: GpuBuild,
    pub started: Instant,
    /// Gets what is wrong with it, if anything is.
    pub faults: Sender<&'static str>,
}

impl GpuOrders {
    pub fn new() -> Self {
        let (sender, receiver) = bounded(0);
        Self { sender, receiver, is_starting: Arc::default() }
    }

    /// Whether this process has begun to open a GPU, and has no device open yet.
    pub fn set_starting(&self, is_starting: bool) {
        self.is_starting.store(is_starting, Ordering::Relaxed);
    }

    pub(super) fn is_starting(&self) -> bool {
        self.is_starting.load(Ordering::Relaxed)
    }

    /// Nothing if no GPU has built a sound tree. `rank` is this process's.
    pub(super) fn build(
        &self,
        prototypes: &Arc<Prototypes>,
        is_chosen: bool,
        rank: u32,
    ) -> Option<Result<Tree>> {
        let count = prototypes.triangle_count();
        // The quick builder needs several times the host memory.
        let is_forced = is_chosen || Builder::Quick.peak_bytes(count) > FreeMemory::now().bytes;
        let least = if is_forced { FORCED_START_SECONDS } else { START_SECONDS };
        let patience = Duration::from_secs_f64(quick_seconds(count).max(least));
        let (answer, built) = bounded(1);
        let order = TreeOrder { prototypes: prototypes.clone(), is_forced, answer };
        self.sender.send_timeout(order, patience).ok()?;
        let UncheckedBvh { bvh, build, started, faults } = built.recv().ok()?;
        let arrays = checked(prototypes, &bvh).map_err(|fault| faults.send(fault)).ok()?;
        let tree = Tree::new(prototypes, arrays, Builder::Gpu, (rank, started));
        rayon::spawn(move || drop(bvh));
        Some(tree.map(|tree| {
            let info = TreeInfo { on_gpu: Some(build), ..tree.info };
            let source = info.is_repeatable().then(|| prototypes.segment().clone());
            Tree { info, source, ..tree }
        }))
    }
}

impl TreeOrder {
    /// The thread that gave the order checks it and lays it out, so the worker can go on.
    pub fn deliver(self, bvh: UncheckedBvh) {
        _ = self.answer.send(bvh);
    }
}

fn checked<'a>(
    prototypes: &Prototypes,
    bvh: &'a PackedBvh,
) -> Result<(&'a [Node], &'a [u32]), &'static str> {
    let (nodes, ids) = bvh.arrays().ok_or("it is cut short")?;
    check_coverage(&prototypes.geometry(), nodes, ids).map(|()| (nodes, ids))
}
