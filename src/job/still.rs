//! A compiled scene, with all that is needed to give it other cameras.

use std::sync::Arc;

use super::Setup;
use super::default_notes::back_faces_warning;
use super::defaults::Defaults;
use super::placement::Placement;
use super::recipe::{Arranged, Choices, Look, Recipe, Source};
use super::shot::Shot;
use crate::compile::{Builders, SceneSegments, SharedScene, Trees};
use crate::error::Result;
use crate::import::Loaded;
use crate::scene::{Mesh, Scene};
use crate::spec::{Key, RenderSpec};

/// The keys that may differ among the frames of one job.
pub(crate) const CAMERA_KEYS: [&str; 9] = [
    "camera",
    "eye",
    "target",
    "fov",
    "projection",
    "ortho_height",
    "aperture",
    "focus_distance",
    "shift",
];
/// The others that change nothing in a compiled scene. A key that is in neither list is taken to change it.
const SHOT_KEYS: [&str; 22] = [
    "size",
    "spp",
    "seed",
    "max_bounces",
    "filter",
    "crop",
    "clamp",
    "strategy",
    "guiding",
    "legend",
    "exposure",
    "tone_map",
    "background",
    "png_depth",
    "exr_precision",
    "layers",
    "depth_scale",
    "denoise",
    "turntable",
    "random_views",
    "views",
    "frames",
];

self_cell::self_cell! {
    struct Probed {
        owner: Scene,
        #[not_covariant]
        dependent: Defaults,
    }
}

/// A scene before it gets lights and a floor, with what has been learnt of it.
pub(super) struct Unlit {
    probed: Probed,
    as_box: Scene,
    pub look: Look,
    pub placement: Placement,
}

pub(super) struct Still {
    pub unlit: Unlit,
    /// Its scene is a box.
    pub setup: Setup,
    pub compiled: Arc<SharedScene>,
}

/// Without the keys of the two lists.
pub(super) fn without_shot(spec: &RenderSpec) -> RenderSpec {
    let mut spec = spec.clone();
    let keys = CAMERA_KEYS.iter().chain(&SHOT_KEYS).map(|name| Key::named(name).expect(name));
    keys.for_each(|key| key.copy(&mut spec, &RenderSpec::default()));
    spec
}

/// With one triangle across its bounds in place of all that it draws, so that they are found at once.
fn as_box(scene: &Scene) -> Scene {
    let bounds = scene.bounds();
    let diagonal = Mesh { positions: bounds.into(), triangles: vec![[0, 1, 1]], ..Mesh::default() };
    Scene {
        origin: scene.origin,
        meshes: Vec::from_iter(bounds[0].is_finite().then_some(diagonal)),
        materials: scene.materials.clone(),
        lights: scene.lights.clone(),
        cameras: scene.cameras.clone(),
        environment: scene.environment.clone(),
        ..Scene::default()
    }
}

impl Unlit {
    /// Also returns the scene as it is set up.
    pub fn arrange(recipe: &Recipe, source: &Source, loaded: Loaded) -> Result<(Self, Setup)> {
        let mut unlit = Scene::default();
        let Arranged { setup, placement, look, .. } =
            recipe.arrange_showing(loaded, source, |scene| unlit = scene.clone())?;
        let as_box = as_box(&unlit);
        let probed = Probed::new(unlit, |scene| recipe.defaults(scene, source));
        Ok((Self { probed, as_box, look, placement }, setup))
    }

    pub fn scene(&self) -> &Scene {
        self.probed.borrow_owner()
    }

    pub fn choose_cameras(&self, recipe: &Recipe, source: &Source) -> Result<Choices> {
        // Random views are fitted to every vertex, and other cameras need only the bounds.
        let scene = if recipe.spec.random_views.is_some() { self.scene() } else { &self.as_box };
        self.probed.with_dependent(|_, defaults| {
            recipe.choose(scene, defaults, source, &self.placement, self.look.lighting)
        })
    }
}

impl Still {
    /// It shares the `earlier` trees if those are of the same geometry.
    pub fn new(
        recipe: &Recipe,
        source: &Source,
        loaded: Loaded,
        builders: &Builders,
        earlier: Option<Arc<Trees>>,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let (unlit, mut setup) = Unlit::arrange(recipe, source, loaded)?;
        warnings.append(&mut setup.warnings);
        let lit_box = as_box(&setup.scene);
        let segments = SceneSegments::new(std::mem::replace(&mut setup.scene, lit_box))?;
        let compiled = SharedScene::with_first_tree(segments, builders, earlier)?.into();
        Ok(Self { unlit, setup, compiled })
    }

    /// The recipe may differ from the first in the keys of the two lists.
    pub fn shot(
        &mut self,
        recipe: &Recipe,
        source: &Source,
        warnings: &mut Vec<String>,
    ) -> Result<Shot> {
        let Self { unlit, setup, .. } = self;
        let Choices { cameras, frames_from_behind: behind, .. } =
            unlit.choose_cameras(recipe, source)?;
        warnings.extend(back_faces_warning(&behind, source.views.len() == 1, &source.files));
        setup.outputs = recipe.outputs_for(unlit.scene(), &unlit.look, source, &cameras, warnings);
        setup.frames = source.frames(&cameras);
        setup.is_seen_from_behind = behind.len() == setup.frames.len();
        setup.settings = recipe.settings;
        Ok(setup.shot())
    }
}
