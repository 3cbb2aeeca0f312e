//! Memory that a rank shares with its device process, so that a restart copies nothing.

use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapMut};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::error::{Error, Result};

fn failed(error: std::io::Error) -> Error {
    Error::Failed(format!("no shared memory for the scene: {error}"))
}

pub(crate) struct SharedBytesMut {
    file: File,
    map: MmapMut,
}

impl SharedBytesMut {
    pub fn zeroed(length: usize) -> Result<Self> {
        let file = memfd_create("raytrace-scene", MemfdFlags::CLOEXEC);
        let file = File::from(file.map_err(|error| failed(error.into()))?);
        file.set_len(length as u64).map_err(failed)?;
        // SAFETY: nobody else has the file yet.
        let map = unsafe { MmapMut::map_mut(&file) }.map_err(failed)?;
        Ok(Self { file, map })
    }

    /// Faster than a copy into the map, which would take a fault for each page.
    pub fn write_at(&mut self, start: usize, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, start as u64).map_err(failed)
    }

    pub fn finish(self) -> Result<SharedBytes> {
        Ok(SharedBytes { file: self.file, map: self.map.make_read_only().map_err(failed)? })
    }
}

pub(crate) struct SharedBytes {
    file: File,
    map: Mmap,
}

impl SharedBytes {
    /// By which a child process can [`open`](Self::open) them.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd()).into()
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(failed)?;
        // SAFETY: the owner gave up its only writable map before it named the file.
        let map = unsafe { Mmap::map(&file) }.map_err(failed)?;
        Ok(Self { file, map })
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map
    }
}

impl Deref for SharedBytesMut {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map
    }
}

impl DerefMut for SharedBytesMut {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.map
    }
}
