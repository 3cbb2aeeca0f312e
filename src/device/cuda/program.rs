//! Kernels on the GPU.

use std::ffi::CString;
use std::ptr::null_mut;

use cudarc::driver::sys::{CUfunction, CUstream};

use super::Handle;
use crate::layout::BLOCK_THREADS;
use crate::layout::macros::{GpuKernel, KernelTable};
use crate::protocol::Failure;

pub(super) struct Function {
    handle: Handle<CUfunction>,
    resident_blocks: u32,
}

pub(super) type Kernel<A> = GpuKernel<Function, A>;

/// They last as long as the context. The first kernel of `alias` is served by the second.
pub(super) fn load<K: KernelTable<Function>>(
    cubin: &[u8],
    multiprocessors: u32,
    alias: Option<(&str, &str)>,
) -> Result<K, Failure> {
    let mut module = null_mut();
    // SAFETY: NVRTC made the cubin, and a cached one has passed its checksum.
    unsafe { driver!(cuModuleLoadData(&mut module, cubin.as_ptr().cast())) }?;
    let function = |name: &str| {
        let name = alias.filter(|alias| alias.0 == name).map_or(name, |alias| alias.1);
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
        let resident_blocks = blocks.max(1) as u32 * multiprocessors;
        Ok(Function { handle: Handle(function), resident_blocks })
    };
    K::find(function)
}

impl<A> Kernel<A> {
    /// As many blocks of [`BLOCK_THREADS`] as the GPU holds at once.
    pub(super) fn resident_blocks(&self) -> u32 {
        self.function.resident_blocks
    }

    /// With a thread for each index below `count`.
    ///
    /// # Safety
    /// As for [`Self::launch_blocks`].
    pub(super) unsafe fn launch_for_each(
        &self,
        count: u32,
        argument: &A,
        stream: CUstream,
    ) -> Result<(), Failure> {
        // SAFETY: the caller vouches for it.
        unsafe { self.launch(count.div_ceil(BLOCK_THREADS), argument, stream) }
    }

    /// # Safety
    /// As for [`Self::launch_blocks`].
    pub(super) unsafe fn launch(
        &self,
        blocks: u32,
        argument: &A,
        stream: CUstream,
    ) -> Result<(), Failure> {
        // SAFETY: the caller vouches for it.
        unsafe { self.launch_blocks(blocks, BLOCK_THREADS, argument, stream) }
    }

    /// # Safety
    /// The arrays that `argument` points to must be on this GPU, and have room for its counts. The
    /// kernel must be written for blocks of so many `threads`.
    pub(super) unsafe fn launch_blocks(
        &self,
        blocks: u32,
        threads: u32,
        argument: &A,
        stream: CUstream,
    ) -> Result<(), Failure> {
        if blocks == 0 {
            return Ok(());
        }
        let mut arguments = [std::ptr::from_ref(argument).cast_mut().cast()];
        // SAFETY: the kernel takes one `A`, which is copied before the call returns.
        unsafe {
            driver!(cuLaunchKernel(
                self.function.handle.0,
                blocks,
                1,
                1,
                threads,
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
