//! Each kind of light's samples against its density, and against irradiance known in closed form.

use std::f32::consts::PI;
use std::sync::Arc;

use glam::{Affine2, DVec3, Vec2, Vec3};

use super::chi_square::{Cap, Sampler, assert_counts, assert_follows_its_density, random};
use super::shapes::*;
use super::{Probe, Query, QueryResult, inspector};
use crate::scene::{Falloff, Light, Material, Scene, Sky, Slot, Texture};
use crate::settings::ImageSettings;

/// A point that faces +Z, with a scene's lights.
struct Receiver {
    probe: Probe,
    origin: Vec3,
    cap: Cap,
}

impl Receiver {
    fn new(scene: &Scene, origin: Vec3, height: f32) -> Self {
        Self { probe: Probe::new(scene), origin, cap: Cap { axis: Vec3::Z, height } }
    }

    fn ask(&self, kind: u32, direction: Vec3, u: Vec3) -> QueryResult {
        self.probe.ask(Query { kind, origin: self.origin, direction, other: Vec3::Z, u })
    }

    fn draw(&self, u: Vec3) -> QueryResult {
        self.ask(inspector::LIGHT_SAMPLE, Vec3::ZERO, u)
    }
}

impl Sampler for Receiver {
    fn sample(&self, u: Vec3) -> Option<Vec2> {
        let sample = self.draw(u);
        self.cap.point(sample.direction).filter(|_| sample.pdf > 0.0)
    }

    fn density(&self, point: Vec2) -> f32 {
        self.ask(inspector::LIGHT_PDF, self.cap.direction(point), Vec3::ZERO).pdf
            * self.cap.solid_angle()
    }
}

/// The square from -1 to 1 at height `z`, shining down from `side` × `side` panels.
fn ceiling(z: f32, side: u32, radiance: impl Fn(u32) -> f32) -> Scene {
    let half = 1.0 / side as f32;
    scene_of((0..side * side).map(|index| {
        let [x, y] = [index % side, index / side].map(|step| (2 * step + 1) as f32 * half - 1.0);
        (panel(Vec3::new(x, y, z), Vec3::Y * half, Vec3::X * half), glowing(radiance(index)))
    }))
}

fn sun(toward: Vec3, diameter_degrees: f32) -> Light {
    Light::Sun { direction: -toward.normalize(), irradiance: Vec3::ONE, diameter_degrees }
}

fn lit_by(lights: impl Into<Vec<Light>>) -> Scene {
    Scene { lights: lights.into(), ..scene_of([(square(), matte(1.0))]) }
}

#[test]
fn emitters_follow_their_density_near_far_and_in_numbers() {
    // Receivers lie within a scene, so this one reaches down to a floor.
    let lamp = (panel(Vec3::Z, Vec3::Y, Vec3::X), glowing(1.0));
    let whole = scene_of([lamp, (panel(-16.0 * Vec3::Z, Vec3::X, Vec3::Y), matte(1.0))]);
    let mut triangle = whole.clone();
    triangle.meshes[0].triangles.pop();
    let many = ceiling(1.0, 12, |index| 0.2 + random(index).x);
    for (what, scene, origin, height) in [
        ("a triangle nearby", &triangle, Vec3::new(0.2, -0.1, 0.6), 1.0),
        ("a triangle far away", &triangle, Vec3::new(0.3, 0.2, -15.0), 0.007),
        ("a panel nearby", &whole, Vec3::new(1.2, -0.1, 0.3), 1.0),
        ("a panel far away", &whole, Vec3::new(0.3, 0.2, -15.0), 0.007),
        ("a tree of emitters", &many, Vec3::new(0.2, -0.1, 0.0), 0.6),
    ] {
        let [right, wrong] =
            [origin, origin + 0.05 * Vec3::X].map(|at| Receiver::new(scene, at, height));
        assert_follows_its_density(&right, &wrong, what);
    }
}

#[test]
fn suns_follow_their_density() {
    let [right, wrong] = [10.0, 10.5].map(|diameter| {
        Receiver::new(&lit_by([sun(Vec3::new(0.03, 0.0, 1.0), diameter)]), Vec3::Z, 0.01)
    });
    assert_follows_its_density(&right, &wrong, "a sun");
}

#[test]
fn the_environment_follows_its_density_alone_and_among_other_lights() {
    let others = Scene { lights: vec![sun(Vec3::ONE, 50.0)], ..ceiling(1.0, 2, |_| 3.0) };
    for (what, scene) in [("alone", lit_by([])), ("among others", others)] {
        let mut scene = under(patchy_sky(), scene);
        let [right, wrong] = [40.0, 45.0].map(|degrees| {
            // The density is infinite at the map's poles, which are best put at the cap's own.
            let environment = scene.environment.as_mut().unwrap();
            (environment.up, environment.rotation_degrees) = (Vec3::Z, degrees);
            Receiver::new(&scene, 0.1 * Vec3::Z, 2.0)
        });
        assert_follows_its_density(&right, &wrong, what);
    }
}

