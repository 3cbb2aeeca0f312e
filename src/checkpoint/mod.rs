//! A render's progress on disk.
//!
//! The file has a line with the magic words and the version, a line of JSON, the sums of every tile
//! that has samples as little-endian words, and an XXH3 of all that. It holds no compiled buffers,
//! so any later release can carry on from it.

mod fingerprint;
mod resume;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::atomic_file::write_atomically;
use crate::error::{Error, Result};
use crate::film::FrameSums;
use crate::schedule::Ranges;
use crate::settings::ImageSettings;
use crate::tile::Grid;
use fingerprint::Fingerprint;

const MAGIC: &str = "raytrace checkpoint ";
const VERSION: &str = "1";

/// A frame whose files are written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub spp: u32,
    pub hash: String,
}

/// A frame that can take more samples.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Partial {
    pub done: Vec<Ranges>,
    pub sums: FrameSums,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// The build that saved it.
    pub build: String,
    pub fingerprint: Fingerprint,
    /// The film settings of the finished frames.
    #[serde(rename = "look")]
    pub film: String,
    pub tile_side: u32,
    /// Colour is counted in units of 2^-this.
    pub film_exponent: i32,
    /// By their place among the job's frames.
    pub finished: BTreeMap<u32, Finished>,
    #[serde(skip)]
    pub partial: BTreeMap<u32, Partial>,
}

impl Checkpoint {
    pub fn empty(tile_side: u32) -> Self {
        Self { tile_side, ..Self::default() }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let done: BTreeMap<_, _> =
            self.partial.iter().map(|(frame, partial)| (frame, &partial.done)).collect();
        write_atomically(path, |out| {
            let mut hasher = Xxh3::new();
            let mut put = |bytes: &[u8]| {
                hasher.update(bytes);
                out.write_all(bytes)
            };
            put(
                format!("{MAGIC}{VERSION}\n{}\n", serde_json::to_string(&(self, done))?).as_bytes()
            )?;
            for partial in self.partial.values() {
                (0..partial.done.len()).try_for_each(|tile| {
                    put(bytemuck::cast_slice(partial.sums.tile(tile as u32)))
                })?;
            }
            out.write_all(&hasher.digest().to_le_bytes())
        })
    }

    /// Nothing if there is no such file. One that does not belong to this render is refused.
    fn load(
        path: &Path,
        fingerprint: &Fingerprint,
        settings: &ImageSettings,
    ) -> Result<Option<Self>> {
        let refuse = |fault: &str| {
            Error::in_file(
                path,
                format!("{fault}; it is left as it is: remove it, or name another --checkpoint"),
            )
        };
        let damaged = || refuse("this checkpoint is damaged");
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| Error::in_file(path, error))?,
        };
        let mut lines = bytes.splitn(3, |&byte| byte == b'\n');
        let version = lines.next().and_then(|line| line.strip_prefix(MAGIC.as_bytes()));
        if version.ok_or_else(|| refuse("this is not a checkpoint"))? != VERSION.as_bytes() {
            return Err(refuse("this checkpoint is damaged, or from a later release of raytrace"));
        }
        bytes
            .split_last_chunk()
            .filter(|(all, sum)| xxh3_64(all).to_le_bytes() == **sum)
            .ok_or_else(damaged)?;
        let head = serde_json::from_slice::<(Self, BTreeMap<u32, Vec<Ranges>>)>(
            lines.next().unwrap_or_default(),
        );
        let (mut checkpoint, done) =
            head.ok().filter(|head| head.0.tile_side > 0).ok_or_else(damaged)?;
        if let Some(difference) = checkpoint.fingerprint.difference(fingerprint) {
            return Err(refuse(&format!("this checkpoint was made with {difference}")));
        }

        let grid = Grid { area: settings.area(), side: checkpoint.tile_side };
        let (mut rest, pixel_bytes) =
            (lines.next().unwrap_or_default(), 8 * settings.sampling().channels as usize);
        for (frame, done) in done {
            let most = done
                .iter()
                .map(Ranges::end)
                .max()
                .filter(|_| done.len() == grid.tile_count() as usize);
            if let Some(most) = Some(most.ok_or_else(damaged)?).filter(|&most| most > settings.spp)
            {
                return Err(refuse(&format!(
                    "this checkpoint has up to {most} samples a pixel, more than --spp {}",
                    settings.spp
                )));
            }
            let mut sums = FrameSums::new(grid, settings);
            for tile in (0..grid.tile_count()).filter(|&tile| done[tile as usize].count() > 0) {
                let bytes = rest
                    .split_off(..grid.tile(tile).pixel_count() as usize * pixel_bytes)
                    .ok_or_else(damaged)?;
                sums.add(tile, bytemuck::pod_collect_to_vec::<u8, u64>(bytes).into());
            }
            checkpoint.partial.insert(frame, Partial { done, sums });
        }
        Ok(Some(checkpoint))
    }

    pub fn sample_count(&self, grid: &Grid) -> u64 {
        let tiles = self.partial.values().flat_map(|partial| partial.done.iter().zip(0..));
        let partial = tiles.map(|(done, tile)| done.in_tile(grid, tile));
        partial
            .chain(
                self.finished.values().map(|frame| u64::from(frame.spp) * grid.area.pixel_count()),
            )
            .sum()
    }

    /// Brings the sums to the scale that this release has chosen for the scene.
    pub fn rescale(&mut self, film_exponent: i32) {
        let change = film_exponent - std::mem::replace(&mut self.film_exponent, film_exponent);
        self.partial
            .values_mut()
            .filter(|_| change != 0)
            .for_each(|partial| partial.sums.rescale(change));
    }
}
