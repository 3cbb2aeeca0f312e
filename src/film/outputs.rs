//! The image files that a render is asked for.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::formats::{self, Format};
use super::{
    ExrPrecision, FilmRange, FilmSettings, PartialPng, Picture, ResolvedFrame, Strip, denoise,
};
use crate::atomic_file::{check_writable, is_stream, write_atomically};
use crate::error::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct Outputs {
    /// The extension chooses the format. Each run of `#` in a file's name takes the frame number.
    pub paths: Vec<PathBuf>,
    pub film: FilmSettings,
    /// Names and values that an EXR file keeps in its header.
    pub metadata: Vec<(String, String)>,
}

impl Outputs {
    /// Finds before the render what would make [`Self::write`] fail after it.
    pub fn check(&self, frames: u32, [width, height]: [u32; 2]) -> Result<()> {
        for path in &self.paths {
            let first = frame_path(path, 0);
            check_writable(&first)?;
            if Format::of(path)? == Format::Jpeg && width.max(height) > 65_500 {
                let fault = "a JPEG holds at most 65500 pixels a side; use .png or .exr";
                return Err(Error::in_file(path, fault));
            }
            if frames > 1 && first == *path {
                let fault = format!(
                    "all {frames} frames would go to this one file; \
                     put #### in its name where the frame number belongs"
                );
                return Err(Error::in_file(path, fault));
            }
        }
        if self.film.denoise {
            denoise::check()?;
        }
        Ok(())
    }

    /// What a frame that is summed in units of 2^-`exponent` can hold on its way to these files.
    pub fn film_range(&self, exponent: i32) -> FilmRange {
        let has_halves = self.film.exr_precision == ExrPrecision::Half
            && self.paths.iter().any(|path| Format::of(path) == Ok(Format::Exr));
        let largest = if has_halves { exr::prelude::f16::MAX.to_f32() } else { f32::MAX };
        FilmRange::new(exponent, self.film.exposure_stops, largest)
    }

    /// Whether every file is a PNG that needs no sight of the whole picture.
    pub fn is_png_in_strips(&self) -> bool {
        let is_png = self.paths.iter().all(|path| Format::of(path) == Ok(Format::Png));
        is_png && !self.film.denoise
    }

    /// Begins a frame's files for strips like `first`. Nothing if they must be written in one go.
    pub fn begin_png(&self, frame: u32, size: [u32; 2], first: &Strip) -> Option<PartialPng> {
        let paths = Vec::from_iter(self.paths.iter().map(|path| frame_path(path, frame)));
        if paths.iter().any(|path| is_stream(path)) {
            return None;
        }
        PartialPng::begin(&paths, size, first).ok()
    }

    /// As [`Self::write`], for strips that are PNG bands if [`Self::is_png_in_strips`].
    pub fn write_resolved(&self, resolved: &ResolvedFrame, frame: u32) -> Result<()> {
        if !self.is_png_in_strips() {
            return self.write(&resolved.picture(), frame);
        }
        let write = |path: &PathBuf| {
            write_atomically(&frame_path(path, frame), |out| resolved.write_png(out))
        };
        self.paths.iter().map(write).fold(Ok(()), Result::and)
    }

    /// Writes every file of one frame. One that fails does not cost the others.
    pub fn write(&self, picture: &Picture, frame: u32) -> Result<()> {
        let denoised = self.film.denoise.then(|| denoise::denoised(picture)).transpose();
        // Should the denoiser fail, the noisy picture is still worth having.
        let picture = denoised.as_ref().ok().and_then(Option::as_ref).unwrap_or(picture);
        let written: Vec<_> = self
            .paths
            .iter()
            .map(|path| self.write_file(picture, &frame_path(path, frame)))
            .collect();
        written.into_iter().collect::<Result<()>>().and(denoised.map(drop))
    }

    fn write_file(&self, picture: &Picture, path: &Path) -> Result<()> {
        let format = Format::of(path)?;
        write_atomically(path, |out| match format {
            Format::Png => formats::png(out, picture, &self.film),
            Format::Jpeg => formats::jpeg(out, picture, &self.film),
            Format::Exr => formats::exr(out, picture, &self.film, &self.metadata),
            Format::Pfm => formats::pfm(out, picture, &self.film),
        })
    }
}

