//! The camera and the light that a scene gets when none is asked for. Both are decided by probe
//! paths with a fixed seed, through a small proxy for the scene.

mod facets;
mod lights;
mod probe;
mod proxy;
mod room_check;
mod simplify;

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;

use glam::{BVec3, DVec3};
use serde::{Deserialize, Serialize};

use crate::import;
use crate::scene::framing::{FramingRequest, Room, Side, Subject, object_camera, room_camera};
use crate::scene::{Camera, Mesh, Scene};
use facets::{Facets, has_single_sided_faces};
use probe::{Probe, Tally};

/// How many of a file's cameras are probed.
const MOST_FILE_CAMERAS: usize = 4;
/// A model that is to be lit has at least this share of the surfaces that the probes meet.
const LEAST_REFLECTING: f64 = 0.02;
/// The first of [`Subject::sides`] are from above.
const UPPER_SIDES: usize = 4;
/// A side gives way to one that shows five times as much.
const POOR_SIDE: f64 = 0.2;

/// Which rules choose the camera and the light. A checkpoint is carried on by those that began it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DefaultRules {
    /// Those of raytrace 0.1.0. Any emitter takes the studio away and may make a room, and none of few
    /// triangles is framed. Cameras have square pixels, no shape and no clipping.
    Unprobed,
    #[default]
    Probed,
}

/// Where a scene's light comes from, unless `--env` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Lighting {
    Environment,
    NoLights,
    /// They leave the model dark.
    WeakLights,
    OwnLights,
}

impl Lighting {
    pub fn needs_default_sky(self) -> bool {
        matches!(self, Self::NoLights | Self::WeakLights)
    }
}

/// Looks at a scene, no sooner and no further than a question needs.
pub(crate) struct Defaults<'a> {
    scene: &'a Scene,
    /// Those of its meshes that are real geometry.
    meshes: &'a [Mesh],
    up: DVec3,
    rules: DefaultRules,
    /// A scene file has lamps or suns, which are taken as they are meant.
    has_placed_lights: bool,
    /// A floor will be added, which a camera must stay above.
    has_floor: bool,
    subject: OnceCell<Subject<'a>>,
    room: OnceCell<Option<Room>>,
    probe: OnceCell<Option<Probe>>,
    facets: OnceCell<Option<Facets>>,
    /// The last answer of [`Self::camera`], with its question.
    found: Cell<Option<((FramingRequest, bool), Camera)>>,
}

impl<'a> Defaults<'a> {
    /// `files` are those that were named.
    pub fn new(scene: &'a Scene, files: &[PathBuf], up: DVec3, rules: DefaultRules) -> Self {
        let has_placed_lights = scene.is_lit_as_written
            || !scene.lights.is_empty() && files.iter().any(|file| import::is_scene_file(file));
        let (subject, room, probe, facets, found) = Default::default();
        let meshes = &scene.meshes;
        Self {
            scene,
            meshes,
            up,
            rules,
            has_placed_lights,
            has_floor: false,
            subject,
            room,
            probe,
            facets,
            found,
        }
    }

    /// The last `count` meshes only stand for the extent of other steps. They are framed, but not probed.
    pub(super) fn with_outlines(self, count: usize) -> Self {
        Self { meshes: &self.meshes[..self.meshes.len() - count], ..self }
    }

    pub(super) fn with_floor(self, has_floor: bool) -> Self {
        Self { has_floor, ..self }
    }

    /// It follows from the scene alone.
    pub fn lighting(&self) -> Lighting {
        self.lighting_with(None)
    }

    /// `of_series` is what a series has decided for all of its steps that have lights.
    pub(super) fn lighting_with(&self, of_series: Option<Lighting>) -> Lighting {
        match of_series {
            _ if self.scene.environment.is_some() => Lighting::Environment,
            _ if self.scene.is_lit_as_written => Lighting::OwnLights,
            _ if !self.scene.has_lights() => Lighting::NoLights,
            Some(decided) => decided,
            None if self.has_weak_lights() => Lighting::WeakLights,
            None => Lighting::OwnLights,
        }
    }

    /// Lights are not weak if they light a room, the view of a file's camera, or a side of the model.
    /// For lights that are part of it, like a lamp's bulb, that must be a side from above.
    fn has_weak_lights(&self) -> bool {
        let Some(probe) = self.light_probe() else { return false };
        let subject = Subject::new(&probe.proxy, self.up);
        let Some(corners) = corners_of(&subject) else { return false };
        if lights::are_all_there_is(self.scene) || room_check::is_plainly_a_room(&corners, probe) {
            return false;
        } else if lights::show_only_highlights(self.scene, &probe.proxy) {
            return self.room().is_none();
        }
        let directions = match lights::stand_around(&probe.proxy, [corners[0], corners[7]]) {
            true => Vec::from_iter(directions_all_round()),
            false => {
                Vec::from_iter(subject.sides()[..UPPER_SIDES].iter().map(|side| side.direction))
            }
        };
        let of_file = self.scene.cameras.iter().take(MOST_FILE_CAMERAS);
        let of_file = of_file.map(|(_, camera)| probe.through(camera));
        let around = directions.into_iter().map(|direction| probe.side_view(&corners, direction));
        let mut all = Tally::default();
        for view in of_file.chain(around) {
            if view.is_lit() {
                return false;
            }
            all += view;
        }
        all.reflecting > LEAST_REFLECTING * all.hits && self.room().is_none()
    }

