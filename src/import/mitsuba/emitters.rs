//! The emitters that belong to no shape, as lights and the environment.

use glam::{DMat3, DVec3, Mat3, Vec3};
use image::Rgb32FImage;
use rayon::prelude::*;

use super::Importer;
use super::plugin::{NOT_NEGATIVE, Plugin};
use super::textures::Usage;
use crate::import::compose;
use crate::scene::color::srgb_to_linear;
use crate::scene::{Environment, Falloff, Light, Sky, is_float};

const EMITTERS: [&str; 9] =
    ["area", "point", "spot", "directional", "constant", "envmap", "sunsky", "sun", "sky"];
const LEFT_OUT: [&str; 4] = ["projector", "collimated", "directionalarea", "timed_sunsky"];

impl Importer<'_> {
    pub(super) fn add_emitter(&mut self, plugin: Plugin) -> Result<(), String> {
        // It counts on the shape that refers to it.
        if plugin.is("area") && plugin.id().is_some() {
            return Ok(());
        }
        plugin.ignore(&["sampling_weight"]);
        plugin.child("medium")?;
        let light = match plugin.kind() {
            "area" => return Err(plugin.needs("a shape around it")),
            "point" => {
                let position = point_or_transform(plugin, "position")?;
                let position = position.unwrap_or(plugin.transform("to_world")?.translation);
                let intensity = self.constant(plugin, "intensity", Usage::Emission, 1.0)?;
                Light::Point { position, intensity, range: None }
            }
            "spot" => self.spot(plugin)?,
            "directional" => self.directional(plugin)?,
            "constant" => {
                plugin.ignore(&["to_world"]);
                let radiance = self.constant(plugin, "radiance", Usage::Emission, 1.0)?;
                return self.set_environment(plugin, Environment::new(Sky::Constant(radiance)));
            }
            "envmap" => return self.add_environment_map(plugin),
            "sunsky" | "sun" | "sky" => return self.add_sun_and_sky(plugin),
            kind if LEFT_OUT.contains(&kind) => {
                plugin.approximate("it is left out");
                return Ok(());
            }
            _ => return Err(plugin.unknown_kind(&[&EMITTERS, &LEFT_OUT])),
        };
        self.scene.lights.push(light);
        Ok(())
    }

    fn directional(&mut self, plugin: Plugin) -> Result<Light, String> {
        if (plugin.transform("to_world")?.z_axis.length() - 1.0).abs() > 1e-2 {
            plugin.warn("left out the scale of its to_world, by which Mitsuba 3 brightens it");
        }
        Ok(Light::Sun {
            direction: direction(plugin, point_or_transform(plugin, "direction")?)?,
            irradiance: self.constant(plugin, "irradiance", Usage::Emission, 1.0)?,
            diameter_degrees: 0.0,
        })
    }

    fn spot(&mut self, plugin: Plugin) -> Result<Light, String> {
        plugin.leave_out(&["texture"]);
        let to_world = plugin.transform("to_world")?;
        if compose::is_stretching(to_world) {
            plugin.warn("its cone is round, though its to_world stretches it");
        }
        let outer = plugin.number("cutoff_angle", 0.0..=180.0)?.unwrap_or(20.0);
        let inner = plugin.number("beam_width", 0.0..=outer)?.unwrap_or(0.75 * outer);
        Ok(Light::Spot {
            position: to_world.translation,
            direction: direction(plugin, None)?,
            intensity: self.constant(plugin, "intensity", Usage::Emission, 1.0)?,
            range: None,
            inner_degrees: inner as f32,
            outer_degrees: outer as f32,
            falloff: Falloff::LinearInAngle,
        })
    }

    pub(super) fn set_environment(
        &mut self,
        plugin: Plugin,
        new: Environment,
    ) -> Result<(), String> {
        match self.scene.environment.replace(new) {
            Some(_) => Err(plugin.fault("a scene can have only one environment")),
            None => Ok(()),
        }
    }

    fn add_environment_map(&mut self, plugin: Plugin) -> Result<(), String> {
        plugin.ignore(&["mis_compensation", "cache"]);
        let image = self.image(plugin)?;
        let gamma = plugin.number("gamma", -1.0..=100.0)?.filter(|&gamma| gamma > 0.0);
        let size = [image.width(), rows_between_poles(image.height())];
        let bytes = 12 * u64::from(size[0]) * u64::from(size[1] + image.height());
        self.context.budget.add_image(bytes, size).map_err(|fault| plugin.fault(fault))?;
        let mut map = image.to_rgb32f();
        if let Some(gamma) = gamma {
            map.par_iter_mut().for_each(|value| *value = libm::powf(*value, gamma as f32));
        } else if !is_float(&image) {
            map.par_iter_mut().for_each(|value| *value = srgb_to_linear(*value));
        }
        // Mitsuba 0.6 lays the rows out as we do.
        let map = if plugin.is_legacy() { map } else { off_the_poles(&map) };
        let environment = Environment {
            strength: plugin.number("scale", NOT_NEGATIVE)?.unwrap_or(1.0) as f32,
            orientation: Some(orientation(plugin)?),
            ..Environment::new(Sky::Map(map))
        };
        self.set_environment(plugin, environment)
    }
}

