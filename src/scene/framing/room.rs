//! Tells a room that is lit from inside from an object, and finds where to stand.

use std::f64::consts::{PI, TAU};

use glam::DVec3;
use rayon::prelude::*;

use super::voxels::Voxels;
use super::{Lens, Upright};
use crate::scene::{Light, Scene};

/// Places are tried on a lattice of this many to a side.
const LATTICE: u32 = 12;
const RAYS_A_PLACE: u32 = 96;
/// A place is indoors if no more of its rays than this escape. From the middle of a box that
/// lacks one wall, a sixth do.
const INDOOR_ESCAPE: f64 = 0.3;
/// A scene is a room if this much of its bounds is indoors and lit.
const ROOM_SHARE: f64 = 0.06;
/// A room is open if this much of its light would leave it in one direction.
const OPENING_SHARE: f64 = 0.07;
const LAMP_SAMPLES: usize = 48;
const HEADINGS: u32 = 16;

pub(super) enum Room {
    Open { outward: DVec3 },
    Closed { eye: DVec3, target: DVec3 },
}

struct Place {
    point: DVec3,
    /// The mean of its rays' directions, counting those that hit something as zero.
    outward: DVec3,
    /// How far its rays go, on average.
    space: f64,
}

/// A point on a light, and for a surface the side that shines.
struct Lamp {
    point: DVec3,
    facing: Option<DVec3>,
}

pub(super) fn examine(scene: &Scene, upright: &Upright, lens: Lens) -> Option<Room> {
    let mut lamps = Some(lamps(scene, upright)).filter(|lamps| !lamps.is_empty())?;
    let voxels = Voxels::new(scene, upright)?;
    lamps.iter_mut().for_each(|lamp| lamp.point = voxels.to_cells(lamp.point));
    let places: Vec<Place> = (0..LATTICE.pow(3))
        .into_par_iter()
        .map(|i| glam::uvec3(i % LATTICE, i / LATTICE % LATTICE, i / LATTICE / LATTICE))
        .map(|step| (step.as_dvec3() + 0.5) / f64::from(LATTICE) * voxels.size.as_dvec3())
        .filter(|&point| voxels.triangles_at(point) == 0)
        .filter(|&point| lamps.iter().any(|lamp| lamp.reaches(point, &voxels)))
        .filter_map(|point| indoor_place(point, &voxels))
        .collect();
    if (places.len() as f64) < ROOM_SHARE * f64::from(LATTICE.pow(3)) {
        return None;
    }
    let outward = places.iter().map(|place| place.outward).sum::<DVec3>() / places.len() as f64;
    if outward.length() >= OPENING_SHARE {
        return Some(Room::Open { outward: squared_up(outward.normalize()) });
    }
    let [eye, target] = best_view(&places, &voxels, lens)?.map(|point| voxels.to_upright(point));
    Some(Room::Closed { eye, target })
}

/// The axis that `direction` is close to, if any, but never straight up or down.
fn squared_up(direction: DVec3) -> DVec3 {
    let axis = direction.abs().max_position();
    match DVec3::AXES[axis] * direction[axis].signum() {
        _ if direction[axis].abs() < 0.93 => direction,
        vertical if axis == 1 => (vertical + 0.2 * DVec3::Z).normalize(),
        level => level,
    }
}

fn lamps(scene: &Scene, upright: &Upright) -> Vec<Lamp> {
    let mut lamps = Vec::new();
    for light in &scene.lights {
        if let Light::Point { position, .. } | Light::Spot { position, .. } = light {
            lamps
                .push(Lamp { point: upright.from_scene * (position - scene.origin), facing: None });
        }
    }
    for mesh in &scene.meshes {
        let material = &scene.materials[mesh.material as usize];
        let count = if material.emits() { mesh.triangles.len() } else { 0 };
        for triangle in (0..count).step_by(count / 8 + 1) {
            let [a, b, c] = mesh.corners(triangle).map(|corner| upright.point(corner));
            let facing =
                (b - a).cross(c - a).try_normalize().filter(|_| !material.emits_both_sides);
            lamps.push(Lamp { point: (a + b + c) / 3.0, facing });
        }
    }
    let step = lamps.len() / LAMP_SAMPLES + 1;
    lamps.into_iter().step_by(step).collect()
}

