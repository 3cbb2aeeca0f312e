//! Memory on the GPU of the calling thread's context.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use cudarc::driver::sys::CUstream;

use crate::layout::{Pointer, WordRange};
use crate::protocol::Failure;

pub(super) fn free_bytes() -> Result<usize, Failure> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: both outlive the call.
    unsafe { driver!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free)
}

pub(super) struct Buffer {
    pub address: u64,
    length: usize,
}

impl Buffer {
    pub fn new(length: usize) -> Result<Self, Failure> {
        let mut address = 0;
        // SAFETY: `address` outlives the call.
        unsafe { driver!(cuMemAlloc_v2(&mut address, length)) }.map(|()| Self { address, length })
    }

    /// Makes it at least `length` bytes long. What it holds may be lost.
    pub fn make_room(&mut self, length: usize) -> Result<(), Failure> {
        if length > self.length {
            *self = Self::new(length.next_power_of_two())?;
        }
        Ok(())
    }

    /// Its first `count` words.
    pub fn words(&self, count: usize) -> WordRange {
        assert!(count * size_of::<u64>() <= self.length);
        WordRange { words: Pointer::new(self.address), count: count as u64 }
    }

    /// Returns when the bytes have arrived.
    pub fn upload(&self, bytes: &[u8]) -> Result<(), Failure> {
        assert!(bytes.len() <= self.length);
        // SAFETY: both sides have that many bytes.
        unsafe {
            driver!(cuMemcpyHtoD_v2(self.address, bytes.as_ptr().cast(), bytes.len()))?;
            driver!(cuCtxSynchronize())
        }
    }

    /// In the order of `stream`.
    pub fn write<T: Pod>(&self, items: &[T], stream: CUstream) -> Result<(), Failure> {
        let bytes: &[u8] = cast_slice(items);
        assert!(bytes.len() <= self.length);
        // SAFETY: both sides have that many bytes. Pageable memory is staged before the call returns.
        unsafe {
            driver!(cuMemcpyHtoDAsync_v2(self.address, bytes.as_ptr().cast(), bytes.len(), stream))
        }
    }

    /// In the order of `stream`.
    pub fn fill(&self, byte: u8, length: usize, stream: CUstream) -> Result<(), Failure> {
        assert!(length <= self.length);
        // SAFETY: the buffer has that many bytes.
        unsafe { driver!(cuMemsetD8Async(self.address, byte, length, stream)) }
    }

    /// After all that is in `stream`.
    pub fn read<T: Pod>(&self, items: &mut [T], stream: CUstream) -> Result<(), Failure> {
        let bytes: &mut [u8] = cast_slice_mut(items);
        assert!(bytes.len() <= self.length);
        // SAFETY: both sides have that many bytes, and the copy ends before the borrow does. Waiting
        // first keeps a copy to pageable memory from holding up the other stream's.
        unsafe {
            driver!(cuStreamSynchronize(stream))?;
            driver!(cuMemcpyDtoHAsync_v2(
                bytes.as_mut_ptr().cast(),
                self.address,
                bytes.len(),
                stream
            ))?;
            driver!(cuStreamSynchronize(stream))
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and the call waits for the kernels that use it.
        _ = unsafe { driver!(cuMemFree_v2(self.address)) };
    }
}
