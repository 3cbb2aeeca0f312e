//! A rendered frame in linear floats.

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
}
