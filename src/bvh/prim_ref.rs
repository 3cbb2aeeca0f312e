//! Primitive references, which the builder sorts and splits in place of the triangles.

use bytemuck::Zeroable;
use glam::Vec3;

use super::bounds::{Bounds, PackedBounds};
use super::triangles::has_area;
use crate::layout::NONE;

/// The padding of a leaf's box, relative to its triangle's largest coordinate. It covers rounding
/// in the intersection test: see `kernels/geometry/traversal.h`.
const PADDING: f32 = 1.0 / (1 << 19) as f32;

/// A reference to a triangle, or after a spatial split to the part of it that lies in `bounds`.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct PrimRef {
    pub bounds: PackedBounds,
    /// The triangle's id, or `NONE` if it is degenerate.
    pub id: u32,
    padding: f32,
}

impl PrimRef {
    #[inline]
    pub fn new(id: u32, corners @ [a, b, c]: [Vec3; 3]) -> Self {
        Self {
            bounds: PackedBounds::new(Bounds::around(corners)),
            id: if has_area(corners) { id } else { NONE },
            padding: PADDING * a.abs().max(b.abs()).max(c.abs()).max_element(),
        }
    }

    #[inline]
    pub fn padded_bounds(&self) -> Bounds {
        let Bounds { min, max } = self.bounds.get();
        Bounds { min: min - self.padding, max: max + self.padding }
    }
}
