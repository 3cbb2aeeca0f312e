//! The real executables, run as users run them: alone and under a launcher.

mod checkpoints;
mod common;
mod driver;
#[cfg(feature = "mpi")]
mod faults;
mod files;
mod layers;
mod library;
mod manual;
mod pictures;
mod processes;
#[cfg(feature = "mpi")]
mod ranks;
mod scale;
mod sequences;
mod single_node;
