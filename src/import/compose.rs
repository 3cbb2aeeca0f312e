//! Transforms scenes and merges them into one.

use std::sync::Arc;

use glam::{DAffine3, DVec3, Vec3};
use image::DynamicImage;
use rayon::prelude::*;

use super::geometry;
use crate::scene::{Light, Projection, Scene};

/// Transforms a scene with its lights and cameras. Intensities and absorption are compensated, so
/// that a uniformly scaled scene renders the same image.
pub(super) fn transform(scene: &mut Scene, transform: DAffine3) {
    if transform == DAffine3::IDENTITY {
        return;
    }
    let linear = DAffine3::from_mat3(transform.matrix3);
    let scale = libm::cbrt(transform.matrix3.determinant().abs());
    let transform_direction =
        |direction: Vec3| (linear.matrix3 * direction.as_dvec3()).normalize().as_vec3();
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
            *direction = transform_direction(*direction);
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

/// Merges scenes. The result takes the origin of the part with the most triangles, so that part
/// loses no precision.
pub(super) fn merge(parts: Vec<Scene>) -> Scene {
    let largest = parts.iter().rev().max_by_key(|part| part.triangle_count());
    let mut merged =
        Scene { origin: largest.map(|p| p.origin).unwrap_or_default(), ..Scene::default() };
    let mut objects = 0;
    for mut part in parts {
        let shift = part.origin - merged.origin;
        let first_object = objects;
        for mesh in &mut part.meshes {
            mesh.material += merged.materials.len() as u32;
            mesh.object += first_object;
            objects = objects.max(mesh.object + 1);
            if part.origin != merged.origin {
                mesh.positions.par_iter_mut().for_each(|p| *p = (p.as_dvec3() + shift).as_vec3());
            }
        }
        move_images(&mut part, &mut merged.images);
        merged.meshes.append(&mut part.meshes);
        merged.materials.append(&mut part.materials);
        merged.lights.append(&mut part.lights);
        merged.cameras.append(&mut part.cameras);
        merged.environment = merged.environment.or(part.environment);
    }
    merged
}

/// Moves a scene's images to the end of `images`, and updates its textures' indices to match.
pub(super) fn move_images(scene: &mut Scene, images: &mut Vec<Arc<DynamicImage>>) {
    for texture in scene.materials.iter_mut().flat_map(|material| material.textures.values_mut()) {
        texture.image += images.len() as u32;
    }
    images.append(&mut scene.images);
}
