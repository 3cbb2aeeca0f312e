#![doc = include_str!("../docs/library.md")]

mod api;
mod atomic_file;
mod bvh;
mod checkpoint;
mod child;
mod cli;
mod clock;
mod compile;
mod device;
mod error;
mod file_stamp;
mod film;
mod guide;
mod heap;
mod host;
mod import;
mod installation;
mod job;
mod kernel;
#[cfg(test)]
mod kernel_tests;
mod layout;
mod loader;
mod master;
mod memory;
mod number_text;
mod protocol;
mod raw_path;
mod report;
mod scene;
mod schedule;
mod session;
mod settings;
mod sink;
mod spec;
mod study;
mod tile;
mod transport;
mod video;
mod viewer;
mod worker;

pub use api::{Image, Mesh, Progress, Scene, Session, Settings};
pub use device::Backend;
pub use error::Error;
pub use film::{Background, ExrPrecision, PngDepth, ToneMap};
#[cfg(fuzzing)]
pub use import::soundness::load_or_refuse;
pub use scene::material_presets::MaterialPreset;
pub use settings::{Filter, Layer, Strategy};
pub use spec::{Environment, Projection};

/// For this package's own executables and its Python module. It may change in any release.
#[doc(hidden)]
pub mod unstable {
    pub use crate::api::bindings;
    pub use crate::cli::{gpu_bytes, main, rank_main};
    pub use crate::heap::Allocator;
    pub use crate::transport::{MpiLibrary, Network};
}
