//! Checks all that can be checked before a mesh is read, and then reads the meshes.

use std::ops::Range;
use std::path::{Path, PathBuf};

use glam::DVec3;

use super::cameras::{CameraOverrides, as_flags};
use super::file_guard::{FileGuard, Output};
use super::{Setup, overrides};
use crate::atomic_file::{check_writable, remove_stale_parts};
use crate::error::{Error, Result};
use crate::film::{Outputs, frame_path};
use crate::import::views::{Views, write_views};
use crate::import::{self, Loaded, MeshSlices};
use crate::scene::floor::add_floor;
use crate::scene::framing::FramingRequest;
use crate::scene::sequence::{interpolate, turntable};
use crate::scene::{Camera, Scene};
use crate::settings::ImageSettings;
use crate::spec::{Environment, RenderSpec};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    Files,
    /// Nothing is written, whatever a scene file asks for.
    Memory,
}

/// A spec that has been merged with the scene files' settings, and checked.
pub(crate) struct Plan {
    pub scenes: Vec<PathBuf>,
    pub settings: ImageSettings,
    /// [`Setup::outputs`] is final: the default name gives way to a texture of that name.
    pub outputs: Outputs,
    /// What is written beside the images and the list of views.
    other_outputs: Vec<Output>,
    spec: RenderSpec,
    up: DVec3,
    /// Of a list of views or of key frames. Empty where the scene has to be seen first.
    cameras: Vec<Camera>,
    frames: Range<u32>,
    warnings: Vec<String>,
}

/// The frames to render, of `count`. A range may run past the end, as a job array's last one does.
fn frame_range(spec: &RenderSpec, count: u32) -> Result<Range<u32>> {
    match spec.frames.clone().unwrap_or(0..=count).into_inner() {
        (first, last) if first < count => Ok(first..last.min(count - 1) + 1),
        (first, _) if count == 1 => Err(Error::Input(format!(
            "there is no frame {first}; --frames needs --turntable, --views or key frames"
        ))),
        (first, _) => {
            Err(Error::Input(format!("there is no frame {first}; the last is {}", count - 1)))
        }
    }
}

fn output_paths(spec: &RenderSpec, scene: &Path, frame_count: u32) -> Result<Vec<PathBuf>> {
    let number = if frame_count > 1 { "-####" } else { "" };
    let default = format!("{}{number}.png", import::stem(scene).replace('#', "_"));
    let paths = spec.output.clone().unwrap_or(vec![default.into()]);
    let is_exr = |path: &PathBuf| path.extension().is_some_and(|e| e.eq_ignore_ascii_case("exr"));
    if spec.layers.is_some() && !paths.iter().any(is_exr) {
        return Err(Error::Input("only EXR holds --layers; add -o NAME.exr".into()));
    }
    Ok(paths)
}

