//! Traces a few paths through a proxy with the CPU's kernels, and counts what is lit.

use std::ops::AddAssign;

use glam::DVec3;
use rayon::prelude::*;

use super::proxy::ALBEDO;
use crate::compile::{Builders, CompiledScene, SharedScene, Space};
use crate::kernel::{self, Batch};
use crate::layout::{LAYER_BITS, View};
use crate::scene::{Camera, Projection, Scene};
use crate::settings::{Filter, ImageSettings, Layers};
use crate::tile::Tile;

/// A view is probed at the points of a grid with this side.
const GRID_SIDE: u32 = 20;
const PATHS_PER_POINT: u32 = 4;
const BOUNCES: u32 = 4;
/// The pixels along a view's longer side. They are so small that each sees one surface.
const FRAME_SIDE: f64 = 16384.0;
/// A surface is lit if a white one would have this radiance there, which is dark grey on a display.
const LEAST_LIGHT: f64 = 0.02;
/// An emitter with this radiance is seen without any light. If none has it, the scene's units may be
/// small.
pub(super) const LEAST_GLOW: f64 = 0.25;
/// In a room, and in small units, light counts from this share of the brightest emitter's radiance.
const LEAST_RELATIVE_LIGHT: f64 = 1e-3;
/// A view is lit if this share of what needs light is, and at least so many points.
const LIT_SHARE: f64 = 0.25;
const LEAST_LIT_POINTS: f64 = 3.0;
/// The least light that counts takes this many bits of a sum.
const LIGHT_BITS: i32 = 30;

pub(super) struct Probe {
    pub proxy: Scene,
    compiled: CompiledScene,
    space: Space,
    /// Infinite if there are lamps or suns, whose light is judged as it is.
    brightest_emitter: f64,
}

/// Counts of a view's points.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub points: f64,
    pub hits: f64,
    /// They are seen by their own light.
    pub glowing: f64,
    /// They need light to be seen. Of these some get enough, and some get any.
    pub reflecting: f64,
    pub lit: f64,
    pub reached: f64,
}

/// The means of one point's paths.
struct Sample {
    is_hit: bool,
    reflects: bool,
    radiance: f64,
}

impl Tally {
    pub fn is_lit(&self) -> bool {
        self.lit >= LEAST_LIT_POINTS.max(LIT_SHARE * self.reflecting)
    }

    /// How much of what the view shows is not dark.
    pub fn bright_share(&self) -> f64 {
        (self.lit + self.glowing) / self.hits.max(1.0)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.points += other.points;
        self.hits += other.hits;
        self.glowing += other.glowing;
        self.reflecting += other.reflecting;
        self.lit += other.lit;
        self.reached += other.reached;
    }
}

impl Probe {
    /// Nothing if it cannot be compiled. Then neither can the scene, which reports the cause.
    pub fn new(proxy: Scene) -> Option<Self> {
        let shared = SharedScene::new(proxy.clone(), &Builders::default()).ok()?;
        let (compiled, space) = (shared.with_best_tree().0, Space::of(&proxy));
        let brightest_emitter = match proxy.lights.is_empty() {
            true => compiled.light_range()[1].into(),
            false => f64::INFINITY,
        };
        Some(Self { proxy, compiled, space, brightest_emitter })
    }

    pub fn through(&self, camera: &Camera) -> Tally {
        let aspect = camera.aspect.unwrap_or(16.0 / 9.0);
        self.tally(camera, aspect, GRID_SIDE, self.least_light(false))
    }

    /// Of parallel rays onto the box with these corners, from `direction`.
    pub fn side_view(&self, corners: &[DVec3; 8], direction: DVec3) -> Tally {
        let centre = corners[0].midpoint(corners[7]);
        let right = DVec3::Y.cross(direction).normalize_or(DVec3::X);
        let up = direction.cross(right);
        let [wide, tall, deep] = [right, up, direction].map(|axis| {
            corners.iter().map(|&corner| (corner - centre).dot(axis)).fold(0.0, f64::max)
        });
        if wide * tall == 0.0 {
            return Tally::default();
        }
        let eye = centre + direction * (deep + 0.01 * wide.max(tall));
        let projection = Projection::Orthographic { height: 2.0 * tall };
        let camera = Camera { projection, ..Camera::perspective(eye, centre, up, 0.0) };
        self.tally(&camera, wide / tall, GRID_SIDE, self.least_light(false))
    }

