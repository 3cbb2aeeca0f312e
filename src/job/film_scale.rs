//! Chooses the fixed-point scale of a frame's sums from the light that reaches its camera.
//!
//! A few probe paths over the whole frame measure that light. They have a fixed seed, so the scale
//! is the same for any `--spp`, `--crop`, `--seed` and range of frames.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::compile::CompiledScene;
use crate::kernel::{self, Batch, BatchResult};
use crate::layout::{FULL_SUM, SAMPLE_BITS, SUM_BITS, Sampling, View};
use crate::settings::{ImageSettings, Layers};

/// The probe has a path for each cell of a grid with this side.
const PROBE_SIDE: u32 = 16;
/// The scale must be a normal `f32`.
const EXPONENTS: RangeInclusive<i32> = -120..=120;

// Each of these is the number of bits that some radiance takes in fixed point.
/// The brightest light, where nothing speaks against it. The GPU adds up to this many bits fastest.
const USUAL_BITS: i32 = 36;
/// The most that leaves room for any number of samples.
const MOST_BITS: i32 = (SUM_BITS - SAMPLE_BITS - 1) as i32;
/// What the median of the probe needs, and what its dim paths and the dimmest light need.
const MEDIAN_BITS: i32 = 20;
const DIM_BITS: i32 = 16;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FilmScale {
    /// Colour is counted in units of 2^-this.
    pub exponent: i32,
    /// The radiance of the brightest light or probe path, and of the median lit probe path.
    pub brightest: f64,
    pub median: f64,
    /// The probe's, with shadow rays.
    pub rays_per_path: f64,
}

/// A film scale that another thread may still be choosing. Reading, copying and sending it wait for that.
#[derive(Debug, Serialize, Deserialize)]
#[serde(from = "FilmScale", into = "FilmScale")]
pub(crate) struct AwaitedScale(pub(super) OnceLock<FilmScale>);

impl AwaitedScale {
    pub fn get(&self) -> FilmScale {
        *self.0.wait()
    }

    pub fn if_chosen(&self) -> Option<FilmScale> {
        self.0.get().copied()
    }
}

impl From<FilmScale> for AwaitedScale {
    fn from(scale: FilmScale) -> Self {
        Self(scale.into())
    }
}

impl From<AwaitedScale> for FilmScale {
    fn from(scale: AwaitedScale) -> Self {
        scale.get()
    }
}

impl Clone for AwaitedScale {
    fn clone(&self) -> Self {
        self.get().into()
    }
}

impl Default for AwaitedScale {
    fn default() -> Self {
        FilmScale::default().into()
    }
}

/// The exponent with which `radiance` takes this many bits.
fn exponent_for(radiance: f64, bits: i32) -> i32 {
    (bits - libm::frexp(radiance).1).clamp(*EXPONENTS.start(), *EXPONENTS.end())
}

impl FilmScale {
    pub const PROBE_PATHS: u32 = PROBE_SIDE * PROBE_SIDE;
    /// A job begins when so many frames have theirs.
    pub const FIRST_FRAMES: usize = 256;

    pub fn choose(scene: &CompiledScene, view: View, settings: &ImageSettings) -> Self {
        let [dimmest_light, brightest_light] = scene.light_range().map(f64::from);
        let (mut seen, rays) = probe(scene, view, settings, exponent_for(brightest_light, 48));
        if seen.is_empty() {
            seen.push(dimmest_light);
        }
        let (brightest_seen, median) = (seen[seen.len() - 1], seen[seen.len() / 2]);
        let brightest = brightest_light.max(brightest_seen);
        // Holds every light, and as much of the dim ones as there is room for.
        let for_all = exponent_for(dimmest_light.min(seen[seen.len() / 10]), DIM_BITS)
            .clamp(exponent_for(brightest, USUAL_BITS), exponent_for(brightest, MOST_BITS));
        // A light that the probe did not see must not cost the rest its precision.
        let for_seen =
            exponent_for(median, MEDIAN_BITS).min(exponent_for(brightest_seen, MOST_BITS));
        let rays_per_path = rays as f64 / f64::from(Self::PROBE_PATHS);
        Self { exponent: for_all.max(for_seen), brightest, median, rays_per_path }
    }

    pub fn sampling(&self, settings: &ImageSettings) -> Sampling {
        settings.sampling_at(self.exponent)
    }
}

/// The radiance of each probe path that found light, in rising order, and the rays of all. The paths
/// are traced again at other scales than that of `exponent` until one suits them.
fn probe(
    scene: &CompiledScene,
    view: View,
    settings: &ImageSettings,
    mut exponent: i32,
) -> (Vec<f64>, u64) {
    const STEP: i32 = 32;
    const LEAST_MEDIAN: u64 = 1 << 8;
    let layers = Layers { alpha: settings.layers.alpha, ..Default::default() };
    let settings = ImageSettings { crop: None, seed: 0, layers, ..*settings };
    loop {
        let mut batch = Batch::new(settings.sampling_at(exponent));
        settings.area().grid_of_pixels(PROBE_SIDE).for_each(|pixel| batch.push(view, pixel, 0..1));
        let BatchResult { sums, counts, .. } = kernel::render_probe(scene.on_host(), &batch);
        let paths = sums.chunks(batch.sampling.channels as usize);
        let brightest_channels = paths.map(|sums| sums[0].max(sums[1]).max(sums[2]));
        let mut sums = Vec::from_iter(brightest_channels.filter(|&sum| sum > 0));
        sums.sort_unstable();
        let largest = sums.last().copied().unwrap_or(0);
        let is_coarse = sums.get(sums.len() / 2).is_none_or(|&median| median < LEAST_MEDIAN);
        // Neither step can call for the other, so the loop ends.
        let step = match largest {
            FULL_SUM => -STEP,
            _ if is_coarse && largest < FULL_SUM >> (STEP + 8) => STEP,
            _ => 0,
        };
        if step == 0 || !EXPONENTS.contains(&(exponent + step)) {
            let radiances = sums.into_iter().map(|sum| libm::scalbn(sum as f64, -exponent));
            return (radiances.collect(), counts.rays);
        }
        exponent += step;
    }
}
