//! Tests of the kernels against answers that are known independently.

mod builds;
mod cameras;
mod chi_square;
mod energy;
mod further_lobes;
mod guiding;
mod inspector;
mod instances;
mod lights;
mod lobes;
mod media;
mod numbers;
mod panes;
mod shadow_catcher;
mod shapes;
mod strategies;
mod surfaces;
mod swatch;
mod tagged_bsdfs;
mod traversal;
mod visibility;

use glam::Vec3;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::compile::CompiledScene;
use crate::scene::Scene;
use inspector::{Inspector, Query, QueryResult};

/// Takes queries in the scene's own units.
struct Probe(CompiledScene);

impl Probe {
    fn new(scene: &Scene) -> Self {
        Self(CompiledScene::new(scene.clone()).unwrap())
    }

    fn ask(&self, query: Query) -> QueryResult {
        let origin = query.origin / self.0.layout().unit_length;
        Inspector::fastest().ask(&self.0, Query { origin, ..query })
    }

    /// For kinds that need no ray.
    fn about(&self, kind: u32, u: Vec3) -> QueryResult {
        self.ask(Query { kind, u, ..Default::default() })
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
