//! The binary BVH, built top-down, in place and in parallel.
//!
//! Each subtree owns a range of slots: its references, then spare slots for those that spatial
//! splits will add. The inner node that splits a range is stored at the last slot of the left half,
//! so the recursion allocates nothing.

use bytemuck::{Zeroable, zeroed_vec};
use rayon::prelude::*;

use super::bounds::{Bounds, PackedBounds};
use super::collapse::{Costs, Decisions};
use super::parallel::{join, with_stack};
use super::prim_ref::PrimRef;
use super::split::{self, PrimInfo};
use super::triangles::Triangles;
use crate::layout::{MAX_TREE_DEPTH, NONE};

/// Spatial splits may double the references of a small scene, and add at most this many.
const MAX_SPLIT_REFS: usize = 4 << 20;
/// A subtree with more references than this builds its two children in parallel.
const PARALLEL_THRESHOLD: usize = 1024;

/// The slot of an inner node or, with the `LEAF` bit set, of a reference.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct NodeRef(u32);

impl NodeRef {
    const LEAF: u32 = 1 << 31;
}

#[derive(Clone, Copy, Zeroable)]
pub(super) struct InnerNode {
    bounds: PackedBounds,
    pub children: [NodeRef; 2],
    pub decisions: Decisions,
}

pub(super) struct BinaryTree {
    prims: Vec<PrimRef>,
    inner_nodes: Vec<InnerNode>,
    pub root: Option<NodeRef>,
}

impl BinaryTree {
    pub fn inner(&self, node_ref: NodeRef) -> Option<&InnerNode> {
        (node_ref.0 & NodeRef::LEAF == 0).then(|| &self.inner_nodes[node_ref.0 as usize])
    }

    pub fn prim(&self, node_ref: NodeRef) -> &PrimRef {
        &self.prims[(node_ref.0 & !NodeRef::LEAF) as usize]
    }

    pub fn bounds(&self, node_ref: NodeRef) -> Bounds {
        self.inner(node_ref)
            .map_or_else(|| self.prim(node_ref).padded_bounds(), |inner| inner.bounds.get())
    }
}

fn slot_count(triangles: usize) -> usize {
    triangles + (triangles + 64).min(MAX_SPLIT_REFS)
}

pub(super) fn byte_count(triangles: u32) -> u64 {
    (slot_count(triangles as usize) * (size_of::<PrimRef>() + size_of::<InnerNode>())) as u64
}

pub(super) fn build(triangles: &impl Triangles) -> BinaryTree {
    let triangle_count = triangles.count() as usize;
    let mut prims: Vec<PrimRef> = zeroed_vec(slot_count(triangle_count));
    prims[..triangle_count].par_iter_mut().enumerate().for_each(|(id, prim)| {
        *prim = PrimRef::new(id as u32, triangles.corners(id as u32));
    });
    let count = split::partition(&mut prims[..triangle_count], |prim| prim.id != NONE);
    let mut inner_nodes = zeroed_vec(prims.len());
    let info = PrimInfo::of(&prims[..count]);
    let builder = Builder { triangles, scene_area: info.bounds.half_area() };
    let record =
        BuildRecord { offset: 0, prims: &mut prims, inner_nodes: &mut inner_nodes, count, info };
    let root = (count > 0).then(|| with_stack(|| builder.build_subtree(record, 1)).node_ref);
    BinaryTree { prims, inner_nodes, root }
}

/// The slots of a subtree that is yet to be built.
struct BuildRecord<'a> {
    /// The index of its first slot in the whole tree.
    offset: usize,
    prims: &'a mut [PrimRef],
    inner_nodes: &'a mut [InnerNode],
    /// How many of the slots hold references. The rest are spare.
    count: usize,
    info: PrimInfo,
}

struct Subtree {
    node_ref: NodeRef,
    bounds: Bounds,
    costs: Costs,
}

struct Builder<'a, T> {
    triangles: &'a T,
    scene_area: f32,
}

