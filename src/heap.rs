//! Spares results the cost of page faults.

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
