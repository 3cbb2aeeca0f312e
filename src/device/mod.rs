//! The processors that render: a GPU, or CPU cores.

mod batch;
mod cpu;

pub(crate) use batch::{Batch, Block};

/// A whole picture in one go, without a scheduler, and what its paths counted.
#[cfg(test)]
pub(crate) fn render_on_cpu(
    scene: &crate::scene::Scene,
    camera: &crate::scene::Camera,
    settings: &crate::settings::Settings,
) -> (crate::film::Picture, crate::kernel::Tally) {
    use crate::compile::{CompiledScene, Space};
    let compiled = CompiledScene::new(scene).unwrap();
    let mut batch = Batch::new(settings.sampling());
    batch.push(Space::of(scene).view(camera, settings.size), settings.area(), 0..settings.spp);
    let block = cpu::render(&compiled, &batch);
    let grid = crate::tile::Grid { area: settings.area(), side: crate::settings::MAX_SIDE };
    let mut sums = crate::film::Sums::new(grid, settings);
    sums.add(0, &block.sums);
    (sums.resolve(settings, compiled.header().film_scale, &[settings.spp]), block.tally)
}