    /// `has_other_light` says that the scene's own lights are not all that it gets.
    pub fn camera(&self, request: FramingRequest, has_other_light: bool) -> Camera {
        let question = (request, has_other_light);
        let known = self.found.get().filter(|found| found.0 == question).map(|found| found.1);
        let camera = known
            .or_else(|| room_camera(self.scene, self.room()?, request))
            .unwrap_or_else(|| object_camera(self.subject(), self.side(has_other_light), request));
        self.found.set(Some((question, camera)));
        camera
    }

    /// The first side that shows the model nearly as well as any: it does not look at the backs of
    /// single-sided faces, nor at the dark side of a model that only its own lights light.
    fn side(&self, has_other_light: bool) -> Side {
        let mut sides = Vec::from(self.subject().sides());
        sides.truncate(if self.has_floor { UPPER_SIDES } else { sides.len() });
        if let (DefaultRules::Probed, Some(facets)) = (self.rules, self.facets()) {
            let shown = |side: &Side| facets.area_shown_toward(side.direction);
            let most = sides.iter().map(shown).fold(0.0, f64::max);
            sides.retain(|side| shown(side) >= POOR_SIDE * most);
        }
        let probe = (!has_other_light).then(|| self.light_probe()).flatten();
        let Some((probe, corners)) = probe.and_then(|it| Some((it, corners_of(self.subject())?)))
        else {
            return sides[0];
        };
        let bright = |side: &Side| probe.side_view(&corners, side.direction).bright_share();
        let first = bright(&sides[0]);
        if first >= POOR_SIDE {
            return sides[0];
        }
        let is_far_better = |side: &&Side| bright(side) > (first / POOR_SIDE).max(POOR_SIDE);
        *sides[1..].iter().find(is_far_better).unwrap_or(&sides[0])
    }

    /// The numbers of the frames that show nothing of the model, because all its faces are
    /// single-sided and turned away. Of very many frames it looks at some.
    pub(super) fn frames_from_behind(&self, frames: &[(u32, Camera)]) -> Vec<u32> {
        const MOST_FRAMES: usize = 512;
        let Some(facets) = self.facets() else { return Vec::new() };
        let checked = frames.iter().step_by(frames.len() / MOST_FRAMES + 1);
        let is_behind =
            |frame: &&(u32, Camera)| facets.are_turned_from(&frame.1, self.scene.origin);
        checked.filter(is_behind).map(|frame| frame.0).collect()
    }

    pub(super) fn subject(&self) -> &Subject<'a> {
        self.subject.get_or_init(|| match self.rules {
            DefaultRules::Unprobed => Subject::without_panels(self.scene, self.up),
            DefaultRules::Probed => Subject::new(self.scene, self.up),
        })
    }

    fn room(&self) -> Option<&Room> {
        let is_real = |room: &Room| self.probe().is_none_or(|it| room_check::is_room(room, it));
        self.room.get_or_init(|| Room::detect(self.scene, self.up).filter(is_real)).as_ref()
    }

    /// Nothing where the lights are not to be judged.
    fn light_probe(&self) -> Option<&Probe> {
        (!self.has_placed_lights && self.scene.has_lights()).then(|| self.probe())?
    }

    /// Nothing for a scene with volumes, which have no small proxy.
    fn probe(&self) -> Option<&Probe> {
        let can_probe = self.rules == DefaultRules::Probed && self.scene.volumes.is_empty();
        let new = || Probe::new(proxy::of(self.scene, self.meshes));
        self.probe.get_or_init(|| can_probe.then(new)?).as_ref()
    }

    /// Nothing if the model looks alike from either side of its faces.
    fn facets(&self) -> Option<&Facets> {
        let new = || Facets::new(&self.subject().meshes, &self.scene.instanced);
        self.facets.get_or_init(|| has_single_sided_faces(self.scene).then(new)).as_ref()
    }
}

/// Of its box, in the file's coordinates.
fn corners_of(subject: &Subject) -> Option<[DVec3; 8]> {
    let [low, high] = subject.bounds()?;
    let is_high = |bits: usize| BVec3::from([1, 2, 4].map(|bit| bits & bit != 0));
    Some(std::array::from_fn(|bits| DVec3::select(is_high(bits), high, low)))
}

/// Toward the corners and then the faces of a cube, those from above and in front first.
fn directions_all_round() -> impl Iterator<Item = DVec3> {
    let corner =
        |bits: u32| DVec3::from([1, 4, 2].map(|bit| if bits & bit == 0 { 1.0 } else { -1.0 }));
    let faces = DVec3::AXES.into_iter().flat_map(|axis| [axis, -axis]);
    (0..8).map(corner).map(DVec3::normalize).chain(faces)
}
