//! Reads a fixed few steps of a series as one scene, to which the camera, the floor and the colour
//! scales are fitted.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rayon::prelude::*;

use super::defaults::{Defaults, Lighting};
use super::overrides;
use super::placement::Placement;
use super::recipe::{Arranged, Recipe, Source};
use super::time_steps::TimeSteps;
use crate::error::Result;
use crate::import::{self, LoadCache, Loaded};
use crate::scene::data::{DataFit, DataSurvey};
use crate::scene::{self, Material, Scene};

/// The first step, the last, and some evenly between.
const SURVEYED_STEPS: usize = 7;
/// One that cannot be read gives way to a neighbour, up to this many steps away.
const MOST_DETOUR: usize = 3;

struct Survey {
    /// The last step that was read, with the outlines of the others.
    loaded: Loaded,
    /// That step's number.
    number: u32,
    data_fit: DataFit,
    /// Whether any of them is coloured by an array.
    shows_data: bool,
    /// As [`Recipe::series_lighting`].
    lighting: Option<Lighting>,
    /// How many of the scene's last meshes are outlines.
    outlines: usize,
    seconds_per_step: f64,
    /// The numbers of the steps that were tried in vain.
    unreadable: Vec<u32>,
}

/// A survey as a scene that is still to be set up. The last two are as in [`Survey`].
pub(super) struct Surveyed {
    pub loaded: Loaded,
    pub source: Source,
    seconds_per_step: f64,
    pub unreadable: Vec<u32>,
}

/// Sets the survey up as a scene, and gives `recipe` its fit of the data. `first` is the first step.
/// Also returns the seconds that a step takes to read.
pub(super) fn survey_series(
    recipe: &mut Recipe,
    steps: &TimeSteps,
    first: &Source,
) -> Result<(Arranged, f64)> {
    let Surveyed { loaded, source, seconds_per_step, unreadable } = read(recipe, steps, first)?;
    let mut arranged = recipe.arrange(loaded, &source)?;
    // Each step gives its own when it is rendered.
    arranged.setup.warnings = warnings(recipe, &arranged.placement, &unreadable);
    Ok((arranged, seconds_per_step))
}

/// How many steps are read at the least.
pub(super) fn least_steps(recipe: &Recipe, first: &Source) -> usize {
    let has_camera = !first.cameras.is_empty() || recipe.spec.eye.and(recipe.spec.target).is_some();
    if has_camera && !recipe.fits_scene() { 1 } else { SURVEYED_STEPS }
}

/// The part of [`survey_series`] before the scene is set up.
pub(super) fn read(recipe: &mut Recipe, steps: &TimeSteps, first: &Source) -> Result<Surveyed> {
    let Survey {
        loaded,
        number,
        data_fit,
        shows_data,
        lighting,
        outlines,
        seconds_per_step,
        unreadable,
    } = survey(steps, least_steps(recipe, first), recipe)?;
    recipe.series_lighting = lighting;
    recipe.data_fit = Some(data_fit);
    recipe.series_shows_data = shows_data && recipe.spec.color.is_none();
    let source =
        Source { files: steps.inputs.files(number), views: 0..0, outlines, ..first.clone() };
    Ok(Surveyed { loaded, source, seconds_per_step, unreadable })
}

/// Of what was fitted without the `unreadable` steps.
pub(super) fn warnings(recipe: &Recipe, placement: &Placement, unreadable: &[u32]) -> Vec<String> {
    let has_data_fit = recipe.data_fit.as_ref().is_some_and(|fit| !fit.is_empty());
    let mut warnings = Vec::new();
    if placement.fitted_to.is_some() && !unreadable.is_empty() {
        warnings.push(format!(
            "the camera, --floor and --normalize are fitted without the steps {unreadable:?}, \
             which cannot be read, and may change once they can; --eye and --target fix the camera"
        ));
    }
    if has_data_fit && !unreadable.is_empty() {
        warnings.push(format!(
            "the default --range, --radius and --density are fitted without the steps \
             {unreadable:?}, which cannot be read, and may change once they can"
        ));
    }
    warnings
}

