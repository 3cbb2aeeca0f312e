//! Scattering models as Mitsuba and pbrt define them, which a material may have in place of the
//! principled lobes.

use glam::Vec3;

use super::{Material, Texture};

/// A constant, times a texture if there is one. A number has the same value in each component.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Parameter {
    pub factor: Vec3,
    pub texture: Option<Texture>,
    /// Integer texels are sRGB, and not linear.
    pub is_srgb: bool,
    /// The mesh's colours multiply it too.
    pub has_vertex_colors: bool,
}

impl From<Vec3> for Parameter {
    fn from(factor: Vec3) -> Self {
        Self { factor, texture: None, is_srgb: false, has_vertex_colors: false }
    }
}

impl From<f32> for Parameter {
    fn from(number: f32) -> Self {
        Vec3::splat(number).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Distribution {
    /// With the product of Smith's masking and shadowing terms, as in Mitsuba.
    Beckmann,
    Ggx,
    /// With height-correlated masking and shadowing, as in pbrt.
    CorrelatedGgx,
}

/// It is perfectly smooth where both alphas are under 0.001.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Microfacets {
    pub distribution: Distribution,
    /// Along the direction in which a mesh's u grows, and across it.
    pub alpha: [Parameter; 2],
    /// Alpha is the square root of those, as with pbrt's `remaproughness`.
    pub is_remapped: bool,
}

impl Microfacets {
    pub fn isotropic(distribution: Distribution, alpha: f32) -> Self {
        Self { distribution, alpha: [alpha.into(); 2], is_remapped: false }
    }

    pub fn smooth() -> Self {
        Self::isotropic(Distribution::Ggx, 0.0)
    }

    pub fn is_anisotropic(&self) -> bool {
        self.alpha[0] != self.alpha[1]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ConductorFresnel {
    /// The complex index, relative to the outside. With 0 and 1 it reflects all light.
    Index { eta: Parameter, k: Parameter },
    /// pbrt's: the index 1 + ik that has this reflectance at normal incidence. Under a coat it is
    /// divided by the coat's.
    Reflectance(Parameter),
}

/// Burley's, as Mitsuba's `principled` has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Disney {
    pub eta: f32,
    pub base_color: Parameter,
    pub roughness: Parameter,
    pub anisotropic: Parameter,
    pub metallic: Parameter,
    pub specular_transmission: Parameter,
    pub specular_tint: Parameter,
    pub sheen: Parameter,
    pub sheen_tint: Parameter,
    pub flatness: Parameter,
    pub clearcoat: Parameter,
    pub clearcoat_gloss: Parameter,
}

/// Only those that transmit scatter light on a triangle's back; the others are black there. `eta` is
/// the index behind the front over that before it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Bsdf {
    Diffuse {
        reflectance: Parameter,
    },
    DiffuseTransmission {
        reflectance: Parameter,
        transmittance: Parameter,
    },
    Conductor {
        fresnel: ConductorFresnel,
        reflectance: Parameter,
        microfacets: Microfacets,
    },
    Dielectric {
        eta: f32,
        reflectance: Parameter,
        transmittance: Parameter,
        microfacets: Microfacets,
    },
    ThinDielectric {
        eta: f32,
        reflectance: Parameter,
        transmittance: Parameter,
    },
    /// Mitsuba's. With `is_nonlinear`, each reflection under the coat tints the light again.
    Plastic {
        eta: f32,
        diffuse: Parameter,
        specular: Parameter,
        is_nonlinear: bool,
        distribution: Distribution,
        alpha: f32,
    },
    /// pbrt's: a dielectric coat that absorbs by its `thickness`, over a `base` that is `Diffuse` or a
    /// `Conductor`. Light that needs more than `max_depth` reflections and refractions is lost.
    Coated {
        eta: f32,
        microfacets: Microfacets,
        thickness: Parameter,
        max_depth: u32,
        base: Box<Bsdf>,
    },
    Disney(Box<Disney>),
    /// `weight` is the share of the second.
    Blend {
        weight: Parameter,
        parts: Box<[Bsdf; 2]>,
    },
    /// Each side is taken for a front. Without `back`, both are alike.
    TwoSided {
        front: Box<Bsdf>,
        back: Option<Box<Bsdf>>,
    },
    /// `height` is in scene units. With `is_shadowed`, bumps dim grazing light, as in Mitsuba.
    BumpMap {
        height: Parameter,
        is_shadowed: bool,
        inner: Box<Bsdf>,
    },
    /// Red is along the direction in which u grows, and green along the normal's cross product with it,
    /// or against that if it `is_mirrored`.
    NormalMap {
        normals: Parameter,
        is_mirrored: bool,
        is_shadowed: bool,
        inner: Box<Bsdf>,
    },
}

/// The most models in one material's tree. Importers refuse more.
pub(crate) const MOST_BSDF_NODES: usize = 64;

impl Bsdf {
    pub fn two_sided(self) -> Self {
        Self::TwoSided { front: self.into(), back: None }
    }

