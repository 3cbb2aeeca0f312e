//! A scene that is shown one frame at a time while its spec changes. Unlike a kept scene, it also
//! keeps a series' survey and the step at hand. Each frame has the bytes of the command's.

use std::f64::consts::{PI, TAU};
use std::path::PathBuf;
use std::sync::Arc;

use glam::{DAffine3, DMat3, DVec3, Vec3};

use super::plan::{Headers, Plan};
use super::recipe::{Recipe, Source};
use super::series::StepCameras;
use super::shot::{CompiledShot, Shot};
use super::still::{Still, Unlit, without_shot};
use super::survey::{self, Surveyed};
use super::time_steps::TimeSteps;
use crate::compile::{Builders, SharedScene, Space};
use crate::error::Result;
use crate::import::LoadCache;
use crate::scene::{Camera, Projection, Scene};
use crate::settings::{ImageSettings, Layers};
use crate::spec::RenderSpec;
use crate::tile::Tile;

pub(crate) struct LiveScene {
    files: Vec<PathBuf>,
    headers: Headers,
    cache: LoadCache,
    survey: Option<KeptSurvey>,
    still: Option<(StillKey, Still)>,
}

/// The spec without its shot, and the number of a step with [`survey::least_steps`].
type StillKey = (RenderSpec, Option<(u32, usize)>);

struct KeptSurvey {
    /// The spec as far as it matters here, and [`survey::least_steps`].
    key: (RenderSpec, usize),
    /// With what the survey has decided.
    recipe: Recipe,
    source: Source,
    unlit: Unlit,
}

/// One frame, ready to be rendered at any size and with any number of samples.
pub(crate) struct LiveFrame {
    scene: Arc<SharedScene>,
    space: Space,
    /// It has no film scale yet.
    pub shot: Shot,
    pub camera: Camera,
    pub up: DVec3,
    /// Of all frames that the spec has, and of this one.
    pub numbers: Vec<u32>,
    pub number: u32,
    /// Whether the scene itself changes from frame to frame.
    pub has_steps: bool,
    pub facts: SceneFacts,
}

/// What a scene offers to choose from, and what it was given where the spec is silent.
pub(crate) struct SceneFacts {
    pub cameras: Vec<String>,
    /// As `--color-by` names them, each with its number of components.
    pub arrays: Vec<(String, usize)>,
    pub has_data: bool,
    /// The array and the range of the first colour scale.
    pub scale: Option<(String, [f64; 2])>,
    /// Nothing without an environment.
    pub env_rotation_degrees: Option<f32>,
    /// The diagonal of its box.
    pub extent: f64,
    /// From the files' coordinates.
    pub normalization: Option<DAffine3>,
}

impl LiveScene {
    /// Reads no mesh. `spec` has the definitions that a Mitsuba file needs.
    pub fn new(files: Vec<PathBuf>, spec: &RenderSpec) -> Result<Self> {
        let (headers, cache) = (Headers::read(&files, spec)?, LoadCache::keeping_all());
        Ok(Self { files, headers, cache, survey: None, still: None })
    }

    /// `spec` with all that the scene's files add to it.
    pub fn merged_spec(&self, spec: &RenderSpec) -> Result<RenderSpec> {
        Ok(Plan::in_memory(&self.files, &self.headers, spec)?.recipe.spec)
    }

    pub fn has_key_frames(&self) -> bool {
        !self.headers.preamble.key_frames.is_empty()
    }

