//! Keeps two jobs from using one checkpoint at once. The checkpoint itself is replaced by each
//! save, so the lock is on a hidden file beside it.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::atomic_file::resolve;
use crate::error::{Error, Result};

/// The system releases it when the process dies, however that happens.
pub(crate) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// The inner error is a warning, for a file system without locks.
    pub(super) fn take(checkpoint: &Path) -> Result<Result<Self, String>> {
        let target = resolve(checkpoint);
        let name = [".".as_ref(), target.file_name().unwrap_or_default(), ".lock".as_ref()];
        let path = target.with_file_name(OsString::from_iter(name));
        match Self::try_take(&path) {
            Ok(lock) => Ok(Ok(lock)),
            Err(TryLockError::WouldBlock) => Err(Error::in_file(
                checkpoint,
                format!(
                    "another job is using this checkpoint; name another --checkpoint or, if that \
                     job's host is dead, remove {}",
                    path.display()
                ),
            )),
            Err(TryLockError::Error(error)) => {
                _ = fs::remove_file(&path);
                Ok(Err(format!(
                    "{} cannot be locked ({error}), so see that no other job uses it",
                    checkpoint.display()
                )))
            }
        }
    }

    fn try_take(path: &Path) -> Result<Self, TryLockError> {
        loop {
            let file = File::options().append(true).create(true).open(path);
            let file = file.map_err(TryLockError::Error)?;
            file.try_lock()?;
            // Its last holder may have removed the file after it was opened here.
            let inode = file.metadata().map_err(TryLockError::Error)?.ino();
            if fs::metadata(path).is_ok_and(|named| named.ino() == inode) {
                return Ok(Self { path: path.into(), _file: file });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}
