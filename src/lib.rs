//! A distributed GPU path tracer.
#![allow(dead_code)]

mod error;
mod film;
mod import;
mod scene;

pub use error::Error;
