//! The executables' heap: spares results the cost of page faults, and ends cleanly when it is full.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Cursor, Write};
use std::sync::atomic::{AtomicU8, Ordering};

use crate::memory::is_address_space_limited;

/// What this process exits with when an allocation fails.
pub(crate) static OUT_OF_MEMORY_STATUS: AtomicU8 = AtomicU8::new(1);

/// The system's, but a failure gives a message and an exit status, not an abort. It is for what the
/// estimates of a scene and a frame have missed.
pub struct Allocator;

/// Exits unless there is `memory`, and otherwise asks for huge pages.
fn checked(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() {
        let mut line = Cursor::new([0; 256]);
        _ = writeln!(
            &mut line,
            "error: out of memory: {bytes} more bytes were refused; raise ulimit -v or the job's \
             memory, or render less at once"
        );
        _ = std::io::stderr().write_all(&line.get_ref()[..line.position() as usize]);
        signal_hook::low_level::exit(OUT_OF_MEMORY_STATUS.load(Ordering::Relaxed).into());
    }
    advise_huge_pages(memory, bytes);
    memory
}

/// For a large block. Many systems give huge pages only where they are asked to.
pub(crate) fn advise_huge_pages(start: *mut u8, bytes: usize) {
    const LEAST_BYTES: usize = 4 << 20;
    if bytes >= LEAST_BYTES {
        // From the page's start, or the block's mapping would be split and could not grow in place.
        let before = start.addr() % rustix::param::page_size();
        // SAFETY: it changes no byte.
        unsafe {
            libc::madvise(start.wrapping_sub(before).cast(), before + bytes, libc::MADV_HUGEPAGE)
        };
    }
}

// SAFETY: every call is passed on to `System` as it came.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// glibc reserves 64 MiB of addresses for each thread's heap, which would use up a `ulimit -v`.
/// Called before any thread starts.
pub(crate) fn spare_address_space() {
    #[cfg(target_env = "gnu")]
    if is_address_space_limited() {
        // SAFETY: any value may be set at any time.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Small enough to come from the heap, and so to stay in it.
pub(crate) const BLOCK_BYTES: u64 = 8 << 20;

/// Has freed memory used again rather than given back to the system. A result is megabytes that
/// live for a moment, and faulting their pages in anew costs more than all else done with them.
pub(crate) fn keep_freed_memory() {
    // The first is the most that glibc takes. The second keeps it from unmapping a thread's heaps.
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [
        (libc::M_MMAP_THRESHOLD, 32 << 20),
        (libc::M_TOP_PAD, 64 << 20),
        (libc::M_TRIM_THRESHOLD, i32::MAX),
    ] {
        // SAFETY: any value may be set at any time.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

/// Has idle cores fault in about `bytes` of this thread's heap, for it to allocate later. A block
/// that is freed goes back to the heap that it came from, whoever frees it.
pub(crate) fn prefault(bytes: u64) {
    for _ in 0..bytes / BLOCK_BYTES {
        let mut block = Vec::with_capacity(BLOCK_BYTES as usize);
        rayon::spawn(move || {
            block.resize(BLOCK_BYTES as usize, 1_u8);
            std::hint::black_box(block);
        });
    }
}
