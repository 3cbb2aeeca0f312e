//! Ready-made materials, and putting them on a scene.

use std::collections::BTreeMap;

use glam::Vec3;

use super::{Material, Scene, Slot};

/// The name of each preset, with its colour, `metallic`, `roughness`, `specular`, `transmission`
/// and `clearcoat`. The metals' colours are their reflectances at normal incidence.
const PRESETS: [(&str, [f32; 3], [f32; 5]); 13] = [
    ("matte", [0.6, 0.6, 0.6], [0.0, 0.5, 0.0, 0.0, 0.0]),
    ("clay", [0.62, 0.4, 0.28], [0.0, 0.7, 0.5, 0.0, 0.0]),
    ("plastic", [0.1, 0.25, 0.65], [0.0, 0.3, 1.0, 0.0, 0.0]),
    ("rubber", [0.03, 0.03, 0.03], [0.0, 0.65, 1.0, 0.0, 0.0]),
    ("ceramic", [0.85, 0.84, 0.8], [0.0, 0.08, 1.0, 0.0, 0.0]),
    ("paint", [0.55, 0.02, 0.02], [0.4, 0.45, 1.0, 0.0, 1.0]),
    ("metal", [0.62, 0.62, 0.64], [1.0, 0.35, 1.0, 0.0, 0.0]),
    ("mirror", [0.95, 0.95, 0.95], [1.0, 0.0, 1.0, 0.0, 0.0]),
    ("gold", [1.0, 0.77, 0.34], [1.0, 0.25, 1.0, 0.0, 0.0]),
    ("silver", [0.97, 0.96, 0.92], [1.0, 0.2, 1.0, 0.0, 0.0]),
    ("copper", [0.95, 0.64, 0.54], [1.0, 0.28, 1.0, 0.0, 0.0]),
    ("glass", [1.0, 1.0, 1.0], [0.0, 0.0, 1.0, 1.0, 0.0]),
    ("frosted-glass", [1.0, 1.0, 1.0], [0.0, 0.3, 1.0, 1.0, 0.0]),
];

pub(crate) fn preset_names() -> impl Iterator<Item = &'static str> + Clone {
    PRESETS.iter().map(|preset| preset.0)
}

pub(crate) fn preset(name: &str) -> Option<Material> {
    let &(name, color, [metallic, roughness, specular, transmission, clearcoat]) =
        PRESETS.iter().find(|preset| preset.0 == name)?;
    Some(Material {
        name: name.into(),
        base_color: color.into(),
        metallic,
        roughness,
        specular,
        transmission,
        clearcoat,
        ..Material::default()
    })
}

/// Gives `material` and then `color` to everything but the lamps.
pub(crate) fn override_materials(
    scene: &mut Scene,
    material: Option<&Material>,
    color: Option<Vec3>,
) {
    if material.is_none() && color.is_none() {
        return;
    }
    for mesh in &mut scene.meshes {
        if !scene.materials[mesh.material as usize].is_lamp() {
            mesh.colors = Vec::new();
        }
    }
    for old in scene.materials.iter_mut().filter(|old| !old.is_lamp()) {
        if let Some(material) = material {
            old.clone_from(material);
        }
        if let Some(color) = color {
            old.base_color = color;
            old.textures.remove(&Slot::BaseColor);
        }
    }
    drop_unused_images(scene);
}

pub(crate) fn drop_unused_images(scene: &mut Scene) {
    let mut old: Vec<_> = std::mem::take(&mut scene.images).into_iter().map(Some).collect();
    let mut places = BTreeMap::new();
    for texture in scene.materials.iter_mut().flat_map(|material| material.textures.values_mut()) {
        let (image, next) = (texture.image, scene.images.len() as u32);
        texture.image = *places.entry(image).or_insert(next);
        scene.images.extend(old[image as usize].take());
    }
}
