//! Path guiding: what a frame's paths know of its light before they are traced.
//!
//! Every device trains the same guides, from paths that belong to no pixel. So a guide is a function
//! of the scene, the camera, the whole frame's size and the seed, and is neither stored nor sent to other ranks.

mod cell;
mod chances;
mod lobes;
mod schedule;
mod sums;
#[cfg(test)]
mod tests;
mod trainer;
mod tree;

use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::layout::guide::{self as layout, GuideCell};
use crate::layout::{Pointer, Words};
pub(crate) use schedule::{is_any_guided, may_repay_training};
pub(crate) use sums::TrainingSums;
pub(crate) use trainer::{Round, Trainer};

/// As [`layout::Guide`], with its arrays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Guide {
    /// As many of each, and a power of two.
    cells: Vec<GuideCell>,
    nodes: Vec<Words>,
    brightness: f32,
}

impl Guide {
    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    fn at(&self, cells: u64, nodes: u64) -> layout::Guide {
        assert!(self.cells.len().is_power_of_two() && self.nodes.len() == self.cells.len());
        layout::Guide {
            cells: Pointer::new(cells),
            nodes: Pointer::new(nodes),
            depth: self.cells.len().ilog2(),
            brightness: self.brightness,
        }
    }

    /// It points into `self`.
    pub fn on_host(&self) -> layout::Guide {
        self.at(self.cells.as_ptr() as u64, self.nodes.as_ptr() as u64)
    }

    /// Appends it to `words`, which are to be copied to `address`. Cells start at multiples of
    /// their size from there.
    pub fn pack(&self, words: &mut Vec<u64>, address: u64) -> layout::Guide {
        let mut append = |bytes: &[u8]| {
            let start = words.len();
            words.resize(start + bytes.len().next_multiple_of(size_of::<GuideCell>()) / 8, 0);
            bytemuck::cast_slice_mut(&mut words[start..])[..bytes.len()].copy_from_slice(bytes);
            address + size_of_val(&words[..start]) as u64
        };
        self.at(
            append(bytemuck::cast_slice(&self.cells)),
            append(bytemuck::cast_slice(&self.nodes)),
        )
    }
}

/// The guides of some samples of a frame, each with the first stage that it serves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stages(Vec<(u32, Arc<Guide>)>);

/// Guides that the CPU's kernels may read.
#[derive(Default)]
pub(crate) struct HostGuides<'a>(layout::Guides, PhantomData<&'a Stages>);

impl HostGuides<'_> {
    pub fn layout(&self) -> &layout::Guides {
        &self.0
    }
}

impl Stages {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn layout(&self, mut place: impl FnMut(&Guide) -> layout::Guide) -> layout::Guides {
        let mut guides = layout::Guides::default();
        for (first, guide) in &self.0 {
            guides.stages[*first as usize..].fill(place(guide));
        }
        guides
    }

    pub fn on_host(&self) -> HostGuides<'_> {
        HostGuides(self.layout(Guide::on_host), PhantomData)
    }
}
