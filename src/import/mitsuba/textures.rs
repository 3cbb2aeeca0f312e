//! Colours, spectra and textures as parameters.

use std::sync::Arc;

use glam::{Affine2, Vec2, Vec3};
use image::{DynamicImage, ImageBuffer, Luma};

use super::Importer;
use super::plugin::{ANY, NOT_NEGATIVE, POSITIVE, Plugin};
use super::values::{self, Value};
use crate::import::baking::Grey;
use crate::import::spectra::{Spectrum, black_body};
use crate::scene::bsdf::Parameter;
use crate::scene::{Texture, Wrap, is_float};

const TEXTURES: [&str; 4] = ["bitmap", "checkerboard", "scale", "mesh_attribute"];
const SPECTRA: [&str; 7] =
    ["uniform", "srgb", "d65", "rawconstant", "regular", "irregular", "blackbody"];
const OTHERS: [&str; 5] = ["volume", "gridtexture", "wireframe", "curvature", "vertexcolors"];

/// What a value is for, which decides how it becomes RGB.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Usage {
    /// From 0 to 1.
    Reflectance,
    Unbounded,
    Emission,
    Number,
}

impl Importer<'_> {
    pub(super) fn parameter(
        &mut self,
        plugin: Plugin,
        name: &'static str,
        usage: Usage,
        default: f32,
    ) -> Result<Parameter, String> {
        let Some(property) = plugin.property(name) else { return Ok(default.into()) };
        if let Some(texture) = plugin.object_in(property)? {
            return self.texture(texture, usage);
        }
        let color = match &property.value {
            Value::Number(number) => Vec3::splat(*number as f32),
            Value::Rgb(color) => *color,
            // Mitsuba 3 takes it for an equal-energy light, and 0.6 for a white one.
            Value::Uniform(value) if usage == Usage::Emission && !plugin.is_legacy() => {
                Spectrum::from_pairs(&[0.0, 1.0, 1e4, 1.0])?.emission() * *value
            }
            Value::Uniform(value) => Vec3::splat(*value),
            Value::Sampled(spectrum) => sampled(plugin, spectrum, usage),
            _ => {
                let fault = format!("{name} must be a number, a colour, a spectrum or a texture");
                return Err(plugin.fault_in(property, fault));
            }
        };
        Ok(bounded(plugin, name, color, usage).into())
    }

    /// For what cannot vary over a surface.
    pub(super) fn constant(
        &mut self,
        plugin: Plugin,
        name: &'static str,
        usage: Usage,
        default: f32,
    ) -> Result<Vec3, String> {
        match self.parameter(plugin, name, usage, default)? {
            Parameter { factor, texture: None, has_vertex_colors: false, .. } => Ok(factor),
            _ => Err(plugin.fault(format_args!("its {name} cannot be a texture"))),
        }
    }

    pub(super) fn texture(&mut self, plugin: Plugin, usage: Usage) -> Result<Parameter, String> {
        if let Some(&made) = self.textures.get(&(plugin.index, usage)) {
            return Ok(made);
        } else if !matches!(plugin.tag(), "texture" | "spectrum") {
            return Err(plugin.fault("it stands where a colour or a texture belongs"));
        }
        let made = self.within(plugin, |this| this.new_texture(plugin, usage))?;
        self.textures.insert((plugin.index, usage), made);
        Ok(made)
    }

    fn new_texture(&mut self, plugin: Plugin, usage: Usage) -> Result<Parameter, String> {
        let scale = || plugin.number("scale", NOT_NEGATIVE).map(|it| it.unwrap_or(1.0) as f32);
        // A light's colour within a plugin is relative to white.
        let plain = if usage == Usage::Emission { Usage::Unbounded } else { usage };
        let color = match plugin.kind() {
            "bitmap" => return self.bitmap(plugin, usage),
            "checkerboard" => {
                let even = self.parameter(plugin, "color0", plain, 0.4)?;
                let colors = [even, self.parameter(plugin, "color1", plain, 0.2)?];
                let board = self.baker.checkerboard(colors, to_uv(plugin)?, &self.context.budget);
                return board.map_err(|fault| plugin.fault(fault));
            }
            "scale" => return self.scaled(plugin, plain),
            "mesh_attribute" if plugin.text("name")? == Some("vertex_color") => {
                return Ok(Parameter { has_vertex_colors: true, ..scale()?.into() });
            }
            "vertexcolors" => return Ok(Parameter { has_vertex_colors: true, ..1.0.into() }),
            "uniform" | "rawconstant" => {
                plugin.leave_out(&["wavelength_min", "wavelength_max"]);
                self.constant(plugin, "value", plain, 1.0)?
            }
            "srgb" | "d65" => {
                plugin.ignore(&["unbounded"]);
                let inner = match plugin.child("texture")? {
                    Some(texture) => self.texture(texture, plain)?,
                    None => self.parameter(plugin, "color", plain, 1.0)?,
                };
                return Ok(scaled_by(inner, scale()?));
            }
            "regular" | "irregular" => sampled(plugin, &spectrum(plugin)?, usage),
            "blackbody" => {
                plugin.leave_out(&["wavelength_min", "wavelength_max"]);
                let kelvin = plugin.number("temperature", POSITIVE)?;
                black_body(kelvin.ok_or_else(|| plugin.needs("a temperature"))?)
            }
            kind if kind == "mesh_attribute" || OTHERS.contains(&kind) => {
                plugin.approximate("it is left out, and an even grey stands for it");
                Vec3::splat(0.5)
            }
            _ => return Err(plugin.unknown_kind(&[&TEXTURES, &SPECTRA, &OTHERS])),
        };
        Ok(bounded(plugin, "value", color, usage).into())
    }

    /// Mitsuba 0.6's product of a texture and a constant.
    fn scaled(&mut self, plugin: Plugin, usage: Usage) -> Result<Parameter, String> {
        let inner = match plugin.child("texture")? {
            Some(texture) => self.texture(texture, usage)?,
            None => self.parameter(plugin, "value", usage, 0.5)?,
        };
        let usage = if usage == Usage::Number { usage } else { Usage::Unbounded };
        Ok(scaled_by(inner, self.constant(plugin, "scale", usage, 1.0)?))
    }

    pub(super) fn image(&mut self, plugin: Plugin) -> Result<Arc<DynamicImage>, String> {
        let path = plugin.file(self.context)?;
        let context = &mut *self.context;
        let image = context.images.read([&path], &context.cache.images, &context.budget).remove(0);
        image.map_err(|fault| plugin.fault(format_args!("{}: {fault}", path.display())))
    }

    fn bitmap(&mut self, plugin: Plugin, usage: Usage) -> Result<Parameter, String> {
        plugin.ignore(&["accel", "format", "cache", "max_anisotropy"]);
        let mut image = self.image(plugin)?;
        let channel = plugin.choice("channel", &["r", "g", "b", "a"])?;
        if let Some(channel) = channel.and_then(|name| "rgba".find(name)) {
            image = Arc::new(self.one_channel(&image, channel).map_err(|it| plugin.fault(it))?);
        }
        // In 0.6, -1 stands for sRGB and 0 for the file's own.
        let gamma = plugin.number("gamma", -1.0..=100.0)?.filter(|&gamma| gamma > 0.0);
        let is_raw = plugin.boolean("raw", false)? || gamma.is_some() || channel == Some("a");
        let is_srgb = !is_raw && !is_float(&image);
        let mut bitmap = self.baker.add(image, is_srgb);
        let filter = plugin.choice("filter_type", &["bilinear", "nearest", "trilinear", "ewa"])?;
        let both = wrap(plugin, "wrap_mode")?.unwrap_or_default();
        let wrap = [wrap(plugin, "wrap_mode_u")?, wrap(plugin, "wrap_mode_v")?];
        let (wrap, transform) = (wrap.map(|it| it.unwrap_or(both)), to_uv(plugin)?);
        let nearest = filter == Some("nearest");
        bitmap.texture = bitmap.texture.map(|it| Texture { wrap, transform, nearest, ..it });
        let (baker, budget) = (&mut self.baker, &self.context.budget);
        let linear = match gamma.filter(|&gamma| gamma != 1.0) {
            Some(gamma) => baker.gamma(bitmap, gamma as f32, budget),
            None => Ok(bitmap),
        };
        let made = match usage {
            Usage::Number => linear.and_then(|it| baker.scalar(it, Grey::Luminance, budget)),
            _ => linear,
        };
        made.map_err(|fault| plugin.fault(fault))
    }

    fn one_channel(&self, image: &DynamicImage, channel: usize) -> Result<DynamicImage, String> {
        let (width, height) = (image.width(), image.height());
        self.context
            .budget
            .add_image(28 * u64::from(width) * u64::from(height), [width, height])?;
        if is_float(image) {
            let texels = image.to_rgba32f();
            let grey = |x, y| image::Rgb([texels.get_pixel(x, y)[channel]; 3]);
            return Ok(ImageBuffer::from_fn(width, height, grey).into());
        }
        let texels = image.to_rgba16();
        Ok(ImageBuffer::from_fn(width, height, |x, y| Luma([texels.get_pixel(x, y)[channel]]))
            .into())
    }
}

