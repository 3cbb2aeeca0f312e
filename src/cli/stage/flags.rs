//! The flags that decide the pictures and where they go.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, Args, ValueEnum, ValueHint, value_parser};
use glam::{DVec3, Vec3};

use super::values::{self, Env, choice};
use crate::film::{Background, ExrPrecision, PngDepth, ToneMap};
use crate::import::limits;
use crate::scene::Material;
use crate::scene::color::Color;
use crate::scene::material_presets::{preset, preset_names};
use crate::settings::{Filter, ImageSettings, Strategy};
use crate::tile::Tile;

/// Makes a flag that needs no value, yet takes `=false` to override a scene file.
trait Switch {
    fn switch(self) -> Self;
}

impl Switch for Arg {
    fn switch(self) -> Self {
        (self.action(ArgAction::Set).num_args(0..=1).require_equals(true).value_name("BOOL"))
            .default_missing_value("true")
            .hide_possible_values(true)
    }
}

#[derive(Args)]
pub(super) struct Flags {
    #[command(flatten)]
    pub image: ImageFlags,
    #[command(flatten)]
    pub camera: CameraFlags,
    #[command(flatten)]
    pub set: SetFlags,
    #[command(flatten)]
    pub film: FilmFlags,
    #[command(flatten)]
    pub sequence: SequenceFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Image")]
pub(super) struct ImageFlags {
    /// A .png or .jpg for display, or a linear .exr or .pfm. May be repeated. A run of # takes the
    /// frame number [default: the scene's name, as .png in this folder]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Vec<PathBuf>,
    /// Width and height in pixels [default: 1280x720]
    #[arg(long, value_name = "WxH", value_parser = values::size)]
    pub size: Option<[u32; 2]>,
    /// Samples per pixel; four times as many halve the noise
    #[arg(long, value_name = "N", default_value_t = ImageSettings::default().spp)]
    pub spp: u32,
    /// Chooses the noise; the same seed gives the same bits
    #[arg(long, value_name = "N", default_value_t = ImageSettings::default().seed)]
    pub seed: u64,
    /// Scattering events on a path: 0 shows emitters only, 1 is direct light
    #[arg(long, value_name = "N", default_value_t = ImageSettings::default().max_bounces)]
    pub max_bounces: u32,
    /// The pixel filter
    #[arg(long, value_name = "NAME", default_value = "gaussian", ignore_case = true)]
    #[arg(value_parser = choice([("box", Filter::Box), ("gaussian", Filter::Gaussian)]))]
    pub filter: Filter,
    /// Render only these pixels of the frame, counted from its top left corner
    #[arg(long, value_name = "X,Y,W,H", value_parser = values::crop)]
    pub crop: Option<Tile>,
    /// Limit indirect light in a sample, which removes fireflies and loses some light
    #[arg(long, value_name = "RADIANCE", value_parser = values::length)]
    pub clamp: Option<f64>,
    /// What to sample to find light; all three reach the same mean
    #[arg(long, value_name = "NAME", default_value = "both", ignore_case = true)]
    #[arg(value_parser = choice([
        ("both", Strategy::Both),
        ("lights", Strategy::Lights),
        ("materials", Strategy::Materials),
    ]))]
    pub strategy: Strategy,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum ProjectionName {
    Perspective,
    Orthographic,
    Equirectangular,
}

