//! The typed description of a render. Flags, a scene file's `[render]` table and the library's
//! setters each fill one in.

mod input;
mod keys;
mod render_table;
#[cfg(test)]
mod tests;
mod types;
mod values;

use crate::error::{Error, Result};
use crate::film::FilmSettings;
use crate::settings::{ImageSettings, Layers};
pub(crate) use input::Input;
pub(crate) use keys::{KEYS, Key, RenderSpec};
pub use types::{Environment, Layer, Projection};
pub(crate) use values::Syntax;

impl RenderSpec {
    /// Refuses values that are out of range, and keys that contradict each other.
    pub fn check(&self) -> Result<()> {
        let given = || KEYS.iter().filter(|key| key.is_set(self));
        for key in given() {
            key.check(self).map_err(|fault| Error::Input(format!("--{}: {fault}", key.flag())))?;
            if let Some(other) = given().find(|other| key.conflicts_with(other)) {
                let fault = format!("--{} cannot be used with --{}", key.flag(), other.flag());
                return Err(Error::Input(fault));
            }
        }
        let is_not = |wanted| self.projection.is_some_and(|given| given != wanted);
        let fault = if self.eye.is_some() && self.eye == self.target {
            "--eye and --target are the same point"
        } else if self.ortho_height.is_some() && is_not(Projection::Orthographic) {
            "--ortho-height needs the orthographic projection"
        } else if self.fov.is_some() && self.projection == Some(Projection::Equirectangular) {
            "an equirectangular camera sees all round; leave out --fov"
        } else {
            return Ok(());
        };
        Err(Error::Input(fault.into()))
    }

    pub fn film_settings(&self) -> FilmSettings {
        FilmSettings {
            exposure_stops: self.exposure.unwrap_or(0.0) as f32,
            tone_map: self.tone_map.unwrap_or_default(),
            background: self.background.unwrap_or_default(),
            png_depth: self.png_depth.unwrap_or_default(),
            exr_precision: self.exr_precision.unwrap_or_default(),
            denoise: self.denoise == Some(true),
        }
    }

    pub fn image_settings(&self) -> ImageSettings {
        let (default, film) = (ImageSettings::default(), self.film_settings());
        let wants = |layer| self.layers.iter().flatten().any(|&given| given == layer);
        ImageSettings {
            size: self.size.unwrap_or(default.size),
            crop: self.crop,
            spp: self.spp.unwrap_or(default.spp),
            seed: self.seed.unwrap_or(default.seed),
            max_bounces: self.max_bounces.unwrap_or(default.max_bounces),
            filter: self.filter.unwrap_or(default.filter),
            strategy: self.strategy.unwrap_or(default.strategy),
            clamp: self.clamp.map(|clamp| clamp as f32),
            layers: Layers {
                alpha: film.needs_alpha(),
                albedo: wants(Layer::Albedo) || film.denoise,
                normal: wants(Layer::Normal) || film.denoise,
                depth: wants(Layer::Depth),
                object_id: wants(Layer::Id),
            },
        }
    }

    /// From words like `spp=4 floor=true`.
    #[cfg(test)]
    pub fn of(words: &str) -> Self {
        let mut spec = Self::default();
        for (name, value) in words.split_whitespace().map(|word| word.split_once('=').unwrap()) {
            Key::named(name).unwrap().set(&mut spec, Input::Words(&[value.as_ref()])).unwrap();
        }
        spec
    }
}
