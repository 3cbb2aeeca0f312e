//! Normals for the faces that have a smoothing group instead.

use glam::{DVec3, Vec3};
use rayon::prelude::*;

use super::faces::{ABSENT, Corner};
use super::meshes::Run;
use super::vertices::Vertices;
use crate::import::geometry::Welder;

/// Faces of one group share a normal at each position: the sum of theirs, weighted by angle so
/// that it does not matter how polygons were cut (Thürmer and Wüthrich 1998).
pub(super) fn add_normals(runs: &mut [Run], vertices: &mut Vertices) {
    let lacks_normals = |run: &Run| run.triangles.as_flattened().iter().any(|c| c.normal == ABSENT);
    let runs: Vec<_> = runs.iter_mut().filter(|r| r.smoothing != 0 && lacks_normals(r)).collect();
    let shares: Vec<Vec<_>> = (runs.par_iter())
        .map(|run| run.triangles.iter().map(|t| shares(t, &vertices.positions)).collect())
        .collect();

    let corners = 3 * shares.iter().map(Vec::len).sum::<usize>();
    let mut welder = Welder::new(0..vertices.positions.len() as u32, corners);
    let first = vertices.normals.len();
    // Summed on one thread, so that the order of additions is always the same.
    for (run, shares) in runs.into_iter().zip(shares) {
        for (corner, share) in
            run.triangles.as_flattened_mut().iter_mut().zip(shares.as_flattened())
        {
            let shared = welder.number(corner.position, (corner.position, run.smoothing));
            vertices.normals.resize(first + welder.keys.len(), Vec3::ZERO);
            vertices.normals[first + shared as usize] += share;
            if corner.normal == ABSENT {
                corner.normal = first as u32 + shared;
            }
        }
    }
}

/// What a triangle adds to the normal at each of its corners.
fn shares(triangle: &[Corner; 3], positions: &[Vec3]) -> [Vec3; 3] {
    let [a, b, c] = triangle.map(|corner| positions[corner.position as usize].as_dvec3());
    let (normal, double_area) = (b - a).cross(c - a).normalize_and_length();
    if double_area == 0.0 {
        return [Vec3::ZERO; 3];
    }
    let share = |u: DVec3, v: DVec3| (normal * libm::atan2(double_area, u.dot(v))).as_vec3();
    [share(b - a, c - a), share(c - b, a - b), share(a - c, b - c)]
}
