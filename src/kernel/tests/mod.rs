//! Questions to single parts of the kernels, whose answers are known independently.

mod cameras;
mod chi_square;
mod energy;
mod lights;
mod lobes;
mod numbers;
mod shapes;
mod strategies;
mod surfaces;
mod traversal;

use glam::Vec3;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Kernels, SceneView};
use crate::compile::CompiledScene;
use crate::scene::Scene;

/// `Topic` in `kernels/inspect.h`.
#[repr(u32)]
#[derive(Clone, Copy, Default)]
enum Topic {
    #[default]
    TreeHit,
    BruteForceHit,
    BsdfSample,
    BsdfValue,
    LightSample,
    LightPdf,
    ScalarFunctions,
    RandomPair,
    FilterSample,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Question {
    topic: Topic,
    origin: Vec3,
    direction: Vec3,
    other: Vec3,
    u: Vec3,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
struct Answer {
    direction: Vec3,
    value: Vec3,
    pdf: f32,
    id: u32,
}

impl Kernels {
    fn ask(&self, scene: &CompiledScene, question: Question) -> Answer {
        // SAFETY: this is the type of `inspect` in `kernels/inspect.h`.
        let ask: extern "C" fn(&SceneView, &Question) -> Answer =
            unsafe { std::mem::transmute(self.ask) };
        ask(&scene.view(), &question)
    }
}

/// Takes questions in the scene's own units.
struct Probe(CompiledScene);

impl Probe {
    fn new(scene: &Scene) -> Self {
        Self(CompiledScene::new(scene).unwrap())
    }

    fn ask(&self, question: Question) -> Answer {
        let origin = question.origin / self.0.header().unit_length;
        Kernels::get().ask(&self.0, Question { origin, ..question })
    }

    /// For topics that need no ray.
    fn about(&self, topic: Topic, u: Vec3) -> Answer {
        self.ask(Question { topic, u, ..Default::default() })
    }
}

/// Numbers in [0, 1) that are the same on every run.
struct Random(u64);

impl Random {
    fn number(&mut self) -> f32 {
        self.0 += 1;
        (xxh3_64_with_seed(&self.0.to_le_bytes(), 1) >> 40) as f32 / (1 << 24) as f32
    }

    fn in_unit_cube(&mut self) -> Vec3 {
        Vec3::new(self.number(), self.number(), self.number())
    }
}
