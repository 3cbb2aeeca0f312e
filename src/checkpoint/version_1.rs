//! Migrates checkpoints of format 1, which raytrace 0.1.0 (ba2e6ef) wrote.
//!
//! That release had one film scale for a scene, which could clip bright light and round dim light
//! away. A frame that it may have spoilt is rendered again.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Deserialize;

use super::fingerprint::{Fingerprint, film_text};
use super::{Checkpoint, Finished, Partial, SavedTile, UNKNOWN_DEVICE};
use crate::film::FilmSettings;
use crate::job::{DefaultRules, Shot};
use crate::schedule::Ranges;

/// That release clipped each contribution to a pixel at this many fixed-point units.
const CONTRIBUTION_LIMIT: f64 = (1_u64 << 44) as f64;
/// With fewer units for the median path, its rounding shows.
const LEAST_MEDIAN: f64 = 1024.0;

#[derive(Deserialize)]
struct Head {
    build: String,
    fingerprint: Fingerprint,
    look: String,
    tile_side: u32,
    film_exponent: i32,
    finished: BTreeMap<u32, FinishedFrame>,
}

#[derive(Deserialize)]
struct FinishedFrame {
    spp: u32,
    hash: String,
}

/// What only a compiled job can settle.
pub(super) struct Version1 {
    film_exponent: i32,
}

pub(super) fn parse_head(line: &[u8]) -> serde_json::Result<(Checkpoint, Version1)> {
    let (head, done): (Head, BTreeMap<u32, Vec<Ranges>>) = serde_json::from_slice(line)?;
    let Head { build, fingerprint, look, tile_side, film_exponent, finished } = head;
    let finish = |(index, FinishedFrame { spp, hash })| {
        (index, Finished { spp, hash, devices: vec![0], ..Default::default() })
    };
    let begin = |(index, done): (u32, Vec<Ranges>)| {
        let tiles = done.into_iter().map(|done| SavedTile { done, devices: vec![0] }).collect();
        (index, Partial { film_exponent, tiles, ..Default::default() })
    };
    let checkpoint = Checkpoint {
        build,
        fingerprint,
        default_rules: DefaultRules::Unprobed,
        is_corrected: false,
        compiled: String::new(),
        film: look,
        tile_side,
        devices: vec![UNKNOWN_DEVICE.into()],
        finished: finished.into_iter().map(finish).collect(),
        partial: done.into_iter().map(begin).collect(),
    };
    Ok((checkpoint, Version1 { film_exponent }))
}

impl Version1 {
    /// Returns how many frames were dropped because their light was not held.
    pub fn migrate(self, checkpoint: &mut Checkpoint, shot: &Shot) -> usize {
        let units = |radiance: f64| libm::scalbn(radiance, self.film_exponent);
        let is_held = |index: u32| {
            shot.frames.get(index as usize).map(|frame| frame.film_scale.get()).is_some_and(
                |light| {
                    units(light.brightest) < CONTRIBUTION_LIMIT
                        && (light.median == 0.0 || units(light.median) >= LEAST_MEDIAN)
                },
            )
        };
        let mut spoilt = Vec::from_iter(checkpoint.finished.keys().copied());
        spoilt.retain(|&index| !is_held(index));
        let partial = checkpoint.partial.iter();
        let partial = partial.filter(|&(&index, it)| !is_held(index) || nears_the_limit(it));
        spoilt.extend(partial.map(|(&index, _)| index));
        spoilt.sort_unstable();
        spoilt.dedup();
        for index in &spoilt {
            checkpoint.finished.remove(index);
            checkpoint.partial.remove(index);
        }

        if checkpoint.film == look(&shot.outputs.film) {
            checkpoint.film = film_text(&shot.outputs.film, shot.settings.layers);
        }
        // It has no hashes, so files that look right are taken for the frame's.
        checkpoint.finished.par_iter_mut().for_each(|(&index, frame)| {
            let number = shot.frames[index as usize].number;
            if shot.outputs.are_decodable(number, &shot.settings) {
                frame.files = shot.outputs.hash_files(number);
            }
        });
        spoilt.len()
    }
}

/// Whether some pixel is so bright that its contributions were probably clipped.
fn nears_the_limit(partial: &Partial) -> bool {
    partial.tiles.iter().zip(0..).any(|(saved, tile)| {
        partial.sums.peak(tile) as f64 > CONTRIBUTION_LIMIT / 4.0 * f64::from(saved.done.count())
    })
}

/// The film settings as format 1 words them.
pub(super) fn look(film: &FilmSettings) -> String {
    let FilmSettings {
        exposure_stops,
        tone_map,
        background,
        png_depth,
        exr_precision,
        denoise,
        ..
    } = film;
    format!(
        "Development {{ exposure_stops: {exposure_stops:?}, tone_map: {tone_map:?}, \
         background: {background:?}, png_depth: {png_depth:?}, exr_precision: {exr_precision:?}, \
         denoise: {denoise} }}"
    )
}
