//! The BSDF plugins that we lack, made of models that look much like them.

use super::Importer;
use super::bsdfs::Surface;
use super::models::{INDICES, relative_index};
use super::plugin::{NOT_NEGATIVE, Plugin};
use super::textures::{Usage, scaled_by};
use crate::scene::bsdf::{Bsdf, ConductorFresnel, Distribution, Microfacets, Parameter};
use crate::scene::color::srgb_to_linear;
use crate::scene::is_float;

impl Importer<'_> {
    pub(super) fn approximation(&mut self, plugin: Plugin) -> Result<Surface, String> {
        let (surface, stand_in) = match plugin.kind() {
            "pplastic" => (self.plastic(plugin)?.into(), "roughplastic"),
            "roughdiffuse" => {
                let reflectance = self.color(plugin, "reflectance", 0.5)?;
                (Bsdf::Diffuse { reflectance }.into(), "diffuse")
            }
            "phong" | "ward" => {
                (self.glossy(plugin)?.into(), "a blend of diffuse and roughconductor")
            }
            "principledthin" => (self.thin_sheet(plugin)?.into(), "a blend of simpler models"),
            _ => (self.coating(plugin)?, "a clear coat, or else the BSDF under it,"),
        };
        plugin.approximate(format_args!("{stand_in} stands for it"));
        Ok(surface)
    }

    /// The sum of a diffuse and a glossy lobe.
    fn glossy(&mut self, plugin: Plugin) -> Result<Bsdf, String> {
        let microfacets = if plugin.is("phong") {
            let exponent = self.parameter(plugin, "exponent", Usage::Number, 30.0)?;
            // Phong's exponent about the mirror direction is a quarter of Blinn's about the normal.
            let alpha = (2.0 / (4.0 * self.mean(exponent) + 2.0)).sqrt();
            Microfacets::isotropic(Distribution::Beckmann, alpha)
        } else {
            self.microfacets(plugin)?
        };
        let diffuse = self.color(plugin, "diffuse_reflectance", 0.5)?;
        let specular = self.color(plugin, "specular_reflectance", 0.2)?;
        let [matte, shiny] = [diffuse, specular].map(|it| it.factor.max_element().max(1e-6));
        let weight = shiny / (matte + shiny);
        let total = (matte + shiny).min(1.0);
        let fresnel = ConductorFresnel::Index { eta: 0.0.into(), k: 1.0.into() };
        let parts = [
            Bsdf::Diffuse { reflectance: scaled_by(diffuse, total / matte) },
            Bsdf::Conductor {
                fresnel,
                reflectance: scaled_by(specular, total / shiny),
                microfacets,
            },
        ];
        Ok(Bsdf::Blend { weight: weight.into(), parts: parts.into() })
    }

    fn thin_sheet(&mut self, plugin: Plugin) -> Result<Bsdf, String> {
        let color = self.color(plugin, "base_color", 0.5)?;
        let through = self.parameter(plugin, "diff_trans", Usage::Number, 0.0)?;
        let through = (self.mean(through) / 2.0).min(1.0);
        let eta = plugin.number("eta", INDICES)?.unwrap_or(1.5) as f32;
        let (reflectance, transmittance) =
            (scaled_by(color, 1.0 - through), scaled_by(color, through));
        let parts = [
            Bsdf::DiffuseTransmission { reflectance, transmittance },
            Bsdf::ThinDielectric { eta, reflectance: 1.0.into(), transmittance: color },
        ];
        Ok(Bsdf::Blend { weight: self.share(plugin, "spec_trans", 0.0)?, parts: parts.into() })
    }

    fn coating(&mut self, plugin: Plugin) -> Result<Surface, String> {
        let surface = self.inner(plugin)?;
        if !matches!(surface.bsdf, Bsdf::Diffuse { .. } | Bsdf::Conductor { .. }) {
            return Ok(surface);
        }
        let (eta, microfacets) = (relative_index(plugin, "bk7")?, self.microfacets(plugin)?);
        let absorption = self.parameter(plugin, "sigma_a", Usage::Number, 0.0)?;
        let depth = plugin.number("thickness", NOT_NEGATIVE)?.unwrap_or(1.0) as f32;
        let thickness = scaled_by(absorption, depth);
        // It loses the light that the coat reflects back down.
        Ok(surface.map(|base| Bsdf::Coated { eta, microfacets, thickness, max_depth: 3, base }))
    }

    /// Of a number over its texture.
    pub(super) fn mean(&self, parameter: Parameter) -> f32 {
        let Some(texture) = parameter.texture else { return parameter.factor.x };
        let image = &self.baker.images[texture.image as usize];
        let is_srgb = parameter.is_srgb && !is_float(image);
        let linear = |it| if is_srgb { srgb_to_linear(it) } else { it };
        let texels = image.to_rgb32f();
        let sum: f64 = texels.pixels().map(|texel| f64::from(linear(texel[0]))).sum();
        (parameter.factor.x * (sum / texels.pixels().len() as f64) as f32).clamp(0.0, f32::MAX)
    }
}
