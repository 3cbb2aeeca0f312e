//! A scene as a job holds it, and as the workers of a host share it.

use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bits::bit;
use super::compiled_scene::CompiledScene;
use super::materials::Materials;
use super::media::{self, Media};
use super::prototypes::Prototypes;
use super::sections::{KINDS, PerSegment, SectionWriter, SegmentKind, TexturesHeader, TopHeader};
use super::segment::{Manifest, Segment};
use super::space::Space;
use super::tree::Tree;
use super::trees::{Builders, Trees, builder_from_environment};
use super::{back_to_back, check, environment, instances, lights, shapes, volumes, wide_triangles};
use crate::bvh::Builder;
use crate::error::Result;
use crate::layout::{FEATURE_FAR_PLANE, FEATURE_UNLIT};
use crate::scene::{AlphaMode, Scene};

/// The segments that follow a scene's geometry or tree.
type Shading = [Arc<Segment>; KINDS.len() - 1];

fn with_first<T>(first: T, rest: [T; KINDS.len() - 1]) -> PerSegment<T> {
    let mut all = std::iter::once(first).chain(rest);
    std::array::from_fn(|_| all.next().expect("there is one for each kind"))
}

/// What a rank must know of a scene to fetch it and build its trees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SceneRef {
    pub manifest: Manifest,
    /// The only builder to use.
    pub builder: Option<Builder>,
}

/// Its tree may be replaced while it is rendered.
pub(crate) struct SharedScene {
    trees: Arc<Trees>,
    shading: Shading,
}

/// A scene before it has a tree.
pub(crate) struct SceneSegments {
    prototypes: Prototypes,
    shading: Shading,
}

impl SceneSegments {
    pub fn new(mut scene: Scene) -> Result<Self> {
        let bounds = scene.bounds();
        let space = Space::around(scene.origin, bounds);
        back_to_back::pair_faces(&mut scene);
        let is_corrected = wide_triangles::subdivide(&mut scene, bounds) || scene.is_corrected;
        let has_blending = scene.materials.iter().any(|it| it.alpha_mode == AlphaMode::Blend);
        let materials = Materials::new(&scene, &space);
        let prototypes = Prototypes::new(&scene, &space, &materials)?;
        let textures =
            Segment::named_by_content(SegmentKind::Textures, materials.textures.write(&scene)?)?;
        let geometry = prototypes.geometry();
        let instances = instances::compile(&scene.instanced, &space, &geometry);
        let (shapes, shape_features) = shapes::compile(&scene, &space)?;
        let (volumes, volume_features) =
            volumes::compile(&scene.volumes, &Media::new(&scene.media, &space)?, &space)?;
        let camera_medium = media::path_medium(scene.camera_medium);
        let of_shapes =
            scene.shapes.iter().map(|it| materials.peak_emissions[it.material as usize]);
        let of_unlit = (materials.features & FEATURE_UNLIT != 0).then_some(1.0);
        let unsampled = of_shapes.chain(volumes::peak_emissions(&scene.volumes)).chain(of_unlit);
        let unsampled = Vec::from_iter(unsampled.chain(media::peak_emissions(&scene.media)));
        let has_far_plane = scene.cameras.iter().any(|(_, camera)| camera.far.is_some());
        let (sources, sky) = (take(&mut scene.lights), scene.environment.take());
        // The builder needs its memory, and freeing gigabytes takes a while.
        rayon::spawn(move || drop(scene));

        let texels = textures.array(textures.header::<TexturesHeader>().texels);
        let mut lights =
            lights::compile(&sources, &space, &materials, texels, &geometry, prototypes.emitters());
        lights.peaks.extend(unsampled);
        let sky = environment::compile(sky.as_ref());
        let (tree_chance, suns, environment) = lights.share_samples(&sky);
        let mut top = SectionWriter::new();
        let header = TopHeader {
            light_nodes: top.copy(&lights.nodes),
            emitter_bit_trails: top.copy(&lights.emitter_bit_trails),
            lamps: top.copy(&lights.lamps),
            suns: top.copy(&suns),
            instance_nodes: top.copy(&instances.nodes),
            instances: top.copy(&instances.records),
            last_root: geometry.prototype_count() - 1,
            last_first_material: instances
                .records
                .iter()
                .map(|it| it.first_material)
                .fold(0, u32::max),
            instance_padding: instances.padding,
            features: geometry.features()
                | materials.features
                | instances.features
                | shape_features
                | volume_features
                | lights.features
                | sky.features
                | bit(has_far_plane, FEATURE_FAR_PLANE),
            camera_medium,
            tree_chance,
            light_range: lights.range(&sky),
            unit_length: space.unit_length as f32,
            environment,
            is_corrected: is_corrected.into(),
            has_blending: has_blending.into(),
        };
        let shading = [
            textures,
            Segment::named_by_content(SegmentKind::Materials, materials.write()?)?,
            Segment::named_by_content(SegmentKind::EnvironmentMap, sky.write()?)?,
            Segment::named_by_content(SegmentKind::Shapes, shapes)?,
            Segment::named_by_content(SegmentKind::Volumes, volumes)?,
            Segment::named_by_content(SegmentKind::Top, top.allocate(&header)?)?,
        ];
        Ok(Self { prototypes, shading: shading.map(Arc::new) })
    }

