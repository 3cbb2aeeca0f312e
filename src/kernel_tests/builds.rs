//! Every build for the CPU gives the bits of the portable one, which takes the GPU's steps.

use std::path::Path;

use super::shapes::settings;
use crate::compile::{CompiledScene, Space};
use crate::job::FilmScale;
use crate::kernel::{Batch, Build};
use crate::scene::data::DataFit;
use crate::settings::{ImageSettings, Layers};
use crate::tile::Tile;

#[test]
fn all_builds_give_the_same_sums_in_full_waves_and_pixel_by_pixel() {
    for name in ["features.toml", "features.xml", "features.pbrt", "instances.toml"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenes").join(name);
        let mut scene = crate::import::load(&[path]).unwrap().scene;
        DataFit::apply_own(&mut scene);
        let layers = Layers { alpha: true, depth: true, object_id: true, ..Default::default() };
        let settings = ImageSettings { layers, max_bounces: 12, ..settings(96, 3) };
        let view = Space::of(&scene).view(&scene.cameras[0].1, settings.size);
        let scene = CompiledScene::new(scene).unwrap();
        let empty = Batch::new(FilmScale::choose(&scene, view, &settings).sampling(&settings));
        let sums = |build: &Build, tiles: &[Tile]| {
            let mut batch = empty.clone();
            tiles.iter().for_each(|&tile| batch.push(view, tile, 0..settings.spp));
            build.render_probe(scene.on_host(), &batch).sums
        };
        let area = settings.area();
        let pixels = Vec::from_iter(area.grid_of_pixels(area.width));
        let portable = Build::all().last().unwrap();
        let expected = Vec::from_iter(pixels.iter().flat_map(|&pixel| sums(&portable, &[pixel])));
        assert!(expected.iter().filter(|&&sum| sum != 0).count() > pixels.len(), "{name}");
        for build in Build::all() {
            assert!(sums(&build, &[area]) == expected, "{name} with '{}'", build.flags);
            assert!(sums(&build, &pixels) == expected, "{name} in tasks with '{}'", build.flags);
        }
    }
}
