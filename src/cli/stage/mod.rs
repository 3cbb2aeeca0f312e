//! From flags and files to a scene with its cameras, ready to render.

mod cameras;
mod darkness;
mod flags;
mod merge;
mod plan;
mod set;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueHint, value_parser};

use crate::compile::{CompiledScene, Space};
use crate::error::{Error, Result};
use crate::film::Outputs;
use crate::import::Setting;
use crate::layout::View;
use crate::scene::{Camera, Scene};
use crate::settings::ImageSettings;
pub(crate) use cameras::as_flags;

const SCENES: &str = "scenes";

/// All that decides the pictures and where they go. The flags are kept as they were typed, to be
/// laid over a scene file's settings or passed on to another process.
#[derive(Clone, Debug)]
pub(crate) struct StageFlags {
    pub scenes: Vec<PathBuf>,
    words: Vec<merge::Word>,
    writes_files: bool,
}

/// A render, as far as it does not depend on who makes it.
pub(crate) struct Stage {
    pub scene: Scene,
    /// Each frame's number, for its file's name, and its camera.
    pub frames: Vec<(u32, Camera)>,
    pub settings: ImageSettings,
    pub outputs: Outputs,
    /// Every input file that was read.
    pub files: Vec<PathBuf>,
    /// All that changes the pictures' bits, but for the files' contents, settings and cameras.
    pub description: String,
    /// Without a prefix.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// Each frame's number and view.
type Frames = Vec<(u32, View)>;

impl Stage {
    /// The scene and its cameras as devices take them.
    pub fn compile(&self) -> Result<(Arc<CompiledScene>, Frames)> {
        let (space, size) = (Space::of(&self.scene), self.settings.size);
        let views = self.frames.iter().map(|(number, camera)| (*number, space.view(camera, size)));
        Ok((Arc::new(CompiledScene::new(&self.scene)?), views.collect()))
    }
}

impl StageFlags {
    /// From flags' long names and values, for pictures that stay in memory.
    pub fn in_memory<'a>(
        scenes: Vec<PathBuf>,
        flags: impl Iterator<Item = (&'a String, &'a OsString)>,
    ) -> Result<Self> {
        let word = |name: &str, value| merge::Word { name: name.into(), value };
        let mut words = Vec::from_iter(flags.map(|(name, value)| word(name, value.clone())));
        if let Some(word) =
            words.iter().find(|word| ["output", "write-views"].contains(&&*word.name))
        {
            return Err(Error::Input(format!("--{} is for the command alone", word.name)));
        }
        // It displaces a scene file's outputs, and could hold any layer of any frame.
        words.push(word("output", "#.exr".into()));
        merge::parse(&words).map_err(Error::Input)?;
        Ok(Self { scenes, words, writes_files: false })
    }

    /// Arguments that ask another `raytrace` for the same pictures, less the flags whose long
    /// names are in `except`.
    pub fn arguments(&self, except: &[&str]) -> Vec<OsString> {
        let words = self.words.iter().filter(|word| !except.contains(&word.name.as_str()));
        let scenes = self.scenes.iter().map(|scene| scene.as_os_str().to_owned());
        scenes.chain(words.map(merge::Word::argument)).collect()
    }
}

/// Refuses a scene file's settings if any is unknown or has a value that its flag does not take.
pub(crate) fn check_settings(settings: &[Setting]) -> Result<()> {
    merge::merge(&[], settings).map(drop)
}

impl Args for StageFlags {
    fn augment_args(command: Command) -> Command {
        let scenes = Arg::new(SCENES)
            .value_name("SCENE")
            .help("OBJ, PLY, STL, glTF or GLB meshes, or a TOML scene file; several make one scene")
            .help_heading(None)
            .required(true)
            .num_args(1..)
            .action(clap::ArgAction::Append)
            .value_parser(value_parser!(PathBuf))
            .value_hint(ValueHint::FilePath);
        flags::Flags::augment_args(command.arg(scenes)).next_help_heading(None)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for StageFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let scenes = matches.get_many(SCENES).into_iter().flatten().cloned().collect();
        Ok(Self { scenes, words: merge::typed(matches), writes_files: true })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
