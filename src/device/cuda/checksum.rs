//! Sums checksums of the GPU's memory on the GPU itself.

use cudarc::driver::sys::CUstream;

use super::memory::Buffer;
use super::program::Program;
use crate::layout::{BLOCK_THREADS, ChecksumRange, Pointer};
use crate::protocol::Failure;

const MOST_RANGES: usize = 16;

/// Some words on the GPU.
#[derive(Clone, Copy)]
pub(super) struct WordRange {
    pub address: u64,
    pub count: u64,
}

/// Holds the sums on the GPU.
pub(super) struct Checksums(Buffer);

impl Checksums {
    pub fn new() -> Result<Self, Failure> {
        Buffer::new(MOST_RANGES * size_of::<u64>()).map(Self)
    }

    /// Of each range, after all that is in `stream`.
    ///
    /// # Safety
    /// The ranges must be allocated.
    pub unsafe fn of(
        &self,
        program: &Program,
        ranges: &[WordRange],
        stream: CUstream,
    ) -> Result<Vec<u64>, Failure> {
        let (kernel, mut sums) = (&program.kernels.checksum, vec![0; ranges.len()]);
        self.0.fill(0, size_of_val(&*sums), stream)?;
        for (&WordRange { address, count }, slot) in ranges.iter().zip(0..) {
            let sum = Pointer::new(self.0.address + slot * size_of::<u64>() as u64);
            let blocks = count.div_ceil(BLOCK_THREADS.into()).min(kernel.resident_blocks().into());
            let range = ChecksumRange { words: Pointer::new(address), count, sum };
            // SAFETY: the caller vouches for the words, and `fill` found room for the sums.
            unsafe { kernel.launch(blocks as u32, &range, stream) }?;
        }
        self.0.read(&mut sums, stream).map(|()| sums)
    }
}
