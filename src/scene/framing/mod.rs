//! Finds a camera for a scene that has none.

mod room;
#[cfg(test)]
mod tests;
mod voxels;

use glam::{DMat3, DQuat, DVec3, Vec3};
use rayon::prelude::*;

use super::{Camera, Mesh, Scene};
use room::Room;

const OBJECT_FOV_DEGREES: f64 = 30.0;
const OPENING_FOV_DEGREES: f64 = 40.0;
const INDOOR_FOV_DEGREES: f64 = 55.0;
/// The radius of a turn in a room, as a share of the way to what the camera looks at.
const INDOOR_ORBIT: f64 = 0.02;
/// How much of the frame an object fills.
const FILL: f64 = 0.88;
/// An emitter of no more triangles is a lamp that someone added, not part of the subject.
const PANEL_TRIANGLES: usize = 12;

/// What is known of a camera that is yet to be found.
#[derive(Clone, Copy)]
pub(crate) struct FramingRequest {
    pub aspect: f64,
    pub up: DVec3,
    pub fov_degrees: Option<f64>,
    /// It will circle its target, and must keep its subject in view and stay clear of walls.
    pub turning: bool,
}

/// A three-quarter view of an object, a view through the opening of a box that is lit from inside,
/// or a view from within a closed room. Its numbers are short, so they print exactly.
pub(crate) fn find_camera(scene: &Scene, request: FramingRequest) -> Camera {
    let FramingRequest { aspect, up, fov_degrees, turning } = request;
    let fit = if turning { fit_all_round } else { fit };
    let upright = Upright::new(up);
    let lens = |usual: f64| Lens { fov_degrees: fov_degrees.unwrap_or(usual), aspect };
    let (lens, [eye, target]) = match room::examine(scene, &upright, lens(INDOOR_FOV_DEGREES)) {
        Some(Room::Closed { eye, target }) => {
            let target = if turning { eye.lerp(target, INDOOR_ORBIT) } else { target };
            (lens(INDOOR_FOV_DEGREES), [eye, target])
        }
        Some(Room::Open { outward }) => {
            let lens = lens(OPENING_FOV_DEGREES);
            (lens, fit(&Vec::from_iter(&scene.meshes), &upright, outward, lens, 1.0))
        }
        None => {
            let (subject, lens) = (subject(scene, &upright), lens(OBJECT_FOV_DEGREES));
            let [low, high] = upright.bounds(&subject);
            (lens, fit(&subject, &upright, three_quarters(high - low), lens, FILL))
        }
    };
    let distance = eye.distance(target);
    let place =
        |point: DVec3| (scene.origin + upright.to_scene * point).map(|x| round(x, distance));
    Camera::perspective(place(eye), place(target), up, lens.fov_degrees)
}

/// Rounds to the decimal place that is about a ten-thousandth of `scale`.
fn round(value: f64, scale: f64) -> f64 {
    let place = libm::floor(libm::log10(scale)) - 3.0;
    let digits = (value / libm::exp10(place)).round() + 0.0;
    format!("{digits}e{place}").parse().unwrap_or(value)
}

#[derive(Clone, Copy)]
struct Lens {
    fov_degrees: f64,
    aspect: f64,
}

impl Lens {
    /// Half the frame's width and height, one unit ahead.
    fn half_extent(self) -> [f64; 2] {
        let half_height = libm::tan(self.fov_degrees.to_radians() / 2.0);
        [half_height * self.aspect, half_height]
    }
}

/// Coordinates in which +Y is up, and +Z is where models usually face.
struct Upright {
    to_scene: DMat3,
    from_scene: DMat3,
}

impl Upright {
    fn new(up: DVec3) -> Self {
        let to_scene = DMat3::from_quat(DQuat::from_rotation_arc(DVec3::Y, up.normalize()));
        Self { to_scene, from_scene: to_scene.transpose() }
    }

    fn point(&self, position: Vec3) -> DVec3 {
        self.from_scene * position.as_dvec3()
    }

    /// How far the meshes reach in each of the `directions`.
    fn reach<const N: usize>(&self, meshes: &[&Mesh], directions: [DVec3; N]) -> [f64; N] {
        let directions = directions.map(|direction| self.to_scene * direction);
        let nowhere = [f64::NEG_INFINITY; N];
        let further = |a: [f64; N], b: [f64; N]| std::array::from_fn(|i| a[i].max(b[i]));
        let of_mesh = |mesh: &&Mesh| {
            let of_chunk = |triangles: &[[u32; 3]]| {
                let points =
                    triangles.as_flattened().iter().map(|&v| mesh.positions[v as usize].as_dvec3());
                points.map(|point| directions.map(|d| d.dot(point))).fold(nowhere, further)
            };
            mesh.triangles.par_chunks(1 << 14).map(of_chunk).reduce(|| nowhere, further)
        };
        meshes.par_iter().map(of_mesh).reduce(|| nowhere, further)
    }