fn exr_metadata(spec: &RenderSpec, scenes: &[PathBuf]) -> Vec<(String, String)> {
    let settings = spec.image_settings();
    let names = scenes.iter().map(|path| path.file_name().unwrap_or_default().display());
    let mut metadata = vec![
        ("scene", Vec::from_iter(names.map(|name| name.to_string())).join(", ")),
        ("size", format!("{}x{}", settings.size[0], settings.size[1])),
        ("spp", settings.spp.to_string()),
        ("seed", settings.seed.to_string()),
        ("max-bounces", settings.max_bounces.to_string()),
        ("filter", format!("{:?}", settings.filter).to_lowercase()),
    ];
    let crop = settings.crop.map(|c| format!("{},{},{},{}", c.x, c.y, c.width, c.height));
    metadata.extend(crop.map(|crop| ("crop", crop)));
    metadata.extend(settings.clamp.map(|clamp| ("clamp", clamp.to_string())));
    metadata.extend(spec.denoise.map(|denoise| ("denoise", denoise.to_string())));
    metadata.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

impl Plan {
    /// Refuses every fault that shows without reading a mesh.
    pub fn new(
        scenes: Vec<PathBuf>,
        mut spec: RenderSpec,
        destination: Destination,
    ) -> Result<Self> {
        let preamble = import::preamble(&scenes)?;
        spec.fill_from_render_tables(&preamble.settings)?;
        if destination == Destination::Memory {
            (spec.output, spec.write_views) = (None, None);
        }
        spec.check()?;
        if let Some(Environment::File(path)) = &spec.env
            && !path.exists()
        {
            let fault = "no such file; --env takes an image, a colour like 1,1,1, studio or none";
            return Err(Error::in_file(path, fault));
        }
        let views = spec.views.as_deref().map(Views::read).transpose()?;
        spec.size = spec.size.or(views.as_ref().and_then(Views::size));
        let settings = spec.image_settings();
        settings.check()?;

        let (up, camera) = (spec.up.or(preamble.up).unwrap_or(DVec3::Y), CameraOverrides(&spec));
        let keyed = spec.turntable.is_none() && !camera.has_viewpoint();
        let (cameras, warnings) = if let Some(views) = &views {
            let (cameras, warnings) = views.cameras(settings.size)?;
            (cameras.into_iter().map(|view| camera.refocus(view)).collect(), warnings)
        } else if keyed && !preamble.key_frames.is_empty() {
            let cameras = interpolate(&preamble.key_frames).map_err(Error::Input)?;
            (cameras.into_iter().map(|key| camera.adjust(key, up)).collect(), Vec::new())
        } else {
            (Ok(Vec::new()), Vec::new())
        };
        let cameras: Vec<Camera> = cameras?;
        let count = spec.turntable.unwrap_or(cameras.len().max(1) as u32);
        let frames = frame_range(&spec, count)?;

        let metadata = exr_metadata(&spec, &scenes);
        let mut outputs = Outputs { paths: Vec::new(), film: spec.film_settings(), metadata };
        if let (Destination::Files, Some(first)) = (destination, scenes.first()) {
            outputs.paths = output_paths(&spec, first, count)?;
            outputs.check(frames.len() as u32, [settings.area().width, settings.area().height])?;
        }
        spec.write_views.as_deref().map(check_writable).transpose()?;
        let other_outputs = Vec::new();
        Ok(Self { scenes, settings, outputs, other_outputs, spec, up, cameras, frames, warnings })
    }

    /// Has [`Self::load`] guard these files too, and refuses now what it can.
    pub fn also_write(&mut self, outputs: Vec<Output>) -> Result<()> {
        outputs.iter().try_for_each(|output| check_writable(&output.path))?;
        self.other_outputs = outputs;
        let first = self.images(self.frames.start..self.frames.start + 1);
        let inputs = self.scenes.iter().chain(&self.spec.views);
        FileGuard::new(inputs).check(first.chain(self.views()).chain(self.other_outputs.clone()))
    }

    /// Reads the files, adds `meshes`, and sets the scene up. Writes the list of views, if one is
    /// asked for.
    pub fn load(mut self, meshes: &[MeshSlices]) -> Result<Setup> {
        let mut loaded = import::load_with_meshes(&self.scenes, meshes)?;
        overrides::apply(&self.spec, &mut loaded, self.up)?;
        let Loaded { mut scene, warnings, mut files } = loaded;
        self.warnings.extend(warnings);
        files.extend(self.spec.views.clone());
        let mut notes = Vec::new();
        if self.cameras.is_empty() {
            notes.extend(self.choose_cameras(&scene)?.map(|flags| format!("camera: {flags}")));
        }
        if self.spec.floor == Some(true) {
            add_floor(&mut scene, self.up.normalize().as_vec3());
        }
        notes.extend(self.guard_files(&files)?);
        if let Some(path) = &self.spec.write_views {
            // All of them, so that jobs which share out a sequence write the same file.
            let image = |frame| frame_path(&self.outputs.paths[0], frame);
            let views = (0..).map(image).zip(self.cameras.iter().copied());
            write_views(path, self.settings.size, &Vec::from_iter(views))?;
        }
        Ok(Setup {
            scenes: self.scenes,
            scene,
            frames: self.frames.map(|frame| (frame, self.cameras[frame as usize])).collect(),
            settings: self.settings,
            outputs: self.outputs,
            files,
            description: overrides::describe(&self.spec, self.up),
            warnings: self.warnings,
            notes,
        })
    }

    /// Returns the camera as flags, if it was found for the user.
    fn choose_cameras(&mut self, scene: &Scene) -> Result<Option<String>> {
        let frames = self.spec.turntable.unwrap_or(1);
        let request = FramingRequest {
            aspect: f64::from(self.settings.size[0]) / f64::from(self.settings.size[1]),
            up: self.up,
            fov_degrees: self.spec.fov,
            turning: frames > 1,
        };
        let (camera, found) = CameraOverrides(&self.spec).choose(scene, request)?;
        if frames == 1 {
            self.outputs.metadata.push(("camera".into(), as_flags(&camera, self.up)));
        }
        self.cameras = turntable(&camera, camera.target, self.up, frames);
        Ok(found)
    }

    fn images(&self, frames: Range<u32>) -> impl Iterator<Item = Output> {
        frames.flat_map(move |frame| {
            self.outputs.paths.iter().map(move |pattern| {
                let format = pattern.extension().unwrap_or_default().display();
                let purpose = match self.frames.len() {
                    1 => format!("-o (.{format})"),
                    _ => format!("-o (frame {frame}, .{format})"),
                };
                Output { purpose, path: frame_path(pattern, frame) }
            })
        })
    }

    fn views(&self) -> Option<Output> {
        self.spec.write_views.clone().map(|path| Output { purpose: "--write-views".into(), path })
    }

    /// Refuses outputs that would replace an input or each other, and clears what killed jobs left
    /// of them. The default name gives way: `chair.obj` often has a texture `chair.png`.
    fn guard_files(&mut self, inputs: &[PathBuf]) -> Result<Option<String>> {
        let (guard, mut note) = (FileGuard::new(inputs), None);
        if let (None, Some(first)) = (&self.spec.output, self.outputs.paths.first_mut())
            && guard.is_input(first)
        {
            let other = format!("{}-render.png", import::stem(first));
            note = Some(format!("{} is part of the scene; writing {other}", first.display()));
            *first = other.into();
            check_writable(first)?;
        }
        // Jobs that share out a sequence all write the list of views, so it is not this one's own.
        let own = || self.images(self.frames.clone()).chain(self.other_outputs.clone());
        guard.check(own().chain(self.views()))?;
        remove_stale_parts(own().map(|output| output.path));
        Ok(note)
    }
}
