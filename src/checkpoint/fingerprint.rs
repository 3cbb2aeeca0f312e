//! What a checkpoint holds to tell whether it belongs to a render. Its texts are stored, so their
//! wording is part of the format.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::error::{Error, Result};
use crate::film::FilmSettings;
use crate::scene::Camera;
use crate::settings::{ImageSettings, Layers};

/// All that must be the same for samples to be added to those saved, by the name a user knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    /// `description` stands for the overrides of lights and materials.
    pub fn new(
        files: &[PathBuf],
        description: &str,
        frames: &[(u32, Camera)],
        settings: &ImageSettings,
    ) -> Result<Self> {
        let digest = |bytes: &[u8]| format!("{:016x}", xxh3_64(bytes));
        let mut contents = Vec::new();
        // A pipe has been read already.
        let mut files: Vec<_> = files.iter().filter(|path| path.is_file()).collect();
        // By name, since the order of reading may change with the release.
        files.sort_by_key(|path| (path.extension(), path.file_name()));
        for path in files {
            let mut hasher = Xxh3::new();
            let read = std::fs::File::open(path)
                .and_then(|mut file| std::io::copy(&mut file, &mut hasher));
            read.map_err(|error| Error::in_file(path, error))?;
            contents.push(hasher.digest());
        }
        let ImageSettings {
            size: [width, height], seed, max_bounces, filter, strategy, clamp, ..
        } = *settings;
        let (area, Layers { alpha, albedo, normal, depth, object_id }) =
            (settings.area(), settings.layers);
        let camera = |(frame, camera): &(u32, Camera)| {
            let Camera { eye, target, up, projection, aperture_radius, focus_distance, shift } =
                camera;
            serde_json::json!([
                frame,
                eye,
                target,
                up,
                projection,
                aperture_radius,
                focus_distance,
                shift
            ])
            .to_string()
        };
        let entries = [
            ("scene", digest(bytemuck::cast_slice(&contents))),
            ("lighting or material", digest(description.as_bytes())),
            (
                "camera or range of frames",
                digest(frames.iter().map(camera).collect::<String>().as_bytes()),
            ),
            (
                "choice of layers or background",
                format!("{:?}", [alpha, albedo, normal, depth || object_id]),
            ),
            ("--size", format!("{width}x{height}")),
            ("--crop", format!("{},{},{},{}", area.x, area.y, area.width, area.height)),
            ("--seed", seed.to_string()),
            ("--max-bounces", max_bounces.to_string()),
            ("--filter", format!("{filter:?}").to_lowercase()),
            ("--strategy", format!("{strategy:?}").to_lowercase()),
            ("--clamp", clamp.map_or("none".into(), |clamp| clamp.to_string())),
        ];
        Ok(Self(entries.into_iter().map(|(name, value)| (name.into(), value)).collect()))
    }

    /// Names an entry that differs in `now`. The first names are the likeliest to cause the others.
    pub(super) fn difference(&self, now: &Self) -> Option<String> {
        let mut changed: Vec<_> =
            self.0.iter().filter(|(name, value)| now.0.get(*name) != Some(value)).collect();
        changed.sort_by_key(|(name, _)| (*name != "scene", *name != "--size"));
        changed.first().map(|(name, value)| match name.starts_with("--") {
            true => format!("{name} {value}"),
            false => format!("another {name}"),
        })
    }
}

/// Stands for how finished frames were turned into files.
pub(super) fn film_text(film: &FilmSettings) -> String {
    let FilmSettings { exposure_stops, tone_map, background, png_depth, exr_precision, denoise } =
        film;
    format!(
        "Development {{ exposure_stops: {exposure_stops:?}, tone_map: {tone_map:?}, \
         background: {background:?}, png_depth: {png_depth:?}, exr_precision: {exr_precision:?}, \
         denoise: {denoise} }}"
    )
}