    /// Of all directions from a point in a room, which is relative to the scene's origin.
    pub fn indoors(&self, point: DVec3) -> Tally {
        let camera = self.camera_at(point, DVec3::NEG_Z, Projection::Equirectangular);
        self.tally(&camera, 2.0, GRID_SIDE / 2, self.least_light(true))
    }

    /// The share of the rays from `point`, within 50° or so of `normal`, that leave the scene.
    pub fn open_share(&self, point: DVec3, normal: DVec3) -> f64 {
        let point = point + normal * (1e-4 * self.space.unit_length);
        let camera = self.camera_at(point, normal, Projection::Perspective { fov_degrees: 100.0 });
        let (view, settings) = self.view(&camera, 1.0);
        let pixels = Vec::from_iter(settings.area().grid_of_pixels(4));
        let is_open = |&&pixel: &&Tile| !self.trace(view, &settings, pixel, 0).is_hit;
        pixels.iter().filter(is_open).count() as f64 / pixels.len() as f64
    }

    fn camera_at(&self, point: DVec3, forward: DVec3, projection: Projection) -> Camera {
        let eye = self.proxy.origin + point;
        let (target, up) =
            (eye + forward * self.space.unit_length, forward.any_orthonormal_vector());
        Camera { projection, ..Camera::perspective(eye, target, up, 0.0) }
    }

    fn least_light(&self, is_indoors: bool) -> f64 {
        match is_indoors || self.brightest_emitter < LEAST_GLOW {
            true => LEAST_LIGHT.min(LEAST_RELATIVE_LIGHT * self.brightest_emitter),
            false => LEAST_LIGHT,
        }
    }

    /// With settings for one path that only sees emission.
    fn view(&self, camera: &Camera, aspect: f64) -> (View, ImageSettings) {
        let sides = [aspect, aspect.recip()].map(|side| FRAME_SIDE * side.min(1.0));
        let settings = ImageSettings {
            size: sides.map(|side| (side as u32).max(GRID_SIDE)),
            spp: 1,
            max_bounces: 0,
            filter: Filter::Box,
            layers: Layers { alpha: true, albedo: true, ..Layers::default() },
            ..ImageSettings::default()
        };
        (self.space.view(camera, settings.size), settings)
    }

    fn tally(&self, camera: &Camera, aspect: f64, side: u32, least_light: f64) -> Tally {
        let (view, direct) = self.view(camera, aspect);
        let direct = ImageSettings { spp: PATHS_PER_POINT, ..direct };
        let whole = ImageSettings { max_bounces: BOUNCES, ..direct };
        let exponent = (LIGHT_BITS - libm::frexp(least_light).1).clamp(-120, 120);
        let of_pixel = |pixel: Tile| {
            let mut tally = Tally { points: 1.0, ..Tally::default() };
            let Sample { is_hit, reflects, radiance: emitted } =
                self.trace(view, &direct, pixel, exponent);
            tally.hits = is_hit.into();
            if emitted >= if reflects { LEAST_GLOW } else { least_light } && emitted > 0.0 {
                tally.glowing = 1.0;
            } else if reflects {
                // The same paths again, which now go on.
                let reflected = self.trace(view, &whole, pixel, exponent).radiance - emitted;
                // A faint glow all over a model is no sign of small units.
                let least = if emitted > 0.0 { LEAST_LIGHT } else { least_light };
                tally.reflecting = 1.0;
                tally.reached = (reflected > 0.0).into();
                tally.lit = (reflected > least * f64::from(ALBEDO)).into();
            }
            tally
        };
        let pixels = Vec::from_iter(direct.area().grid_of_pixels(side));
        let add = |mut sum: Tally, other| {
            sum += other;
            sum
        };
        pixels.into_par_iter().map(of_pixel).reduce(Tally::default, add)
    }

    fn trace(&self, view: View, settings: &ImageSettings, pixel: Tile, exponent: i32) -> Sample {
        let mut batch = Batch::new(settings.sampling_at(exponent));
        batch.push(view, pixel, 0..settings.spp);
        let (sampling, sums) =
            (&batch.sampling, kernel::render_probe(self.compiled.on_host(), &batch).sums);
        let mean = |channel: u32, exponent: i32| {
            libm::scalbn(sums[channel as usize] as f64, -exponent) / f64::from(settings.spp)
        };
        Sample {
            is_hit: mean(sampling.alpha_channel, LAYER_BITS as i32) > 0.0,
            reflects: (0..3).any(|it| mean(sampling.albedo_channel + it, LAYER_BITS as i32) > 0.0),
            radiance: (0..3).map(|channel| mean(channel, exponent)).fold(0.0, f64::max),
        }
    }
}
