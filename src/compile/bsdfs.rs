//! Trees of tagged BSDFs as the kernels read them.

use std::collections::HashMap;

use glam::Vec3;
use rayon::prelude::*;

use super::bits::bit;
use super::space::Space;
use super::textures::Textures;
use crate::kernel::coat_albedo;
use crate::layout::bsdfs::*;
use crate::layout::{self, NONE};
use crate::scene::Scene;
use crate::scene::bsdf::{Bsdf, ConductorFresnel, Distribution, Microfacets};

/// The kernels take a lower alpha for zero.
const SMOOTH_ALPHA: f32 = 1e-3;

pub(super) struct Bsdfs {
    pub nodes: Vec<BsdfNode>,
    /// Blanks stand at the end, so that any node could have the most.
    pub parameters: Vec<BsdfParameter>,
    pub transmittances: Vec<f32>,
    pub features: u64,
    /// For the distribution, index and alpha of each rough coat: its first transmittance, and its
    /// internal reflectance.
    coats: HashMap<[u32; 3], (u32, f32)>,
}

impl Bsdfs {
    pub fn new() -> Self {
        let (nodes, transmittances, features, coats) = Default::default();
        let blank = BsdfParameter { texture: NONE, ..Default::default() };
        let parameters = vec![blank; MOST_BSDF_PARAMETERS as usize];
        Self { nodes, parameters, transmittances, features, coats }
    }

    /// Returns its root.
    pub fn add(
        &mut self,
        bsdf: &mut Bsdf,
        scene: &Scene,
        space: &Space,
        textures: &mut Textures,
    ) -> u32 {
        let mut node = self.node_of(bsdf);
        let (parameters, inner) = bsdf.parts_mut();
        let children =
            Vec::from_iter(inner.into_iter().map(|it| self.add(it, scene, space, textures)));
        node.children = [children.first(), children.last()].map(|it| it.map_or(NONE, |&it| it));
        let end = self.parameters.len() - MOST_BSDF_PARAMETERS as usize;
        node.first_parameter = end as u32;
        let records = parameters.into_iter().map(|parameter| {
            let texture = parameter.texture.as_ref();
            self.features |= bit(texture.is_some(), layout::FEATURE_TEXTURES);
            let factor = match node.kind {
                BSDF_BUMP_MAP => parameter.factor / space.unit_length as f32,
                _ => parameter.factor.max(Vec3::ZERO),
            };
            BsdfParameter {
                factor: factor.into(),
                texture: texture.map_or(NONE, |it| textures.add(scene, parameter.is_srgb, it)),
                has_vertex_colors: parameter.has_vertex_colors.into(),
            }
        });
        let records = Vec::from_iter(records);
        self.parameters.splice(end..end, records);
        // Tangents come from the texture coordinates.
        self.features |= layout::FEATURE_TAGGED_BSDFS
            | bit(node.kind == BSDF_COATED, layout::FEATURE_COATED)
            | bit(node.kind == BSDF_DISNEY, layout::FEATURE_DISNEY)
            | bit(node.kind >= BSDF_BUMP_MAP, layout::FEATURE_BUMPS | layout::FEATURE_TEXTURES)
            | bit(node.flags & BSDF_IS_ANISOTROPIC != 0, layout::FEATURE_TEXTURES);
        self.nodes.push(node);
        self.nodes.len() as u32 - 1
    }

