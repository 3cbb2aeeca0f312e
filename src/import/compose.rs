//! Makes one scene of several.

use glam::{DAffine3, DVec3, Vec3};
use image::DynamicImage;
use rayon::prelude::*;

use super::geometry;
use crate::scene::{Light, Projection, Scene};

/// Moves a scene, with its lights and cameras. Scaled uniformly, it looks the same from them.
pub(super) fn place(scene: &mut Scene, transform: DAffine3) {
    if transform == DAffine3::IDENTITY {
        return;
    }
    let linear = DAffine3::from_mat3(transform.matrix3);
    let scale = libm::cbrt(transform.matrix3.determinant().abs());
    let turn = |direction: Vec3| (linear.matrix3 * direction.as_dvec3()).normalize().as_vec3();
    scene.origin = transform.transform_point3(scene.origin);
    scene.meshes.par_iter_mut().for_each(|mesh| geometry::transform(mesh, linear));
    for material in &mut scene.materials {
        material.absorption = (material.absorption.as_dvec3() / scale).as_vec3().min(Vec3::MAX);
    }
    for light in &mut scene.lights {
        if let Light::Point { position, intensity } | Light::Spot { position, intensity, .. } =
            light
        {
            *position = transform.transform_point3(*position);
            *intensity = (intensity.as_dvec3() * scale * scale).as_vec3().min(Vec3::MAX);
        }
        if let Light::Spot { direction, .. } | Light::Sun { direction, .. } = light {
            *direction = turn(*direction);
        }
    }
    for (_, camera) in &mut scene.cameras {
        camera.eye = transform.transform_point3(camera.eye);
        camera.target = transform.transform_point3(camera.target);
        camera.up = DVec3::normalize(linear.matrix3 * camera.up);
        if let Projection::Orthographic { height } = &mut camera.projection {
            *height *= scale;
        }
    }
}

/// The part with the most triangles keeps its origin, and so all of its precision.
pub(super) fn merge(parts: Vec<Scene>) -> Scene {
    let largest = parts.iter().rev().max_by_key(|part| part.triangle_count());
    let mut whole =
        Scene { origin: largest.map(|p| p.origin).unwrap_or_default(), ..Scene::default() };
    let mut objects = 0;
    for mut part in parts {
        let shift = part.origin - whole.origin;
        let first_object = objects;
        for mesh in &mut part.meshes {
            mesh.material += whole.materials.len() as u32;
            mesh.object += first_object;
            objects = objects.max(mesh.object + 1);
            if part.origin != whole.origin {
                mesh.positions.par_iter_mut().for_each(|p| *p = (p.as_dvec3() + shift).as_vec3());
            }
        }
        move_images(&mut part, &mut whole.images);
        whole.meshes.append(&mut part.meshes);
        whole.materials.append(&mut part.materials);
        whole.lights.append(&mut part.lights);
        whole.cameras.append(&mut part.cameras);
        whole.environment = whole.environment.or(part.environment);
    }
    whole
}

/// Appends a scene's images to `images`, which its textures count from then on.
pub(super) fn move_images(scene: &mut Scene, images: &mut Vec<DynamicImage>) {
    for texture in scene.materials.iter_mut().flat_map(|material| material.textures.values_mut()) {
        texture.image += images.len() as u32;
    }
    images.append(&mut scene.images);
}
