//! Automatic framing: finds a camera for a scene that has none.

mod room;
mod subject;
#[cfg(test)]
mod tests;
mod voxels;

use glam::{DMat3, DQuat, DVec3, Vec3};
use rayon::prelude::*;

use super::{Camera, Mesh, Scene};
pub(crate) use room::Room;
pub(crate) use subject::{Side, Subject, standing_bounds};

const OBJECT_FOV_DEGREES: f64 = 30.0;
const OPENING_FOV_DEGREES: f64 = 40.0;
const INDOOR_FOV_DEGREES: f64 = 55.0;
/// The radius of a turntable inside a room, as a fraction of the distance to the view's target.
const INDOOR_ORBIT: f64 = 0.02;
/// How much of the frame an object fills.
const FILL: f64 = 0.88;

/// The constraints on the camera to be found.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FramingRequest {
    pub aspect: f64,
    pub up: DVec3,
    pub fov_degrees: Option<f64>,
    /// The camera will orbit its target, and must keep the subject in view and stay clear of walls.
    pub turning: bool,
}

impl FramingRequest {
    fn lens(self, default_fov: f64) -> Lens {
        Lens { fov_degrees: self.fov_degrees.unwrap_or(default_fov), aspect: self.aspect }
    }

    /// As [`fit`], and through a whole turn if that is asked for.
    fn fit(self, meshes: &[&Mesh], back: DVec3, lens: Lens, fill: f64) -> [DVec3; 2] {
        let fit = if self.turning && !meshes.is_empty() { fit_turntable } else { fit };
        fit(meshes, &UpFrame::new(self.up), back, lens, fill)
    }

    /// From points in the up frame. Coordinates are rounded, so that they print exactly.
    fn camera(self, scene: &Scene, points: [DVec3; 2], lens: Lens) -> Camera {
        let (distance, to_scene) = (points[0].distance(points[1]), UpFrame::new(self.up).to_scene);
        let [eye, target] =
            points.map(|point| (scene.origin + to_scene * point).map(|x| round(x, distance)));
        Camera::perspective(eye, target, self.up, lens.fov_degrees)
    }
}

/// A view of the whole subject from one side.
pub(crate) fn object_camera(subject: &Subject, side: Side, request: FramingRequest) -> Camera {
    let lens = request.lens(OBJECT_FOV_DEGREES);
    request.camera(subject.scene, request.fit(&subject.meshes, side.back, lens, FILL), lens)
}

/// A view through the opening of a box, or from within a closed room.
pub(crate) fn room_camera(scene: &Scene, room: &Room, request: FramingRequest) -> Option<Camera> {
    if let Some(outward) = room.opening() {
        let lens = request.lens(OPENING_FOV_DEGREES);
        let points = request.fit(&scene.outlined_meshes(), outward, lens, 1.0);
        return Some(request.camera(scene, points, lens));
    }
    let lens = request.lens(INDOOR_FOV_DEGREES);
    let [eye, target] = room.best_view(lens)?;
    let target = if request.turning { eye.lerp(target, INDOOR_ORBIT) } else { target };
    Some(request.camera(scene, [eye, target], lens))
}

/// Rounds to the decimal place that is about a ten-thousandth of `scale`.
fn round(value: f64, scale: f64) -> f64 {
    let exponent = libm::floor(libm::log10(scale)) - 3.0;
    let digits = (value / libm::exp10(exponent)).round() + 0.0;
    format!("{digits}e{exponent}").parse().unwrap_or(value)
}

#[derive(Clone, Copy)]
struct Lens {
    fov_degrees: f64,
    aspect: f64,
}

impl Lens {
    /// Half the frame's width and height, at unit distance.
    fn half_extent(self) -> [f64; 2] {
        let half_height = libm::tan(self.fov_degrees.to_radians() / 2.0);
        [half_height * self.aspect, half_height]
    }
}

/// A coordinate frame in which +Y is up, and +Z is where models usually face.
struct UpFrame {
    to_scene: DMat3,
    from_scene: DMat3,
}

impl UpFrame {
    fn new(up: DVec3) -> Self {
        let to_scene = DMat3::from_quat(DQuat::from_rotation_arc(DVec3::Y, up.normalize()));
        Self { to_scene, from_scene: to_scene.transpose() }
    }

