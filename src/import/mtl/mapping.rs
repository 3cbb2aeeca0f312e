//! Turns an MTL definition into the one material. `docs/formats.md` has the table.

use std::collections::BTreeMap;

use glam::{Affine2, Vec2, Vec3};
use image::{DynamicImage, GenericImageView};

use super::parse::{Definition, Map};
use crate::import::images::alpha_channel;
use crate::scene::{AlphaMode, Material, Slot, Texture, Wrap};

/// `Ns` ends here, and means a perfect polish.
const SHARPEST_NS: f32 = 1000.0;
/// The `Ks` that exporters write for an ordinary non-metal.
const ORDINARY_KS: f32 = 0.5;

/// `image` gives the scene's image for a file name, if it could be read.
pub(super) fn material<'a>(
    mtl: &'a Definition,
    image: impl Fn(&'a Vec<u8>) -> Option<(u32, &'a DynamicImage)>,
) -> Material {
    let textures: BTreeMap<_, _> = (mtl.maps.iter())
        .filter_map(|(&slot, map)| image(&map.file).map(|image| texture(slot, map, image)))
        .collect();
    let gain = |slot| textures.contains_key(&slot).then(|| mtl.maps[&slot].gain);
    // Beside a map, a value that is black or absent would hide it.
    let color = |value: Option<Vec3>, slot| match gain(slot) {
        Some(gain) => Some(value.filter(|&v| v != Vec3::ZERO).unwrap_or(Vec3::ONE) * gain),
        None => value,
    };
    let share = |value: Option<f32>, slot| {
        color(value.map(Vec3::splat), slot).map(|value| value.x.min(1.0))
    };

    let emission = color(mtl.ke, Slot::Emission).unwrap_or(Vec3::ZERO).min(Vec3::MAX);
    let mut material = Material { emission, ..Material::default() };
    let lost_its_map = mtl.maps.contains_key(&Slot::BaseColor) && gain(Slot::BaseColor).is_none();
    match color(mtl.kd.map(unit_range), Slot::BaseColor) {
        Some(Vec3::ZERO) if lost_its_map => {}
        Some(kd) => material.base_color = kd.min(Vec3::ONE),
        None if material.emits() => material.base_color = Vec3::ZERO,
        None => {}
    }
    // `Ni 1` and `Ni 0` are what exporters write when they have nothing to say.
    material.ior = mtl.ni.filter(|&ni| ni > 1.0).map_or(material.ior, |ni| ni.min(10.0));
    material.clearcoat = share(mtl.pc, Slot::Clearcoat).unwrap_or(0.0);
    material.clearcoat_roughness = share(mtl.pcr, Slot::ClearcoatRoughness).unwrap_or(0.0);

    let (roughness, metallic) = (share(mtl.pr, Slot::Roughness), share(mtl.pm, Slot::Metallic));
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
        add_highlight(&mut material, mtl, ks.min(Vec3::ONE), gain(Slot::BaseColor).is_some());
    }

    // A lone `Tr 1` comes from exporters that mean `d` by it.
    let opacity = mtl.d.or(mtl.tr.filter(|&tr| tr < 1.0).map(|tr| 1.0 - tr));
    // On glass, `d` only repeats for other renderers that it is transparent.
    material.alpha = share(opacity.filter(|_| !mtl.is_glass()), Slot::Alpha).unwrap_or(1.0);
    if material.alpha < 1.0 || gain(Slot::Alpha).is_some() {
        material.alpha_mode = AlphaMode::Blend;
    }
    Material { textures, ..material }
}

/// The classic model's `Ks`, `Ns` and `illum`.
fn add_highlight(material: &mut Material, mtl: &Definition, ks: Vec3, textured: bool) {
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
        let root = (material.ior - 1.0) / (material.ior + 1.0);
        material.specular = 1.0;
        material.specular_color = ks / (root * root);
    } else {
        material.specular = (strength / ORDINARY_KS).min(1.0);
        material.specular_color = ks / strength.min(ORDINARY_KS);
    }
}

/// Matches the width of a Phong lobe (Walter et al. 2007): alpha² = 2 / (Ns + 2).
fn phong_roughness(ns: f32) -> f32 {
    if ns >= SHARPEST_NS { 0.0 } else { (2.0 / (ns + 2.0)).sqrt().sqrt() }
}

/// A reflectance, which some programs write from 0 to 255.
fn unit_range(color: Vec3) -> Vec3 {
    let in_bytes = color.max_element() > 2.0 && color == color.round();
    (if in_bytes { color / 255.0 } else { color }).min(Vec3::ONE)
}

fn texture(slot: Slot, map: &Map, (index, image): (u32, &DynamicImage)) -> (Slot, Texture) {
    // MTL counts v from the bottom of the image, and meshes from the top.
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
    (if slot == Slot::Bump && holds_normals(image) { Slot::Normal } else { slot }, texture)
}

/// Classic MTL has no line for normal maps, so exporters call them bump maps. They average to the
/// pale blue of a flat surface, which no height map does.
fn holds_normals(image: &DynamicImage) -> bool {
    const SIDE: u32 = 16;
    let texel = |i: u32| {
        let (x, y) = (i % SIDE * image.width() / SIDE, i / SIDE * image.height() / SIDE);
        let [r, g, b, _] = image.get_pixel(x, y).0.map(f32::from);
        Vec3::new(r, g, b)
    };
    let mean = (0..SIDE * SIDE).map(texel).sum::<Vec3>() / (SIDE * SIDE) as f32;
    mean.z > 1.3 * mean.x.max(mean.y)
}