#[test]
fn lamps_are_chosen_as_often_as_their_weights_assume() {
    let places: Vec<Vec3> =
        (0..20).map(|index| random(index) + Vec3::new(-0.5, -0.5, 0.3)).collect();
    let lamp = |place: &Vec3| Light::Point {
        position: place.as_dvec3(),
        intensity: Vec3::ONE,
        range: None,
    };
    let scene = lit_by(Vec::from_iter(places.iter().map(lamp)));
    let chosen = |receiver: &Receiver, u| {
        let sample = receiver.draw(u);
        let is_it =
            |place: &Vec3| (place - receiver.origin).normalize().distance(sample.direction) < 1e-4;
        let lamp = places.iter().position(is_it).unwrap();
        (lamp, 1.0 / (places[lamp].distance_squared(receiver.origin) * sample.value.x))
    };
    let receivers = [Vec3::ZERO, 0.1 * Vec3::X].map(|origin| Receiver::new(&scene, origin, 1.0));
    let [right, wrong] = receivers.each_ref().map(|receiver| {
        let mut chances = vec![0.0; places.len()];
        for (lamp, chance) in (0..5000).map(|index| chosen(receiver, random(index))) {
            chances[lamp] = chance.into();
        }
        chances
    });
    assert_counts(|u| chosen(&receivers[0], u).0, &right, &wrong, "lamps");
}

/// Of a white square's centre, from a camera that is under the lights.
fn irradiance(scene: &Scene, spp: u32) -> Vec3 {
    let mut camera = straight_on(1e-3);
    camera.eye.z = 0.1;
    PI * mean(&render(scene, &camera, &ImageSettings { max_bounces: 1, ..settings(2, spp) }))
}

#[test]
fn lights_give_the_irradiance_that_their_units_promise() {
    let (position, intensity) = (DVec3::new(0.0, 3.0, 4.0), Vec3::splat(25.0));
    let spot = |inner_degrees, outer_degrees, falloff| Light::Spot {
        falloff,
        range: None,
        position,
        direction: Vec3::NEG_Z,
        intensity,
        inner_degrees,
        outer_degrees,
    };
    for (light, expected) in [
        (Light::Point { position, intensity, range: None }, 0.8),
        (spot(40.0, 50.0, Falloff::Squared), 0.8),
        (spot(0.0, 60.0, Falloff::Squared), 0.8 * 0.6 * 0.6),
        (spot(0.0, 90.0, Falloff::Linear), 0.8 * 0.8),
        (spot(0.0, 60.0, Falloff::Smoothstep), 0.8 * 0.648),
        (spot(20.0, 60.0, Falloff::LinearInAngle), 0.8 * (60.0 - 36.87) / 40.0),
        (spot(20.0, 30.0, Falloff::Squared), 0.0),
        (sun(position.as_vec3(), 0.0), 0.8),
        (sun(position.as_vec3(), 0.53), 0.8),
        (sun(Vec3::Z, 60.0), 1.0),
    ] {
        let what = format!("{light:?}");
        assert_near(irradiance(&lit_by([light]), 1024), Vec3::splat(expected), 0.003, &what);
    }
    let grey = Sky::Map(image::Rgb32FImage::from_pixel(8, 4, image::Rgb([0.5; 3])));
    assert_near(irradiance(&under(grey, lit_by([])), 1024), Vec3::splat(0.5 * PI), 0.005, "a map");
}

#[test]
fn a_hundred_thousand_emitters_light_as_one_panel_does() {
    // Four times the form factor of a unit square over its corner, at height 1, times pi.
    let expected = Vec3::splat(8f32.sqrt() * libm::atanf(0.5f32.sqrt()));
    for side in [1, 224] {
        let mut scene = ceiling(1.0, side, |_| 1.0);
        scene.meshes.iter_mut().for_each(|mesh| mesh.material = 0);
        scene.materials = vec![glowing(1.0), matte(1.0)];
        scene.meshes.push(crate::scene::Mesh { material: 1, ..square() });
        assert_near(irradiance(&scene, 256), expected, 0.01, &format!("{side} panels a side"));
    }
}

#[test]
fn light_samples_go_to_the_lit_part_of_an_emission_texture() {
    const SIDE: u32 = 16;
    let lit = [3, 11];
    let plain = ceiling(1.0, SIDE, |index| if index == lit[1] * SIDE + lit[0] { 1.0 } else { 0.0 });
    let mut mapped = ceiling(1.0, SIDE, |_| 1.0);
    for mesh in &mut mapped.meshes {
        mesh.uvs = mesh.positions.iter().map(|corner| corner.truncate()).collect();
    }
    let transform = Affine2::from_scale_angle_translation(Vec2::splat(0.5), 0.0, Vec2::splat(0.5));
    let texture = Texture { transform, nearest: true, ..Texture::new(0) };
    mapped.materials.iter_mut().for_each(|it| _ = it.textures.insert(Slot::Emission, texture));
    let texel = |x, y| image::Luma([if [x / 4, y / 4] == lit { 255 } else { 0 }]);
    mapped.images.push(Arc::new(image::GrayImage::from_fn(4 * SIDE, 4 * SIDE, texel).into()));

    let [expected, found] = [plain, mapped].map(|scene| {
        let receiver = Receiver::new(&scene, Vec3::ZERO, 1.0);
        Vec::from_iter((0..4000).map(|index| receiver.draw(random(index)).value))
    });
    let useful = found.iter().filter(|weight| weight.x > 0.0).count();
    assert!(useful > found.len() * 9 / 10, "{useful} samples found light");
    let [expected, found] = [expected, found].map(|weights| weights.into_iter().sum());
    assert_near(found, expected, 0.02, "the light of one panel");
}

#[test]
fn emitters_shine_from_their_front_unless_two_sided() {
    for emits_both_sides in [false, true] {
        let lamp = Material { emits_both_sides, ..glowing(1.0) };
        let scene = scene_of([(square(), matte(1.0)), (panel(Vec3::Z, Vec3::X, Vec3::Y), lamp)]);
        let expected = Vec3::splat(if emits_both_sides { 1.7408 } else { 0.0 });
        assert_near(irradiance(&scene, 256), expected, 0.01, "from behind");
    }
}
