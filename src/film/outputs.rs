//! The image files that a render is asked for.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::formats::{self, Format};
use super::legend::Overlay;
use super::patterns::{
    LAYER_FIELD, NAME_FIELD, check_layer_field, fill, frame_path, has_layer_field,
};
use super::{
    Crop, ExrPrecision, FilmRange, FilmSettings, Legend, PartialPng, Picture, ResolvedFrame, Strip,
    denoise, layer_png, npy,
};
use crate::atomic_file::{Stage, check_writable, is_stream, write_file};
use crate::error::{Error, Result};
use crate::settings::Layer;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outputs {
    /// The extension chooses the format. Each run of `#` in a file's name takes the frame number,
    /// and a path with `{layer}` stands for a file of each of the film's layers.
    #[serde(with = "crate::raw_path")]
    pub paths: Vec<PathBuf>,
    /// Takes the place of `{name}`, in a batch.
    pub name: Option<OsString>,
    pub film: FilmSettings,
    /// Names and values that an EXR file keeps in its header.
    pub metadata: Vec<(String, String)>,
    /// Where the picture lies in its frame, if it is a crop.
    pub crop: Option<Crop>,
    /// What the film's `has_legend` draws, once the scene is known.
    pub legend: Option<Legend>,
    /// With it, the files are left as parts for another process to commit.
    pub stage: Option<Stage>,
}

impl Outputs {
    /// Every file of a frame.
    pub fn files(&self, frame: u32) -> impl Iterator<Item = PathBuf> {
        self.files_with_layers(frame).map(|(path, _)| path)
    }

    /// As [`Self::files`], each with its layer unless it holds the colour. Files of one format and
    /// one layer have the same bytes.
    pub fn files_with_layers(&self, frame: u32) -> impl Iterator<Item = (PathBuf, Option<Layer>)> {
        self.paths.iter().flat_map(move |pattern| self.files_of(pattern, frame))
    }

    fn files_of(&self, pattern: &Path, frame: u32) -> Vec<(PathBuf, Option<Layer>)> {
        if !has_layer_field(pattern) {
            return vec![(self.path(pattern, frame), None)];
        }
        let path = |layer: Layer| self.path(&fill(pattern, LAYER_FIELD, layer.name()), frame);
        self.film.layers.iter().map(|layer| (path(layer), Some(layer))).collect()
    }

    /// The name goes in last, so that a `#` or a `{layer}` in it stays text.
    pub fn path(&self, pattern: &Path, frame: u32) -> PathBuf {
        let numbered = frame_path(pattern, frame);
        let Some(name) = &self.name else { return numbered };
        fill(&numbered, NAME_FIELD, name)
    }

    /// Finds before the render what would make [`Self::write`] fail after it.
    pub fn check(&self, frames: u32, size: [u32; 2]) -> Result<()> {
        self.files(0).try_for_each(|file| check_writable(&file))?;
        self.check_formats(frames, size)
    }

