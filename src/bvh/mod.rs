//! Builds the compressed 8-wide BVH that the kernels walk.
//!
//! A binary tree comes first, by the surface area heuristic with spatial splits (Stich, Friedrich
//! and Dietrich, 2009). It is then collapsed at the least cost (Ylitie, Karras and Laine, 2017).
//! The result does not depend on the number of threads.

mod binary;
mod bounds;
mod collapse;
mod split;
mod wide;

use glam::Vec3;

use crate::layout::Node;
pub(crate) use bounds::Bounds;

/// Triangles within ±1, numbered from zero.
pub(crate) trait Triangles: Sync {
    fn count(&self) -> u32;
    fn corners(&self, id: u32) -> [Vec3; 3];
    /// Whether no ray passes through it, so that a later copy of it is never seen.
    fn is_opaque(&self, id: u32) -> bool;
}

/// Whether a triangle gets into the tree. The kernels divide by the length of its normal.
pub(crate) fn has_area([a, b, c]: [Vec3; 3]) -> bool {
    (b - a).cross(c - a).length_squared() > 1e-36
}

pub(crate) struct Bvh {
    /// The root is first, and children come after their parents.
    pub nodes: Vec<Node>,
    /// The triangles in the order in which the nodes count them. One that was split appears
    /// several times; one that has no area, or is hidden by a copy, does not appear.
    pub triangle_ids: Vec<u32>,
}

pub(crate) fn build(triangles: &impl Triangles) -> Bvh {
    wide::emit(&binary::build(triangles))
}
