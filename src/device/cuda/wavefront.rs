//! The launch loop of `kernels/entry_cuda.cu`: wave after wave, until a batch's paths have ended.

use std::ptr::null_mut;
use std::sync::{Arc, RwLock};

use cudarc::driver::sys::{CUstream, CUstream_flags};

use super::Handle;
use super::checksum::Checksums;
use super::memory::{Allocator, Buffer, if_room};
use super::page_cache::PageCache;
use super::pool::StreamMemory;
use super::prefetch::PrefetchPacer;
use super::scene::GpuScene;
use crate::device::Monitor;
use crate::kernel::checksum;
use crate::layout::paging::{PILOT_STRIDE, PageUpdate};
use crate::layout::{
    BLOCK_THREADS, DATA_FEATURES, Pointer, RayCounts, RenderKernels, SUM_MARK_BYTE, Scene, Wave,
    WaveCounters, WordRange,
};
use crate::protocol::{Batch, BatchResult, Cause, Failure, Remedy};

/// The scene's checksums are summed again whenever a path has been traced for this many of its
/// words on the GPU, which keeps their cost below 1%.
const CHECKED_WORDS_PER_PATH: u64 = 2;

/// Renders batches in a stream of its own.
pub(super) struct Wavefront {
    stream: Handle<CUstream>,
    /// Its `sums` are followed by the pixels' counts of rays, if a batch asks for them.
    memory: StreamMemory,
    counters: Buffer,
    checksums: Checksums,
    /// Traced since the scene's checksums were last summed.
    unchecked_paths: u64,
    pacer: PrefetchPacer,
    /// It is read for each wave: see `Gpu::turn`.
    gpu_turn: Arc<RwLock<()>>,
}

impl Wave {
    /// With so many threads of each block counting the pages that they read.
    fn counted_by(&self, counting_threads: u32) -> Self {
        Self { scene: Scene { counting_threads, ..self.scene }, ..*self }
    }
}

