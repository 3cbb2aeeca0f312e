//! Arithmetic on textures. What a constant times one image cannot say is baked into a new image.

use std::collections::HashMap;
use std::sync::Arc;

use glam::{Affine2, Vec2, Vec3};
use image::{DynamicImage, GenericImageView, Rgb32FImage};
use rayon::prelude::*;

use super::budget::Budget;
use crate::scene::bsdf::Parameter;
use crate::scene::color::srgb_to_linear;
use crate::scene::{Slot, Texture, Wrap, is_float};

/// A baked image is no larger, unless one of its sources is.
const MOST_SIDE: f32 = 4096.0;
/// An image without interpolation gets this many texels when it is baked with one that has it.
const SHARP_SIDE: f32 = 512.0;
/// As it is baked, and again as the kernels read it.
const BYTES_PER_TEXEL: u64 = 12 + 16;

/// How a colour becomes a number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Grey {
    Luminance,
    Average,
}

impl Grey {
    pub fn of(self, color: Vec3) -> f32 {
        match self {
            _ if color == Vec3::splat(color.x) => color.x,
            Self::Luminance => super::spectra::luminance(color),
            Self::Average => color.element_sum() / 3.0,
        }
    }
}

/// Holds the images that parameters index, which become the scene's. Baked texels are not negative.
#[derive(Default)]
pub(super) struct Baker {
    pub images: Vec<Arc<DynamicImage>>,
    /// Set when a result is right only within one period of its coarsest texture, or has lost detail or
    /// vertex colours. The caller takes it, and warns.
    pub is_approximate: bool,
    /// By the source's index, encoding and factor.
    greys: HashMap<(u32, bool, [u32; 3], Grey), u32>,
}

impl Baker {
    /// The image as it is, repeated and interpolated.
    pub fn add(&mut self, image: Arc<DynamicImage>, is_srgb: bool) -> Parameter {
        self.images.push(image);
        let texture = Some(Texture::new(self.images.len() as u32 - 1));
        Parameter { texture, is_srgb, ..Vec3::ONE.into() }
    }

    /// `transform` takes a mesh's coordinates to those in which each unit square has four cells.
    /// `even` is in the cell at (0, 0).
    pub fn checkerboard(
        &mut self,
        [even, odd]: [Parameter; 2],
        transform: Affine2,
        budget: &Budget,
    ) -> Result<Parameter, String> {
        let cells = Rgb32FImage::from_fn(2, 2, |x, y| [((x + y) % 2) as f32; 3].into());
        let mut weight = self.add(Arc::new(cells.into()), false);
        weight.texture = weight.texture.map(|it| Texture { transform, nearest: true, ..it });
        self.mix([even, odd], weight, budget)
    }

    pub fn product(
        &mut self,
        [a, b]: [Parameter; 2],
        budget: &Budget,
    ) -> Result<Parameter, String> {
        let plain = |it| Parameter { factor: Vec3::ONE, has_vertex_colors: false, ..it };
        let texels = match (a.texture, b.texture) {
            (_, None) => a,
            (None, _) => b,
            _ => self.combine([plain(a), plain(b)], |[a, b]| a * b, budget)?,
        };
        self.is_approximate |= a.has_vertex_colors && b.has_vertex_colors;
        let has_vertex_colors = a.has_vertex_colors || b.has_vertex_colors;
        Ok(Parameter { factor: a.factor * b.factor, has_vertex_colors, ..texels })
    }

    /// `weight` is the share of the second.
    pub fn mix(
        &mut self,
        [a, b]: [Parameter; 2],
        weight: Parameter,
        budget: &Budget,
    ) -> Result<Parameter, String> {
        match weight {
            _ if weight == 0.0.into() => Ok(a),
            _ if weight == 1.0.into() => Ok(b),
            _ => self.combine([a, b, weight], |[a, b, t]| a * (1.0 - t) + b * t, budget),
        }
    }

