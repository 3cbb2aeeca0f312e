//! Joins a shape's material, alpha, area light and media in one material of the scene.

use std::collections::HashMap;

use super::builder::Builder;
use super::description::{MaterialRef, Shape, Surface};
use super::diagnostics::Result;
use super::materials;
use crate::scene::medium::MediumInterface;
use crate::scene::{AlphaMode, Material, Slot};

/// A material of the scene, and what it asks of a shape.
#[derive(Clone, Copy)]
pub(super) struct Look {
    pub material: u32,
    pub needs_uvs: bool,
    pub has_sides: bool,
    /// Only triangles can have it.
    pub needs_mesh: bool,
}

/// By a shape's surface, and the type and the text of its alpha.
pub(super) type Looks<'a> = HashMap<(Surface<'a>, Option<(&'a str, &'a [u8])>), Look>;

impl<'a> Builder<'a> {
    pub fn look(&mut self, shape: &'a Shape<'a>, looks: &mut Looks<'a>) -> Result<Look> {
        let (of, surface) = (self.parameters(&shape.entity), shape.surface);
        let key = (surface, of.find("alpha").map(|it| (it.type_name, it.value.text)));
        if let Some(&look) = looks.get(&key) {
            return Ok(look);
        }
        let location = shape.entity.location;
        let mut material =
            self.bsdf(surface.material, location)?.map_or(Material::null(), Into::into);
        if let MaterialRef::Named(name) = surface.material {
            material.name = String::from_utf8_lossy(name).into();
        }
        if material.bsdf.is_some() {
            let alpha = self.number(&of, "alpha", 1.0)?;
            let alpha = self.clamped(&of, alpha)?;
            let (factor, texture) =
                self.bake(&of, |baker, budget| baker.for_slot(alpha, Slot::Alpha, budget))?;
            material.alpha = factor.x.min(1.0);
            material.textures.extend(texture.map(|it| (Slot::Alpha, it)));
            if material.alpha < 1.0 || texture.is_some() {
                material.alpha_mode = AlphaMode::Blend;
            }
        }
        match surface.area_light {
            Some(_) if material.bsdf.is_none() => of.warn("left out an area light on an interface"),
            Some(light) => self.add_emission(&mut material, light)?,
            None => {}
        }
        if material.is_sheet() {
            of.warn("light passes its thindielectric freely; pbrt would count a bounce and shade point and distant lights");
        }
        let [inside, outside] = surface.media;
        // pbrt never meets a surface whose alpha is zero, though it does meet an interface.
        if inside != outside && (material.alpha > 0.0 || material.bsdf.is_none()) {
            let (interior, exterior) =
                (self.medium(inside, location)?, self.medium(outside, location)?);
            material.media =
                (interior != exterior).then_some(MediumInterface { interior, exterior });
        }
        let needs_uvs = material.needs_uvs();
        let look = Look {
            material: self.scene.materials.len() as u32,
            needs_uvs,
            has_sides: material.media.is_some()
                || material.bsdf.as_deref_mut().is_some_and(materials::refracts),
            needs_mesh: needs_uvs || material.emits() || material.alpha_mode != AlphaMode::Opaque,
        };
        self.scene.materials.push(material);
        looks.insert(key, look);
        Ok(look)
    }
}
