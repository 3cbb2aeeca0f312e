//! Takes the guide of one frame through its rounds.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::cell::Cell;
use super::schedule::{depth_in, paths_in, rounds_for, stage_of};
use super::sums::{TrainingSums, amount};
use super::tree::Tree;
use super::{Guide, Stages};
use crate::layout::guide::{GUIDE_STAGES, GUIDED_BOUNCES, TRAINING_BITS, Training};
use crate::layout::{NONE, Sampling, View};

/// Where less of the light has bounced twice, as on an object under a sky, evenly spread samples
/// are better than guided ones.
const LEAST_INDIRECT_SHARE: f64 = 1.0 / 3.0;
/// Caustics are worth a guide however little light they carry, if this share of the paths may see one.
const LEAST_CAUSTIC_SHARE: f64 = 0.02;
const LEAST_VARIANCE: f64 = 0.01;
/// Roulette waits for so many cells.
const LEAST_ROULETTE_CELLS: usize = 16;
/// Fewer are fitted sooner than another thread wakes.
const CELLS_PER_TASK: usize = 64;

/// Paths that a device is to trace.
pub(crate) struct Round {
    /// It has no layers.
    pub sampling: Sampling,
    pub guide: Guide,
    /// Without its addresses.
    pub training: Training,
}

pub(crate) struct Trainer {
    sampling: Sampling,
    view: View,
    rounds_done: u32,
    /// The first round found nothing to learn.
    is_needless: bool,
    /// As they were last fitted. The tree may have split them since.
    cells: Vec<Cell>,
    tree: Tree,
    brightness: f32,
    /// Of one path, relative to its pixel's brightness.
    variance: f64,
    /// Each with the rounds that it took.
    guides: Vec<(u32, Arc<Guide>)>,
}

impl Trainer {
    pub fn new(sampling: Sampling, view: View) -> Self {
        Self {
            sampling,
            view,
            rounds_done: 0,
            is_needless: false,
            cells: vec![Cell::root(0.0)],
            tree: Tree::of_one_cell(),
            // The first round then counts in the film's units.
            brightness: ((1 << TRAINING_BITS) as f32 / sampling.film_scale).min(f32::MAX),
            variance: 1.0,
            guides: Vec::new(),
        }
    }

    /// Nothing if these samples have their guides.
    pub fn next_round(&self, samples: &Range<u32>) -> Option<Round> {
        let rounds = rounds_for(stage_of(samples.end - 1), &self.sampling);
        let round = self.rounds_done;
        (round < rounds && !self.is_needless).then(|| Round {
            sampling: Sampling {
                max_bounces: self.sampling.max_bounces.min(GUIDED_BOUNCES),
                alpha_channel: NONE,
                albedo_channel: NONE,
                normal_channel: NONE,
                ..self.sampling
            },
            guide: self.guide(),
            training: Training {
                view: self.view,
                round,
                count: paths_in(round),
                ..Default::default()
            },
        })
    }

    /// The halves of a cell that has just been split are alike.
    fn guide(&self) -> Guide {
        let variance = (self.tree.cell_count() >= LEAST_ROULETTE_CELLS).then_some(self.variance);
        let cells = self.cells.par_iter().with_min_len(CELLS_PER_TASK);
        let packed: Vec<_> = cells.map(|cell| cell.pack(variance)).collect();
        let halves = self.tree.cell_count() / packed.len();
        Guide {
            cells: (0..self.tree.cell_count()).map(|cell| packed[cell / halves]).collect(),
            nodes: self.tree.pack(),
            brightness: self.brightness,
        }
    }

    /// `sums` are those of [`Self::next_round`].
    pub fn finish_round(&mut self, sums: &TrainingSums) {
        let (totals, paths) = (sums.of_round(), f64::from(paths_in(self.rounds_done)));
        let (reflected, before) = (amount(totals.reflected), f64::from(self.brightness));
        let brightness = (before * reflected / paths) as f32;
        if brightness.is_normal() && brightness > 0.0 {
            self.brightness = brightness;
        }
        self.rounds_done += 1;
        if self.rounds_done == 1 {
            self.is_needless = amount(totals.indirect) <= LEAST_INDIRECT_SHARE * reflected
                && (totals.caustic_paths as f64) < LEAST_CAUSTIC_SHARE * paths;
            self.cells = vec![Cell::root(self.brightness.into())];
            return;
        }
        self.variance = (amount(totals.squared_error) / paths).max(LEAST_VARIANCE);
        self.fit_cells(sums, before);
        if (0..GUIDE_STAGES).any(|stage| rounds_for(stage, &self.sampling) == self.rounds_done) {
            self.guides.push((self.rounds_done, self.guide().into()));
        }
        self.share_narrow_lobes();
        if self.cells.len() < 1 << depth_in(self.rounds_done) {
            self.tree.split_cells(self.cells.iter().map(|cell| cell.split));
        }
    }

    /// `brightness` is that of the guide which the paths followed.
    fn fit_cells(&mut self, sums: &TrainingSums, brightness: f64) {
        let count = self.tree.cell_count();
        let fit = |index: usize| {
            let mut cell = self.cells[index * self.cells.len() / count].clone();
            cell.fit(&sums.of_cell(index), brightness);
            cell
        };
        self.cells = (0..count).into_par_iter().with_min_len(CELLS_PER_TASK).map(fit).collect();
    }

    /// Few paths find a caustic's light, so it spreads from the cells that have. Pixels get no lobe
    /// that a round has not tried since: that would add 3% to the noise of glossy rooms.
    fn share_narrow_lobes(&mut self) {
        let narrow = Vec::from_iter(self.cells.iter().map(Cell::narrow_lobes));
        let search = self.tree.among(narrow.iter().map(|lobes| !lobes.is_empty()));
        let cells = self.cells.par_iter_mut().with_min_len(CELLS_PER_TASK);
        cells.for_each(|cell| cell.learn_from_neighbours(&search, &narrow));
    }

    /// Of samples that need no further round.
    pub fn stages(&self, samples: &Range<u32>) -> Stages {
        let of_stage = |stage| {
            let rounds = rounds_for(stage, &self.sampling);
            self.guides.iter().find(|it| it.0 == rounds).map(|(_, guide)| (stage, guide.clone()))
        };
        let stages = stage_of(samples.start)..=stage_of(samples.end - 1);
        let mut guides = Vec::from_iter(stages.filter_map(of_stage));
        guides.dedup_by(|later, earlier| Arc::ptr_eq(&later.1, &earlier.1));
        Stages(guides)
    }
}
