//! Guesses why a picture is black.

use super::Setup;
use crate::scene::{Camera, Projection, Scene, Sky};
use crate::settings::Strategy;

/// The likeliest reason, with a remedy, should the picture turn out black.
pub(super) fn guess(Setup { scene, settings, frames, .. }: &Setup) -> &'static str {
    let has_sky = scene.environment.as_ref().is_some_and(|environment| {
        let dark = matches!(environment.sky, Sky::Constant(sky) if sky.max_element() == 0.0);
        environment.strength > 0.0 && !dark
    });
    let has_emitters = scene.materials.iter().any(|material| material.emits());
    if !has_sky && !has_emitters && scene.lights.is_empty() {
        "nothing gives light; try --env studio"
    } else if frames.first().is_some_and(|(_, camera)| faces_away(camera, scene)) {
        "the camera looks away from the scene; check --eye and --target, or leave them out"
    } else if settings.max_bounces == 0 {
        "--max-bounces 0 shows only emitters, and none faces the camera"
    } else if settings.strategy == Strategy::Materials && !has_sky && !has_emitters {
        "--strategy materials cannot find point lights, spots or a sun without width"
    } else if has_sky {
        "the camera may be inside a closed mesh, where the environment's light does not reach"
    } else if has_emitters {
        "the camera may see only unlit sides, or the emitters may face away (they shine from \
             their counter-clockwise side); try --env studio"
    } else {
        "the camera may see nothing that the lights reach; try --env studio"
    }
}

fn faces_away(camera: &Camera, scene: &Scene) -> bool {
    let forward = camera.target - camera.eye;
    let [low, high] = scene.bounds().map(|corner| scene.origin + corner.as_dvec3() - camera.eye);
    let furthest_ahead = (low * forward).max(high * forward).element_sum();
    furthest_ahead < 0.0 && camera.projection != Projection::Equirectangular
}
