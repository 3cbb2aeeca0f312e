//! Guided paths must reach the same mean as others, and sooner.

use glam::{DVec3, Vec3};

use super::energy::closed_room;
use super::shapes::*;
use super::tagged_bsdfs::{coat, diffuse, disney};
use crate::compile::{CompiledScene, Space};
use crate::device::render_on_cpu;
use crate::job::FilmScale;
use crate::kernel::Batch;
use crate::scene::medium::{Medium, MediumInterface};
use crate::scene::{Camera, Light, Material, Mesh, Scene};
use crate::settings::ImageSettings;

/// The brightness of scattered pixels of a frame so large that its first samples are guided, and
/// the rays that they took.
fn pixels(scene: &Scene, is_guided: bool, seed: u64) -> (Vec<f64>, f64) {
    let settings = ImageSettings { seed, max_bounces: 24, ..settings(1440, 4) };
    let camera = Camera::perspective(DVec3::new(0.0, 0.0, 0.9), DVec3::NEG_Y * 0.3, DVec3::Y, 70.0);
    let compiled = CompiledScene::new(scene.clone()).unwrap();
    let view = Space::of(scene).view(&camera, settings.size);
    let sampling = FilmScale::choose(&compiled, view, &settings).sampling(&settings);
    let mut batch = Batch { is_guided, ..Batch::new(sampling) };
    settings.area().grid_of_pixels(160).for_each(|pixel| batch.push(view, pixel, 0..settings.spp));
    let result = render_on_cpu(&compiled, &batch);
    assert_eq!(result.counts.non_finite, 0);
    let unit = f64::from(sampling.film_scale) * f64::from(3 * settings.spp);
    let brightness = |sums: &[u64]| sums.iter().sum::<u64>() as f64 / unit;
    (result.sums.chunks(3).map(brightness).collect(), result.counts.rays as f64)
}