    /// The part of [`Self::check`] that needs no folder.
    pub fn check_formats(&self, frames: u32, [width, height]: [u32; 2]) -> Result<()> {
        for path in &self.paths {
            check_layer_field(path, self.film.layers)?;
            if Format::of(path)? == Format::Jpeg && width.max(height) > 65_500 {
                let fault = "a JPEG holds at most 65500 pixels a side; use .png or .exr";
                return Err(Error::in_file(path, fault));
            }
            if frames > 1 && self.path(path, 0) == self.path(path, 1) {
                let fault = format!(
                    "all {frames} frames would go to this one file; \
                     put #### in its name where the frame number belongs"
                );
                return Err(Error::in_file(path, fault));
            }
        }
        let mut contents = HashMap::new();
        for (path, layer) in self.files_with_layers(0) {
            if contents.insert(path.clone(), layer).is_some_and(|other| other != layer) {
                let fault = "two outputs would put different layers in this file; rename one";
                return Err(Error::in_file(&path, fault));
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
        FilmRange::new(exponent, self.film.exposure_stops, largest, self.png_depth_scale())
    }

    /// How many of the picture's depths and ids these files would clip.
    pub fn clipped_labels(&self, picture: &Picture) -> u64 {
        self.png_depth_scale().map_or(0, |scale| layer_png::clipped_count(picture, scale))
    }

    /// Nothing unless layers go to PNG files.
    fn png_depth_scale(&self) -> Option<f64> {
        let is_layer_png =
            |path: &PathBuf| has_layer_field(path) && Format::of(path) == Ok(Format::Png);
        self.paths.iter().any(is_layer_png).then_some(self.film.depth_scale)
    }

    /// Whether every file is a PNG of the colour that needs no sight of the whole picture.
    pub fn is_png_in_strips(&self) -> bool {
        let is_color_png =
            |path: &PathBuf| Format::of(path) == Ok(Format::Png) && !has_layer_field(path);
        self.paths.iter().all(is_color_png) && !self.film.denoise && !self.film.has_legend
    }

    /// Begins a frame's files for strips like `first`. Nothing if they must be written in one go.
    pub fn begin_png(&self, frame: u32, size: [u32; 2], first: &Strip) -> Option<PartialPng> {
        let paths = Vec::from_iter(self.files(frame));
        if self.stage.is_some() || paths.iter().any(|path| is_stream(path)) {
            return None;
        }
        PartialPng::begin(&paths, size, first).ok()
    }

    /// As [`Self::write`], for strips that are PNG bands if [`Self::is_png_in_strips`].
    pub fn write_resolved(&self, resolved: &ResolvedFrame, frame: u32) -> Result<()> {
        if !self.is_png_in_strips() {
            return self.write(&resolved.picture(), frame);
        }
        let write =
            |path: PathBuf| write_file(&path, self.stage.as_ref(), |out| resolved.write_png(out));
        self.files(frame).map(write).fold(Ok(()), Result::and)
    }

    /// Writes every file of one frame. One that fails does not cost the others.
    pub fn write(&self, picture: &Picture, frame: u32) -> Result<()> {
        let denoised = self.film.denoise.then(|| denoise::denoised(picture)).transpose();
        // Should the denoiser fail, the noisy picture is still worth having.
        let picture = denoised.as_ref().ok().and_then(Option::as_ref).unwrap_or(picture);
        let written =
            Vec::from_iter(self.files_with_layers(frame).map(|(path, layer)| match layer {
                None => self.write_color(picture, &path),
                Some(layer) => self.write_layer(picture, layer, &path),
            }));
        written.into_iter().collect::<Result<()>>().and(denoised.map(drop))
    }

    /// The bytes of the PNG file that [`Self::write`] makes.
    pub fn png(&self, picture: &Picture) -> Result<Vec<u8>> {
        let denoised = self.film.denoise.then(|| denoise::denoised(picture)).transpose()?;
        let mut bytes = Vec::new();
        formats::png(&mut bytes, denoised.as_ref().unwrap_or(picture), &self.overlay(), &self.film)
            .map_err(|error| Error::Failed(format!("the PNG cannot be made: {error}")))?;
        Ok(bytes)
    }

    /// The RGB bytes that go into a JPEG file, but not denoised.
    pub fn opaque_pixels(&self, picture: &Picture) -> Vec<u8> {
        formats::opaque_pixels(picture, &self.overlay(), &self.film)
    }

    fn overlay(&self) -> Overlay {
        self.legend.as_ref().map(Legend::overlay).unwrap_or_default()
    }

    fn write_color(&self, picture: &Picture, path: &Path) -> Result<()> {
        let format = Format::of(path)?;
        write_file(path, self.stage.as_ref(), |out| match format {
            Format::Png => formats::png(out, picture, &self.overlay(), &self.film),
            Format::Jpeg => formats::jpeg(out, picture, &self.overlay(), &self.film),
            Format::Exr => formats::exr(out, picture, &self.film, self.crop, &self.metadata),
            Format::Pfm => formats::pfm(out, picture, &self.film),
            Format::Npy => npy::color(out, picture, &self.film),
        })
    }

    fn write_layer(&self, picture: &Picture, layer: Layer, path: &Path) -> Result<()> {
        let pixels = picture.layer(layer).expect("the film's layers are rendered");
        let is_png = Format::of(path)? == Format::Png;
        write_file(path, self.stage.as_ref(), |out| match is_png {
            true => layer_png::write(out, picture, pixels, &self.film),
            false => npy::layer(out, picture, pixels),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use exr::prelude::{FlatSamples, f16, read_all_flat_layers_from_file};
    use tempfile::TempDir;

    use super::*;
    use crate::film::{Background, PngDepth, ToneMap};
    use crate::settings::Layers;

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
        Outputs { paths: vec![path.clone()], film, metadata, ..Default::default() }
            .write(picture, 0)
            .unwrap();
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
    fn fields_in_a_name_stay_text_and_staged_layers_have_hashes_of_their_own() {
        let folder = tempfile::tempdir().unwrap();
        let film = FilmSettings { layers: Layers::of(&[Layer::Mask, Layer::Id]), ..plain() };
        let outputs = Outputs {
            paths: ["{name}-{layer}-##.png", "{name}.png"].map(|it| folder.path().join(it)).into(),
            name: Some("#{layer}".into()),
            stage: Some(Stage { number: 1, marker: None }),
            film,
            ..Default::default()
        };
        let files = ["#{layer}-id-07.png", "#{layer}-mask-07.png", "#{layer}.png"];
        let files = files.map(|name| folder.path().join(name));
        assert_eq!(Vec::from_iter(outputs.files(7)), files);

        let picture =
            Picture { object_id: Some(vec![1; 4]), mask: Some(vec![true; 4]), ..picture() };
        outputs.write(&picture, 7).unwrap();
        let hashes = outputs.hash_files(7);
        assert_eq!(Vec::from_iter(hashes.keys()), ["id.png", "mask.png", "png"]);
        assert!(!files.iter().any(|file| file.exists()));
        files.iter().for_each(|file| outputs.stage.as_ref().unwrap().commit(file).unwrap());
        assert!(outputs.have_hashes(7, &hashes));
        fs::copy(&files[0], &files[1]).unwrap();
        assert!(!outputs.have_hashes(7, &hashes));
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
