//! The image file formats.

use std::io::{self, Seek, Write};
use std::path::Path;

use exr::prelude::{self as openexr, FlatSamples, WritableImage, f16};
use image::codecs::jpeg::JpegEncoder;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::legend::Overlay;
use super::png::PngBand;
use super::strips::STRIP_ROWS;
use super::{ExrPrecision, FilmSettings, Picture, PngDepth};
use crate::error::{Error, Result};
use crate::settings::{ImageSettings, Layers};
use crate::tile::Tile;

const JPEG_QUALITY: u8 = 95;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Png,
    Jpeg,
    Exr,
    Pfm,
    Npy,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("png") => Ok(Self::Png),
            Some("jpg" | "jpeg") => Ok(Self::Jpeg),
            Some("exr") => Ok(Self::Exr),
            Some("pfm") => Ok(Self::Pfm),
            Some("npy") => Ok(Self::Npy),
            _ => Err(Error::in_file(
                path,
                "an image's name must end in .png, .jpg, .exr, .pfm or .npy",
            )),
        }
    }
}

/// The place of a picture that is a part of its frame.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Crop {
    /// The top left pixel.
    corner: [u32; 2],
    frame_size: [u32; 2],
}

impl Crop {
    pub fn of(settings: &ImageSettings) -> Option<Self> {
        settings.crop.map(|Tile { x, y, .. }| Self { corner: [x, y], frame_size: settings.size })
    }
}

pub(super) fn png(
    out: impl Write,
    picture: &Picture,
    overlay: &Overlay,
    film: &FilmSettings,
) -> io::Result<()> {
    let (height, rows) = (picture.height as usize, STRIP_ROWS as usize);
    let tops = (0..height).into_par_iter().step_by(rows);
    let bands: Vec<_> =
        tops.map(|top| PngBand::new(picture, overlay, top..height.min(top + rows), film)).collect();
    super::png::write(out, [picture.width, picture.height], &Vec::from_iter(&bands))
}

/// Three bytes of sRGB for each pixel, with white behind what is transparent.
pub(super) fn opaque_pixels(picture: &Picture, overlay: &Overlay, film: &FilmSettings) -> Vec<u8> {
    let mut film = *film;
    if film.kept_alpha(picture).is_some() {
        film.background = super::Background::Solid([1.0; 3]);
    }
    let mut pixels = vec![0; 3 * picture.color.len()];
    let rows = pixels.par_chunks_mut(3 * picture.width as usize).enumerate();
    rows.for_each(|(y, row)| film.display_row(picture, overlay, y, PngDepth::Eight, row));
    pixels
}

pub(super) fn jpeg(
    out: impl Write,
    picture: &Picture,
    overlay: &Overlay,
    film: &FilmSettings,
) -> io::Result<()> {
    let pixels = opaque_pixels(picture, overlay, film);
    JpegEncoder::new_with_quality(out, JPEG_QUALITY)
        .encode(&pixels, picture.width, picture.height, image::ExtendedColorType::Rgb8)
        .map_err(io::Error::other)
}

/// The negative scale means little-endian; rows run from the bottom up.
fn pfm_header(width: u32, height: u32) -> String {
    format!("PF\n{width} {height}\n-1.0\n")
}

pub(super) fn pfm(mut out: impl Write, picture: &Picture, film: &FilmSettings) -> io::Result<()> {
    out.write_all(pfm_header(picture.width, picture.height).as_bytes())?;
    let width = picture.width as usize;
    for y in (0..picture.height as usize).rev() {
        let row: Vec<_> = (y * width..(y + 1) * width)
            .map(|pixel| film.linear(picture, pixel).map(f32::to_le_bytes))
            .collect();
        out.write_all(row.as_flattened().as_flattened())?;
    }
    Ok(())
}

