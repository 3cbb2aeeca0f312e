//! A scene as the importers describe it, whatever file it came from.

mod camera;
pub(crate) mod color;
pub(crate) mod floor;
pub(crate) mod framing;
mod light;
mod material;
pub(crate) mod material_presets;
pub(crate) mod sequence;
pub(crate) mod studio;

use std::collections::HashMap;
use std::sync::Arc;

use glam::{DVec3, Vec2, Vec3};
use image::DynamicImage;
use rayon::prelude::*;

pub(crate) use camera::{Camera, DEFAULT_FOV_DEGREES, Projection};
pub(crate) use light::{Environment, Light, SUN_DIAMETER_DEGREES, Sky};
pub(crate) use material::{AlphaMode, Material, Slot, Texture, Wrap};

/// Triangles of one material, with every transform and instance already applied.
///
/// Each attribute is either empty or as long as `positions`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mesh {
    /// Finite, and relative to [`Scene::origin`].
    pub positions: Vec<Vec3>,
    /// Not necessarily normalized. A triangle with a zero or non-finite normal at any corner is
    /// flat-shaded.
    pub normals: Vec<Vec3>,
    /// (0, 0) is the top left corner of an image, as in glTF.
    pub uvs: Vec<Vec2>,
    /// Linear RGBA from 0 to 1, which multiplies the material's base colour and alpha.
    pub colors: Vec<[f32; 4]>,
    /// Counter-clockwise seen from the front.
    pub triangles: Vec<[u32; 3]>,
    /// Index into [`Scene::materials`].
    pub material: u32,
    /// Meshes of one object share this number. The object id layer shows it plus one.
    pub object: u32,
}

impl Mesh {
    pub fn corners(&self, triangle: usize) -> [Vec3; 3] {
        self.triangles[triangle].map(|vertex| self.positions[vertex as usize])
    }

    pub fn all_corners(&self) -> impl ParallelIterator<Item = [Vec3; 3]> {
        (0..self.triangles.len()).into_par_iter().map(|triangle| self.corners(triangle))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scene {
    /// Where the meshes' zero lies in the file's coordinates, so that a model far from the origin
    /// keeps its detail in `f32`. Lights and cameras stay in the file's coordinates.
    pub origin: DVec3,
    pub meshes: Vec<Mesh>,
    pub materials: Vec<Material>,
    /// The images that [`Texture::image`] indexes, at the bit depth of their files.
    pub images: Vec<Arc<DynamicImage>>,
    pub lights: Vec<Light>,
    /// The file's cameras, with their names.
    pub cameras: Vec<(String, Camera)>,
    pub environment: Option<Environment>,
}

impl Scene {
    pub fn triangle_count(&self) -> usize {
        self.meshes.iter().map(|mesh| mesh.triangles.len()).sum()
    }

    /// The lowest and highest corner of all triangles, relative to `origin`.
    pub fn bounds(&self) -> [Vec3; 2] {
        let empty = || [Vec3::INFINITY, Vec3::NEG_INFINITY];
        self.meshes
            .par_iter()
            .flat_map(Mesh::all_corners)
            .map(|[a, b, c]| [a.min(b).min(c), a.max(b).max(c)])
            .reduce(empty, |a, b| [a[0].min(b[0]), a[1].max(b[1])])
    }

    /// Keeps each image that a material uses once, and drops the others.
    pub fn keep_used_images(&mut self) {
        let (old, mut places) = (std::mem::take(&mut self.images), HashMap::new());
        for texture in self.materials.iter_mut().flat_map(|it| it.textures.values_mut()) {
            let image = &old[texture.image as usize];
            texture.image = *places.entry(Arc::as_ptr(image)).or_insert_with(|| {
                self.images.push(image.clone());
                self.images.len() as u32 - 1
            });
        }
    }

    /// Whether anything but the environment emits light.
    pub fn has_lights(&self) -> bool {
        let emits = |mesh: &Mesh| self.materials[mesh.material as usize].emits();
        !self.lights.is_empty() || self.meshes.iter().any(|m| !m.triangles.is_empty() && emits(m))
    }
}
