//! The launch loop of `kernels/entry_cuda.cu`: wave after wave, until a batch's paths have ended.

use std::ptr::null_mut;

use cudarc::driver::sys::{CUstream, CUstream_flags};

use super::Handle;
use super::checksum::Checksums;
use super::memory::Buffer;
use super::scene::GpuScene;
use crate::device::Monitor;
use crate::kernel::checksum;
use crate::layout::{
    BLOCK_THREADS, GpuKernels, KernelTask, Paths, Pointer, RayCounts, SUM_MARK_BYTE, Scene,
    ShadowRays, Wave, WaveCounters,
};
use crate::protocol::{Batch, BatchResult, Cause, Failure, Remedy};

/// The scene's checksums are summed again whenever a path has been traced for this many of its
/// bytes, which keeps their cost below 1%.
const CHECKED_BYTES_PER_PATH: u64 = 16;

/// Divides a pool's memory into arrays that have an item for each path.
struct PoolLayout {
    next: u64,
    paths: u32,
}

impl PoolLayout {
    fn array<T>(&mut self) -> Pointer<T> {
        let start = self.next;
        self.next += size_of::<T>() as u64 * u64::from(self.paths);
        Pointer::new(start)
    }

    fn paths(&mut self) -> Paths {
        Paths {
            origins: self.array(),
            directions: self.array(),
            throughputs: self.array(),
            contexts: self.array(),
            media: self.array(),
        }
    }

    /// With only the pool's arrays set.
    fn wave(&mut self) -> Wave {
        Wave {
            paths: self.paths(),
            survivors: self.paths(),
            shadows: ShadowRays {
                origins: self.array(),
                to_lights: self.array(),
                radiances: self.array(),
            },
            hits: self.array(),
            ..Default::default()
        }
    }
}

pub(super) fn bytes_per_path() -> usize {
    let mut layout = PoolLayout { next: 0, paths: 1 };
    layout.wave();
    layout.next as usize
}

/// A pool of paths, with a stream of its own.
pub(super) struct Wavefront {
    stream: Handle<CUstream>,
    capacity: u32,
    pool: Buffer,
    counters: Buffer,
    tasks: Buffer,
    sums: Buffer,
    ray_counts: Buffer,
    checksums: Checksums,
    /// Traced since the scene's checksums were last summed.
    unchecked_paths: u64,
}

