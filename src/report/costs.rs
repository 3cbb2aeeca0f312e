//! What each tile of a frame cost, as `--tile-map FILE.json` stores it for simulations.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Report, SchemaVersion, read_json};
use crate::error::{Error, Result};
use crate::settings::ImageSettings;
use crate::tile::{Grid, Tile};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TileCosts {
    pub schema_version: SchemaVersion,
    pub tile_side: u32,
    /// Device time in each tile, row by row.
    pub nanoseconds_per_sample: Vec<f32>,
    /// Of the render that was measured.
    pub report: Report,
}

impl TileCosts {
    pub fn read(path: &Path) -> Result<Self> {
        let costs: Self = read_json(path, "--tile-map FILE.json")?;
        let Self { tile_side, nanoseconds_per_sample: tiles, report, .. } = &costs;
        let size = [report.width, report.height];
        let is_whole = report.complete
            && ImageSettings { size, ..Default::default() }.check().is_ok()
            && *tile_side > 0
            && tiles.len() == costs.grid().tile_count() as usize
            && tiles.iter().all(|&cost| cost > 0.0)
            && report.workers.iter().any(|worker| worker.samples > 0);
        let fault = "some tiles have no cost; measure a render that runs from start to end";
        is_whole.then_some(costs).ok_or_else(|| Error::in_file(path, fault))
    }

    fn grid(&self) -> Grid {
        let area = Tile { x: 0, y: 0, width: self.report.width, height: self.report.height };
        Grid { area, side: self.tile_side }
    }

    /// Seconds a sample in each tile of `grid`, were the same picture stretched over it.
    pub fn stretched_to(&self, grid: Grid) -> Vec<f64> {
        let measured = self.grid();
        let place = |start: u32, length: u32, whole: u32, measured_whole: u32| {
            u64::from(start + length / 2) * u64::from(measured_whole)
                / u64::from(whole)
                / u64::from(self.tile_side)
        };
        let cost = |Tile { x, y, width, height }| {
            let column = place(x, width, grid.area.width, measured.area.width);
            let row = place(y, height, grid.area.height, measured.area.height);
            let tile = row * u64::from(measured.columns()) + column;
            f64::from(self.nanoseconds_per_sample[tile as usize]) / 1e9
        };
        (0..grid.tile_count()).map(|tile| cost(grid.tile(tile))).collect()
    }
}
