//! Materials, as trees of scattering models.

use glam::Vec3;

use super::builder::{Builder, scaled, undefined};
use super::colors;
use super::description::{MaterialRef, TextureType};
use super::diagnostics::{Location, Result};
use super::lexer::Token;
use super::parameters::Parameters;
use crate::scene::bsdf::{
    Bsdf, ConductorFresnel, Distribution, MOST_BSDF_NODES, Microfacets, Parameter,
};

const KINDS: [&str; 12] = [
    "coatedconductor",
    "coateddiffuse",
    "conductor",
    "dielectric",
    "diffuse",
    "diffusetransmission",
    "hair",
    "interface",
    "measured",
    "mix",
    "subsurface",
    "thindielectric",
];
/// For both directions, for u and for v.
type RoughnessNames = [&'static str; 3];
const ROUGHNESS: RoughnessNames = ["roughness", "uroughness", "vroughness"];
const OF_INTERFACE: RoughnessNames =
    ["interface.roughness", "interface.uroughness", "interface.vroughness"];
const OF_CONDUCTOR: RoughnessNames =
    ["conductor.roughness", "conductor.uroughness", "conductor.vroughness"];
/// About what pbrt's default melanin gives.
const BROWN_HAIR: Vec3 = Vec3::new(0.12, 0.05, 0.015);

impl<'a> Builder<'a> {
    /// Nothing for an interface. `location` is where it is used.
    pub fn bsdf(&mut self, material: MaterialRef, location: Location) -> Result<Option<Bsdf>> {
        let named = &self.description.named_materials;
        let index = match material {
            MaterialRef::Default => return Ok(Some(diffuse(0.5.into()).two_sided())),
            MaterialRef::Index(index) => index,
            MaterialRef::Named(name) => *named.get(name).ok_or_else(|| {
                location.fault(undefined("material", name, named.keys().copied()))
            })?,
        };
        if let Some(bsdf) = self.bsdfs.get(&index) {
            return Ok(bsdf.clone());
        }
        let of = self.parameters(&self.description.materials[index]);
        let mut bsdf = match of.entity.kind {
            "interface" | "none" | "" => None,
            "mix" => Some(self.nested(location, "materials", |it| it.mix(&of))?),
            _ => Some(self.model(&of).and_then(|model| self.with_bumps(&of, model))?),
        };
        if bsdf.as_mut().is_some_and(|it| it.node_count() > MOST_BSDF_NODES) {
            return Err(of.fault(format!("it mixes more than {MOST_BSDF_NODES} models")));
        }
        of.finish()?;
        self.bsdfs.insert(index, bsdf.clone());
        Ok(bsdf)
    }

    fn model(&mut self, of: &Parameters<'a>) -> Result<Bsdf> {
        let (reflectance, transmittance) = (1.0.into(), 1.0.into());
        let opaque = match of.entity.kind {
            "dielectric" => {
                let (eta, microfacets) = (self.index(of, "eta")?, self.microfacets(of, ROUGHNESS)?);
                return Ok(Bsdf::Dielectric { eta, reflectance, transmittance, microfacets });
            }
            "thindielectric" => {
                let eta = self.index(of, "eta")?;
                return Ok(Bsdf::ThinDielectric { eta, reflectance, transmittance });
            }
            "diffusetransmission" => {
                let scale = of.magnitude("scale", 1.0)? as f32;
                let reflectance = self.albedo(of, "reflectance", 0.25, scale)?;
                let transmittance = self.albedo(of, "transmittance", 0.25, scale)?;
                return Ok(Bsdf::DiffuseTransmission { reflectance, transmittance });
            }
            "diffuse" => diffuse(self.albedo(of, "reflectance", 0.5, 1.0)?),
            "conductor" => self.conductor(of, ["eta", "k"], ROUGHNESS, 1.0)?,
            "coateddiffuse" => {
                let base = diffuse(self.albedo(of, "reflectance", 0.5, 1.0)?);
                let eta = self.index(of, "eta")?;
                self.coated(of, base, eta, ROUGHNESS)?
            }
            "coatedconductor" => {
                let eta = self.index(of, "interface.eta")?;
                let base =
                    self.conductor(of, ["conductor.eta", "conductor.k"], OF_CONDUCTOR, eta)?;
                self.coated(of, base, eta, OF_INTERFACE)?
            }
            "subsurface" => {
                of.warn("the material \"subsurface\" is approximated by \"coateddiffuse\"");
                of.accept(&["name", "sigma_a", "sigma_s", "mfp", "scale"]);
                let base = diffuse(self.albedo(of, "reflectance", 0.8, 1.0)?);
                let eta = if of.find("eta").is_some() { self.index(of, "eta")? } else { 1.33 };
                self.coated(of, base, eta, ROUGHNESS)?
            }
            "hair" => {
                of.warn("the material \"hair\" is approximated by \"diffuse\"");
                of.accept(&["eta", "beta_m", "beta_n", "alpha"]);
                of.leave_out(&["sigma_a", "eumelanin", "pheomelanin"]);
                match ["reflectance", "color"].into_iter().find(|name| of.find(name).is_some()) {
                    Some(name) => diffuse(self.albedo(of, name, 0.5, 1.0)?),
                    None => diffuse(BROWN_HAIR.into()),
                }
            }
            "measured" => {
                of.warn("the material \"measured\" is replaced by a diffuse grey");
                of.accept(&["filename"]);
                diffuse(0.5.into())
            }
            "matte" | "plastic" | "glass" | "metal" | "mirror" | "uber" | "substrate"
            | "disney" => {
                return Err(of.fault("this is a material of pbrt-v3; `pbrt --upgrade` converts it"));
            }
            _ => return Err(of.unknown_kind("material", &KINDS)),
        };
        Ok(opaque.two_sided())
    }

    fn mix(&mut self, of: &Parameters<'a>) -> Result<Bsdf> {
        let names = of.typed("materials", &["string"])?.map(|it| it.value.values()).transpose()?;
        let Some(&[first, second]) = names.as_deref() else {
            return Err(of.fault("a mix needs two \"string materials\""));
        };
        let mut part = |name: Token| {
            let bsdf = self.bsdf(MaterialRef::Named(name.text), name.location)?;
            bsdf.ok_or_else(|| name.location.fault("an interface cannot be mixed"))
        };
        let parts = [part(first)?, part(second)?].into();
        let weight = self.number(of, "amount", 0.5)?;
        Ok(Bsdf::Blend { weight: self.clamped(of, weight)?, parts })
    }

    /// A normal map takes the place of a displacement.
    fn with_bumps(&mut self, of: &Parameters<'a>, model: Bsdf) -> Result<Bsdf> {
        let height = self.given(of, "displacement", TextureType::Float)?;
        if let Some(name) = of.string("normalmap")? {
            let image = self.image(name)?;
            let normals = self.baker.add(image, false);
            return Ok(Bsdf::NormalMap {
                normals,
                is_mirrored: false,
                is_shadowed: false,
                inner: model.into(),
            });
        }
        Ok(match height.filter(|it| it.texture.is_some()) {
            Some(height) => Bsdf::BumpMap { height, is_shadowed: false, inner: model.into() },
            None => model,
        })
    }

    fn albedo(
        &mut self,
        of: &Parameters<'a>,
        name: &'static str,
        default: f32,
        scale: f32,
    ) -> Result<Parameter> {
        let value = self.given(of, name, TextureType::Spectrum)?.unwrap_or(default.into());
        self.clamped(of, Parameter { factor: value.factor * scale, ..value })
    }

    fn microfacets(&mut self, of: &Parameters<'a>, names: RoughnessNames) -> Result<Microfacets> {
        let both = self.number(of, names[0], 0.0)?;
        let mut alpha = [both; 2];
        for (alpha, name) in alpha.iter_mut().zip(&names[1..]) {
            *alpha = not_negative(self.given(of, name, TextureType::Float)?.unwrap_or(both));
        }
        let is_remapped = of.boolean("remaproughness", true)?;
        Ok(Microfacets { distribution: Distribution::CorrelatedGgx, alpha, is_remapped })
    }

    /// Under a dielectric whose index is `outside`.
    fn conductor(
        &mut self,
        of: &Parameters<'a>,
        [eta, k]: [&'static str; 2],
        roughness: RoughnessNames,
        outside: f32,
    ) -> Result<Bsdf> {
        let relative =
            |it: Parameter| not_negative(Parameter { factor: it.factor / outside, ..it });
        let [eta, k] = [eta, k].map(|name| self.given(of, name, TextureType::Spectrum));
        let fresnel = match (of.find("reflectance"), eta?, k?) {
            (None, eta, k) => {
                let copper = |name| colors::named(name).expect("copper is a named metal").into();
                let eta = relative(eta.unwrap_or_else(|| copper("metal-Cu-eta")));
                ConductorFresnel::Index {
                    eta,
                    k: relative(k.unwrap_or_else(|| copper("metal-Cu-k"))),
                }
            }
            (Some(_), None, None) => {
                ConductorFresnel::Reflectance(self.albedo(of, "reflectance", 1.0, 1.0)?)
            }
            (Some(it), ..) => return Err(it.fault("a conductor has this, or eta and k")),
        };
        let microfacets = self.microfacets(of, roughness)?;
        Ok(Bsdf::Conductor { fresnel, reflectance: 1.0.into(), microfacets })
    }

    fn coated(
        &mut self,
        of: &Parameters<'a>,
        base: Bsdf,
        eta: f32,
        roughness: RoughnessNames,
    ) -> Result<Bsdf> {
        if self.given(of, "albedo", TextureType::Spectrum)?.is_some_and(|it| it != 0.0.into()) {
            of.warn("left out the scattering within a coat, which its \"albedo\" asks for");
        }
        of.accept(&["g", "nsamples"]);
        Ok(Bsdf::Coated {
            eta,
            microfacets: self.microfacets(of, roughness)?,
            thickness: not_negative(self.number(of, "thickness", 0.01)?),
            max_depth: of.integer("maxdepth", 10)?,
            base: base.into(),
        })
    }
}

fn diffuse(reflectance: Parameter) -> Bsdf {
    Bsdf::Diffuse { reflectance }
}

fn not_negative(value: Parameter) -> Parameter {
    Parameter { factor: scaled(value.factor, 1.0), ..value }
}

/// Whether it matters which side of a surface is its front.
pub(super) fn refracts(bsdf: &mut Bsdf) -> bool {
    matches!(bsdf, Bsdf::Dielectric { .. }) || bsdf.parts_mut().1.into_iter().any(refracts)
}
