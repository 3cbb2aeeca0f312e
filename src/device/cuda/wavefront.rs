//! The launch loop of `kernels/entry_cuda.cu`: wave after wave, until a batch's paths have ended.

use std::ffi::CStr;
use std::ptr::null_mut;

use cudarc::driver::sys::{CUfunction, CUstream, CUstream_flags};

use super::Handle;
use super::memory::Buffer;
use crate::device::Pulse;
use crate::kernel::{RayCounts, SceneView};
use crate::layout::{KernelTask, Sampling, WaveCounters};
use crate::protocol::{Batch, BatchResult, Failure};

const BLOCK: u32 = 128;
/// The bytes that a path has in each array of `Paths` and of `ShadowRays`, and in `hits`.
const PATH_FIELDS: [usize; 5] = [16, 16, 16, 8, 4];
const SHADOW_FIELDS: [usize; 3] = [16, 16, 8];
const HIT_BYTES: usize = 4;
pub(super) const BYTES_PER_PATH: usize = 2 * 60 + 40 + HIT_BYTES;

#[repr(C)]
struct Wave<'a> {
    paths: [u64; 5],
    survivors: [u64; 5],
    shadows: [u64; 3],
    hits: u64,
    sums: u64,
    ray_counts: u64,
    tasks: u64,
    counters: u64,
    task_count: u32,
    path_count: u32,
    new_paths: u32,
    first_new_path: u32,
    scene: SceneView<'a>,
    sampling: Sampling,
}

struct Kernel {
    function: Handle<CUfunction>,
    /// As many blocks as the GPU holds at once.
    resident_blocks: u32,
}

pub(super) struct Program {
    generate: Kernel,
    trace_paths: Kernel,
    shade: Kernel,
    trace_shadows: Kernel,
}

impl Program {
    /// It lasts as long as the context.
    pub fn load(cubin: &[u8], multiprocessors: u32) -> Result<Self, Failure> {
        let mut module = null_mut();
        // SAFETY: NVRTC made the cubin, and a cached one has passed its checksum.
        unsafe { driver!(cuModuleLoadData(&mut module, cubin.as_ptr().cast())) }?;
        let kernel = |name: &CStr| {
            let (mut function, mut blocks) = (null_mut(), 0);
            // SAFETY: the module is loaded, and the locals outlive the calls.
            unsafe {
                driver!(cuModuleGetFunction(&mut function, module, name.as_ptr()))?;
                driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut blocks,
                    function,
                    BLOCK as i32,
                    0
                ))?;
            }
            Ok(Kernel {
                function: Handle(function),
                resident_blocks: blocks.max(1) as u32 * multiprocessors,
            })
        };
        Ok(Self {
            generate: kernel(c"generate")?,
            trace_paths: kernel(c"trace_paths")?,
            shade: kernel(c"shade")?,
            trace_shadows: kernel(c"trace_shadows")?,
        })
    }
}

/// A pool of paths, with a stream of its own.
pub(super) struct Wavefront<'a> {
    program: &'a Program,
    scene: SceneView<'a>,
    stream: Handle<CUstream>,
    capacity: u32,
    pool: Buffer,
    counters: Buffer,
    tasks: Buffer,
    sums: Buffer,
    ray_counts: Buffer,
}

impl<'a> Wavefront<'a> {
    pub fn new(program: &'a Program, scene: SceneView<'a>, paths: usize) -> Result<Self, Failure> {
        let capacity = paths.next_multiple_of(BLOCK as usize);
        let mut stream = null_mut();
        // SAFETY: `stream` outlives the call.
        unsafe {
            driver!(cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32))
        }?;
        Ok(Self {
            program,
            scene,
            stream: Handle(stream),
            capacity: capacity as u32,
            pool: Buffer::new(capacity * BYTES_PER_PATH)?,
            counters: Buffer::new(size_of::<WaveCounters>())?,
            // Enough for most leases: growing a buffer stalls the whole GPU.
            tasks: Buffer::new(4096 * size_of::<KernelTask>())?,
            sums: Buffer::new(capacity * 3)?,
            ray_counts: Buffer::new(size_of::<u64>())?,
        })
    }

    pub fn render(&mut self, batch: &Batch, pulse: &Pulse) -> Result<BatchResult, Failure> {
        let stream = self.stream.0;
        let mut wave = self.prepare(batch)?;
        let mut counts = RayCounts::default();
        while wave.path_count > 0 || wave.first_new_path < batch.path_count {
            wave.new_paths =
                (self.capacity - wave.path_count).min(batch.path_count - wave.first_new_path);
            wave.path_count += wave.new_paths;
            let Program { generate, trace_paths, shade, trace_shadows } = self.program;
            let blocks = wave.path_count.div_ceil(BLOCK);
            self.counters.fill(0, size_of::<WaveCounters>(), stream)?;
            self.launch(generate, wave.new_paths.div_ceil(BLOCK), &wave)?;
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
                };
            wave.first_new_path += wave.new_paths;
            wave.path_count = surviving_paths.min(wave.path_count);
            std::mem::swap(&mut wave.paths, &mut wave.survivors);
            pulse.beat();
        }
        let mut block =
            BatchResult { sums: vec![0; batch.sum_count()], counts, task_rays: Vec::new() };
        self.sums.read(&mut block.sums, stream)?;
        if batch.counts_rays {
            let mut counts = vec![0; batch.pixel_count as usize];
            self.ray_counts.read(&mut counts, stream)?;
            block.task_rays = batch.by_task(&counts);
        }
        Ok(block)
    }

    fn prepare(&mut self, batch: &Batch) -> Result<Wave<'a>, Failure> {
        let stream = self.stream.0;
        self.tasks.make_room(size_of_val(&*batch.tasks))?;
        self.tasks.write(&batch.tasks, stream)?;
        let clear = |buffer: &mut Buffer, byte: u8, words: usize| {
            buffer.make_room(words * size_of::<u64>())?;
            buffer.fill(byte, words * size_of::<u64>(), stream).map(|()| buffer.address)
        };
        let mut next = self.pool.address;
        let mut array = |bytes: usize| {
            let start = next;
            next += bytes as u64 * u64::from(self.capacity);
            start
        };
        Ok(Wave {
            paths: PATH_FIELDS.map(&mut array),
            survivors: PATH_FIELDS.map(&mut array),
            shadows: SHADOW_FIELDS.map(&mut array),
            hits: array(HIT_BYTES),
            sums: clear(&mut self.sums, BatchResult::MARK as u8, batch.sum_count())?,
            ray_counts: if batch.counts_rays {
                clear(&mut self.ray_counts, 0, batch.pixel_count as usize)?
            } else {
                0
            },
            tasks: self.tasks.address,
            counters: self.counters.address,
            task_count: batch.tasks.len() as u32,
            path_count: 0,
            new_paths: 0,
            first_new_path: 0,
            scene: self.scene,
            sampling: batch.sampling,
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
                BLOCK,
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
