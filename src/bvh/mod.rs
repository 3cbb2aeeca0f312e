//! Builds the compressed 8-wide BVH that the kernels traverse.
//!
//! A binary tree is built first, by the surface area heuristic (SAH) with spatial splits (Stich,
//! Friedrich and Dietrich, 2009). It is then collapsed into the wide tree of least SAH cost
//! (Ylitie, Karras and Laine, 2017). The result does not depend on the number of threads.

mod binary;
mod bounds;
mod collapse;
mod parallel;
mod prim_ref;
mod split;
mod triangles;
mod wide;

pub(crate) use bounds::Bounds;
pub(crate) use triangles::{Triangles, has_area};
pub(crate) use wide::Bvh;

pub(crate) fn build(triangles: &impl Triangles) -> Bvh {
    wide::emit(&binary::build(triangles))
}

/// About the memory that [`build`] takes for this many triangles.
pub(crate) fn peak_bytes(triangles: u32) -> u64 {
    // A wide node for about eight triangles, and each triangle's id.
    const WIDE_BYTES_PER_TRIANGLE: u64 = 14;
    binary::byte_count(triangles) + WIDE_BYTES_PER_TRIANGLE * u64::from(triangles)
}
