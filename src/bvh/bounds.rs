//! Axis-aligned bounding boxes.

use glam::{Vec3, Vec3A};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    pub min: Vec3A,
    pub max: Vec3A,
}

impl Bounds {
    pub const EMPTY: Self = Self { min: Vec3A::INFINITY, max: Vec3A::NEG_INFINITY };

    #[inline]
    pub fn point(point: Vec3A) -> Self {
        Self { min: point, max: point }
    }

    #[inline]
    pub fn around([a, b, c]: [Vec3; 3]) -> Self {
        Self::point(a.into()).with(b.into()).with(c.into())
    }

    #[inline]
    pub fn with(self, point: Vec3A) -> Self {
        self.union(Self::point(point))
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.min.cmpgt(self.max).any()
    }

    #[inline]
    pub fn center(self) -> Vec3A {
        (self.min + self.max) * 0.5
    }

    #[inline]
    pub fn size(self) -> Vec3A {
        (self.max - self.min).max(Vec3A::ZERO)
    }

    /// Half the surface area, which is proportional to the probability that a ray hits the box.
    #[inline]
    pub fn half_area(self) -> f32 {
        let size = self.size();
        size.dot(glam::Vec3Swizzles::yzx(size))
    }
}

/// [`Bounds`] without the SIMD padding: 24 bytes instead of 32.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct PackedBounds([[f32; 3]; 2]);

impl PackedBounds {
    #[inline]
    pub fn new(bounds: Bounds) -> Self {
        Self([bounds.min.into(), bounds.max.into()])
    }

    #[inline]
    pub fn get(&self) -> Bounds {
        Bounds { min: self.0[0].into(), max: self.0[1].into() }
    }
}