impl Wavefront {
    pub fn new(
        memory: StreamMemory,
        allocator: &Allocator,
        gpu_turn: Arc<RwLock<()>>,
    ) -> Result<Self, Failure> {
        let mut stream = null_mut();
        // SAFETY: `stream` outlives the call.
        unsafe {
            driver!(cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32))
        }?;
        Ok(Self {
            stream: Handle(stream),
            memory,
            counters: allocator.array::<WaveCounters>(1)?,
            checksums: Checksums::new(allocator)?,
            unchecked_paths: 0,
            pacer: PrefetchPacer::new(),
            gpu_turn,
        })
    }

    /// In parts, if there is no room for all its sums.
    pub fn render(
        &mut self,
        scene: &GpuScene,
        batch: &Batch,
        monitor: &Monitor,
    ) -> Result<BatchResult, Failure> {
        let stream = self.stream.0;
        let pixel_bytes =
            (batch.sampling.channels as usize + usize::from(batch.counts_rays)) * size_of::<u64>();
        if_room(self.memory.sums.make_room(batch.pixel_count as usize * pixel_bytes))?;
        let mut result = BatchResult { sums: vec![0; batch.sum_count()], ..Default::default() };
        let (mut first_sum, mut pixel_rays) = (0, Vec::new());
        for part in batch.parts((self.memory.sums.byte_count() / pixel_bytes) as u32) {
            let counts = self.trace(scene, &part, monitor)?;
            let checksum = self.check(scene, &part, first_sum)?;
            result.counts = result.counts + counts;
            result.checksum = result.checksum.wrapping_add(checksum);
            self.memory.sums.read(0, &mut result.sums[first_sum..][..part.sum_count()], stream)?;
            first_sum += part.sum_count();
            if batch.counts_rays {
                let mut rays = vec![0; part.pixel_count as usize];
                self.memory.sums.read(part.sum_count(), &mut rays, stream)?;
                pixel_rays.append(&mut rays);
            }
        }
        if batch.counts_rays {
            result.task_rays = batch.by_task(&pixel_rays);
        }
        Ok(result)
    }

    /// Leaves the batch's sums on the GPU.
    fn trace(
        &mut self,
        scene: &GpuScene,
        batch: &Batch,
        monitor: &Monitor,
    ) -> Result<RayCounts, Failure> {
        let (stream, mut counts) = (self.stream.0, RayCounts::default());
        let mut turn = None;
        let mut wave = self.prepare(scene.layout, batch)?;
        let RenderKernels { generate, trace_paths, trace_data, dim_shadows, trace_shadows, .. } =
            &*scene.kernels;
        let has_data = scene.layout.features & DATA_FEATURES != 0;
        while (wave.path_count > 0 || wave.first_new_path < batch.path_count) && monitor.step() {
            wave.new_paths = (self.memory.capacity - wave.path_count)
                .min(batch.path_count - wave.first_new_path)
                .min(scene.pages.as_ref().map_or(u32::MAX, |_| self.pacer.most_new_paths()));
            wave.path_count += wave.new_paths;
            let blocks = wave.path_count.div_ceil(BLOCK_THREADS);
            // SAFETY: the pool has room for the wave's paths.
            unsafe { generate.launch_for_each(wave.new_paths, &wave, stream) }?;
            let pages = scene.pages.as_ref();
            let due = pages.filter(|_| self.pacer.is_due(&wave, self.memory.capacity));
            turn = due.map(|pages| turn.unwrap_or_else(|| pages.take_turn()));
            let update = due.map(|pages| self.prefetch(pages, &wave)).transpose()?;
            // Shading counts its reads in the same proportion as the pilot.
            let shade = &due.map_or(&scene.kernels, |pages| &pages.kernels).shade;
            let shaded = wave.counted_by(BLOCK_THREADS / PILOT_STRIDE);
            let _held = (self.gpu_turn.read(), pages.map(PageCache::hold));
            self.counters.fill_all(0, stream)?;
            // SAFETY: as above, and the layout points into checked segments, which the scene keeps.
            unsafe {
                trace_paths.launch(blocks.min(trace_paths.resident_blocks()), &wave, stream)?;
                has_data.then(|| trace_data.launch(blocks, &wave, stream)).transpose()?;
                shade.launch(blocks, &shaded, stream)?;
                has_data.then(|| dim_shadows.launch(blocks, &wave, stream)).transpose()?;
                trace_shadows.launch(blocks.min(trace_shadows.resident_blocks()), &wave, stream)?;
            }
            let WaveCounters { surviving_paths, shadow_rays, non_finite, .. } =
                self.counters.item(0, stream)?;
            if let Some((update, pages)) = update.zip(pages) {
                self.pacer.on_wave(&wave, surviving_paths, update, pages.slot_count());
            }
            let rays = u64::from(wave.path_count) + u64::from(shadow_rays);
            counts = counts + RayCounts { rays, non_finite, unused: 0 };
            wave.first_new_path += wave.new_paths;
            wave.path_count = surviving_paths.min(wave.path_count);
            std::mem::swap(&mut wave.paths, &mut wave.survivors);
        }
        Ok(counts)
    }

    /// Traces a pilot of the wave's rays, and brings in the pages that it reads.
    fn prefetch(&self, pages: &PageCache, wave: &Wave) -> Result<PageUpdate, Failure> {
        let (stream, kernel) = (self.stream.0, &pages.kernels.trace_pilot);
        let pilot = wave.counted_by(BLOCK_THREADS);
        let blocks = (wave.path_count / PILOT_STRIDE).div_ceil(BLOCK_THREADS);
        self.counters.fill_all(0, stream)?;
        let held = pages.hold();
        // SAFETY: as for the wave itself.
        unsafe {
            kernel.launch(blocks.min(kernel.resident_blocks()), &pilot, stream)?;
            driver!(cuStreamSynchronize(stream))?;
        }
        drop(held);
        pages.update(self.pacer.decay(), stream)
    }

    /// Checks the GPU's copy of the tasks and, if it is due, of the scene. Returns the checksum of
    /// the sums, which stand at `first_sum` in the result.
    fn check(&mut self, scene: &GpuScene, batch: &Batch, first_sum: usize) -> Result<u64, Failure> {
        let (stream, StreamMemory { sums, tasks, .. }) = (self.stream.0, &self.memory);
        let task_words: Vec<u64> = bytemuck::pod_collect_to_vec(&batch.tasks);
        let sums = WordRange { first_index: first_sum as u64, ..sums.words(batch.sum_count()) };
        let mut ranges = vec![sums, tasks.words(task_words.len())];
        let pages = scene.pages.as_ref();
        let _held = pages.map(PageCache::hold);
        let cached =
            pages.map(|it| it.checksum(stream).map(|sum| (it.words(), sum))).transpose()?;
        let (of_scene, expected): (Vec<_>, Vec<_>) =
            scene.resident_checksums().chain(cached).unzip();
        self.unchecked_paths += u64::from(batch.path_count);
        let is_scene_due = self.unchecked_paths * CHECKED_WORDS_PER_PATH
            >= of_scene.iter().map(|range| range.count).sum();
        if is_scene_due {
            self.unchecked_paths = 0;
            ranges.extend(of_scene);
        }
        // SAFETY: the buffers and the scene outlive the call.
        let found = unsafe { self.checksums.of(&scene.kernels.checksum, &ranges, stream) }?;
        if found[1] != checksum(&task_words, 0, 0) {
            return Err(Failure::corrupted("the GPU's copy of a lease"));
        }
        if is_scene_due && found[2..] != expected {
            let message = "the scene has changed in the GPU's memory; tell the administrators";
            return Err(Failure::new(Cause::WrongAnswer, Remedy::None, message));
        }
        Ok(found[0])
    }

    fn prepare(&mut self, scene: Scene, batch: &Batch) -> Result<Wave, Failure> {
        let pool = self.memory.wave();
        let (stream, StreamMemory { sums, tasks, .. }) = (self.stream.0, &mut self.memory);
        tasks.make_room(size_of_val(&*batch.tasks))?;
        tasks.write(&batch.tasks, stream)?;
        let sum_bytes = batch.sum_count() * size_of::<u64>();
        sums.fill(SUM_MARK_BYTE as u8, 0..sum_bytes, stream)?;
        let mut ray_counts = Pointer::default();
        if batch.counts_rays {
            let end = sum_bytes + batch.pixel_count as usize * size_of::<u64>();
            sums.fill(0, sum_bytes..end, stream)?;
            ray_counts = Pointer::new(sums.address + sum_bytes as u64);
        }
        Ok(Wave {
            sums: sums.pointer(),
            ray_counts,
            tasks: tasks.pointer(),
            counters: self.counters.pointer(),
            task_count: batch.tasks.len() as u32,
            sampling: batch.sampling,
            scene,
            ..pool
        })
    }
}
