//! Tasks as a device takes them, and the pixels that it gives back.

use serde::{Deserialize, Serialize};

use crate::kernel::Tally;
use crate::layout::{NONE, Patch, Sampling, View};
use crate::tile::Tile;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub sampling: Sampling,
    pub patches: Vec<Patch>,
    pub pixel_count: u32,
    pub path_count: u32,
}

/// The sums of a batch's pixels, patch after patch.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Block {
    pub sums: Vec<u64>,
    pub tally: Tally,
}

impl Batch {
    pub fn new(sampling: Sampling) -> Self {
        Self { sampling, patches: Vec::new(), pixel_count: 0, path_count: 0 }
    }

    /// A batch holds fewer than 2³² paths.
    pub fn push(&mut self, view: View, tile: Tile, samples: std::ops::Range<u32>) {
        let sample_count = samples.len() as u32;
        let owes_center = self.sampling.center_channel != NONE && samples.start == 0;
        let paths_per_pixel = sample_count + u32::from(owes_center);
        self.patches.push(Patch {
            view,
            x: tile.x,
            y: tile.y,
            width: tile.width,
            first_sample: samples.start,
            sample_count,
            paths_per_pixel,
            first_pixel: self.pixel_count,
            first_path: self.path_count,
        });
        self.pixel_count += tile.pixel_count() as u32;
        self.path_count += tile.pixel_count() as u32 * paths_per_pixel;
    }

    pub fn sum_count(&self) -> usize {
        self.pixel_count as usize * self.sampling.channels as usize
    }

    /// The patch that has the batch's `pixel`, and the pixel's index in it.
    pub fn locate(&self, pixel: u32) -> (&Patch, u32) {
        let patch =
            &self.patches[self.patches.partition_point(|patch| patch.first_pixel <= pixel) - 1];
        (patch, pixel - patch.first_pixel)
    }
}
