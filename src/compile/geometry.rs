//! The meshes' triangles, numbered through, and their records in the tree's order.

use bytemuck::Pod;
use glam::{Vec2, Vec3};
use rayon::prelude::*;

use super::materials::Materials;
use super::{Space, section_mut};
use crate::bvh::Triangles;
use crate::kernel::Kernels;
use crate::layout::{self, NONE, ObjectRun, SceneHeader, Section, TRIANGLE_HAS_ALPHA};
use crate::scene::{Mesh, Scene};

pub(super) struct Geometry<'a> {
    meshes: Vec<&'a Mesh>,
    /// For each mesh, the id of its first triangle.
    pub objects: Vec<ObjectRun>,
    /// For each mesh, what its triangles hold as their material.
    material_words: Vec<u32>,
    count: u32,
    scale: f32,
}

impl<'a> Geometry<'a> {
    pub fn new(scene: &'a Scene, space: &Space, materials: &Materials) -> Self {
        let meshes: Vec<_> =
            scene.meshes.iter().filter(|mesh| !mesh.triangles.is_empty()).collect();
        let (mut objects, mut count) = (Vec::new(), 0);
        for mesh in &meshes {
            objects.push(ObjectRun { first_triangle_id: count, object: mesh.object });
            count += mesh.triangles.len() as u32;
        }
        let word = |mesh: &&Mesh| {
            mesh.material | if materials.has_alpha(scene, mesh) { TRIANGLE_HAS_ALPHA } else { 0 }
        };
        let material_words = meshes.iter().map(word).collect();
        Self { meshes, objects, material_words, count, scale: space.unit_length.recip() as f32 }
    }

    pub fn features(&self) -> u32 {
        let features = self.meshes.iter().zip(&self.material_words).map(|(mesh, word)| {
            (u32::from(!mesh.normals.is_empty()) * layout::FEATURE_NORMALS)
                | (u32::from(!mesh.colors.is_empty()) * layout::FEATURE_COLORS)
                | (u32::from(word & TRIANGLE_HAS_ALPHA != 0) * layout::FEATURE_ALPHA)
        });
        features.fold(0, |all, some| all | some)
    }

    fn mesh_index(&self, id: u32) -> usize {
        self.objects.partition_point(|run| run.first_triangle_id <= id) - 1
    }

    /// The mesh that has triangle `id`, and the triangle's index in it.
    pub fn locate(&self, id: u32) -> (&'a Mesh, usize) {
        let index = self.mesh_index(id);
        (self.meshes[index], (id - self.objects[index].first_triangle_id) as usize)
    }

    /// What the corners of triangle `id` have in one of its mesh's attributes.
    fn attribute<T: Copy>(&self, id: u32, of: impl Fn(&Mesh) -> &Vec<T>, absent: T) -> [T; 3] {
        let (mesh, triangle) = self.locate(id);
        mesh.triangles[triangle].map(|vertex| *of(mesh).get(vertex as usize).unwrap_or(&absent))
    }

    /// Fills the sections that have a record for each of `ids`. `emitter_ids` is sorted.
    pub fn write(&self, ids: &[u32], emitter_ids: &[u32], header: &SceneHeader, bytes: &mut [u8]) {
        fill(bytes, header.triangles, ids, |id| {
            let [x, y, z] = [0, 1, 2].map({
                let corners = self.corners(id);
                move |axis| corners.map(|corner| corner[axis])
            });
            let emitter = emitter_ids.binary_search(&id).map_or(NONE, |index| index as u32);
            let material = self.material_words[self.mesh_index(id)];
            layout::Triangle { x, id, y, material, z, emitter }
        });
        let kernels = Kernels::get();
        fill(bytes, header.normals, ids, |id| {
            let corners =
                match self.attribute(id, |mesh| &mesh.normals, Vec3::ZERO).map(Vec3::try_normalize)
                {
                    [Some(a), Some(b), Some(c)] => {
                        [a, b, c].map(|normal| kernels.pack_direction(normal))
                    }
                    _ => [0; 3],
                };
            layout::TriangleNormals { corners }
        });
        fill(bytes, header.uvs, ids, |id| {
            let uvs = self.attribute(id, |mesh| &mesh.uvs, Vec2::ZERO);
            layout::TriangleUvs { u: uvs.map(|uv| uv.x), v: uvs.map(|uv| uv.y) }
        });
        fill(bytes, header.colors, ids, |id| {
            let colors = self.attribute(id, |mesh| &mesh.colors, [1.0; 4]);
            let colors =
                colors.map(|color| color.map(|value| u32::from((value * 65535.0 + 0.5) as u16)));
            layout::TriangleColors {
                red_green: colors.map(|color| color[0] | color[1] << 16),
                blue_alpha: colors.map(|color| color[2] | color[3] << 16),
            }
        });
    }
}

fn fill<T: Pod + Send>(
    bytes: &mut [u8],
    section: Section,
    ids: &[u32],
    of: impl Fn(u32) -> T + Sync,
) {
    let records = section_mut::<T>(bytes, section).par_iter_mut().with_min_len(4096);
    records.zip(ids).for_each(|(record, &id)| *record = of(id));
}

impl Triangles for Geometry<'_> {
    fn count(&self) -> u32 {
        self.count
    }

    fn corners(&self, id: u32) -> [Vec3; 3] {
        let (mesh, triangle) = self.locate(id);
        mesh.corners(triangle).map(|corner| corner * self.scale)
    }

    fn is_opaque(&self, id: u32) -> bool {
        self.material_words[self.mesh_index(id)] & TRIANGLE_HAS_ALPHA == 0
    }
}