    /// Its own parameters, in the order in which the kernels read them, and the models within it.
    pub fn parts_mut(&mut self) -> (Vec<&mut Parameter>, Vec<&mut Self>) {
        fn with<'a>(
            Microfacets { alpha: [u, v], .. }: &'a mut Microfacets,
            others: impl IntoIterator<Item = &'a mut Parameter>,
        ) -> Vec<&'a mut Parameter> {
            [u, v].into_iter().chain(others).collect()
        }
        match self {
            Self::Diffuse { reflectance } => (vec![reflectance], vec![]),
            Self::DiffuseTransmission { reflectance, transmittance }
            | Self::ThinDielectric { reflectance, transmittance, .. } => {
                (vec![reflectance, transmittance], vec![])
            }
            Self::Conductor { fresnel, reflectance, microfacets } => match fresnel {
                ConductorFresnel::Index { eta, k } => {
                    (with(microfacets, [reflectance, eta, k]), vec![])
                }
                ConductorFresnel::Reflectance(f0) => (with(microfacets, [reflectance, f0]), vec![]),
            },
            Self::Dielectric { reflectance, transmittance, microfacets, .. } => {
                (with(microfacets, [reflectance, transmittance]), vec![])
            }
            Self::Plastic { diffuse, specular, .. } => (vec![diffuse, specular], vec![]),
            Self::Coated { microfacets, thickness, base, .. } => {
                (with(microfacets, [thickness]), vec![base])
            }
            Self::Disney(it) => {
                let all = vec![
                    &mut it.base_color,
                    &mut it.roughness,
                    &mut it.anisotropic,
                    &mut it.metallic,
                    &mut it.specular_transmission,
                    &mut it.specular_tint,
                    &mut it.sheen,
                    &mut it.sheen_tint,
                    &mut it.flatness,
                    &mut it.clearcoat,
                    &mut it.clearcoat_gloss,
                ];
                (all, vec![])
            }
            Self::Blend { weight, parts } => (vec![weight], parts.iter_mut().collect()),
            Self::TwoSided { front, back } => {
                (vec![], [&mut **front].into_iter().chain(back.as_deref_mut()).collect())
            }
            Self::BumpMap { height: map, inner, .. }
            | Self::NormalMap { normals: map, inner, .. } => (vec![map], vec![inner]),
        }
    }

    /// Of its whole tree.
    pub fn parameters_mut(&mut self) -> Vec<&mut Parameter> {
        let (own, inner) = self.parts_mut();
        own.into_iter().chain(inner.into_iter().flat_map(Self::parameters_mut)).collect()
    }

    pub fn node_count(&mut self) -> usize {
        1 + self.parts_mut().1.into_iter().map(Self::node_count).sum::<usize>()
    }

    /// Keeps its relief on a mesh that is scaled, and perhaps mirrored.
    pub fn transform_maps(&mut self, scale: f32, is_mirroring: bool) {
        match self {
            Self::BumpMap { height, .. } => height.factor *= scale,
            Self::NormalMap { is_mirrored, .. } => *is_mirrored ^= is_mirroring,
            _ => {}
        }
        self.parts_mut().1.into_iter().for_each(|inner| inner.transform_maps(scale, is_mirroring));
    }

    /// Whether it depends on the direction in which a mesh's u grows.
    pub fn needs_tangents(&mut self) -> bool {
        let own = match self {
            Self::Conductor { microfacets, .. }
            | Self::Dielectric { microfacets, .. }
            | Self::Coated { microfacets, .. } => microfacets.is_anisotropic(),
            Self::Disney(disney) => disney.anisotropic != 0.0.into(),
            Self::NormalMap { .. } => true,
            _ => false,
        };
        own || self.parts_mut().1.into_iter().any(Self::needs_tangents)
    }

    pub fn has_heights(&mut self) -> bool {
        matches!(self, Self::BumpMap { .. })
            || self.parts_mut().1.into_iter().any(Self::has_heights)
    }

    /// A principled material of about its look, without textures.
    fn approximation(&self) -> Material {
        let color = |parameter: &Parameter| parameter.factor.clamp(Vec3::ZERO, Vec3::ONE);
        let matte = |it| Material { base_color: color(it), ..Material::default() };
        let glossy = |it, microfacets: &Microfacets| {
            let root = microfacets.alpha[0].factor.x.clamp(0.0, 1.0).sqrt();
            let roughness = if microfacets.is_remapped { root.sqrt() } else { root };
            Material { specular: 1.0, roughness, ..matte(it) }
        };
        let glass = |it, microfacets, eta: f32| Material {
            transmission: 1.0,
            ior: eta.max(eta.recip()),
            ..glossy(it, microfacets)
        };
        match self {
            Self::Diffuse { reflectance } | Self::DiffuseTransmission { reflectance, .. } => {
                matte(reflectance)
            }
            Self::Conductor { reflectance, microfacets, .. } => {
                Material { metallic: 1.0, ..glossy(reflectance, microfacets) }
            }
            Self::Dielectric { eta, transmittance, microfacets, .. } => {
                glass(transmittance, microfacets, *eta)
            }
            Self::ThinDielectric { eta, transmittance, .. } => {
                Material { thin: true, ..glass(transmittance, &Microfacets::smooth(), *eta) }
            }
            Self::Plastic { diffuse, distribution, alpha, .. } => {
                glossy(diffuse, &Microfacets::isotropic(*distribution, *alpha))
            }
            Self::Coated { base, .. } => Material { clearcoat: 1.0, ..base.approximation() },
            Self::Disney(it) => Material {
                specular: 1.0,
                roughness: color(&it.roughness).x,
                metallic: color(&it.metallic).x,
                transmission: color(&it.specular_transmission).x,
                ..matte(&it.base_color)
            },
            Self::Blend { weight, parts } => {
                parts[usize::from(weight.factor.x > 0.5)].approximation()
            }
            Self::TwoSided { front: inner, .. }
            | Self::BumpMap { inner, .. }
            | Self::NormalMap { inner, .. } => inner.approximation(),
        }
    }
}

impl From<Bsdf> for Material {
    fn from(bsdf: Bsdf) -> Self {
        let lobes = bsdf.approximation();
        Self { bsdf: Some(bsdf.into()), ..lobes }
    }
}
