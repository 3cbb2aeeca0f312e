//! Sets a scene up for its frames. A still, a step of a series and an asset of a batch all take this
//! one way, on any rank, so they have the same bytes.

use std::collections::HashSet;
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use glam::DVec3;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::cameras::{CameraOverrides, as_flags, plain};
use super::default_notes::{back_faces_warning, light_note};
use super::defaults::{DefaultRules, Defaults, Lighting};
use super::file_guard::{FileGuard, Output};
use super::placement::{Placement, normalization_of};
use super::shot::SideFile;
use super::{Setup, data_look, frame_cameras, overrides};
use crate::atomic_file::{check_writable, folder_of};
use crate::error::{Error, Result, printable};
use crate::film::{Crop, Outputs, ToneMap};
use crate::import::views::{ListedView, ViewsFormat, views_text};
use crate::import::{self, InMemory, LoadCache, Loaded, Moment};
use crate::scene::data::{DataFit, FittedScale};
use crate::scene::floor::Floor;
use crate::scene::studio::{data_light, studio};
use crate::scene::{Camera, Scene};
use crate::settings::ImageSettings;
use crate::spec::RenderSpec;

/// What all scenes of a job have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub(super) spec: RenderSpec,
    pub(super) up: DVec3,
    pub settings: ImageSettings,
    /// Without a name, metadata or crop.
    pub outputs: Outputs,
    /// Whether a scene is seen from one place only, which an EXR then names.
    pub(super) has_one_camera: bool,
    /// That of a series. Without it each scene has its own.
    pub(super) placement: Option<Placement>,
    /// Likewise, as far as its survey has seen.
    pub(super) data_fit: Option<DataFit>,
    /// Some step of the series is coloured by an array, so all have the light and tone map for that.
    pub(super) series_shows_data: bool,
    /// What its survey has decided for the steps that have lights. Without it each step decides.
    pub(super) series_lighting: Option<Lighting>,
    pub(super) default_rules: DefaultRules,
    /// The size of each of `--views`, if they differ and each is rendered at its own.
    pub(super) view_sizes: Vec<[u32; 2]>,
    /// A hash of the one list of ids that was written for a whole series.
    pub(super) written_ids: Option<u64>,
}

/// One scene of a job, and its frames.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Source {
    #[serde(with = "crate::raw_path")]
    pub files: Vec<PathBuf>,
    /// Of an asset of a batch.
    pub(super) name: Option<OsString>,
    pub(super) moment: Moment,
    /// Empty where the scene has to be seen first.
    pub(super) cameras: Vec<Camera>,
    /// The cameras to render, and the number of the first one's frame.
    pub(super) views: Range<u32>,
    pub(super) first_number: u32,
    /// In a survey, so many of the scene's last meshes are outlines of other steps.
    pub(super) outlines: usize,
}

impl Source {
    /// Those to render of the scene's `cameras`, with their numbers.
    pub(super) fn frames(&self, cameras: &[Camera]) -> Vec<(u32, Camera)> {
        let rendered = self.views.clone().map(|view| cameras[view as usize]);
        (self.first_number..=u32::MAX).zip(rendered).collect()
    }
}

/// A setup, with what was decided for it.
pub(super) struct Arranged {
    pub setup: Setup,
    /// Also those that are not rendered.
    pub cameras: Vec<Camera>,
    pub has_files_camera: bool,
    pub placement: Placement,
    pub look: Look,
}

/// What a scene gets whatever its cameras are.
pub(super) struct Look {
    /// Nothing where the spec decides.
    pub lighting: Option<Lighting>,
    pub scales: Vec<FittedScale>,
    shows_data: bool,
    /// In place of the usual default.
    tone_map: Option<ToneMap>,
}

/// The cameras of a scene.
pub(super) struct Choices {
    /// Also those that are not rendered.
    pub cameras: Vec<Camera>,
    /// The camera as flags, if it was found for the user.
    found: Option<String>,
    /// The box that was framed, for a survey.
    subject: Option<[DVec3; 2]>,
    /// The numbers of those that see only the backs of single-sided faces.
    pub frames_from_behind: Vec<u32>,
}

