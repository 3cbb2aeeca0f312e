//! Textures, as parameters of materials. A mesh's v is one less pbrt's.

use std::sync::Arc;

use glam::{Affine2, Vec2, Vec3};
use image::{DynamicImage, GenericImageView, ImageBuffer, Pixel, Rgb, Rgb32FImage};

use super::builder::{Builder, undefined};
use super::description::TextureType;
use super::diagnostics::Result;
use super::lexer::Token;
use super::parameters::{FLOAT, Parameters};
use crate::import::baking::{Baker, Grey};
use crate::import::budget::Budget;
use crate::scene::bsdf::Parameter;
use crate::scene::{Texture, Wrap, is_float};

const KINDS: [&str; 13] = [
    "bilerp",
    "checkerboard",
    "constant",
    "directionmix",
    "dots",
    "fbm",
    "imagemap",
    "marble",
    "mix",
    "ptex",
    "scale",
    "windy",
    "wrinkled",
];
/// Between a mesh's coordinates and pbrt's, and between pbrt's and an image's.
const FLIP_V: Affine2 = Affine2::from_cols(Vec2::X, Vec2::NEG_Y, Vec2::Y);

impl<'a> Builder<'a> {
    /// A constant, or a texture by its name.
    pub fn given(
        &mut self,
        of: &Parameters<'a>,
        name: &'static str,
        texture_type: TextureType,
    ) -> Result<Option<Parameter>> {
        let Some(argument) = of.find(name) else { return Ok(None) };
        Ok(Some(match texture_type {
            _ if argument.type_name == "texture" => self.named(argument.string()?, texture_type)?,
            TextureType::Float => of.numbers(name, FLOAT)?.map_or(0.0, |[it]: [f32; 1]| it).into(),
            TextureType::Spectrum => self.unbounded(argument)?.into(),
        }))
    }

    pub fn number(
        &mut self,
        of: &Parameters<'a>,
        name: &'static str,
        default: f32,
    ) -> Result<Parameter> {
        Ok(self.given(of, name, TextureType::Float)?.unwrap_or(default.into()))
    }

    /// Does arithmetic on textures for a directive.
    pub fn bake<T>(
        &mut self,
        of: &Parameters,
        bake: impl FnOnce(&mut Baker, &Budget) -> std::result::Result<T, String>,
    ) -> Result<T> {
        let baked = bake(&mut self.baker, &self.context.budget).map_err(|it| of.fault(it))?;
        if std::mem::take(&mut self.baker.is_approximate) {
            of.warn("textures of different scales are approximated by one image");
        }
        Ok(baked)
    }

    /// From 0 to 1.
    pub fn clamped(&mut self, of: &Parameters, value: Parameter) -> Result<Parameter> {
        let image = value.texture.map(|it| &self.baker.images[it.image as usize]);
        let floats = image.and_then(|it| it.as_flat_samples_f32());
        let peak = floats.map_or(1.0, |it| it.samples.iter().copied().fold(0.0, f32::max));
        if value.factor.min_element() >= 0.0 && value.factor.max_element() * peak <= 1.0 {
            return Ok(value);
        }
        let clamp = |[it]: [Vec3; 1]| it.clamp(Vec3::ZERO, Vec3::ONE);
        self.bake(of, |baker, budget| baker.combine([value], clamp, budget))
    }

    fn named(&mut self, name: Token<'a>, wanted: TextureType) -> Result<Parameter> {
        let textures = &self.description.textures;
        let mut keys = [wanted, TextureType::Float].into_iter().map(|it| (it, name.text));
        let Some((&key, entity)) = keys.find_map(|key| textures.get_key_value(&key)) else {
            let known = textures.keys().filter(|key| key.0 == wanted).map(|key| key.1);
            let thing = if wanted == TextureType::Float { "float texture" } else { "texture" };
            return Err(name.location.fault(undefined(thing, name.text, known)));
        };
        if let Some(&texture) = self.textures.get(&key) {
            return Ok(texture);
        }
        let parameters = self.parameters(entity);
        let texture =
            self.nested(name.location, "textures", |it| it.texture(&parameters, key.0))?;
        if !texture.factor.is_finite() {
            return Err(parameters.fault("this texture's values grow out of range"));
        }
        parameters.finish()?;
        self.textures.insert(key, texture);
        Ok(texture)
    }

