//! Fits the lobes of `kernels/guide/lobes.h`, by one step of expectation maximization a round.

use std::f64::consts::PI;

use glam::DVec3;

use super::chances::integer_starts;
use super::sums::amount;
use crate::layout::guide::{
    CellSums, FARTHEST_LOBE, GUIDE_LOBES, GuideLobe, LOBE_CHANCE_BITS, LobeSums,
};

const COUNT: usize = GUIDE_LOBES as usize;
const FARTHEST: f64 = FARTHEST_LOBE as f64;
/// The lengths of a pole. The longest makes a lobe 0.3° wide.
const WIDEST: f64 = 0.02;
const NARROWEST: f64 = 0.996;
/// The last fit counts as so many effective samples.
const PRIOR_SAMPLES: f64 = 2.0;
/// Of a vertex's rays, the lobes get enough to learn from, and leave the BSDF enough to bound weights.
const LEAST_SHARE: f64 = 0.2;
const MOST_SHARE: f64 = 0.85;

#[derive(Clone, Copy)]
pub(super) struct Lobe {
    center: DVec3,
    radius: f64,
    chance: f64,
}

impl Lobe {
    /// The one that has this `pole` when seen `from` there.
    fn with_pole(pole: DVec3, from: DVec3, distance: f64) -> Self {
        let (length, distance) = (pole.length().clamp(WIDEST, NARROWEST), distance.min(FARTHEST));
        Self {
            center: from + pole.normalize_or(DVec3::Z) * distance,
            radius: distance * (1.0 / (length * length) - 1.0).sqrt(),
            chance: 1.0 / COUNT as f64,
        }
    }

    fn pole(&self, from: DVec3) -> DVec3 {
        let to_center = self.center - from;
        to_center / (to_center.length_squared() + self.radius * self.radius).sqrt()
    }

    /// With its chance.
    fn pdf(&self, from: DVec3, direction: DVec3) -> f64 {
        let pole = self.pole(from);
        let root = (1.0 - pole.length_squared()) / direction.distance_squared(pole);
        self.chance * root * root / (4.0 * PI)
    }

    /// Its direction, and its pdf there.
    fn peak(&self, from: DVec3) -> (DVec3, f64) {
        let direction = (self.center - from).normalize_or(DVec3::Z);
        (direction, self.pdf(from, direction))
    }

    /// A step of Fisher scoring. `size` is the one to which the sums are relative.
    fn fit(&mut self, sums: &LobeSums, from: DVec3, size: f64) {
        /// The mean offset is 4/3 of a small error in the pole.
        const STEP: f64 = 0.75;
        let weight = amount(sums.weight);
        if weight <= 0.0 {
            return;
        }
        let prior = PRIOR_SAMPLES * amount(sums.squared_weight).max(0.0) / weight;
        let mean = DVec3::from(sums.offset.map(amount)) / (weight + prior);
        let (pole, step) = (self.pole(from), mean.clamp_length_max(1.0) * STEP);
        // Möbius addition.
        let (mixed, pole_2, step_2) =
            (1.0 + 2.0 * pole.dot(step), pole.length_squared(), step.length_squared());
        let moved = (pole * (mixed + step_2) + step * (1.0 - pole_2)) / (mixed + pole_2 * step_2);
        let nearness =
            amount(sums.nearness).max(0.0) / size + prior / self.center.distance(from).max(size);
        *self = Self::with_pole(moved, from, (weight + prior) / nearness);
    }
}

/// The direction that added most variance among those that no lobe accounts for.
struct Outlier {
    weight: f64,
    /// The pdf that would have made it an ordinary one.
    pdf: f64,
    /// From the cell's centre.
    to_light: DVec3,
}

impl Outlier {
    /// The inverse of `pack_outlier` in `kernels/guide/learn.h`.
    fn unpack(packed: u64) -> Option<Self> {
        let number = |bits: u64, shift: u32| f64::from(f32::from_bits((bits as u32) << shift));
        let [x, y] = [packed, packed >> 16].map(|half| f64::from(half as u16) - 32768.0);
        let z = 32767.0 - x.abs() - y.abs();
        let fold = |it: f64| it - (-z).max(0.0).copysign(it);
        let outlier = Self {
            weight: number(packed >> 49, 16),
            pdf: number(packed >> 41 & 0xff, 23),
            to_light: DVec3::new(fold(x), fold(y), z).normalize()
                * number(packed >> 32 & 0x1ff, 22),
        };
        (outlier.weight + outlier.pdf + outlier.to_light.length()).is_finite().then_some(outlier)
    }

    /// A lobe's pdf at its peak is ((1 + r) / (1 - r))² / 4π, for a pole of length r.
    fn lobe(&self, [old_center, center]: [DVec3; 2], size: f64) -> Lobe {
        /// One direction says little of where the light is brightest.
        const PEAK_SHARE: f64 = 0.3;
        let ratio = (4.0 * PI * self.pdf * PEAK_SHARE).sqrt();
        let to_light = old_center + self.to_light - center;
        let pole = to_light.normalize_or_zero() * ((ratio - 1.0) / (ratio + 1.0));
        Lobe::with_pole(pole, center, to_light.length().max(size))
    }
}

fn index_of_least(values: [f64; COUNT]) -> usize {
    (0..COUNT).min_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0)
}