    fn point(&self, position: Vec3) -> DVec3 {
        self.from_scene * position.as_dvec3()
    }

    /// The support function: the largest dot product of any vertex with each of the `directions`.
    fn support<const N: usize>(&self, meshes: &[&Mesh], directions: [DVec3; N]) -> [f64; N] {
        let directions = directions.map(|direction| self.to_scene * direction);
        let empty = [f64::NEG_INFINITY; N];
        let max_each = |a: [f64; N], b: [f64; N]| std::array::from_fn(|i| a[i].max(b[i]));
        let of_mesh = |mesh: &&Mesh| {
            let of_chunk = |triangles: &[[u32; 3]]| {
                let points =
                    triangles.as_flattened().iter().map(|&v| mesh.positions[v as usize].as_dvec3());
                points.map(|point| directions.map(|d| d.dot(point))).fold(empty, max_each)
            };
            mesh.triangles.par_chunks(1 << 14).map(of_chunk).reduce(|| empty, max_each)
        };
        meshes.par_iter().map(of_mesh).reduce(|| empty, max_each)
    }

    fn size(&self, meshes: &[&Mesh]) -> DVec3 {
        let [low, high] = self.bounds(meshes);
        high - low
    }

    fn bounds(&self, meshes: &[&Mesh]) -> [DVec3; 2] {
        let [x, y, z] = DVec3::AXES;
        let support = self.support(meshes, [-x, -y, -z, x, y, z]);
        [-DVec3::from_slice(&support), DVec3::from_slice(&support[3..])]
    }
}

/// The nearest eye in the direction `back` from which the meshes take up `fill` of the frame, and
/// its target. Each side plane of the view frustum is moved in until it touches them.
fn fit(meshes: &[&Mesh], up_frame: &UpFrame, back: DVec3, lens: Lens, fill: f64) -> [DVec3; 2] {
    let right = DVec3::Y.cross(back).normalize();
    let up = back.cross(right);
    let [wide, tall] = lens.half_extent().map(|extent| extent * fill);
    let sides = [right + back * wide, -right + back * wide, up + back * tall, -up + back * tall];
    let [r, l, t, b, near, far] =
        up_frame.support(meshes, [sides[0], sides[1], sides[2], sides[3], back, -back]);
    let depth = near + far;
    let distance = ((r + l) / (2.0 * wide)).max((t + b) / (2.0 * tall)).max(near + 0.05 * depth);
    let axis = right * (r - l) / 2.0 + up * (t - b) / 2.0;
    let middle = (near - far) / 2.0;
    if !distance.is_finite() {
        return [back, DVec3::ZERO];
    }
    // A single point has no size, so view it from unit distance.
    let distance =
        if distance - middle > 1e-9 * middle.abs() + 1e-30 { distance } else { middle + 1.0 };
    [axis + back * distance, axis + back * middle]
}

/// As [`fit`], for the cylinder that the meshes sweep on a turntable. The target is on its axis.
fn fit_turntable(
    meshes: &[&Mesh],
    up_frame: &UpFrame,
    back: DVec3,
    lens: Lens,
    fill: f64,
) -> [DVec3; 2] {
    const SIDES: u32 = 96;
    let [low, high] = up_frame.bounds(meshes);
    let centre = (low + high) / 2.0;
    let radius = (meshes.par_iter())
        .flat_map(|mesh| mesh.all_corners())
        .flatten_iter()
        .map(|corner| (up_frame.point(corner) - centre).with_y(0.0).length())
        .reduce(|| 0.0, f64::max);
    let mut cylinder = Mesh::default();
    for side in 0..SIDES {
        let (x, z) = libm::sincos(std::f64::consts::TAU * f64::from(side) / f64::from(SIDES));
        let rim = centre + DVec3::new(x, 0.0, z) * radius;
        let ends = [low.y, high.y].map(|y| (up_frame.to_scene * rim.with_y(y)).as_vec3());
        cylinder.positions.extend(ends);
        cylinder.triangles.push([2 * side, 2 * side + 1, 2 * side]);
    }
    let [eye, _] = fit(&[&cylinder], up_frame, back, lens, fill);
    let horizontal = back.with_y(0.0);
    [eye, eye - back * (eye - centre).dot(horizontal) / horizontal.length_squared()]
}