#[derive(Args)]
#[command(next_help_heading = "Camera")]
pub(super) struct CameraFlags {
    /// One of the file's cameras, by name or by number from 0, or `auto` to have one found
    /// [default: the file's first, or else auto]
    #[arg(long, value_name = "NAME")]
    pub camera: Option<String>,
    /// Where the camera is, in the file's coordinates
    #[arg(long, value_name = "X,Y,Z", value_parser = values::point, allow_hyphen_values = true)]
    pub eye: Option<DVec3>,
    /// What the camera looks at
    #[arg(long, value_name = "X,Y,Z", value_parser = values::point, allow_hyphen_values = true)]
    pub target: Option<DVec3>,
    /// Which way is up, for the floor and the environment too; 0,0,1 for Z-up models
    /// [default: 0,1,0]
    #[arg(long, value_name = "X,Y,Z", value_parser = values::direction)]
    #[arg(allow_hyphen_values = true)]
    pub up: Option<DVec3>,
    /// The vertical field of view [default: 40 with --eye]
    #[arg(long, value_name = "DEGREES", value_parser = values::fov)]
    pub fov: Option<f64>,
    /// Equirectangular shows all 360°, and wants a size of 2:1
    #[arg(long, value_name = "NAME", ignore_case = true)]
    pub projection: Option<ProjectionName>,
    /// Use an orthographic camera that covers this much from top to bottom
    #[arg(long, value_name = "LENGTH", value_parser = values::length, conflicts_with = "fov")]
    pub ortho_height: Option<f64>,
    /// The radius of the lens in scene units, for depth of field
    #[arg(long, value_name = "RADIUS", value_parser = values::amount)]
    pub aperture: Option<f64>,
    /// How far away the sharp plane is [default: at the target]
    #[arg(long, value_name = "LENGTH", value_parser = values::length)]
    pub focus_distance: Option<f64>,
    /// Move the view right and up without turning it, in image heights
    #[arg(long, value_name = "X,Y", value_parser = values::pair, allow_hyphen_values = true)]
    pub shift: Option<[f64; 2]>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Light and materials")]
pub(super) struct SetFlags {
    /// Light from all round, and the background: an equirectangular image, a colour, `studio` or
    /// `none` [default: none if the scene has lights, or else studio]
    #[arg(long, value_name = "FILE|R,G,B|none", value_hint = ValueHint::AnyPath)]
    #[arg(value_parser = OsStringValueParser::new().try_map(values::env))]
    pub env: Option<Env>,
    /// Turn the environment counter-clockwise, seen from above
    #[arg(long, value_name = "DEGREES", value_parser = values::number, allow_hyphen_values = true)]
    pub env_rotation: Option<f64>,
    /// Multiply the environment's light
    #[arg(long, value_name = "FACTOR", value_parser = values::amount)]
    pub env_strength: Option<f64>,
    /// Add a sun that stands in this direction, as seen from the scene
    #[arg(long, value_name = "X,Y,Z", value_parser = values::direction)]
    #[arg(allow_hyphen_values = true)]
    pub sun: Option<DVec3>,
    /// The sun's irradiance, as one number or as R,G,B [default: 3]
    #[arg(long, value_name = "R,G,B")]
    pub sun_strength: Option<Color>,
    /// The sun's width; a wider one casts softer shadows [default: 0.53]
    #[arg(long, value_name = "DEGREES", value_parser = values::acute)]
    pub sun_diameter: Option<f64>,
    /// Put a ground under the scene, to catch its shadow
    #[arg(long, switch())]
    pub floor: Option<bool>,
    /// Colour everything but lamps: linear R,G,B from 0 to 1, or sRGB "#rrggbb"
    #[arg(long, alias = "colour", value_name = "COLOR", value_parser = values::reflectance)]
    pub color: Option<Vec3>,
    /// Give everything but lamps this material
    #[arg(long, value_name = "PRESET", ignore_case = true)]
    #[arg(value_parser = choice(preset_names().filter_map(|name| Some((name, preset(name)?)))))]
    pub material: Option<Material>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Layer {
    Albedo,
    Normal,
    Depth,
    Id,
}

#[derive(Args)]
#[command(next_help_heading = "Film")]
pub(super) struct FilmFlags {
    /// Brighten PNG and JPEG; each stop doubles the light
    #[arg(long, value_name = "STOPS", default_value = "0", value_parser = values::stops)]
    #[arg(allow_hyphen_values = true)]
    pub exposure: f64,
    /// How PNG and JPEG show bright light; neutral is Khronos PBR Neutral
    #[arg(long, alias = "tonemap", value_name = "NAME", default_value = "agx", ignore_case = true)]
    #[arg(value_parser = choice([
        ("none", ToneMap::None),
        ("agx", ToneMap::Agx),
        ("neutral", ToneMap::Neutral),
    ]))]
    pub tone_map: ToneMap,
    /// What shows behind the scene: `scene`, `transparent` or a colour; the environment lights it
    /// either way
    #[arg(long, value_name = "WHAT", default_value = "scene")]
    #[arg(value_parser = values::background)]
    pub background: Background,
    /// Bits in each channel of a PNG
    #[arg(long, value_name = "BITS", default_value = "8")]
    #[arg(value_parser = choice([("8", PngDepth::Eight), ("16", PngDepth::Sixteen)]))]
    pub png_depth: PngDepth,
    /// The precision of the numbers in an EXR
    #[arg(long, value_name = "NAME", default_value = "float", ignore_case = true)]
    #[arg(value_parser = choice([("half", ExrPrecision::Half), ("float", ExrPrecision::Float)]))]
    pub exr_precision: ExrPrecision,
    /// Further layers for an EXR, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',', ignore_case = true)]
    pub layers: Vec<Layer>,
    /// Remove noise with Open Image Denoise, which must be installed
    #[arg(long, switch())]
    pub denoise: Option<bool>,
}

#[derive(Args)]
#[command(next_help_heading = "Sequences")]
pub(super) struct SequenceFlags {
    /// Render N frames of one turn about the camera's target
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=limits::FRAMES as i64))]
    pub turntable: Option<u32>,
    /// Render each view of a NeRF transforms.json
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[arg(conflicts_with_all = [
        "turntable", "camera", "eye", "target", "fov", "projection", "ortho_height", "shift",
    ])]
    pub views: Option<PathBuf>,
    /// Describe every frame's camera in a NeRF transforms.json
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "crop")]
    pub write_views: Option<PathBuf>,
    /// Render only frames A to B, both included; the first frame is 0
    #[arg(long, value_name = "A..B", value_parser = values::frames)]
    pub frames: Option<RangeInclusive<u32>>,
}
