//! Emissive triangles, lamps and suns, and the chance that each kind gets a light sample.

use glam::Vec3;

use super::emission::{mean, mean_radiances};
use super::environment::CompiledSky;
use super::light_tree::{self, Cluster};
use super::materials::Materials;
use super::prototypes::Geometry;
use super::space::Space;
use crate::bvh::Triangles;
use crate::layout::{self, LIGHT_LAMP, Lamp, LightNode, Sun, Words};
use crate::scene::{Falloff, Light};

#[derive(Default)]
pub(super) struct Lights {
    pub nodes: Vec<LightNode>,
    pub emitter_bit_trails: Vec<u32>,
    pub lamps: Vec<Lamp>,
    suns: Vec<Sun>,
    pub features: u64,
    /// For each light, about the highest radiance that it causes.
    pub peaks: Vec<f32>,
}

/// `emitters` are those of [`Geometry::emitters`].
pub(super) fn compile(
    others: &[Light],
    space: &Space,
    materials: &Materials,
    texels: &[Words],
    geometry: &Geometry,
    emitters: &[u32],
) -> Lights {
    let mut lights = Lights { emitter_bit_trails: vec![0; emitters.len()], ..Default::default() };
    let (mut leaves, radiances) =
        (Vec::new(), mean_radiances(materials, texels, geometry, emitters));
    for (index, &id) in emitters.iter().enumerate() {
        let material = geometry.mesh_of(id).material & layout::MATERIAL_INDEX_MASK;
        lights.peaks.push(materials.peak_emissions[material as usize]);
        let (corners @ [a, b, c], material) =
            (geometry.corners(id), &materials.records[material as usize]);
        let front = (b - a).cross(c - a);
        let is_two_sided = material.flags & layout::MATERIAL_EMITS_BOTH_SIDES != 0;
        let facing = (!is_two_sided).then(|| front.normalize());
        let intensity = radiances[index] * f64::from(front.length()) / 2.0;
        leaves.push((Cluster::new(corners, facing, intensity), index as u32));
        lights.features |= layout::FEATURE_EMITTERS;
    }
    others.iter().for_each(|light| lights.add(light, space));
    for (index, lamp) in lights.lamps.iter().enumerate() {
        // The light tree gives an omnidirectional leaf this cosine, which a lamp does not have.
        const SLANT: f64 = 0.433;
        let (place, intensity) = ([lamp.position.into(); 3], mean(lamp.intensity.into()) / SLANT);
        leaves.push((Cluster::new(place, None, intensity), index as u32 | LIGHT_LAMP));
    }
    lights.nodes = light_tree::build(&mut leaves, &mut lights.emitter_bit_trails);
    lights
}

impl Lights {
    fn add(&mut self, light: &Light, space: &Space) {
        match *light {
            Light::Point { position, intensity, range } => {
                let position = space.point(position).into();
                self.add_lamp(
                    Lamp { position, cone_offset: 1.0, ..Default::default() },
                    intensity,
                    range,
                    space,
                );
            }
            Light::Spot {
                position,
                direction,
                intensity,
                range,
                inner_degrees,
                outer_degrees,
                falloff,
            } => {
                let (falloff, measure): (_, fn(f32) -> f32) = match falloff {
                    Falloff::Squared => (layout::FALLOFF_SQUARED, libm::cosf),
                    Falloff::LinearInAngle => (layout::FALLOFF_LINEAR_IN_ANGLE, |angle| -angle),
                    Falloff::Linear => (layout::FALLOFF_LINEAR, libm::cosf),
                    Falloff::Smoothstep => (layout::FALLOFF_SMOOTHSTEP, libm::cosf),
                };
                let [inner, outer] =
                    [inner_degrees, outer_degrees].map(|d| measure(d.to_radians()));
                let cone_scale = 1.0 / (inner - outer).max(1e-5);
                let lamp = Lamp {
                    position: space.point(position).into(),
                    cone_scale,
                    direction: direction.normalize().into(),
                    cone_offset: -outer * cone_scale,
                    falloff,
                    ..Default::default()
                };
                self.add_lamp(lamp, intensity, range, space);
            }
            Light::Sun { direction, irradiance, diameter_degrees } if mean(irradiance) > 0.0 => {
                // Directions in floats cannot tell a smaller disc from its surroundings.
                const LEAST_ONE_MINUS_COS: f32 = 1e-8;
                let sine = libm::sinf(diameter_degrees.to_radians() / 4.0);
                let one_minus_cos_radius =
                    Some(2.0 * sine * sine).filter(|&height| height > LEAST_ONE_MINUS_COS);
                let solid_angle =
                    one_minus_cos_radius.map_or(1.0, |height| std::f32::consts::TAU * height);
                self.peaks.push(irradiance.max_element() / solid_angle);
                self.features |= layout::FEATURE_SUNS;
                self.suns.push(Sun {
                    toward: (-direction.normalize()).into(),
                    one_minus_cos_radius: one_minus_cos_radius.unwrap_or(0.0),
                    irradiance: irradiance.into(),
                    chance: 0.0,
                });
            }
            Light::Sun { .. } => {}
        }
    }

    fn add_lamp(&mut self, lamp: Lamp, intensity: Vec3, range: Option<f64>, space: &Space) {
        // A guess at the distance to the nearest surface, in render units.
        const NEAR: f32 = 1.0 / 256.0;
        let intensity = (intensity.as_dvec3() / (space.unit_length * space.unit_length)).as_vec3();
        if mean(intensity) > 0.0 {
            let distance = (Vec3::from(lamp.position).abs().max_element() - 1.0).max(NEAR);
            self.peaks.push(intensity.max_element() / (distance * distance));
            self.features |= layout::FEATURE_LAMPS;
            let inverse_range = range.map_or(0.0, |range| (space.unit_length / range).min(1e15));
            let inverse_range_squared = (inverse_range * inverse_range) as f32;
            self.lamps.push(Lamp { intensity: intensity.into(), inverse_range_squared, ..lamp });
        }
    }

    /// The lowest and the highest of the lights' peaks; zeros if there is no light.
    pub fn range(&self, sky: &CompiledSky) -> [f32; 2] {
        let peaks = self.peaks.iter().chain([&sky.brightest]).filter(|&&peak| peak > 0.0);
        let peaks = peaks.map(|peak| peak.min(f32::MAX));
        [f32::min, f32::max].map(|choose| peaks.clone().reduce(choose).unwrap_or(0.0))
    }

    /// The light tree's chance, and the suns and the environment with theirs. How much distant
    /// light gets into a scene is unknown, so it has half of the samples.
    pub fn share_samples(&self, sky: &CompiledSky) -> (f32, Vec<Sun>, layout::Environment) {
        let weight = |sun: &Sun| mean(sun.irradiance.into());
        let distant = self.suns.iter().map(weight).sum::<f64>() + f64::from(sky.irradiance);
        let tree_chance = match (self.nodes.is_empty(), distant > 0.0) {
            (true, _) => 0.0,
            (false, true) => 0.5,
            (false, false) => 1.0,
        };
        let chance =
            |weight: f64| (1.0 - tree_chance) * (weight / distant.max(f64::MIN_POSITIVE)) as f32;
        let suns =
            self.suns.iter().map(|sun| Sun { chance: chance(weight(sun)), ..*sun }).collect();
        (
            tree_chance,
            suns,
            layout::Environment { chance: chance(sky.irradiance.into()), ..sky.environment },
        )
    }
}
