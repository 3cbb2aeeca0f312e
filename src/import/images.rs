//! Decodes textures and environment maps.

use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use rayon::prelude::*;

use super::{limits, source};
use crate::error::{Error, Result};
use crate::scene::Sky;

pub(super) fn read(path: &Path) -> Result<DynamicImage, String> {
    decode(&source::read(path)?, ImageFormat::from_extension(source::extension(path)))
}

/// `named_format` counts only where the bytes have no signature, as in TGA.
pub(super) fn decode(
    bytes: &[u8],
    named_format: Option<ImageFormat>,
) -> Result<DynamicImage, String> {
    let format = image::guess_format(bytes).ok().or(named_format);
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

pub(super) fn srgb_to_linear(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { libm::powf((value + 0.055) / 1.055, 2.4) }
}
