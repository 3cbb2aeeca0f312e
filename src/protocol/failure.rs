//! Why a device failed, and what may help.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cause {
    /// There is no driver, or only the toolkit's stub of it.
    NoDriver,
    NoGpu,
    /// A call into the driver or the compiler failed.
    Error,
    OutOfMemory,
    Crash,
    Hang,
    /// The CPU disagrees with a result.
    WrongAnswer,
    /// A message, a result or a scene arrived changed.
    Checksum,
}

impl Cause {
    /// For the report.
    pub fn word(self) -> &'static str {
        match self {
            Self::NoDriver => "no-driver",
            Self::NoGpu => "no-gpu",
            Self::Error => "error",
            Self::OutOfMemory => "out-of-memory",
            Self::Crash => "crash",
            Self::Hang => "hang",
            Self::WrongAnswer => "wrong-answer",
            Self::Checksum => "checksum",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Remedy {
    /// In a fresh process.
    Retry,
    /// The next one that the process sees.
    AnotherGpu,
    None,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub cause: Cause,
    pub remedy: Remedy,
    /// The fault and, where there is one, the way out.
    pub message: String,
    /// The GPU's ordinal, if one had been chosen.
    pub gpu: Option<u32>,
}

impl Failure {
    /// One that no further try can mend.
    pub fn permanent(message: impl ToString) -> Self {
        Self::new(Cause::Error, Remedy::None, message.to_string())
    }

    /// `what` was changed on its way to or from a device.
    pub fn corrupted(what: &str) -> Self {
        Self::new(Cause::Checksum, Remedy::Retry, format!("{what} failed its checksum"))
    }

    /// Whether the device's earlier results may be wrong too.
    pub fn is_wrong_answer(&self) -> bool {
        self.cause == Cause::WrongAnswer
    }

    pub fn new(cause: Cause, remedy: Remedy, message: impl Into<String>) -> Self {
        Self { cause, remedy, message: message.into(), gpu: None }
    }
}
