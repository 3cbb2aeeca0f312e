//! Values that check themselves as they are parsed, so that a fault comes with its line.

use glam::{DVec3, Vec3};
use serde::Deserialize;

use crate::import::limits;
use crate::scene::color::Color;

macro_rules! checked {
    ($name:ident, $raw:literal, $type:ty, $demand:literal, $test:expr) => {
        #[derive(Clone, Copy, Deserialize)]
        #[serde(try_from = $raw)]
        pub(super) struct $name(pub $type);

        impl TryFrom<$type> for $name {
            type Error = &'static str;

            fn try_from(value: $type) -> Result<Self, Self::Error> {
                let test: fn($type) -> bool = $test;
                if test(value) { Ok(Self(value)) } else { Err(concat!("this must be ", $demand)) }
            }
        }
    };
}

fn is_sane(value: f64) -> bool {
    value.abs() <= limits::COORDINATE.into()
}

checked!(Number, "f64", f64, "a finite number", is_sane);
checked!(Amount, "f64", f64, "a finite number, 0 or more", |v| is_sane(v) && v >= 0.0);
checked!(Length, "f64", f64, "a finite number above 0", |v| is_sane(v) && v > 0.0);
checked!(Share, "f32", f32, "from 0 to 1", |v| (0.0..=1.0).contains(&v));
checked!(Ior, "f32", f32, "from 1 to 1000", |v| (1.0..=1000.0).contains(&v));
checked!(Fov, "f64", f64, "between 0 and 180 degrees", |v| v > 0.0 && v < 180.0);
checked!(Acute, "f32", f32, "from 0 to 90 degrees", |v| (0.0..=90.0).contains(&v));
checked!(Frame, "u32", u32, "a frame below 1000000", |v| u64::from(v) < limits::FRAMES);
checked!(Point, "DVec3", DVec3, "three finite numbers", |v| v.to_array().into_iter().all(is_sane));
checked!(Direction, "DVec3", DVec3, "three finite numbers, not all 0", |v| v
    .try_normalize()
    .is_some());

#[derive(Deserialize)]
#[serde(untagged, expecting = "this must be a number, three numbers or, for a colour, \"#rrggbb\"")]
enum Triple {
    One(f64),
    Several(Vec<f64>),
    Text(String),
}

/// The colour of light, which has no upper limit.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Triple")]
pub(super) struct Radiant(pub Vec3);

impl TryFrom<Triple> for Radiant {
    type Error = String;

    fn try_from(triple: Triple) -> Result<Self, String> {
        let color = match triple {
            Triple::One(grey) => Color::from_values(&[grey as f32]),
            Triple::Several(values) => {
                Color::from_values(&Vec::from_iter(values.iter().map(|&v| v as f32)))
            }
            Triple::Text(text) => text.parse(),
        };
        Ok(Self(color?.0))
    }
}

impl Radiant {
    /// `color`, or white, times `strength`.
    pub fn scaled(color: Option<Self>, strength: Option<Amount>) -> Vec3 {
        (color.map_or(Vec3::ONE, |color| color.0) * strength.map_or(1.0, |s| s.0 as f32))
            .min(Vec3::MAX)
    }
}

/// The colour of a surface.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Radiant")]
pub(super) struct Reflectance(pub Vec3);

impl TryFrom<Radiant> for Reflectance {
    type Error = String;

    fn try_from(color: Radiant) -> Result<Self, String> {
        Color(color.0).reflectance().map(Self)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Triple")]
pub(super) struct Scale(pub DVec3);

impl TryFrom<Triple> for Scale {
    type Error = &'static str;

    fn try_from(triple: Triple) -> Result<Self, Self::Error> {
        let scale = match triple {
            Triple::One(all) => DVec3::splat(all),
            Triple::Several(each) if each.len() == 3 => DVec3::from_slice(&each),
            _ => DVec3::ZERO,
        };
        let usable = scale.to_array().into_iter().all(|s| is_sane(s) && is_sane(s.recip()));
        usable.then_some(Self(scale)).ok_or("a scale is one finite number or three, and not 0")
    }
}
