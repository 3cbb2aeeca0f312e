//! What the master, the workers and their device processes say to each other.

mod batch;
mod failure;
mod packet;

use serde::{Deserialize, Serialize};

pub(crate) use batch::{Batch, BatchResult};
pub(crate) use failure::{Cause, Failure, Remedy};
pub(crate) use packet::{Checksum, Message, pack, receive, send, unpack};

/// Under MPI a worker's rank; on a single node, its GPU's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct WorkerId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LeaseId(pub u64);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeviceInfo {
    pub name: String,
    /// Threads that render on the CPU; 0 for a GPU.
    pub threads: u32,
    pub gpu: Option<GpuInfo>,
    /// Why it is the CPU, where that was not asked for.
    pub fallback: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct GpuInfo {
    /// Among those that the process sees.
    pub ordinal: u32,
    pub visible_gpus: u32,
    pub uuid: String,
    /// The newest CUDA that the driver supports.
    pub driver: String,
    pub free_bytes: u64,
    /// The version that would be used, if that was asked for and one is found.
    pub nvrtc: Option<String>,
}

/// From the master to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// The scene is there. A device must render `probe` right before it gets work.
    Start {
        probe: Batch,
    },
    Lease {
        id: LeaseId,
        batch: Batch,
    },
    /// Start the device afresh, to see whether that works.
    Restart,
}

/// From a worker to the master.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Note {
    Hello {
        host: String,
        cores: Vec<u32>,
        mpi_library: Option<String>,
    },
    /// The scene has reached its rank.
    HasScene,
    /// A try at starting a device failed. Unless `is_last`, another follows.
    StartFailed {
        failure: Failure,
        is_last: bool,
    },
    Opened(DeviceInfo),
    /// The device has passed the probe. `seconds` leaves out the wait for the scene.
    Ready {
        seconds: f64,
    },
    Result {
        lease: LeaseId,
        device_seconds: f64,
        block: BatchResult,
    },
    /// The device is gone with its leases. Unless `is_last`, it is started again.
    DeviceLost {
        failure: Failure,
        is_last: bool,
    },
    /// The rank is alive.
    Heartbeat,
    /// The rank got a signal to save and stop.
    Interrupted,
}
