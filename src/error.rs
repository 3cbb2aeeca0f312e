//! What can go wrong, sorted by whose move it is.

use std::fmt::Display;
use std::path::Path;

/// Why a scene could not be loaded, rendered or saved. The message names the place, the fault
/// and, where there is one, the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// A file or a setting is wrong. Trying again will not help.
    #[error("{0}")]
    Input(String),
    /// The input is fine, but the machine let us down.
    #[error("{0}")]
    Failed(String),
    /// A signal asked to stop, and the checkpoint is saved.
    #[error("{0}")]
    Stopped(String),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Bad input in the file at `path`.
    pub(crate) fn in_file(path: &Path, fault: impl Display) -> Self {
        Self::Input(format!("{}: {fault}", path.display()))
    }

    pub(crate) fn exit_status(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Failed(_) => 1,
            Self::Stopped(_) => 75,
        }
    }
}
