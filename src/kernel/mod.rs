//! The kernels: their source for the GPU, and calls into their build for the CPU.

mod batch;
mod builds;

use std::marker::PhantomData;
use std::ops::Range;

use glam::{Vec2, Vec3};

use crate::guide::{HostGuides, Round, TrainingSums};
use crate::layout::guide::{ROUND_COPIES, TRAINING_VERTICES, Training, TrainingVertex};
use crate::layout::{self, CpuEntryPoints, Pointer, RayCounts, SUM_MARK, TabulatedLobe};
pub(crate) use batch::{Batch, BatchResult};
pub(crate) use builds::Build;

/// The GPU's two programs, each as one text.
pub(crate) const RENDER_SOURCE: &str = include_str!(concat!(env!("OUT_DIR"), "/entry_cuda.cu"));
pub(crate) const BUILD_SOURCE: &str =
    include_str!(concat!(env!("OUT_DIR"), "/entry_cuda_build.cu"));

/// Tells apart builds of different source, which may give different bits or send different messages.
pub(crate) fn build_name() -> String {
    concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_HASH")).into()
}

/// A scene that the CPU's kernels may read.
#[derive(Clone, Copy)]
pub(crate) struct HostScene<'a> {
    scene: &'a layout::Scene,
    arrays: PhantomData<&'a [u8]>,
}

impl<'a> HostScene<'a> {
    /// # Safety
    /// `scene` must point to the arrays of a checked scene, which stay in host memory for `'a`.
    pub unsafe fn new(scene: &'a layout::Scene) -> Self {
        Self { scene, arrays: PhantomData }
    }
}

impl std::ops::Add for RayCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let non_finite = self.non_finite.saturating_add(other.non_finite);
        Self { rays: self.rays + other.rays, non_finite, ..self }
    }
}

/// Adds the samples of these `pixels` of the batch to their `sums`, which start from
/// [`layout::SUM_MARK`].
pub(crate) fn render_pixels(
    scene: HostScene,
    batch: &Batch,
    guides: &HostGuides,
    pixels: Range<u32>,
    sums: &mut [u64],
) -> RayCounts {
    Build::fastest().render_pixels(scene, batch, guides, pixels, sums)
}

/// Renders a batch on this thread, without guides. The result has no marks and no checksum.
pub(crate) fn render_probe(scene: HostScene, batch: &Batch) -> BatchResult {
    Build::fastest().render_probe(scene, batch)
}

impl Build {
    fn render_pixels(
        &self,
        HostScene { scene, .. }: HostScene,
        batch: &Batch,
        guides: &HostGuides,
        pixels: Range<u32>,
        sums: &mut [u64],
    ) -> RayCounts {
        assert_eq!(sums.len(), pixels.len() * batch.sampling.channels as usize);
        let (tasks, path_count) = batch.tasks_and_paths(pixels.clone());
        let mut counts = RayCounts::default();
        // SAFETY: a `HostScene` has been checked, and the paths are those of the pixels in `sums`.
        unsafe {
            (self.entry_points.render_pixels)(
                scene,
                &batch.sampling,
                guides.layout(),
                tasks.as_ptr(),
                tasks.len() as u32,
                pixels.start,
                path_count,
                sums.as_mut_ptr(),
                &mut counts,
            )
        };
        counts
    }

    pub fn render_probe(&self, scene: HostScene, batch: &Batch) -> BatchResult {
        let (mut sums, pixels) = (vec![SUM_MARK; batch.sum_count()], 0..batch.pixel_count);
        let counts = self.render_pixels(scene, batch, &Default::default(), pixels, &mut sums);
        sums.iter_mut().for_each(|sum| *sum = sum.wrapping_sub(SUM_MARK));
        BatchResult { sums, counts, ..Default::default() }
    }
}

fn entry_points() -> &'static CpuEntryPoints {
    Build::fastest().entry_points
}

/// Traces these `paths` of a round of training, and adds to `sums`.
pub(crate) fn train(
    HostScene { scene, .. }: HostScene,
    round: &Round,
    paths: Range<u32>,
    sums: &mut TrainingSums,
) {
    assert_eq!(sums.cells.len(), round.guide.cell_count() * sums.cell_copies);
    assert_eq!(sums.round.len(), ROUND_COPIES as usize);
    let mut vertices: Vec<TrainingVertex> =
        Vec::with_capacity(paths.len() * TRAINING_VERTICES as usize);
    let training = Training {
        guide: round.guide.on_host(),
        vertices: Pointer::new(vertices.as_mut_ptr() as u64),
        round_sums: Pointer::new(sums.round.as_mut_ptr() as u64),
        cell_sums: Pointer::new(sums.cells.as_mut_ptr() as u64),
        cell_copies: sums.cell_copies as u32,
        first_path: paths.start,
        count: paths.len() as u32,
        ..round.training
    };
    // SAFETY: a `HostScene` has been checked, the sums suit the guide, and a round has no layers.
    // A path writes its records before they are read.
    unsafe { (entry_points().train)(scene, &round.sampling, &training) }
}

/// The checksum of `kernels/checksum.h`, of `words` with `addend` added to each. They stand at
/// `first_index` in a run whose checksum is the wrapping sum of its parts'.
pub(crate) fn checksum(words: &[u64], first_index: usize, addend: u64) -> u64 {
    let checksum = entry_points().checksum;
    // SAFETY: it only reads `words`.
    unsafe { checksum(words.as_ptr(), words.len() as u64, first_index as u64, addend) }
}

/// The mean colour of `lookups` that are spread evenly over a triangle. `texels` are all textures'.
pub(crate) fn mean_texel(
    texture: &layout::Texture,
    texels: &[layout::Words],
    srgb_table: &[f32; 256],
    uvs: [Vec2; 3],
    lookups: u32,
) -> Vec3 {
    let (own, mut mean) = (&texels[texture.offset as usize..], [0.0; 3]);
    let in_block = if texture.format == layout::TEXELS_FLOATS { 1 } else { 4 };
    assert!(
        (1..=own.len() * in_block).contains(&(texture.width as usize * texture.height as usize))
    );
    let uvs = layout::TriangleUvs { u: uvs.map(|uv| uv.x), v: uvs.map(|uv| uv.y) };
    let mean_texel = entry_points().mean_texel;
    // SAFETY: any coordinates are wrapped into the texture, which lies within `own`.
    unsafe { mean_texel(texture, own.as_ptr(), srgb_table.as_ptr(), &uvs, lookups, &mut mean) };
    mean.into()
}

/// One cell of a table: see `kernels/material/albedo_table.h`.
pub(crate) fn albedo_cell(row: u32, column: u32, lobe: &TabulatedLobe) -> [f32; 2] {
    let mut cell = [0.0; 2];
    // SAFETY: it only writes `cell`.
    unsafe { (entry_points().albedo_cell)(row, column, lobe, &mut cell) };
    cell
}

/// The share of the light at this cosine that the coat of a plastic reflects, or else transmits.
pub(crate) fn coat_albedo(
    plastic: &layout::bsdfs::BsdfNode,
    cosine: f32,
    is_reflected: bool,
) -> f32 {
    // SAFETY: it follows none of the node's indices.
    unsafe { (entry_points().coat_albedo)(plastic, cosine, is_reflected) }
}

/// Octahedral, 16 bits a coordinate. It is never zero.
pub(crate) fn pack_normal(normal: Vec3) -> u32 {
    // SAFETY: it only reads `normal`.
    unsafe { (entry_points().pack_normal)(&normal.to_array()) }
}
