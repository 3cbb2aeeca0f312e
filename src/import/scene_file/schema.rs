//! The tables and keys of a scene file.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::values::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    /// Checked before the rest.
    #[serde(rename = "version")]
    _version: Option<u32>,
    pub up: Option<Direction>,
    #[serde(default)]
    pub render: BTreeMap<Spanned<String>, toml::Value>,
    #[serde(default)]
    pub mesh: Vec<Mesh>,
    #[serde(default)]
    pub material: BTreeMap<Spanned<String>, Material>,
    #[serde(default)]
    pub light: Lights,
    pub environment: Option<Spanned<Environment>>,
    pub camera: Option<Spanned<Camera>>,
    #[serde(default)]
    pub cameras: BTreeMap<String, Spanned<Camera>>,
    #[serde(default)]
    pub key_frame: Vec<Spanned<Camera>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mesh {
    pub file: Spanned<String>,
    /// A CSV file with a row for each copy.
    pub instances: Option<Spanned<String>>,
    pub scale: Option<Scale>,
    /// Degrees about X, then Y, then Z.
    pub rotate: Option<Point>,
    pub translate: Option<Point>,
    pub material: Option<Spanned<String>>,
    /// From the name of a material in `file` to its replacement.
    #[serde(default)]
    pub materials: BTreeMap<Spanned<String>, Spanned<String>>,
    pub color: Option<Reflectance>,
    #[serde(default)]
    pub key_frame: Vec<Spanned<MeshKey>>,
    // As the flags of these names, for this file alone.
    pub color_by: Option<String>,
    pub colormap: Option<Spanned<String>>,
    pub range: Option<Range>,
    pub log_scale: Option<bool>,
    pub nan_color: Option<Reflectance>,
    pub radius: Option<RadiusKey>,
    pub iso: Option<Finite>,
    pub iso_by: Option<String>,
    pub variant: Option<String>,
    pub density: Option<Factor>,
    pub opacity: Option<Opacity>,
    pub emission: Option<NonNegative>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MeshKey {
    pub frame: Frame,
    pub scale: Option<KeyedScale>,
    pub rotate: Option<Point>,
    pub translate: Option<Point>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Material {
    pub preset: Option<Spanned<String>>,
    pub color: Option<Reflectance>,
    pub alpha: Option<UnitInterval>,
    pub metallic: Option<UnitInterval>,
    pub roughness: Option<UnitInterval>,
    pub specular: Option<UnitInterval>,
    pub ior: Option<Ior>,
    pub transmission: Option<UnitInterval>,
    pub thin: Option<bool>,
    pub shadow_catcher: Option<bool>,
    pub absorption: Option<UnboundedColor>,
    pub clearcoat: Option<UnitInterval>,
    pub clearcoat_roughness: Option<UnitInterval>,
    pub emission: Option<UnboundedColor>,
    pub color_texture: Option<Spanned<String>>,
    pub alpha_texture: Option<Spanned<String>>,
    pub metallic_texture: Option<Spanned<String>>,
    pub roughness_texture: Option<Spanned<String>>,
    pub emission_texture: Option<Spanned<String>>,
    pub normal_texture: Option<Spanned<String>>,
    pub bump_texture: Option<Spanned<String>>,
    pub bump_strength: Option<Number>,
    pub texture_repeat: Option<Positive>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Lights {
    pub point: Vec<PointLight>,
    pub spot: Vec<Spanned<SpotLight>>,
    pub sun: Vec<Sun>,
    pub area: Vec<Spanned<AreaLight>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PointLight {
    pub position: Point,
    pub color: Option<UnboundedColor>,
    pub strength: Option<NonNegative>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SpotLight {
    pub position: Point,
    pub target: Point,
    pub color: Option<UnboundedColor>,
    pub strength: Option<NonNegative>,
    pub inner_angle: Option<AcuteAngle>,
    pub outer_angle: Option<AcuteAngle>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sun {
    pub direction: Direction,
    pub color: Option<UnboundedColor>,
    pub strength: Option<NonNegative>,
    pub diameter: Option<AcuteAngle>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AreaLight {
    pub position: Point,
    pub target: Point,
    pub size: [Positive; 2],
    pub color: Option<UnboundedColor>,
    pub strength: Option<NonNegative>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Environment {
    pub file: Option<Spanned<String>>,
    pub color: Option<UnboundedColor>,
    pub strength: Option<NonNegative>,
    pub rotation: Option<Number>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Projection {
    Perspective,
    Orthographic,
    Equirectangular,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Camera {
    /// Only in key frames.
    pub frame: Option<Frame>,
    pub eye: Option<Point>,
    pub target: Option<Point>,
    pub up: Option<Direction>,
    pub projection: Option<Projection>,
    pub fov: Option<Fov>,
    pub height: Option<Positive>,
    pub aperture: Option<NonNegative>,
    pub focus_distance: Option<Positive>,
    pub shift: Option<[Number; 2]>,
    pub mirrored: Option<bool>,
}
