//! Which branches of the binary tree become wide nodes, found by dynamic programming.

use super::binary::{Link, Tree};

pub(super) const WIDTH: usize = 8;
const LEAF_PIECES: u32 = 3;
/// Of testing a triangle, where visiting a node costs 1.
const TRIANGLE_COST: f32 = 0.7;

pub(super) struct Costs {
    /// Entry i is the least cost of the subtree as at most i + 1 children of a wide node.
    as_children: [f32; WIDTH - 1],
    pieces: u32,
}

/// The choices behind a branch's [`Costs`]. Bit 0: as a single child it is a leaf. Bits 3i to
/// 3i + 2: how many of i + 1 children its left side gets, or 0 if it stays a single child.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Plan(u32);

impl Plan {
    pub fn is_leaf(self) -> bool {
        self.0 & 1 == 1
    }

    fn left_share(self, children: usize) -> usize {
        if children == 1 { 0 } else { (self.0 >> (3 * (children - 1)) & 7) as usize }
    }
}

impl Costs {
    pub fn of_piece(area: f32) -> Self {
        Self { as_children: [area * TRIANGLE_COST; WIDTH - 1], pieces: 1 }
    }

    pub fn of_branch(area: f32, left: &Self, right: &Self) -> (Self, Plan) {
        let divided = |children: usize| {
            let cost = |share: usize| {
                left.as_children[share - 1] + right.as_children[children - share - 1]
            };
            (2..children).fold((cost(1), 1), |best, share| {
                if cost(share) < best.0 { (cost(share), share as u32) } else { best }
            })
        };
        let pieces = left.pieces + right.pieces;
        let (below, share) = divided(WIDTH);
        let (as_node, as_leaf) = (area + below, area * pieces as f32 * TRIANGLE_COST);
        let is_leaf = pieces <= LEAF_PIECES && as_leaf <= as_node;
        let mut plan = u32::from(is_leaf) | share << (3 * (WIDTH - 1));
        let mut as_children = [if is_leaf { as_leaf } else { as_node }; WIDTH - 1];
        for children in 2..WIDTH {
            let (cost, share) = divided(children);
            if cost <= as_children[0] {
                as_children[children - 1] = cost;
                plan |= share << (3 * (children - 1));
            }
        }
        (Self { as_children, pieces }, Plan(plan))
    }
}

/// Appends the at most `children` subtrees that stand for `link` in a wide node.
pub(super) fn expand(tree: &Tree, link: Link, children: usize, found: &mut Vec<Link>) {
    match tree.branch(link).map(|branch| (branch.children, branch.plan.left_share(children))) {
        None | Some((_, 0)) => found.push(link),
        Some(([left, right], share)) => {
            expand(tree, left, share, found);
            expand(tree, right, children - share, found);
        }
    }
}
