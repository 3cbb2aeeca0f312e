//! A study of more workers than are at hand, from what one real render cost.

use rayon::prelude::*;

use super::{Runs, Scaling, cluster};
use crate::error::{Error, Result};
use crate::report::{Report, TileCosts, WorkerReport, ratio};
use crate::settings::ImageSettings;
use crate::tile::Grid;

/// Past these a simulation would itself take many minutes.
const MOST_TILES: f64 = 5e7;
const MOST_DEVICE_SECONDS: f64 = 5e6;

/// What is assumed of the cluster. Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Model {
    pub latency: f64,
    pub bytes_per_second: f64,
    pub master_cores: u32,
    /// For each message and each byte: the time of the MPI thread, then of the master's loop.
    pub per_message: [f64; 2],
    pub per_byte: [f64; 2],
    /// The MPI thread's further time for a byte that lands in memory which it has not used before.
    pub per_fresh_byte: f64,
    /// For the checksum of a result, on any core.
    pub per_checked_byte: f64,
    /// What the disk takes for each write, however small.
    pub per_sync: f64,
    /// What a device loses with each lease, however short.
    pub per_lease: f64,
    /// The last worker's speed, as a share of the others'.
    pub slow_worker: Option<f64>,
}

impl Model {
    /// For a message of `bytes`: the time of the MPI thread, then of the master's loop.
    pub(super) fn handling_seconds(&self, bytes: u64) -> [f64; 2] {
        [0, 1].map(|thread| self.per_message[thread] + bytes as f64 * self.per_byte[thread])
    }
}

pub(crate) struct Simulation {
    pub costs: TileCosts,
    pub model: Model,
    /// With the samples per pixel of the smallest number of workers.
    pub settings: ImageSettings,
    pub tile_side: u32,
    pub frames: u32,
}

impl Simulation {
    /// `ranks` is in rising order.
    pub fn run(&self, scaling: Scaling, ranks: &[u32]) -> Result<Runs> {
        let settings = |count| ImageSettings {
            spp: scaling.spp(self.settings.spp, ranks[0], count),
            ..self.settings
        };
        let largest = settings(ranks[ranks.len() - 1]);
        largest.check()?;
        let grid = Grid { area: largest.area(), side: self.tile_side };
        let too_large = |what| Error::Input(format!("a simulation may have at most {what}"));
        if f64::from(grid.tile_count()) * f64::from(self.frames) > MOST_TILES {
            return Err(too_large(format!("{MOST_TILES} tiles in all its frames")));
        }
        let tile_seconds = self.tile_seconds(grid);
        let frame = tile_seconds.iter().zip(0..).map(|(seconds, tile)| {
            seconds * grid.tile(tile).pixel_count() as f64 * f64::from(largest.spp)
        });
        if frame.sum::<f64>() * f64::from(self.frames) > MOST_DEVICE_SECONDS {
            return Err(too_large(format!("{MOST_DEVICE_SECONDS} seconds of rendering")));
        }
        let run = |&count| cluster::run(self, &settings(count), &tile_seconds, count);
        let finished = ranks.par_iter().map(run).collect();
        Ok(Runs { finished, failures: Vec::new(), simulated: true, method: self.method() })
    }

    /// The device that every worker is taken to have.
    pub(super) fn device(&self) -> &WorkerReport {
        let workers = self.costs.report.workers.iter();
        workers.max_by_key(|worker| worker.samples).expect("the costs were checked")
    }

    /// For each sample. What the measured render lost with its own leases is taken out.
    fn tile_seconds(&self, grid: Grid) -> Vec<f64> {
        let WorkerReport { leases, busy_seconds, .. } = *self.device();
        let lost = ratio(self.model.per_lease * leases as f64, busy_seconds).min(0.5);
        self.costs.stretched_to(grid).iter().map(|seconds| seconds * (1.0 - lost)).collect()
    }

    /// For each pixel, the seconds of resolving and of saving.
    pub(super) fn pixel_seconds(&self) -> [f64; 2] {
        let Report { width, height, frames, master, .. } = &self.costs.report;
        let pixels = f64::from(*width) * f64::from(*height) * f64::from(*frames);
        [master.resolve_seconds, master.save_seconds].map(|seconds| ratio(seconds, pixels))
    }

    fn method(&self) -> Vec<String> {
        let (Report { width, height, spp, .. }, model) = (&self.costs.report, self.model);
        let [resolve, save] = self.pixel_seconds().map(|seconds| seconds * 1e9);
        let mut method = vec![
            format!(
                "SIMULATED: the real scheduler, with tile costs from a render of {width}x{height} \
                 at {spp} spp that reached {:.2} M samples a second on one device. Every frame \
                 costs the same, and a lease {:.2} ms more.",
                self.device().samples_per_second / 1e6,
                model.per_lease * 1e3
            ),
            format!(
                "The network has {:.1} Gb/s and {:.1} µs, and the master {} cores. Its MPI thread \
                 and its loop take {:.1} and {:.1} µs a message, and {:.3} and {:.3} ns a byte. \
                 A byte in fresh memory takes {:.3} ns more, and its checksum {:.3} ns of a core.",
                model.bytes_per_second * 8e-9,
                model.latency * 1e6,
                model.master_cores,
                model.per_message[0] * 1e6,
                model.per_message[1] * 1e6,
                model.per_byte[0] * 1e9,
                model.per_byte[1] * 1e9,
                model.per_fresh_byte * 1e9,
                model.per_checked_byte * 1e9
            ),
            format!(
                "As in that render, a pixel takes {resolve:.1} ns of a core to resolve and \
                 {save:.2} ns to save. Each write to the disk takes {:.2} ms more.",
                model.per_sync * 1e3
            ),
            "Times count from the first lease, with every device ready: no loading, no start-up."
                .into(),
        ];
        method.extend(model.slow_worker.map(|speed| {
            format!("Among several workers, one has {speed:.3} of the others' speed.")
        }));
        method
    }
}
