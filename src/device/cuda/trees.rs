//! Builds a prototype's tree on the GPU: for its host, or again for itself in place of an upload.

use std::ptr::null_mut;
use std::sync::Arc;

use bytemuck::zeroed_vec;

use super::Gpu;
use super::builder::{GpuBvh, MOST_TRIANGLES, SCRATCH_BYTES_PER_TRIANGLE, TreeBuilder};
use super::memory::if_room;
use super::nvrtc::{Cubin, Source};
use super::scene::GpuSegment;
use crate::bvh::{Builder, Bvh, GpuBuild, cut_into_chunks, join_chunks};
use crate::compile::{PackedBvh, Prototypes, SegmentRef};
use crate::device::TreeFault;
use crate::layout::Node;
use crate::memory::FreeMemory;
use crate::protocol::{Cause, Failure, Remedy};

/// A chunk's triangles share no vertices.
const CHUNK_BYTES_PER_TRIANGLE: usize = 48 + SCRATCH_BYTES_PER_TRIANGLE;
/// Smaller chunks are left to the CPU's builder. The second is for a GPU that must build anyway.
const LEAST_CHUNKS: [usize; 2] = [1 << 20, 1 << 10];
/// For the builder's small arrays.
const SPARE_BYTES: usize = 1 << 20;

fn bytes_to_build(prototypes: &Prototypes) -> Option<usize> {
    let count = Some(prototypes.triangle_count() as usize).filter(|&it| it <= MOST_TRIANGLES)?;
    Some(prototypes.segment().bytes().len() + count * SCRATCH_BYTES_PER_TRIANGLE + SPARE_BYTES)
}

/// The CPU then tries, and refuses the scene with the sizes.
fn short_of_host_memory(error: crate::error::Error) -> Failure {
    Failure::new(Cause::OutOfMemory, Remedy::None, error.to_string())
}

impl GpuBvh {
    fn download(&self, nodes: &mut [Node], ids: &mut [u32]) -> Result<(), Failure> {
        self.nodes.read(0, nodes, null_mut())?;
        self.triangle_ids.read(0, ids, null_mut())
    }
}

impl Gpu {
    /// Nothing if it is left to the CPU, as it is for lack of memory.
    pub(super) fn build_for_host(
        &mut self,
        prototypes: &Prototypes,
        is_forced: bool,
        fault: TreeFault,
    ) -> Result<Option<(PackedBvh, GpuBuild)>, Failure> {
        let needed = bytes_to_build(prototypes).unwrap_or(usize::MAX);
        if needed > self.allocator.room()?.bytes() {
            self.segments.switch_to(&[], 0);
        }
        let room = self.allocator.room()?.bytes();
        // An eighth is left for the driver, and for others.
        let most = (room / 8 * 7).saturating_sub(SPARE_BYTES) / CHUNK_BYTES_PER_TRIANGLE;
        let on_host = Builder::Gpu.peak_bytes(prototypes.triangle_count());
        let built = if needed <= room {
            self.build_whole(prototypes, fault)
        } else if most >= LEAST_CHUNKS[usize::from(is_forced)] && on_host <= FreeMemory::now().bytes
        {
            self.build_in_chunks(prototypes, most.min(MOST_TRIANGLES), fault)
        } else {
            Ok(None)
        };
        if_room(built).map(Option::flatten)
    }

    /// Builds the host's `tree` again, unless it is here or there is no room for that.
    pub(super) fn build_again(
        &mut self,
        prototypes: &Prototypes,
        tree: SegmentRef,
        fault: TreeFault,
    ) -> Result<(), Failure> {
        let room = self.allocator.room()?.bytes();
        if self.segments.get(tree.id).is_some()
            || bytes_to_build(prototypes).is_none_or(|needed| needed > room)
        {
            return Ok(());
        }
        let built = self.with_bvh(prototypes, fault, |builder, bvh| builder.lay_out(bvh));
        match if_room(built)? {
            Some(Some((own, buffer))) if own == tree => {
                self.segments.insert(tree, Arc::new(GpuSegment::built(tree, buffer)));
                Ok(())
            }
            Some(_) => Err(Failure::corrupted("the tree that the GPU built")),
            None => Ok(()),
        }
    }