impl Recipe {
    pub(super) fn load(
        &self,
        source: &Source,
        meshes: &[InMemory],
        cache: &mut LoadCache,
    ) -> Result<Loaded> {
        import::load_cached(&source.files, meshes, &source.moment, &self.spec.data_style(), cache)
    }

    /// Loads a scene of a series or a batch. It makes the folders of an asset's outputs.
    pub fn set_up(&self, source: &Source, cache: &mut LoadCache) -> Result<Setup> {
        let loaded = self.load(source, &[], cache)?;
        let Arranged { mut setup, cameras, .. } = match source.name {
            Some(_) => self.arrange_asset(loaded, source)?,
            None => self.arrange(loaded, source)?,
        };
        let numbers = source.first_number..source.first_number + source.views.len() as u32;
        let images = numbers.flat_map(|number| setup.outputs.files(number));
        let [views, ids] = self.side_paths(&setup.outputs, source.first_number);
        let own = Vec::from_iter(images.chain(views.clone()).chain(ids.clone()));
        if source.name.is_some() {
            make_folders(&own)?;
            own.first().map(|path| check_writable(path)).transpose()?;
        }
        let output = |path| Output { purpose: "the output".into(), path };
        FileGuard::new(&setup.files).check(own.into_iter().map(output))?;
        if let Some(path) = views {
            setup.side_files.push(self.views_file(path, &setup.outputs, (0..).zip(cameras))?);
        }
        setup.side_files.extend(ids.map(|path| ids_file(path, &setup.scene)));
        if self.written_ids.is_some_and(|written| written != ids_hash(&setup)) {
            setup.warnings.push(format!(
                "frame {} has other objects than --write-ids lists; put #### in that file's name",
                source.first_number
            ));
        }
        Ok(setup)
    }

    /// The lists of views and of ids that a scene has to itself.
    pub(super) fn side_paths(&self, outputs: &Outputs, number: u32) -> [Option<PathBuf>; 2] {
        let views = self.spec.write_views.as_ref().filter(|_| outputs.name.is_some());
        let ids = self.spec.write_ids.as_ref().filter(|_| self.written_ids.is_none());
        [views, ids].map(|pattern| Some(outputs.path(pattern?, number)))
    }

    pub(super) fn views_file(
        &self,
        path: PathBuf,
        outputs: &Outputs,
        frames: impl Iterator<Item = (u32, Camera)>,
    ) -> Result<SideFile> {
        let format = self.spec.views_format.unwrap_or_default();
        let view = |(place, (number, camera))| {
            let is_unfit = |path: &Path| {
                format == ViewsFormat::Nerf && path.extension() != Some("png".as_ref())
            };
            let files = outputs.files_with_layers(number);
            let (image, _) = files.min_by_key(|(path, layer)| (layer.is_some(), is_unfit(path)))?;
            let size = self.view_sizes.get(place).copied().unwrap_or(self.settings.size);
            Some(ListedView { image, camera, size })
        };
        let text = views_text(&path, format, &Vec::from_iter(frames.enumerate().filter_map(view)))?;
        Ok(SideFile { path, text })
    }

    /// All assets have the settings of the command line. Which way is up is the asset's own matter.
    fn arrange_asset(&self, mut loaded: Loaded, source: &Source) -> Result<Arranged> {
        let preamble = import::preamble(&source.files)?;
        let has_keys = !preamble.key_frames.is_empty() || preamble.last_object_key.is_some();
        if has_keys || !preamble.settings.is_empty() || preamble.is_series() {
            let name = source.files[0].display();
            loaded.warnings.push(format!(
                "{name}: a batch leaves out its [render] table, key frames and later steps"
            ));
        }
        let options = import::render_options(&source.files, &self.spec.data_style())?;
        if options.is_some() {
            let name = source.files[0].display();
            loaded
                .warnings
                .push(format!("{name}: a batch leaves out its size, samples, depth and filter"));
        }
        let up = self.spec.up.or(preamble.up).or(options.and_then(|it| it.up)).unwrap_or(self.up);
        Self { up, ..self.clone() }.arrange(loaded, source)
    }

