//! A scene of bounded size that takes light as the real one does: coarse meshes, matte surfaces of one brightness,
//! and the real lights.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{DVec3, Vec3};
use image::{DynamicImage, GenericImageView, Rgba32FImage, RgbaImage};

use super::simplify::{area, part_of, simplified};
use crate::scene::data::Shapes;
use crate::scene::{AlphaMode, Instanced, Light, Material, Mesh, Prototype, Scene, Slot, is_float};

pub(super) const ALBEDO: f32 = 0.5;
/// Of the meshes that do not emit, of those that do, and of all prototypes.
const TRIANGLES: usize = 1 << 15;
const EMISSIVE_TRIANGLES: usize = 1 << 14;
const PROTOTYPE_TRIANGLES: usize = 1 << 15;
const MOST_PROTOTYPES: usize = 1 << 9;
/// Of instances, and of spheres and tubes.
const MOST_COPIES: usize = 1 << 14;
const TEXTURE_SIDE: u32 = 64;
/// Glass stops this share of the rays, so that it both takes light and lets it through.
const GLASS_OPACITY: f32 = 0.3;
/// A spot is widened to this half-angle.
const LEAST_SPOT_DEGREES: f32 = 45.0;

/// With `meshes` in place of the scene's own, and without its environment and volumes.
pub(super) fn of(scene: &Scene, meshes: &[Mesh]) -> Scene {
    let emits = |mesh: &&Mesh| scene.materials[mesh.material as usize].emits();
    let (emitters, others): (Vec<&Mesh>, Vec<&Mesh>) = meshes.iter().partition(emits);
    let material = |it| plain_material(it, !emitters.is_empty());
    let mut proxy = Scene {
        origin: scene.origin,
        meshes: simplified(&others, TRIANGLES),
        instanced: few_instances(&scene.instanced),
        shapes: scene.shapes.iter().map(|it| few_shapes(it, scene.shape_count())).collect(),
        materials: scene.materials.iter().map(material).collect(),
        images: scene.images.clone(),
        ..Scene::default()
    };
    add_emitters(&mut proxy, &emitters);
    proxy.meshes.retain(|mesh| !mesh.triangles.is_empty());
    let bounds = proxy.file_bounds();
    proxy.lights = scene.lights.iter().map(|&light| unlimited(light, bounds)).collect();
    proxy.keep_used_images();
    proxy.images.iter_mut().for_each(|image| *image = small_image(image));
    proxy
}

/// Each keeps its power. One that clustering would wipe out, such as a string of small bulbs, keeps
/// some of its triangles, which shine for the others.
fn add_emitters(proxy: &mut Scene, emitters: &[&Mesh]) {
    let count: usize = emitters.iter().map(|mesh| mesh.triangles.len()).sum();
    let (stride, mut passed) = (count.div_ceil(EMISSIVE_TRIANGLES) | 1, 0);
    for (whole, mut part) in emitters.iter().zip(simplified(emitters, EMISSIVE_TRIANGLES)) {
        if count > EMISSIVE_TRIANGLES && area(&part) < area(whole) / 2.0 {
            let first = (stride - passed % stride) % stride;
            part = part_of(whole, (first..whole.triangles.len()).step_by(stride));
            passed += whole.triangles.len();
            let mut material = proxy.materials[whole.material as usize].clone();
            material.emission = (material.emission * stride as f32).min(Vec3::MAX);
            part.material = proxy.materials.len() as u32;
            proxy.materials.push(material);
        }
        proxy.meshes.push(part);
    }
}

