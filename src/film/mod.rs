//! Pictures: summed from samples, developed, and written to files.

mod denoise;
mod develop;
mod file;
mod formats;
mod outputs;
mod picture;
mod png;
mod print;
mod spool;
mod sums;
mod tone;

pub(crate) use develop::{Background, Development, ExrPrecision, PngDepth};
pub(crate) use file::{check_writable, write_atomically};
pub(crate) use outputs::{Outputs, frame_path};
pub(crate) use picture::Picture;
pub(crate) use print::{Print, Strip};
pub(crate) use spool::Spool;
pub(crate) use sums::{StripSums, Sums, TileSums};
pub(crate) use tone::ToneMap;
