//! Memory maps that huge pages can back. With small ones, a large scene spends more time on page
//! faults, and on giving its pages back, than on being compiled.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::ptr::null_mut;

use rayon::prelude::*;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap, mmap_anonymous, mprotect, munmap};

use crate::heap::advise_huge_pages;

/// On x86-64, and on Arm with pages of 4 KB.
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// Since Linux 6.1. The `libc` crate has it for glibc alone.
const MADV_COLLAPSE: i32 = 25;

/// Bytes that start on a page boundary. Those of a file start on that of a huge page.
pub(super) struct Mapping {
    /// The addresses that it has taken, which may be more than its bytes need.
    reserved: (*mut c_void, usize),
    start: *mut u8,
    length: usize,
}

// SAFETY: it owns its addresses, as a `Vec` does.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn reserve(length: usize, access: ProtFlags) -> io::Result<Self> {
        // SAFETY: the system chooses free addresses.
        let start =
            unsafe { mmap_anonymous(null_mut(), length.max(1), access, MapFlags::PRIVATE) }?;
        Ok(Self { reserved: (start, length.max(1)), start: start.cast(), length })
    }

    /// Writable zeros of this process alone.
    pub fn private(length: usize) -> io::Result<Self> {
        let mapping = Self::reserve(length, ProtFlags::READ | ProtFlags::WRITE)?;
        advise_huge_pages(mapping.start, length);
        Ok(mapping)
    }

    /// # Safety
    /// Nothing else may change the file while its bytes are borrowed.
    pub unsafe fn of_file(file: &File, access: ProtFlags) -> io::Result<Self> {
        let length = file.metadata()?.len() as usize;
        let mut mapping = Self::reserve(length + HUGE_PAGE_BYTES, ProtFlags::empty())?;
        mapping.start = mapping.start.map_addr(|it| it.next_multiple_of(HUGE_PAGE_BYTES));
        mapping.length = length;
        let flags = MapFlags::SHARED | MapFlags::FIXED;
        // SAFETY: the addresses are reserved.
        unsafe { mmap(mapping.start.cast(), length, access, flags, file, 0) }?;
        Ok(mapping)
    }

    pub fn into_read_only(self) -> io::Result<Self> {
        // SAFETY: nothing borrows the bytes.
        unsafe { mprotect(self.start.cast(), self.length, MprotectFlags::READ) }?;
        Ok(self)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: they are mapped until it is dropped.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    /// # Safety
    /// They must have been mapped as writable.
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `bytes`, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the bytes.
        _ = unsafe { munmap(self.reserved.0, self.reserved.1) };
    }
}

/// Backs the zeros of a new memory file with huge pages, until the system has no more. Few systems
/// give such a file any by themselves.
pub(super) fn fill_with_huge_pages(zeros: &mut [u8]) {
    _ = zeros.par_chunks_mut(8 * HUGE_PAGE_BYTES).try_for_each(|run| {
        // The call needs one small page in each huge one.
        run.iter_mut().step_by(HUGE_PAGE_BYTES).for_each(|byte| *byte = 0);
        // SAFETY: it changes no byte.
        let code = unsafe { libc::madvise(run.as_mut_ptr().cast(), run.len(), MADV_COLLAPSE) };
        (code == 0 || run.len() < HUGE_PAGE_BYTES).then_some(())
    });
}
