//! A rendered frame in linear floats.

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

use super::range::OutOfRange;

/// Every layer holds `width × height` pixels, top row first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Picture {
    pub width: u32,
    pub height: u32,
    /// Radiance. With `alpha` it is premultiplied, and the environment is not seen directly.
    pub color: Vec<[f32; 3]>,
    /// How much of each pixel geometry covers.
    pub alpha: Option<Vec<f32>>,
    pub albedo: Option<Vec<[f32; 3]>>,
    /// Shading normals in scene space, averaged over the pixel.
    pub normal: Option<Vec<[f32; 3]>>,
    /// Distance from the camera through the pixel's centre; infinite where nothing is.
    pub depth: Option<Vec<f32>>,
    /// The object at the pixel's centre, counted from 1; 0 where nothing is.
    pub object_id: Option<Vec<u32>>,
    pub out_of_range: OutOfRange,
}

impl Picture {
    /// A fingerprint of the size and of every layer's bits.
    pub fn hash(&self) -> u64 {
        let layers: [Option<&[u8]>; 6] = [
            Some(cast_slice(&self.color)),
            self.alpha.as_deref().map(cast_slice),
            self.albedo.as_deref().map(cast_slice),
            self.normal.as_deref().map(cast_slice),
            self.depth.as_deref().map(cast_slice),
            self.object_id.as_deref().map(cast_slice),
        ];
        let mut words = vec![self.width.into(), self.height.into()];
        for layer in layers {
            words.push(layer.is_some().into());
            words.push(xxh3_64(layer.unwrap_or_default()));
        }
        xxh3_64(cast_slice::<u64, u8>(&words))
    }

    pub fn is_black(&self) -> bool {
        self.color.iter().all(|color| *color == [0.0; 3])
    }
}
