//! Sampling lights, sampling materials and doing both must reach the same mean.

use glam::{DVec3, Vec3};
use image::{DynamicImage, Rgba, RgbaImage};

use super::shapes::*;
use crate::scene::{AlphaMode, Camera, Light, Material, Scene, Slot, Texture};
use crate::settings::{ImageSettings, Strategy};

const SEEDS: u64 = 16;

/// The mean brightness and its standard error, from renders with different seeds.
fn estimate(scene: &Scene, camera: &Camera, strategy: Strategy, spp: u32) -> (f32, f32) {
    let settings = |seed| ImageSettings { seed, strategy, max_bounces: 3, ..settings(8, spp) };
    let brightness = |seed| mean(&render(scene, camera, &settings(seed))).element_sum();
    let means: Vec<f32> = (0..SEEDS).map(brightness).collect();
    let mean = means.iter().sum::<f32>() / SEEDS as f32;
    let squares: f32 = means.iter().map(|each| (each - mean).powi(2)).sum();
    (mean, (squares / (SEEDS * (SEEDS - 1)) as f32).sqrt())
}

#[track_caller]
fn assert_strategies_agree(scene: &Scene, camera: &Camera, spp: u32, what: &str) {
    let (both, error_of_both) = estimate(scene, camera, Strategy::Both, spp);
    for strategy in [Strategy::Lights, Strategy::Materials] {
        let (alone, error) = estimate(scene, camera, strategy, spp);
        let margin = 5.0 * libm::hypotf(error, error_of_both);
        let found = format!("{what}: {strategy:?} gives {alone} ± {margin}, both give {both}");
        assert!(margin < 0.05 * both, "too noisy to tell: {found}");
        assert!(alone != both && (alone - both).abs() < margin, "{found}");
    }
}

/// After Veach's plates: lights of equal power from small to large, in metal from sharp to dull.
#[test]
fn strategies_agree_on_glossy_plates_under_lights_of_many_sizes() {
    let eye = Vec3::new(0.0, 2.0, 5.0);
    let lights = [(-1.2, 0.1), (-0.4, 0.2), (0.8, 0.5)].map(|(x, radius)| {
        (faceted(ball(Vec3::new(x, 3.0, -1.0), radius, 4)), glowing(0.3 / (radius * radius)))
    });
    let plates = [(-0.75, 0.15), (-0.25, 0.25), (0.25, 0.4), (0.75, 0.6)].map(|(z, roughness)| {
        let center = Vec3::new(0.0, -0.5 * z, z);
        let halfway = (eye - center).normalize() + (Vec3::new(0.0, 3.0, -1.0) - center).normalize();
        let up = 0.25 * halfway.normalize().cross(Vec3::X);
        (panel(center, 1.5 * Vec3::X, up), metal(roughness))
    });
    let camera = Camera::perspective(eye.as_dvec3(), DVec3::ZERO, DVec3::Y, 18.0);
    assert_strategies_agree(&scene_of(lights.into_iter().chain(plates)), &camera, 1024, "plates");
}

#[test]
fn strategies_agree_on_every_lobe_under_every_kind_of_light() {
    let texture = |slot, channel| (slot, Texture { channel, ..Texture::new(0) });
    let lantern = Material {
        alpha_mode: AlphaMode::Blend,
        emits_both_sides: true,
        textures: [texture(Slot::Emission, 0), texture(Slot::Alpha, 3)].into(),
        ..glowing(6.0)
    };
    let image =
        RgbaImage::from_fn(2, 2, |x, y| Rgba([255, 200 * x as u8, 90, 255 - 150 * y as u8]));
    let direction = Vec3::new(0.6, -0.8, 0.0);
    for (name, material) in finishes(0.6).into_iter().chain([("matte", matte(0.8))]) {
        let mut scene = scene_of([
            (ball(Vec3::ZERO, 1.0, 12), material),
            (panel(Vec3::new(2.0, 0.0, 1.0), Vec3::Y, Vec3::Z), lantern.clone()),
            (panel(Vec3::new(0.0, 1.0, -2.0), Vec3::X, Vec3::Y), glowing(2.0)),
        ]);
        scene.images.push(DynamicImage::from(image.clone()).into());
        scene.lights.push(Light::Sun { direction, irradiance: Vec3::ONE, diameter_degrees: 30.0 });
        assert_strategies_agree(&under(patchy_sky(), scene), &straight_on(1.4), 256, name);
    }
}
