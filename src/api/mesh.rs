//! Triangles that a library's caller has in memory.

use crate::import::MeshSlices;
use crate::scene::material_presets::MaterialPreset;

/// Triangles of one material, borrowed from the caller. Each mesh is one object of the id layer.
///
/// It is matte grey and flat-shaded unless told otherwise.
/// [`Scene::from_meshes`](crate::Scene::from_meshes) checks the values.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Mesh<'a>(pub(super) MeshSlices<'a>);

impl<'a> Mesh<'a> {
    /// Each triangle has three indices into `positions`, counter-clockwise seen from the front.
    pub fn new(positions: &'a [[f32; 3]], triangles: &'a [[u32; 3]]) -> Self {
        Self(MeshSlices { positions, triangles, ..Default::default() })
    }

    /// A normal for each position, for smooth shading.
    pub fn normals(self, normals: &'a [[f32; 3]]) -> Self {
        Self(MeshSlices { normals, ..self.0 })
    }

    /// A linear RGB colour from 0 to 1 for each position. [`Self::color`] multiplies them.
    pub fn vertex_colors(self, colors: &'a [[f32; 3]]) -> Self {
        Self(MeshSlices { colors, ..self.0 })
    }

    /// A ready-made material.
    pub fn material(self, preset: MaterialPreset) -> Self {
        Self(MeshSlices { material: Some(preset), ..self.0 })
    }

    /// The material's colour, as linear RGB from 0 to 1.
    pub fn color(self, color: [f32; 3]) -> Self {
        Self(MeshSlices { color: Some(color), ..self.0 })
    }

    /// Makes it a lamp: the radiance that leaves its front side.
    pub fn emission(self, radiance: [f32; 3]) -> Self {
        Self(MeshSlices { emission: radiance, ..self.0 })
    }
}