    /// The first frame whose number is at least `wanted`, or else the last. `on_load` is called
    /// before anything slow.
    pub fn frame(
        &mut self,
        spec: &RenderSpec,
        wanted: u32,
        builders: &Builders,
        on_load: &dyn Fn(),
        warnings: &mut Vec<String>,
    ) -> Result<LiveFrame> {
        let spec = RenderSpec { frames: Some(0..=u32::MAX), ..spec.clone() };
        let mut plan = Plan::in_memory(&self.files, &self.headers, &spec)?;
        warnings.append(&mut plan.warnings);
        let numbers = Vec::from_iter(plan.numbers());
        let place = numbers.partition_point(|&it| it < wanted).min(numbers.len() - 1);
        let (number, place) = (numbers[place], place as u32);
        let Plan { recipe, source, steps, .. } = plan;
        let step = steps.as_ref().map(|_| (number, survey::least_steps(&recipe, &source)));
        let (recipe, source) = match &steps {
            Some(steps) => {
                let survey = self.survey(&recipe, steps, &source, on_load, warnings)?;
                survey.step(recipe, steps, source, place)?
            }
            None => (recipe, Source { views: place..place + 1, first_number: number, ..source }),
        };
        let key = (without_shot(&spec), step);
        if self.still.as_ref().is_none_or(|(kept, _)| *kept != key) {
            on_load();
            let loaded = recipe.load(&source, &[], &mut self.cache)?;
            let earlier = self.still.take().map(|(_, still)| still.compiled.trees().clone());
            let still = Still::new(&recipe, &source, loaded, builders, earlier, warnings)?;
            self.still = Some((key, still));
        }
        let (_, still) = self.still.as_mut().expect("it has been set up");
        Ok(LiveFrame {
            shot: still.shot(&recipe, &source, warnings)?,
            scene: still.compiled.clone(),
            space: Space::of(&still.setup.scene),
            camera: still.setup.frames[0].1,
            up: recipe.up,
            numbers,
            number,
            has_steps: steps.is_some(),
            facts: SceneFacts::of(&still.unlit, &still.setup.scene),
        })
    }

    fn survey(
        &mut self,
        recipe: &Recipe,
        steps: &TimeSteps,
        first: &Source,
        on_load: &dyn Fn(),
        warnings: &mut Vec<String>,
    ) -> Result<&KeptSurvey> {
        let spec = RenderSpec { env_rotation: None, ..without_shot(&recipe.spec) };
        let key = (spec, survey::least_steps(recipe, first));
        if self.survey.as_ref().is_none_or(|kept| kept.key != key) {
            on_load();
            let mut recipe = recipe.clone();
            let Surveyed { loaded, source, unreadable, .. } =
                survey::read(&mut recipe, steps, first)?;
            let (unlit, _) = Unlit::arrange(&recipe, &source, loaded)?;
            warnings.extend(survey::warnings(&recipe, &unlit.placement, &unreadable));
            self.survey = Some(KeptSurvey { key, recipe, source, unlit });
        }
        Ok(self.survey.as_ref().expect("it has been read"))
    }
}

impl KeptSurvey {
    /// The step at `place`, as [`Plan::load`] has it. `first` is the first step.
    fn step(
        &self,
        recipe: Recipe,
        steps: &TimeSteps,
        first: Source,
        place: u32,
    ) -> Result<(Recipe, Source)> {
        let Self { unlit, recipe: surveyed, .. } = self;
        let mut recipe = Recipe {
            data_fit: surveyed.data_fit.clone(),
            series_lighting: surveyed.series_lighting,
            series_shows_data: surveyed.series_shows_data,
            ..recipe
        };
        let source = Source { cameras: first.cameras.clone(), ..self.source.clone() };
        let cameras = unlit.choose_cameras(&recipe, &source)?.cameras;
        let has_files_camera = recipe.takes_files_camera(unlit.scene(), &source)?;
        let outputs =
            recipe.outputs_for(unlit.scene(), &unlit.look, &source, &cameras, &mut vec![]);
        (recipe.placement, recipe.outputs.film) = (Some(unlit.placement), outputs.film);
        let cameras = StepCameras::new(&recipe, steps, &first, cameras, has_files_camera);
        Ok((recipe, cameras.source(steps, place)))
    }
}

