//! The launch loop of `kernels/entry_cuda.cu`: wave after wave, until all paths have ended.

use std::ptr::null_mut;
use std::sync::{Arc, RwLock};

use cudarc::driver::sys::{CUcontext, CUevent, CUevent_flags, CUstream, CUstream_flags};

use super::Handle;
use super::memory::{Allocator, Buffer};
use super::page_cache::PageCache;
use super::prefetch::PrefetchPacer;
use super::program::Function;
use super::scene::GpuScene;
use crate::device::Monitor;
use crate::layout::guide::Guides;
use crate::layout::paging::{PILOT_STRIDE, PageUpdate};
use crate::layout::{
    BLOCK_THREADS, DATA_FEATURES, RayCounts, RenderKernels, SHADE_THREADS, SORTED_PATHS, Scene,
    Wave, WaveCounters,
};
use crate::protocol::Failure;

/// Once so few paths are left and none is to come, so many waves are launched at once. The GPU
/// would otherwise wait for the host as long as each of them takes.
const MOST_DRAINING_PATHS: u32 = 2 << 20;
const DRAINING_WAVES: usize = 9;

/// Traces paths in streams of its own.
pub(super) struct Wavefront {
    context: Handle<CUcontext>,
    stream: Handle<CUstream>,
    /// A wave's shadow rays are traced there, beside the next wave's paths. In a small wave, each
    /// kernel mostly waits for its slowest ray.
    shadow_stream: Handle<CUstream>,
    event: Handle<CUevent>,
    counters: Buffer,
    pacer: PrefetchPacer,
    /// It is read for each wave: see `Gpu::turn`.
    gpu_turn: Arc<RwLock<()>>,
}

impl Wave {
    /// The one that comes so many `waves` later, if no path is added. Each has its own counters.
    fn ahead(&self, waves: usize) -> Self {
        let Some(last) = waves.checked_sub(1) else { return *self };
        let (paths, survivors) = if waves % 2 == 1 {
            (self.survivors, self.paths)
        } else {
            (self.paths, self.survivors)
        };
        let [counters, last_counters] = [waves, last].map(|index| self.counters.offset(index));
        Self { paths, survivors, counters, last_counters, new_paths: 0, ..*self }
    }

    /// With so many threads of each block counting the pages that they read.
    fn counted_by(&self, counting_threads: u32) -> Self {
        Self { scene: Scene { counting_threads, ..self.scene }, ..*self }
    }
}