/// It is an error if none of the steps that are tried can be read. If fewer than [`SURVEYED_STEPS`]
/// leave something open, that many are read.
fn survey(steps: &TimeSteps, count: usize, recipe: &Recipe) -> Result<Survey> {
    let (style, mut lighting) = (&recipe.spec.data_style(), None);
    let (last, started) = (steps.numbers.len() - 1, std::time::Instant::now());
    let (mut tried, mut unreadable, mut first_error) = (BTreeSet::new(), Vec::new(), None);
    let (mut outlines, mut latest) = (Vec::new(), None::<(u32, Loaded)>);
    let (mut files, mut cache) = (Vec::new(), LoadCache::default());
    let (mut data, mut shows_data) = (DataSurvey::default(), false);
    for place in (0..count).map(|index| index * last / (count - 1).max(1)) {
        let nearby =
            |step| if place == last { place.checked_sub(step) } else { Some(place + step) };
        for place in (0..=MOST_DETOUR).filter_map(nearby).filter(|&place| place <= last) {
            if !tried.insert(place) {
                break;
            }
            let number = steps.numbers[place];
            let (paths, moment) = (steps.inputs.files(number), steps.moment(number));
            match import::load_cached(&paths, &[], &moment, style, &mut cache) {
                Ok(mut loaded) => {
                    if latest.is_none() || lighting == Some(Lighting::WeakLights) {
                        lighting = lighting_of(recipe, &mut loaded.scene, &paths).or(lighting);
                    }
                    data.add(&loaded.scene);
                    shows_data |= loaded.scene.shown_color_scales().next().is_some();
                    files.extend(loaded.files.iter().cloned());
                    outlines.extend(latest.replace((number, loaded)).map(|it| outline(it.1.scene)));
                    break;
                }
                Err(error) => {
                    unreadable.push(number);
                    first_error.get_or_insert(error);
                }
            }
        }
    }
    let data_fit = data.fit();
    // Other steps of a simulation may have arrays that this one lacks.
    let is_plain = |scene: &Scene| {
        scene.triangle_count() > 0 && scene.data.points + scene.data.grids.len() == 0
    };
    let tells_all = data_fit.is_empty()
        && lighting != Some(Lighting::WeakLights)
        && latest.as_ref().is_some_and(|it| is_plain(&it.1.scene));
    if count < SURVEYED_STEPS && !tells_all {
        drop(latest);
        return survey(steps, SURVEYED_STEPS, recipe);
    }
    let (number, mut loaded) = latest.ok_or_else(|| first_error.expect("a step was tried"))?;
    let own_meshes = loaded.scene.meshes.len();
    outlines.into_iter().for_each(|outline| add(&mut loaded.scene, outline));
    let outlines = loaded.scene.meshes.len() - own_meshes;
    loaded.files = files;
    let seconds_per_step = started.elapsed().as_secs_f64() / tried.len() as f64;
    Ok(Survey {
        loaded,
        number,
        data_fit,
        shows_data,
        lighting,
        outlines,
        seconds_per_step,
        unreadable,
    })
}

/// Whether a step's lights are weak. Nothing if it has none, or if they do not decide the sky. Those of
/// a series are weak if they are in its first step, and in all other surveyed steps that have any.
fn lighting_of(recipe: &Recipe, scene: &mut Scene, files: &[PathBuf]) -> Option<Lighting> {
    if recipe.spec.env.is_some() || recipe.spec.file_lights == Some(false) {
        return None;
    }
    overrides::set_sides(&recipe.spec, scene);
    let lighting = Defaults::new(scene, files, recipe.up, recipe.default_rules).lighting();
    matches!(lighting, Lighting::WeakLights | Lighting::OwnLights).then_some(lighting)
}

fn outline(scene: Scene) -> Scene {
    let meshes = scene.outlined_meshes().into_par_iter().map(scene::outline).collect();
    let untextured =
        |material| Material { textures: Default::default(), bsdf: None, media: None, ..material };
    let materials = scene.materials.into_iter().map(untextured).collect();
    Scene { origin: scene.origin, meshes, materials, ..Default::default() }
}

fn add(scene: &mut Scene, mut outline: Scene) {
    let shift = outline.origin - scene.origin;
    for mesh in &mut outline.meshes {
        mesh.material += scene.materials.len() as u32;
        mesh.positions.iter_mut().for_each(|it| *it = (it.as_dvec3() + shift).as_vec3());
    }
    scene.meshes.append(&mut outline.meshes);
    scene.materials.append(&mut outline.materials);
}

#[test]
fn outline_has_few_triangles_and_the_bounds_of_the_whole() {
    let scene = crate::compile::tests::heap(5000);
    let (bounds, outline) = (scene.bounds(), outline(scene));
    assert_eq!(outline.triangle_count(), 98);
    assert_eq!(outline.bounds(), bounds);
}