    /// Without its children and parameters.
    fn node_of(&mut self, bsdf: &Bsdf) -> BsdfNode {
        let flagged = |kind, flags| BsdfNode { kind, flags, eta: 1.0, ..Default::default() };
        let faceted = |kind, flags, facets: &Microfacets| {
            let own = bit(facets.is_remapped, BSDF_IS_REMAPPED) | anisotropy_flag(facets);
            BsdfNode { distribution: number_of(facets.distribution), ..flagged(kind, flags | own) }
        };
        match *bsdf {
            Bsdf::Diffuse { .. } => flagged(BSDF_DIFFUSE, 0),
            Bsdf::DiffuseTransmission { .. } => flagged(BSDF_DIFFUSE_TRANSMISSION, 0),
            Bsdf::Conductor { fresnel, ref microfacets, .. } => {
                let is_by_reflectance = matches!(fresnel, ConductorFresnel::Reflectance(_));
                faceted(BSDF_CONDUCTOR, bit(is_by_reflectance, BSDF_IS_BY_REFLECTANCE), microfacets)
            }
            Bsdf::Dielectric { eta, ref microfacets, .. } => {
                BsdfNode { eta, ..faceted(BSDF_DIELECTRIC, 0, microfacets) }
            }
            Bsdf::ThinDielectric { eta, .. } => {
                BsdfNode { eta, ..flagged(BSDF_THIN_DIELECTRIC, 0) }
            }
            Bsdf::Plastic { eta, is_nonlinear, distribution, alpha, .. } => {
                self.with_coat(BsdfNode {
                    eta,
                    alpha: if (eta - 1.0).abs() < 1e-3 { 0.0 } else { alpha },
                    distribution: number_of(distribution),
                    ..flagged(BSDF_PLASTIC, bit(is_nonlinear, BSDF_IS_NONLINEAR))
                })
            }
            Bsdf::Coated { eta, ref microfacets, max_depth, ref base, .. } => {
                let flags = match &**base {
                    Bsdf::Conductor { microfacets, .. } => anisotropy_flag(microfacets),
                    _ => 0,
                };
                let max_depth = max_depth.min(MOST_COAT_DEPTH);
                BsdfNode { eta, max_depth, ..faceted(BSDF_COATED, flags, microfacets) }
            }
            Bsdf::Disney(ref disney) => {
                let flags = bit(disney.anisotropic.factor.x > 0.0, BSDF_IS_ANISOTROPIC);
                // Its glass is always rough, which an index of 1 cannot be.
                let eta = if (disney.eta - 1.0).abs() < 1e-3 { 1.001 } else { disney.eta };
                BsdfNode { eta, ..flagged(BSDF_DISNEY, flags) }
            }
            Bsdf::Blend { .. } => flagged(BSDF_BLEND, 0),
            Bsdf::TwoSided { .. } => flagged(BSDF_TWO_SIDED, 0),
            Bsdf::BumpMap { is_shadowed, .. } => {
                flagged(BSDF_BUMP_MAP, bit(is_shadowed, BSDF_IS_SHADOWED))
            }
            Bsdf::NormalMap { is_shadowed, is_mirrored, .. } => flagged(
                BSDF_NORMAL_MAP,
                bit(is_shadowed, BSDF_IS_SHADOWED) | bit(is_mirrored, BSDF_IS_MIRRORED),
            ),
        }
    }

    /// Adds what follows from a plastic's coat.
    fn with_coat(&mut self, plastic: BsdfNode) -> BsdfNode {
        if plastic.alpha < SMOOTH_ALPHA {
            let internal_reflectance = diffuse_fresnel_reflectance(plastic.eta.recip());
            return BsdfNode { alpha: 0.0, internal_reflectance, ..plastic };
        }
        let key = [plastic.distribution, plastic.eta.to_bits(), plastic.alpha.to_bits()];
        let (first_transmittance, internal_reflectance) =
            *self.coats.entry(key).or_insert_with(|| {
                let from_below = BsdfNode { eta: plastic.eta.recip(), ..plastic };
                let entry = |index: u32| {
                    let cosine = (index as f32 / (PLASTIC_TABLE_SIZE - 1) as f32).max(1e-6);
                    (
                        coat_albedo(&plastic, cosine, false),
                        coat_albedo(&from_below, cosine, true) * cosine,
                    )
                };
                let (table, reflected): (Vec<f32>, Vec<f32>) =
                    (0..PLASTIC_TABLE_SIZE).into_par_iter().map(entry).unzip();
                let first = self.transmittances.len() as u32;
                self.transmittances.extend(table);
                (first, 2.0 * reflected.iter().sum::<f32>() / PLASTIC_TABLE_SIZE as f32)
            });
        BsdfNode {
            first_transmittance,
            internal_reflectance: internal_reflectance.min(0.999),
            ..plastic
        }
    }
}

fn anisotropy_flag(microfacets: &Microfacets) -> u32 {
    bit(microfacets.is_anisotropic(), BSDF_IS_ANISOTROPIC)
}

fn number_of(distribution: Distribution) -> u32 {
    match distribution {
        Distribution::Beckmann => MICROFACETS_BECKMANN,
        Distribution::Ggx => MICROFACETS_GGX,
        Distribution::CorrelatedGgx => MICROFACETS_CORRELATED_GGX,
    }
}

/// The share of diffuse light that a smooth interface reflects. The fits are those of Egan and
/// Hilgeman, 1973, and of d'Eon and Irving, 2011.
fn diffuse_fresnel_reflectance(eta: f32) -> f32 {
    let polynomial = |x: f32, terms: &[f32]| terms.iter().rfold(0.0, |sum, term| sum * x + term);
    let fit = match eta < 1.0 {
        true => polynomial(eta, &[0.0636, 0.6681, 0.7099, -1.4399]) / eta,
        false => {
            polynomial(eta.recip(), &[0.919317, -3.4793, 6.75335, -7.80989, 4.98554, -1.36881])
        }
    };
    fit.clamp(0.0, 0.999)
}
