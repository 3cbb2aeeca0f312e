//! Tells whether the files on disk are a frame's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::formats::{self, Format};
use super::{Outputs, frame_path};
use crate::atomic_file::{hash_of, is_stream};
use crate::settings::ImageSettings;

/// The hash of a frame's file in each format, by the format's name.
pub(crate) type FileHashes = BTreeMap<String, String>;

/// Nothing for a file that cannot be read back.
fn entry(path: &Path) -> Option<(String, String)> {
    let format = format!("{:?}", Format::of(path).ok().filter(|_| !is_stream(path))?);
    Some((format.to_lowercase(), format!("{:016x}", hash_of(path).ok()?)))
}

impl Outputs {
    fn files(&self, frame: u32) -> impl Iterator<Item = PathBuf> {
        self.paths.iter().map(move |path| frame_path(path, frame))
    }

    pub fn hash_files(&self, frame: u32) -> FileHashes {
        self.files(frame).filter_map(|path| entry(&path)).collect()
    }

    /// Whether each of the frame's files is there with one of `hashes`.
    pub fn have_hashes(&self, frame: u32, hashes: &FileHashes) -> bool {
        let is_known = |(format, hash): (String, String)| hashes.get(&format) == Some(&hash);
        self.files(frame).all(|path| is_stream(&path) || entry(&path).is_some_and(is_known))
    }

    /// Whether each of the frame's files decodes whole, with the size and layers of `settings`.
    pub fn are_decodable(&self, frame: u32, settings: &ImageSettings) -> bool {
        self.files(frame).all(|path| is_stream(&path) || formats::is_decodable(&path, settings))
    }
}
