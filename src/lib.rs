//! A distributed GPU path tracer.
#![allow(dead_code, unused_imports)]

mod error;
mod film;
mod import;
mod report;
mod scene;
mod study;

pub use error::Error;
#[cfg(fuzzing)]
pub use import::soundness::load_or_refuse;
