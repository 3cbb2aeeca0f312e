//! Settles all that can be settled before a mesh is read, and then reads the meshes.

use std::collections::HashSet;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use glam::DVec3;

use super::cameras::as_flags;
use super::flags::{Flags, Layer};
use super::values::Env;
use super::{Stage, StageFlags, merge};
use crate::atomic_file::check_writable;
use crate::error::{Error, Result};
use crate::film::{FilmSettings, Outputs, frame_path};
use crate::import::views::{Views, write_views};
use crate::import::{self, Loaded};
use crate::scene::floor::add_floor;
use crate::scene::framing::FramingRequest;
use crate::scene::sequence::{interpolate, turntable};
use crate::scene::{Camera, Scene};
use crate::settings::{ImageSettings, Layers};

/// Flags that have been checked, and merged with a scene file's settings.
pub(crate) struct Plan {
    pub settings: ImageSettings,
    /// [`Stage::outputs`] is final: the default name gives way to a texture of that name.
    pub outputs: Outputs,
    scenes: Vec<PathBuf>,
    flags: Flags,
    up: DVec3,
    /// Of a list of views or of key frames. Empty where the scene has to be seen first.
    cameras: Vec<Camera>,
    frames: Range<u32>,
    warnings: Vec<String>,
}

impl StageFlags {
    /// Refuses every fault that shows without reading a mesh.
    pub fn plan(&self) -> Result<Plan> {
        let Some(first) = self.scenes.first() else {
            return Err(Error::Input("name a scene to render".into()));
        };
        let preamble = import::preamble(&self.scenes)?;
        let mut flags = merge::merge(&self.words, &preamble.settings)?;
        flags.sequence.write_views.take_if(|_| !self.writes_files);
        let Flags { image, camera, set, sequence, .. } = &flags;
        camera.check()?;
        if let Some(Env::File(path)) = &set.env
            && !path.exists()
        {
            let fault = "no such file; --env takes an image, a colour like 1,1,1, studio or none";
            return Err(Error::in_file(path, fault));
        }
        let views = sequence.views.as_deref().map(Views::read).transpose()?;
        let settings = flags.settings(image.size.or(views.as_ref().and_then(Views::size)));
        settings.check()?;

        let up = camera.up.or(preamble.up).unwrap_or(DVec3::Y);
        let keyed = sequence.turntable.is_none() && !camera.place_the_camera();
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
        let count = sequence.turntable.unwrap_or(cameras.len().max(1) as u32);
        let frames = flags.frames(count)?;

        let mut paths = image.output.clone();
        if paths.is_empty() {
            let number = if count > 1 { "-####" } else { "" };
            paths.push(format!("{}{number}.png", import::stem(first).replace('#', "_")).into());
        }
        let outputs = flags.outputs(paths, &self.scenes, &settings)?;
        if self.writes_files {
            outputs.check(frames.len() as u32, [settings.area().width, settings.area().height])?;
        }
        sequence.write_views.as_deref().map(check_writable).transpose()?;
        let scenes = self.scenes.clone();
        Ok(Plan { settings, outputs, scenes, flags, up, cameras, frames, warnings })
    }
}

impl Flags {
    fn film(&self) -> FilmSettings {
        FilmSettings {
            exposure_stops: self.film.exposure as f32,
            tone_map: self.film.tone_map,
            background: self.film.background,
            png_depth: self.film.png_depth,
            exr_precision: self.film.exr_precision,
            denoise: self.film.denoise == Some(true),
        }
    }

    fn settings(&self, size: Option<[u32; 2]>) -> ImageSettings {
        let (image, film) = (&self.image, self.film());
        let wants = |layer| self.film.layers.contains(&layer);
        ImageSettings {
            size: size.unwrap_or(ImageSettings::default().size),
            crop: image.crop,
            spp: image.spp,
            seed: image.seed,
            max_bounces: image.max_bounces,
            filter: image.filter,
            strategy: image.strategy,
            clamp: image.clamp.map(|clamp| clamp as f32),
            layers: Layers {
                alpha: film.needs_alpha(),
                albedo: wants(Layer::Albedo) || film.denoise,
                normal: wants(Layer::Normal) || film.denoise,
                depth: wants(Layer::Depth),
                object_id: wants(Layer::Id),
            },
        }
    }

