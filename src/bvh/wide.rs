//! Converts the binary tree to quantized wide nodes, level by level.

use glam::Vec3A;
use rayon::prelude::*;

use super::binary::{BinaryTree, NodeRef};
use super::bounds::Bounds;
use super::collapse::WIDTH;
use crate::layout::Node;

pub(crate) struct Bvh {
    /// The root is first, and children come after their parents.
    pub nodes: Vec<Node>,
    /// Triangle ids in leaf order. A spatially split triangle appears several times; degenerate
    /// triangles and duplicates of opaque ones do not appear.
    pub triangle_ids: Vec<u32>,
}

/// Consecutive nodes of one level. Their child and triangle indices are relative to the batch.
#[derive(Default)]
struct Batch {
    nodes: Vec<Node>,
    children: Vec<NodeRef>,
    triangle_ids: Vec<u32>,
}

pub(super) fn emit(tree: &BinaryTree) -> Bvh {
    let Some(root) = tree.root else {
        return Bvh { nodes: vec![Node::default()], triangle_ids: Vec::new() };
    };
    let mut bvh = Bvh { nodes: Vec::new(), triangle_ids: Vec::new() };
    let mut level = vec![root];
    while !level.is_empty() {
        let batches: Vec<Batch> =
            level.par_chunks(256).map(|node_refs| emit_batch(tree, node_refs)).collect();
        let next_level = bvh.nodes.len() + level.len();
        level.clear();
        for batch in batches {
            bvh.nodes.extend(batch.nodes.iter().map(|node| Node {
                first_child: node.first_child + (next_level + level.len()) as u32,
                first_triangle: node.first_triangle + bvh.triangle_ids.len() as u32,
                ..*node
            }));
            level.extend(batch.children);
            bvh.triangle_ids.extend(batch.triangle_ids);
        }
    }
    bvh
}

fn emit_batch(tree: &BinaryTree, node_refs: &[NodeRef]) -> Batch {
    let (mut batch, mut children) = (Batch::default(), Vec::new());
    for &node_ref in node_refs {
        children.clear();
        expand(tree, node_ref, WIDTH, &mut children);
        let mut node = node_with_grid(tree.bounds(node_ref));
        node.first_child = batch.children.len() as u32;
        node.first_triangle = batch.triangle_ids.len() as u32;
        for (slot, child) in assign_slots(tree, &children).into_iter().enumerate() {
            let Some(child) = child else { continue };
            quantize(&mut node, slot, tree.bounds(child));
            if is_wide_node(tree, child) {
                node.child_masks |= 1 << slot;
                batch.children.push(child);
            } else {
                let first = batch.triangle_ids.len();
                add_triangles(tree, child, first, &mut batch.triangle_ids);
                node.child_masks |=
                    ((1 << (batch.triangle_ids.len() - first)) - 1) << (8 + 3 * slot);
            }
        }
        batch.nodes.push(node);
    }
    batch
}

/// Appends the subtrees, at most `children` of them, that replace `node_ref` in a wide node.
fn expand(tree: &BinaryTree, node_ref: NodeRef, children: usize, found: &mut Vec<NodeRef>) {
    match tree
        .inner(node_ref)
        .map(|inner| (inner.children, inner.decisions.left_children(children)))
    {
        None | Some((_, 0)) => found.push(node_ref),
        Some(([left, right], on_left)) => {
            expand(tree, left, on_left, found);
            expand(tree, right, children - on_left, found);
        }
    }
}

fn is_wide_node(tree: &BinaryTree, node_ref: NodeRef) -> bool {
    tree.inner(node_ref).is_some_and(|inner| !inner.decisions.is_leaf())
}

fn add_triangles(tree: &BinaryTree, node_ref: NodeRef, first: usize, ids: &mut Vec<u32>) {
    if let Some(inner) = tree.inner(node_ref) {
        inner.children.into_iter().for_each(|child| add_triangles(tree, child, first, ids));
    } else if !ids[first..].contains(&tree.prim(node_ref).id) {
        ids.push(tree.prim(node_ref).id);
    }
}

/// Assigns children to slots by octant: where possible, bit a of the slot is set if the child lies
/// on the positive side of axis a. Traversal derives its front-to-back order from the slots. Leaves
/// are not ordered, and take any slot.
fn assign_slots(tree: &BinaryTree, children: &[NodeRef]) -> [Option<NodeRef>; WIDTH] {
    let mut slots = [(None, Vec3A::ZERO); WIDTH];
    for (entry, &child) in slots.iter_mut().zip(children) {
        *entry = (Some(child), tree.bounds(child).center());
    }
    let nodes =
        || slots.iter().filter(|entry| entry.0.is_some_and(|child| is_wide_node(tree, child)));
    let mean_center = nodes().map(|entry| entry.1).sum::<Vec3A>() / nodes().count().max(1) as f32;
    for (child, offset) in &mut slots {
        let is_ordered = child.is_some_and(|child| is_wide_node(tree, child));
        *offset = if is_ordered { *offset - mean_center } else { Vec3A::ZERO };
    }
    let octant = |slot: usize| Vec3A::from([0, 1, 2].map(|axis| (slot >> axis & 1) as f32));
    for _ in 0..WIDTH {
        let mut converged = true;
        for (a, b) in (0..WIDTH).flat_map(|b| (0..b).map(move |a| (a, b))) {
            if (slots[a].1 - slots[b].1).dot(octant(b) - octant(a)) > 0.0 {
                slots.swap(a, b);
                converged = false;
            }
        }
        if converged {
            break;
        }
    }
    slots.map(|entry| entry.0)
}

/// An empty node whose quantization grid extends slightly beyond `bounds` on every side.
fn node_with_grid(bounds: Bounds) -> Node {
    let origin = (bounds.min - bounds.size() / 8192.0).map(f32::next_down);
    let step = (bounds.max - origin) / 254.9;
    let upper_half = |step: f32| (step.to_bits() >> 16) + 1;
    Node {
        origin: origin.into(),
        step_xy: upper_half(step.x) << 16 | upper_half(step.y),
        step_z: step.z,
        ..Default::default()
    }
}

fn quantize(node: &mut Node, slot: usize, bounds: Bounds) {
    // In grid steps. It covers the rounding in the GPU's conversion of bytes to floats.
    const MARGIN: f32 = 0.01;
    let step = [f32::from_bits(node.step_xy), f32::from_bits(node.step_xy << 16), node.step_z];
    let steps_to = |corner: Vec3A| (corner - Vec3A::from(node.origin)) / Vec3A::from(step);
    let (low, high) = (steps_to(bounds.min) - MARGIN, steps_to(bounds.max) + MARGIN + 1.0);
    let planes: &mut [u8] = bytemuck::cast_slice_mut(&mut node.planes);
    for axis in 0..3 {
        planes[16 * axis + slot] = low[axis] as u8;
        planes[16 * axis + 8 + slot] = high[axis] as u8;
    }
}