    pub(super) fn arrange(&self, loaded: Loaded, source: &Source) -> Result<Arranged> {
        self.arrange_showing(loaded, source, |_| ())
    }

    /// `show` gets the scene as the cameras are chosen for it: before its lights and its floor.
    pub(super) fn arrange_showing(
        &self,
        mut loaded: Loaded,
        source: &Source,
        show: impl FnOnce(&Scene),
    ) -> Result<Arranged> {
        let (spec, mut placement) = (&self.spec, self.placement.unwrap_or_default());
        let fit = DataFit::of(&loaded.scene, self.data_fit.as_ref());
        let mut notes = fit.set_sizes(&mut loaded.scene, &mut loaded.warnings);
        if self.placement.is_none() && spec.normalize == Some(true) {
            placement.normalization = normalization_of(&loaded.scene);
        }
        placement.normalization.inspect(|&it| import::transform(&mut loaded.scene, it));
        if self.default_rules == DefaultRules::Unprobed {
            loaded.scene.cameras.iter_mut().for_each(|(_, camera)| *camera = plain(*camera));
        }
        overrides::set_materials(spec, &mut loaded.scene);
        let scales = fit.set_colors(&mut loaded.scene, &mut loaded.warnings);
        notes.extend(data_look::notes(&loaded.scene, &scales, spec));
        let shows_data = self.series_shows_data || !scales.is_empty();
        if shows_data
            && scales.is_empty()
            && loaded.scene.primitive_count() > 0
            && !source.views.is_empty()
        {
            let frame = source.first_number;
            loaded
                .warnings
                .push(format!("frame {frame} has no array to colour by, as other steps have"));
        }
        let keeps_file_lights =
            spec.file_lights.unwrap_or(source.name.is_none() || loaded.scene.is_lit_as_written);
        if !keeps_file_lights {
            overrides::drop_file_lights(spec, &mut loaded);
        }
        show(&loaded.scene);
        let defaults = self.defaults(&loaded.scene, source);
        let lighting = (spec.env.is_none() && keeps_file_lights)
            .then(|| defaults.lighting_with(self.series_lighting));
        let Choices { cameras, found, subject, frames_from_behind } =
            self.choose(&loaded.scene, &defaults, source, &placement, lighting)?;
        drop(defaults);
        let has_default_light = lighting.is_some_and(Lighting::needs_default_sky);
        if self.placement.is_some_and(|it| it.has_default_light != has_default_light) {
            let warning = "some steps have lights of their own, and the others get the studio; \
                           give --env to light them alike";
            loaded.warnings.push(warning.into());
        }
        placement.has_default_light = has_default_light;
        let takes_default_sky = has_default_light || spec.env.is_none() && !keeps_file_lights;
        let default_sky = takes_default_sky.then(if shows_data { data_light } else { studio });
        overrides::set_lights(spec, &mut loaded, self.up, default_sky)?;
        let Loaded { mut scene, mut warnings, mut files, stamps, .. } = loaded;
        files.extend(spec.views.clone());
        warnings.extend(back_faces_warning(
            &frames_from_behind,
            source.views.len() == 1,
            &source.files,
        ));
        let has_files_camera = self.takes_files_camera(&scene, source)?;
        if self.placement.is_none() {
            if spec.has_floor() {
                placement.floor = Floor::under(&scene, self.up.normalize().as_vec3());
            }
            let is_fitted = found.is_some() || spec.random_views.is_some() || self.fits_scene();
            placement.fitted_to = is_fitted.then(|| scene.file_bounds()).flatten();
            placement.subject = subject.filter(|&it| Some(it) != placement.fitted_to);
        } else if placement.is_outgrown_by(&scene, self.up) {
            warnings.push(format!(
                "frame {} reaches outside the few steps that the camera, --floor and --normalize \
                 are fitted to, and may be cut off",
                source.first_number
            ));
        }
        match placement.floor {
            Some(floor) if spec.shadow_catcher == Some(true) => {
                floor.add_as_shadow_catcher(&mut scene)
            }
            Some(floor) => floor.add_to(&mut scene),
            None => {}
        }

        let tone_map = match scene.is_lit_as_written {
            true => Some(ToneMap::None),
            false => shows_data.then(|| data_look::tone_map(&scene, takes_default_sky)),
        };
        let look = Look { lighting, scales, shows_data, tone_map };
        let outputs = self.outputs_for(&scene, &look, source, &cameras, &mut warnings);
        notes.extend(found.map(|flags| format!("camera: {flags}")));
        let noted = lighting.filter(|_| !scene.is_lit_as_written);
        notes.extend(noted.and_then(|it| light_note(it, &source.files, shows_data)));
        let mut description = overrides::describe(spec, self.up);
        // A release whose probes decide otherwise must not add to these samples.
        description.extend((lighting == Some(Lighting::WeakLights)).then_some("weak-lights "));
        let frames = source.frames(&cameras);
        let setup = Setup {
            scene,
            is_seen_from_behind: !frames.is_empty() && frames_from_behind.len() == frames.len(),
            frames,
            settings: self.settings,
            outputs,
            scenes: source.files.clone(),
            files,
            stamps,
            description,
            default_rules: self.default_rules,
            warnings,
            notes: notes.into_iter().map(printable).collect(),
            side_files: Vec::new(),
            series: None,
            videos: Default::default(),
        };
        Ok(Arranged { setup, cameras, has_files_camera, placement, look })
    }

