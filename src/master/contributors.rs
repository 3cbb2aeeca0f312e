//! Translates between the scheduler's contributors and the devices that a checkpoint names, so that
//! a device that is caught after a resume loses its earlier work too.

use std::collections::{BTreeMap, BTreeSet};

use crate::checkpoint::{Checkpoint, UNKNOWN_DEVICE};
use crate::protocol::{DeviceInfo, WorkerId};
use crate::schedule::{Contributor, TileProgress, Work};

/// For each worker, the devices that it has opened, as indices into the checkpoint's.
#[derive(Default)]
pub(super) struct WorkerDevices(BTreeMap<WorkerId, BTreeSet<u32>>);

impl WorkerDevices {
    pub fn on_opened(
        &mut self,
        id: WorkerId,
        host: &str,
        device: &DeviceInfo,
        saved: &mut Checkpoint,
    ) {
        let name = device.gpu.as_ref().map_or(format!("CPU of {host}"), |gpu| gpu.uuid.clone());
        self.0.entry(id).or_default().insert(saved.device_index(&name));
    }

    pub fn devices_of(&self, contributors: &[Contributor]) -> Vec<u32> {
        let mut devices = BTreeSet::new();
        for contributor in contributors {
            match contributor {
                Contributor::Worker(id) => devices.extend(self.0.get(id).into_iter().flatten()),
                Contributor::Earlier(device) => _ = devices.insert(*device),
            }
        }
        devices.into_iter().collect()
    }

    /// The devices of earlier runs that may be this worker's.
    pub fn earlier(&self, id: WorkerId, saved: &Checkpoint) -> Vec<u32> {
        let unknown = saved.devices.iter().position(|name| name == UNKNOWN_DEVICE);
        let own = self.devices_of(&[Contributor::Worker(id)]);
        own.into_iter().chain(unknown.map(|index| index as u32)).collect()
    }
}

/// Enters what `saved` has into `work`.
pub(super) fn resume(work: &mut Work, saved: &Checkpoint) {
    let earlier = |devices: &[u32]| devices.iter().copied().map(Contributor::Earlier).collect();
    work.frames.retain(|frame| !saved.finished.contains_key(frame));
    work.closed.extend(saved.finished.iter().map(|(&frame, it)| (frame, earlier(&it.devices))));
    for (&frame, partial) in &saved.partial {
        let tiles = partial.tiles.iter().map(|tile| TileProgress {
            done: tile.done.clone(),
            contributors: earlier(&tile.devices),
        });
        work.resumed.insert(frame, tiles.collect());
    }
}
