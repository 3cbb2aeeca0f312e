//! The complete k-d tree whose leaves are a guide's cells, as `find_cell` in
//! `kernels/guide/guidance.h` reads it.

use glam::DVec3;

use crate::layout::Words;

/// A plane across an axis of the position, or from 3 on of the normal.
#[derive(Clone, Copy, Default)]
pub(super) struct Split(u32);

impl Split {
    const OF_NORMAL: u32 = 4;

    pub fn new(axis: usize, at: f64) -> Self {
        let bits = if axis < 3 { axis as u32 } else { Self::OF_NORMAL | (axis as u32 - 3) };
        Self((at as f32).to_bits() & !7 | bits)
    }

    /// Zero for a split of normals, since a point lies on both its sides.
    fn height_of(self, point: DVec3) -> f64 {
        match self.0 & Self::OF_NORMAL {
            0 => point[self.0 as usize & 3] - f64::from(f32::from_bits(self.0)),
            _ => 0.0,
        }
    }
}

/// The inner nodes by their numbers, from 1. The cells follow them in number.
pub(super) struct Tree(Vec<Split>);

impl Tree {
    pub fn of_one_cell() -> Self {
        Self(vec![Split::default()])
    }

    pub fn cell_count(&self) -> usize {
        self.0.len()
    }

    /// Takes one for each cell. Cell i becomes the cells 2i and 2i + 1.
    pub fn split_cells(&mut self, splits: impl Iterator<Item = Split>) {
        self.0.extend(splits);
    }

    pub fn pack(&self) -> Vec<Words> {
        let split = |node: usize| self.0.get(node).map_or(0, |split| split.0);
        (0..self.0.len()).map(|node| [node, 2 * node, 2 * node + 1, 0].map(split)).collect()
    }

    /// For searches among the cells that are `wanted`.
    pub fn among(&self, wanted: impl Iterator<Item = bool>) -> Search<'_> {
        let mut has_wanted = vec![false; self.0.len()];
        has_wanted.extend(wanted);
        for node in (1..self.0.len()).rev() {
            has_wanted[node] = has_wanted[2 * node] || has_wanted[2 * node + 1];
        }
        Search { splits: &self.0, has_wanted }
    }
}

pub(super) struct Search<'a> {
    splits: &'a [Split],
    /// For each node and each cell.
    has_wanted: Vec<bool>,
}

impl Search<'_> {
    /// Those that come within `reach` of `point` along every axis, with any normal.
    pub fn cells_near(&self, point: DVec3, reach: f64) -> impl Iterator<Item = usize> {
        let mut stack = vec![1];
        std::iter::from_fn(move || {
            loop {
                let node = stack.pop()?;
                if !self.has_wanted[node] {
                    continue;
                }
                let Some(split) = self.splits.get(node) else {
                    return Some(node - self.splits.len());
                };
                let height = split.height_of(point);
                stack.extend((height <= reach).then_some(2 * node));
                stack.extend((height >= -reach).then_some(2 * node + 1));
            }
        })
    }
}