    fn texture(&mut self, of: &Parameters<'a>, texture_type: TextureType) -> Result<Parameter> {
        let mut input = |name, default: f32| -> Result<Parameter> {
            Ok(self.given(of, name, texture_type)?.unwrap_or(default.into()))
        };
        let kind = of.entity.kind;
        let (pair, share) = match kind {
            "constant" => return input("value", 1.0),
            "imagemap" => return self.image_map(of, texture_type),
            "scale" => {
                let factors = [input("tex", 1.0)?, self.number(of, "scale", 1.0)?];
                return self.bake(of, |baker, budget| baker.product(factors, budget));
            }
            "mix" => {
                let pair = [input("tex1", 0.0)?, input("tex2", 1.0)?];
                let amount = self.number(of, "amount", 0.5)?;
                return self.bake(of, |baker, budget| baker.mix(pair, amount, budget));
            }
            "bilerp" => {
                let rows = [
                    [input("v00", 0.0)?, input("v10", 0.0)?],
                    [input("v01", 1.0)?, input("v11", 1.0)?],
                ];
                return self.bilinear(of, rows);
            }
            "checkerboard" => {
                let pair = [input("tex1", 1.0)?, input("tex2", 0.0)?];
                if of.integer("dimension", 2)? == 2 {
                    let cells = Affine2::from_scale(Vec2::splat(0.5)) * mapping(of)?;
                    return self.bake(of, |baker, budget| baker.checkerboard(pair, cells, budget));
                }
                (pair, 0.5)
            }
            // Half of the cells have a dot, whose radius is 0.35.
            "dots" => ([input("outside", 0.0)?, input("inside", 1.0)?], 0.19),
            "directionmix" => ([input("tex1", 0.0)?, input("tex2", 1.0)?], 0.5),
            "fbm" | "windy" => ([0.0.into(); 2], 0.0),
            "wrinkled" | "marble" | "ptex" => ([0.5.into(); 2], 0.0),
            _ => return Err(of.unknown_kind("texture", &KINDS)),
        };
        let dimensions = if kind == "checkerboard" { "3D " } else { "" };
        of.warn(format!("left out the pattern of the {dimensions}texture {kind:?}"));
        of.accept_all();
        self.bake(of, |baker, budget| baker.mix(pair, share.into(), budget))
    }

    /// Its corners by rows of equal v.
    fn bilinear(&mut self, of: &Parameters, rows: [[Parameter; 2]; 2]) -> Result<Parameter> {
        if rows.as_flattened().iter().any(|corner| corner.texture.is_some()) {
            return Err(of.fault("the corners of a \"bilerp\" texture are constants"));
        }
        let corner = |x: u32, y: u32| Rgb(rows[y as usize][x as usize].factor.into());
        let texture = self.baker.add(Arc::new(Rgb32FImage::from_fn(2, 2, corner).into()), false);
        let to_centres = Affine2::from_cols_array(&[0.5, 0.0, 0.0, 0.5, 0.25, 0.25]);
        Ok(placed(texture, to_centres * mapping(of)?, Wrap::Clamp))
    }