    /// One less the value, but not under zero.
    pub fn invert(&mut self, source: Parameter, budget: &Budget) -> Result<Parameter, String> {
        self.combine([source], |[it]| (1.0 - it).max(Vec3::ZERO), budget)
    }

    /// The value to the power of `gamma`.
    pub fn gamma(
        &mut self,
        source: Parameter,
        gamma: f32,
        budget: &Budget,
    ) -> Result<Parameter, String> {
        self.combine([source], |[it]| it.map(|value| libm::powf(value, gamma)), budget)
    }

    /// With the same value in each component.
    pub fn scalar(
        &mut self,
        source: Parameter,
        grey: Grey,
        budget: &Budget,
    ) -> Result<Parameter, String> {
        let number = Parameter { factor: Vec3::splat(grey.of(source.factor)), ..source };
        let Some(texture) = source.texture else { return Ok(number) };
        let key = (texture.image, source.is_srgb, source.factor.to_array().map(f32::to_bits), grey);
        let image = match self.greys.get(&key) {
            Some(&image) => image,
            None if is_grey(&self.images[texture.image as usize]) => texture.image,
            None => {
                let texels = Parameter { has_vertex_colors: false, ..source };
                self.combine([texels], |[it]| Vec3::splat(grey.of(it)), budget)?;
                self.images.len() as u32 - 1
            }
        };
        self.greys.insert(key, image);
        let factor = if image == texture.image { number.factor } else { Vec3::ONE };
        Ok(Parameter { factor, texture: Some(Texture { image, ..texture }), ..source })
    }

    /// The factor and the texture for a material's `slot`, which has its own idea of what integer texels
    /// mean. For a slot of numbers, `source` is a scalar.
    pub fn for_slot(
        &mut self,
        source: Parameter,
        slot: Slot,
        budget: &Budget,
    ) -> Result<(Vec3, Option<Texture>), String> {
        let is_misread = |it: Texture| {
            !is_float(&self.images[it.image as usize]) && source.is_srgb != slot.is_color()
        };
        let texels = Parameter { factor: Vec3::ONE, ..source };
        Ok(match source.texture.is_some_and(is_misread) {
            true => (source.factor, self.combine([texels], |[it]| it, budget)?.texture),
            false => (source.factor, source.texture),
        })
    }

    /// Any function of the values, texel by texel. The result is placed as the coarsest texture is.
    pub fn combine<const N: usize>(
        &mut self,
        sources: [Parameter; N],
        function: impl Fn([Vec3; N]) -> Vec3 + Sync,
        budget: &Budget,
    ) -> Result<Parameter, String> {
        self.is_approximate |= sources.iter().any(|it| it.has_vertex_colors);
        let textures = Vec::from_iter(sources.iter().filter_map(|it| it.texture));
        let frequency = |it: &Texture| it.transform.matrix2.determinant().abs();
        let coarsest = textures.iter().min_by(|a, b| frequency(a).total_cmp(&frequency(b)));
        let Some(&frame) = coarsest else {
            return Ok(function(sources.map(|it| it.factor)).into());
        };
        let nearest = textures.iter().all(|it| it.nearest);
        let [width, height] = self.baked_size(&textures, &frame, nearest);
        budget
            .add_image(u64::from(width) * u64::from(height) * BYTES_PER_TEXEL, [width, height])?;
        let lookups = sources.map(|source| {
            let lookup = source.texture.map(|it| Lookup::new(self, &source, it, &frame));
            (source.factor, lookup)
        });
        let mut baked = Rgb32FImage::new(width, height);
        baked.par_chunks_mut(3 * width as usize).enumerate().for_each(|(y, row)| {
            for (x, texel) in row.chunks_mut(3).enumerate() {
                let values = lookups.each_ref().map(|(factor, lookup)| {
                    let at = |it: &Lookup| it.at([x as u32, y as u32], [width, height]);
                    factor * lookup.as_ref().map_or(Vec3::ONE, at)
                });
                function(values).max(Vec3::ZERO).write_to_slice(texel);
            }
        });
        let baked = self.add(Arc::new(baked.into()), false);
        let texture = baked.texture.map(|it| Texture { image: it.image, nearest, ..frame });
        Ok(Parameter { texture, ..baked })
    }

