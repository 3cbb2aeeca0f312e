//! Renders on the processor's cores.

use rayon::prelude::*;

use super::{Batch, Block};
use crate::compile::CompiledScene;
use crate::kernel::{Kernels, Tally};

/// On the threads of the current rayon pool.
pub(super) fn render(scene: &CompiledScene, batch: &Batch) -> Block {
    let (kernels, scene, sampling) = (Kernels::get(), scene.view(), &batch.sampling);
    let mut sums = vec![0; batch.sum_count()];
    let pixels = sums.par_chunks_mut(sampling.channels as usize).enumerate().with_max_len(16);
    let render_pixel = |(pixel, sums): (usize, &mut [u64])| {
        let (patch, index) = batch.locate(pixel as u32);
        kernels.render_pixel(&scene, sampling, patch, index, sums)
    };
    let tally = pixels.map(render_pixel).reduce(Tally::default, |a, b| a + b);
    Block { sums, tally }
}
