//! The launch loop of `kernels/entry_cuda.cu`: wave after wave, until a batch's paths have ended.

use std::ffi::CString;
use std::ptr::null_mut;

use cudarc::driver::sys::{CUfunction, CUstream, CUstream_flags};

use super::Handle;
use super::memory::Buffer;
use crate::device::Monitor;
use crate::layout::{
    BLOCK_THREADS, GpuKernels, KernelTask, Paths, Pointer, RayCounts, Scene, ShadowRays, Wave,
    WaveCounters,
};
use crate::protocol::{Batch, BatchResult, Failure};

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

struct Kernel {
    function: Handle<CUfunction>,
    /// As many blocks as the GPU holds at once.
    resident_blocks: u32,
}

/// The kernels, compiled for one set of features.
pub(super) struct Program(GpuKernels<Kernel>);

impl Program {
    /// It lasts as long as the context.
    pub fn load(cubin: &[u8], multiprocessors: u32) -> Result<Self, Failure> {
        let mut module = null_mut();
        // SAFETY: NVRTC made the cubin, and a cached one has passed its checksum.
        unsafe { driver!(cuModuleLoadData(&mut module, cubin.as_ptr().cast())) }?;
        let kernel = |name: &str| {
            let name = CString::new(name).expect("it is an identifier");
            let (mut function, mut blocks) = (null_mut(), 0);
            // SAFETY: the module is loaded, and the locals outlive the calls.
            unsafe {
                driver!(cuModuleGetFunction(&mut function, module, name.as_ptr()))?;
                driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut blocks,
                    function,
                    BLOCK_THREADS as i32,
                    0
                ))?;
            }
            Ok(Kernel {
                function: Handle(function),
                resident_blocks: blocks.max(1) as u32 * multiprocessors,
            })
        };
        GpuKernels::find(kernel).map(Self)
    }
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
        })
    }

    /// # Safety
    /// `scene` must point to a checked scene in this GPU's memory, whose features `program` has.
    pub unsafe fn render(
        &mut self,
        program: &Program,
        scene: Scene,
        batch: &Batch,
        monitor: &Monitor,
    ) -> Result<BatchResult, Failure> {
        let stream = self.stream.0;
        let mut wave = self.prepare(scene, batch)?;
        let mut counts = RayCounts::default();
        while (wave.path_count > 0 || wave.first_new_path < batch.path_count) && monitor.step() {
            wave.new_paths =
                (self.capacity - wave.path_count).min(batch.path_count - wave.first_new_path);
            wave.path_count += wave.new_paths;
            let GpuKernels { generate, trace_paths, shade, trace_shadows } = &program.0;
            let blocks = wave.path_count.div_ceil(BLOCK_THREADS);
            self.counters.fill(0, size_of::<WaveCounters>(), stream)?;
            self.launch(generate, wave.new_paths.div_ceil(BLOCK_THREADS), &wave)?;
            self.launch(trace_paths, blocks.min(trace_paths.resident_blocks), &wave)?;
            self.launch(shade, blocks, &wave)?;
            self.launch(trace_shadows, blocks.min(trace_shadows.resident_blocks), &wave)?;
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
        let mut result =
            BatchResult { sums: vec![0; batch.sum_count()], counts, task_rays: Vec::new() };
        self.sums.read(&mut result.sums, stream)?;
        if batch.counts_rays {
            let mut counts = vec![0; batch.pixel_count as usize];
            self.ray_counts.read(&mut counts, stream)?;
            result.task_rays = batch.by_task(&counts);
        }
        Ok(result)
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
            sums: clear(&mut self.sums, BatchResult::MARK as u8, batch.sum_count())?,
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

    fn launch(&self, kernel: &Kernel, blocks: u32, wave: &Wave) -> Result<(), Failure> {
        if blocks == 0 {
            return Ok(());
        }
        let mut arguments = [std::ptr::from_ref(wave).cast_mut().cast()];
        let (function, stream) = (kernel.function.0, self.stream.0);
        // SAFETY: every kernel takes one `Wave`, which is copied before the call returns, and whose
        // arrays have room for its counts.
        unsafe {
            driver!(cuLaunchKernel(
                function,
                blocks,
                1,
                1,
                BLOCK_THREADS,
                1,
                1,
                0,
                stream,
                arguments.as_mut_ptr(),
                null_mut()
            ))
        }
    }
}
