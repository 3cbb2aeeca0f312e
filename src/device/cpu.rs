//! Renders on the processor's cores.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::{DeviceSpec, Pulse};
use crate::compile::CompiledScene;
use crate::kernel::{Kernels, RayCounts};
use crate::protocol::{Batch, BatchResult};

pub(super) fn name() -> String {
    let about = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = about.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    name.map(|name| name.1.trim()).filter(|&name| name != "unknown").unwrap_or("CPU").into()
}

pub(super) fn threads(spec: &DeviceSpec) -> Result<ThreadPool, ThreadPoolBuildError> {
    let mut processors = CpuSet::new();
    spec.processors.iter().for_each(|&processor| processors.set(processor));
    let pool = ThreadPoolBuilder::new().num_threads(spec.threads as usize);
    pool.start_handler(move |_| _ = sched_setaffinity(None, &processors)).build()
}

/// Adds the samples of the batch's `pixel` to `sums`.
pub(crate) fn render_pixel(
    scene: &CompiledScene,
    batch: &Batch,
    pixel: u32,
    sums: &mut [u64],
) -> RayCounts {
    let (task, index) = batch.locate(pixel);
    Kernels::get().render_pixel(&scene.view(), &batch.sampling, task, index, sums)
}

/// On the threads of the current rayon pool.
pub(super) fn render(scene: &CompiledScene, batch: &Batch, pulse: &Pulse) -> BatchResult {
    let mut sums = vec![BatchResult::MARK; batch.sum_count()];
    let pixels = sums.par_chunks_mut(batch.sampling.channels as usize).enumerate().with_max_len(32);
    let tallies: Vec<RayCounts> = pixels
        .map(|(pixel, sums)| {
            pulse.beat();
            render_pixel(scene, batch, pixel as u32, sums)
        })
        .collect();
    let task_rays = match batch.counts_rays {
        true => batch.by_task(&Vec::from_iter(tallies.iter().map(|counts| counts.rays))),
        false => Vec::new(),
    };
    BatchResult {
        sums,
        counts: tallies.into_iter().fold(RayCounts::default(), |a, b| a + b),
        task_rays,
    }
}
