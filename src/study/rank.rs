//! A simulated worker: its device, and for whole frames its loader and its writer.

use std::collections::VecDeque;
use std::ops::Range;

use super::server::Server;
use crate::protocol::{LeaseId, WorkDone};

pub(super) struct TileLease {
    pub id: LeaseId,
    pub seconds: f64,
    pub seconds_left: f64,
    pub result_bytes: u64,
}

/// What a worker takes for whole frames, in seconds.
#[derive(Clone, Copy)]
pub(super) struct FrameCosts {
    /// For each scene that it loads: beside the device, and then on it.
    pub load: f64,
    pub switch: f64,
    /// For each frame.
    pub render: f64,
    pub resolve: f64,
    pub save: f64,
    pub samples: u64,
    /// The device is the CPU, so nothing runs beside it.
    pub shares_cores: bool,
}

struct FrameLease {
    id: LeaseId,
    /// When the device has it.
    span: Range<f64>,
    work: WorkDone,
}

#[derive(Default)]
pub(super) struct Rank {
    /// The first few share the device evenly.
    tiles: VecDeque<TileLease>,
    changed_at: f64,
    /// How often `tiles` has changed.
    pub changes: u64,
    frames: VecDeque<FrameLease>,
    /// The last that it loaded.
    scene: Option<u32>,
    loader: Server,
    device: Server,
    resolver: Server,
    disk: Server,
}

impl Rank {
    /// Brings the device up to `now`, when it gets a lease or else finishes one. Returns the one that
    /// it has finished, and when it will finish the next.
    pub fn advance(
        &mut self,
        now: f64,
        streams: usize,
        arrival: Option<TileLease>,
    ) -> (Option<TileLease>, Option<f64>) {
        let each = (now - self.changed_at) / self.tiles.len().clamp(1, streams) as f64;
        self.tiles.iter_mut().take(streams).for_each(|lease| lease.seconds_left -= each);
        (self.changed_at, self.changes) = (now, self.changes + 1);
        let shortest = |leases: &VecDeque<TileLease>| {
            let running = leases.iter().take(streams).map(|lease| lease.seconds_left.max(0.0));
            running.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
        };
        let ended = shortest(&self.tiles).filter(|_| arrival.is_none());
        let ended = ended.and_then(|(index, _)| self.tiles.remove(index));
        self.tiles.extend(arrival);
        let sharers = self.tiles.len().min(streams) as f64;
        (ended, shortest(&self.tiles).map(|(_, seconds)| now + seconds * sharers))
    }

    /// Takes `count` whole frames, of a `scene` if it must load that. Returns when their parts are
    /// written, and what it will have done.
    pub fn take_frames(
        &mut self,
        now: f64,
        (id, count): (LeaseId, usize),
        scene: Option<u32>,
        costs: FrameCosts,
    ) -> (f64, WorkDone) {
        let is_new = scene.is_some() && std::mem::replace(&mut self.scene, scene) != scene;
        let [load, switch] = if is_new { [costs.load, costs.switch] } else { [0.0; 2] };
        let [render, resolve, save] =
            [costs.render, costs.resolve, costs.save].map(|seconds| seconds * count as f64);
        let tiles: f64 = self.tiles.iter().map(|lease| lease.seconds_left).sum();
        let after_tiles = now.max(self.changed_at + tiles);
        let loaded = match (is_new, costs.shares_cores) {
            (true, true) => self.device.serve(after_tiles, load),
            (true, false) => self.loader.serve(now, load),
            (false, _) => now,
        };
        let seconds = render + if costs.shares_cores { resolve } else { 0.0 };
        let rendered = self.device.serve(loaded.max(after_tiles), switch + seconds);
        let span = rendered - seconds..rendered;
        // Strips are resolved as they are finished, and a frame is saved after its last.
        let resolved = self.resolver.serve(span.start, resolve).max(rendered);
        let saved = self.disk.serve(span.start + costs.render, save).max(resolved + costs.save);
        let samples = costs.samples * count as u64;
        let work =
            WorkDone { samples, device_seconds: seconds, load_seconds: load, ..Default::default() };
        self.frames.push_back(FrameLease { id, span, work });
        (saved, work)
    }

    /// Of the first lease of whole frames that is not rendered yet.
    pub fn progress(&mut self, now: f64) -> Option<(LeaseId, WorkDone)> {
        self.frames.retain(|lease| lease.span.end > now);
        let FrameLease { id, span, work } = self.frames.front()?;
        let share = ((now - span.start) / (span.end - span.start)).max(0.0);
        let (samples, device_seconds) =
            ((work.samples as f64 * share) as u64, work.device_seconds * share);
        let load_seconds = if share > 0.0 { work.load_seconds } else { 0.0 };
        Some((*id, WorkDone { samples, device_seconds, load_seconds, ..*work }))
    }
}
