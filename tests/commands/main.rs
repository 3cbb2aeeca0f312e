//! The real executables, run as users run them: alone and under a launcher.

mod common;
mod files;
mod pictures;
#[cfg(feature = "mpi")]
mod ranks;
mod scale;
mod sequences;
mod single_node;
