//! Emissive triangles, lamps and suns, and the chance that each kind gets a light sample.

use glam::Vec3;
use rayon::prelude::*;

use super::Space;
use super::environment::CompiledSky;
use super::geometry::Geometry;
use super::light_tree::{self, Cluster};
use super::materials::Materials;
use crate::bvh::Triangles;
use crate::layout::{self, Emitter, LIGHT_LAMP, Lamp, LightNode, Sun};
use crate::scene::{Light, Scene};

#[derive(Default)]
pub(super) struct Lights {
    pub nodes: Vec<LightNode>,
    pub emitters: Vec<Emitter>,
    /// The input triangle of each emitter, in rising order.
    pub emitter_ids: Vec<u32>,
    pub lamps: Vec<Lamp>,
    suns: Vec<Sun>,
    pub features: u32,
    /// About the highest radiance that they cause.
    pub brightest: f32,
}

/// `tree_order` holds the input triangle of each compiled one.
pub(super) fn compile(
    scene: &Scene,
    space: &Space,
    materials: &Materials,
    geometry: &Geometry,
    tree_order: &[u32],
) -> Lights {
    let mut lights = Lights::default();
    let mut leaves = Vec::new();
    let material_of = |id: u32| &materials.records[geometry.locate(id).0.material as usize];
    let mut emissive: Vec<(u32, u32)> = (tree_order.par_iter().enumerate())
        .filter(|&(_, &id)| material_of(id).emission != [0.0; 3])
        .map(|(slot, &id)| (id, slot as u32))
        .collect();
    emissive.par_sort_unstable();
    emissive.dedup_by_key(|emitter| emitter.0);
    for (index, &(id, triangle)) in emissive.iter().enumerate() {
        let (corners @ [a, b, c], material) = (geometry.corners(id), material_of(id));
        let (front, radiance) = ((b - a).cross(c - a), Vec3::from(material.emission));
        let is_two_sided = material.flags & layout::MATERIAL_EMITS_BOTH_SIDES != 0;
        let facing = (!is_two_sided).then(|| front.normalize());
        let intensity = mean(radiance) * f64::from(front.length()) / 2.0;
        leaves.push((Cluster::new(corners, facing, intensity), index as u32));
        lights.emitters.push(Emitter { triangle, trail: 0 });
        lights.emitter_ids.push(id);
        lights.brightest = lights.brightest.max(radiance.max_element());
        lights.features |= layout::FEATURE_EMITTERS;
    }
    scene.lights.iter().for_each(|light| lights.add(light, space));
    for (index, lamp) in lights.lamps.iter().enumerate() {
        // The tree takes what faces every way to be seen at a slant. A lamp never is.
        const SLANT: f64 = 0.433;
        let (place, intensity) = ([lamp.position.into(); 3], mean(lamp.intensity.into()) / SLANT);
        leaves.push((Cluster::new(place, None, intensity), index as u32 | LIGHT_LAMP));
    }
    lights.nodes = light_tree::build(&mut leaves, &mut lights.emitters);
    lights
}

fn mean(color: Vec3) -> f64 {
    color.as_dvec3().element_sum() / 3.0
}

impl Lights {
    fn add(&mut self, light: &Light, space: &Space) {
        match *light {
            Light::Point { position, intensity } => {
                let position = space.point(position).into();
                self.add_lamp(
                    Lamp { position, cone_offset: 1.0, ..Default::default() },
                    intensity,
                    space,
                );
            }
            Light::Spot { position, direction, intensity, inner_degrees, outer_degrees } => {
                let [inner, outer] =
                    [inner_degrees, outer_degrees].map(|d| libm::cosf(d.to_radians()));
                let cone_scale = 1.0 / (inner - outer).max(1e-5);
                let lamp = Lamp {
                    position: space.point(position).into(),
                    cone_scale,
                    direction: direction.normalize().into(),
                    cone_offset: -outer * cone_scale,
                    ..Default::default()
                };
                self.add_lamp(lamp, intensity, space);
            }
            Light::Sun { direction, irradiance, diameter_degrees } if mean(irradiance) > 0.0 => {
                // Directions in floats cannot tell a smaller disc from its surroundings.
                const LEAST_CAP_HEIGHT: f32 = 1e-8;
                let sine = libm::sinf(diameter_degrees.to_radians() / 4.0);
                let cap_height =
                    Some(2.0 * sine * sine).filter(|&height| height > LEAST_CAP_HEIGHT);
                let solid_angle = cap_height.map_or(1.0, |height| std::f32::consts::TAU * height);
                self.brightest = self.brightest.max(irradiance.max_element() / solid_angle);
                self.features |= layout::FEATURE_SUNS;
                self.suns.push(Sun {
                    toward: (-direction.normalize()).into(),
                    cap_height: cap_height.unwrap_or(0.0),
                    irradiance: irradiance.into(),
                    chance: 0.0,
                });
            }
            Light::Sun { .. } => {}
        }
    }

    fn add_lamp(&mut self, lamp: Lamp, intensity: Vec3, space: &Space) {
        // In render units. Surfaces closer to a lamp than a sixteenth of this may be clipped.
        const NEAR: f32 = 1.0 / 256.0;
        let intensity = (intensity.as_dvec3() / (space.unit_length * space.unit_length)).as_vec3();
        if mean(intensity) > 0.0 {
            let distance = (Vec3::from(lamp.position).abs().max_element() - 1.0).max(NEAR);
            self.brightest = self.brightest.max(intensity.max_element() / (distance * distance));
            self.features |= layout::FEATURE_LAMPS;
            self.lamps.push(Lamp { intensity: intensity.into(), ..lamp });
        }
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