    fn bounds(&self, meshes: &[&Mesh]) -> [DVec3; 2] {
        let [x, y, z] = DVec3::AXES;
        let reach = self.reach(meshes, [-x, -y, -z, x, y, z]);
        [-DVec3::from_slice(&reach), DVec3::from_slice(&reach[3..])]
    }
}

/// The meshes worth framing: not light panels, and not a ground far wider than what is on it.
fn subject<'a>(scene: &'a Scene, upright: &Upright) -> Vec<&'a Mesh> {
    let is_panel = |mesh: &Mesh| {
        mesh.triangles.len() <= PANEL_TRIANGLES && scene.materials[mesh.material as usize].emits()
    };
    let mut meshes: Vec<_> = scene.meshes.iter().filter(|mesh| !is_panel(mesh)).collect();
    if meshes.iter().all(|mesh| mesh.triangles.is_empty()) {
        meshes = scene.meshes.iter().collect();
    }
    if meshes.len() == 1 {
        return meshes;
    }
    let size = |meshes: &[&Mesh]| {
        let [low, high] = upright.bounds(meshes);
        high - low
    };
    let (level, standing): (Vec<&Mesh>, Vec<&Mesh>) = meshes.par_iter().partition(|mesh| {
        let size = size(&[mesh]);
        size.y <= 0.01 * size.x.min(size.z)
    });
    let standing_size = size(&standing).max_element();
    if standing_size > 0.0 && size(&level).max_element() > 3.0 * standing_size {
        standing
    } else {
        meshes
    }
}

/// The way from an object of this size to the camera. Flat things are seen more nearly face on.
fn three_quarters(size: DVec3) -> DVec3 {
    const FLAT: f64 = 0.3;
    let (azimuth, elevation): (f64, f64) = match size {
        _ if size.z < FLAT * size.x.min(size.y) => (16.0, 9.0),
        _ if size.x < FLAT * size.z.min(size.y) => (70.0, 12.0),
        _ if size.y < FLAT * size.x.min(size.z) => (25.0, 40.0),
        _ => (35.0, 20.0),
    };
    let ((x, z), (y, level)) =
        (libm::sincos(azimuth.to_radians()), libm::sincos(elevation.to_radians()));
    DVec3::new(x * level, y, z * level)
}

/// The nearest eye in the direction `back` from which the meshes take up `fill` of the frame, and
/// its target. Each side of the view's pyramid is slid in until it touches them.
fn fit(meshes: &[&Mesh], upright: &Upright, back: DVec3, lens: Lens, fill: f64) -> [DVec3; 2] {
    let right = DVec3::Y.cross(back).normalize();
    let up = back.cross(right);
    let [wide, tall] = lens.half_extent().map(|extent| extent * fill);
    let sides = [right + back * wide, -right + back * wide, up + back * tall, -up + back * tall];
    let [r, l, t, b, near, far] =
        upright.reach(meshes, [sides[0], sides[1], sides[2], sides[3], back, -back]);
    let depth = near + far;
    let distance = ((r + l) / (2.0 * wide)).max((t + b) / (2.0 * tall)).max(near + 0.05 * depth);
    let axis = right * (r - l) / 2.0 + up * (t - b) / 2.0;
    let middle = (near - far) / 2.0;
    if !distance.is_finite() {
        return [back, DVec3::ZERO];
    }
    // A single point has no size to go by.
    let distance =
        if distance - middle > 1e-9 * middle.abs() + 1e-30 { distance } else { middle + 1.0 };
    [axis + back * distance, axis + back * middle]
}

/// As [`fit`], for all that the meshes sweep as they turn. The target is on the axis of the turn.
fn fit_all_round(
    meshes: &[&Mesh],
    upright: &Upright,
    back: DVec3,
    lens: Lens,
    fill: f64,
) -> [DVec3; 2] {
    const SIDES: u32 = 96;
    let [low, high] = upright.bounds(meshes);
    let centre = (low + high) / 2.0;
    let radius = (meshes.par_iter())
        .flat_map(|mesh| mesh.all_corners())
        .flatten_iter()
        .map(|corner| (upright.point(corner) - centre).with_y(0.0).length())
        .reduce(|| 0.0, f64::max);
    let mut drum = Mesh::default();
    for side in 0..SIDES {
        let (x, z) = libm::sincos(std::f64::consts::TAU * f64::from(side) / f64::from(SIDES));
        let rim = centre + DVec3::new(x, 0.0, z) * radius;
        let ends = [low.y, high.y].map(|y| (upright.to_scene * rim.with_y(y)).as_vec3());
        drum.positions.extend(ends);
        drum.triangles.push([2 * side, 2 * side + 1, 2 * side]);
    }
    let [eye, _] = fit(&[&drum], upright, back, lens, fill);
    let level = back.with_y(0.0);
    [eye, eye - back * (eye - centre).dot(level) / level.length_squared()]
}
