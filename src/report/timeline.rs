//! When each lease was rendered and each frame written. It grows with the render, so it is kept
//! only on request. Times are seconds since the start of rank 0.

use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Timeline {
    /// Load, BVH, broadcast and the like, by name.
    pub phases: Vec<(String, Span)>,
    pub leases: Vec<LeaseRecord>,
    pub writes: Vec<WriteRecord>,
}

pub(crate) type Span = Range<f64>;

/// A lease whose result arrived.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LeaseRecord {
    /// Index into the report's workers.
    pub worker: u32,
    /// From the master sending the lease to its receiving the result.
    pub lent: Span,
    pub device_seconds: f64,
    pub result_bytes: u64,
    pub tasks: Vec<TaskRecord>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TaskRecord {
    pub frame: u32,
    pub columns: Range<u32>,
    pub rows: Range<u32>,
    pub samples: Range<u32>,
    pub rays: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct WriteRecord {
    pub frame: u32,
    pub span: Span,
}

impl LeaseRecord {
    pub fn sample_count(&self) -> u64 {
        self.tasks.iter().map(TaskRecord::sample_count).sum()
    }
}

impl TaskRecord {
    pub fn sample_count(&self) -> u64 {
        [&self.columns, &self.rows, &self.samples].map(|range| range.len() as u64).iter().product()
    }
}
