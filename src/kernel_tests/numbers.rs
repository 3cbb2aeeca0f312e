//! The kernels' own elementary functions and random numbers.

use std::collections::HashSet;
use std::f64::consts::TAU;

use glam::{Vec2, Vec3};

use super::chi_square::{assert_counts, random};
use super::shapes::*;
use super::{Probe, inspector};

fn probe() -> Probe {
    Probe::new(&scene_of([(square(), matte(1.0))]))
}

#[test]
fn elementary_functions_are_right_to_a_few_roundings() {
    let probe = probe();
    for u in (0..20_000)
        .map(|index| random(index) * Vec3::new(4.0, 4.0, 10.0) - Vec3::new(2.0, 2.0, -1e-6))
    {
        let answer = probe.about(inspector::SCALAR_FUNCTIONS, u);
        let [x, y, z] = u.as_dvec3().to_array();
        for (found, expected, scale) in [
            (answer.direction.x, libm::cos(TAU * x), 1.0),
            (answer.direction.y, libm::sin(TAU * x), 1.0),
            (answer.direction.z, libm::atan2(y, x), 1.0),
            (answer.value.x, libm::log(z), libm::log(z).abs()),
            (answer.value.y, libm::exp(-z), libm::exp(-z)),
        ] {
            assert!((f64::from(found) - expected).abs() <= 5e-7 * scale, "{found} for {expected}");
        }
    }
}

/// A GPU's does so by itself.
#[test]
fn reciprocal_is_exact_but_flushes_subnormal_numbers() {
    let (probe, least) = (probe(), f32::MIN_POSITIVE);
    let exact = [least, 1e-30, 0.3, 1.0, 7.0, 1.0 / least].map(|x| (x, 1.0 / x));
    let large = [0.0, least.next_down()].map(|x| (x, f32::INFINITY));
    let small = [(1.0 / least).next_up(), f32::INFINITY].map(|x| (x, 0.0));
    for (x, expected) in exact.into_iter().chain(large).chain(small) {
        for sign in [1.0, -1.0] {
            let found = probe.about(inspector::SCALAR_FUNCTIONS, Vec3::splat(sign * x)).value.z;
            assert_eq!(found.to_bits(), (sign * expected).to_bits(), "{found} for {}", sign * x);
        }
    }
}

fn pair(probe: &Probe, pixel: u32, sample: u32, pair: u32) -> Vec2 {
    let numbers = glam::UVec3::new(pixel, sample, pair).as_vec3();
    probe.about(inspector::RANDOM_PAIR, numbers).direction.truncate()
}

#[test]
fn every_power_of_two_of_samples_is_stratified_in_every_pair() {
    let probe = probe();
    for (index, bits) in (0..20).flat_map(|index| (0..=10).map(move |bits| (index, bits))) {
        let points = Vec::from_iter((0..1 << bits).map(|sample| pair(&probe, 7, sample, index)));
        for across in 0..=bits {
            let cells = Vec2::new((1 << across) as f32, (1 << (bits - across)) as f32);
            let filled: HashSet<_> =
                points.iter().map(|point| (point * cells).as_uvec2()).collect();
            assert_eq!(filled.len(), points.len(), "pair {index} in {cells} cells");
        }
    }
}

#[test]
fn the_numbers_of_one_sample_are_uniform_and_independent() {
    let probe = probe();
    for (first, second) in [(0, 1), (0, 2), (2, 3), (3, 4), (3, 5), (4, 6), (2, 18)] {
        let cell = |u: Vec3| {
            let pixel = (u.x * (1 << 24) as f32) as u32;
            let [a, b] =
                [first, second].map(|index| (pair(&probe, pixel, 5, index) * 4.0).as_uvec2());
            (a.x + 4 * a.y + 16 * b.x + 64 * b.y) as usize
        };
        let linked = |cell: usize| if cell % 16 == cell / 16 { 1.3 / 256.0 } else { 0.98 / 256.0 };
        let wrong = Vec::from_iter((0..256).map(linked));
        assert_counts(cell, &[1.0 / 256.0; 256], &wrong, &format!("pairs {first} and {second}"));
    }
}

#[test]
fn a_long_run_of_one_pixel_combines_the_strata_of_two_pairs_in_every_way() {
    let probe = probe();
    let cell = |sample| [3, 5].map(|index| (pair(&probe, 7, sample, index).x * 64.0) as u32);
    assert_eq!((0..1 << 18).map(cell).collect::<HashSet<_>>().len(), 64 * 64);
}
