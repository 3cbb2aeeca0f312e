//! Checks all that can be checked before a mesh is read, and then reads the meshes.

use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use glam::DVec3;

use super::Setup;
use super::cameras::{CameraOverrides, plain};
use super::defaults::DefaultRules;
use super::file_guard::{FileGuard, Output, names_of};
use super::recipe::{Arranged, Recipe, Source, ids_file, ids_hash};
use super::series::{Scenes, Series, StepCameras};
use super::shot::SideFile;
use super::survey::survey_series;
use super::time_steps::{Inputs, TimeSteps, checked_moment};
use super::videos::Videos;
use crate::atomic_file::{check_writable, remove_stale_parts, write_atomically};
use crate::error::{Error, Result};
use crate::film::{NAME_FIELD, Outputs, frame_path};
use crate::import::views::Views;
use crate::import::{self, InMemory, LoadCache, Preamble, RenderOptions};
use crate::scene::Camera;
use crate::scene::sequence::interpolate;
use crate::spec::RenderSpec;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    Files,
    /// Nothing is written, whatever a scene file asks for.
    Memory,
}

/// A spec that has been merged with the scene files' settings, and checked.
pub(crate) struct Plan {
    /// As they were named.
    pub scenes: Vec<PathBuf>,
    /// [`Setup::outputs`] is final: the default name gives way to a texture of that name.
    pub recipe: Recipe,
    /// The one scene, or else the first step. Its views are the places of the frames to render.
    pub(super) source: Source,
    pub(super) steps: Option<TimeSteps>,
    videos: Videos,
    /// What is written beside the images and the lists of views and ids.
    other_outputs: Vec<Output>,
    pub(super) warnings: Vec<String>,
}

/// What the files say before their meshes are read.
pub(super) struct Headers {
    inputs: Inputs,
    first_files: Vec<PathBuf>,
    pub preamble: Preamble,
    options: Option<RenderOptions>,
}

impl Headers {
    pub fn read(scenes: &[PathBuf], spec: &RenderSpec) -> Result<Self> {
        let (inputs, mut spec) = (Inputs::find(scenes)?, spec.clone());
        let first_files = inputs.first_files();
        let mut preamble = import::preamble(&first_files)?;
        spec.fill_from_render_tables(&preamble.settings)?;
        let options = import::render_options(&first_files, &spec.data_style())?;
        preamble.up = preamble.up.or(options.as_ref().and_then(|options| options.up));
        Ok(Self { inputs, first_files, preamble, options })
    }
}

/// Checks a spec. Returns its recipe, without outputs, and the cameras of a list of views or, as the
/// scene file has them, of key frames.
pub(super) fn recipe_of(
    mut spec: RenderSpec,
    preamble: &Preamble,
    default_rules: DefaultRules,
    warnings: &mut Vec<String>,
) -> Result<(Recipe, Vec<Camera>)> {
    spec.check()?;
    if let Some(path) = spec.env_file().filter(|path| !path.exists()) {
        let fault = "no such file; --env takes an image, a colour like 1,1,1, studio or none";
        return Err(Error::in_file(path, fault));
    }
    let views = spec.views.as_deref().map(Views::read).transpose()?;
    let is_current = default_rules == DefaultRules::Probed;
    let sizes = views.as_ref().and_then(Views::sizes).filter(|_| spec.size.is_none());
    let mut view_sizes = sizes.unwrap_or_default();
    spec.size = spec.size.or(view_sizes.first().copied());
    let settings = spec.image_settings();
    if !is_current || view_sizes.iter().all(|&size| size == settings.size) {
        view_sizes = Vec::new();
        settings.check()?;
    }
    if spec.views_format.is_some() && spec.write_views.is_none() {
        warnings.push("--views-format is the form of --write-views, which is not given".into());
    }

    let (up, camera) = (spec.up.or(preamble.up).unwrap_or(DVec3::Y), CameraOverrides(&spec));
    let chosen_count = spec.turntable.or(spec.random_views);
    let cameras: Vec<Camera> = if let Some(views) = &views {
        let (cameras, more) =
            views.cameras(|index| view_sizes.get(index).copied().unwrap_or(settings.size))?;
        warnings.extend(more);
        let cameras = cameras.into_iter().map(|view| if is_current { view } else { plain(view) });
        cameras.map(|view| camera.refocus(view)).collect::<Result<_>>()?
    } else if chosen_count.is_none() && !camera.has_viewpoint() && !preamble.key_frames.is_empty() {
        let cameras = interpolate(&preamble.key_frames).map_err(Error::Input)?;
        cameras.into_iter().map(|key| camera.adjust(key, up).and(Ok(key))).collect::<Result<_>>()?
    } else {
        Vec::new()
    };
    let has_one_camera = cameras.is_empty() && chosen_count.unwrap_or(1) == 1;
    let outputs = Outputs { film: spec.film_settings(), ..Default::default() };
    let (placement, data_fit, written_ids) = (None, None, None);
    Ok((
        Recipe {
            spec,
            up,
            settings,
            outputs,
            has_one_camera,
            placement,
            data_fit,
            series_shows_data: false,
            series_lighting: None,
            default_rules,
            view_sizes,
            written_ids,
        },
        cameras,
    ))
}

