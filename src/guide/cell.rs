//! Fits a leaf of the guide's tree to the vertices that fell into it.
//!
//! Each estimate starts from the last, so a cell with few vertices keeps what its parent knew.

use glam::DVec3;

use super::chances::integer_starts;
use super::lobes::{Lobe, Mixture};
use super::sums::amount;
use super::tree::{Search, Split};
use crate::layout::guide::{
    CellLight, CellSums, DARK_CELL_DIVISOR, GuideCell, LIGHT_COLUMNS, LIGHT_ROWS, LightBins,
    PLACE_STRIDE, SPLIT_AXES,
};

const ROWS: usize = LIGHT_ROWS as usize;
const BINS: usize = LIGHT_COLUMNS as usize * ROWS;
/// The last estimate counts as so many vertices.
const PRIOR_VERTICES: f64 = 200.0;
/// Of the variance of a normal's coordinate, against a position's share of the whole variance.
const NORMAL_WEIGHT: f64 = 3.0;
/// About this share of the light samples is spread evenly over the bins.
const EVEN_SHARE: f64 = 0.1;
/// The root of a path's cost over that of the rest of it, and over that of a shadow ray.
const SURVIVAL: f64 = 1.7;
const LIGHT_SURVIVAL: f64 = 4.0;

#[derive(Clone)]
pub(super) struct Cell {
    mixture: Mixture,
    center: DVec3,
    size: f64,
    /// The mean of its vertices', which is short where they differ.
    normal: DVec3,
    /// The plane that would halve it.
    pub split: Split,
    radiance: f64,
    /// The mean squares of one light sample's radiance, and of one further bounce's.
    squared_direct: f64,
    squared_indirect: f64,
    /// The share of `squared_direct` that each bin would have under even sampling.
    light_bins: [f32; BINS],
}

/// Moves from `old` toward `new`, half way if `count` is `prior`.
fn blend(old: f64, new: f64, count: f64, prior: f64) -> f64 {
    old + (new - old) * count / (count + prior)
}

impl Cell {
    pub fn root(brightness: f64) -> Self {
        // A typical surface reflects half of what a white one does.
        let radiance = 2.0 * brightness;
        Self {
            mixture: Mixture::even(),
            center: DVec3::ZERO,
            size: 1.0,
            normal: DVec3::ZERO,
            split: Split::default(),
            radiance,
            squared_direct: radiance * radiance,
            squared_indirect: radiance * radiance,
            light_bins: [1.0 / BINS as f32; BINS],
        }
    }

    /// `brightness` is that of the guide which the paths followed.
    pub fn fit(&mut self, sums: &CellSums, brightness: f64) {
        let (center, size) = (self.center, self.size);
        self.fit_place(sums);
        self.fit_light(sums, brightness);
        self.mixture.fit(sums, [center, self.center], size);
    }

    pub fn narrow_lobes(&self) -> Vec<Lobe> {
        self.mixture.narrow_lobes(self.center)
    }

    /// `narrow` has those of every cell, and `search` finds the cells that have any.
    pub fn learn_from_neighbours(&mut self, search: &Search, narrow: &[Vec<Lobe>]) {
        /// In its own sizes.
        const REACH: f64 = 6.0;
        let near = search.cells_near(self.center, REACH * self.size);
        self.mixture.adopt(self.center, self.normal, near.flat_map(|cell| &narrow[cell]).copied());
    }

    /// A node splits at the mean of the coordinate that varies most.
    fn fit_place(&mut self, sums: &CellSums) {
        /// The sums resolve no less than this share of the last size.
        const MOST_SHRINKING: f64 = 1.0 / 1024.0;
        const LEAST_SIZE: f64 = 1e-7;
        let count = amount(sums.vertices);
        if count < 2.0 {
            return;
        }
        let means = sums.coordinates.map(|sum| amount(sum) / count);
        let variance = |axis: usize| {
            (amount(sums.squared_coordinates[axis]) / count - means[axis] * means[axis]).max(0.0)
        };
        let spread = (0..3).map(variance).sum::<f64>().max(MOST_SHRINKING * MOST_SHRINKING);
        self.center = (self.center + DVec3::from_slice(&means) * self.size).as_vec3().as_dvec3();
        self.size = f64::from((self.size * spread.sqrt()).max(LEAST_SIZE) as f32);
        let score =
            |&axis: &usize| variance(axis) * if axis < 3 { 1.0 / spread } else { NORMAL_WEIGHT };
        let axes = 0..SPLIT_AXES as usize;
        let axis = axes.max_by(|a, b| score(a).total_cmp(&score(b))).expect("there are axes");
        self.normal = DVec3::from_slice(&means[3..]);
        self.split = Split::new(axis, if axis < 3 { self.center[axis] } else { means[axis] });
    }

    fn fit_light(&mut self, sums: &CellSums, brightness: f64) {
        let count = amount(sums.vertices).max(0.0) * f64::from(PLACE_STRIDE);
        let expected = amount(sums.expected);
        if expected <= 0.0 {
            return;
        }
        let unit = self.radiance + brightness / f64::from(DARK_CELL_DIVISOR);
        let fit = |old, sum, unit| {
            blend(old, amount(sum).max(0.0) / expected * unit, count, PRIOR_VERTICES)
        };
        self.radiance = fit(self.radiance, sums.reflected, unit);
        self.squared_direct = fit(self.squared_direct, sums.squared_direct, unit * unit);
        self.squared_indirect = fit(self.squared_indirect, sums.squared_indirect, unit * unit);
        let bins = sums.light_bins.map(|sum| amount(sum).max(0.0));
        let (total, lit): (f64, _) = (bins.iter().sum(), amount(sums.lit));
        if total > 0.0 && lit > 0.0 {
            for (old, new) in self.light_bins.iter_mut().zip(bins) {
                *old = blend((*old).into(), new / total, lit, PRIOR_VERTICES) as f32;
            }
        }
    }

    /// A bin is best sampled by the root of its mean square.
    fn pack_light_bins(&self) -> [u32; LIGHT_COLUMNS as usize] {
        let roots = self.light_bins.map(|share| f64::from(share.sqrt()));
        let even = roots.iter().sum::<f64>() * EVEN_SHARE / BINS as f64;
        let rows = |column: usize| -> [f64; ROWS] {
            std::array::from_fn(|row| roots[column * ROWS + row] + even)
        };
        let columns: [u32; LIGHT_COLUMNS as usize] =
            integer_starts(std::array::from_fn(|column| rows(column).iter().sum()), 256);
        std::array::from_fn(|column| {
            u32::from_le_bytes(integer_starts(rows(column), 256).map(|it| it as u8))
                | columns[column]
        })
    }

    /// Without the `variance` of a path, there is no roulette.
    pub fn pack(&self, variance: Option<f64>) -> GuideCell {
        let survival = |squared: f64, factor: f64| {
            variance.map_or(f32::MAX, |variance| (factor * (squared / variance).sqrt()) as f32)
        };
        GuideCell {
            lobes: self.mixture.pack(),
            light: CellLight {
                lobe_share: self.mixture.share as f32,
                radiance: self.radiance as f32,
                light_survival: survival(self.squared_direct, LIGHT_SURVIVAL),
                survival: survival(self.squared_indirect, SURVIVAL),
            },
            light_bins: LightBins { columns: self.pack_light_bins() },
            center: self.center.as_vec3().into(),
            size: self.size as f32,
        }
    }
}
