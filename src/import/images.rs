//! Decodes textures and environment maps.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use image::{DynamicImage, GenericImageView, ImageDecoder, ImageFormat, ImageReader, Limits};
use rayon::prelude::*;

use super::log::Log;
use super::{limits, source};
use crate::error::{Error, Result};
use crate::scene::Sky;
use crate::scene::color::srgb_to_linear;

pub(super) fn read(path: &Path) -> Result<DynamicImage, String> {
    decode(&source::read(path)?, ImageFormat::from_extension(source::extension(path)))
}

/// Returns the images that could be read, and for each file its index among them.
pub(super) fn read_all(
    files: Vec<PathBuf>,
    log: &mut Log,
) -> (Vec<DynamicImage>, Vec<Option<u32>>) {
    let decoded: Vec<_> = files.par_iter().map(|file| read(file)).collect();
    let mut images = Vec::new();
    let mut indices = Vec::new();
    for (file, image) in files.iter().zip(decoded) {
        log.read(file);
        indices.push(image.is_ok().then_some(images.len() as u32));
        match image {
            Ok(image) => images.push(image),
            Err(fault) => log.warn(file, format!("left out this texture: {fault}")),
        }
    }
    (images, indices)
}

/// `fallback_format` is used only if the bytes have no signature, as in TGA.
pub(super) fn decode(
    bytes: &[u8],
    fallback_format: Option<ImageFormat>,
) -> Result<DynamicImage, String> {
    let format = image::guess_format(bytes).ok().or(fallback_format);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format.ok_or("not an image")?);
    let mut allowed = Limits::default();
    allowed.max_alloc = Some(limits::IMAGE_BYTES);
    reader.limits(allowed);
    let decoder = reader.into_decoder().map_err(|error| error.to_string())?;
    let (width, height) = decoder.dimensions();
    if width == 0 || height == 0 {
        return Err("the image has no pixels".into());
    }
    limits::check(width.max(height).into(), limits::IMAGE_SIDE.into(), "pixels on a side")?;
    limits::check(decoder.total_bytes(), limits::IMAGE_BYTES, "bytes of texels")?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(|error| error.to_string())?;
    let floats: &mut [f32] = match &mut image {
        DynamicImage::ImageRgb32F(texels) => texels,
        DynamicImage::ImageRgba32F(texels) => texels,
        _ => &mut [],
    };
    floats.par_iter_mut().filter(|v| !(v.is_finite() && **v > 0.0)).for_each(|value| *value = 0.0);
    Ok(image)
}

/// The channel that holds a mask's opacity: alpha if any texel is not opaque, or else the first.
pub(super) fn alpha_channel(image: &DynamicImage) -> u8 {
    let cut_out = image.color().has_alpha() && image.pixels().any(|(.., texel)| texel[3] < 255);
    if cut_out { 3 } else { 0 }
}

/// Reads an equirectangular map: HDR, EXR, or an ordinary sRGB image.
pub(crate) fn environment(path: &Path) -> Result<Sky> {
    let image = read(path).map_err(|fault| Error::in_file(path, fault))?;
    let linear = matches!(image, DynamicImage::ImageRgb32F(_) | DynamicImage::ImageRgba32F(_));
    let mut map = image.into_rgb32f();
    if !linear {
        map.par_iter_mut().for_each(|value| *value = srgb_to_linear(*value));
    }
    Ok(Sky::Map(map))
}