    /// From [`Self::all`] in another process.
    pub fn received(all: Vec<Arc<Segment>>) -> Result<Self> {
        let all: PerSegment<_> = all.try_into().map_err(|_| check::damaged("manifest"))?;
        let [geometry, shading @ ..] = all;
        Ok(Self { prototypes: Prototypes::from_segment(geometry), shading })
    }

    pub fn has_geometry_of(&self, trees: &Trees) -> bool {
        trees.geometry() == self.prototypes.segment().reference()
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Segment>> {
        std::iter::once(self.prototypes.segment()).chain(&self.shading)
    }
}

impl SharedScene {
    pub fn new(scene: Scene, builders: &Builders) -> Result<Self> {
        Self::with_first_tree(SceneSegments::new(scene)?, builders, None)
    }

    /// It shares the `earlier` trees if those are of the same geometry.
    pub fn with_first_tree(
        segments: SceneSegments,
        builders: &Builders,
        earlier: Option<Arc<Trees>>,
    ) -> Result<Self> {
        match earlier.filter(|trees| segments.has_geometry_of(trees)) {
            Some(trees) => Self::from_parts(trees, segments.shading),
            None => Self::build(segments, builder_from_environment()?, builders),
        }
    }

    #[cfg(test)]
    pub fn with_builder(scene: Scene, builder: Option<Builder>) -> Result<Self> {
        Self::build(SceneSegments::new(scene)?, builder, &Builders::default())
    }

    /// A `builder` makes its only tree.
    fn build(
        segments: SceneSegments,
        builder: Option<Builder>,
        builders: &Builders,
    ) -> Result<Self> {
        let trees = Trees::build(segments.prototypes, builder, builders)?;
        Self::from_parts(Arc::new(trees), segments.shading)
    }

    pub fn from_parts(trees: Arc<Trees>, shading: Shading) -> Result<Self> {
        let scene = Self { trees, shading };
        CompiledScene::from_segments(scene.segments_with(scene.trees.best().segment))?;
        Ok(scene)
    }

    fn segments_with(&self, first: Arc<Segment>) -> PerSegment<Arc<Segment>> {
        with_first(first, self.shading.clone())
    }

    pub fn trees(&self) -> &Arc<Trees> {
        &self.trees
    }

    /// With its geometry and its tree.
    pub fn byte_count(&self) -> u64 {
        self.manifest().iter().map(|segment| segment.bytes).sum::<u64>()
            + self.trees.best().info.bytes
    }

    /// Names it between hosts: by its geometry, and not by a tree.
    pub fn manifest(&self) -> Manifest {
        with_first(self.trees.geometry(), self.shading.each_ref().map(|it| it.reference()))
    }

    pub fn reference(&self) -> SceneRef {
        SceneRef { manifest: self.manifest(), builder: self.trees.chosen_builder() }
    }

    /// Those of its manifest that this process has.
    pub fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        self.trees.geometry_segment().into_iter().chain(&self.shading)
    }

    pub fn with_best_tree(&self) -> (CompiledScene, Tree) {
        let tree = self.trees.best();
        let scene = CompiledScene::from_segments(self.segments_with(tree.segment.clone()));
        (scene.expect("all its trees fit the other segments if the first did"), tree)
    }
}
