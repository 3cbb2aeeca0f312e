//! The allocator's settings for a process that passes results on.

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
