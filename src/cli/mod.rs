//! The command line.

mod stage;