    /// Builds the BVH, and passes it to `then`.
    fn with_bvh<T>(
        &mut self,
        prototypes: &Prototypes,
        fault: TreeFault,
        then: impl FnOnce(&TreeBuilder, &GpuBvh) -> Result<T, Failure>,
    ) -> Result<Option<T>, Failure> {
        let kernels = match &mut self.build_kernels {
            Some(kernels) => kernels,
            none => {
                none.insert(Cubin::new(self.target, Source::Build)?.load(self.multiprocessors)?)
            }
        };
        let uploaded = TreeBuilder::new(kernels, &self.allocator, prototypes)?;
        // In this order the builder's memory is freed within the turn.
        let (_turn, builder) = (self.turn.write(), uploaded);
        let Some(bvh) = builder.build()? else { return Ok(None) };
        if let Some(bytes) = fault.bytes_to_clear(bvh.counts[0]) {
            bvh.nodes.fill(0, bytes, null_mut())?;
        }
        then(&builder, &bvh).map(Some)
    }

    /// Keeps the tree for the scene that is loaded next, if there is room.
    fn build_whole(
        &mut self,
        prototypes: &Prototypes,
        fault: TreeFault,
    ) -> Result<Option<(PackedBvh, GpuBuild)>, Failure> {
        let built = self.with_bvh(prototypes, fault, |builder, bvh| {
            let packed = PackedBvh::new(bvh.counts, |nodes, ids| bvh.download(nodes, ids));
            let build = GpuBuild { seconds: bvh.seconds, chunks: 1 };
            Ok((packed.map_err(short_of_host_memory)??, build, if_room(builder.lay_out(bvh))?))
        })?;
        let Some((packed, build, own)) = built else { return Ok(None) };
        if let Some((tree, buffer)) = own {
            self.segments.insert(tree, Arc::new(GpuSegment::built(tree, buffer)));
        }
        Ok(Some((packed, build)))
    }

    fn build_in_chunks(
        &mut self,
        prototypes: &Prototypes,
        most: usize,
        fault: TreeFault,
    ) -> Result<Option<(PackedBvh, GpuBuild)>, Failure> {
        // One chunk alone would pass for a tree that was built whole.
        let most = most.min((prototypes.triangle_count() as usize).div_ceil(2));
        let (mut chunks, mut seconds) = (Vec::new(), 0.0);
        let is_complete = std::thread::scope(|scope| {
            // The host gathers a chunk while the GPU builds the one before.
            let (sender, parts) = crossbeam_channel::bounded(0);
            scope.spawn(move || {
                let chunks = cut_into_chunks(&prototypes.geometry(), most).into_iter();
                chunks.map(|ids| prototypes.part(ids)).try_for_each(|part| sender.send(part).ok())
            });
            for part in parts {
                let (part, chunk) = part.map_err(short_of_host_memory)?;
                let built = self.with_bvh(&part, fault, |_, bvh| {
                    let (mut nodes, mut ids) = (zeroed_vec(bvh.counts[0]), vec![0; bvh.counts[1]]);
                    seconds += bvh.seconds;
                    bvh.download(&mut nodes, &mut ids)?;
                    Ok(Bvh { nodes, triangle_ids: ids, depth: bvh.depth })
                })?;
                let Some(bvh) = built else { return Ok(false) };
                chunks.push(chunk.with_tree(bvh));
            }
            Ok(true)
        })?;
        let build = GpuBuild { seconds, chunks: chunks.len() as u32 };
        let Some(bvh) = is_complete.then(|| join_chunks(chunks)).flatten() else { return Ok(None) };
        Ok(Some((PackedBvh::copy_of(&bvh).map_err(short_of_host_memory)?, build)))
    }
}
