//! Triangulates polygons, preserving their winding.

use earcut::Earcut;
use glam::{DVec2, DVec3};

use super::limits;

/// Reuses its buffers from one polygon to the next.
#[derive(Default)]
pub(super) struct Triangulator {
    points: Vec<DVec3>,
    projected: Vec<DVec2>,
    earcut: Earcut<f64>,
    corners: Vec<u32>,
}

impl Triangulator {
    /// Returns triangles as indices into `points`. Fewer than three points give none.
    pub fn triangulate(
        &mut self,
        points: impl ExactSizeIterator<Item = DVec3>,
    ) -> Result<&[[u32; 3]], String> {
        match points.len() {
            0..3 => return Ok(&[]),
            3 => return Ok(&[[0, 1, 2]]),
            count => limits::check(count as u64, limits::POLYGON_CORNERS as u64, "corners")?,
        }
        self.points.clear();
        self.points.extend(points);
        if let [a, b, c, d] = self.points[..] {
            let normals_dot = |a: DVec3, b: DVec3, c: DVec3, d: DVec3| {
                (b - a).cross(c - a).dot((c - a).cross(d - a))
            };
            let first = normals_dot(a, b, c, d);
            let other_diagonal = first <= 0.0 && normals_dot(b, c, d, a) > first;
            return Ok(if other_diagonal {
                &[[1, 2, 3], [1, 3, 0]]
            } else {
                &[[0, 1, 2], [0, 2, 3]]
            });
        }
        self.corners.clear();
        if self.project_to_plane() {
            self.earcut.earcut(self.projected.iter().map(DVec2::to_array), &[], &mut self.corners);
        }
        let triangles: &mut [[u32; 3]] = bytemuck::cast_slice_mut(&mut self.corners);
        for triangle in triangles.iter_mut() {
            let [a, b, c] = triangle.map(|corner| self.projected[corner as usize]);
            if (b - a).perp_dot(c - a) < 0.0 {
                triangle.swap(1, 2);
            }
        }
        Ok(triangles)
    }

    /// Projects the polygon onto its own plane, counter-clockwise. False if it has no area.
    fn project_to_plane(&mut self) -> bool {
        let first = self.points[0];
        let fan = self.points.windows(2).map(|edge| (edge[0] - first).cross(edge[1] - first));
        let Some(normal) = fan.sum::<DVec3>().try_normalize() else { return false };
        let right = normal.any_orthonormal_vector();
        let up = normal.cross(right);
        let project =
            |point: &DVec3| DVec2::new((point - first).dot(right), (point - first).dot(up));
        self.projected.clear();
        self.projected.extend(self.points.iter().map(project));
        true
    }
}
