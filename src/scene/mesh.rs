//! A triangle mesh and its vertex attributes.

use glam::{Vec2, Vec3, Vec4};
use indexmap::IndexSet;
use rayon::prelude::*;

use super::data::Field;

/// Which rays pass through a triangle from behind.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Culling {
    #[default]
    None,
    CameraRays,
    /// Another face lies on its back.
    AllRays,
}

/// Triangles of one material.
///
/// Each attribute is either empty or as long as `positions`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mesh {
    /// Finite. Outside a prototype they are relative to [`super::Scene::origin`].
    pub positions: Vec<Vec3>,
    /// Not necessarily normalized. A triangle with a zero or non-finite normal at any corner is
    /// flat-shaded.
    pub normals: Vec<Vec3>,
    /// (0, 0) is the top left corner of an image, as in glTF.
    pub uvs: Vec<Vec2>,
    /// The sets of texture coordinates after the first. None is empty.
    pub further_uvs: Vec<Vec<Vec2>>,
    /// As in glTF: the bitangent is `w` times the normal's cross product with the tangent. Without
    /// them, tangents follow from the texture coordinates.
    pub tangents: Vec<Vec4>,
    /// Linear RGBA from 0 to 1, which multiplies the material's base colour and alpha.
    pub colors: Vec<[f32; 4]>,
    /// Once its scale is fitted, it becomes `uvs` in the material's colour map.
    pub field: Option<Field>,
    /// Counter-clockwise seen from the front.
    pub triangles: Vec<[u32; 3]>,
    /// Index into [`super::Scene::materials`].
    pub material: u32,
    /// Meshes of one object share this number. The object id layer shows it plus one.
    pub object: u32,
    pub culling: Culling,
}

impl Mesh {
    #[inline(always)]
    pub fn corners(&self, triangle: usize) -> [Vec3; 3] {
        // `map` is not inlined here.
        let [a, b, c] = self.triangles[triangle];
        [self.positions[a as usize], self.positions[b as usize], self.positions[c as usize]]
    }

    /// As [`super::data::Shapes::clear_tints`].
    pub fn clear_tints(&mut self, all: bool) {
        self.colors = Vec::new();
        self.field.take_if(|_| all);
    }

    pub fn all_corners(&self) -> impl ParallelIterator<Item = [Vec3; 3]> {
        (0..self.triangles.len()).into_par_iter().map(|triangle| self.corners(triangle))
    }

    /// These triangles alone, without the field.
    pub fn part(&self, triangles: &[u32]) -> Self {
        fn pick<T: Copy>(values: &[T], vertices: &IndexSet<u32>) -> Vec<T> {
            vertices.iter().map_while(|&vertex| values.get(vertex as usize).copied()).collect()
        }
        let mut vertices = IndexSet::new();
        let renumbered = |&triangle: &u32| {
            self.triangles[triangle as usize].map(|vertex| vertices.insert_full(vertex).0 as u32)
        };
        Self {
            triangles: triangles.iter().map(renumbered).collect(),
            positions: pick(&self.positions, &vertices),
            normals: pick(&self.normals, &vertices),
            uvs: pick(&self.uvs, &vertices),
            further_uvs: self.further_uvs.iter().map(|set| pick(set, &vertices)).collect(),
            tangents: pick(&self.tangents, &vertices),
            colors: pick(&self.colors, &vertices),
            field: None,
            ..*self
        }
    }

    /// Adds a vertex halfway between two, and returns its index. It drops the field.
    pub fn add_midpoint(&mut self, ends: [u32; 2]) -> u32 {
        fn add<T: Copy>(values: &mut Vec<T>, [a, b]: [u32; 2], mix: impl Fn(T, T) -> T) {
            if !values.is_empty() {
                values.push(mix(values[a as usize], values[b as usize]));
            }
        }
        add(&mut self.positions, ends, Vec3::midpoint);
        add(&mut self.normals, ends, |a, b| a.normalize_or_zero() + b.normalize_or_zero());
        add(&mut self.uvs, ends, Vec2::midpoint);
        self.further_uvs.iter_mut().for_each(|set| add(set, ends, Vec2::midpoint));
        add(&mut self.tangents, ends, Vec4::midpoint);
        add(&mut self.colors, ends, |a, b| Vec4::from(a).midpoint(b.into()).into());
        self.field = None;
        self.positions.len() as u32 - 1
    }
}
