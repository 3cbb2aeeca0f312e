//! Tasks as a device takes them, and the pixels that it gives back.

use serde::{Deserialize, Serialize};

use crate::kernel::checksum;
use crate::layout::{KernelTask, NONE, RayCounts, SUM_MARK, Sampling, View};
use crate::tile::Tile;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub sampling: Sampling,
    pub tasks: Vec<KernelTask>,
    pub pixel_count: u32,
    pub path_count: u32,
    /// Asks for [`BatchResult::task_rays`].
    pub counts_rays: bool,
}

/// The sums of a batch's pixels, task after task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct BatchResult {
    /// Travels as a message's payload.
    #[serde(skip)]
    pub sums: Vec<u64>,
    /// Of the sums with their marks. The device sums it, and it is checked on the way to the film.
    pub checksum: u64,
    pub counts: RayCounts,
    pub task_rays: Vec<u64>,
}

impl BatchResult {
    /// Takes [`SUM_MARK`] off the sums. Returns whether none of them had lost it.
    pub fn unmark(&mut self) -> bool {
        self.sums.iter_mut().fold(true, |is_whole, sum| {
            let is_marked = *sum != 0;
            *sum = sum.wrapping_sub(SUM_MARK);
            is_whole & is_marked
        })
    }

    /// Of a result whose marks are off.
    pub fn matches_checksum(&self) -> bool {
        checksum(&self.sums, 0, SUM_MARK) == self.checksum
    }

    /// Of a result whose marks are off: keeps the first `count` sums, with their checksum.
    pub fn truncate(&mut self, count: usize) {
        self.checksum = self.checksum.wrapping_sub(checksum(&self.sums[count..], count, SUM_MARK));
        self.sums.truncate(count);
    }
}

impl Batch {
    pub fn new(sampling: Sampling) -> Self {
        Self { sampling, tasks: Vec::new(), pixel_count: 0, path_count: 0, counts_rays: false }
    }

    /// A batch holds fewer than 2³² paths.
    pub fn push(&mut self, view: View, tile: Tile, samples: std::ops::Range<u32>) {
        let (pixel_count, sample_count) = (tile.pixel_count() as u32, samples.len() as u32);
        let has_center_ray = self.sampling.center_channel != NONE && samples.start == 0;
        let paths_per_pixel = sample_count + u32::from(has_center_ray);
        self.tasks.push(KernelTask {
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
            unused: 0,
        });
        self.pixel_count += pixel_count;
        self.path_count += pixel_count * paths_per_pixel;
    }

    pub fn sum_count(&self) -> usize {
        self.pixel_count as usize * self.sampling.channels as usize
    }

    /// Adds up a count for each pixel to one for each task.
    pub fn by_task(&self, counts: &[u64]) -> Vec<u64> {
        let of =
            |task: &KernelTask| &counts[task.first_pixel as usize..][..task.pixel_count as usize];
        self.tasks.iter().map(|task| of(task).iter().sum()).collect()
    }

    /// The task that has the batch's `pixel`, and the pixel's index in it.
    pub fn locate(&self, pixel: u32) -> (&KernelTask, u32) {
        let task = &self.tasks[self.tasks.partition_point(|task| task.first_pixel <= pixel) - 1];
        (task, pixel - task.first_pixel)
    }
}
