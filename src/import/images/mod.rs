//! Textures and environment maps, each decoded once.

mod decode;
#[cfg(feature = "ktx2")]
mod ktx2;
mod openexr;
mod pfm;
mod size;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use image::{DynamicImage, GenericImageView, ImageFormat};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use super::budget::Budget;
use super::source;
use crate::error::{Error, Result};
use crate::scene::color::srgb_to_linear;
use crate::scene::{Sky, is_float};
use decode::{decode, has_signature};

/// What decoding finds beside the texels.
#[derive(Clone, Default)]
pub(super) struct Remarks {
    /// Without the name of a file.
    pub warnings: BTreeSet<String>,
    /// Release 0.1.0 left the image out.
    pub is_corrected: bool,
}

type Decoded = (Arc<DynamicImage>, Remarks);

/// Each file is decoded once, however many models use it and however they spell its path.
#[derive(Default)]
pub(super) struct ImageCache {
    images: HashMap<PathBuf, Result<Decoded, String>>,
    /// On the files that were asked for, until the context takes them.
    pub remarks: Vec<(PathBuf, Remarks)>,
}

impl ImageCache {
    /// In the order of `files`.
    pub fn read<'a>(
        &mut self,
        files: impl IntoIterator<Item = &'a PathBuf>,
        decoded: &DecodedImages,
        budget: &Budget,
    ) -> Vec<Result<Arc<DynamicImage>, String>> {
        let key = |file: &PathBuf| file.canonicalize().unwrap_or_else(|_| file.clone());
        let files = Vec::from_iter(files.into_iter().map(|file| (key(file), file)));
        let new = files.iter().filter(|it| !self.images.contains_key(&it.0));
        let new = BTreeMap::from_iter(new.cloned());
        let read = |file: &Path| decoded.decode(&source::read(file)?, format_of(file), budget);
        self.images.par_extend(new.into_par_iter().map(|(key, file)| (key, read(file))));
        let image = |(key, file): (PathBuf, &PathBuf)| {
            let (image, remarks) = self.images[&key].clone()?;
            self.remarks.push((file.clone(), remarks));
            Ok(image)
        };
        files.into_iter().map(image).collect()
    }
}

/// Images by a hash of their files' bytes: those of this load, and of the one before.
#[derive(Default)]
pub(super) struct DecodedImages {
    current: Mutex<HashMap<u128, Decoded>>,
    earlier: HashMap<u128, Decoded>,
    /// On the images that are in no file of their own, until the context takes them.
    embedded_remarks: Mutex<Remarks>,
}

impl DecodedImages {
    /// An image that is embedded in a model.
    pub fn get(
        &self,
        bytes: &[u8],
        fallback_format: Option<ImageFormat>,
        budget: &Budget,
    ) -> Result<Arc<DynamicImage>, String> {
        let (image, remarks) = self.decode(bytes, fallback_format, budget)?;
        let mut all = self.embedded_remarks.lock().expect("nothing panics with the lock");
        all.warnings.extend(remarks.warnings.iter().map(|it| format!("an embedded image: {it}")));
        all.is_corrected |= remarks.is_corrected;
        Ok(image)
    }

    pub fn take_embedded_remarks(&mut self) -> Remarks {
        take(&mut self.embedded_remarks).into_inner().unwrap_or_default()
    }

    /// As [`decode`]. Equal bytes give the very same image.
    fn decode(
        &self,
        bytes: &[u8],
        fallback_format: Option<ImageFormat>,
        budget: &Budget,
    ) -> Result<Decoded, String> {
        let hash = xxh3_128(bytes);
        let decoded = match self.earlier.get(&hash).filter(|_| has_signature(bytes)) {
            Some(decoded) => decoded.clone(),
            None => decode(bytes, fallback_format, budget).map(|it| (it.0.into(), it.1))?,
        };
        let mut current = self.current.lock().expect("nothing panics with the lock");
        Ok(current.entry(hash).or_insert(decoded).clone())
    }

    pub fn end_load(&mut self) {
        self.earlier = take(&mut self.current).into_inner().unwrap_or_default();
    }
}

fn format_of(path: &Path) -> Option<ImageFormat> {
    ImageFormat::from_extension(source::extension(path))
}

/// The channel that holds a mask's opacity: alpha if any texel is not opaque, or else the first.
pub(super) fn alpha_channel(image: &DynamicImage) -> u8 {
    let cut_out = image.color().has_alpha() && image.pixels().any(|(.., texel)| texel[3] < 255);
    if cut_out { 3 } else { 0 }
}

/// Reads an equirectangular map: HDR, EXR, PFM, or an ordinary sRGB image.
pub(crate) fn environment(path: &Path, warnings: &mut impl Extend<String>) -> Result<Sky> {
    let image = source::read(path).and_then(|it| decode(&it, format_of(path), &Budget::default()));
    let (image, remarks) = image.map_err(|fault| Error::in_file(path, fault))?;
    warnings.extend(remarks.warnings.iter().map(|it| format!("{}: {it}", path.display())));
    let linear = is_float(&image);
    let mut map = image.into_rgb32f();
    if !linear {
        map.par_iter_mut().for_each(|value| *value = srgb_to_linear(*value));
    }
    Ok(Sky::Map(map))
}
