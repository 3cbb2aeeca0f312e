//! Key frames of the camera, and the scene file that holds them.

use serde::Serialize;
use toml::{Table, Value};

use super::flags::key;
use super::view::View;
use crate::error::{Error, Result};
use crate::import::transformed_camera;
use crate::job::CAMERA_KEYS;
use crate::scene::Projection;
use crate::scene::sequence::{KeyFrame, interpolate};
use crate::spec::Syntax;

/// Between the keys of a scene that has no frames of its own: two seconds of video.
const FRAMES_BETWEEN_KEYS: u32 = 48;
const MOST_KEYS: usize = 256;

/// In the order in which they were added.
#[derive(Clone, Default)]
pub(super) struct CameraPath(Vec<KeyFrame>);

#[derive(Serialize)]
struct SceneFile {
    version: u32,
    render: Table,
    key_frame: Vec<KeyTable>,
}

/// A key that is left out would be that of the key frame before, so none is.
#[derive(Serialize)]
struct KeyTable {
    frame: u32,
    eye: [f64; 3],
    target: [f64; 3],
    up: [f64; 3],
    projection: &'static str,
    fov: Option<f64>,
    height: Option<f64>,
    aperture: f64,
    focus_distance: f64,
    shift: [f64; 2],
    mirrored: bool,
}

impl CameraPath {
    pub fn frames(&self) -> Vec<u32> {
        self.0.iter().map(|key| key.frame).collect()
    }

    /// In a series or an animation the key is at the frame that is shown, and replaces any that is there.
    pub fn add(&mut self, view: &View) -> Result<()> {
        let frame = match self.0.last() {
            _ if view.frame.has_steps => view.frame.number,
            Some(last) => last.frame + FRAMES_BETWEEN_KEYS,
            None => 0,
        };
        // A scene file's cameras are in its own coordinates.
        let (camera, normalization) = (view.frame.camera, view.frame.facts.normalization);
        let camera = normalization.map_or(camera, |it| transformed_camera(camera, it.inverse()));
        let others = self.0.iter().copied().filter(|key| key.frame != frame);
        let keys = Vec::from_iter(others.chain([KeyFrame { frame, camera }]));
        if keys.len() > MOST_KEYS {
            return Err(Error::Input(format!("a path has at most {MOST_KEYS} key frames")));
        } else if u64::from(frame) >= crate::import::limits::FRAMES {
            return Err(Error::Input(format!("frame {frame} is too late for a key frame")));
        }
        interpolate(&keys)
            .map_err(|fault| Error::Input(format!("no key frame was added: {fault}")))?;
        self.0 = keys;
        Ok(())
    }

    pub fn remove_last(&mut self) {
        self.0.pop();
    }

    /// Without key frames, the view is the only one.
    pub fn scene_file(&self, view: &View) -> Result<SavedPath> {
        let mut path = self.clone();
        if path.0.is_empty() {
            path.add(view)?;
        }
        path.0.sort_by_key(|key| key.frame);
        let (mut flags, mut render) = (view.flags(), Table::new());
        flags.words.retain(|name, _| !CAMERA_KEYS.contains(name) && *name != "turntable");
        if view.start.merged.frames.is_some() {
            flags.set_word("frames", "0..");
        }
        // A file's name stays on the command line, since here it would be relative to this file.
        let spec = flags.spec()?;
        let names_file = |name: &str| match name {
            "env" => spec.env_file().is_some(),
            _ => spec.colormap.as_ref().is_some_and(|it| it.extension().is_some()),
        };
        flags.words.retain(|&name, words| {
            let is_file = matches!(key(name).syntax, Syntax::FileOrText) && names_file(name);
            let ([word], false) = (&words[..], is_file) else { return true };
            word.to_str().map(|word| render.insert(name.into(), toml_value(word))).is_none()
        });
        let name = format!("{}-path.toml", flags.stem());
        flags.scenes.push(name.clone().into());
        let is_sequence = path.0.len() > 1 || view.frame.has_steps;
        let image = format!("{}-path{}.png", flags.stem(), if is_sequence { "-####" } else { "" });
        flags.set("output", view.outputs(image));

        let file = SceneFile { version: 1, render, key_frame: path.0.iter().map(table).collect() };
        let tables = toml::to_string(&file).map_err(|error| Error::Failed(error.to_string()))?;
        let (command, caveats) = (flags.command(), caveats(view));
        let notes = String::from_iter(caveats.iter().map(|caveat| format!("# Note: {caveat}.\n")));
        let text =
            format!("# A camera path. Name it after its scene:\n#   {command}\n{notes}{tables}");
        Ok(SavedPath { name, text, command })
    }
}

pub(super) struct SavedPath {
    pub name: String,
    pub text: String,
    pub command: String,
}

/// What keeps key frames from giving the views that were seen.
pub(super) fn caveats(view: &View) -> Vec<&'static str> {
    let (merged, flags, camera) =
        (&view.start.merged, &view.start.choices.flags, view.frame.camera);
    let is_in_file = |name: &&str| key(name).is_set(merged) && !flags.words.contains_key(name);
    let mut sequences = ["turntable", "views", "random_views"].into_iter();
    let has_own = view.start.has_key_frames
        || CAMERA_KEYS.iter().any(is_in_file)
        || sequences.any(|name| key(name).is_set(merged));
    let all = [
        (
            has_own,
            "the scene's own key frames, or the camera keys of its [render], would change a saved \
             path; take them out before rendering it",
        ),
        (camera.pixel_aspect != 1.0, "key frames have square pixels, unlike this camera"),
    ];
    all.into_iter().filter_map(|(holds, caveat)| holds.then_some(caveat)).collect()
}

/// A number or a boolean if it reads back as the same word.
fn toml_value(word: &str) -> Value {
    let is_same = |value: &Value| {
        matches!(value, Value::Integer(_) | Value::Float(_) | Value::Boolean(_))
            && value.to_string() == word
    };
    word.parse().ok().filter(is_same).unwrap_or_else(|| word.into())
}

fn table(&KeyFrame { frame, camera }: &KeyFrame) -> KeyTable {
    let (projection, fov, height) = match camera.projection {
        Projection::Perspective { fov_degrees } => ("perspective", Some(fov_degrees), None),
        Projection::Orthographic { height } => ("orthographic", None, Some(height)),
        Projection::Equirectangular => ("equirectangular", None, None),
    };
    KeyTable {
        frame,
        eye: camera.eye.into(),
        target: camera.target.into(),
        up: camera.up.into(),
        projection,
        fov,
        height,
        aperture: camera.aperture_radius,
        focus_distance: camera.focus_distance.unwrap_or(camera.eye.distance(camera.target)),
        shift: camera.shift,
        mirrored: camera.is_mirrored,
    }
}
