//! Memory that a rank can share with its device process and with the other ranks of its host.

use std::fs::{File, Metadata};
use std::io;
use std::ops::{Deref, DerefMut};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::ProtFlags;
use serde::{Deserialize, Serialize};

use super::mapping::{Mapping, fill_with_huge_pages};
use crate::error::{Error, Result};
use crate::memory::FreeMemory;

/// Fewer bytes are copied to other processes instead, which costs no file descriptor.
const LEAST_SHARED_BYTES: usize = 4 << 20;

fn failed(error: io::Error) -> Error {
    Error::Failed(format!("no memory for the scene: {error}"))
}

/// Under a cgroup's limit the mapping would succeed, and the process be killed as it is filled.
fn check_room(length: usize) -> Result<()> {
    match length {
        ..LEAST_SHARED_BYTES => Ok(()),
        _ => FreeMemory::now()
            .check(length as u64, "the next part of the scene")
            .map_err(Error::Input),
    }
}

/// Bytes that start on a page boundary.
pub(crate) struct SharedBytesMut {
    file: Option<File>,
    /// It is writable.
    map: Mapping,
}

impl SharedBytesMut {
    pub fn zeroed(length: usize) -> Result<Self> {
        let mut bytes = Self::without_pages(length)?;
        if bytes.file.is_some() {
            fill_with_huge_pages(&mut bytes);
        }
        Ok(bytes)
    }

    /// As [`Self::zeroed`], for a thread that must not wait. It gets small pages as it is written.
    pub fn without_pages(length: usize) -> Result<Self> {
        if length < LEAST_SHARED_BYTES {
            return Self::private(length);
        }
        check_room(length)?;
        let file = memfd_create("raytrace-scene", MemfdFlags::CLOEXEC);
        let file = File::from(file.map_err(|error| failed(error.into()))?);
        file.set_len(length as u64).map_err(failed)?;
        // SAFETY: nobody else has the file yet.
        let map = unsafe { Mapping::of_file(&file, ProtFlags::READ | ProtFlags::WRITE) };
        Ok(Self { map: map.map_err(failed)?, file: Some(file) })
    }

    /// Zeros that stay in this process, however many they are.
    pub fn private(length: usize) -> Result<Self> {
        check_room(length)?;
        Ok(Self { file: None, map: Mapping::private(length).map_err(failed)? })
    }

    pub fn write_at(&mut self, start: usize, bytes: &[u8]) -> Result<()> {
        match &self.file {
            // Faster than a copy into the map, which would take a fault for each page.
            Some(file) => file.write_all_at(bytes, start as u64).map_err(failed)?,
            None => self[start..][..bytes.len()].copy_from_slice(bytes),
        }
        Ok(())
    }

    pub fn finish(self) -> Result<SharedBytes> {
        Ok(SharedBytes { file: self.file, map: self.map.into_read_only().map_err(failed)? })
    }
}

pub(crate) struct SharedBytes {
    file: Option<File>,
    map: Mapping,
}

impl SharedBytes {
    /// By which a child process can [`open`](Self::open) them. Nothing if they must be copied.
    pub fn path(&self) -> Option<PathBuf> {
        Some(format!("/proc/{}/fd/{}", std::process::id(), self.file.as_ref()?.as_raw_fd()).into())
    }

    /// By which another rank of this host can map them. Nothing if they must be copied.
    pub fn handle(&self) -> Option<FileHandle> {
        let identity = identity(&self.file.as_ref()?.metadata().ok()?);
        Some(FileHandle { path: self.path()?, identity })
    }

    pub fn open(path: &Path) -> Result<Self> {
        File::open(path).and_then(Self::map).map_err(failed)
    }

    fn map(file: File) -> io::Result<Self> {
        // SAFETY: the owner gave up its only writable map before it named the file.
        Ok(Self { map: unsafe { Mapping::of_file(&file, ProtFlags::READ) }?, file: Some(file) })
    }

    /// The same bytes at another address. Only those that cannot be shared are copied.
    pub fn map_again(&self) -> Result<Self> {
        match &self.file {
            Some(file) => file.try_clone().and_then(Self::map).map_err(failed),
            None => Self::copy_of(self),
        }
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut copy = SharedBytesMut::private(bytes.len())?;
        copy.copy_from_slice(bytes);
        copy.finish()
    }
}

/// Names a file that another process holds open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileHandle {
    path: PathBuf,
    /// The path may lead to another file by now, or in another container.
    identity: [u64; 3],
}

fn identity(file: &Metadata) -> [u64; 3] {
    [file.dev(), file.ino(), file.len()]
}

impl FileHandle {
    /// The bytes outlive their first owner.
    pub(super) fn open(&self) -> io::Result<SharedBytes> {
        let confirm = |found: Metadata| match identity(&found) == self.identity {
            true => Ok(()),
            false => Err(io::Error::other("its /proc entry leads to another file")),
        };
        // Before opening too, which could block if it were a pipe.
        confirm(self.path.metadata()?)?;
        let file = File::open(&self.path)?;
        confirm(file.metadata()?)?;
        SharedBytes::map(file)
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.map.bytes()
    }
}

impl Deref for SharedBytesMut {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.map.bytes()
    }
}

impl DerefMut for SharedBytesMut {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: it is writable.
        unsafe { self.map.bytes_mut() }
    }
}
