//! Sums checksums of the GPU's memory on the GPU itself.

use cudarc::driver::sys::CUstream;

use super::memory::Buffer;
use super::program::Program;
use crate::layout::{BLOCK_THREADS, ChecksumRanges, Pointer, WordRange};
use crate::protocol::Failure;

/// Holds the sums on the GPU.
pub(super) struct Checksums(Buffer);

impl Checksums {
    pub fn new() -> Result<Self, Failure> {
        Buffer::new(ChecksumRanges::default().ranges.len() * size_of::<u64>()).map(Self)
    }

    /// Of each range, after all that is in `stream`. It takes one launch, since each has to wait
    /// for a gap between the other stream's kernels.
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
        let mut all = ChecksumRanges {
            range_count: ranges.len() as u64,
            sums: Pointer::new(self.0.address),
            ..Default::default()
        };
        all.ranges[..ranges.len()].copy_from_slice(ranges);
        let longest = ranges.iter().map(|range| range.count).max().unwrap_or_default();
        let blocks = longest.div_ceil(BLOCK_THREADS.into()).min(kernel.resident_blocks().into());
        self.0.fill(0, size_of_val(&*sums), stream)?;
        // SAFETY: the caller vouches for the words, and `fill` found room for the sums.
        unsafe { kernel.launch(blocks as u32, &all, stream) }?;
        self.0.read(&mut sums, stream).map(|()| sums)
    }
}
