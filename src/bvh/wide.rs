//! Writes the wide nodes, level by level.

use glam::Vec3A;
use rayon::prelude::*;

use super::binary::{Link, Tree};
use super::collapse::{WIDTH, expand};
use super::{Bounds, Bvh};
use crate::layout::Node;

/// Some nodes of a level. Their links count from the start of the batch.
#[derive(Default)]
struct Batch {
    nodes: Vec<Node>,
    children: Vec<Link>,
    triangle_ids: Vec<u32>,
}

pub(super) fn emit(tree: &Tree) -> Bvh {
    let Some(root) = tree.root else {
        return Bvh { nodes: vec![Node::default()], triangle_ids: Vec::new() };
    };
    let mut bvh = Bvh { nodes: Vec::new(), triangle_ids: Vec::new() };
    let mut level = vec![root];
    while !level.is_empty() {
        let batches: Vec<Batch> =
            level.par_chunks(256).map(|links| batch_of(tree, links)).collect();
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

fn batch_of(tree: &Tree, links: &[Link]) -> Batch {
    let (mut batch, mut children) = (Batch::default(), Vec::new());
    for &link in links {
        children.clear();
        expand(tree, link, WIDTH, &mut children);
        let mut node = grid_over(tree.bounds(link));
        node.first_child = batch.children.len() as u32;
        node.first_triangle = batch.triangle_ids.len() as u32;
        for (slot, child) in seat(tree, &children).into_iter().enumerate() {
            let Some(child) = child else { continue };
            quantize(&mut node, slot, tree.bounds(child));
            if is_node(tree, child) {
                node.contents |= 1 << slot;
                batch.children.push(child);
            } else {
                let first = batch.triangle_ids.len();
                add_triangles(tree, child, first, &mut batch.triangle_ids);
                node.contents |= ((1 << (batch.triangle_ids.len() - first)) - 1) << (8 + 3 * slot);
            }
        }
        batch.nodes.push(node);
    }
    batch
}

fn is_node(tree: &Tree, link: Link) -> bool {
    tree.branch(link).is_some_and(|branch| !branch.plan.is_leaf())
}

fn add_triangles(tree: &Tree, link: Link, first: usize, ids: &mut Vec<u32>) {
    if let Some(branch) = tree.branch(link) {
        branch.children.into_iter().for_each(|child| add_triangles(tree, child, first, ids));
    } else if !ids[first..].contains(&tree.piece(link).id) {
        ids.push(tree.piece(link).id);
    }
}

/// Gives each child a slot whose bit a is set if it lies on the positive side of axis a, as far as
/// that can be done. Rays visit nodes in an order that follows from this; leaves need none.
fn seat(tree: &Tree, children: &[Link]) -> [Option<Link>; WIDTH] {
    let mut seats = [(None, Vec3A::ZERO); WIDTH];
    for (seat, &child) in seats.iter_mut().zip(children) {
        *seat = (Some(child), tree.bounds(child).center());
    }
    let nodes = || seats.iter().filter(|seat| seat.0.is_some_and(|child| is_node(tree, child)));
    let middle = nodes().map(|seat| seat.1).sum::<Vec3A>() / nodes().count().max(1) as f32;
    for (child, offset) in &mut seats {
        let is_ordered = child.is_some_and(|child| is_node(tree, child));
        *offset = if is_ordered { *offset - middle } else { Vec3A::ZERO };
    }
    let corner = |slot: usize| Vec3A::from([0, 1, 2].map(|axis| (slot >> axis & 1) as f32));
    for _ in 0..WIDTH {
        let mut is_settled = true;
        for (a, b) in (0..WIDTH).flat_map(|b| (0..b).map(move |a| (a, b))) {
            if (seats[a].1 - seats[b].1).dot(corner(b) - corner(a)) > 0.0 {
                seats.swap(a, b);
                is_settled = false;
            }
        }
        if is_settled {
            break;
        }
    }
    seats.map(|seat| seat.0)
}

/// An empty node whose grid reaches a little beyond `bounds` on every side.
fn grid_over(bounds: Bounds) -> Node {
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
    // In steps. It covers the rounding of the GPU's way of turning bytes into floats.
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