pub(super) fn exr(
    out: impl Write + Seek,
    picture: &Picture,
    film: &FilmSettings,
    crop: Option<Crop>,
    metadata: &[(String, String)],
) -> io::Result<()> {
    let whole = Crop { corner: [0, 0], frame_size: [picture.width, picture.height] };
    let Crop { corner: [x, y], frame_size: [width, height] } = crop.unwrap_or(whole);
    // OpenEXR's strings are UTF-8, which the crate's checked constructor would refuse.
    let text = |text: &str| openexr::Text::from_slice_unchecked(text.as_bytes());
    let mut attributes = openexr::LayerAttributes {
        layer_position: openexr::Vec2(x as i32, y as i32),
        software_name: Some(text(concat!("raytrace ", env!("CARGO_PKG_VERSION")))),
        ..Default::default()
    };
    // The crate keeps further attributes in a hash map, whose order would differ from run to run.
    let lines: Vec<_> = metadata.iter().map(|(key, value)| format!("{key}: {value}")).collect();
    attributes.comments = (!lines.is_empty()).then(|| text(&lines.join("\n")));
    let encoding = openexr::Encoding {
        compression: openexr::Compression::PIZ,
        blocks: openexr::Blocks::ScanLines,
        line_order: openexr::LineOrder::Increasing,
    };
    let channels = exr_channels(picture, film)
        .into_iter()
        .map(|(name, samples)| openexr::AnyChannel::new(name, samples));
    let channels = openexr::AnyChannels::sort(channels.collect());
    let size = (picture.width as usize, picture.height as usize);
    let frame = openexr::ImageAttributes::with_size((width as usize, height as usize));
    openexr::Image::new(frame, openexr::Layer::new(size, attributes, encoding, channels))
        .write()
        .to_buffered(out)
        .map_err(io::Error::other)
}

fn exr_channels(picture: &Picture, film: &FilmSettings) -> Vec<(&'static str, FlatSamples)> {
    let pixels = || (0..picture.color.len()).into_par_iter();
    let plane = |value: &(dyn Fn(usize) -> f32 + Sync)| match film.exr_precision {
        ExrPrecision::Float => FlatSamples::F32(pixels().map(value).collect()),
        // A sun is brighter than the largest half, and infinities ruin compositing.
        ExrPrecision::Half => FlatSamples::F16(
            pixels().map(|pixel| f16::from_f32(value(pixel).min(f16::MAX.to_f32()))).collect(),
        ),
    };
    let mut channels = Vec::new();
    for (axis, name) in ["R", "G", "B"].into_iter().enumerate() {
        channels.push((name, plane(&|pixel| film.linear(picture, pixel)[axis])));
    }
    for (layer, names) in [
        (&picture.albedo, ["albedo.R", "albedo.G", "albedo.B"]),
        (&picture.normal, ["normal.X", "normal.Y", "normal.Z"]),
        (&picture.world_normal, ["world_normal.X", "world_normal.Y", "world_normal.Z"]),
        (&picture.camera_normal, ["camera_normal.X", "camera_normal.Y", "camera_normal.Z"]),
    ] {
        let Some(layer) = layer else { continue };
        for (axis, name) in names.into_iter().enumerate() {
            channels.push((name, plane(&|pixel| layer[pixel][axis])));
        }
    }
    channels.extend(film.kept_alpha(picture).map(|alpha| ("A", plane(&|at| alpha[at]))));
    channels.extend(picture.depth.clone().map(|depth| ("Z", FlatSamples::F32(depth))));
    channels.extend(picture.object_id.clone().map(|ids| ("id", FlatSamples::U32(ids))));
    channels.extend(picture.planar_depth.clone().map(|it| ("planar_depth", FlatSamples::F32(it))));
    channels.extend(picture.mask.as_ref().map(|mask| ("mask", plane(&|at| mask[at].into()))));
    channels
}

/// Whether the file decodes whole, with the size of `settings` and, if an EXR, its depth, ids
/// and mask. It is for the files of release 0.1.0, so any `.npy` fails.
pub(super) fn is_decodable(path: &Path, settings: &ImageSettings) -> bool {
    let Tile { width, height, .. } = settings.area();
    let Layers { depth, object_id, mask, .. } = settings.layers;
    match Format::of(path) {
        Ok(Format::Png | Format::Jpeg) => {
            let decoded = image::ImageReader::open(path).ok().and_then(|mut reader| {
                reader.no_limits();
                reader.decode().ok()
            });
            decoded.is_some_and(|image| (image.width(), image.height()) == (width, height))
        }
        Ok(Format::Exr) => openexr::read_first_flat_layer_from_file(path).is_ok_and(|image| {
            let openexr::Layer { size, channel_data, .. } = image.layer_data;
            let has = |name: &str| channel_data.list.iter().any(|channel| channel.name == *name);
            size == (width as usize, height as usize).into()
                && ["Z", "id", "mask"].map(has) == [depth, object_id, mask]
        }),
        Ok(Format::Pfm) => std::fs::read(path).is_ok_and(|bytes| {
            let pixels = bytes.strip_prefix(pfm_header(width, height).as_bytes());
            pixels.is_some_and(|it| it.len() as u64 == 12 * settings.area().pixel_count())
        }),
        Ok(Format::Npy) | Err(_) => false,
    }
}