impl Wavefront {
    pub fn new(paths: usize) -> Result<Self, Failure> {
        let capacity = paths.next_multiple_of(BLOCK_THREADS as usize);
        let mut stream = null_mut();
        // SAFETY: `stream` outlives the call.
        unsafe {
            driver!(cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32))
        }?;
        Ok(Self {
            stream: Handle(stream),
            capacity: capacity as u32,
            pool: Buffer::new(capacity * bytes_per_path())?,
            counters: Buffer::new(size_of::<WaveCounters>())?,
            // Enough for most leases: growing a buffer stalls the whole GPU.
            tasks: Buffer::new(4096 * size_of::<KernelTask>())?,
            sums: Buffer::new(capacity * 3)?,
            ray_counts: Buffer::new(size_of::<u64>())?,
            checksums: Checksums::new()?,
            unchecked_paths: 0,
        })
    }

    pub fn render(
        &mut self,
        scene: &GpuScene,
        batch: &Batch,
        monitor: &Monitor,
    ) -> Result<BatchResult, Failure> {
        let stream = self.stream.0;
        let mut wave = self.prepare(scene.layout(), batch)?;
        let mut counts = RayCounts::default();
        while (wave.path_count > 0 || wave.first_new_path < batch.path_count) && monitor.step() {
            wave.new_paths =
                (self.capacity - wave.path_count).min(batch.path_count - wave.first_new_path);
            wave.path_count += wave.new_paths;
            let GpuKernels { generate, trace_paths, shade, trace_shadows, .. } =
                &scene.program().kernels;
            let blocks = wave.path_count.div_ceil(BLOCK_THREADS);
            self.counters.fill(0, size_of::<WaveCounters>(), stream)?;
            // SAFETY: the layout points into copies of checked segments, which the scene keeps, and
            // the pool has room for the wave's paths.
            unsafe {
                generate.launch(wave.new_paths.div_ceil(BLOCK_THREADS), &wave, stream)?;
                trace_paths.launch(blocks.min(trace_paths.resident_blocks()), &wave, stream)?;
                shade.launch(blocks, &wave, stream)?;
                trace_shadows.launch(blocks.min(trace_shadows.resident_blocks()), &wave, stream)?;
            }
            let mut counters = [WaveCounters::default()];
            self.counters.read(&mut counters, stream)?;
            let [WaveCounters { surviving_paths, shadow_rays, non_finite, .. }] = counters;
            counts = counts
                + RayCounts {
                    rays: u64::from(wave.path_count) + u64::from(shadow_rays),
                    non_finite,
                    unused: 0,
                };
            wave.first_new_path += wave.new_paths;
            wave.path_count = surviving_paths.min(wave.path_count);
            std::mem::swap(&mut wave.paths, &mut wave.survivors);
        }
        let checksum = self.check(scene, batch)?;
        let sums = vec![0; batch.sum_count()];
        let mut result = BatchResult { sums, checksum, counts, task_rays: Vec::new() };
        self.sums.read(&mut result.sums, stream)?;
        if batch.counts_rays {
            let mut counts = vec![0; batch.pixel_count as usize];
            self.ray_counts.read(&mut counts, stream)?;
            result.task_rays = batch.by_task(&counts);
        }
        Ok(result)
    }

    /// Checks the GPU's copy of the tasks and, if it is due, of the scene. Returns the checksum of
    /// the sums.
    fn check(&mut self, scene: &GpuScene, batch: &Batch) -> Result<u64, Failure> {
        let tasks: Vec<u64> = bytemuck::pod_collect_to_vec(&batch.tasks);
        let mut ranges = vec![self.sums.words(batch.sum_count()), self.tasks.words(tasks.len())];
        self.unchecked_paths += u64::from(batch.path_count);
        let is_scene_due = self.unchecked_paths * CHECKED_BYTES_PER_PATH >= scene.byte_count();
        if is_scene_due {
            self.unchecked_paths = 0;
            ranges.extend(scene.ranges());
        }
        // SAFETY: the buffers and the scene outlive the call.
        let found = unsafe { self.checksums.of(scene.program(), &ranges, self.stream.0) }?;
        if found[1] != checksum(&tasks, 0, 0) {
            return Err(Failure::corrupted("the GPU's copy of a lease"));
        }
        if is_scene_due && found[2..] != scene.checksums() {
            let message = "the scene has changed in the GPU's memory; tell the administrators";
            return Err(Failure::new(Cause::WrongAnswer, Remedy::None, message));
        }
        Ok(found[0])
    }

    fn prepare(&mut self, scene: Scene, batch: &Batch) -> Result<Wave, Failure> {
        let stream = self.stream.0;
        self.tasks.make_room(size_of_val(&*batch.tasks))?;
        self.tasks.write(&batch.tasks, stream)?;
        let clear = |buffer: &mut Buffer, byte: u8, words: usize| {
            buffer.make_room(words * size_of::<u64>())?;
            buffer
                .fill(byte, words * size_of::<u64>(), stream)
                .map(|()| Pointer::new(buffer.address))
        };
        Ok(Wave {
            sums: clear(&mut self.sums, SUM_MARK_BYTE as u8, batch.sum_count())?,
            ray_counts: match batch.counts_rays {
                true => clear(&mut self.ray_counts, 0, batch.pixel_count as usize)?,
                false => Pointer::default(),
            },
            tasks: Pointer::new(self.tasks.address),
            counters: Pointer::new(self.counters.address),
            task_count: batch.tasks.len() as u32,
            scene,
            sampling: batch.sampling,
            ..PoolLayout { next: self.pool.address, paths: self.capacity }.wave()
        })
    }
}
