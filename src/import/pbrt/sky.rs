//! Resamples a sky in Clarberg's equal-area octahedral mapping ("Fast Equal-Area Mapping of the
//! (Hemi)Sphere using SIMD", 2008) as an equirectangular one.

use std::f32::consts::{FRAC_2_PI, PI, TAU};

use glam::{DMat3, IVec2, Mat3, Vec2, Vec3};
use image::{DynamicImage, Rgb32FImage};
use rayon::prelude::*;

use super::builder::scaled;
use crate::import::compose::orthonormalized;
use crate::import::spectra::luminance;
use crate::scene::color::srgb_to_linear;
use crate::scene::is_float;

/// A smaller map is enlarged, since its texels' edges do not follow those of the new one.
const LEAST_HEIGHT: u32 = 64;
/// Along each side of a new texel, so that a sun of one texel keeps its power.
const SUBSAMPLES: u32 = 2;

/// Square, with +z in its middle and -z in its corners.
pub(super) struct EqualAreaMap(Rgb32FImage);

/// From the axes of the equirectangular map, whose pole is the light's +z, to the world's.
pub(super) fn orientation(light: DMat3) -> Option<Mat3> {
    orthonormalized(DMat3::from_cols(light.y_axis, light.z_axis, -light.x_axis))
}

impl EqualAreaMap {
    pub fn new(image: &DynamicImage) -> Self {
        let (mut texels, is_linear) = (image.to_rgb32f(), is_float(image));
        texels.par_iter_mut().for_each(|value| match is_linear {
            true => *value = if value.is_finite() { value.max(0.0) } else { 0.0 },
            false => *value = srgb_to_linear(*value),
        });
        Self(texels)
    }

    /// On a surface that faces +z, as pbrt reckons it, which is half of the true one.
    pub fn illuminance(&self) -> f64 {
        let side = self.0.width() as f32;
        let lit = self.0.enumerate_pixels().map(|(x, y, texel)| {
            let place = (Vec2::new(x as f32, y as f32) + 0.5) * 2.0 / side - 1.0;
            let cosine = 1.0 - place.abs().element_sum().powi(2);
            f64::from(luminance(texel.0.into()) * cosine.max(0.0))
        });
        lit.sum::<f64>() * f64::from(TAU / (side * side))
    }

    /// Its left edge lies toward the light's +x, and a quarter of the way across toward +y.
    pub fn equirectangular(&self, scale: f64) -> Rgb32FImage {
        let height = self.0.height().max(LEAST_HEIGHT);
        let angle = |sample: u32| PI * (sample as f32 + 0.5) / (SUBSAMPLES * height) as f32;
        // A meridian is a straight line from the middle to the equator, and another to the corner.
        let equator = Vec::from_iter((0..2 * SUBSAMPLES * height).map(|column| {
            let (y, x) = libm::sincosf(angle(column));
            let share = libm::atan2f(y.abs(), x.abs()) * FRAC_2_PI;
            Vec2::new(1.0 - share, share).copysign(Vec2::new(x, y))
        }));
        let mut map = Rgb32FImage::new(2 * height, height);
        map.par_chunks_mut(6 * height as usize).enumerate().for_each(|(y, row)| {
            let parallels = Vec::from_iter((0..SUBSAMPLES).map(|sample| {
                let (sine, z) = libm::sincosf(angle(y as u32 * SUBSAMPLES + sample));
                (sine / (1.0 + z.abs()).sqrt(), z > 0.0, sine)
            }));
            let weight: f32 = parallels.iter().map(|it| it.2 * SUBSAMPLES as f32).sum();
            for (texel, ends) in row.chunks_mut(3).zip(equator.chunks(SUBSAMPLES as usize)) {
                let mut sum = Vec3::ZERO;
                for &(radius, is_above, sine) in &parallels {
                    for &end in ends {
                        let pole = if is_above { Vec2::ZERO } else { end.signum() };
                        sum += self.at(pole.lerp(end, radius)) * sine;
                    }
                }
                scaled(sum / weight, scale).write_to_slice(texel);
            }
        });
        map
    }

    /// `place` is from -1 to 1. Beyond an edge lies the same edge, reversed.
    fn at(&self, place: Vec2) -> Vec3 {
        let last = self.0.width() as i32 - 1;
        let texel = |IVec2 { mut x, mut y }| {
            if !(0..=last).contains(&x) {
                (x, y) = (x.clamp(0, last), last - y);
            }
            if !(0..=last).contains(&y) {
                (x, y) = (last - x, y.clamp(0, last));
            }
            Vec3::from(self.0.get_pixel(x as u32, y as u32).0)
        };
        let place = (place + 1.0) / 2.0 * self.0.width() as f32 - 0.5;
        let (low, blend) = (place.floor().as_ivec2(), place.fract_gl());
        let row = |low: IVec2| texel(low).lerp(texel(low + IVec2::X), blend.x);
        row(low).lerp(row(low + IVec2::Y), blend.y)
    }
}

#[test]
fn a_sun_of_one_texel_keeps_its_power_and_its_direction() {
    const SIDE: u32 = 128;
    for (x, y) in [(80, 70), (10, 100), (64, 2), (120, 5), (40, 60)] {
        let mut image = Rgb32FImage::new(SIDE, SIDE);
        image.put_pixel(x, y, [1.0; 3].into());
        let map = EqualAreaMap(image).equirectangular(1.0);
        let mut found = Vec3::ZERO;
        for (x, y, texel) in map.enumerate_pixels() {
            let [azimuth, polar] = [x, y].map(|it| libm::sincosf(PI * (it as f32 + 0.5) / 128.0));
            let direction = Vec3::new(polar.0 * azimuth.1, polar.0 * azimuth.0, polar.1);
            found += direction * texel[0] * polar.0 * PI / 4.0;
        }
        // The paper's mapping from the square to the sphere.
        let place = (Vec2::new(x as f32, y as f32) + 0.5) * 2.0 / SIDE as f32 - 1.0;
        let side = 1.0 - place.abs().element_sum();
        let radius = 1.0 - side.abs();
        let (sine, cosine) =
            libm::sincosf(((place.y.abs() - place.x.abs()) / radius + 1.0) * PI / 4.0);
        let across =
            Vec2::new(cosine, sine).copysign(place) * radius * (2.0 - radius * radius).sqrt();
        let expected = across.extend((1.0 - radius * radius).copysign(side));
        assert!(found.normalize().distance(expected) < 0.01, "{found} for {expected}");
        assert!((found.length() - 1.0).abs() < 0.03, "{} at {x}, {y}", found.length());
    }
}
