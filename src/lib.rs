#![doc = include_str!("../docs/library.md")]

mod api;
mod atomic_file;
mod bvh;
mod cli;
mod clock;
mod compile;
mod device;
mod error;
mod film;
mod heap;
mod host;
mod import;
mod kernel;
mod layout;
mod master;
mod protocol;
mod report;
mod scene;
mod schedule;
mod settings;
mod study;
mod tile;
mod transport;
mod worker;

pub use api::{Image, Scene, Settings};
pub use device::Backend;
pub use error::Error;
#[cfg(fuzzing)]
pub use import::soundness::load_or_refuse;

/// For this package's own executables. It may change in any release.
#[doc(hidden)]
pub mod unstable {
    pub use crate::cli::{main, rank_main};
    pub use crate::transport::Network;
}
