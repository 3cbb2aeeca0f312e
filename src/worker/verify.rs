//! Checks a device's results against the CPU. Both give the same bits, so any difference is a fault.

use std::ops::Range;
use std::sync::Arc;
use std::thread;

use crossbeam_channel::{Receiver, Sender, unbounded};

use crate::compile::CompiledScene;
use crate::guide::Stages;
use crate::kernel::render_pixels;
use crate::layout::{FULL_SUM, SUM_MARK};
use crate::protocol::{Batch, BatchResult, Cause, Failure, Remedy};
use crate::tile::Tile;

/// The CPU takes one sample for this many of the device's, at which one core keeps up with a GPU.
const SAMPLES_PER_CHECK: u32 = 1 << 14;
const PIXELS: std::ops::RangeInclusive<usize> = 2..=32;
/// A pixel with no more samples than this is always checked whole.
const FEW_SAMPLES: u32 = 64;

/// Renders pixels on a thread of its own, while the device renders all.
pub(super) struct Verifier {
    cases: Sender<Case>,
}

/// Pixels of a batch to render.
#[derive(Clone)]
struct Case {
    scene: Arc<CompiledScene>,
    batch: Arc<Batch>,
    pixels: Vec<u32>,
    stages: Stages,
    answers: Sender<Reference>,
}

/// A pixel of a batch with its sums.
type Reference = (u32, Vec<u64>);

/// What a batch's result must agree with.
pub(super) struct Expectation {
    sum_count: usize,
    /// Without those of the pixels that were added to be checked.
    wanted_sums: usize,
    /// The pixels that wait for their guides.
    waiting: Case,
    cases: Sender<Case>,
    references: Receiver<Reference>,
}

impl Verifier {
    pub fn start() -> Self {
        let (cases, queue) = unbounded();
        let verifier = Self { cases };
        thread::spawn(move || {
            for Case { scene, batch, pixels, stages, answers } in queue {
                let guides = stages.on_host();
                for pixel in pixels {
                    let mut sums = vec![SUM_MARK; batch.sampling.channels as usize];
                    render_pixels(scene.on_host(), &batch, &guides, pixel..pixel + 1, &mut sums);
                    sums.iter_mut().for_each(|sum| *sum = sum.wrapping_sub(SUM_MARK));
                    _ = answers.send((pixel, sums));
                }
            }
        });
        verifier
    }

    pub fn every_pixel(&self, scene: &Arc<CompiledScene>, batch: &Batch) -> Expectation {
        self.expect(scene, batch, (0..batch.pixel_count).collect())
    }

    /// A pixel whose samples would keep the CPU longer than the batch keeps the device is added to
    /// the batch once more with few of them, and checked in that form. A `probe` is added too, and
    /// all its pixels are checked.
    pub fn random_pixels(
        &self,
        scene: &Arc<CompiledScene>,
        batch: &mut Batch,
        probe: Option<Batch>,
    ) -> Expectation {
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
        for task in probe.iter().flat_map(|probe| &probe.tasks) {
            pixels.push(batch.pixel_count);
            let pixel = Tile { x: task.x, y: task.y, width: 1, height: 1 };
            batch.is_guided = false;
            batch.push(task.view, pixel, 0..task.sample_count);
        }
        Expectation { wanted_sums, ..self.expect(scene, batch, pixels) }
    }

    fn expect(&self, scene: &Arc<CompiledScene>, batch: &Batch, pixels: Vec<u32>) -> Expectation {
        let ((answers, references), stages) = (unbounded(), Stages::default());
        let mut expectation = Expectation {
            sum_count: batch.sum_count(),
            wanted_sums: batch.sum_count(),
            waiting: Case {
                scene: scene.clone(),
                batch: batch.clone().into(),
                pixels,
                stages,
                answers,
            },
            cases: self.cases.clone(),
            references,
        };
        if batch.guided_samples().is_none() {
            expectation.follow(0..batch.pixel_count, Stages::default());
        }
        expectation
    }
}

impl Expectation {
    /// Has those of its pixels that are among `pixels` rendered with the device's guides.
    pub fn follow(&mut self, pixels: Range<u32>, stages: Stages) {
        let pixels = self.waiting.pixels.extract_if(.., |it| pixels.contains(it)).collect();
        let case = Case { pixels, stages, ..self.waiting.clone() };
        self.cases.send(case).expect("the verifier outlives its cases");
    }

    /// Also takes the marks off the result's sums.
    pub fn check(self, result: &mut BatchResult) -> Result<(), Failure> {
        assert!(self.waiting.pixels.is_empty(), "a device names the guides of all its pixels");
        drop(self.waiting);
        let reference = Vec::from_iter(self.references);
        let is_right = |(pixel, sums): &Reference, all: &[u64]| {
            let (color, layers) = all[*pixel as usize * sums.len()..].split_at(3);
            color.iter().map(|&sum| sum.min(FULL_SUM)).eq(sums[..3].iter().copied())
                && layers.starts_with(&sums[3..])
        };
        let fault = if result.sums.len() != self.sum_count || !result.unmark() {
            "the device returned zeros where it had rendered"
        } else if !result.matches_checksum() {
            return Err(Failure::corrupted("a result from the device"));
        } else if !reference.iter().all(|pixel| is_right(pixel, &result.sums)) {
            "the device returned pixels that differ from the CPU's"
        } else {
            result.truncate(self.wanted_sums);
            return Ok(());
        };
        Err(Failure::new(Cause::WrongAnswer, Remedy::None, fault))
    }
}

#[test]
fn probe_that_goes_with_a_batch_is_checked_whole_and_left_out_of_its_result() {
    use crate::compile::{SharedScene, tests::heap};
    use crate::settings::ImageSettings;

    let scene = Arc::new(SharedScene::with_builder(heap(10), None).unwrap().with_best_tree().0);
    let with_pixels = |side| {
        let mut batch = Batch::new(ImageSettings::default().sampling_at(0));
        let pixels = ImageSettings::default().area().grid_of_pixels(side);
        pixels.for_each(|pixel| batch.push(Default::default(), pixel, 0..2));
        batch
    };
    let check = |wrong_pixel: Option<usize>| {
        let mut batch = with_pixels(2);
        let expectation = Verifier::start().random_pixels(&scene, &mut batch, Some(with_pixels(3)));
        let mut result = crate::device::render_on_cpu(&scene, &batch);
        wrong_pixel.inspect(|pixel| result.sums[3 * pixel] += 1);
        result.sums.iter_mut().for_each(|sum| *sum = sum.wrapping_add(SUM_MARK));
        result.checksum = crate::kernel::checksum(&result.sums, 0, 0);
        expectation.check(&mut result).map(|()| result.sums.len()).map_err(|it| it.cause)
    };
    assert_eq!(check(None), Ok(3 * 4));
    (4..4 + 9).for_each(|pixel| assert_eq!(check(Some(pixel)), Err(Cause::WrongAnswer)));
}
