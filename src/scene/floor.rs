//! The ground disc that `--floor` adds under the model.

use glam::Vec3;
use rayon::prelude::*;

use super::{Material, Mesh, Scene};

const SPOKES: u32 = 16;
/// Each ring is twice as wide as the one inside it, the first being the model's own radius. Ray
/// offsets grow with a triangle's size, so those near the model have to be small.
const RINGS: u32 = 11;
/// The gap under the model, in model radii, so that a flat underside is not coplanar with the
/// floor.
const GAP: f32 = 2e-4;
const ALBEDO: f32 = 0.15;

/// Adds a grey disc just under the scene's lowest point, as an object of its own.
pub(crate) fn add_floor(scene: &mut Scene, up: Vec3) {
    let [low, high] = scene.bounds();
    let radius = (high - low).as_dvec3().length() as f32 / 2.0;
    let Some(up) = up.try_normalize().filter(|_| radius.is_normal()) else { return };
    let middle = (low + high) / 2.0;
    let lowest = (scene.meshes.par_iter())
        .flat_map(Mesh::all_corners)
        .flatten_iter()
        .map(|corner| (corner - middle).dot(up))
        .reduce(|| f32::INFINITY, f32::min);
    let centre = middle + up * (lowest - GAP * radius);
    let across = up.any_orthonormal_vector();

    let mut floor = Mesh {
        positions: vec![centre],
        material: scene.materials.len() as u32,
        object: scene.meshes.iter().map(|mesh| mesh.object + 1).max().unwrap_or(0),
        ..Mesh::default()
    };
    let vertex = |ring: u32, spoke: u32| 1 + ring * SPOKES + spoke % SPOKES;
    for ring in 0..RINGS {
        for spoke in 0..SPOKES {
            let (sin, cos) = libm::sincosf(std::f32::consts::TAU * spoke as f32 / SPOKES as f32);
            let outward = across * cos + up.cross(across) * sin;
            floor.positions.push(centre + outward * radius * (1 << ring) as f32);
            let outer = [vertex(ring, spoke), vertex(ring, spoke + 1)];
            if ring == 0 {
                floor.triangles.push([0, outer[0], outer[1]]);
            } else {
                let inner = [vertex(ring - 1, spoke), vertex(ring - 1, spoke + 1)];
                floor.triangles.push([inner[0], outer[0], outer[1]]);
                floor.triangles.push([inner[0], outer[1], inner[1]]);
            }
        }
    }
    scene.meshes.push(floor);
    let base_color = Vec3::splat(ALBEDO);
    scene.materials.push(Material { name: "floor".into(), base_color, ..Material::default() });
}