/// `pattern` with the frame number, padded with zeros, for each run of `#` in its file name.
pub(crate) fn frame_path(pattern: &Path, frame: u32) -> PathBuf {
    let name = pattern.file_name().unwrap_or_default().as_encoded_bytes();
    if !name.contains(&b'#') {
        return pattern.to_owned();
    }
    let numbered =
        name.chunk_by(|a, b| (*a == b'#') == (*b == b'#')).flat_map(|run| match run[0] {
            b'#' => format!("{frame:0width$}", width = run.len()).into_bytes(),
            _ => run.to_vec(),
        });
    pattern.with_file_name(OsString::from_vec(numbered.collect()))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use exr::prelude::{FlatSamples, f16, read_all_flat_layers_from_file};
    use tempfile::TempDir;

    use super::*;
    use crate::film::{Background, PngDepth, ToneMap};

    /// Red and half-covered grey above, nothing and a sun below.
    fn picture() -> Picture {
        Picture {
            width: 2,
            height: 2,
            color: vec![[1.0, 0.0, 0.0], [0.25; 3], [0.0; 3], [1e6; 3]],
            ..Default::default()
        }
    }

    fn with_alpha() -> Picture {
        Picture { alpha: Some(vec![1.0, 0.5, 0.0, 1.0]), ..picture() }
    }

    fn plain() -> FilmSettings {
        FilmSettings { tone_map: ToneMap::None, ..Default::default() }
    }

    fn write(name: &str, picture: &Picture, film: FilmSettings) -> (TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let metadata = vec![("scene".into(), "部屋.obj".into()), ("spp".into(), "8".into())];
        Outputs { paths: vec![path.clone()], film, metadata }.write(picture, 0).unwrap();
        (folder, path)
    }

    fn png(picture: &Picture, film: FilmSettings) -> image::DynamicImage {
        image::open(&write("a.PNG", picture, film).1).unwrap()
    }

    #[test]
    fn png_is_srgb_after_exposure() {
        let pixels = png(&picture(), FilmSettings { exposure_stops: 1.0, ..plain() }).into_bytes();
        assert_eq!(pixels, [255, 0, 0, 188, 188, 188, 0, 0, 0, 255, 255, 255]);
        let deep = png(&picture(), FilmSettings { png_depth: PngDepth::Sixteen, ..plain() });
        assert_eq!(deep.as_rgb16().unwrap().get_pixel(1, 0).0, [35199; 3]);
    }

    #[test]
    fn png_of_many_bands_of_noise_keeps_every_pixel() {
        let bit = |at: u32, channel: u8| {
            (xxhash_rust::xxh3::xxh3_64(&at.to_le_bytes()) >> channel) as u8 & 1
        };
        let bits: Vec<_> =
            (0..37 * 300).map(|at| [0, 1, 2].map(|channel| bit(at, channel))).collect();
        let color = bits.iter().map(|bits| bits.map(f32::from)).collect();
        let picture = Picture { width: 37, height: 300, color, ..Default::default() };
        let expected: Vec<_> = bits.as_flattened().iter().map(|bit| bit * 255).collect();
        for png_depth in [PngDepth::Eight, PngDepth::Sixteen] {
            assert_eq!(
                png(&picture, FilmSettings { png_depth, ..plain() }).to_rgb8().into_raw(),
                expected
            );
        }
    }

    #[test]
    fn transparent_png_has_straight_alpha() {
        let film = FilmSettings { background: Background::Transparent, ..plain() };
        assert_eq!(png(&with_alpha(), film).as_bytes()[4..12], [188, 188, 188, 128, 0, 0, 0, 0]);
    }

    #[test]
    fn solid_background_escapes_exposure_and_tone_mapping() {
        let background = Background::Solid([1.0, 0.5, 0.0]);
        let film = FilmSettings { background, exposure_stops: -3.0, ..Default::default() };
        assert_eq!(png(&with_alpha(), film).as_bytes()[6..9], [255, 188, 0]);
    }

    #[test]
    fn jpeg_shows_white_where_png_is_transparent() {
        let picture = Picture { alpha: Some(vec![0.0; 4]), ..picture() };
        let film = FilmSettings { background: Background::Transparent, ..plain() };
        let image = image::open(&write("a.jpg", &picture, film).1).unwrap();
        assert_eq!(image.as_bytes(), [255; 12]);
    }

    #[test]
    fn pfm_is_linear_and_bottom_row_first() {
        let film = FilmSettings { exposure_stops: 3.0, ..Default::default() };
        let bytes = fs::read(&write("a.pfm", &picture(), film).1).unwrap();
        let floats = bytes.strip_prefix(b"PF\n2 2\n-1.0\n").unwrap().as_chunks().0;
        let reds: Vec<_> = floats.iter().step_by(3).map(|red| f32::from_le_bytes(*red)).collect();
        assert_eq!(reds, [0.0, 1e6, 1.0, 0.25]);
    }

    #[test]
    fn exr_holds_every_layer_and_the_settings() {
        let picture = Picture {
            albedo: Some(vec![[0.5; 3]; 4]),
            normal: Some(vec![[0.0, -1.0, 0.0]; 4]),
            depth: Some(vec![1.0, 100_000.5, f32::INFINITY, 2.0]),
            object_id: Some(vec![1, 20_000_001, 0, 2]),
            ..with_alpha()
        };
        let film = FilmSettings { exr_precision: ExrPrecision::Half, ..plain() };
        let image = read_all_flat_layers_from_file(&write("a.exr", &picture, film).1).unwrap();
        let layer = &image.layer_data[0];
        let channel = |name: &str| {
            &layer.channel_data.list.iter().find(|found| found.name == *name).unwrap().sample_data
        };
        let halves = |values: [f32; 4]| FlatSamples::F16(values.map(f16::from_f32).into());
        assert_eq!(layer.channel_data.list.len(), 12);
        assert_eq!(channel("R"), &halves([1.0, 0.25, 0.0, 65504.0]));
        assert_eq!(channel("A"), &halves([1.0, 0.5, 0.0, 1.0]));
        assert_eq!(channel("normal.Y"), &halves([-1.0; 4]));
        assert_eq!(channel("Z"), &FlatSamples::F32(picture.depth.unwrap()));
        assert_eq!(channel("id"), &FlatSamples::U32(picture.object_id.unwrap()));
        let comments = layer.attributes.comments.as_ref().unwrap();
        assert_eq!(comments.as_slice(), "scene: 部屋.obj\nspp: 8".as_bytes());
    }

    #[test]
    fn frame_numbers_fill_runs_in_the_name_alone() {
        let path = |pattern, frame| frame_path(Path::new(pattern), frame);
        assert_eq!(path("C#/a-####.png", 7), Path::new("C#/a-0007.png"));
        assert_eq!(path("#-##.png", 123), Path::new("123-123.png"));
    }

    #[test]
    fn check_names_what_cannot_be_written() {
        let folder = tempfile::tempdir().unwrap();
        let check = |name, frames, width| {
            Outputs { paths: vec![folder.path().join(name)], ..Default::default() }
                .check(frames, [width, 1])
                .map_err(|error| error.to_string())
        };
        assert!(check("a.gif", 1, 1).unwrap_err().contains("must end in"));
        assert!(check("a.png", 2, 1).unwrap_err().contains("####"));
        assert!(check("a.jpg", 1, 70_000).unwrap_err().contains("65500"));
        assert_eq!(check("a#.png", 2, 70_000), Ok(()));
    }

    #[test]
    fn one_failed_file_does_not_cost_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["gone/a.png", "b.png"].map(|name| folder.path().join(name));
        let outputs = Outputs { paths: paths.to_vec(), ..Default::default() };
        assert!(outputs.write(&picture(), 0).is_err());
        assert!(paths[1].exists());
    }
}
