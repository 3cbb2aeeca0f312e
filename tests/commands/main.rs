//! The real executables, run as users run them: alone and under a launcher.

mod common;
#[cfg(feature = "mpi")]
mod ranks;
mod single_node;