fn average(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn differences<'a>(a: &'a [f64], b: &'a [f64]) -> impl ExactSizeIterator<Item = f64> + 'a {
    a.iter().zip(b).map(|(a, b)| a - b)
}

fn inside_out(mut mesh: Mesh) -> Mesh {
    mesh.positions.iter_mut().for_each(|position| position.x = -position.x);
    mesh
}

/// A closed room, whose lamp shines on a spot of the ceiling.
fn room(wall: &Material, contents: impl IntoIterator<Item = (Mesh, Material)>) -> Scene {
    let lamp = panel(Vec3::new(0.5, 0.75, 0.5), 0.15 * Vec3::Z, 0.15 * Vec3::X);
    let walls = cube_faces(1.0).map(|face| (inside_out(face), wall.clone()));
    scene_of(walls.chain([(lamp, glowing(40.0))]).chain(contents))
}

#[track_caller]
fn assert_same_mean(scene: &Scene, what: &str) {
    let [(guided, _), (plain, _)] =
        [(true, 0), (false, 1)].map(|(on, seed)| pixels(scene, on, seed));
    assert!(guided != pixels(scene, false, 0).0, "{what} is not guided");
    let (mean, bias) = (average(plain.iter().copied()), average(differences(&guided, &plain)));
    let squared = average(differences(&guided, &plain).map(|it| it * it));
    let margin = 4.0 * (squared / plain.len() as f64).sqrt();
    assert!(margin < 0.04 * mean, "{what} is too noisy to tell: {mean} ± {margin}");
    assert!(bias.abs() < margin, "{what}: guiding adds {bias} ± {margin} to {mean}");
}

#[test]
fn guiding_keeps_the_mean_of_every_lobe_under_emitters_and_lamps() {
    let balls = finishes(0.4).into_iter().chain(finishes(0.0)).enumerate().map(|(index, it)| {
        let [column, row] = [index % 5, index / 5].map(|it| it as f32 * 0.4 - 0.8);
        (ball(Vec3::new(column, row, -0.5), 0.19, 8), it.1)
    });
    let mut scene = room(&plastic(0.3), balls);
    scene.materials[..6].iter_mut().for_each(|wall| wall.base_color = Vec3::splat(0.7));
    scene.lights.push(Light::Point {
        position: DVec3::new(-0.5, 0.5, 0.3),
        intensity: Vec3::splat(0.3),
        range: None,
    });
    assert_same_mean(&scene, "the balls");
}

#[test]
fn guiding_keeps_the_mean_in_a_medium_and_on_tagged_walls() {
    let media = Some(MediumInterface { interior: Some(0), exterior: None });
    let boundary = Material { media, ..Material::null() };
    let fog = Medium {
        extinction: Vec3::new(2.0, 2.5, 3.0).into(),
        albedo: Vec3::splat(0.9).into(),
        asymmetry: 0.3,
        ..Default::default()
    };
    let mut scene = room(&matte(0.7), cube_faces(0.55).map(|face| (face, boundary.clone())));
    let models = [coat(0.2, 0.01, 10, diffuse(0.8)), disney(0.5), diffuse(0.7)];
    scene.materials.iter_mut().zip(models).for_each(|(wall, model)| wall.bsdf = Some(model.into()));
    // A wider lamp, for less noise.
    scene.meshes[6].positions = panel(0.65 * Vec3::Y, 0.5 * Vec3::Z, 0.5 * Vec3::X).positions;
    assert_same_mean(&Scene { media: vec![fog], ..scene }, "the fog");
}

#[test]
fn guided_closed_room_converges_to_four_times_any_emission() {
    for emission in [1e-20, 1e20] {
        let (mut scene, _) = closed_room(Vec3::ZERO, 1.0);
        scene.materials.iter_mut().for_each(|wall| wall.emission = Vec3::splat(emission));
        let [guided, plain] = [true, false].map(|is_guided| pixels(&scene, is_guided, 0).0);
        let mean = average(guided.iter().copied()) / f64::from(emission);
        assert!(guided != plain && (mean - 4.0).abs() < 0.03, "{mean} for {emission}");
    }
}

#[test]
fn guiding_halves_the_rays_to_equal_noise_under_indirect_light() {
    let scene = room(&matte(0.6), []);
    let [guided, plain] = [true, false].map(|is_guided| {
        let [(a, rays), (b, _)] = [0, 1].map(|seed| pixels(&scene, is_guided, seed));
        rays * average(differences(&a, &b).map(|it| it * it))
    });
    assert!(guided < plain / 2.0, "{guided} against {plain}");
}

#[test]
fn sun_through_solid_glass_is_found_by_most_pixels_and_has_its_brightness() {
    let level = |y: f32, x: f32| panel(y * Vec3::Y, 10.0 * Vec3::Z, x * 10.0 * Vec3::X);
    let slab = [level(0.5, 1.0), level(0.4, -1.0)].map(|face| (face, glass(0.0)));
    let mut scene = scene_of(slab.into_iter().chain([(level(-0.5, 1.0), matte(0.2))]));
    scene.lights.push(Light::Sun {
        direction: Vec3::NEG_Y,
        irradiance: Vec3::ONE,
        diameter_degrees: 3.0,
    });
    let [guided, plain] = [true, false].map(|is_guided| {
        let all = pixels(&scene, is_guided, 0).0;
        all[all.len() / 2..].to_vec()
    });
    // Two faces of index 1.5 pass 0.96 / 1.04 of the sun, and return 0.155 of the floor's light.
    let expected = 0.2 / std::f64::consts::PI * (0.96 / 1.04) / (1.0 - 0.2 * 0.155);
    let lit = |floor: &[f64]| average(floor.iter().map(|&it| f64::from(it > 0.2 * expected)));
    assert!(lit(&guided) > 0.8 && lit(&plain) < 0.02, "{} and {}", lit(&guided), lit(&plain));
    let mean = average(guided.iter().copied());
    assert!((mean / expected - 1.0).abs() < 0.05, "{mean} for {expected}");
}

#[test]
fn object_under_a_sky_is_not_guided() {
    let scene = under(patchy_sky(), scene_of([(ball(Vec3::ZERO, 0.5, 8), matte(0.8))]));
    assert!(pixels(&scene, true, 0) == pixels(&scene, false, 0));
}