    /// Those to render, of `count`. A range may run past the end, as a job array's last one does.
    fn frames(&self, count: u32) -> Result<Range<u32>> {
        match self.sequence.frames.clone().unwrap_or(0..=count).into_inner() {
            (first, last) if first < count => Ok(first..last.min(count - 1) + 1),
            (first, _) if count == 1 => Err(Error::Input(format!(
                "there is no frame {first}; --frames needs --turntable, --views or key frames"
            ))),
            (first, _) => {
                Err(Error::Input(format!("there is no frame {first}; the last is {}", count - 1)))
            }
        }
    }

    fn outputs(
        &self,
        paths: Vec<PathBuf>,
        scenes: &[PathBuf],
        settings: &ImageSettings,
    ) -> Result<Outputs> {
        let is_exr =
            |path: &PathBuf| path.extension().is_some_and(|e| e.eq_ignore_ascii_case("exr"));
        if !self.film.layers.is_empty() && !paths.iter().any(is_exr) {
            return Err(Error::Input("only EXR holds --layers; add -o NAME.exr".into()));
        }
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
        metadata.extend(self.film.denoise.map(|denoise| ("denoise", denoise.to_string())));
        let metadata = metadata.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Ok(Outputs { paths, film: self.film(), metadata })
    }
}

impl Plan {
    /// Reads the scene and sets it up. Writes the list of views, if one is asked for.
    pub fn load(mut self) -> Result<Stage> {
        let mut loaded = import::load(&self.scenes)?;
        self.flags.set.apply(&mut loaded, self.up)?;
        let Loaded { mut scene, warnings, mut files } = loaded;
        self.warnings.extend(warnings);
        files.extend(self.flags.sequence.views.clone());
        let mut notes = Vec::new();
        if self.cameras.is_empty() {
            notes.extend(self.choose_cameras(&scene)?.map(|flags| format!("camera: {flags}")));
        }
        if self.flags.set.floor == Some(true) {
            add_floor(&mut scene, self.up.normalize().as_vec3());
        }
        notes.extend(self.spare_inputs(&files)?);
        if let Some(path) = &self.flags.sequence.write_views {
            // All of them, so that jobs which share out a sequence write the same file.
            let image = |frame| frame_path(&self.outputs.paths[0], frame);
            let views = (0..).map(image).zip(self.cameras.iter().copied());
            write_views(path, self.settings.size, &Vec::from_iter(views))?;
        }
        Ok(Stage {
            scene,
            frames: self.frames.map(|frame| (frame, self.cameras[frame as usize])).collect(),
            settings: self.settings,
            outputs: self.outputs,
            files,
            description: self.flags.set.describe(self.up),
            warnings: self.warnings,
            notes,
        })
    }

    /// Returns the camera as flags, if it was found for the user.
    fn choose_cameras(&mut self, scene: &Scene) -> Result<Option<String>> {
        let frames = self.flags.sequence.turntable.unwrap_or(1);
        let request = FramingRequest {
            aspect: f64::from(self.settings.size[0]) / f64::from(self.settings.size[1]),
            up: self.up,
            fov_degrees: self.flags.camera.fov,
            turning: frames > 1,
        };
        let (camera, found) = self.flags.camera.choose(scene, request)?;
        if frames == 1 {
            self.outputs.metadata.push(("camera".into(), as_flags(&camera, self.up)));
        }
        self.cameras = turntable(&camera, camera.target, self.up, frames);
        Ok(found)
    }

    /// Keeps outputs off the files that were read: `chair.obj` often has a texture `chair.png`.
    fn spare_inputs(&mut self, inputs: &[PathBuf]) -> Result<Option<String>> {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let inputs: HashSet<_> = inputs.iter().filter_map(|path| identity(path)).collect();
        let is_input = |path: &PathBuf| identity(path).is_some_and(|file| inputs.contains(&file));
        let mut note = None;
        let first = &mut self.outputs.paths[0];
        if self.flags.image.output.is_empty() && is_input(first) {
            let other = format!("{}-render.png", import::stem(first));
            note = Some(format!("{} is part of the scene; writing {other}", first.display()));
            *first = other.into();
            check_writable(first)?;
        }
        let paths = &self.outputs.paths;
        let images = self.frames.clone().flat_map(|n| paths.iter().map(move |p| frame_path(p, n)));
        match images.chain(self.flags.sequence.write_views.clone()).find(is_input) {
            Some(path) => Err(Error::in_file(&path, "this is an input too; write to another name")),
            None => Ok(note),
        }
    }
}
