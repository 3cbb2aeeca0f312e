//! Tells whether a job's pictures are other than those of the builds that ignored glTF's sides and
//! further materials, stopped lamps at panes and let light leak. Their samples must not be mixed in.

use crate::compile::CompiledScene;
use crate::device::render_on_cpu;
use crate::job::{CompiledShot, Job};
use crate::kernel::Batch;
use crate::layout::{self, Sampling};

const NEW_FEATURES: u64 = layout::FEATURE_CULLING
    | layout::FEATURE_UNLIT
    | layout::FEATURE_UV_PLANES
    | layout::FEATURE_PANES
    | layout::FEATURE_ANISOTROPY
    | layout::FEATURE_CLOTH
    | layout::FEATURE_IRIDESCENCE;
/// Each frame that is looked at gets a path for each cell of a grid with this side.
const PROBE_SIDE: u32 = 128;
const PROBED_FRAMES: usize = 8;
/// Some path differs in most scenes with smooth normals or back-to-back faces. A picture counts as
/// changed if the differences add up to this share of its light.
const LEAST_CHANGE: f64 = 0.005;

/// `frames` are places among the job's. One that cannot be loaded tells nothing.
pub(super) fn change_any_of(job: &Job, frames: &[u32]) -> bool {
    let probed = frames.iter().step_by(frames.len().div_ceil(PROBED_FRAMES).max(1));
    probed.filter_map(|&index| job.only_frame(index).ok()).any(|(frame, _)| is_changed(&frame))
}

fn is_changed(CompiledShot { scene, shot }: &CompiledShot) -> bool {
    let (scene, _) = scene.with_best_tree();
    if scene.is_corrected(shot.settings.layers.need_center_ray()) {
        return true;
    }
    let (mut probe, view) = (shot.empty_batch(0), shot.frames[0].view);
    shot.settings.area().grid_of_pixels(PROBE_SIDE).for_each(|pixel| probe.push(view, pixel, 0..1));
    let now = colors(&scene, &probe);
    probe.sampling = Sampling { ignores_blocked_lifts: 1, ..probe.sampling };
    let before = colors(&scene.without(NEW_FEATURES), &probe);
    let change: f64 = now.iter().zip(before).map(|(now, before)| (now - before).abs()).sum();
    change > LEAST_CHANGE * now.iter().sum::<f64>()
}

/// The red, green and blue of each path.
fn colors(scene: &CompiledScene, probe: &Batch) -> Vec<f64> {
    let sums = render_on_cpu(scene, probe).sums;
    let paths = sums.chunks(probe.sampling.channels as usize);
    paths.flat_map(|path| &path[..3]).map(|&sum| sum as f64).collect()
}
