//! Pearson's test of a sampler against a density.

use std::f32::consts::TAU;

use glam::{Vec2, Vec3};

use super::Random;

const SAMPLES: u32 = 60_000;
/// The unit square is counted in this many cells each way.
const CELLS: usize = 16;
/// A cell's expected count comes from a lattice of this many points. Both are Fibonacci numbers.
const LATTICE: [usize; 2] = [610, 377];
/// In standard deviations. A right sampler exceeds it once in 300,000 tests.
const LIMIT: f64 = 4.5;

/// Independent of the kernels' own numbers.
pub fn random(index: u32) -> Vec3 {
    Random(3 * u64::from(index)).in_unit_cube()
}

/// Something that draws points of the unit square, or nothing, and claims a density for them.
pub trait Sampler {
    fn sample(&self, u: Vec3) -> Option<Vec2>;
    fn density(&self, point: Vec2) -> f32;
}

/// The directions whose cosine to `axis` is above `1 - height`, spread evenly over the unit square.
#[derive(Clone, Copy)]
pub struct Cap {
    pub axis: Vec3,
    pub height: f32,
}

impl Cap {
    pub fn solid_angle(self) -> f32 {
        TAU * self.height
    }

    pub fn direction(self, point: Vec2) -> Vec3 {
        let ((x, y), drop) = (self.axis.any_orthonormal_pair(), point.y * self.height);
        let (sine, cosine) = libm::sincosf(TAU * point.x);
        (x * cosine + y * sine) * (drop * (2.0 - drop)).sqrt() + self.axis * (1.0 - drop)
    }

    pub fn point(self, direction: Vec3) -> Option<Vec2> {
        let (x, y) = self.axis.any_orthonormal_pair();
        let turns = libm::atan2f(direction.dot(y), direction.dot(x)) / TAU;
        let drop = direction.distance_squared(self.axis) / 2.0;
        (drop < self.height).then(|| Vec2::new(turns.rem_euclid(1.0), drop / self.height))
    }
}

/// The chance of each cell, and last that of no point at all.
fn chances(sampler: &impl Sampler) -> Vec<f64> {
    let [count, step] = LATTICE;
    let chance = |cell: usize| {
        let corner = Vec2::new((cell % CELLS) as f32, (cell / CELLS) as f32);
        let offset = |i| (Vec2::new(i as f32, (i * step % count) as f32) + 0.5) / count as f32;
        let density = |i| f64::from(sampler.density((corner + offset(i)) / CELLS as f32));
        (0..count).map(density).sum::<f64>() / (count * CELLS * CELLS) as f64
    };
    let mut chances: Vec<f64> = (0..CELLS * CELLS).map(chance).collect();
    let total: f64 = chances.iter().sum();
    assert!(total < 1.01, "the density sums to {total}");
    chances.push((1.0 - total).max(0.0));
    chances
}

/// How many standard deviations the counts lie from the chances (Wilson and Hilferty, 1931).
fn misfit(counts: &[u32], chances: &[f64]) -> f64 {
    let samples = f64::from(counts.iter().sum::<u32>());
    let cells = counts.iter().zip(chances).map(|(&n, chance)| [f64::from(n), chance * samples]);
    let (mut full, sparse): (Vec<_>, Vec<_>) = cells.partition(|[_, expected]| *expected >= 10.0);
    full.push(sparse.iter().fold([0.0; 2], |sum, cell| [sum[0] + cell[0], sum[1] + cell[1]]));
    let term = |[found, expected]: &[f64; 2]| (found - expected).powi(2) / expected.max(10.0);
    let freedom = (full.len() - 1) as f64;
    let variance = 2.0 / (9.0 * freedom);
    (libm::cbrt(full.iter().map(term).sum::<f64>() / freedom) - 1.0 + variance) / variance.sqrt()
}

/// The outcomes that `draw` numbers must fit the `right` chances, and not the `wrong` ones.
#[track_caller]
pub fn assert_counts(draw: impl Fn(Vec3) -> usize, right: &[f64], wrong: &[f64], what: &str) {
    let mut counts = vec![0; right.len()];
    (0..SAMPLES).for_each(|index| counts[draw(random(index))] += 1);
    let [right, wrong] = [right, wrong].map(|chances| misfit(&counts, chances));
    assert!(right < LIMIT, "{what}: samples are {right:.1} deviations from their density");
    assert!(wrong > LIMIT, "{what}: a wrong density passes, at {wrong:.1} deviations");
}

/// The samples must fit the sampler's own density, and not that of its near `neighbour`.
#[track_caller]
pub fn assert_follows_its_density<S: Sampler>(sampler: &S, neighbour: &S, what: &str) {
    let step = |x: f32| ((x * CELLS as f32) as usize).min(CELLS - 1);
    let cell = |u| sampler.sample(u).map_or(CELLS * CELLS, |p| step(p.y) * CELLS + step(p.x));
    assert_counts(cell, &chances(sampler), &chances(neighbour), what);
}
