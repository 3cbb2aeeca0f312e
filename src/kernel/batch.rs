//! Tasks as a device takes them, and the pixels that it gives back.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::checksum;
use crate::guide::is_any_guided;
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
    /// For the tasks that are pushed from now on.
    pub is_guided: bool,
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
        Self {
            sampling,
            tasks: Vec::new(),
            pixel_count: 0,
            path_count: 0,
            counts_rays: false,
            is_guided: false,
        }
    }

    pub fn without_tasks(&self) -> Self {
        Self {
            counts_rays: self.counts_rays,
            is_guided: self.is_guided,
            ..Self::new(self.sampling)
        }
    }

    /// A batch holds fewer than 2³² paths.
    pub fn push(&mut self, view: View, tile: Tile, samples: Range<u32>) {
        let (pixel_count, sample_count) = (tile.pixel_count() as u32, samples.len() as u32);
        let has_center_ray = self.sampling.center_channel != NONE && samples.start == 0;
        self.push_task(&KernelTask {
            view,
            x: tile.x,
            y: tile.y,
            width: tile.width,
            pixel_count,
            first_sample: samples.start,
            sample_count,
            paths_per_pixel: sample_count + u32::from(has_center_ray),
            is_guided: self.is_guided.into(),
            ..Default::default()
        });
    }

    /// Of a batch with the same sampling.
    pub fn push_task(&mut self, task: &KernelTask) {
        self.tasks.push(KernelTask {
            first_pixel: self.pixel_count,
            first_path: self.path_count,
            ..*task
        });
        self.pixel_count += task.pixel_count;
        self.path_count += task.pixel_count * task.paths_per_pixel;
    }

    /// From the first sample of its guided tasks to their last, unless none of them can have a guide.
    pub fn guided_samples(&self) -> Option<Range<u32>> {
        let tasks = self.tasks.iter().filter(|task| task.is_guided != 0);
        let end = tasks.clone().map(|task| task.first_sample + task.sample_count).max()?;
        let start = tasks.map(|task| task.first_sample).min()?;
        is_any_guided(end, &self.sampling).then_some(start..end)
    }

    /// A batch for each run of tasks that have one view, and are all guided or all not.
    pub fn by_view(&self) -> impl Iterator<Item = Self> {
        self.tasks.chunk_by(|a, b| (a.view, a.is_guided) == (b.view, b.is_guided)).map(|tasks| {
            let mut part = self.without_tasks();
            tasks.iter().for_each(|task| part.push_task(task));
            part
        })
    }

    /// Batches of at most `most_pixels`, which is at least a row of any task. Their sums, one after
    /// the other, are this one's.
    pub fn parts(&self, most_pixels: u32) -> Vec<Self> {
        let empty = || self.without_tasks();
        let (mut parts, mut part) = (Vec::new(), empty());
        for task in &self.tasks {
            let KernelTask { y, width, .. } = *task;
            let (end, most_rows) = (y + task.pixel_count / width, most_pixels / width);
            for y in (y..end).step_by(most_rows as usize) {
                let pixel_count = width * most_rows.min(end - y);
                if part.pixel_count + pixel_count > most_pixels {
                    parts.push(std::mem::replace(&mut part, empty()));
                }
                part.push_task(&KernelTask { y, pixel_count, ..*task });
            }
        }
        parts.push(part);
        parts
    }

    pub fn sum_count(&self) -> usize {
        self.pixel_count as usize * self.sampling.channels as usize
    }

    fn task_index(&self, pixel: u32) -> usize {
        self.tasks.partition_point(|task| task.first_pixel <= pixel) - 1
    }

    /// The task that has the batch's `pixel`, and the pixel's index in it.
    pub fn locate(&self, pixel: u32) -> (&KernelTask, u32) {
        let task = &self.tasks[self.task_index(pixel)];
        (task, pixel - task.first_pixel)
    }

    /// The tasks that `pixels` belong to, and how many paths those pixels have. There must be some.
    pub(super) fn tasks_and_paths(&self, pixels: Range<u32>) -> (&[KernelTask], u32) {
        assert!(!pixels.is_empty() && pixels.end <= self.pixel_count);
        let tasks = &self.tasks[self.task_index(pixels.start)..=self.task_index(pixels.end - 1)];
        assert!(tasks.iter().all(|task| task.pixel_count > 0 && task.paths_per_pixel > 0));
        let paths_before = |task: &KernelTask, pixel: u32| {
            task.first_path + (pixel - task.first_pixel) * task.paths_per_pixel
        };
        let end = paths_before(&tasks[tasks.len() - 1], pixels.end);
        (tasks, end - paths_before(&tasks[0], pixels.start))
    }

    /// Adds up a count for each pixel to one for each task.
    pub fn by_task(&self, counts: &[u64]) -> Vec<u64> {
        let of =
            |task: &KernelTask| &counts[task.first_pixel as usize..][..task.pixel_count as usize];
        self.tasks.iter().map(|task| of(task).iter().sum()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_hold_the_same_pixels_and_paths_in_the_same_order() {
        let mut batch = Batch::new(Sampling::default());
        for (width, height, samples) in [(4, 4, 0..3), (10, 7, 3..9), (1, 1, 0..1), (5, 2, 0..2)] {
            batch.push(View::default(), Tile { x: 7, y: width, width, height }, samples);
        }
        let pixels = |batch: &Batch| {
            let place = |(task, index): (&KernelTask, u32)| {
                let (x, y) = (task.x + index % task.width, task.y + index / task.width);
                (x, y, task.first_sample, task.paths_per_pixel)
            };
            Vec::from_iter((0..batch.pixel_count).map(|pixel| place(batch.locate(pixel))))
        };
        assert_eq!(batch.parts(batch.pixel_count), [batch.clone()]);
        for most in 10..batch.pixel_count {
            let parts = batch.parts(most);
            assert!(parts.iter().all(|part| (1..=most).contains(&part.pixel_count)));
            assert_eq!(Vec::from_iter(parts.iter().flat_map(pixels)), pixels(&batch));
        }
    }
}
