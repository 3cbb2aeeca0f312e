//! The upper part of a PNG, put on disk while the lower part is still being rendered.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::Strip;
use super::png::PngWriter;
use crate::atomic_file::PendingFile;

/// Until it is finished, the files that it will replace stay as they are. Dropped, it leaves nothing.
pub(crate) struct PartialPng {
    files: Vec<(PngWriter<File>, PendingFile)>,
    /// How many it holds, from the top.
    pub strips: usize,
}

impl PartialPng {
    /// For strips like `first`, which is yet to be added.
    pub(super) fn begin(paths: &[PathBuf], size: [u32; 2], first: &Strip) -> io::Result<Self> {
        let begin = |path: &PathBuf| {
            let pending = PendingFile::beside(path)?;
            Ok((PngWriter::new(pending.file().try_clone()?, size, first.band())?, pending))
        };
        Ok(Self { files: paths.iter().map(begin).collect::<io::Result<_>>()?, strips: 0 })
    }

    fn append(&mut self, strips: &[&Strip]) -> io::Result<()> {
        self.strips += strips.len();
        self.files
            .iter_mut()
            .try_for_each(|(png, _)| strips.iter().try_for_each(|strip| png.add(strip.band())))
    }

    /// Returns when the next strips are on the disk.
    pub fn add(&mut self, strips: &[&Strip]) -> io::Result<()> {
        self.append(strips)?;
        self.files.iter().try_for_each(|(_, pending)| pending.file().sync_data())
    }

    /// Adds the last strips, and puts the files in their places.
    pub fn finish(mut self, strips: &[&Strip]) -> io::Result<()> {
        self.append(strips)?;
        self.files
            .into_iter()
            .try_for_each(|(png, pending)| png.finish().and_then(|()| pending.commit()))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use crate::film::{Outputs, Picture, ResolvedFrame};

    use super::*;

    #[test]
    fn files_written_in_parts_have_the_bytes_of_one_write_and_appear_only_when_whole() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["a#.png", "b#.png"].map(|name| folder.path().join(name)).into();
        let outputs = Outputs { paths, ..Default::default() };
        let strips = [0.1, 0.5, 0.9].map(|grey| {
            let color = vec![[grey; 3]; 10];
            let picture = Picture { width: 5, height: 2, color, ..Default::default() };
            Strip::new(picture, Some(&outputs.film))
        });
        let strips = Vec::from_iter(&strips);
        outputs.write_resolved(&ResolvedFrame(strips.clone()), 0).unwrap();
        let read = |name| fs::read(folder.path().join(name)).unwrap();
        fs::write(folder.path().join("a1.png"), "old").unwrap();
        let begun = || {
            let mut png = outputs.begin_png(1, [5, 6], strips[0]).unwrap();
            png.add(&strips[..1]).and_then(|()| png.add(&strips[1..2])).unwrap();
            png
        };
        drop(begun());
        assert_eq!((read("a1.png"), folder.path().read_dir().unwrap().count()), (b"old".into(), 3));
        begun().finish(&strips[2..]).unwrap();
        assert_eq!([read("a1.png"), read("b1.png")], [read("a0.png"), read("a0.png")]);
    }
}
