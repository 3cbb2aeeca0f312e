//! The CPU as the judge of a device: they give the same bits, so one that differs is wrong.

use std::sync::Arc;
use std::thread;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::compile::CompiledScene;
use crate::device::cpu::render_pixel;
use crate::protocol::{Batch, BatchResult, Cause, Failure, Remedy};
use crate::tile::Tile;

/// The CPU takes one sample for this many of the device's, at which one core keeps up with a GPU.
const SAMPLES_PER_CHECK: u32 = 1 << 14;
const PIXELS: std::ops::RangeInclusive<usize> = 2..=32;
/// A pixel with no more samples than this is always checked whole.
const FEW_SAMPLES: u32 = 64;

/// Renders pixels on a thread of its own, while the device renders all.
pub(super) struct Auditor {
    cases: Sender<(Batch, Vec<u32>, Sender<Known>)>,
}

/// Pixels of a batch with their sums.
type Known = Vec<(u32, Vec<u64>)>;

/// What a batch's result must agree with.
pub(super) struct Expectation {
    sum_count: usize,
    /// Without those of the pixels that were added to be checked.
    wanted_sums: usize,
    known: Receiver<Known>,
}

impl Auditor {
    pub fn start(scene: Arc<CompiledScene>) -> Self {
        let (cases, queue) = unbounded();
        let auditor = Self { cases };
        thread::spawn(move || {
            for (batch, pixels, answer) in queue {
                let render = |pixel| {
                    let mut sums = vec![0; batch.sampling.channels as usize];
                    render_pixel(&scene, &batch, pixel, &mut sums);
                    (pixel, sums)
                };
                _ = answer.send(pixels.into_iter().map(render).collect());
            }
        });
        auditor
    }

    pub fn every_pixel(&self, batch: &Batch) -> Expectation {
        self.expect(batch, (0..batch.pixel_count).collect())
    }

    /// A pixel whose samples would keep the CPU longer than the batch keeps the device is added to
    /// the batch once more with few of them, and checked in that form.
    pub fn random_pixels(&self, batch: &mut Batch) -> Expectation {
        let (wanted_sums, pixel_count) = (batch.sum_count(), batch.pixel_count);
        let (mut budget, mut pixels) = (batch.path_count / SAMPLES_PER_CHECK, Vec::new());
        while pixels.len() < *PIXELS.start() || budget > 0 && pixels.len() < *PIXELS.end() {
            let mut pixel = fastrand::u32(..pixel_count);
            let (&task, index) = batch.locate(pixel);
            if task.sample_count > budget.max(FEW_SAMPLES) {
                let (x, y) = (task.x + index % task.width, task.y + index / task.width);
                pixel = batch.pixel_count;
                let samples = task.first_sample..task.first_sample + FEW_SAMPLES;
                batch.push(task.view, Tile { x, y, width: 1, height: 1 }, samples);
            }
            budget = budget.saturating_sub(batch.locate(pixel).0.sample_count);
            pixels.push(pixel);
        }
        Expectation { wanted_sums, ..self.expect(batch, pixels) }
    }

    fn expect(&self, batch: &Batch, pixels: Vec<u32>) -> Expectation {
        let (answer, known) = bounded(1);
        self.cases.send((batch.clone(), pixels, answer)).expect("the auditor outlives its cases");
        Expectation { sum_count: batch.sum_count(), wanted_sums: batch.sum_count(), known }
    }
}

impl Expectation {
    /// Also takes the marks off the block's sums.
    pub fn judge(self, block: &mut BatchResult) -> Result<(), Failure> {
        let known = self.known.recv().expect("the auditor answers every case");
        let is_right = |(pixel, sums): &(u32, Vec<u64>), all: &[u64]| {
            all[*pixel as usize * sums.len()..].starts_with(sums)
        };
        let fault = if block.sums.len() != self.sum_count || !block.unmark() {
            "the device returned zeros where it had rendered"
        } else if !known.iter().all(|pixel| is_right(pixel, &block.sums)) {
            "the device returned pixels that differ from the CPU's"
        } else {
            block.sums.truncate(self.wanted_sums);
            return Ok(());
        };
        Err(Failure::new(Cause::WrongAnswer, Remedy::None, fault))
    }
}
