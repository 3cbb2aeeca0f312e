//! A scene as the importers describe it, whatever file it came from.

pub(crate) mod bsdf;
mod camera;
pub(crate) mod color;
pub(crate) mod data;
pub(crate) mod floor;
pub(crate) mod framing;
mod instancing;
mod light;
mod material;
pub(crate) mod material_presets;
pub(crate) mod medium;
mod mesh;
mod outline;
pub(crate) mod sequence;
pub(crate) mod studio;

use std::collections::HashMap;
use std::sync::Arc;

use glam::{DVec3, Vec3};
use image::DynamicImage;
use rayon::prelude::*;

pub(crate) use camera::{Camera, DEFAULT_FOV_DEGREES, Projection};
use data::{ColorScale, DataSummary, Extent, Field, Shapes, Tints, Volume};
pub(crate) use instancing::{Instance, Instanced, Prototype, row_sum_norm};
pub(crate) use light::{Environment, Falloff, Light, SUN_DIAMETER_DEGREES, Sky};
pub(crate) use material::{AlphaMode, Material, Slot, Texture, Wrap, is_float};
use medium::Medium;
pub(crate) use mesh::{Culling, Mesh};
pub(crate) use outline::outline;

#[derive(Clone, Debug, Default)]
pub(crate) struct Scene {
    /// Where the meshes' zero lies in the file's coordinates, so that a model far from the origin
    /// keeps its detail in `f32`. Lights and cameras stay in the file's coordinates.
    pub origin: DVec3,
    pub meshes: Vec<Mesh>,
    /// Each has a mesh and an instance. Once a scene is loaded, none of them emits.
    pub instanced: Vec<Instanced>,
    /// None is empty.
    pub shapes: Vec<Shapes>,
    pub volumes: Vec<Volume>,
    pub data: DataSummary,
    /// By [`Mesh::object`]. An object without a name has an empty one, or lies past the end.
    pub object_names: Vec<String>,
    /// So many objects count even if they are empty, so that those after them keep their numbers
    /// from step to step.
    pub least_objects: u32,
    pub materials: Vec<Material>,
    /// The images that [`Texture::image`] indexes, at the bit depth of their files.
    pub images: Vec<Arc<DynamicImage>>,
    pub media: Vec<Medium>,
    /// The one in which camera rays start.
    pub camera_medium: Option<u32>,
    pub lights: Vec<Light>,
    /// The file's cameras, with their names.
    pub cameras: Vec<(String, Camera)>,
    pub environment: Option<Environment>,
    /// The names of the files' material variants.
    pub variants: Vec<String>,
    /// It is another renderer's, so it gets no light that it lacks, and no tone curve.
    pub is_lit_as_written: bool,
    /// It has something that raytrace 0.1.0 misread or left out, so that release drew another picture.
    pub is_corrected: bool,
}