    pub(super) fn takes_files_camera(&self, scene: &Scene, source: &Source) -> Result<bool> {
        Ok(source.cameras.is_empty()
            && self.spec.random_views.is_none()
            && self.has_one_camera
            && CameraOverrides(&self.spec).camera_from_file(scene)?.is_some())
    }

    /// With the film, the legend and the metadata of one scene.
    pub(super) fn outputs_for(
        &self,
        scene: &Scene,
        look: &Look,
        source: &Source,
        cameras: &[Camera],
        warnings: &mut Vec<String>,
    ) -> Outputs {
        let mut metadata = exr_metadata(&self.spec, &source.files);
        if self.has_one_camera {
            metadata.push(("camera".into(), as_flags(&cameras[0], self.up)));
        }
        let mut outputs = Outputs {
            name: source.name.clone(),
            metadata,
            crop: Crop::of(&self.settings),
            ..self.outputs.clone()
        };
        if let (None, Some(tone_map)) = (self.spec.tone_map, look.tone_map) {
            outputs.film.tone_map = tone_map;
        }
        if outputs.film.has_legend {
            let legend = data_look::legend(scene, &look.scales, source, &self.settings);
            let lacks = |title| format!("the legend's font lacks some letters of {title:?}");
            warnings.extend(legend.unreadable_titles().map(lacks));
            outputs.legend = Some(legend);
            let warning = "--legend has no colour scale to show; add --color-by";
            warnings.extend((!look.shows_data).then(|| warning.into()));
        }
        outputs
    }