impl Wavefront {
    pub fn new(
        context: Handle<CUcontext>,
        allocator: &Allocator,
        gpu_turn: Arc<RwLock<()>>,
    ) -> Result<Self, Failure> {
        let (mut streams, mut event) = ([null_mut(); 2], null_mut());
        // SAFETY: the locals outlive the calls.
        unsafe {
            for stream in &mut streams {
                driver!(cuStreamCreate(stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
            }
            driver!(cuEventCreate(&mut event, CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
        }
        let [stream, shadow_stream] = streams.map(Handle);
        Ok(Self {
            stream,
            shadow_stream,
            event: Handle(event),
            context,
            counters: allocator.array::<WaveCounters>(DRAINING_WAVES)?,
            pacer: PrefetchPacer::new(),
            gpu_turn,
        })
    }

    /// Returns its stream, for the calling thread.
    pub fn enter(&self) -> Result<CUstream, Failure> {
        // SAFETY: the GPU keeps the context, and outlives its streams.
        unsafe { driver!(cuCtxSetCurrent(self.context.0)) }.map(|()| self.stream.0)
    }

    /// Traces so many `paths` from `wave` on, whose pool has this `capacity`.
    pub fn trace(
        &mut self,
        scene: &GpuScene,
        wave: Wave,
        capacity: u32,
        paths: u32,
        monitor: &Monitor,
    ) -> Result<RayCounts, Failure> {
        let (stream, mut counts) = (self.stream.0, RayCounts::default());
        let mut turn = None;
        let mut wave = Wave { scene: scene.layout, counters: self.counters.pointer(), ..wave };
        let pages = scene.pages.as_ref();
        while (wave.path_count > 0 || wave.first_new_path < paths) && monitor.step() {
            wave.new_paths = (capacity - wave.path_count)
                .min(paths - wave.first_new_path)
                .min(pages.map_or(u32::MAX, |_| self.pacer.most_new_paths()));
            wave.path_count += wave.new_paths;
            // SAFETY: the pool has room for the wave's paths.
            unsafe { scene.kernels.generate.launch_for_each(wave.new_paths, &wave, stream) }?;
            let due = pages.filter(|_| self.pacer.is_due(&wave, capacity));
            turn = due.map(|pages| turn.unwrap_or_else(|| pages.take_turn()));
            let update = due.map(|pages| self.prefetch(pages, &wave)).transpose()?;
            let is_draining = wave.first_new_path + wave.new_paths == paths
                && wave.path_count <= MOST_DRAINING_PATHS
                && pages.is_none();
            let waves = if is_draining { DRAINING_WAVES } else { 1 };
            let mut counters = [WaveCounters::default(); DRAINING_WAVES];
            let _held = (self.gpu_turn.read(), pages.map(PageCache::hold));
            self.counters.fill_all(0, stream)?;
            for index in 0..waves {
                let shading = due.map_or(&scene.kernels, |pages| &pages.kernels);
                self.launch(&scene.kernels, shading, &wave.ahead(index))?;
            }
            self.make_wait(stream, self.shadow_stream.0)?;
            self.counters.read(0, &mut counters[..waves], stream)?;
            if let Some((update, pages)) = update.zip(pages) {
                self.pacer.on_wave(&wave, counters[0].surviving_paths, update, pages.slot_count());
            }
            wave.first_new_path += wave.new_paths;
            for &WaveCounters { surviving_paths, shadow_rays, non_finite, .. } in &counters[..waves]
            {
                let rays = u64::from(wave.path_count) + u64::from(shadow_rays);
                counts = counts + RayCounts { rays, non_finite, unused: 0 };
                wave.path_count = surviving_paths.min(wave.path_count);
                std::mem::swap(&mut wave.paths, &mut wave.survivors);
            }
        }
        Ok(counts)
    }

    /// What is next put into `stream` waits for all that is now in `other`.
    fn make_wait(&self, stream: CUstream, other: CUstream) -> Result<(), Failure> {
        // SAFETY: the streams and the event last as long as the context.
        unsafe {
            driver!(cuEventRecord(self.event.0, other))?;
            driver!(cuStreamWaitEvent(stream, self.event.0, 0))
        }
    }

    /// Takes the wave's paths one bounce further.
    fn launch(
        &self,
        kernels: &RenderKernels<Function>,
        shading: &RenderKernels<Function>,
        wave: &Wave,
    ) -> Result<(), Failure> {
        let RenderKernels {
            trace_paths, trace_data, sort_hits, dim_shadows, trace_shadows, ..
        } = kernels;
        let (stream, shadow_stream) = (self.stream.0, self.shadow_stream.0);
        let [blocks, sort_blocks, shade_blocks] =
            [BLOCK_THREADS, SORTED_PATHS, SHADE_THREADS].map(|it| wave.path_count.div_ceil(it));
        let has_data = wave.scene.features & DATA_FEATURES != 0;
        let shade =
            if wave.guides == Guides::default() { &shading.shade } else { &shading.shade_guided };
        // Shading counts its reads in the same proportion as the pilot.
        let shaded = wave.counted_by(SHADE_THREADS / PILOT_STRIDE);
        // SAFETY: the pool has room for the wave's paths, and the layout points into checked
        // segments, which the scene keeps.
        unsafe {
            trace_paths.launch(blocks.min(trace_paths.resident_blocks()), wave, stream)?;
            has_data.then(|| trace_data.launch(blocks, wave, stream)).transpose()?;
            sort_hits.launch_blocks(sort_blocks, SHADE_THREADS, wave, stream)?;
            // Shading overwrites the last wave's shadow rays.
            self.make_wait(stream, shadow_stream)?;
            shade.launch_blocks(shade_blocks, SHADE_THREADS, &shaded, stream)?;
            self.make_wait(shadow_stream, stream)?;
            has_data.then(|| dim_shadows.launch(blocks, wave, shadow_stream)).transpose()?;
            trace_shadows.launch(blocks.min(trace_shadows.resident_blocks()), wave, shadow_stream)
        }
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
}
