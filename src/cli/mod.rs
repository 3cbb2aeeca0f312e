//! The command line.

mod completions;
mod info;
mod stage;