/// How many cameras a scene has, of which `given` are known before it is read.
pub(super) fn camera_count(spec: &RenderSpec, given: &[Camera]) -> u32 {
    spec.turntable.or(spec.random_views).unwrap_or(given.len().max(1) as u32)
}

/// The places of the frames to render, among these numbers. A range may run past the end, as a job
/// array's last one does.
pub(super) fn frame_range(spec: &RenderSpec, numbers: &[u32]) -> Result<Range<u32>> {
    let (first, last) = spec.frames.clone().unwrap_or(0..=u32::MAX).into_inner();
    let places =
        numbers.partition_point(|&it| it < first)..numbers.partition_point(|&it| it <= last);
    Err(Error::Input(match numbers {
        _ if !places.is_empty() => return Ok(places.start as u32..places.end as u32),
        [0] => format!(
            "there is no frame {first}; --frames needs a series, an animation, --turntable, \
             --views or key frames"
        ),
        [.., end] if *end < first => format!("there is no frame {first}; the last is {end}"),
        _ => format!("there is no frame {first}; the next is {}", numbers[places.start]),
    }))
}

fn is_numbered(pattern: &Path) -> bool {
    frame_path(pattern, 0) != pattern
}

/// About fields in the names of outputs that stand for nothing.
pub(super) fn unfilled_fields(
    spec: &RenderSpec,
    has_numbers: bool,
    has_names: bool,
) -> Vec<String> {
    let warnings = spec.output.iter().flatten().flat_map(|path| {
        let name = path.display().to_string();
        let number = if crate::video::is_video(path) {
            is_numbered(path).then(|| format!("{name}: a video has no number, so the # stays"))
        } else {
            (is_numbered(path) && !has_numbers).then(|| {
                format!(
                    "{name}: there is one frame, so the # becomes 0; a sequence needs a series, \
                     --animate, --turntable or --views"
                )
            })
        };
        let field = (name.contains(NAME_FIELD) && !has_names)
            .then(|| format!("{name}: only `raytrace batch` fills in {NAME_FIELD}"));
        number.into_iter().chain(field)
    });
    warnings.collect()
}

/// A series is named by what its steps' names have in common.
fn default_output(scene: &Path, is_series: bool, has_numbers: bool) -> PathBuf {
    let stem = import::stem(scene);
    let name = match is_series {
        true => stem.replace('#', "").trim_matches(['-', '_', '.', ' ']).into(),
        false => stem.replace('#', "_"),
    };
    let name = if name.is_empty() { "frame" } else { &name };
    format!("{name}{}.png", if has_numbers { "-####" } else { "" }).into()
}

impl Plan {
    /// Refuses every fault that shows without reading a mesh.
    pub fn new(scenes: Vec<PathBuf>, spec: RenderSpec, destination: Destination) -> Result<Self> {
        Self::by_rules(scenes, spec, destination, DefaultRules::default())
    }

    /// As [`Self::new`], for a checkpoint that these rules began.
    pub fn by_rules(
        scenes: Vec<PathBuf>,
        spec: RenderSpec,
        destination: Destination,
        default_rules: DefaultRules,
    ) -> Result<Self> {
        let headers = Headers::read(&scenes, &spec)?;
        Self::with_headers(scenes, &headers, spec, destination, default_rules)
    }

    pub(super) fn in_memory(
        files: &[PathBuf],
        headers: &Headers,
        spec: &RenderSpec,
    ) -> Result<Self> {
        let rules = DefaultRules::default();
        Self::with_headers(files.into(), headers, spec.clone(), Destination::Memory, rules)
    }

