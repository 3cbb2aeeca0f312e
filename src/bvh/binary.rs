//! The binary tree, built in place and in parallel.
//!
//! Each subtree owns a run of slots: its pieces, then room for those that splitting will add. The
//! branch that divides a run sits at the last slot of its left part, so nothing is allocated.

use bytemuck::{Zeroable, zeroed_vec};
use rayon::prelude::*;

use super::{Triangles, has_area};
use super::bounds::{Bounds, StoredBounds};
use super::collapse::{Costs, Plan};
use super::split::{self, Extent};
use crate::layout::{MAX_TREE_DEPTH, NONE};

/// Splitting may double a small scene, and add this many pieces to a large one.
const MOST_ADDED_PIECES: usize = 4 << 20;
/// Fewer pieces are not worth another thread.
const PARALLEL_PIECES: usize = 1024;
/// Of a triangle's largest coordinate: see `kernels/geometry/traversal.h`.
const PADDING: f32 = 1.0 / (1 << 19) as f32;

/// A triangle, or the part of it that lies in a box.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Piece {
    pub bounds: StoredBounds,
    pub id: u32,
    padding: f32,
}

impl Piece {
    fn padded(&self) -> Bounds {
        let Bounds { min, max } = self.bounds.get();
        Bounds { min: min - self.padding, max: max + self.padding }
    }
}

/// The slot of a piece or of a branch.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Link(u32);

impl Link {
    const PIECE: u32 = 1 << 31;
}

#[derive(Clone, Copy, Zeroable)]
pub(super) struct Branch {
    bounds: StoredBounds,
    pub children: [Link; 2],
    pub plan: Plan,
}

pub(super) struct Tree {
    pieces: Vec<Piece>,
    branches: Vec<Branch>,
    pub root: Option<Link>,
}

impl Tree {
    pub fn branch(&self, link: Link) -> Option<&Branch> {
        (link.0 & Link::PIECE == 0).then(|| &self.branches[link.0 as usize])
    }

    pub fn piece(&self, link: Link) -> &Piece {
        &self.pieces[(link.0 & !Link::PIECE) as usize]
    }

    pub fn bounds(&self, link: Link) -> Bounds {
        self.branch(link).map_or_else(|| self.piece(link).padded(), |branch| branch.bounds.get())
    }
}

pub(super) fn build(triangles: &impl Triangles) -> Tree {
    let given = triangles.count() as usize;
    let mut pieces: Vec<Piece> = zeroed_vec(given + (given + 64).min(MOST_ADDED_PIECES));
    pieces[..given].par_iter_mut().enumerate().for_each(|(id, piece)| {
        let corners @ [a, b, c] = triangles.corners(id as u32);
        *piece = Piece {
            bounds: StoredBounds::new(Bounds::around(corners)),
            id: if has_area(corners) { id as u32 } else { NONE },
            padding: PADDING * a.abs().max(b.abs()).max(c.abs()).max_element(),
        };
    });
    let count = split::partition(&mut pieces[..given], |piece| piece.id != NONE);
    let mut branches = zeroed_vec(pieces.len());
    let extent = Extent::of(&pieces[..count]);
    let builder = Builder { triangles, scene_area: extent.bounds.half_area() };
    let run = Run { first: 0, pieces: &mut pieces, branches: &mut branches, count, extent };
    let root = (count > 0).then(|| builder.subtree(run, 1).link);
    Tree { pieces, branches, root }
}

struct Run<'a> {
    first: usize,
    pieces: &'a mut [Piece],
    branches: &'a mut [Branch],
    /// How many of the slots hold pieces.
    count: usize,
    extent: Extent,
}

struct Subtree {
    link: Link,
    bounds: Bounds,
    costs: Costs,
}

struct Builder<'a, T> {
    triangles: &'a T,
    scene_area: f32,
}

impl<T: Triangles> Builder<'_, T> {
    fn subtree(&self, mut run: Run, depth: u32) -> Subtree {
        if run.count > 1 && run.extent.centers.size().max_element() == 0.0 {
            run.count = self.drop_hidden_copies(&mut run.pieces[..run.count]);
        }
        if run.count == 1 {
            let bounds = run.pieces[0].padded();
            let link = Link(run.first as u32 | Link::PIECE);
            return Subtree { link, bounds, costs: Costs::of_piece(bounds.half_area()) };
        }
        let [left, right] = self.divide(&mut run, depth);
        let middle = left + (run.pieces.len() - left - right) * left / (left + right);
        // Only as many need to move as make way for the left part's spare room.
        let moved = (middle - left).min(right);
        run.pieces.copy_within(left..left + moved, middle + right - moved);

        let (low_pieces, high_pieces) = run.pieces.split_at_mut(middle);
        let (low_branches, high_branches) = run.branches.split_at_mut(middle);
        let descend = |first, pieces: &mut [Piece], branches: &mut [Branch], count| {
            let extent = Extent::of(&pieces[..count]);
            self.subtree(Run { first, pieces, branches, count, extent }, depth + 1)
        };
        let mut low = || descend(run.first, low_pieces, low_branches, left);
        let mut high = || descend(run.first + middle, high_pieces, high_branches, right);
        let (low, high) =
            if run.count > PARALLEL_PIECES { rayon::join(low, high) } else { (low(), high()) };

        let bounds = low.bounds.union(high.bounds);
        let (costs, plan) = Costs::of_branch(bounds.half_area(), &low.costs, &high.costs);
        run.branches[middle - 1] =
            Branch { bounds: StoredBounds::new(bounds), children: [low.link, high.link], plan };
        Subtree { link: Link((run.first + middle - 1) as u32), bounds, costs }
    }

    /// Puts the left pieces first and the right ones after them, and returns their counts.
    fn divide(&self, run: &mut Run, depth: u32) -> [usize; 2] {
        let halvings = run.count.next_power_of_two().ilog2();
        if run.count > 2 && depth + halvings < MAX_TREE_DEPTH {
            let (count, extent) = (run.count, run.extent);
            let best = split::best(self.triangles, run.pieces, count, extent, self.scene_area);
            if let Some(counts) = best {
                return counts;
            }
        }
        let (half, axis) = (run.count / 2, run.extent.centers.size().max_position());
        let place = |piece: &Piece| piece.bounds.get().center()[axis];
        run.pieces[..run.count].select_nth_unstable_by(half, |a, b| place(a).total_cmp(&place(b)));
        [half, run.count - half]
    }

    /// Copies would make every ray test them all, and a lamp shine twice. Returns how many stay.
    fn drop_hidden_copies(&self, pieces: &mut [Piece]) -> usize {
        let shape =
            |piece: &Piece| -> [u32; 9] { bytemuck::cast(self.triangles.corners(piece.id)) };
        pieces.sort_unstable_by_key(|piece| (shape(piece), piece.id));
        let mut kept = 1;
        for index in 1..pieces.len() {
            let (last, piece) = (pieces[kept - 1], pieces[index]);
            if shape(&last) == shape(&piece) && self.triangles.is_opaque(last.id) {
                pieces[kept - 1].bounds =
                    StoredBounds::new(last.bounds.get().union(piece.bounds.get()));
            } else {
                pieces[kept] = piece;
                kept += 1;
            }
        }
        kept
    }
}
