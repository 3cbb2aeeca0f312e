//! How brightly each emissive triangle shines, with its texture.

use glam::{Vec2, Vec3};
use rayon::prelude::*;

use super::materials::{Materials, srgb_table};
use super::prototypes::Geometry;
use crate::kernel::mean_texel;
use crate::layout::{MATERIAL_INDEX_MASK, NONE, Texture, Words};
use crate::scene::Slot;

/// A triangle's texture is looked up about once a texel, within these counts and an even share of
/// `ALL_LOOKUPS`.
const FEWEST_LOOKUPS: u32 = 4;
const MOST_LOOKUPS: u32 = 1 << 16;
const ALL_LOOKUPS: usize = 1 << 24;
/// A triangle on which they found no light counts as this share of the peak.
const DARKEST: f32 = 1e-5;

/// For each of `emitters`, its mean radiance over its area and the three colours. It is never zero,
/// so that each can be sampled. `texels` are those of the materials' textures.
pub(super) fn mean_radiances(
    materials: &Materials,
    texels: &[Words],
    geometry: &Geometry,
    emitters: &[u32],
) -> Vec<f64> {
    let (srgb_table, planes) = (srgb_table(), Vec::from_iter(geometry.uv_planes()));
    let most = ((ALL_LOOKUPS / emitters.len().max(1)) as u32).clamp(FEWEST_LOOKUPS, MOST_LOOKUPS);
    let radiance = |&id: &u32| {
        let index = (geometry.mesh_of(id).material & MATERIAL_INDEX_MASK) as usize;
        let material = &materials.records[index];
        let (factor, texture) =
            (material.emission.into(), material.textures[Slot::Emission as usize]);
        if texture == NONE {
            return mean(factor);
        }
        let texture = &materials.textures.records[texture as usize];
        let corners = geometry.triangles[id as usize];
        let uvs = corners.map(|vertex| planes[texture.uv_plane as usize][vertex as usize]);
        let covered = covered_texels(texture, uvs);
        let lookups = covered.clamp(FEWEST_LOOKUPS, most);
        let found = factor * mean_texel(texture, texels, &srgb_table, uvs, lookups);
        // With too few lookups, a bright spot may lie between them.
        let missed = if lookups < covered { 0.25 / lookups as f32 } else { 0.0 };
        let least = f64::from(materials.peak_emissions[index]) * f64::from(missed.max(DARKEST));
        mean(found).max(least).clamp(f32::MIN_POSITIVE.into(), f32::MAX.into())
    };
    emitters.par_iter().map(radiance).collect()
}

pub(super) fn mean(color: Vec3) -> f64 {
    color.as_dvec3().element_sum() / 3.0
}

/// Those under the triangle, and along its edges for one that is thin.
fn covered_texels(texture: &Texture, uvs: [Vec2; 3]) -> u32 {
    let size = Vec2::new(texture.width as f32, texture.height as f32);
    let along = |row: [f32; 3], uv: Vec2| Vec3::from(row).dot(uv.extend(1.0));
    let [a, b, c] =
        uvs.map(|uv| size * Vec2::new(along(texture.u_row, uv), along(texture.v_row, uv)));
    ((b - a).perp_dot(c - a).abs() / 2.0 + a.distance(b) + a.distance(c)) as u32
}