/// Emitters that reflect nothing and unlit surfaces are black, since no light would show more of them.
/// Solid glass stops the light of lamps and suns, but not that of emitters.
fn plain_material(material: &Material, has_emitters: bool) -> Material {
    let is_black = material.is_unlit || material.emits() && material.base_color == Vec3::ZERO;
    let is_needed = |slot: &Slot| matches!(slot, Slot::Emission | Slot::Alpha);
    let textures = material.textures.iter().filter(|(slot, _)| is_needed(slot));
    let hue = material.base_color / material.base_color.max_element();
    let hue = if hue.is_finite() { hue } else { Vec3::ONE };
    let mut plain = Material {
        base_color: if is_black { Vec3::ZERO } else { ALBEDO * hue },
        alpha: material.alpha,
        alpha_mode: material.alpha_mode,
        emission: material.emission,
        emits_both_sides: material.emits_both_sides,
        textures: BTreeMap::from_iter(textures.map(|(&slot, &texture)| (slot, texture))),
        ..Material::default()
    };
    if material.transmission > 0.5 && !material.emits() && (material.thin || has_emitters) {
        (plain.alpha, plain.alpha_mode) = (GLASS_OPACITY, AlphaMode::Blend);
    }
    plain
}

/// A narrow cone, or a range that ends before the model's `bounds`, keeps light away on purpose. That
/// does not make the light weak.
fn unlimited(mut light: Light, bounds: Option<[DVec3; 2]>) -> Light {
    if let Light::Point { position, range, .. } | Light::Spot { position, range, .. } = &mut light {
        let gap = bounds.map_or(0.0, |[low, high]| position.distance(position.clamp(low, high)));
        range.take_if(|range| *range <= gap);
    }
    if let Light::Spot { inner_degrees, outer_degrees, .. } = &mut light {
        *outer_degrees = outer_degrees.max(LEAST_SPOT_DEGREES);
        *inner_degrees = inner_degrees.max(LEAST_SPOT_DEGREES / 2.0);
    }
    light
}

fn few_instances(all: &[Instanced]) -> Vec<Instanced> {
    let count = all.len().clamp(1, MOST_PROTOTYPES);
    let few = |instanced: &Instanced| {
        let meshes = Vec::from_iter(&instanced.prototype.meshes);
        let mut meshes = simplified(&meshes, PROTOTYPE_TRIANGLES / count);
        meshes.retain(|mesh| !mesh.triangles.is_empty());
        let stride = instanced.instances().len().div_ceil(MOST_COPIES / count);
        let instances = instanced.instances().iter().step_by(stride).copied().collect();
        (!meshes.is_empty()).then(|| Instanced::new(Prototype::new(meshes), instances))
    };
    all.iter().step_by(all.len().div_ceil(count).max(1)).filter_map(few).collect()
}

/// The scene has `count` in all. Those that stay grow, and cover about as much.
fn few_shapes(shapes: &Shapes, count: usize) -> Shapes {
    let stride = count.div_ceil(MOST_COPIES);
    let kept = shapes.spheres().chunks(shapes.spheres_per_shape()).step_by(stride).flatten();
    let grown = kept.map(|sphere| sphere.with_w(sphere.w * (stride as f32).sqrt()));
    let mut few = Shapes::new(grown.collect(), shapes.are_tubes);
    few.material = shapes.material;
    few
}

/// Some of its texels, without a pass over the others.
fn small_image(image: &Arc<DynamicImage>) -> Arc<DynamicImage> {
    let [width, height] = [image.width(), image.height()].map(|side| side.min(TEXTURE_SIDE));
    if (width, height) == image.dimensions() {
        return image.clone();
    }
    let place = |x: u32, y: u32| {
        ((2 * x + 1) * image.width() / (2 * width), (2 * y + 1) * image.height() / (2 * height))
    };
    Arc::new(match is_float(image) {
        true => DynamicImage::from(Rgba32FImage::from_fn(width, height, |x, y| {
            let (x, y) = place(x, y);
            image.crop_imm(x, y, 1, 1).into_rgba32f()[(0, 0)]
        })),
        false => DynamicImage::from(RgbaImage::from_fn(width, height, |x, y| {
            let (x, y) = place(x, y);
            image.get_pixel(x, y)
        })),
    })
}