    /// Enough for the detail of all `textures`, within one period of `frame`.
    fn baked_size(&mut self, textures: &[Texture], frame: &Texture, nearest: bool) -> [u32; 2] {
        let (mut wanted, mut most) = (Vec2::ONE, Vec2::splat(MOST_SIDE));
        for texture in textures {
            let (width, height) = self.images[texture.image as usize].dimensions();
            let size = Vec2::new(width as f32, height as f32);
            let relative = relative(texture, frame);
            let (x_axis, y_axis) = (relative.matrix2.x_axis, relative.matrix2.y_axis);
            let is_whole = |it: Vec2| it.abs_diff_eq(it.round(), 1e-4);
            let is_aligned = relative == Affine2::IDENTITY && texture.wrap == frame.wrap;
            let repeats = [texture.wrap, frame.wrap] == [[Wrap::Repeat; 2]; 2];
            self.is_approximate |= !(is_aligned || repeats && is_whole(x_axis) && is_whole(y_axis));
            let own = Vec2::new((x_axis * size).length(), (y_axis * size).length()).round();
            let is_blurred = texture.nearest && !(nearest && is_aligned);
            wanted = wanted.max(if is_blurred { own * (SHARP_SIDE / own).ceil() } else { own });
            most = most.max(size);
        }
        self.is_approximate |= wanted.cmpgt(most).any();
        wanted.min(most).as_uvec2().into()
    }
}

/// From the image of `frame` to that of `texture`.
fn relative(texture: &Texture, frame: &Texture) -> Affine2 {
    let relative = texture.transform * frame.transform.inverse();
    let is_same = texture.transform == frame.transform || !relative.is_finite();
    if is_same { Affine2::IDENTITY } else { relative }
}

fn is_grey(image: &DynamicImage) -> bool {
    fn all_equal<T: PartialEq + Sync>(values: &[T], channels: usize) -> bool {
        values.par_chunks(channels).all(|it| it[0] == it[1] && it[0] == it[2])
    }
    let channels = usize::from(image.color().channel_count());
    match image {
        DynamicImage::ImageRgb8(_) | DynamicImage::ImageRgba8(_) => {
            all_equal(image.as_bytes(), channels)
        }
        DynamicImage::ImageRgb32F(texels) => all_equal(texels, channels),
        DynamicImage::ImageRgba32F(texels) => all_equal(texels, channels),
        _ => channels < 3,
    }
}

/// A texture's linear texels, read as the kernels read them.
struct Lookup {
    texels: Rgb32FImage,
    texture: Texture,
    from_frame: Affine2,
}

impl Lookup {
    fn new(baker: &Baker, source: &Parameter, texture: Texture, frame: &Texture) -> Self {
        let image = &baker.images[texture.image as usize];
        let mut texels = image.to_rgb32f();
        if source.is_srgb && !is_float(image) {
            texels.par_iter_mut().for_each(|value| *value = srgb_to_linear(*value));
        }
        Self { texels, texture, from_frame: relative(&texture, frame) }
    }

