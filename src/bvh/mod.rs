//! Builds the compressed 8-wide BVH that the kernels traverse.
//!
//! One of two builders makes a binary tree, which is then collapsed into the wide tree of least SAH
//! cost (Ylitie, Karras and Laine, 2017). The result does not depend on the number of threads.

mod binary;
mod bounds;
mod collapse;
mod morton;
mod parallel;
mod ploc;
mod prim_ref;
mod sah;
mod split;
#[cfg(test)]
mod tests;
mod triangles;
mod wide;

use serde::{Deserialize, Serialize};

use crate::layout::MAX_TREE_DEPTH;
pub(crate) use bounds::Bounds;
pub(crate) use sah::IsCancelled;
pub(crate) use triangles::{Triangles, has_area};
pub(crate) use wide::Bvh;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Builder {
    /// By clustering, in about linear time.
    Quick,
    /// Several times slower to build, and faster to trace.
    Sah,
}

impl Builder {
    pub fn name(self) -> &'static str {
        match self {
            Self::Quick => "quick",
            Self::Sah => "sah",
        }
    }

    /// About the memory that it takes for this many triangles.
    pub fn peak_bytes(self, triangles: u32) -> u64 {
        // A wide node for about eight triangles, and each triangle's id.
        const WIDE_BYTES_PER_TRIANGLE: u64 = 14;
        let binary = match self {
            Self::Quick => ploc::byte_count(triangles),
            Self::Sah => sah::byte_count(triangles),
        };
        binary + WIDE_BYTES_PER_TRIANGLE * u64::from(triangles)
    }
}

/// How a tree came about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TreeInfo {
    pub builder: Builder,
    /// Whose cores built it, and in what time.
    pub rank: u32,
    pub seconds: f64,
    pub bytes: u64,
}

/// Nothing if the tree is too deep for the traversal stack.
pub(crate) fn build_quick(triangles: &impl Triangles) -> Option<Bvh> {
    Some(wide::emit(ploc::build(triangles))).filter(|bvh| bvh.depth <= MAX_TREE_DEPTH)
}

/// Nothing if it was cancelled.
pub(crate) fn build_sah(triangles: &impl Triangles, is_cancelled: IsCancelled) -> Option<Bvh> {
    sah::build(triangles, is_cancelled).map(wide::emit)
}
