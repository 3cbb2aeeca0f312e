//! Errors, by who can fix them.

use std::fmt::Display;
use std::path::Path;

/// Why a scene could not be loaded, rendered or saved. The message names the place, the fault
/// and, where there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// A file or a setting is wrong. Trying again will not help.
    #[error("{0}")]
    Input(String),
    /// The input is fine, but the machine failed.
    #[error("{0}")]
    Failed(String),
    /// A signal asked to stop, and the checkpoint is saved.
    #[error("{0}")]
    Stopped(String),
    /// The progress callback of a library's caller asked to stop.
    #[error("the render was cancelled")]
    Cancelled,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Bad input in the file at `path`.
    pub(crate) fn in_file(path: &Path, fault: impl Display) -> Self {
        Self::Input(format!("{}: {fault}", printable(path.display())))
    }

    pub(crate) fn exit_status(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Failed(_) | Self::Cancelled => 1,
            Self::Stopped(_) => 75,
        }
    }
}

/// With each control character written as an escape, so that a user's text stays on its line and
/// gives the terminal no commands.
pub(crate) fn printable(text: impl Display) -> String {
    let escape = |letter: char| match letter.is_control() {
        true => letter.escape_default().to_string(),
        false => letter.to_string(),
    };
    text.to_string().chars().map(escape).collect()
}

/// Turns a panic in `work` into an error, for a thread whose answer another is waiting for.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let panicked = |_| Err(Error::Failed("a thread panicked; this is a bug in raytrace".into()));
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(panicked)
}