/// The vector of this name, which takes the place of `to_world`.
fn point_or_transform(plugin: Plugin, name: &'static str) -> Result<Option<DVec3>, String> {
    match plugin.vector(name)? {
        Some(_) if plugin.has("to_world") => {
            Err(plugin.fault(format_args!("give either {name} or to_world")))
        }
        vector => Ok(vector),
    }
}

fn direction(plugin: Plugin, given: Option<DVec3>) -> Result<Vec3, String> {
    let direction = given.unwrap_or(plugin.transform("to_world")?.z_axis).try_normalize();
    direction.map(DVec3::as_vec3).ok_or_else(|| plugin.needs("a direction"))
}

/// Its `to_world` without any scale.
pub(super) fn orientation(plugin: Plugin) -> Result<Mat3, String> {
    let matrix = plugin.transform("to_world")?.matrix3;
    let y = matrix.y_axis.try_normalize();
    let axes = y.and_then(|y| Some((matrix.x_axis.reject_from_normalized(y).try_normalize()?, y)));
    let (x, y) = axes.ok_or_else(|| plugin.fault("its to_world flattens it"))?;
    let z = x.cross(y) * if matrix.determinant() < 0.0 { -1.0 } else { 1.0 };
    let rotation = DMat3::from_cols(x, y, z);
    if !rotation.abs_diff_eq(matrix / matrix.y_axis.length(), 1e-2) {
        plugin.warn("left out the stretch and shear of its to_world");
    }
    Ok(rotation.as_mat3())
}

/// Several for each gap between the rows of a small map, which would otherwise blur visibly.
fn rows_between_poles(rows: u32) -> u32 {
    let gaps = rows.saturating_sub(1).max(1);
    gaps * (2048 / gaps).max(if gaps < 2048 { 2 } else { 1 })
}

/// Mitsuba's first and last rows lie on the poles, and ours half a row from them.
fn off_the_poles(map: &Rgb32FImage) -> Rgb32FImage {
    let (width, last) = (3 * map.width() as usize, map.height() as usize - 1);
    let rows = rows_between_poles(map.height());
    let mut moved = Rgb32FImage::new(map.width(), rows);
    moved.par_chunks_mut(width).enumerate().for_each(|(y, row)| {
        let place = (y as f64 + 0.5) / f64::from(rows) * last as f64;
        let source = |y: usize| &map.as_raw()[y.min(last) * width..][..width];
        let (above, below) = (source(place as usize), source(place as usize + 1));
        let share = place.fract() as f32;
        for (value, (above, below)) in row.iter_mut().zip(above.iter().zip(below)) {
            *value = above * (1.0 - share) + below * share;
        }
    });
    let rows_per_gap = rows as usize / last.max(1);
    if rows_per_gap > 1 {
        restore_bends(map, &mut moved, rows_per_gap);
    }
    moved
}

/// Each inner row of `map` falls between two of `moved`, whose interpolation cuts the corner there.
/// This gives those two the light that was lost or gained, without taking either under zero.
fn restore_bends(map: &Rgb32FImage, moved: &mut [f32], rows_per_gap: usize) {
    let width = 3 * map.width() as usize;
    let rows = Vec::from_iter(map.chunks(width));
    for (knot, near) in (1..).zip(rows.windows(3)) {
        let (upper, lower) = moved[(knot * rows_per_gap - 1) * width..].split_at_mut(width);
        for (at, (upper, lower)) in upper.iter_mut().zip(lower).enumerate() {
            let bend = near[0][at] - 2.0 * near[1][at] + near[2][at];
            let excess = bend / (8 * rows_per_gap) as f32;
            let of_upper = (excess / 2.0).max(excess - *lower).min(*upper);
            *upper -= of_upper;
            *lower = (*lower - (excess - of_upper)).max(0.0);
        }
    }
}

#[test]
fn row_of_a_map_keeps_its_light_and_its_place_between_the_poles() {
    let map = Rgb32FImage::from_fn(1, 1025, |_, y| [f32::from(y == 100); 3].into());
    let reds = Vec::from_iter(off_the_poles(&map).pixels().map(|texel| texel[0]));
    assert_eq!(reds[197..203], [0.0, 0.1875, 0.8125, 0.8125, 0.1875, 0.0]);
    assert_eq!(reds.iter().sum::<f32>(), 2.0);
}