pub(super) fn scaled_by<T>(parameter: Parameter, scale: T) -> Parameter
where
    Vec3: std::ops::Mul<T, Output = Vec3>,
{
    Parameter { factor: (parameter.factor * scale).clamp(Vec3::MIN, Vec3::MAX), ..parameter }
}

/// Mitsuba 0.6 converts all spectra as lights, so its white surfaces are a little red.
fn sampled(plugin: Plugin, spectrum: &Spectrum, usage: Usage) -> Vec3 {
    match usage == Usage::Emission || plugin.is_legacy() {
        true => spectrum.emission(),
        false => spectrum.reflectance(),
    }
}

fn bounded(plugin: Plugin, name: &str, color: Vec3, usage: Usage) -> Vec3 {
    if name == "opacity" && plugin.is_legacy() && color != Vec3::splat(color.x) {
        plugin.warn("its opacity is taken for a grey");
    }
    let color = if usage == Usage::Number { Vec3::splat(Grey::Average.of(color)) } else { color };
    let most = if usage == Usage::Reflectance { 1.0 } else { crate::import::limits::COORDINATE };
    let bounded = color.max(Vec3::ZERO).min(Vec3::splat(most));
    if !bounded.abs_diff_eq(color, 1e-3) {
        plugin.warn(format_args!("its {name} is cut to the range from 0 to {most}"));
    }
    bounded
}

