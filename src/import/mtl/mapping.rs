//! Converts an MTL definition to a [`Material`]. `docs/formats.md` has the table.

use std::collections::BTreeMap;

use glam::{Affine2, Vec2, Vec3};
use image::{DynamicImage, GenericImageView};

use crate::import::images::alpha_channel;
use crate::import::mtl_library::{Definition, Map};
use crate::scene::{AlphaMode, Material, Slot, Texture, Wrap};

/// The largest `Ns`, which means perfectly smooth.
const MAX_NS: f32 = 1000.0;
/// The `Ks` that exporters write for an ordinary non-metal.
const DIELECTRIC_KS: f32 = 0.5;

/// `image` gives the scene's image for a file name, if it could be read.
pub(super) fn material<'a>(
    mtl: &'a Definition,
    image: impl Fn(&'a Vec<u8>) -> Option<(u32, &'a DynamicImage)>,
) -> Material {
    let textures: BTreeMap<_, _> = (mtl.maps.iter())
        .filter_map(|(&slot, map)| image(&map.file).map(|image| texture(slot, map, image)))
        .collect();
    let gain = |slot| textures.contains_key(&slot).then(|| mtl.maps[&slot].gain);
    // The value multiplies its map, so a black or absent one is taken as white.
    let color = |value: Option<Vec3>, slot| match gain(slot) {
        Some(gain) => Some(value.filter(|&v| v != Vec3::ZERO).unwrap_or(Vec3::ONE) * gain),
        None => value,
    };
    let scalar = |value: Option<f32>, slot| {
        color(value.map(Vec3::splat), slot).map(|value| value.x.min(1.0))
    };

    let emission = color(mtl.ke, Slot::Emission).unwrap_or(Vec3::ZERO).min(Vec3::MAX);
    let mut material = Material { emission, ..Material::default() };
    let map_is_missing = mtl.maps.contains_key(&Slot::BaseColor) && gain(Slot::BaseColor).is_none();
    match color(mtl.kd.map(unit_range), Slot::BaseColor) {
        Some(Vec3::ZERO) if map_is_missing => {}
        Some(kd) => material.base_color = kd.min(Vec3::ONE),
        None if material.emits() => material.base_color = Vec3::ZERO,
        None => {}
    }
    // Exporters write `Ni 1` or `Ni 0` for an unspecified index of refraction.
    material.ior = mtl.ni.filter(|&ni| ni > 1.0).map_or(material.ior, |ni| ni.min(10.0));
    material.clearcoat = scalar(mtl.pc, Slot::Clearcoat).unwrap_or(0.0);
    material.clearcoat_roughness = scalar(mtl.pcr, Slot::ClearcoatRoughness).unwrap_or(0.0);

    let (roughness, metallic) = (scalar(mtl.pr, Slot::Roughness), scalar(mtl.pm, Slot::Metallic));
    if mtl.is_glass() {
        material.transmission = 1.0;
        material.specular = 1.0;
        material.base_color = mtl.tf.map_or(Vec3::ONE, unit_range);
        material.roughness = roughness.unwrap_or(0.0);
        material.thin = mtl.ni == Some(1.0);
    } else if roughness.is_some() || metallic.is_some() {
        material.specular = 1.0;
        material.metallic = metallic.unwrap_or(0.0);
        material.roughness =
            roughness.or(mtl.ns.map(phong_roughness)).unwrap_or(material.roughness);
    } else if let Some(ks) = color(mtl.ks.map(unit_range), Slot::SpecularColor) {
        apply_phong_specular(
            &mut material,
            mtl,
            ks.min(Vec3::ONE),
            gain(Slot::BaseColor).is_some(),
        );
    }

    // `Tr 1` without `d` is ignored: it comes from exporters that use `Tr` for opacity.
    let opacity = mtl.d.or(mtl.tr.filter(|&tr| tr < 1.0).map(|tr| 1.0 - tr));
    // Ignore `d` on glass, where it is a fallback for renderers without refraction.
    material.alpha = scalar(opacity.filter(|_| !mtl.is_glass()), Slot::Alpha).unwrap_or(1.0);
    if material.alpha < 1.0 || gain(Slot::Alpha).is_some() {
        material.alpha_mode = AlphaMode::Blend;
    }
    Material { textures, ..material }
}

/// Applies the Phong model's `Ks`, `Ns` and `illum`.
fn apply_phong_specular(material: &mut Material, mtl: &Definition, ks: Vec3, textured: bool) {
    let strength = ks.max_element();
    if strength == 0.0 || matches!(mtl.illum, Some(0.0 | 1.0)) {
        return;
    }
    let reflects = matches!(mtl.illum, Some(3.0 | 5.0 | 8.0));
    material.roughness = match mtl.ns {
        Some(ns) if mtl.illum != Some(5.0) => phong_roughness(ns),
        _ if reflects => 0.0,
        _ => material.roughness,
    };
    let kd = mtl.kd.unwrap_or(Vec3::ZERO);
    if reflects && !textured && kd.max_element() <= 0.25 * strength {
        material.metallic = 1.0;
        material.specular = 1.0;
        material.base_color = (kd + ks).min(Vec3::ONE);
    } else if reflects {
        let sqrt_f0 = (material.ior - 1.0) / (material.ior + 1.0);
        material.specular = 1.0;
        material.specular_color = ks / (sqrt_f0 * sqrt_f0);
    } else {
        material.specular = (strength / DIELECTRIC_KS).min(1.0);
        material.specular_color = ks / strength.min(DIELECTRIC_KS);
    }
}

/// Matches the width of a Phong lobe (Walter et al. 2007): alpha² = 2 / (Ns + 2).
fn phong_roughness(ns: f32) -> f32 {
    if ns >= MAX_NS { 0.0 } else { (2.0 / (ns + 2.0)).sqrt().sqrt() }
}

/// Brings a reflectance into [0, 1]. Some programs write it from 0 to 255.
fn unit_range(color: Vec3) -> Vec3 {
    let in_bytes = color.max_element() > 2.0 && color == color.round();
    (if in_bytes { color / 255.0 } else { color }).min(Vec3::ONE)
}

fn texture(slot: Slot, map: &Map, (index, image): (u32, &DynamicImage)) -> (Slot, Texture) {
    // MTL has v = 0 at the bottom of the image, and meshes at the top.
    let offset = Vec2::new(map.offset.x, 1.0 - map.scale.y - map.offset.y);
    let texture = Texture {
        channel: map
            .channel
            .unwrap_or_else(|| if slot == Slot::Alpha { alpha_channel(image) } else { 0 }),
        wrap: [if map.clamp { Wrap::Clamp } else { Wrap::Repeat }; 2],
        transform: Affine2::from_translation(offset) * Affine2::from_scale(map.scale),
        strength: map.strength,
        ..Texture::new(index)
    };
    (if slot == Slot::Bump && is_normal_map(image) { Slot::Normal } else { slot }, texture)
}

/// Classic MTL has no statement for normal maps, so exporters list them as bump maps. A normal map
/// is recognized by its mean colour, the pale blue of +Z, which no height map has.
fn is_normal_map(image: &DynamicImage) -> bool {
    const SIDE: u32 = 16;
    let texel = |i: u32| {
        let (x, y) = (i % SIDE * image.width() / SIDE, i / SIDE * image.height() / SIDE);
        let [r, g, b, _] = image.get_pixel(x, y).0.map(f32::from);
        Vec3::new(r, g, b)
    };
    let mean = (0..SIDE * SIDE).map(texel).sum::<Vec3>() / (SIDE * SIDE) as f32;
    mean.z > 1.3 * mean.x.max(mean.y)
}
