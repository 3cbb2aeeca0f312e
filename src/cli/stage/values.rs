//! Reads the values of flags. Each fault says what a right value looks like.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use glam::{DVec3, Vec3};

use crate::film::Background;
use crate::import::limits::COORDINATE;
use crate::scene::color::Color;
use crate::tile::Tile;

type Parsed<T> = Result<T, String>;

/// One of some names, in any letter case, each standing for a value.
pub(super) fn choice<T: Clone + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let choices = Vec::from_iter(choices);
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).map(move |given| {
        let found = choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(&given));
        found.expect("clap lets only these names through").1.clone()
    })
}

/// `N` numbers, also as pasted from elsewhere: `1,2,3`, `1 2 3` or `(1, 2, 3)`.
fn list<T: FromStr, const N: usize>(text: &str) -> Option<[T; N]> {
    let text = text.trim().trim_matches(['(', ')', '[', ']']).replace('\u{2212}', "-");
    let words: Vec<_> = match text.contains(',') {
        true => text.split(',').map(str::trim).collect(),
        false => text.split_whitespace().collect(),
    };
    words.iter().map(|word| word.parse().ok()).collect::<Option<Vec<T>>>()?.try_into().ok()
}

fn finite<const N: usize>(text: &str) -> Option<[f64; N]> {
    list(text).filter(|values: &[f64; N]| values.iter().all(|v| v.abs() <= COORDINATE.into()))
}

fn number_where(text: &str, test: fn(f64) -> bool, wanted: &str) -> Parsed<f64> {
    let value = finite(text).map(|[value]| value).filter(|&value| test(value));
    value.ok_or_else(|| format!("expected {wanted}"))
}

pub(super) fn number(text: &str) -> Parsed<f64> {
    number_where(text, |_| true, "a number like 1.5")
}

pub(super) fn amount(text: &str) -> Parsed<f64> {
    number_where(text, |value| value >= 0.0, "a number, 0 or more, like 1.5")
}

pub(super) fn length(text: &str) -> Parsed<f64> {
    number_where(text, |value| value > 0.0, "a number above 0, like 1.5")
}

pub(super) fn fov(text: &str) -> Parsed<f64> {
    number_where(text, |value| value > 0.0 && value < 180.0, "degrees between 0 and 180")
}

pub(super) fn acute(text: &str) -> Parsed<f64> {
    number_where(text, |value| (0.0..=90.0).contains(&value), "degrees from 0 to 90")
}

pub(super) fn stops(text: &str) -> Parsed<f64> {
    number_where(text, |value| value.abs() <= 100.0, "stops from -100 to 100")
}

pub(super) fn pair(text: &str) -> Parsed<[f64; 2]> {
    finite(text).ok_or("expected two numbers like 0,0.25".into())
}

pub(super) fn point(text: &str) -> Parsed<DVec3> {
    finite(text).map(DVec3::from).ok_or("expected three numbers like 1,-2,0.5".into())
}

pub(super) fn direction(text: &str) -> Parsed<DVec3> {
    let direction = point(text)?;
    direction.try_normalize().map(|_| direction).ok_or("a direction cannot be 0,0,0".into())
}

pub(super) fn size(text: &str) -> Parsed<[u32; 2]> {
    list(&text.replace(['x', 'X', '×'], ",")).ok_or("expected pixels like 1920x1080".into())
}

pub(super) fn crop(text: &str) -> Parsed<Tile> {
    let [x, y, width, height] =
        list(text).ok_or("expected left, top, width and height in pixels, like 100,50,640,480")?;
    Ok(Tile { x, y, width, height })
}

pub(super) fn frames(text: &str) -> Parsed<RangeInclusive<u32>> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let end = |word: &str, open: u32| match word.trim() {
        "" if text.contains("..") => Some(open),
        word => word.parse().ok(),
    };
    match (end(first, 0), end(last.trim_start_matches('='), u32::MAX)) {
        (Some(first), Some(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a first and a last frame like 0..23, or one frame".into()),
    }
}

pub(super) fn reflectance(text: &str) -> Parsed<Vec3> {
    text.parse::<Color>()?.reflectance()
}

pub(super) fn background(text: &str) -> Parsed<Background> {
    match text.to_lowercase().as_str() {
        "scene" => Ok(Background::Scene),
        "transparent" => Ok(Background::Transparent),
        _ => match reflectance(text) {
            Ok(color) => Ok(Background::Solid(color.into())),
            Err(_) => {
                Err("expected scene, transparent, or a colour like 1,1,1 or \"#ffffff\"".into())
            }
        },
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Env {
    None,
    Studio,
    Color(Vec3),
    File(PathBuf),
}

pub(super) fn env(value: OsString) -> Parsed<Env> {
    let text = value.to_string_lossy().to_lowercase();
    match (text.as_str(), text.parse::<Color>()) {
        ("none", _) => Ok(Env::None),
        ("studio", _) => Ok(Env::Studio),
        (_, Ok(color)) => Ok(Env::Color(color.0)),
        (_, Err(fault)) if !text.contains(char::is_alphabetic) => Err(fault),
        _ => Ok(Env::File(value.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_and_sizes_are_read_as_people_paste_them() {
        for text in ["-1,2,3", "-1 2 3", " (-1, 2.0, 3e0) ", "[\u{2212}1, +2, 3]"] {
            assert_eq!(point(text), Ok(DVec3::new(-1.0, 2.0, 3.0)), "{text}");
        }
        for text in ["1,2", "1,5 2 3", "1,,2,3", "nan,0,0", "1e99,0,0", ""] {
            assert!(point(text).is_err(), "{text}");
        }
        for text in ["64x48", "64X48", "64 × 48", "64,48"] {
            assert_eq!(size(text), Ok([64, 48]), "{text}");
        }
    }

    #[test]
    fn frame_ranges_hold_both_ends() {
        assert_eq!(frames("2..4"), Ok(2..=4));
        assert_eq!(frames("7"), Ok(7..=7));
        assert_eq!(frames("..3"), Ok(0..=3));
        assert_eq!(frames("3.."), Ok(3..=u32::MAX));
        assert!(["4..2", "", "1-5", "-1"].iter().all(|text| frames(text).is_err()));
    }
}
