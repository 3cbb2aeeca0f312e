//! Makes one scene of several.

use rayon::prelude::*;

use crate::scene::Scene;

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
        for texture in part.materials.iter_mut().flat_map(|m| m.textures.values_mut()) {
            texture.image += whole.images.len() as u32;
        }
        whole.meshes.append(&mut part.meshes);
        whole.materials.append(&mut part.materials);
        whole.images.append(&mut part.images);
        whole.lights.append(&mut part.lights);
        whole.cameras.append(&mut part.cameras);
        whole.environment = whole.environment.or(part.environment);
    }
    whole
}