    fn with_headers(
        scenes: Vec<PathBuf>,
        Headers { inputs, first_files, preamble, options }: &Headers,
        mut spec: RenderSpec,
        destination: Destination,
        default_rules: DefaultRules,
    ) -> Result<Self> {
        let (files, mut warnings) = (first_files.clone(), Vec::new());
        spec.fill_from_render_tables(&preamble.settings)?;
        if destination == Destination::Memory {
            (spec.output, spec.write_views, spec.write_ids) = (None, None, None);
            spec.views_format = None;
        }
        if let Some(options) = options {
            spec.fill_from_options(options);
        }
        let (mut recipe, mut cameras) = recipe_of(spec, preamble, default_rules, &mut warnings)?;
        let spec = &recipe.spec;
        let moment = checked_moment(spec, inputs, preamble, &mut warnings)?;
        if let (Some(_), None, Some(&last)) = (spec.time, &spec.views, cameras.last()) {
            cameras = vec![cameras.get(moment.frame.round() as usize).copied().unwrap_or(last)];
        }
        let count = camera_count(spec, &cameras);
        let steps = TimeSteps::find(inputs, spec, preamble, count)?;
        let numbers = steps.as_ref().map_or_else(|| (0..count).collect(), |it| it.numbers.clone());
        let is_listed = spec.views.is_some() || spec.random_views.is_some();
        if is_listed && count > 1 && count as usize != numbers.len() {
            return Err(Error::Input(format!(
                "there are {count} views for {} steps; give one view, or one for each step",
                numbers.len()
            )));
        }
        let views = frame_range(spec, &numbers)?;
        recipe.take_size_of_views(&views, &numbers)?;

        let Recipe { spec, outputs, settings, .. } = &mut recipe;
        let mut videos = Videos::default();
        if let (Destination::Files, Some(first)) = (destination, scenes.first()) {
            let has_numbers = steps.is_some() || count > 1;
            let default = default_output(first, files[0] != *first, has_numbers);
            outputs.paths = spec.output.clone().unwrap_or(vec![default]);
            videos = Videos::split_off(outputs, spec);
            spec.check_layer_outputs(&outputs.paths)?;
            outputs.check(views.len() as u32, [settings.area().width, settings.area().height])?;
            warnings.extend(videos.plan(outputs, settings)?);
            let is_sequence = has_numbers || is_listed || spec.turntable.is_some();
            warnings.extend(unfilled_fields(spec, is_sequence, false));
        }
        let mut lists = spec.write_views.iter().chain(&spec.write_ids);
        lists.try_for_each(|path| check_writable(path))?;
        let first_number = views.start;
        let source =
            Source { files, name: None, moment, cameras, views, first_number, outlines: 0 };
        Ok(Self { scenes, recipe, source, steps, videos, other_outputs: Vec::new(), warnings })
    }

