//! Computes vertex normals for faces that have a smoothing group but no normals.

use glam::{DVec3, Vec3};
use rayon::prelude::*;

use super::faces::{ABSENT, Corner};
use super::meshes::FaceGroup;
use super::vertices::Vertices;
use crate::import::geometry::VertexWelder;

/// Faces of one smoothing group share a normal at each position: the sum of their face normals,
/// weighted by angle so that it does not depend on the triangulation (Thürmer and Wüthrich 1998).
pub(super) fn add_normals(face_groups: &mut [FaceGroup], vertices: &mut Vertices) {
    let lacks_normals = |face_group: &FaceGroup| {
        face_group.triangles.as_flattened().iter().any(|c| c.normal == ABSENT)
    };
    let face_groups: Vec<_> =
        face_groups.iter_mut().filter(|r| r.smoothing != 0 && lacks_normals(r)).collect();
    let contributions: Vec<Vec<_>> = (face_groups.par_iter())
        .map(|face_group| {
            face_group
                .triangles
                .iter()
                .map(|t| angle_weighted_normals(t, &vertices.positions))
                .collect()
        })
        .collect();

    let corners = 3 * contributions.iter().map(Vec::len).sum::<usize>();
    let mut welder = VertexWelder::new(0..vertices.positions.len() as u32, corners);
    let first = vertices.normals.len();
    // Summed on one thread, so that the order of additions is always the same.
    for (face_group, contributions) in face_groups.into_iter().zip(contributions) {
        for (corner, contribution) in
            face_group.triangles.as_flattened_mut().iter_mut().zip(contributions.as_flattened())
        {
            let shared = welder.insert(corner.position, (corner.position, face_group.smoothing));
            vertices.normals.resize(first + welder.keys.len(), Vec3::ZERO);
            vertices.normals[first + shared as usize] += contribution;
            if corner.normal == ABSENT {
                corner.normal = first as u32 + shared;
            }
        }
    }
}

/// What a triangle adds to the normal at each of its corners.
fn angle_weighted_normals(triangle: &[Corner; 3], positions: &[Vec3]) -> [Vec3; 3] {
    let [a, b, c] = triangle.map(|corner| positions[corner.position as usize].as_dvec3());
    let (normal, double_area) = (b - a).cross(c - a).normalize_and_length();
    if double_area == 0.0 {
        return [Vec3::ZERO; 3];
    }
    let contribution = |u: DVec3, v: DVec3| (normal * libm::atan2(double_area, u.dot(v))).as_vec3();
    [contribution(b - a, c - a), contribution(c - b, a - b), contribution(a - c, b - c)]
}