    /// In the middle of a texel of a baked image of this size.
    fn at(&self, [x, y]: [u32; 2], size: [u32; 2]) -> Vec3 {
        let own_size = [self.texels.width(), self.texels.height()];
        if self.from_frame == Affine2::IDENTITY && size == own_size {
            return self.texels.get_pixel(x, y).0.into();
        }
        let floats = |pair: [u32; 2]| glam::UVec2::from(pair).as_vec2();
        let centre = (floats([x, y]) + 0.5) / floats(size);
        let place = self.from_frame.transform_point2(centre) * floats(own_size);
        let texel = |place: Vec2| {
            let [x, y] = [0, 1].map(|axis| {
                let (index, count) = (place[axis].floor() as i64, i64::from(own_size[axis]));
                let folded = index.rem_euclid(2 * count);
                match self.texture.wrap[axis] {
                    Wrap::Repeat => index.rem_euclid(count) as u32,
                    Wrap::Clamp => index.clamp(0, count - 1) as u32,
                    Wrap::Mirror => folded.min(2 * count - 1 - folded) as u32,
                }
            });
            Vec3::from(self.texels.get_pixel(x, y).0)
        };
        if self.texture.nearest {
            return texel(place);
        }
        let (low, blend) = (place - 0.5, (place - 0.5).fract_gl());
        let row = |low: Vec2| texel(low).lerp(texel(low + Vec2::X), blend.x);
        row(low).lerp(row(low + Vec2::Y), blend.y)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texels(baker: &Baker, parameter: Parameter) -> Vec<Vec3> {
        let image = baker.images[parameter.texture.unwrap().image as usize].to_rgb32f();
        image.pixels().map(|texel| Vec3::from(texel.0) * parameter.factor).collect()
    }

    /// A red texel and a grey one.
    fn bytes(baker: &mut Baker, is_srgb: bool) -> Parameter {
        let image = image::RgbImage::from_raw(2, 1, vec![255, 0, 0, 51, 51, 51]).unwrap();
        baker.add(Arc::new(image.into()), is_srgb)
    }

    #[test]
    fn checkerboard_of_constants_is_four_texels() {
        let (mut baker, budget) = (Baker::default(), Budget::default());
        let transform = Affine2::from_scale(Vec2::splat(3.0));
        let board = baker.checkerboard([Vec3::X.into(), 0.5.into()], transform, &budget).unwrap();
        let grey = Vec3::splat(0.5);
        assert_eq!(texels(&baker, board), [Vec3::X, grey, grey, Vec3::X]);
        assert!(board.texture.is_some_and(|it| it.nearest && it.transform == transform));
        assert!(!baker.is_approximate);
    }

    #[test]
    fn constants_scale_without_baking_and_the_rest_is_baked_in_linear_values() {
        let (mut baker, budget) = (Baker::default(), Budget::default());
        let image = bytes(&mut baker, false);
        let half = baker.product([0.5.into(), image], &budget).unwrap();
        assert_eq!(half, Parameter { factor: Vec3::splat(0.5), ..image });
        let inverse = baker.invert(half, &budget).unwrap();
        assert_eq!(texels(&baker, inverse), [Vec3::new(0.5, 1.0, 1.0), Vec3::splat(0.9)]);
        let average = baker.scalar(image, Grey::Average, &budget).unwrap();
        assert_eq!(texels(&baker, average)[0], Vec3::splat(1.0 / 3.0));
        assert_eq!(baker.scalar(image, Grey::Average, &budget), Ok(average));
        assert_eq!(baker.for_slot(image, Slot::Alpha, &budget).unwrap().1, image.texture);
        let encoded = bytes(&mut baker, true);
        let (_, texture) = baker.for_slot(encoded, Slot::Alpha, &budget).unwrap();
        assert!((texels(&baker, Parameter { texture, ..image })[1].x - 0.0331).abs() < 1e-4);
    }

    #[test]
    fn textures_that_share_no_period_are_noted() {
        for (scale, is_approximate, width) in [(2.0, false, 4), (1.5, true, 3)] {
            let mut baker = Baker::default();
            let (coarse, mut fine) = (bytes(&mut baker, false), bytes(&mut baker, false));
            fine.texture.as_mut().unwrap().transform = Affine2::from_scale(Vec2::new(scale, 1.0));
            let product = baker.product([fine, coarse], &Budget::default()).unwrap();
            assert_eq!(texels(&baker, product).len(), width);
            assert_eq!(baker.is_approximate, is_approximate);
        }
    }
}
