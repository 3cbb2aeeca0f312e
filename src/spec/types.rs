//! The values of a spec that have no type further down.

use std::path::PathBuf;

/// The light from all round, which is also the background.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Environment {
    /// Black.
    None,
    /// The built-in soft lights.
    Studio,
    /// The same linear RGB radiance from every direction.
    Color([f32; 3]),
    /// An equirectangular image.
    File(PathBuf),
}

/// How a camera maps directions to pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Projection {
    /// A pinhole or a thin lens.
    Perspective,
    /// Parallel rays.
    Orthographic,
    /// All 360°, for a frame of 2:1.
    Equirectangular,
}

/// What an image can hold beside its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layer {
    /// The surface's colour, without lighting.
    Albedo,
    /// The shading normal.
    Normal,
    /// The distance from the camera.
    Depth,
    /// The object's number.
    Id,
}