impl Lamp {
    fn reaches(&self, point: DVec3, voxels: &Voxels) -> bool {
        // A lamp lies in a full cell itself, and often behind a shade or a pane.
        const HOUSING_CELLS: f64 = 5.0;
        let (toward, distance) = (self.point - point).normalize_and_length();
        self.facing.is_none_or(|facing| facing.dot(toward) < 0.0)
            && voxels.trace(point, toward).is_none_or(|hit| hit.distance > distance - HOUSING_CELLS)
    }
}

fn indoor_place(point: DVec3, voxels: &Voxels) -> Option<Place> {
    let (mut outward, mut escaped, mut space) = (DVec3::ZERO, 0.0, 0.0);
    let share = 1.0 / f64::from(RAYS_A_PLACE);
    for ray in 0..RAYS_A_PLACE {
        // A Fibonacci spiral covers the sphere evenly.
        let y = 1.0 - (2.0 * f64::from(ray) + 1.0) * share;
        let (sin, cos) = libm::sincos(f64::from(ray) * PI * (3.0 - 5f64.sqrt()));
        let direction = (DVec3::new(cos, 0.0, sin) * (1.0 - y * y).sqrt()).with_y(y);
        match voxels.trace(point, direction) {
            Some(hit) => space += hit.distance * share,
            None => (outward, escaped) = (outward + direction * share, escaped + share),
        }
    }
    (escaped <= INDOOR_ESCAPE).then_some(Place { point, outward, space })
}

/// The level view, from about head height, that shows the most from the furthest.
fn best_view(places: &[Place], voxels: &Voxels, lens: Lens) -> Option<[DVec3; 2]> {
    let heights = places.iter().map(|place| place.point.y);
    let (low, high) = (heights.clone().reduce(f64::min)?, heights.reduce(f64::max)?);
    let off_height = |place: &Place| (place.point.y - (low + 0.35 * (high - low))).abs();
    let nearest = places.iter().map(off_height).reduce(f64::min)?;
    let standing =
        places.par_iter().filter(|place| off_height(place) <= nearest + 0.1 * (high - low));
    let views = standing.flat_map_iter(|place| {
        (0..HEADINGS).map(move |heading| {
            let (sin, cos) = libm::sincos(TAU * f64::from(heading) / f64::from(HEADINGS));
            let forward = DVec3::new(sin, 0.0, -cos);
            let depth = voxels.trace(place.point, forward).map_or(place.space, |hit| hit.distance);
            let target = place.point + forward * depth.max(1.0);
            (interest(place.point, forward, voxels, lens), [place.point, target])
        })
    });
    // Of equals, the first wins, however the work was shared out.
    let views: Vec<_> = views.collect();
    views.into_iter().rev().max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, view)| view)
}

/// Detail counts for more than bare wall, what is in the way for little, and the void for nothing.
fn interest(eye: DVec3, forward: DVec3, voxels: &Voxels, lens: Lens) -> f64 {
    const RAYS: [u32; 2] = [16, 9];
    let right = forward.cross(DVec3::Y);
    let extent = lens.half_extent();
    let ray = |ray: u32| {
        let steps = [ray % RAYS[0], ray / RAYS[0]];
        let [x, y] = [0, 1]
            .map(|i| ((2.0 * f64::from(steps[i]) + 1.0) / f64::from(RAYS[i]) - 1.0) * extent[i]);
        let hit = voxels.trace(eye, forward + right * x + DVec3::Y * y);
        hit.map_or(0.0, |hit| hit.distance.sqrt() * (1.0 + 0.15 * libm::log2(hit.triangles.into())))
    };
    (0..RAYS[0] * RAYS[1]).map(ray).sum()
}
