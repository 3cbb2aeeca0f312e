//! Keeps compiled kernels on disk.

use std::env;
use std::io::Write;
use std::path::PathBuf;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::atomic_file::{remove_stale_parts, write_atomically};

/// The place of one cubin. A cache that cannot be written costs only time.
pub(super) struct CacheEntry(PathBuf);

impl CacheEntry {
    /// `key` must hold all that the cubin depends on. Nothing if there is no folder for a cache.
    pub fn new(key: &str) -> Option<Self> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let shared = || set("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let folder = set("RAYTRACE_CACHE").or_else(|| Some(shared()?.join("raytrace")))?;
        Some(Self(folder.join(format!("{:032x}.cubin", xxh3_128(key.as_bytes())))))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let bytes = std::fs::read(&self.0).ok()?;
        let (cubin, checksum) = bytes.split_last_chunk()?;
        (xxh3_64(cubin).to_le_bytes() == *checksum).then(|| cubin.to_vec())
    }

    pub fn write(&self, cubin: &[u8]) {
        _ = self.0.parent().map(std::fs::create_dir_all);
        remove_stale_parts([self.0.clone()]);
        let bytes = [cubin, &xxh3_64(cubin).to_le_bytes()].concat();
        _ = write_atomically(&self.0, |out| out.write_all(&bytes));
    }

    pub fn remove(&self) {
        _ = std::fs::remove_file(&self.0);
    }
}
