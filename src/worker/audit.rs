//! The CPU as the judge of a device: they give the same bits, so one that differs is wrong.

use std::sync::Arc;
use std::thread;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::compile::CompiledScene;
use crate::device::cpu::render_pixel;
use crate::protocol::{Batch, Block, Cause, Failure, Remedy};

/// One core keeps up with a GPU at this rate.
const PIXELS_PER_CHECK: u32 = 8192;
const CHECKS: std::ops::RangeInclusive<u32> = 2..=32;

/// Renders pixels on a thread of its own, while the device renders all.
pub(super) struct Auditor {
    cases: Sender<(Batch, Vec<u32>, Sender<Known>)>,
}

/// Pixels of a batch with their sums.
type Known = Vec<(u32, Vec<u64>)>;

/// What a batch's result must agree with.
pub(super) struct Expectation {
    sum_count: usize,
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

    pub fn random_pixels(&self, batch: &Batch) -> Expectation {
        let count = (batch.pixel_count / PIXELS_PER_CHECK).clamp(*CHECKS.start(), *CHECKS.end());
        self.expect(batch, (0..count).map(|_| fastrand::u32(..batch.pixel_count)).collect())
    }

    fn expect(&self, batch: &Batch, pixels: Vec<u32>) -> Expectation {
        let (answer, known) = bounded(1);
        self.cases.send((batch.clone(), pixels, answer)).expect("the auditor outlives its cases");
        Expectation { sum_count: batch.sum_count(), known }
    }
}

impl Expectation {
    /// Also takes the marks off the block's sums.
    pub fn judge(self, block: &mut Block) -> Result<(), Failure> {
        let known = self.known.recv().expect("the auditor answers every case");
        let is_right = |(pixel, sums): &(u32, Vec<u64>), all: &[u64]| {
            all[*pixel as usize * sums.len()..].starts_with(sums)
        };
        let fault = if block.sums.len() != self.sum_count || !block.unmark() {
            "the device returned zeros where it had rendered"
        } else if !known.iter().all(|pixel| is_right(pixel, &block.sums)) {
            "the device returned pixels that differ from the CPU's"
        } else {
            return Ok(());
        };
        Err(Failure::new(Cause::WrongAnswer, Remedy::None, fault))
    }
}