fn spectrum(plugin: Plugin) -> Result<Spectrum, String> {
    let list = |name| {
        let text = plugin.text(name)?.ok_or_else(|| plugin.needs(name))?;
        values::numbers(text).map_err(|fault| plugin.fault(fault))
    };
    let end = |name| plugin.number(name, POSITIVE)?.ok_or_else(|| plugin.needs(name));
    let values = list("values")?;
    let wavelengths = if plugin.is("regular") {
        let (first, last) = (end("wavelength_min")?, end("wavelength_max")?);
        let step = (last - first) / (values.len() as f64 - 1.0);
        (0..values.len()).map(|index| first + index as f64 * step).collect()
    } else {
        list("wavelengths")?
    };
    if wavelengths.len() != values.len() {
        return Err(plugin.needs("as many values as wavelengths"));
    }
    let pairs = wavelengths.into_iter().zip(values).flat_map(<[f64; 2]>::from);
    Spectrum::from_pairs(&Vec::from_iter(pairs)).map_err(|fault| plugin.fault(fault))
}

fn wrap(plugin: Plugin, name: &'static str) -> Result<Option<Wrap>, String> {
    let mode = plugin.choice(name, &["repeat", "mirror", "clamp", "zero", "one"])?;
    if matches!(mode, Some("zero" | "one")) {
        plugin.warn(format_args!("its {name} is taken for clamp"));
    }
    Ok(mode.map(|mode| match mode {
        "repeat" => Wrap::Repeat,
        "mirror" => Wrap::Mirror,
        _ => Wrap::Clamp,
    }))
}

fn to_uv(plugin: Plugin) -> Result<Affine2, String> {
    if !plugin.is_legacy() || plugin.has("to_uv") {
        let whole = plugin.transform("to_uv")?;
        let [x, y, offset] =
            [whole.x_axis, whole.y_axis, whole.translation].map(|it| it.truncate());
        return Ok(Affine2::from_cols(x.as_vec2(), y.as_vec2(), offset.as_vec2()));
    }
    let get = |name, default| plugin.number(name, ANY).map(|it| it.map_or(default, |it| it as f32));
    let both = get("uvscale", 1.0)?;
    let scale = Vec2::new(get("uscale", both)?, get("vscale", both)?);
    let offset = Vec2::new(get("uoffset", 0.0)?, get("voffset", 0.0)?);
    Ok(Affine2::from_translation(offset) * Affine2::from_scale(scale))
}