impl SceneFacts {
    fn of(unlit: &Unlit, lit: &Scene) -> Self {
        let Scene { cameras, data, .. } = unlit.scene();
        let arrays = data.arrays.iter().filter(|array| !array.is_appearance);
        Self {
            cameras: cameras.iter().map(|named| named.0.clone()).collect(),
            arrays: arrays.map(|array| (data.name_of(array), array.components)).collect(),
            has_data: data.points + data.grids.len() + data.arrays.len() > 0,
            scale: unlit.look.scales.first().map(|it| (it.scale.title.clone(), it.range)),
            env_rotation_degrees: lit.environment.as_ref().map(|it| it.rotation_degrees),
            extent: lit.file_bounds().map_or(1.0, |[low, high]| low.distance(high)),
            normalization: unlit.placement.normalization,
        }
    }
}

impl LiveFrame {
    /// Whether samples of one are samples of the other: they differ at most in their number and the film.
    pub fn has_samples_of(&self, other: &Self) -> bool {
        let sampled = |it: &Self| {
            let settings = ImageSettings { spp: 0, ..it.shot.settings };
            (it.scene.manifest(), it.shot.frames[0].view, settings)
        };
        sampled(self) == sampled(other)
    }

    /// As the command renders it with `--spp`.
    pub fn with_samples(&self, spp: u32) -> CompiledShot {
        let settings = ImageSettings { spp, ..self.shot.settings };
        CompiledShot::begin(self.scene.clone(), Shot { settings, ..self.shot.clone() })
    }

    /// The same view in fewer pixels, with colour alone, and with no guide to train.
    pub fn draft(&self, size: [u32; 2], spp: u32) -> CompiledShot {
        let (mut shot, full) = (self.shot.clone(), self.shot.settings);
        let layers = Layers { alpha: full.layers.alpha, ..Default::default() };
        shot.settings = ImageSettings { size, spp, crop: None, guiding: false, layers, ..full };
        let aspect = |[width, height]: [u32; 2]| f64::from(width) / f64::from(height);
        let pixel_aspect = self.camera.pixel_aspect * aspect(full.size) / aspect(size);
        shot.frames[0].view = self.space.view(&Camera { pixel_aspect, ..self.camera }, size);
        // A legend's letters have a least size, so it would cover a small picture.
        shot.outputs.legend = None;
        CompiledShot::begin(self.scene.clone(), shot)
    }

    /// The depth of one pixel.
    pub fn depth_probe(&self, [x, y]: [u32; 2]) -> CompiledShot {
        let settings = ImageSettings {
            crop: Some(Tile { x, y, width: 1, height: 1 }),
            spp: 1,
            guiding: false,
            layers: Layers { depth: true, ..Default::default() },
            ..self.shot.settings
        };
        CompiledShot::begin(self.scene.clone(), Shot { settings, ..self.shot.clone() })
    }

    /// The point at this depth along the ray through a pixel's centre, as `kernels/camera.h` has it.
    pub fn point_at(&self, [x, y]: [u32; 2], depth: f32) -> DVec3 {
        let (view, [width, height]) = (self.shot.frames[0].view, self.shot.settings.size);
        let [right, up, forward] =
            [view.right, view.up, view.forward].map(|it| Vec3::from(it).as_dvec3());
        let x = f64::from(x) + 0.5 - f64::from(view.center[0]);
        let y = f64::from(view.center[1]) - f64::from(y) - 0.5;
        let on_plane =
            DVec3::new(x * f64::from(view.pixel_width), y * f64::from(view.pixel_height), 0.0);
        let depth = f64::from(depth);
        let local = match self.camera.projection {
            Projection::Perspective { .. } => (on_plane + DVec3::Z).normalize() * depth,
            Projection::Orthographic { .. } => on_plane * self.space.unit_length + DVec3::Z * depth,
            Projection::Equirectangular => {
                let (across, ahead) = libm::sincos(TAU * x / f64::from(width));
                let (rise, level) = libm::sincos(PI * y / f64::from(height));
                DVec3::new(level * across, rise, level * ahead) * depth
            }
        };
        self.camera.eye + DMat3::from_cols(right, up, forward) * local
    }
}
