//! Finds a camera for a scene that has none.

use glam::DVec3;

use super::{Camera, Scene};

/// A three-quarter view that holds the whole scene.
pub(crate) fn find_camera(
    scene: &Scene,
    aspect: f64,
    up: DVec3,
    fov_degrees: Option<f64>,
) -> Camera {
    let fov_degrees = fov_degrees.unwrap_or(30.0);
    let [low, high] = scene.bounds().map(|corner| corner.as_dvec3());
    let half_angle = libm::atan(libm::tan(fov_degrees.to_radians() / 2.0) * aspect.min(1.0));
    let distance = low.distance(high) / 2.0 / libm::sin(half_angle);
    let turn = glam::DQuat::from_rotation_arc(DVec3::Y, up.normalize());
    let target = scene.origin + (low + high) / 2.0;
    Camera::perspective(
        target + turn * DVec3::new(0.5, 0.35, 0.79) * distance,
        target,
        up,
        fov_degrees,
    )
}
