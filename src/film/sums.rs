//! A frame while it is rendered: for each pixel, sums in fixed point. They can be added in any
//! order and give the same bits.

use std::sync::Arc;

use rayon::prelude::*;

use super::Picture;
use crate::layout::{LAYER_BITS, NONE};
use crate::settings::Settings;
use crate::tile::Grid;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sums {
    grid: Grid,
    channels: usize,
    /// Each tile's pixels, row by row. Empty until something is added.
    /// Shared, so that a copy for a checkpoint or a preview costs little.
    tiles: Vec<Arc<[u64]>>,
}

impl Sums {
    pub fn new(grid: Grid, settings: &Settings) -> Self {
        let tiles = vec![Arc::default(); grid.tile_count() as usize];
        Self { grid, channels: settings.sampling().channels as usize, tiles }
    }

    pub fn tile(&self, tile: u32) -> &[u64] {
        &self.tiles[tile as usize]
    }

    pub fn add(&mut self, tile: u32, block: &[u64]) {
        let sums = &mut self.tiles[tile as usize];
        if sums.is_empty() {
            return *sums = block.into();
        }
        Arc::make_mut(sums)
            .iter_mut()
            .zip(block)
            .for_each(|(sum, more)| *sum = sum.wrapping_add(*more));
    }

    /// Multiplies the sums of colour by 2^`exponent`.
    pub fn rescale(&mut self, exponent: i32) {
        for pixel in
            self.tiles.iter_mut().flat_map(|tile| Arc::make_mut(tile).chunks_mut(self.channels))
        {
            pixel[..3].iter_mut().for_each(|sum| *sum = libm::scalbn(*sum as f64, exponent) as u64);
        }
    }

    pub fn reset(&mut self, tile: u32) {
        self.tiles[tile as usize] = Arc::default();
    }

    /// Divides each tile by its count in `samples`. `film_scale` is the compiled scene's.
    pub fn resolve(&self, settings: &Settings, film_scale: f32, samples: &[u32]) -> Picture {
        let (sampling, layers) = (settings.sampling(), settings.layers);
        let has = |channel: u32| (channel != NONE).then_some(channel as usize);
        let signed = |sum: u64, weight: f64| {
            (sum as i64 as f64 * weight / f64::from(1 << LAYER_BITS)) as f32
        };
        let vector = |at: usize| {
            self.layer(samples, |sums, weight| [0, 1, 2].map(|c| signed(sums[at + c], weight)))
        };
        let center = |is_wanted: bool| has(sampling.center_channel).filter(|_| is_wanted);
        let radiance = f64::from(film_scale).recip();
        Picture {
            width: self.grid.area.width,
            height: self.grid.area.height,
            color: self.layer(samples, |sums, weight| {
                [0, 1, 2].map(|c| (sums[c] as f64 * weight * radiance) as f32)
            }),
            alpha: has(sampling.alpha_channel)
                .map(|at| self.layer(samples, |sums, weight| signed(sums[at], weight))),
            albedo: has(sampling.albedo_channel).map(vector),
            normal: has(sampling.normal_channel).map(vector),
            depth: center(layers.depth).map(|at| {
                self.layer(samples, |sums, _| {
                    if sums[at + 1] == 0 { f32::INFINITY } else { f32::from_bits(sums[at] as u32) }
                })
            }),
            object_id: center(layers.object_id)
                .map(|at| self.layer(samples, |sums, _| sums[at + 1] as u32)),
        }
    }

    /// `value` of each pixel's sums and of the weight of one of its samples.
    fn layer<T: bytemuck::Zeroable + Send>(
        &self,
        samples: &[u32],
        value: impl Fn(&[u64], f64) -> T + Sync,
    ) -> Vec<T> {
        let Grid { area, side } = self.grid;
        let mut layer = bytemuck::zeroed_vec(area.pixel_count() as usize);
        layer.par_chunks_mut(area.width as usize).enumerate().for_each(
            |(y, row): (usize, &mut [T])| {
                let first = y / side as usize * self.grid.columns() as usize;
                for (pixels, tile) in row.chunks_mut(side as usize).zip(first..) {
                    let start = y % side as usize * pixels.len() * self.channels;
                    let weight = f64::from(samples[tile].max(1)).recip();
                    let sums = self.tiles[tile]
                        .get(start..)
                        .unwrap_or_default()
                        .chunks_exact(self.channels);
                    pixels
                        .iter_mut()
                        .zip(sums)
                        .for_each(|(pixel, sums)| *pixel = value(sums, weight));
                }
            },
        );
        layer
    }
}
