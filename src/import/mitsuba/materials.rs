//! A shape's BSDF, emitter and media as one material.

use glam::Vec3;

use super::Importer;
use super::bsdfs::Surface;
use super::plugin::Plugin;
use super::textures::Usage;
use crate::scene::bsdf::{Bsdf, Parameter};
use crate::scene::medium::MediumInterface;
use crate::scene::{AlphaMode, Material, Slot};

/// From here on, one bounce more or less does not show.
const MANY_BOUNCES: u32 = 16;

/// The indices of the plugins, and whether a shape without a BSDF only bounds media.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    bsdf: Option<usize>,
    emitter: Option<usize>,
    media: Option<MediumInterface>,
    is_boundary: bool,
}

/// A material, and what it needs of a mesh.
#[derive(Clone, Copy)]
pub(super) struct Made {
    pub index: u32,
    /// For a texture, or for the direction of anisotropy.
    pub needs_uvs: bool,
    pub needs_colors: bool,
    /// It emits, bounds media or lets rays through.
    pub needs_triangles: bool,
}

impl Importer<'_> {
    /// With `is_inside_out`, the shape's interior lies before the fronts of its triangles.
    pub(super) fn material(&mut self, shape: Plugin, is_inside_out: bool) -> Result<Made, String> {
        for tag in ["sensor", "subsurface"] {
            shape.children(tag)?.into_iter().for_each(|it| it.approximate("it is left out"));
        }
        let (bsdf, emitter) = (shape.child("bsdf")?, shape.child("emitter")?);
        let mut sides =
            [shape.named_child("interior", "medium")?, shape.named_child("exterior", "medium")?];
        if is_inside_out {
            sides.reverse();
        }
        let (interior, exterior) = (self.medium(sides[0])?, self.medium(sides[1])?);
        let key = Key {
            bsdf: bsdf.map(|it| it.index),
            emitter: emitter.map(|it| it.index),
            media: interior.or(exterior).map(|_| MediumInterface { interior, exterior }),
            is_boundary: shape.is_legacy() && sides.iter().any(Option::is_some),
        };
        if let Some(&made) = self.materials.get(&key) {
            return Ok(made);
        }
        let surface = match bsdf {
            Some(bsdf) => self.surface(bsdf)?,
            None if emitter.is_some() => Surface::diffuse(0.0),
            None if key.is_boundary => Surface::null(),
            None => Surface::diffuse(0.5),
        };
        let mut material = self.within(shape, |this| this.new_material(shape, surface, emitter))?;
        material.name = bsdf.and_then(Plugin::id).unwrap_or_default().into();
        material.media = key.media;
        let matters = self.max_bounces < MANY_BOUNCES || !self.scene.lights.is_empty();
        if (material.alpha_mode != AlphaMode::Opaque || material.is_sheet())
            && !self.has_media
            && matters
        {
            bsdf.unwrap_or(shape).warn(
                "light passes it freely, as with volpath; this \
                 integrator would count a bounce and shade point lights",
            );
        }
        let mut parameters = material.bsdf.iter_mut().flat_map(|bsdf| bsdf.parameters_mut());
        let needs_colors = parameters.any(|parameter| parameter.has_vertex_colors);
        let needs_uvs = material.needs_uvs();
        let needs_triangles =
            material.emits() || key.media.is_some() || material.alpha_mode != AlphaMode::Opaque;
        let index = self.scene.materials.len() as u32;
        let made = Made { index, needs_uvs, needs_colors, needs_triangles };
        self.scene.materials.push(material);
        self.materials.insert(key, made);
        Ok(made)
    }

    fn new_material(
        &mut self,
        shape: Plugin,
        mut surface: Surface,
        emitter: Option<Plugin>,
    ) -> Result<Material, String> {
        let radiance = emitter.map_or(Ok(0.0.into()), |it| self.radiance(it))?;
        if radiance.factor != Vec3::ZERO && surface.opacity != 1.0.into() {
            // Alpha would dim the emission too, so glass of index 1 lets the rays through.
            shape.warn(
                "it emits and lets rays through, which takes a bounce and shades point lights",
            );
            let clear = Bsdf::ThinDielectric {
                eta: 1.0,
                reflectance: 0.0.into(),
                transmittance: 1.0.into(),
            };
            surface =
                Bsdf::Blend { weight: surface.opacity, parts: [clear, surface.bsdf].into() }.into();
        }
        if surface.is_null() {
            return Ok(Material::null());
        } else if surface.opacity.has_vertex_colors || radiance.has_vertex_colors {
            shape.warn("left out the vertex colours of its opacity or its radiance");
        }
        let mut material = Material::from(surface.bsdf);
        let mut fill = |slot, parameter: Parameter| {
            let filled = self.baker.for_slot(parameter, slot, &self.context.budget);
            let (factor, texture) = filled.map_err(|fault| shape.fault(fault))?;
            material.textures.extend(texture.map(|texture| (slot, texture)));
            Ok::<_, String>(factor)
        };
        let (emission, alpha) =
            (fill(Slot::Emission, radiance)?, fill(Slot::Alpha, surface.opacity)?);
        let is_opaque = surface.opacity == 1.0.into();
        let alpha_mode = if is_opaque { AlphaMode::Opaque } else { AlphaMode::Blend };
        Ok(Material { emission, alpha: alpha.x.min(1.0), alpha_mode, ..material })
    }

    fn radiance(&mut self, emitter: Plugin) -> Result<Parameter, String> {
        match emitter.kind() {
            "area" => {
                emitter.ignore(&["sampling_weight"]);
                emitter.child("medium")?;
                self.parameter(emitter, "radiance", Usage::Emission, 1.0)
            }
            "directionalarea" => {
                emitter.approximate("it is left out");
                Ok(0.0.into())
            }
            _ => Err(emitter.fault("a shape's emitter must be of type area")),
        }
    }
}
