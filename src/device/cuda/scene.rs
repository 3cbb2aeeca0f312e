//! A scene in the GPU's memory.

use std::sync::Arc;

use super::memory::Buffer;
use super::program::Program;
use crate::compile::{CompiledScene, PerSegment, SegmentRef};
use crate::layout::{self, WordRange};
use crate::protocol::Failure;

/// The GPU's copy of a segment.
pub(super) struct GpuSegment {
    reference: SegmentRef,
    buffer: Buffer,
}

impl GpuSegment {
    pub fn upload(reference: SegmentRef, words: &[u64]) -> Result<Self, Failure> {
        let buffer = Buffer::new(reference.bytes as usize)?;
        buffer.upload(bytemuck::cast_slice(words)).map(|()| Self { reference, buffer })
    }
}

pub(in crate::device) struct GpuScene {
    program: Arc<Program>,
    /// It points into `segments`.
    layout: layout::Scene,
    segments: PerSegment<Arc<GpuSegment>>,
}

impl GpuScene {
    /// `segments` are the copies of the scene's, and `program` has its features.
    pub(super) fn new(
        scene: &CompiledScene,
        segments: PerSegment<Arc<GpuSegment>>,
        program: Arc<Program>,
    ) -> Self {
        let layout = scene.at(segments.each_ref().map(|segment| segment.buffer.address));
        Self { program, layout, segments }
    }

    pub(super) fn program(&self) -> &Program {
        &self.program
    }

    pub(super) fn layout(&self) -> layout::Scene {
        self.layout
    }

    pub(super) fn byte_count(&self) -> u64 {
        self.segments.iter().map(|segment| segment.reference.bytes).sum()
    }

    /// The words of each segment.
    pub(super) fn ranges(&self) -> PerSegment<WordRange> {
        self.segments.each_ref().map(|segment| {
            segment.buffer.words(segment.reference.bytes as usize / size_of::<u64>())
        })
    }

    /// What the [`Self::ranges`] summed to when they were compiled.
    pub(super) fn checksums(&self) -> PerSegment<u64> {
        self.segments.each_ref().map(|segment| segment.reference.checksum)
    }
}