/// The lowest and highest corner of all triangles.
fn bounds_of(meshes: &[&Mesh]) -> [Vec3; 2] {
    let empty = || [Vec3::INFINITY, Vec3::NEG_INFINITY];
    meshes
        .par_iter()
        .flat_map(|mesh| mesh.all_corners())
        .map(|[a, b, c]| [a.min(b).min(c), a.max(b).max(c)])
        .reduce(empty, |a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

impl Scene {
    /// After instancing.
    pub fn triangle_count(&self) -> usize {
        self.own_triangle_count()
            + self.instanced.iter().map(Instanced::triangle_count).sum::<usize>()
    }

    /// With each prototype once.
    pub fn stored_triangle_count(&self) -> usize {
        let prototypes = self.instanced.iter().map(|it| it.prototype.triangle_count());
        self.own_triangle_count() + prototypes.sum::<usize>()
    }

    /// Of the meshes that are not instanced.
    pub fn own_triangle_count(&self) -> usize {
        self.meshes.iter().map(|mesh| mesh.triangles.len()).sum()
    }

    /// Spheres and tubes.
    pub fn shape_count(&self) -> usize {
        self.shapes.iter().map(Shapes::count).sum()
    }

    /// Triangles after instancing, spheres, tubes and volumes.
    pub fn primitive_count(&self) -> usize {
        self.triangle_count() + self.shape_count() + self.volumes.len()
    }

    pub fn instance_count(&self) -> usize {
        self.instanced.iter().map(|instanced| instanced.instances().len()).sum()
    }

    pub fn instances_mut(&mut self) -> impl Iterator<Item = &mut Instance> {
        self.instanced.iter_mut().flat_map(Instanced::instances_mut)
    }

    /// One more than the highest number of an object.
    pub fn object_count(&self) -> u32 {
        let own = (self.meshes.iter().map(|mesh| mesh.object + 1))
            .chain(self.shapes.iter().map(|shapes| shapes.object + 1))
            .chain(self.volumes.iter().map(|volume| volume.object + 1));
        own.chain(self.instanced.iter().map(Instanced::object_count))
            .fold(self.least_objects, u32::max)
    }

    /// Empty for an object without one.
    pub fn object_name(&self, object: u32) -> &str {
        self.object_names.get(object as usize).map_or("", String::as_str)
    }

    /// Its own meshes, and outlines of its outermost instances, its shapes and its volumes.
    pub fn outlined_meshes(&self) -> Vec<&Mesh> {
        (self.meshes.iter().chain(self.instanced.iter().flat_map(Instanced::outlines)))
            .chain(self.shapes.iter().map(Shapes::outline))
            .chain(self.volumes.iter().map(Volume::outline))
            .collect()
    }

    /// The lowest and highest corner of all that is drawn, relative to `origin`. Of many turned
    /// instances of a large mesh, it may miss a part of one. Not finite if all is hidden.
    pub fn bounds(&self) -> [Vec3; 2] {
        bounds_of(&self.outlined_meshes())
    }

    /// As [`Self::bounds`], in the file's coordinates.
    pub fn file_bounds(&self) -> Option<[DVec3; 2]> {
        self.box_of(&self.outlined_meshes())
    }

    fn box_of(&self, meshes: &[&Mesh]) -> Option<[DVec3; 2]> {
        let bounds = bounds_of(meshes);
        bounds[0].is_finite().then(|| bounds.map(|corner| self.origin + corner.as_dvec3()))
    }

    /// Some more than once.
    pub fn used_materials(&self) -> impl Iterator<Item = u32> {
        let instanced = self.instanced.iter().flat_map(|instanced| {
            let meshes = &instanced.prototype.meshes;
            let of_first = move |first| meshes.iter().map(move |mesh| mesh.material + first);
            instanced.first_materials().into_iter().flat_map(of_first)
        });
        let shapes = self.shapes.iter().map(|shapes| shapes.material);
        self.meshes.iter().map(|mesh| mesh.material).chain(instanced).chain(shapes)
    }

    fn fields(&self) -> impl Iterator<Item = &Field> {
        let prototypes = self.instanced.iter().flat_map(|it| &it.prototype.meshes);
        let of_shapes = self.shapes.iter().filter_map(|shapes| match &shapes.tints {
            Tints::Values(field) => Some(field),
            _ => None,
        });
        self.meshes.iter().chain(prototypes).flat_map(|mesh| &mesh.field).chain(of_shapes)
    }

    /// Each with the extent of its values. A volume without a colour map has one for its opacity.
    pub fn color_scales(&self) -> impl Iterator<Item = (&ColorScale, Extent)> {
        let plain = self.volumes.iter().filter(|volume| !volume.has_color_map);
        self.shown_color_scales().chain(plain.map(|it| (&it.scale, it.voxels.extent)))
    }

    /// As [`Self::color_scales`], without those volumes'.
    pub fn shown_color_scales(&self) -> impl Iterator<Item = (&ColorScale, Extent)> {
        let mapped = self.volumes.iter().filter(|volume| volume.has_color_map);
        (self.fields().map(|field| (&field.scale, field.extent)))
            .chain(mapped.map(|volume| (&volume.scale, volume.voxels.extent)))
    }

    /// Drops what would tint a new colour of the materials that `is_changed`: the files' own colours,
    /// and with `all` also those by an array. Prototypes are left as they are.
    pub fn clear_tints(&mut self, is_changed: &[bool], all: bool) {
        let is_changed = |material: u32| is_changed[material as usize];
        self.meshes
            .iter_mut()
            .filter(|it| is_changed(it.material))
            .for_each(|it| it.clear_tints(all));
        self.shapes
            .iter_mut()
            .filter(|it| is_changed(it.material))
            .for_each(|it| it.clear_tints(all));
        for volume in self.volumes.iter_mut().filter(|it| all && is_changed(it.material)) {
            volume.has_color_map = false;
        }
    }

    /// Keeps each image that a material uses once, and drops the others.
    pub fn keep_used_images(&mut self) {
        let (old, mut places) = (std::mem::take(&mut self.images), HashMap::new());
        for texture in self.materials.iter_mut().flat_map(Material::textures_mut) {
            let image = &old[texture.image as usize];
            texture.image = *places.entry(Arc::as_ptr(image)).or_insert_with(|| {
                self.images.push(image.clone());
                self.images.len() as u32 - 1
            });
        }
    }

    /// Whether it has a sky or a sun, and the camera is in a medium that no surface encloses.
    pub fn has_distant_light_beyond_a_medium(&self) -> bool {
        let Some(medium) = self.camera_medium else { return false };
        let mut interfaces = self.materials.iter().flat_map(|material| material.media);
        self.media[medium as usize].extinction.grid.is_none()
            && !interfaces.any(|it| it.interior == Some(medium) && it.exterior != Some(medium))
            && (self.environment.is_some()
                || self.lights.iter().any(|it| matches!(it, Light::Sun { .. })))
    }

    /// Whether anything but the environment and volumes emits light.
    pub fn has_lights(&self) -> bool {
        let emits = |material: u32| self.materials[material as usize].emits();
        !self.lights.is_empty()
            || self.meshes.iter().any(|mesh| !mesh.triangles.is_empty() && emits(mesh.material))
            || self.shapes.iter().any(|shapes| emits(shapes.material))
    }
}
