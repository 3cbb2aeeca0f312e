//! What a page may ask for, read from its messages. Nothing here lets it name a file.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::flags::{key, read};
use crate::error::{Error, Result};
use crate::import::unknown;
use crate::job::CAMERA_KEYS;
use crate::scene::data::ColorMap;
use crate::spec::RenderSpec;

/// Those that a page may set, beside [`CAMERA_KEYS`].
const KEYS: [&str; 9] =
    ["size", "spp", "exposure", "tone_map", "env", "env_rotation", "color_by", "colormap", "range"];

/// A page numbers its requests with a rising `serial`, which comes back with what they led to.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Message {
    /// The oldest picture that was sent has been drawn.
    Drawn,
    Set {
        serial: u64,
        #[serde(default)]
        values: BTreeMap<String, Value>,
        frame: Option<u32>,
        window: Option<[u32; 2]>,
    },
    Pick {
        serial: u64,
        at: [f64; 2],
    },
    AddKeyFrame {
        serial: u64,
    },
    RemoveKeyFrame {
        serial: u64,
    },
}

#[derive(Debug, PartialEq)]
pub(super) enum Request {
    Set(Change),
    /// Aim and focus at this point of the picture, from 0 to 1 and from the top left.
    Pick([f64; 2]),
    AddKeyFrame,
    RemoveKeyFrame,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Change {
    /// By the key's name. `camera` comes first, and resets the other keys of the camera.
    pub values: BTreeMap<&'static str, Setting>,
    pub frame: Option<u32>,
    /// The picture's size while no `size` is set.
    pub window: Option<[u32; 2]>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Setting {
    /// As on the command line: `null` in a message.
    Initial,
    /// An empty string in a message.
    Unset,
    Word(String),
}

impl Message {
    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text)
            .map_err(|error| Error::Input(format!("the message cannot be read: {error}")))
    }

    /// With its serial. Nothing for [`Self::Drawn`].
    pub fn into_request(self) -> Option<(u64, Result<Request>)> {
        Some(match self {
            Self::Drawn => return None,
            Self::Set { serial, values, frame, window } => {
                let values: Result<_> = values.iter().map(|it| setting(it.0, it.1)).collect();
                (serial, values.map(|values| Request::Set(Change { values, frame, window })))
            }
            Self::Pick { serial, at } => (serial, Ok(Request::Pick(at))),
            Self::AddKeyFrame { serial } => (serial, Ok(Request::AddKeyFrame)),
            Self::RemoveKeyFrame { serial } => (serial, Ok(Request::RemoveKeyFrame)),
        })
    }
}

fn setting(name: &str, value: &Value) -> Result<(&'static str, Setting)> {
    let mut names = CAMERA_KEYS.into_iter().chain(KEYS);
    let all = names.clone();
    let name = names
        .find(|&known| known == name)
        .ok_or_else(|| Error::Input(unknown("setting", name, all)))?;
    let word = match value {
        Value::Null => return Ok((name, Setting::Initial)),
        Value::String(text) if text.is_empty() => return Ok((name, Setting::Unset)),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(Value::to_string)).join(","),
        other => other.to_string(),
    };
    let mut spec = RenderSpec::default();
    read(key(name), &[word.clone().into()], &mut spec)?;
    let fault = if word.contains('\0') {
        "no command could hold it"
    } else if spec.env_file().is_some() {
        "expected a colour, studio or none; an image is named when the viewer is started"
    } else if spec.colormap.is_some() && ColorMap::named(&word).is_none() {
        "expected a name like viridis; a file is named when the viewer is started"
    } else {
        return Ok((name, Setting::Word(word)));
    };
    Err(Error::Input(format!("{name} cannot be {word:?}: {fault}")))
}

impl Change {
    /// Makes it the same as this change and then `later`.
    pub fn merge(&mut self, later: Self) {
        if later.values.contains_key("camera") {
            self.values.retain(|name, _| !CAMERA_KEYS.contains(name));
        }
        for name in later.values.keys() {
            self.values.retain(|other, _| !key(name).conflicts_with(key(other)));
        }
        self.values.extend(later.values);
        (self.frame, self.window) = (later.frame.or(self.frame), later.window.or(self.window));
    }
}

#[test]
fn choosing_a_camera_drops_the_moves_before_it_and_keeps_those_after_it() {
    let change = |values: &str| {
        let text = format!(r#"{{"type": "set", "serial": 1, "values": {{{values}}}}}"#);
        match Message::parse(&text).unwrap().into_request() {
            Some((1, Ok(Request::Set(change)))) => change,
            other => panic!("{other:?}"),
        }
    };
    let mut merged = change(r#""eye": [1, 2, 3], "exposure": 1"#);
    merged.merge(change(r#""camera": "top", "fov": 30"#));
    merged.merge(change(r#""ortho_height": 2"#));
    assert_eq!(merged, change(r#""camera": "top", "exposure": 1, "ortho_height": 2"#));
}
