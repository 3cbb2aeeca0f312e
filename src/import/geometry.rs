//! What every reader does to vertices on their way into a [`Mesh`](crate::scene::Mesh).

use std::hash::Hash;
use std::ops::Range;

use glam::{DVec3, Vec3};
use rustc_hash::FxHashMap;

use super::limits;

/// Where to put the scene's origin, given `count` points: at zero, unless they are so far from it
/// that `f32` would lose their detail. It goes by medians, which a stray vertex does not move.
pub(super) fn choose_origin(count: usize, point: impl Fn(usize) -> DVec3) -> DVec3 {
    const SAMPLES: usize = 1000;
    const FAR_IN_RADII: f64 = 16.0;
    let samples = (0..count).step_by(count / SAMPLES + 1).map(point);
    let samples: Vec<DVec3> = samples.filter(|point| is_usable(point.as_vec3())).collect();
    if samples.is_empty() {
        return DVec3::ZERO;
    }
    let quantile = |share: f64, measure: &dyn Fn(&DVec3) -> f64| {
        let mut values: Vec<f64> = samples.iter().map(measure).collect();
        let rank = (share * values.len() as f64) as usize;
        *values.select_nth_unstable_by(rank, f64::total_cmp).1
    };
    let middle = DVec3::from([0, 1, 2].map(|axis| quantile(0.5, &|point| point[axis])));
    let radius = quantile(0.75, &|point| (point - middle).abs().max_element());
    if middle.abs().max_element() <= FAR_IN_RADII * radius {
        return DVec3::ZERO;
    }
    // A multiple of a power of two can be subtracted without rounding.
    let grid = libm::scalbn(1.0, libm::frexp(radius).1.max(-100));
    (middle / grid).round() * grid
}

/// Whether a position can be rendered. NaN cannot.
pub(super) fn is_usable(position: Vec3) -> bool {
    position.abs().cmple(Vec3::splat(limits::COORDINATE)).all()
}

pub(super) fn finite_or_zero(value: f32) -> f32 {
    if value.is_finite() { value } else { 0.0 }
}

/// Numbers distinct keys in order of arrival. Each key belongs to a position, and most positions
/// have only one, which is then found without hashing.
pub(super) struct Welder<Key> {
    pub keys: Vec<Key>,
    lowest_position: u32,
    first_at_position: Vec<u32>,
    others: FxHashMap<Key, u32>,
}

impl<Key: Copy + Eq + Hash> Welder<Key> {
    const VACANT: u32 = u32::MAX;

    /// For about `lookups` keys, whose positions lie in `positions`.
    pub fn new(positions: Range<u32>, lookups: usize) -> Self {
        // A few triangles that span a large file must not cost a table for all of it.
        let table = if positions.len() <= 4 * lookups { positions.len() } else { 0 };
        Self {
            keys: Vec::new(),
            lowest_position: positions.start,
            first_at_position: vec![Self::VACANT; table],
            others: FxHashMap::default(),
        }
    }

    pub fn number(&mut self, position: u32, key: Key) -> u32 {
        let slot = match self.first_at_position.get_mut((position - self.lowest_position) as usize)
        {
            Some(slot) if *slot == Self::VACANT || self.keys[*slot as usize] == key => slot,
            _ => self.others.entry(key).or_insert(Self::VACANT),
        };
        if *slot == Self::VACANT {
            *slot = self.keys.len() as u32;
            self.keys.push(key);
        }
        *slot
    }
}
