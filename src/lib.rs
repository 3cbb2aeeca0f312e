//! A distributed GPU path tracer.
#![allow(dead_code, unused_imports)]

mod bvh;
mod cli;
mod compile;
mod device;
mod error;
mod film;
mod import;
mod kernel;
mod layout;
mod report;
mod scene;
mod settings;
mod study;
mod tile;

pub use error::Error;
#[cfg(fuzzing)]
pub use import::soundness::load_or_refuse;
