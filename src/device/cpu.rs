//! Renders on the processor's cores.

use std::ops::Add;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::{Device, DeviceSpec, Monitor, Part, SceneFlip, Stream};
use crate::compile::CompiledScene;
use crate::guide::{Round, TrainingSums};
use crate::kernel;
use crate::layout::{KernelTask, RayCounts, SUM_MARK};
use crate::protocol::{BatchResult, Failure};

/// A thread renders a *run* of a task's pixels at a time. Long ones keep its wave of paths full, and
/// short ones let the threads end together.
const MOST_RUN_PATHS: u32 = 8192;
const RUNS_PER_THREAD: u32 = 16;

pub(super) struct Cpu(pub Arc<ThreadPool>);

impl Device for Cpu {
    type Scene = CompiledScene;

    fn load(
        &mut self,
        scene: &CompiledScene,
        flip: SceneFlip,
        _: bool,
    ) -> Result<CompiledScene, Failure> {
        let is_whole = |segment| flip.apply(segment).is_ok_and(|it| it.matches_checksum());
        match self.0.install(|| scene.segments().iter().all(is_whole)) {
            true => Ok(scene.clone()),
            false => Err(Failure::corrupted("the device's copy of the scene")),
        }
    }

    fn streams(&mut self) -> Result<Vec<Box<dyn Stream<CompiledScene>>>, Failure> {
        Ok(vec![Box::new(CpuStream(Some(self.0.clone())))])
    }
}

pub(super) fn name() -> String {
    let about = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = about.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    name.map(|name| name.1.trim()).filter(|&name| name != "unknown").unwrap_or("CPU").into()
}

pub(super) fn thread_pool(spec: &DeviceSpec) -> Result<ThreadPool, ThreadPoolBuildError> {
    let mut processors = CpuSet::new();
    spec.processors.iter().for_each(|&processor| processors.set(processor));
    let pool = ThreadPoolBuilder::new().num_threads(spec.threads as usize);
    pool.start_handler(move |_| _ = sched_setaffinity(None, &processors)).build()
}

/// Without a pool of its own, it uses the current one.
pub(super) struct CpuStream(pub Option<Arc<ThreadPool>>);

impl CpuStream {
    fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

impl Stream<CompiledScene> for CpuStream {
    fn render(
        &mut self,
        scene: &CompiledScene,
        Part { batch, stages, first_sum }: Part,
        result: &mut BatchResult,
        monitor: &Monitor,
    ) -> Result<(), Failure> {
        let (sums, guides) = (&mut result.sums[first_sum..][..batch.sum_count()], stages.on_host());
        sums.fill(SUM_MARK);
        let channels = batch.sampling.channels as usize;
        let of_task = |(task, sums): (&KernelTask, &mut [u64])| {
            let paths = batch.path_count / (RUNS_PER_THREAD * rayon::current_num_threads() as u32);
            let run = paths.clamp(1, MOST_RUN_PATHS).div_ceil(task.paths_per_pixel);
            let render = |(number, sums): (usize, &mut [u64])| {
                let first = task.first_pixel + number as u32 * run;
                let pixels = first..first + (sums.len() / channels) as u32;
                match monitor.step() {
                    true => kernel::render_pixels(scene.on_host(), batch, &guides, pixels, sums),
                    false => RayCounts::default(),
                }
            };
            let runs = sums.par_chunks_mut(run as usize * channels).enumerate().with_max_len(1);
            runs.map(render).reduce(RayCounts::default, Add::add)
        };
        let mut rest = &mut *sums;
        let tasks = Vec::from_iter(batch.tasks.iter().map(|task| {
            let own = rest.split_off_mut(..task.pixel_count as usize * channels);
            (task, own.expect("the sums are the batch's"))
        }));
        let counts: Vec<RayCounts> =
            self.install(|| tasks.into_par_iter().with_max_len(1).map(of_task).collect());
        if batch.counts_rays {
            result.task_rays.extend(counts.iter().map(|task| task.rays));
        }
        result.checksum = result.checksum.wrapping_add(kernel::checksum(sums, first_sum, 0));
        result.counts = counts.into_iter().fold(result.counts, Add::add);
        Ok(())
    }

    /// Each thread has sums of its own.
    fn train(
        &mut self,
        scene: &CompiledScene,
        round: &Round,
        monitor: &Monitor,
    ) -> Result<TrainingSums, Failure> {
        const RUN: u32 = 512;
        let (next, count) = (AtomicU32::new(0), round.training.count);
        let of_thread = |_| {
            let mut sums = TrainingSums::new(round.guide.cell_count(), 1);
            while let first = next.fetch_add(RUN, Ordering::Relaxed)
                && first < count
                && monitor.step()
            {
                kernel::train(scene.on_host(), round, first..count.min(first + RUN), &mut sums);
            }
            sums
        };
        let all = || {
            (0..rayon::current_num_threads())
                .into_par_iter()
                .map(of_thread)
                .reduce_with(TrainingSums::merge)
        };
        Ok(self.install(all).expect("a pool has a thread"))
    }
}
