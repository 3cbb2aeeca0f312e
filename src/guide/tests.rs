use std::collections::BTreeSet;

use glam::DVec3;

use super::cell::Cell;
use super::chances::integer_starts;
use super::schedule::{paths_in, rounds_for, stage_of};
use super::tree::{Split, Tree};
use super::*;
use crate::layout::Sampling;
use crate::layout::guide::{CellSums, GUIDE_STAGES, LOBE_CHANCE_BITS, TRAINING_BITS};

const MAX_SPP: u32 = 1 << crate::layout::SAMPLE_BITS;

fn sampling(size: [u32; 2]) -> Sampling {
    Sampling { width: size[0], height: size[1], max_bounces: 8, ..Default::default() }
}

#[test]
fn training_takes_at_most_an_eighth_of_the_paths_of_any_render() {
    assert_eq!(stage_of(MAX_SPP - 1), GUIDE_STAGES - 1);
    for size in [[64, 64], [480, 270], [1920, 1080], [65535, 16384]] {
        let of_spp = |spp: u32| {
            let rounds = rounds_for(stage_of(spp - 1), &sampling(size));
            (0..rounds).map(|round| u64::from(paths_in(round))).sum::<u64>()
        };
        for spp in (1..5000).chain([MAX_SPP]) {
            let samples = u64::from(size[0]) * u64::from(size[1]) * u64::from(spp);
            assert!(of_spp(spp) <= samples / 8, "{size:?} at {spp}");
        }
        assert_eq!(of_spp(MAX_SPP), 8_486_912);
    }
}

#[test]
fn every_weight_gets_a_unit_and_the_rest_is_in_proportion() {
    assert_eq!(integer_starts([0.0, 3.0, 0.0, 1.0], 256), [0, 1, 191, 192]);
    assert_eq!(integer_starts([1.0, 0.0, 0.0, 0.0], 256), [0, 253, 254, 255]);
}

#[test]
fn cells_near_a_point_are_the_wanted_ones_within_reach_of_either_normal() {
    // From x = 0, each unit has two cells, which differ in their normals.
    let mut tree = Tree::of_one_cell();
    tree.split_cells([Split::new(0, 2.0)].into_iter());
    tree.split_cells([1.0, 3.0].into_iter().map(|x| Split::new(0, x)));
    tree.split_cells([Split::new(3, 0.9); 4].into_iter());
    let search = tree.among((0..8).map(|cell| cell != 5));
    let near = |x, reach| BTreeSet::from_iter(search.cells_near(x * DVec3::X, reach));
    assert_eq!(near(1.5, 0.4), [2, 3].into());
    assert_eq!(near(1.7, 0.4), [2, 3, 4].into());
    assert_eq!(near(9.0, 6.5), [4, 6, 7].into());
}

/// Its vertices lie within 0.1 of the origin, and face along `normal_z`.
fn fitted_cell(normal_z: i64, finds_caustic: bool) -> Cell {
    let sum = |amount: i64| (amount << TRAINING_BITS) as u64;
    let mut sums = CellSums { vertices: sum(100), ..Default::default() };
    (sums.squared_coordinates[0], sums.coordinates[5]) = (sum(1), sum(100 * normal_z));
    if finds_caustic {
        // As from `pack_outlier`, along z.
        let [weight, pdf, distance] = [50f32, 8192.0, 16.0].map(f32::to_bits);
        let numbers = weight >> 16 << 17 | pdf >> 23 << 9 | distance >> 22;
        (sums.weight, sums.outlier) = (sum(100), u64::from(numbers) << 32 | 0x8000_8000);
    }
    let mut cell = Cell::root(1.0);
    cell.fit(&sums, 1.0);
    cell
}

#[test]
fn cell_takes_a_neighbours_narrow_lobe_once_unless_it_faces_away() {
    let (tree, narrow) = (Tree::of_one_cell(), [fitted_cell(1, true).narrow_lobes()]);
    assert_eq!(narrow[0].len(), 1);
    for (normal_z, expected) in [(1, 1), (0, 1), (-1, 0)] {
        let mut cell = fitted_cell(normal_z, false);
        for _ in 0..2 {
            cell.learn_from_neighbours(&tree.among([true].into_iter()), &narrow);
            let is_toward_it = |lobe: &&layout::GuideLobe| lobe.center == [0.0, 0.0, 16.0];
            assert_eq!(cell.pack(None).lobes.iter().filter(is_toward_it).count(), expected);
        }
    }
}

/// So a GPU whose wrong sums go unnoticed changes the noise, and not the mean.
#[test]
fn any_sums_give_a_cell_that_keeps_every_chance_above_zero() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let (mut cell, bits) = (Cell::root(1.0), random.u32(..64));
        let (tree, mut narrow) = (Tree::of_one_cell(), [fitted_cell(1, true).narrow_lobes()]);
        for _ in 0..16 {
            let mut sums = [CellSums::default()];
            let words: &mut [i64] = bytemuck::cast_slice_mut(&mut sums);
            words.fill_with(|| {
                (random.i64(..) >> bits).max(if random.bool() { 0 } else { i64::MIN })
            });
            cell.fit(&sums[0], 1.0);
            cell.learn_from_neighbours(&tree.among([true].into_iter()), &narrow);
            narrow[0].extend(cell.narrow_lobes());
            let packed = cell.pack(Some(1.0));
            assert!((0.0..0.9).contains(&packed.light.lobe_share), "{packed:?}");
            let chance = |lobe: &layout::GuideLobe| lobe.radius_and_chance & 0xffff;
            assert_eq!(packed.lobes.iter().map(chance).sum::<u32>(), 1 << LOBE_CHANCE_BITS);
            for lobe in &packed.lobes {
                let radius = f32::from_bits(lobe.radius_and_chance - chance(lobe));
                let is_finite = lobe.center.iter().all(|it| it.abs() < 1e9);
                assert!(is_finite && radius > 1e-15 && radius < 1e9, "{packed:?}");
            }
            let columns = packed.light_bins.columns.map(u32::to_le_bytes);
            assert!(columns[0][0] == 0 && columns.is_sorted_by(|a, b| a[0] < b[0]), "{packed:?}");
            assert!(columns.iter().all(|&[_, a, b, c]| 0 < a && a < b && b < c), "{packed:?}");
        }
    }
}