    pub(super) fn defaults<'a>(&self, scene: &'a Scene, source: &Source) -> Defaults<'a> {
        Defaults::new(scene, &source.files, self.up, self.default_rules)
            .with_outlines(source.outlines)
            .with_floor(self.spec.has_floor())
    }

    pub(super) fn choose(
        &self,
        scene: &Scene,
        defaults: &Defaults,
        source: &Source,
        placement: &Placement,
        lighting: Option<Lighting>,
    ) -> Result<Choices> {
        let has_other_light = lighting != Some(Lighting::OwnLights) || self.spec.sun.is_some();
        let find = |request| defaults.camera(request, has_other_light);
        let (cameras, found) = match source.cameras.is_empty() {
            true => frame_cameras::choose(
                &self.spec,
                scene,
                source.files.first().map(PathBuf::as_path),
                self.up,
                find,
            )?,
            false if self.placement.is_some() || self.spec.views.is_some() => {
                (source.cameras.clone(), None)
            }
            false => (self.keyed_cameras(&source.cameras, placement)?, None),
        };
        // Only a series compares it, and its survey has no frames.
        let is_compared = found.is_some() && source.views.is_empty();
        let subject = is_compared.then(|| defaults.subject().bounds()).flatten();
        let frames_from_behind = defaults.frames_from_behind(&source.frames(&cameras));
        Ok(Choices { cameras, found, subject, frames_from_behind })
    }

    /// `keys` are in a scene file's coordinates.
    fn keyed_cameras(&self, keys: &[Camera], placement: &Placement) -> Result<Vec<Camera>> {
        let normalized =
            |&key| placement.normalization.map_or(key, |it| import::transformed_camera(key, it));
        keys.iter()
            .map(|key| CameraOverrides(&self.spec).adjust(normalized(key), self.up))
            .collect()
    }

    /// Whether something beside the camera depends on the scene's size.
    pub(super) fn fits_scene(&self) -> bool {
        self.spec.has_floor() || self.spec.normalize == Some(true)
    }

    /// The input files that belong to no one scene.
    pub(super) fn shared_inputs(&self) -> Vec<PathBuf> {
        self.spec.views.iter().chain(self.spec.env_file()).cloned().collect()
    }

    /// Stands for what the survey of a series decides, beside the cameras. Checkpoints hold its hash.
    pub fn placement_text(&self) -> String {
        let Placement { normalization, floor, .. } = self.placement.unwrap_or_default();
        serde_json::json!([normalization, floor]).to_string()
    }

    /// As [`Self::placement_text`], for data. Nothing if there is none.
    pub fn data_fit_text(&self) -> Option<String> {
        self.data_fit
            .as_ref()
            .filter(|fit| !fit.is_empty())
            .map(|fit| serde_json::json!(fit).to_string())
    }
}

pub(super) fn make_folders(files: &[PathBuf]) -> Result<()> {
    let mut folders: Vec<&Path> = files.iter().map(|file| folder_of(file)).collect();
    folders.sort_unstable();
    folders.dedup();
    folders.into_iter().try_for_each(|folder| {
        let refusal =
            |error| Error::in_file(folder, format!("this folder cannot be made: {error}"));
        std::fs::create_dir_all(folder).map_err(refusal)
    })
}

/// Id 0 is the background.
pub(super) fn ids_file(path: PathBuf, scene: &Scene) -> SideFile {
    let object =
        |index: u32| serde_json::json!({ "id": index + 1, "name": scene.object_name(index) });
    let objects = Vec::from_iter((0..scene.object_count()).map(object));
    let text = format!("{:#}\n", serde_json::json!({ "schema_version": 1, "objects": objects }));
    SideFile { path, text }
}

/// An object that is named by its file is the same in each step, whatever the number in that name.
pub(super) fn ids_hash(Setup { scene, files, .. }: &Setup) -> u64 {
    let stems: HashSet<String> = files.iter().map(|file| import::stem(file)).collect();
    let name = |name: &String| match stems.contains(name) {
        true => name.replace(|it: char| it.is_ascii_digit(), "") + "\n",
        false => format!("{name}\n"),
    };
    xxh3_64(String::from_iter(scene.object_names.iter().map(name)).as_bytes())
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
        ("filter", settings.filter.name().into()),
    ];
    let crop = settings.crop.map(|c| format!("{},{},{},{}", c.x, c.y, c.width, c.height));
    metadata.extend(crop.map(|crop| ("crop", crop)));
    metadata.extend(settings.clamp.map(|clamp| ("clamp", clamp.to_string())));
    metadata.extend(spec.denoise.map(|denoise| ("denoise", denoise.to_string())));
    metadata.into_iter().map(|(key, value)| (key.into(), value)).collect()
}
