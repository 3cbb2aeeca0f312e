//! The principled material, after glTF 2.0. Every file format but Mitsuba's and pbrt's maps
//! onto it.

use std::collections::BTreeMap;

use glam::{Affine2, Vec3};
use image::{ColorType, DynamicImage};

use super::bsdf::Bsdf;
use super::medium::MediumInterface;

/// The parameter that a texture controls. The texture multiplies the material's value of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Slot {
    BaseColor,
    Alpha,
    Metallic,
    Roughness,
    Specular,
    SpecularColor,
    Transmission,
    Clearcoat,
    ClearcoatRoughness,
    ClearcoatNormal,
    Emission,
    /// Tangent-space normals, with green pointing up the image.
    Normal,
    /// A height map.
    Bump,
    /// Multiplies one less the roughness.
    Glossiness,
    SheenColor,
    SheenRoughness,
    DiffuseTransmission,
    DiffuseTransmissionColor,
    /// A direction in tangent space in red and green. Blue multiplies the strength.
    Anisotropy,
    Iridescence,
    /// Goes from the film's first thickness to its second.
    IridescenceThickness,
}

impl Slot {
    /// Whether integer texels are sRGB. Data, and every floating-point image, is linear.
    pub fn is_color(self) -> bool {
        matches!(
            self,
            Self::BaseColor
                | Self::SpecularColor
                | Self::Emission
                | Self::SheenColor
                | Self::DiffuseTransmissionColor
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Wrap {
    #[default]
    Repeat,
    Clamp,
    Mirror,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Texture {
    /// Index into the scene's images.
    pub image: u32,
    /// Which of R, G, B and A a scalar slot reads. A grey image has its value in R, G and B.
    pub channel: u8,
    /// Which of a mesh's sets of coordinates it uses. A mesh that lacks it has zeros.
    pub uv_set: u8,
    pub wrap: [Wrap; 2],
    /// Applied to the mesh's coordinates, whose (0, 0) is the image's top left corner.
    pub transform: Affine2,
    /// Nearest-neighbour filtering, without interpolation.
    pub nearest: bool,
    /// For normal maps, glTF's `scale`. For bump maps, MTL's `-bm`: at 1, white stands a hundredth
    /// of the image's width above black. Other slots ignore it.
    pub strength: f32,
}

/// Its texels are linear, whatever the slot.
pub(crate) fn is_float(image: &DynamicImage) -> bool {
    matches!(image.color(), ColorType::Rgb32F | ColorType::Rgba32F)
}

impl Texture {
    pub fn new(image: u32) -> Self {
        Self {
            image,
            channel: 0,
            uv_set: 0,
            wrap: [Wrap::Repeat; 2],
            transform: Affine2::IDENTITY,
            nearest: false,
            strength: 1.0,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum AlphaMode {
    #[default]
    Opaque,
    /// The surface exists where alpha is at least the cut-off.
    Mask { cutoff: f32 },
    /// Alpha is the probability that a ray hits the surface.
    Blend,
}

/// Colours are linear. The default is a pure Lambert grey.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Material {
    pub name: String,
    /// The diffuse albedo, a metal's reflectance, and the transmittance through a thin sheet or
    /// into and out of a solid.
    pub base_color: Vec3,
    pub alpha: f32,
    pub alpha_mode: AlphaMode,
    pub metallic: f32,
    /// Perceptual roughness: GGX's alpha is its square.
    pub roughness: f32,
    /// Scales a non-metal's specular reflection. At 0 an opaque non-metal is pure Lambert. 1 is
    /// glTF's default, and the right value for glass.
    pub specular: f32,
    /// Multiplies a non-metal's reflectance at normal incidence, which `ior` gives. May exceed 1.
    pub specular_color: Vec3,
    pub ior: f32,
    /// The fraction of the non-metal that is transmissive (glass).
    pub transmission: f32,
    /// Thin-walled: glass is a sheet that does not refract, rather than the boundary of a solid.
    pub thin: bool,
    /// The absorption coefficient inside a solid: transmittance is exp(-absorption × distance).
    pub absorption: Vec3,
    pub clearcoat: f32,
    pub clearcoat_roughness: f32,
    pub sheen_color: Vec3,
    pub sheen_roughness: f32,
    /// The fraction of the diffuse light that leaves on the other side, and its colour there.
    pub diffuse_transmission: f32,
    pub diffuse_transmission_color: Vec3,
    /// From 0 to 1: how much rougher reflection is along the tangent.
    pub anisotropy: f32,
    /// Counter-clockwise from the tangent.
    pub anisotropy_radians: f32,
    /// The weight of a thin film, its index and its thicknesses. Without a texture it has the second.
    pub iridescence: f32,
    pub iridescence_ior: f32,
    pub iridescence_nanometers: [f32; 2],
    /// Radiance, from the front side.
    pub emission: Vec3,
    /// The back side emits too, as on glTF's double-sided materials.
    pub emits_both_sides: bool,
    /// It shows its base colour whatever the light, and reflects nothing.
    pub is_unlit: bool,
    /// The camera sees only the shadows on it. To other rays it is an ordinary surface.
    pub is_shadow_catcher: bool,
    pub textures: BTreeMap<Slot, Texture>,
    /// It scatters light in place of the lobes above, which then approximate it. Alpha and emission
    /// hold for both.
    pub bsdf: Option<Box<Bsdf>>,
    /// Without one, rays stay in their medium. A surface that only bounds media has an alpha of zero.
    pub media: Option<MediumInterface>,
}

impl Default for Material {
    fn default() -> Self {
        Self {
            name: String::new(),
            base_color: Vec3::splat(0.6),
            alpha: 1.0,
            alpha_mode: AlphaMode::Opaque,
            metallic: 0.0,
            roughness: 0.5,
            specular: 0.0,
            specular_color: Vec3::ONE,
            ior: 1.5,
            transmission: 0.0,
            thin: false,
            absorption: Vec3::ZERO,
            clearcoat: 0.0,
            clearcoat_roughness: 0.0,
            sheen_color: Vec3::ZERO,
            sheen_roughness: 0.0,
            diffuse_transmission: 0.0,
            diffuse_transmission_color: Vec3::ONE,
            anisotropy: 0.0,
            anisotropy_radians: 0.0,
            iridescence: 0.0,
            iridescence_ior: 1.3,
            iridescence_nanometers: [100.0, 400.0],
            emission: Vec3::ZERO,
            emits_both_sides: false,
            is_unlit: false,
            is_shadow_catcher: false,
            textures: BTreeMap::new(),
            bsdf: None,
            media: None,
        }
    }
}

impl Material {
    /// Light passes through it unchanged.
    pub fn null() -> Self {
        Self { alpha: 0.0, alpha_mode: AlphaMode::Blend, ..Self::default() }
    }

    /// Takes all from `new` but the media that it bounds.
    pub fn replace_with(&mut self, new: Self) {
        *self = Self { media: self.media, ..new };
    }

    /// Its lobes then take the place of its `bsdf`.
    pub fn paint(&mut self, color: Vec3) {
        (self.base_color, self.bsdf) = (color, None);
        self.textures.remove(&Slot::BaseColor);
    }

    /// Alpha, emission and catching shadows do not count.
    pub fn has_other_lobes_than(&self, other: &Self) -> bool {
        let lobes = |material: &Self| {
            let Self { alpha, alpha_mode, emission, is_shadow_catcher, .. } = *other;
            let mut lobes =
                Self { alpha, alpha_mode, emission, is_shadow_catcher, ..material.clone() };
            lobes.textures.retain(|slot, _| !matches!(slot, Slot::Alpha | Slot::Emission));
            lobes
        };
        lobes(self) != lobes(other)
    }

    /// Whether rays pass its triangles as if by alpha. An emitter must stop them, or some would miss
    /// its light.
    pub fn is_sheet(&self) -> bool {
        matches!(self.bsdf.as_deref(), Some(Bsdf::ThinDielectric { .. })) && !self.emits()
    }

    pub fn is_null_boundary(&self) -> bool {
        self.media.is_some() && self.alpha == 0.0
    }

    /// With those of its `bsdf`.
    pub fn textures_mut(&mut self) -> impl Iterator<Item = &mut Texture> {
        let parameters = self.bsdf.iter_mut().flat_map(|bsdf| bsdf.parameters_mut());
        self.textures.values_mut().chain(parameters.flat_map(|it| &mut it.texture))
    }

    pub fn needs_uvs(&mut self) -> bool {
        self.textures_mut().next().is_some()
            || self.bsdf.as_deref_mut().is_some_and(Bsdf::needs_tangents)
    }

    pub fn emits(&self) -> bool {
        self.emission.max_element() > 0.0
    }

    pub fn is_solid_glass(&self) -> bool {
        self.transmission > 0.0 && !self.thin
    }

    /// Whether the material is meant as a light source. Textured emission of at most 1 is taken for
    /// a detail, such as a dial, on an object that still needs lighting.
    pub fn is_lamp(&self) -> bool {
        let textured = self.textures.contains_key(&Slot::Emission);
        self.emission.max_element() > if textured { 1.0 } else { 0.0 }
    }
}
