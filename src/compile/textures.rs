//! Textures as the kernels read them. An image is stored once for all textures that show it.

use bytemuck::cast_slice_mut;
use image::DynamicImage;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::memory::SharedBytesMut;
use super::sections::{SectionWriter, TexturesHeader};
use crate::error::Result;
use crate::layout::{self, TEXELS_FLOATS, TEXELS_LINEAR_BYTES, TEXELS_SRGB_BYTES};
use crate::scene::color::srgb_to_linear;
use crate::scene::{Scene, Texture, Wrap, is_float};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Storage {
    Bytes,
    Floats,
    /// A 16-bit colour image, made linear.
    DecodedFloats,
}

#[derive(Default)]
pub(super) struct Textures {
    pub records: Vec<layout::Texture>,
    /// How many runs of 16 bytes the texels take.
    pub texel_blocks: usize,
    /// The first block of each stored image.
    offsets: IndexMap<(u32, Storage), usize>,
    peaks: IndexMap<u32, f32>,
}

/// The plane that holds a set of texture coordinates.
pub(super) fn uv_plane(set: u32) -> u32 {
    if set == 0 { 0 } else { layout::TANGENT_PLANE + set }
}

fn blocks_of(image: &DynamicImage, storage: Storage) -> usize {
    let texels = image.width() as usize * image.height() as usize;
    if storage == Storage::Bytes { texels.div_ceil(4) } else { texels }
}

impl Textures {
    /// Returns the texture's index. With `is_color`, integer texels are sRGB.
    pub fn add(&mut self, scene: &Scene, is_color: bool, texture: &Texture) -> u32 {
        let image = &scene.images[texture.image as usize];
        let (storage, format) = match image.color() {
            color if color.bytes_per_pixel() == color.channel_count() => {
                (Storage::Bytes, if is_color { TEXELS_SRGB_BYTES } else { TEXELS_LINEAR_BYTES })
            }
            _ if is_float(image) || !is_color => (Storage::Floats, TEXELS_FLOATS),
            _ => (Storage::DecodedFloats, TEXELS_FLOATS),
        };
        let offset = *self.offsets.entry((texture.image, storage)).or_insert_with(|| {
            self.texel_blocks += blocks_of(image, storage);
            self.texel_blocks - blocks_of(image, storage)
        });
        let [u_row, v_row] =
            [0, 1].map(|row| texture.transform.to_cols_array_2d().map(|column| column[row]));
        self.records.push(layout::Texture {
            offset: offset as u32,
            width: image.width(),
            height: image.height(),
            format,
            wrap: texture.wrap.map(|wrap| match wrap {
                Wrap::Repeat => layout::WRAP_REPEAT,
                Wrap::Clamp => layout::WRAP_CLAMP,
                Wrap::Mirror => layout::WRAP_MIRROR,
            }),
            nearest: texture.nearest.into(),
            channel: texture.channel.into(),
            u_row,
            strength: texture.strength,
            v_row,
            uv_plane: uv_plane(texture.uv_set.into()),
        });
        self.records.len() as u32 - 1
    }

    /// No texel of the image is brighter than this.
    pub fn peak(&mut self, scene: &Scene, image: u32) -> f32 {
        *self.peaks.entry(image).or_insert_with(|| {
            let (floats, channels): (&[f32], _) = match &*scene.images[image as usize] {
                DynamicImage::ImageRgb32F(texels) => (texels, 3),
                DynamicImage::ImageRgba32F(texels) => (texels, 4),
                _ => return 1.0,
            };
            let colors = floats.par_chunks(channels).flat_map_iter(|texel| &texel[..3]);
            colors.copied().map(radiance).reduce(|| 0.0, f32::max)
        })
    }

    /// The segment of their texels.
    pub fn write(&self, scene: &Scene) -> Result<SharedBytesMut> {
        let mut writer = SectionWriter::new();
        let header = TexturesHeader { texels: writer.reserve(self.texel_blocks) };
        let mut bytes = writer.allocate(&header)?;
        self.write_texels(scene, header.texels.get_mut(&mut bytes));
        Ok(bytes)
    }

    fn write_texels(&self, scene: &Scene, mut blocks: &mut [[u32; 4]]) {
        let mut jobs = Vec::new();
        for &(image, storage) in self.offsets.keys() {
            let image = &scene.images[image as usize];
            jobs.extend(
                blocks.split_off_mut(..blocks_of(image, storage)).map(|to| (image, storage, to)),
            );
        }
        jobs.into_par_iter().for_each(|(image, storage, blocks)| {
            if storage == Storage::Bytes {
                let bytes = image.to_rgba8();
                return cast_slice_mut(blocks)[..bytes.len()].copy_from_slice(&bytes);
            }
            let values = cast_slice_mut::<_, f32>(blocks).iter_mut();
            for (index, (to, &value)) in values.zip(image.to_rgba32f().iter()).enumerate() {
                let is_encoded = storage == Storage::DecodedFloats && index % 4 < 3;
                *to = if is_encoded { srgb_to_linear(value) } else { radiance(value) };
            }
        });
    }
}

/// Floating-point images may hold a negative, infinite or undefined value.
pub(super) fn radiance(value: f32) -> f32 {
    if value.is_finite() { value.max(0.0) } else { 0.0 }
}
