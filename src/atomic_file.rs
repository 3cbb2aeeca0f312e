//! Writing a file so that readers see the old one or the whole new one, never a part.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// Refuses now what [`write_atomically`] could not write later. Changes nothing on disk.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(Error::in_file(path, "this names a folder; give the name of a file"));
    }
    if is_stream(path) {
        return Ok(());
    }
    let target = resolve(path);
    if !folder_of(&target).is_dir() {
        let fault = format!("the folder {} does not exist", folder_of(&target).display());
        return Err(Error::in_file(path, fault));
    }
    let probe = || match File::options().write(true).open(&target) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => temporary_beside(&target).map(drop),
    };
    probe().map_err(|error| Error::in_file(path, format!("cannot be written: {}", error.kind())))
}

/// Replaces the file at `path` with what `fill` writes. On any failure the old file stays.
pub(crate) fn write_atomically(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    let write_to = |file: &File| {
        let mut writer = BufWriter::with_capacity(1 << 18, file);
        fill(&mut writer)?;
        io::Write::flush(&mut writer)
    };
    let write = || {
        if is_stream(path) {
            return write_to(&File::options().append(true).open(path)?);
        }
        let pending = PendingFile::beside(path)?;
        write_to(pending.file())?;
        pending.commit()
    };
    write().map_err(|error| Error::Failed(format!("{}: writing failed: {error}", path.display())))
}

/// A hidden file that is to replace another, and that is removed if it is dropped before.
pub(crate) struct PendingFile {
    temporary: NamedTempFile,
    target: PathBuf,
}

impl PendingFile {
    pub fn beside(path: &Path) -> io::Result<Self> {
        let target = resolve(path);
        let temporary = temporary_beside(&target)?;
        if let Ok(old) = fs::metadata(&target) {
            temporary.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { temporary, target })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn commit(self) -> io::Result<()> {
        // Network file systems report a full disk or quota only here.
        self.file().sync_all()?;
        self.temporary.persist(&self.target)?;
        Ok(())
    }
}

/// Pipes and devices such as `/dev/null` are written to, not replaced.
pub(crate) fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// A link keeps pointing to the file that is replaced.
fn resolve(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".raytrace-")
        .suffix(".part")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder_of(path))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode()
    }

    #[test]
    fn failed_write_keeps_the_old_file_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.png");
        fs::write(&path, "old").unwrap();
        let error = write_atomically(&path, |writer| {
            writer.write_all(&[0; 1 << 20])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(matches!(error, Err(Error::Failed(message)) if message.contains("a.png")));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn new_file_has_the_usual_permissions_and_an_old_one_keeps_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, usual] = ["ours", "usual"].map(|name| folder.path().join(name));
        fs::write(&usual, "").unwrap();
        write_atomically(&ours, |_| Ok(())).unwrap();
        assert_eq!(mode(&ours), mode(&usual));
        fs::set_permissions(&ours, Permissions::from_mode(0o600)).unwrap();
        write_atomically(&ours, |_| Ok(())).unwrap();
        assert_eq!(mode(&ours) & 0o777, 0o600);
    }

    #[test]
    fn link_is_written_through() {
        let folder = tempfile::tempdir().unwrap();
        let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        write_atomically(&link, |writer| writer.write_all(b"new")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"new");
    }

    #[test]
    fn unwritable_paths_are_refused_with_the_cause() {
        let folder = tempfile::tempdir().unwrap();
        let fault = |path: &Path| check_writable(path).unwrap_err().to_string();
        assert!(fault(folder.path()).contains("names a folder"));
        assert!(fault(&folder.path().join("new/")).contains("names a folder"));
        assert!(fault(&folder.path().join("missing/a.png")).contains("does not exist"));
        assert!(fault(&folder.path().join("a".repeat(300))).contains("cannot be written"));
        check_writable(&folder.path().join("a.png")).unwrap();
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