    fn image_map(&mut self, of: &Parameters, texture_type: TextureType) -> Result<Parameter> {
        let name = of.string("filename")?.ok_or_else(|| of.fault("it needs a \"filename\""))?;
        let mut image = self.image(name)?;
        let mut transform = FLIP_V * mapping(of)?;
        let (width, height) = image.dimensions();
        let reserve = || {
            let bytes = 12 * u64::from(width) * u64::from(height);
            self.context.budget.add_image(bytes, [width, height]).map_err(|it| of.fault(it))
        };
        if texture_type == TextureType::Float
            && let Some(alpha) = alpha_channel(&image)
        {
            reserve()?;
            image = alpha.into();
        }
        let wrap = match of.choice("wrap", &["repeat", "clamp", "black", "octahedralsphere"])? {
            "repeat" => Wrap::Repeat,
            "black" => {
                reserve()?;
                let size = Vec2::new(width as f32, height as f32);
                let inset = Affine2::from_scale_angle_translation(size, 0.0, Vec2::ONE);
                transform = Affine2::from_scale((size + 2.0).recip()) * inset * transform;
                image = with_black_border(&image).into();
                Wrap::Clamp
            }
            _ => Wrap::Clamp,
        };
        let filters = ["bilinear", "point", "trilinear", "ewa", "EWA"];
        let nearest = of.choice("filter", &filters)? == "point";
        of.accept(&["maxanisotropy"]);
        let encoding = of.string("encoding")?.map_or("sRGB", Token::word);
        let gamma = encoding.strip_prefix("gamma ").and_then(|it| it.trim().parse::<f32>().ok());
        let gamma = gamma.filter(|it| (0.01..=100.0).contains(it));
        if gamma.is_none() && !["sRGB", "linear"].contains(&encoding) {
            return Err(of.fault("an encoding is \"sRGB\", \"linear\" or like \"gamma 2.2\""));
        }
        let gamma = gamma.filter(|_| !is_float(&image));
        let (scale, is_inverted) = (of.float("scale", 1.0)? as f32, of.boolean("invert", false)?);
        self.bake(of, |baker, budget| {
            let mut value = placed(baker.add(image, encoding == "sRGB"), transform, wrap);
            value.texture.iter_mut().for_each(|texture| texture.nearest = nearest);
            if let Some(gamma) = gamma {
                value = baker.gamma(value, gamma, budget)?;
            }
            if texture_type == TextureType::Float {
                value = baker.scalar(value, Grey::Average, budget)?;
            }
            value.factor *= scale;
            if is_inverted { baker.invert(value, budget) } else { Ok(value) }
        })
    }
}

/// From a mesh's coordinates to pbrt's s and t.
fn mapping(of: &Parameters) -> Result<Affine2> {
    let kind = of.choice("mapping", &["uv", "spherical", "cylindrical", "planar"])?;
    if kind != "uv" {
        of.warn(format!("the mapping {kind:?} is replaced by the shape's own coordinates"));
        of.accept(&["uscale", "vscale", "udelta", "vdelta", "v1", "v2"]);
        return Ok(FLIP_V);
    }
    let (u, v) = (of.float("uscale", 1.0)?, of.float("vscale", 1.0)?);
    let columns = [u, 0.0, 0.0, v, of.float("udelta", 0.0)?, of.float("vdelta", 0.0)?];
    Ok(Affine2::from_cols_array(&columns.map(|it| it as f32)) * FLIP_V)
}

pub(super) fn placed(value: Parameter, transform: Affine2, wrap: Wrap) -> Parameter {
    let texture = value.texture.map(|it| Texture { transform, wrap: [wrap; 2], ..it });
    Parameter { texture, ..value }
}

/// As a grey image, unless all is opaque. pbrt reads it where it wants a number.
fn alpha_channel(image: &DynamicImage) -> Option<DynamicImage> {
    if crate::import::images::alpha_channel(image) == 0 {
        return None;
    }
    let (width, height) = image.dimensions();
    Some(match image.as_rgba32f() {
        Some(floats) => {
            Rgb32FImage::from_fn(width, height, |x, y| Rgb([floats.get_pixel(x, y)[3]; 3])).into()
        }
        None => image::GrayImage::from_fn(width, height, |x, y| [image.get_pixel(x, y)[3]].into())
            .into(),
    })
}

fn with_black_border(image: &DynamicImage) -> DynamicImage {
    fn framed<P: Pixel>(
        image: &ImageBuffer<P, Vec<P::Subpixel>>,
    ) -> ImageBuffer<P, Vec<P::Subpixel>> {
        let mut framed = ImageBuffer::new(image.width() + 2, image.height() + 2);
        image::imageops::replace(&mut framed, image, 1, 1);
        framed
    }
    match image.color() {
        _ if is_float(image) => framed(&image.to_rgb32f()).into(),
        color if color.bytes_per_pixel() == color.channel_count() => {
            framed(&image.to_rgb8()).into()
        }
        _ => framed(&image.to_rgb16()).into(),
    }
}
