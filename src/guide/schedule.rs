//! How much training each sample of a frame gets.
//!
//! Training goes in rounds, each of which follows the guide of the last. The first only measures
//! the picture. Each later one doubles the cells and the paths, within limits. A stage of samples
//! takes the guide of the last round that it can pay for.

use crate::layout::Sampling;

/// With the same paths, a deeper tree gains nothing.
const MOST_DEPTH: u32 = 12;
const PATHS_PER_CELL: u32 = 256;
/// A smaller round takes a GPU no less time.
const LEAST_PATHS: u32 = 1 << 14;
/// Fewer leave a guide that does not repay its use.
const LEAST_ROUNDS: u32 = 9;
/// Two more gain a tenth, but every device that shares a frame would trace four times the paths.
const MOST_ROUNDS: u32 = 16;
/// A stage may have one training path for so many of the frame's samples before it.
const SAMPLES_PER_PATH: u64 = 8;
/// A larger frame trains no more than this one, so a crop of it stays cheap.
const MOST_PIXELS: u64 = 1 << 21;

pub(super) fn stage_of(sample: u32) -> u32 {
    (sample | 1).ilog2() / 2
}

pub(super) fn depth_in(round: u32) -> u32 {
    round.saturating_sub(1).min(MOST_DEPTH)
}

pub(super) fn paths_in(round: u32) -> u32 {
    (PATHS_PER_CELL << round.saturating_sub(1)).max(LEAST_PATHS)
}

/// Zero if the stage is not guided.
pub(super) fn rounds_for(stage: u32, sampling: &Sampling) -> u32 {
    let pixels = (u64::from(sampling.width) * u64::from(sampling.height)).min(MOST_PIXELS);
    let budget = (pixels << (2 * stage)) / SAMPLES_PER_PATH;
    let pay = |left: &mut u64, round| left.checked_sub(paths_in(round).into()).map(|it| *left = it);
    let rounds = (0..MOST_ROUNDS).scan(budget, pay).count() as u32;
    // With one bounce there is no indirect light to find.
    if rounds < LEAST_ROUNDS || sampling.max_bounces < 2 { 0 } else { rounds }
}

/// Where paths have fewer rays, most leave the scene at once, as from an object under a sky. Such a
/// frame is spared even the round that measures it.
pub(crate) fn may_repay_training(rays_per_path: f64) -> bool {
    rays_per_path >= 3.0
}

/// Whether any of a frame's first `samples` may have a guide.
pub(crate) fn is_any_guided(samples: u32, sampling: &Sampling) -> bool {
    rounds_for(stage_of(samples.saturating_sub(1)), sampling) > 0
}
