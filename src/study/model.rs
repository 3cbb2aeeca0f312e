//! What a simulated cluster takes for each piece of work: measured in one render, or assumed.

use super::Scaling;
use super::rank::FrameCosts;
use crate::job::FilmScale;
use crate::report::{Report, TileCosts, WorkerReport, ratio};
use crate::schedule::LEASE_SECONDS;
use crate::settings::ImageSettings;
use crate::tile::Grid;

/// A path of the probe for a frame's film scale takes a core this long, as in the kitchen.
const PROBE_PATH_SECONDS: f64 = 7e-6;
const FIRST_FRAMES: u32 = FilmScale::FIRST_FRAMES as u32;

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
    /// From the launcher's start until the ranks run.
    pub launch: f64,
    /// For reading a scene and building its tree. Nothing for what the measured render took.
    pub per_load: Option<f64>,
    /// What a device stands still for when it goes on to another scene.
    pub per_switch: f64,
    /// For each call of rank 0 to the file system, when it commits whole frames.
    pub per_rename: f64,
    /// Those of each rank that encodes frames.
    pub worker_cores: u32,
    /// If not, all frames go through rank 0.
    pub has_shared_files: bool,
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
    /// In weak scaling, with the samples of the fewest workers, or the frames of the most.
    pub work: Workload,
    pub tile_side: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Workload {
    pub settings: ImageSettings,
    pub frames_per_scene: u32,
    /// Of a series or a batch.
    pub scenes: Option<u32>,
}

impl Workload {
    pub(super) fn frame_count(&self) -> u32 {
        self.frames_per_scene * self.scenes.unwrap_or(1)
    }

    /// On `count` of these numbers of `ranks`.
    pub(super) fn scaled(self, scaling: Scaling, ranks: &[u32], count: u32) -> Self {
        let settings =
            ImageSettings { spp: scaling.spp(self.settings.spp, ranks, count), ..self.settings };
        let part = |all| scaling.frames(all, ranks, count);
        match self.scenes {
            Some(scenes) => Self { settings, scenes: Some(part(scenes)), ..self },
            None => Self { settings, frames_per_scene: part(self.frames_per_scene), scenes: None },
        }
    }
}

impl Simulation {
    /// The device that every worker is taken to have.
    pub(super) fn device(&self) -> &WorkerReport {
        let workers = self.costs.report.workers.iter();
        workers.max_by_key(|worker| worker.samples).expect("the costs were checked")
    }

    /// For each sample. What the measured render lost with its own leases is taken out.
    pub(super) fn tile_seconds(&self, grid: Grid) -> Vec<f64> {
        let WorkerReport { leases, busy_seconds, .. } = *self.device();
        let lost = ratio(self.model.per_lease * leases as f64, busy_seconds).min(0.5);
        self.costs.stretched_to(grid).iter().map(|seconds| seconds * (1.0 - lost)).collect()
    }

    /// For reading one scene, and for compiling it with its tree.
    pub(super) fn load_seconds(&self) -> [f64; 2] {
        let Report { scenes, load_seconds, bvh_seconds, master, .. } = &self.costs.report;
        match self.model.per_load {
            Some(seconds) => [seconds / 2.0; 2],
            None if master.load_seconds > 0.0 => {
                [ratio(master.load_seconds, f64::from(*scenes)) / 2.0; 2]
            }
            None => [*load_seconds, *bvh_seconds],
        }
    }

    /// For the film scales of a scene's first `count` frames, beside those that the measured one
    /// took the time for.
    pub(super) fn probe_seconds(&self, count: u32, cores: u32) -> f64 {
        let Report { frames, scenes, .. } = self.costs.report;
        let before_job = if scenes > 1 { frames / scenes } else { frames.min(FIRST_FRAMES) };
        let frames = count.saturating_sub(before_job);
        f64::from(frames * FilmScale::PROBE_PATHS) * PROBE_PATH_SECONDS / f64::from(cores)
    }

    /// What rank 0 takes to read and to compile before it lends anything. For a series it surveys a
    /// few steps, as the measured series did; a batch is taken to start as that series or as a still.
    pub(super) fn seconds_before_job(&self, work: Workload) -> [f64; 2] {
        let [read, compile] = self.load_seconds();
        match work.scenes {
            Some(_) => [self.costs.report.load_seconds, 0.0],
            None => {
                let first = work.frames_per_scene.min(FIRST_FRAMES);
                [read, compile + self.probe_seconds(first, self.model.master_cores)]
            }
        }
    }

    /// When every device is open. They start while rank 0 loads.
    pub(super) fn opened_at(&self) -> f64 {
        let Report { load_seconds, bvh_seconds, device_start_seconds, master, .. } =
            &self.costs.report;
        // The first lease of a measured series waited for its first scene too.
        let first_scene =
            if master.load_seconds > 0.0 { self.load_seconds().iter().sum() } else { 0.0 };
        let first_lease =
            load_seconds + bvh_seconds + (device_start_seconds - first_scene).max(0.0);
        self.model.launch + first_lease.min(self.device().init_seconds)
    }

    /// When a rank's device holds a scene that rank 0 has at `now`. Each rank is taken to be a host,
    /// which gets the scene down a binary tree and then builds its own tree of it.
    pub(super) fn ready_at(&self, now: f64, rank: u32, is_of_series: bool) -> f64 {
        let bytes = self.device().trees.first().map_or(0, |it| it.scene_bytes.unwrap_or(it.bytes));
        let hop = 2.0 * bytes as f64 / self.model.bytes_per_second + self.model.latency;
        let tree = if rank > 0 { self.load_seconds()[1] } else { 0.0 };
        let first = (!is_of_series).then_some(self.costs.report.device_start_seconds);
        let upload = first.filter(|_| self.costs.report.master.load_seconds == 0.0);
        let spread = now + f64::from((rank + 1).ilog2()) * hop + tree;
        (spread + upload.unwrap_or(self.model.per_switch)).max(self.opened_at())
    }

    pub(super) fn frame_costs(
        &self,
        work: Workload,
        grid: Grid,
        tile_seconds: &[f64],
    ) -> FrameCosts {
        let (model, threads, pixels) = (self.model, self.device().threads, grid.area.pixel_count());
        let tiles = tile_seconds.iter().zip(0..);
        let sample: f64 =
            tiles.map(|(seconds, tile)| seconds * grid.tile(tile).pixel_count() as f64).sum();
        let [resolve, save] = self.pixel_seconds().map(|seconds| seconds * pixels as f64);
        let cores = if threads > 0 { threads } else { model.worker_cores };
        let load = self.load_seconds().iter().sum::<f64>()
            + self.probe_seconds(work.frames_per_scene, cores);
        FrameCosts {
            load: if work.scenes.is_some() { load } else { 0.0 },
            switch: model.per_switch,
            render: sample * f64::from(work.settings.spp) * (1.0 + model.per_lease / LEASE_SECONDS),
            resolve: resolve / f64::from(cores),
            save: save + model.per_sync,
            samples: pixels * u64::from(work.settings.spp),
            shares_cores: threads > 0,
        }
    }

    /// For each pixel, the seconds of resolving and of saving.
    pub(super) fn pixel_seconds(&self) -> [f64; 2] {
        let Report { width, height, frames, master, .. } = &self.costs.report;
        let pixels = f64::from(*width) * f64::from(*height) * f64::from(*frames);
        [master.resolve_seconds, master.save_seconds].map(|seconds| ratio(seconds, pixels))
    }
}
