//! Turns a scene into the one run of bytes that the kernels read and that ranks pass around.

mod check;
mod environment;
mod geometry;
mod light_tree;
mod lights;
mod materials;
mod memory;
mod space;
mod textures;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::bvh;
use crate::error::Result;
use crate::kernel::SceneView;
use crate::layout::{self, SECTION_ALIGNMENT, SceneHeader, Section};
use crate::scene::Scene;
use geometry::Geometry;
use materials::Materials;
pub(crate) use memory::{SharedBytes, SharedBytesMut};
pub(crate) use space::Space;

/// A scene whose every index has been checked, so that the kernels may trust it.
pub(crate) struct CompiledScene {
    bytes: SharedBytes,
}

impl CompiledScene {
    pub fn new(scene: &Scene) -> Result<Self> {
        let space = Space::of(scene);
        let materials = Materials::new(scene, &space);
        let geometry = Geometry::new(scene, &space, &materials);
        let bvh = bvh::build(&geometry);
        let lights = lights::compile(scene, &space, &materials, &geometry, &bvh.triangle_ids);
        let Materials { textures, .. } = &materials;
        let sky = environment::compile(scene.environment.as_ref(), textures.records.len());
        let features = geometry.features() | materials.features | lights.features | sky.features;
        let (tree_chance, suns, environment) = lights.share_samples(&sky);

        let mut layout = Layout::default();
        layout.reserve::<SceneHeader>(1);
        let slots = bvh.triangle_ids.len();
        let slots_if = |feature: u32| if features & feature != 0 { slots } else { 0 };
        let header = SceneHeader {
            features,
            tree_chance,
            film_scale: film_scale(lights.brightest.max(sky.brightest)),
            unit_length: space.unit_length as f32,
            environment,
            nodes: layout.copy(&bvh.nodes),
            triangles: layout.reserve::<layout::Triangle>(slots),
            normals: layout.reserve::<layout::TriangleNormals>(slots_if(layout::FEATURE_NORMALS)),
            uvs: layout.reserve::<layout::TriangleUvs>(slots_if(layout::FEATURE_TEXTURES)),
            colors: layout.reserve::<layout::TriangleColors>(slots_if(layout::FEATURE_COLORS)),
            objects: layout.copy(&geometry.objects),
            materials: layout.copy(&materials.records),
            textures: layout
                .reserve::<layout::Texture>(textures.records.len() + sky.map.iter().len()),
            texels: layout.reserve::<[u32; 4]>(textures.texel_blocks + sky.texels.len()),
            srgb_table: layout.copy(&textures.srgb_table),
            albedo_tables: layout.copy(&materials.albedo_tables),
            light_nodes: layout.copy(&lights.nodes),
            emitters: layout.copy(&lights.emitters),
            lamps: layout.copy(&lights.lamps),
            suns: layout.copy(&suns),
            environment_sums: layout.copy(&sky.sums),
        };

        let mut bytes = layout.allocate()?;
        bytes[..size_of::<SceneHeader>()].copy_from_slice(bytemuck::bytes_of(&header));
        geometry.write(&bvh.triangle_ids, &lights.emitter_ids, &header, &mut bytes);
        let map =
            sky.map.map(|map| layout::Texture { offset: textures.texel_blocks as u32, ..map });
        let records: Vec<_> = textures.records.iter().copied().chain(map).collect();
        section_mut(&mut bytes, header.textures).copy_from_slice(&records);
        let (images, map) =
            section_mut(&mut bytes, header.texels).split_at_mut(textures.texel_blocks);
        textures.write(scene, images);
        map.copy_from_slice(cast_slice(&sky.texels));
        Self::from_bytes(bytes.finish()?)
    }

    /// Takes over what [`Self::bytes`] gave another process.
    pub fn from_bytes(bytes: SharedBytes) -> Result<Self> {
        check::check(&bytes)?;
        Ok(Self { bytes })
    }

    pub fn bytes(&self) -> &SharedBytes {
        &self.bytes
    }

    pub fn header(&self) -> &SceneHeader {
        bytemuck::from_bytes(&self.bytes[..size_of::<SceneHeader>()])
    }

    /// For the CPU's kernels.
    pub fn view(&self) -> SceneView<'_> {
        // SAFETY: the bytes were checked, and the view borrows them.
        unsafe { SceneView::new(self.bytes.as_ptr().expose_provenance() as u64, *self.header()) }
    }
}

/// Leaves 2⁸ of headroom above the brightest light for samples of high weight, and 2³⁶ below it.
fn film_scale(brightest: f32) -> f32 {
    let exponent = layout::CONTRIBUTION_BITS as i32 - 8 - libm::frexpf(brightest).1;
    libm::scalbnf(1.0, exponent.clamp(-120, 120))
}

fn start_of(section: Section) -> usize {
    section.start as usize * SECTION_ALIGNMENT as usize
}

fn section<T: Pod>(bytes: &[u8], section: Section) -> Option<&[T]> {
    bytes.get(start_of(section)..)?.get(..section.count as usize * size_of::<T>()).map(cast_slice)
}

fn section_mut<T: Pod>(bytes: &mut [u8], section: Section) -> &mut [T] {
    cast_slice_mut(&mut bytes[start_of(section)..][..section.count as usize * size_of::<T>()])
}

/// Places sections one after the other.
#[derive(Default)]
struct Layout<'a> {
    end: usize,
    copies: Vec<(Section, &'a [u8])>,
}

impl<'a> Layout<'a> {
    fn reserve<T>(&mut self, count: usize) -> Section {
        let start = self.end.div_ceil(SECTION_ALIGNMENT as usize);
        self.end = start * SECTION_ALIGNMENT as usize + count * size_of::<T>();
        Section { start: start as u32, count: count as u32 }
    }

    fn copy<T: Pod>(&mut self, items: &'a [T]) -> Section {
        let section = self.reserve::<T>(items.len());
        self.copies.push((section, cast_slice(items)));
        section
    }

    fn allocate(self) -> Result<SharedBytesMut> {
        use rayon::prelude::*;
        const CHUNK: usize = 1 << 20;
        let mut bytes =
            SharedBytesMut::zeroed(self.end.next_multiple_of(SECTION_ALIGNMENT as usize))?;
        for (section, source) in self.copies {
            let target = bytes[start_of(section)..][..source.len()].par_chunks_mut(CHUNK);
            target.zip(source.par_chunks(CHUNK)).for_each(|(to, from)| to.copy_from_slice(from));
        }
        Ok(bytes)
    }
}
