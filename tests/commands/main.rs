//! The real executables, run as users run them: alone and under a launcher.

mod checkpoints;
mod common;
mod driver;
#[cfg(feature = "mpi")]
mod faults;
mod files;
mod launchers;
mod layers;
mod library;
mod light;
mod manual;
mod memory;
mod outputs;
mod pictures;
mod processes;
#[cfg(feature = "mpi")]
mod ranks;
mod scale;
mod sequences;
mod single_node;
mod trees;
