//! A scene as a job holds it, and as the workers of a host share it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::compiled_scene::CompiledScene;
use super::materials::Materials;
use super::prototype::Prototype;
use super::sections::{KINDS, PerSegment, SectionWriter, SegmentKind, TopHeader};
use super::segment::{Manifest, Segment};
use super::space::Space;
use super::trees::{Tree, Trees, builder_from_environment};
use super::{environment, lights};
use crate::bvh::{Builder, TreeInfo};
use crate::error::Result;
use crate::scene::Scene;

/// The segments that follow a scene's geometry or tree.
type Shading = [Arc<Segment>; KINDS.len() - 1];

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

impl SharedScene {
    pub fn new(scene: Scene) -> Result<Self> {
        Self::with_builder(scene, builder_from_environment()?)
    }

    /// The scene's meshes make one prototype. A `builder` makes its only tree.
    pub fn with_builder(mut scene: Scene, builder: Option<Builder>) -> Result<Self> {
        let space = Space::of(&scene);
        let materials = Materials::new(&scene, &space);
        let prototype = Prototype::new(&scene, &space, &materials)?;
        let textures = materials.textures.write(&scene)?;
        // The builder needs their memory, and freeing gigabytes takes a while.
        let copied = (std::mem::take(&mut scene.meshes), std::mem::take(&mut scene.images));
        rayon::spawn(move || drop(copied));

        let geometry = prototype.geometry();
        let lights =
            lights::compile(&scene.lights, &space, &materials, &geometry, prototype.emitters());
        let sky = environment::compile(scene.environment.as_ref());
        let (tree_chance, suns, environment) = lights.share_samples(&sky);
        let mut top = SectionWriter::new();
        let header = TopHeader {
            light_nodes: top.copy(&lights.nodes),
            emitter_bit_trails: top.copy(&lights.emitter_bit_trails),
            lamps: top.copy(&lights.lamps),
            suns: top.copy(&suns),
            features: geometry.features() | materials.features | lights.features | sky.features,
            tree_chance,
            light_range: lights.range(&sky),
            unit_length: space.unit_length as f32,
            environment,
        };
        let shading = [
            Segment::named_by_content(SegmentKind::Textures, textures)?,
            Segment::named_by_content(SegmentKind::Materials, materials.write()?)?,
            Segment::named_by_content(SegmentKind::EnvironmentMap, sky.write()?)?,
            Segment::named_by_content(SegmentKind::Top, top.allocate(&header)?)?,
        ];
        Self::from_parts(Arc::new(Trees::build(prototype, builder, 0)?), shading.map(Arc::new))
    }

    pub fn from_parts(trees: Arc<Trees>, shading: Shading) -> Result<Self> {
        let scene = Self { trees, shading };
        CompiledScene::from_segments(scene.segments_with(scene.trees.best().segment))?;
        Ok(scene)
    }

    fn segments_with(&self, first: Arc<Segment>) -> PerSegment<Arc<Segment>> {
        let [textures, materials, map, top] = self.shading.clone();
        [first, textures, materials, map, top]
    }

    pub fn trees(&self) -> &Arc<Trees> {
        &self.trees
    }

    /// Names it between hosts: by its geometry, and not by a tree.
    pub fn manifest(&self) -> Manifest {
        let [textures, materials, map, top] = self.shading.each_ref().map(|it| it.reference());
        [self.trees.geometry(), textures, materials, map, top]
    }

    pub fn reference(&self) -> SceneRef {
        SceneRef { manifest: self.manifest(), builder: self.trees.chosen_builder() }
    }

    /// Those of its manifest that this process has.
    pub fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        self.trees.geometry_segment().into_iter().chain(&self.shading)
    }

    pub fn with_best_tree(&self) -> (CompiledScene, TreeInfo) {
        let Tree { segment, info } = self.trees.best();
        let scene = CompiledScene::from_segments(self.segments_with(segment));
        (scene.expect("all its trees fit the other segments if the first did"), info)
    }
}
