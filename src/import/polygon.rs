//! Cuts polygons into triangles that keep their winding.

use earcut::Earcut;
use glam::{DVec2, DVec3};

use super::limits;

/// Keeps its buffers from one polygon to the next.
#[derive(Default)]
pub(super) struct Triangulator {
    points: Vec<DVec3>,
    flat: Vec<DVec2>,
    ears: Earcut<f64>,
    corners: Vec<u32>,
}

impl Triangulator {
    /// Triangles, as numbers of the polygon's corners. Fewer than three corners give none.
    pub fn split(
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
            let agreement = |a: DVec3, b: DVec3, c: DVec3, d: DVec3| {
                (b - a).cross(c - a).dot((c - a).cross(d - a))
            };
            let first = agreement(a, b, c, d);
            let other_diagonal = first <= 0.0 && agreement(b, c, d, a) > first;
            return Ok(if other_diagonal {
                &[[1, 2, 3], [1, 3, 0]]
            } else {
                &[[0, 1, 2], [0, 2, 3]]
            });
        }
        self.corners.clear();
        if self.flatten() {
            self.ears.earcut(self.flat.iter().map(DVec2::to_array), &[], &mut self.corners);
        }
        let triangles: &mut [[u32; 3]] = bytemuck::cast_slice_mut(&mut self.corners);
        for triangle in triangles.iter_mut() {
            let [a, b, c] = triangle.map(|corner| self.flat[corner as usize]);
            if (b - a).perp_dot(c - a) < 0.0 {
                triangle.swap(1, 2);
            }
        }
        Ok(triangles)
    }

    /// Lays the polygon counter-clockwise in its own plane, unless it has no area.
    fn flatten(&mut self) -> bool {
        let first = self.points[0];
        let fan = self.points.windows(2).map(|edge| (edge[0] - first).cross(edge[1] - first));
        let Some(normal) = fan.sum::<DVec3>().try_normalize() else { return false };
        let right = normal.any_orthonormal_vector();
        let up = normal.cross(right);
        let project =
            |point: &DVec3| DVec2::new((point - first).dot(right), (point - first).dot(up));
        self.flat.clear();
        self.flat.extend(self.points.iter().map(project));
        true
    }
}
