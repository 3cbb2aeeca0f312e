//! Lays out a prototype's tree as a segment: its BVH, and its triangles' records in the BVH's order.

use bytemuck::Pod;
use rayon::prelude::*;

use super::check;
use super::prototype::Prototype;
use super::sections::{PARALLEL_RECORDS, SectionWriter, TreeHeader};
use super::segment::Segment;
use crate::bvh::{Bvh, Triangles};
use crate::error::Result;
use crate::layout::{self, NONE, ObjectRun, TRIANGLE_HAS_ALPHA};

pub(super) fn write(prototype: &Prototype, bvh: &Bvh) -> Result<Segment> {
    let (geometry, emitters) = (prototype.geometry(), prototype.emitters());
    let ids = &bvh.triangle_ids;
    let objects = Vec::from_iter(
        geometry
            .meshes
            .iter()
            .map(|mesh| ObjectRun { first_triangle_id: mesh.first_triangle, object: mesh.object }),
    );
    let materials = geometry.meshes.iter().map(|mesh| mesh.material & !TRIANGLE_HAS_ALPHA);
    let slots_unless = |is_absent: bool| if is_absent { 0 } else { ids.len() };
    let mut writer = SectionWriter::new();
    let header = TreeHeader {
        nodes: writer.copy(&bvh.nodes),
        triangles: writer.reserve(ids.len()),
        normals: writer.reserve(slots_unless(geometry.normals.is_empty())),
        uvs: writer.reserve(slots_unless(geometry.uvs.is_empty())),
        colors: writer.reserve(slots_unless(geometry.colors.is_empty())),
        objects: writer.copy(&objects),
        emitter_triangles: writer.reserve(emitters.len()),
        materials_needed: materials.max().map_or(0, |last| last + 1),
    };
    let mut bytes = writer.allocate(&header)?;

    let triangles = header.triangles.get_mut(&mut bytes);
    fill(triangles, ids, |id| {
        let corners = geometry.corners(id);
        let [x, y, z] = [0, 1, 2].map(|axis| corners.map(|corner| corner[axis]));
        let emitter = emitters.binary_search(&id).map_or(NONE, |index| index as u32);
        layout::Triangle { x, id, y, material: geometry.mesh_of(id).material, z, emitter }
    });
    let slots = triangles.par_iter().with_min_len(PARALLEL_RECORDS).map(|t| t.emitter).enumerate();
    let slots: Vec<_> = slots.filter(|&(_, emitter)| emitter != NONE).collect();
    let emitter_triangles = header.emitter_triangles.get_mut(&mut bytes);
    // A triangle that was split has several slots, all alike.
    slots.into_iter().for_each(|(slot, emitter)| emitter_triangles[emitter as usize] = slot as u32);

    let vertices = |id: u32| geometry.triangles[id as usize].map(|vertex| vertex as usize);
    fill(header.normals.get_mut(&mut bytes), ids, |id| {
        let corners = vertices(id).map(|vertex| geometry.normals[vertex]);
        layout::TriangleNormals { corners: if corners.contains(&0) { [0; 3] } else { corners } }
    });
    fill(header.uvs.get_mut(&mut bytes), ids, |id| {
        let uvs = vertices(id).map(|vertex| geometry.uvs[vertex]);
        layout::TriangleUvs { u: uvs.map(|uv| uv.x), v: uvs.map(|uv| uv.y) }
    });
    fill(header.colors.get_mut(&mut bytes), ids, |id| {
        let colors = vertices(id).map(|vertex| geometry.colors[vertex]);
        layout::TriangleColors {
            red_green: colors.map(|color| color[0]),
            blue_alpha: colors.map(|color| color[1]),
        }
    });
    // Devices check only the tree, so the geometry is checked here, after its last use.
    check::require(prototype.segment().matches_checksum(), "geometry").map_err(check::damaged)?;
    Segment::tree_of(prototype.segment(), bytes)
}

fn fill<T: Pod + Send>(records: &mut [T], ids: &[u32], record_of: impl Fn(u32) -> T + Sync) {
    let records = records.par_iter_mut().with_min_len(PARALLEL_RECORDS);
    records.zip(ids).for_each(|(record, &id)| *record = record_of(id));
}
