//! The memory that a GPU's streams keep their paths and sums in.

use super::GPU_STREAMS;
use super::memory::{Allocator, Buffer};
use crate::layout::{
    BLOCK_THREADS, KernelTask, Paths, Pointer, SECTION_ALIGNMENT, ShadowRays, Wave,
};
use crate::protocol::{Cause, Failure};

/// A stream's sums start out with this many bytes for each path, up to what most leases need, since
/// growing a buffer stalls the whole GPU.
const SUM_BYTES_PER_PATH: usize = 12;
const MOST_SUM_BYTES: usize = 25 << 20;
/// A lease's tasks, and those that are added to check it.
const TASK_BYTES: usize = (4096 + 64) * size_of::<KernelTask>();
/// A stream's counters and checksums.
const SMALL_BYTES: usize = 1024;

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
            importances: self.array(),
        }
    }

    /// With only the pool's arrays set.
    fn wave(&mut self) -> Wave {
        Wave {
            paths: self.paths(),
            survivors: self.paths(),
            path_bases: self.array(),
            shadows: ShadowRays {
                origins: self.array(),
                to_lights: self.array(),
                bases: self.array(),
                radiances: self.array(),
                media: self.array(),
            },
            hits: self.array::<[u32; 2]>().cast(),
            shading_order: self.array(),
            ..Default::default()
        }
    }
}

fn bytes_per_path() -> usize {
    let mut layout = PoolLayout { next: 0, paths: 1 };
    layout.wave();
    layout.next as usize
}

pub(super) struct StreamMemory {
    pub pool: Buffer,
    pub tasks: Buffer,
    pub sums: Buffer,
}

/// Room for paths.
pub(super) struct Pool {
    pub capacity: u32,
    /// With only the pool's arrays set.
    pub wave: Wave,
    /// The address of the paths' extra bytes.
    pub extra: u64,
}

impl StreamMemory {
    /// After its first `taken` bytes, for paths that each need `extra` bytes more.
    pub fn rest_of_pool(&self, taken: usize, extra: usize) -> Pool {
        let taken = taken.next_multiple_of(SECTION_ALIGNMENT as usize);
        let paths = self.pool.byte_count().saturating_sub(taken) / (bytes_per_path() + extra);
        let capacity = paths as u32 / BLOCK_THREADS * BLOCK_THREADS;
        assert!(capacity > 0, "the least pool has room beside the largest guides");
        let mut layout = PoolLayout { next: self.pool.address + taken as u64, paths: capacity };
        Pool { capacity, wave: layout.wave(), extra: layout.next }
    }
}

/// How many paths each stream's pool holds.
#[derive(Clone, Copy)]
pub(super) struct PoolSize(usize);

impl PoolSize {
    /// It also holds the largest guides, or a round of training.
    pub const LEAST: Self = Self(7 << 13);

    /// The largest with which all streams take `bytes`, or the least.
    pub fn within(bytes: usize, most_paths: usize) -> Self {
        let for_paths = (bytes / GPU_STREAMS).saturating_sub(TASK_BYTES + SMALL_BYTES);
        Self::of((for_paths / (bytes_per_path() + SUM_BYTES_PER_PATH)).min(most_paths))
    }

    fn of(paths: usize) -> Self {
        Self((paths - paths % BLOCK_THREADS as usize).max(Self::LEAST.0))
    }

    fn sum_bytes(self) -> usize {
        (self.0 * SUM_BYTES_PER_PATH).min(MOST_SUM_BYTES)
    }

    /// Of all streams.
    pub fn byte_count(self) -> usize {
        GPU_STREAMS * (self.0 * bytes_per_path() + self.sum_bytes() + TASK_BYTES + SMALL_BYTES)
    }

    /// For each stream. The pools shrink if another process has taken the memory meanwhile.
    pub fn allocate(self, allocator: &Allocator) -> Result<Vec<StreamMemory>, Failure> {
        let stream = |_| {
            Ok(StreamMemory {
                pool: allocator.bytes(self.0 * bytes_per_path())?,
                tasks: allocator.bytes(TASK_BYTES)?,
                sums: allocator.bytes(self.sum_bytes())?,
            })
        };
        match (0..GPU_STREAMS).map(stream).collect() {
            Err(Failure { cause: Cause::OutOfMemory, .. }) if self.0 > Self::LEAST.0 => {
                Self::of(self.0 / 2).allocate(allocator)
            }
            streams => streams,
        }
    }
}
