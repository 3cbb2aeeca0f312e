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
    /// Asks for [`Block::patch_rays`].
    pub counts_rays: bool,
}

/// The sums of a batch's pixels, patch after patch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Block {
    /// Travels as a message's payload.
    #[serde(skip)]
    pub sums: Vec<u64>,
    pub tally: Tally,
    pub patch_rays: Vec<u64>,
}

impl Block {
    /// What a device's sums start from, so that a black pixel differs from memory that was never
    /// written or copied.
    pub const MARK: u64 = 0x5555_5555_5555_5555;

    /// Takes [`Self::MARK`] off the sums. Returns whether none of them had lost it.
    pub fn unmark(&mut self) -> bool {
        self.sums.iter_mut().fold(true, |is_whole, sum| {
            let is_marked = *sum != 0;
            *sum = sum.wrapping_sub(Self::MARK);
            is_whole & is_marked
        })
    }
}

impl Batch {
    pub fn new(sampling: Sampling) -> Self {
        Self { sampling, patches: Vec::new(), pixel_count: 0, path_count: 0, counts_rays: false }
    }

    /// A batch holds fewer than 2³² paths.
    pub fn push(&mut self, view: View, tile: Tile, samples: std::ops::Range<u32>) {
        let (pixel_count, sample_count) = (tile.pixel_count() as u32, samples.len() as u32);
        let owes_center = self.sampling.center_channel != NONE && samples.start == 0;
        let paths_per_pixel = sample_count + u32::from(owes_center);
        self.patches.push(Patch {
            view,
            x: tile.x,
            y: tile.y,
            width: tile.width,
            pixel_count,
            first_sample: samples.start,
            sample_count,
            paths_per_pixel,
            first_pixel: self.pixel_count,
            first_path: self.path_count,
        });
        self.pixel_count += pixel_count;
        self.path_count += pixel_count * paths_per_pixel;
    }

    pub fn sum_count(&self) -> usize {
        self.pixel_count as usize * self.sampling.channels as usize
    }

    /// Adds up a count for each pixel to one for each patch.
    pub fn by_patch(&self, counts: &[u64]) -> Vec<u64> {
        let of =
            |patch: &Patch| &counts[patch.first_pixel as usize..][..patch.pixel_count as usize];
        self.patches.iter().map(|patch| of(patch).iter().sum()).collect()
    }

    /// The patch that has the batch's `pixel`, and the pixel's index in it.
    pub fn locate(&self, pixel: u32) -> (&Patch, u32) {
        let patch =
            &self.patches[self.patches.partition_point(|patch| patch.first_pixel <= pixel) - 1];
        (patch, pixel - patch.first_pixel)
    }
}