impl<T: Triangles> Builder<'_, T> {
    fn build_subtree(&self, mut record: BuildRecord, depth: u32) -> Subtree {
        if record.count > 1 && record.info.centroid_bounds.size().max_element() == 0.0 {
            record.count = self.remove_duplicates(&mut record.prims[..record.count]);
        }
        if record.count == 1 {
            let bounds = record.prims[0].padded_bounds();
            let node_ref = NodeRef(record.offset as u32 | NodeRef::LEAF);
            return Subtree { node_ref, bounds, costs: Costs::of_prim(bounds.half_area()) };
        }
        let [left_count, right_count] = self.partition(&mut record, depth);
        let middle = left_count
            + (record.prims.len() - left_count - right_count) * left_count
                / (left_count + right_count);
        // Share the spare slots in proportion. Order does not matter, so move only the references
        // of the right half that lie in the left half's spare slots.
        let moved = (middle - left_count).min(right_count);
        record.prims.copy_within(left_count..left_count + moved, middle + right_count - moved);

        let (left_prims, right_prims) = record.prims.split_at_mut(middle);
        let (left_nodes, right_nodes) = record.inner_nodes.split_at_mut(middle);
        let descend = |offset, prims: &mut [PrimRef], inner_nodes: &mut [InnerNode], count| {
            let info = PrimInfo::of(&prims[..count]);
            self.build_subtree(BuildRecord { offset, prims, inner_nodes, count, info }, depth + 1)
        };
        let mut left = || descend(record.offset, left_prims, left_nodes, left_count);
        let mut right = || descend(record.offset + middle, right_prims, right_nodes, right_count);
        let (left, right) =
            if record.count > PARALLEL_THRESHOLD { join(left, right) } else { (left(), right()) };

        let bounds = left.bounds.union(right.bounds);
        let (costs, decisions) =
            Costs::of_inner_node(bounds.half_area(), &left.costs, &right.costs);
        record.inner_nodes[middle - 1] = InnerNode {
            bounds: PackedBounds::new(bounds),
            children: [left.node_ref, right.node_ref],
            decisions,
        };
        Subtree { node_ref: NodeRef((record.offset + middle - 1) as u32), bounds, costs }
    }

    /// Partitions the references into left and right, and returns their counts. Falls back to a
    /// median split if the SAH finds no split or the tree could exceed `MAX_TREE_DEPTH`.
    fn partition(&self, record: &mut BuildRecord, depth: u32) -> [usize; 2] {
        let median_depth = record.count.next_power_of_two().ilog2();
        if record.count > 2 && depth + median_depth < MAX_TREE_DEPTH {
            let (count, info) = (record.count, record.info);
            let best =
                split::split_by_sah(self.triangles, record.prims, count, info, self.scene_area);
            if let Some(counts) = best {
                return counts;
            }
        }
        let (half, axis) = (record.count / 2, record.info.centroid_bounds.size().max_position());
        let centroid = |prim: &PrimRef| prim.bounds.get().center()[axis];
        record.prims[..record.count]
            .select_nth_unstable_by(half, |a, b| centroid(a).total_cmp(&centroid(b)));
        [half, record.count - half]
    }

    /// Removes duplicates of opaque triangles, and returns how many references remain. Every ray
    /// would test all the duplicates, and an emitter would be counted twice.
    fn remove_duplicates(&self, prims: &mut [PrimRef]) -> usize {
        let vertex_bits =
            |prim: &PrimRef| -> [u32; 9] { bytemuck::cast(self.triangles.corners(prim.id)) };
        prims.sort_unstable_by_key(|prim| (vertex_bits(prim), prim.id));
        let mut kept = 1;
        for index in 1..prims.len() {
            let (last, prim) = (prims[kept - 1], prims[index]);
            if vertex_bits(&last) == vertex_bits(&prim) && self.triangles.is_opaque(last.id) {
                prims[kept - 1].bounds =
                    PackedBounds::new(last.bounds.get().union(prim.bounds.get()));
            } else {
                prims[kept] = prim;
                kept += 1;
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;

    /// Pairs of equal triangles, whose opacity cannot be asked with less than half a megabyte of stack.
    struct NeedingStack;

    impl Triangles for NeedingStack {
        fn count(&self) -> u32 {
            4 * PARALLEL_THRESHOLD as u32
        }

        fn corners(&self, id: u32) -> [Vec3; 3] {
            [Vec3::X, Vec3::Y, Vec3::Z * (id / 2) as f32]
        }

        fn is_opaque(&self, _: u32) -> bool {
            assert!(stacker::remaining_stack().unwrap() > 1 << 19);
            true
        }
    }

    #[test]
    fn subtrees_are_built_on_a_fresh_stack_when_the_threads_own_runs_low() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).stack_size(1 << 18);
        let bvh = pool.build().unwrap().install(|| crate::bvh::build(&NeedingStack));
        // Only `is_opaque` can have had the duplicates removed.
        assert!(bvh.triangle_ids.iter().all(|id| id % 2 == 0));
    }
}