    /// Of the frames to render.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        let number = |place| self.steps.as_ref().map_or(place, |it| it.numbers[place as usize]);
        self.source.views.clone().map(number)
    }

    /// Has [`Self::load`] guard these files too, and refuses now what it can.
    pub fn also_write(&mut self, outputs: Vec<Output>) -> Result<()> {
        outputs.iter().try_for_each(|output| check_writable(&output.path))?;
        self.other_outputs = outputs;
        let first = self.images(self.numbers().take(1));
        let outputs = Vec::from_iter(first.chain(self.lists()).chain(self.own_outputs()));
        let names = names_of(&outputs);
        let steps =
            self.steps.iter().flat_map(|it| it.numbers.iter().flat_map(|&at| it.inputs.files(at)));
        let alike = Vec::from_iter(steps.filter(|file| names.contains(&file.file_name())));
        let inputs = self.source.files.iter().chain(&self.recipe.spec.views).chain(&alike);
        FileGuard::new(inputs).check(outputs)
    }

    /// Reads the files, adds `meshes`, and sets the scene up; of a series it reads a few steps. Writes
    /// the lists of views and of ids, if they are asked for.
    pub fn load(mut self, meshes: &[InMemory]) -> Result<Setup> {
        let (arranged, load_seconds) = match &self.steps {
            None => {
                let loaded = self.recipe.load(&self.source, meshes, &mut LoadCache::default())?;
                (self.recipe.arrange(loaded, &self.source)?, 0.0)
            }
            Some(_) if !meshes.is_empty() => {
                let fault = "meshes in memory cannot join a series or an animation; set a time";
                return Err(Error::Input(fault.into()));
            }
            Some(steps) => survey_series(&mut self.recipe, steps, &self.source)?,
        };
        let Arranged { mut setup, cameras, has_files_camera, placement, .. } = arranged;
        setup.notes.extend(self.guard_files(&setup.files)?);
        setup.outputs.paths.clone_from(&self.recipe.outputs.paths);
        setup.warnings.splice(..0, std::mem::take(&mut self.warnings));
        self.videos.make_folder()?;
        let spec = self.recipe.spec.clone();
        if let Some(path) = spec.write_ids.filter(|it| self.steps.is_none() || !is_numbered(it)) {
            self.recipe.written_ids = Some(ids_hash(&setup));
            write(ids_file(frame_path(&path, self.source.first_number), &setup.scene))?;
        }
        // All frames, so that jobs which share out a sequence write the same file.
        let write_views = |recipe: &Recipe, frames: &mut dyn Iterator<Item = (u32, Camera)>| {
            let file = |path| recipe.views_file(path, &recipe.outputs, frames).and_then(write);
            spec.write_views.clone().map(file).transpose()
        };
        let Some(steps) = self.steps.take() else {
            write_views(&self.recipe, &mut (0..).zip(cameras))?;
            return Ok(Setup { videos: self.videos, ..setup });
        };

        let mut recipe = Recipe { placement: Some(placement), ..self.recipe };
        recipe.outputs.film = setup.outputs.film;
        let (surveyed, places) = (cameras[0], self.source.views.clone());
        if steps.inputs.are_numbered_renders() {
            setup
                .notes
                .push("the first step gives all their size, samples, depth and filter".into());
        }
        let cameras = StepCameras::new(&recipe, &steps, &self.source, cameras, has_files_camera);
        if spec.write_views.is_some() {
            let frames = all_cameras(&recipe, &steps, &cameras)?;
            write_views(&recipe, &mut steps.numbers.iter().copied().zip(frames))?;
        }
        let frame = |it| (steps.numbers[it as usize], cameras.at(&steps, it).unwrap_or(surveyed));
        let frames = places.clone().map(frame).collect();
        let scenes = Scenes::Steps { steps, places, cameras };
        let (files, series) =
            (recipe.shared_inputs(), Some(Series { recipe, scenes, load_seconds }));
        Ok(Setup { frames, files, series, videos: self.videos, ..setup })
    }

    fn images(&self, numbers: impl Iterator<Item = u32>) -> impl Iterator<Item = Output> {
        numbers.flat_map(move |number| {
            self.recipe.outputs.files_with_layers(number).map(move |(path, layer)| {
                let extension = path.extension().unwrap_or_default().display();
                let format = format!("{}.{extension}", layer.map_or("", |layer| layer.name()));
                let purpose = match self.source.views.len() {
                    1 => format!("-o ({format})"),
                    _ => format!("-o (frame {number}, {format})"),
                };
                Output { purpose, path }
            })
        })
    }

    /// Jobs that share out a sequence all write these, so they are not this one's own.
    fn lists(&self) -> impl Iterator<Item = Output> {
        let spec = &self.recipe.spec;
        let ids = spec.write_ids.iter().flat_map(|pattern| {
            let count = if self.steps.is_some() && is_numbered(pattern) { usize::MAX } else { 1 };
            self.numbers().take(count).map(|number| frame_path(pattern, number))
        });
        let output = |flag: &'static str| move |path| Output { purpose: flag.into(), path };
        let views = spec.write_views.clone().map(output("--write-views"));
        views.into_iter().chain(ids.map(output("--write-ids")))
    }

    /// Beside the images.
    fn own_outputs(&self) -> impl Iterator<Item = Output> {
        let video = |path: &PathBuf| Output { purpose: "-o (.mp4)".into(), path: path.clone() };
        self.videos.paths.iter().map(video).chain(self.other_outputs.iter().cloned())
    }

    /// Refuses outputs that would replace an input or each other, and clears what killed jobs left
    /// of them. The default name gives way: `chair.obj` often has a texture `chair.png`.
    fn guard_files(&mut self, inputs: &[PathBuf]) -> Result<Option<String>> {
        let (guard, mut note) = (FileGuard::new(inputs), None);
        let is_default = self.recipe.spec.output.is_none();
        if let Some(first) = self.recipe.outputs.paths.first_mut()
            && is_default
            && guard.is_input(first)
        {
            let other = format!("{}-render.png", import::stem(first));
            note = Some(format!("{} is part of the scene; writing {other}", first.display()));
            *first = other.into();
            check_writable(first)?;
        }
        let own = || self.images(self.numbers()).chain(self.own_outputs());
        guard.check(own().chain(self.lists()))?;
        remove_stale_parts(own().map(|output| output.path));
        Ok(note)
    }
}

fn write(SideFile { path, text }: SideFile) -> Result<()> {
    write_atomically(&path, |out| out.write_all(text.as_bytes()))
}

/// A file's camera that may move is known only from each step.
fn all_cameras(recipe: &Recipe, steps: &TimeSteps, cameras: &StepCameras) -> Result<Vec<Camera>> {
    let mut cache = LoadCache::default();
    let camera = |place| {
        let of_scene = || {
            let source = cameras.source(steps, place);
            let loaded = recipe.load(&source, &[], &mut cache)?;
            Ok(recipe.arrange(loaded, &source)?.cameras[0])
        };
        cameras.at(steps, place).map_or_else(of_scene, Ok)
    };
    (0..steps.numbers.len() as u32).map(camera).collect()
}
