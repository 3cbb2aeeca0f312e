//! Pictures: summed from samples, developed, and written to files.

mod picture;

pub(crate) use picture::Picture;