#[derive(Clone)]
pub(super) struct Mixture {
    lobes: [Lobe; COUNT],
    /// Of all lobes, beside the BSDF.
    pub share: f64,
}

impl Mixture {
    /// Wide lobes toward the corners of a tetrahedron.
    pub fn even() -> Self {
        let corners = [[1.0, 1.0, 1.0], [1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]];
        let lobe = |corner| Lobe::with_pole(DVec3::from(corner) * 0.25, DVec3::ZERO, FARTHEST);
        Self { lobes: corners.map(lobe), share: LEAST_SHARE }
    }

    /// The sums are relative to the first of the cell's `centers` and to `size`.
    pub fn fit(&mut self, sums: &CellSums, centers: [DVec3; 2], size: f64) {
        let total = amount(sums.weight);
        if total <= 0.0 {
            return;
        }
        // The squared weights over the weights are the weight of one effective sample.
        let prior = PRIOR_SAMPLES * amount(sums.squared_weight).max(0.0) / total + 1e-6;
        let mut weights = [0.0; COUNT];
        for ((lobe, sums), weight) in self.lobes.iter_mut().zip(&sums.lobes).zip(&mut weights) {
            *weight = amount(sums.weight).max(0.0) + prior * self.share * lobe.chance + 1e-12;
            lobe.fit(sums, centers[1], size);
        }
        let weakest = index_of_least(weights);
        if let Some(outlier) = Outlier::unpack(sums.outlier)
            && outlier.weight > weights[weakest]
        {
            (self.lobes[weakest], weights[weakest]) = (outlier.lobe(centers, size), outlier.weight);
        }
        self.set_chances(weights, total + prior);
    }

    /// `total` is the weight of all rays.
    fn set_chances(&mut self, weights: [f64; COUNT], total: f64) {
        let of_lobes: f64 = weights.iter().sum();
        self.lobes.iter_mut().zip(weights).for_each(|(lobe, it)| lobe.chance = it / of_lobes);
        self.share = (of_lobes / total).clamp(LEAST_SHARE, MOST_SHARE);
    }

    /// The lobes, each with its chance among all rays.
    fn shares(&self) -> [Lobe; COUNT] {
        self.lobes.map(|lobe| Lobe { chance: lobe.chance * self.share, ..lobe })
    }

    /// The BSDF counts as even over a hemisphere.
    fn pdf(&self, from: DVec3, direction: DVec3) -> f64 {
        let of_lobes: f64 = self.lobes.iter().map(|lobe| lobe.pdf(from, direction)).sum();
        of_lobes * self.share + (1.0 - self.share) / (2.0 * PI)
    }

    /// Those that another cell would seldom find by its own paths, as toward the light of a caustic.
    pub fn narrow_lobes(&self, from: DVec3) -> Vec<Lobe> {
        const LEAST_PEAK_PDF: f64 = 80.0;
        self.shares().into_iter().filter(|lobe| lobe.peak(from).1 > LEAST_PEAK_PDF).collect()
    }

    /// Takes the strongest of the neighbours' `narrow` lobes that it lacks, if one of its own is
    /// worth less. `normal` is the mean of the cell's.
    pub fn adopt(&mut self, from: DVec3, normal: DVec3, narrow: impl Iterator<Item = Lobe>) {
        /// A lobe is lacking if its pdf is so many times the mixture's.
        const LACK: f64 = 100.0;
        /// It may not shine here, so it gets this part of its chance, and at most of the lobes'.
        const TRUST: f64 = 0.5;
        let unturned = 1.0 - normal.length();
        let mut best: Option<Lobe> = None;
        for lobe in narrow {
            let least = best.map_or(0.0, |best| best.chance);
            if lobe.chance <= least {
                continue;
            }
            let (direction, pdf) = lobe.peak(from);
            let cosine = (unturned + normal.dot(direction)).min(1.0);
            if lobe.chance * cosine > least && pdf * cosine > LACK * self.pdf(from, direction) {
                best = Some(Lobe { chance: lobe.chance * cosine, ..lobe });
            }
        }
        let Some(best) = best else { return };
        // A lobe is worth less where others cover it.
        let worths = self.shares().map(|lobe| {
            let (direction, pdf) = lobe.peak(from);
            lobe.chance * pdf / self.pdf(from, direction)
        });
        let weakest = index_of_least(worths);
        if TRUST * best.chance > worths[weakest] {
            let mut weights = self.shares().map(|lobe| lobe.chance);
            (self.lobes[weakest], weights[weakest]) = (best, TRUST * best.chance.min(self.share));
            self.set_chances(weights, 1.0);
        }
    }

    pub fn pack(&self) -> [GuideLobe; COUNT] {
        const ALL: u32 = 1 << LOBE_CHANCE_BITS;
        let starts = integer_starts(self.lobes.map(|lobe| lobe.chance), ALL);
        std::array::from_fn(|index| {
            let Lobe { center, radius, .. } = self.lobes[index];
            let chance = starts.get(index + 1).unwrap_or(&ALL) - starts[index];
            let radius_and_chance = (radius as f32).to_bits() & !(ALL - 1) | chance;
            GuideLobe { center: center.as_vec3().into(), radius_and_chance }
        })
    }
}
