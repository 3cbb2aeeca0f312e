//! Lays the command line over a scene file's `[render]` table, whose keys are the flags' names.

use std::error::Error as _;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::error::ContextKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueHint};

use super::flags::Flags;
use crate::error::{Error, Result};
use crate::import::{Setting, unknown};

/// A flag and its value, as text.
#[derive(Clone, Debug)]
pub(super) struct Word {
    /// The flag's long name.
    pub name: String,
    pub value: OsString,
}

impl Word {
    pub fn argument(&self) -> OsString {
        OsString::from_iter([OsStr::new(&format!("--{}=", self.name)), &self.value])
    }
}

fn command() -> Command {
    Flags::augment_args(Command::new("raytrace").no_binary_name(true).disable_help_flag(true))
}

fn name(flag: &Arg) -> &str {
    flag.get_long().unwrap_or_default()
}

/// The flags that the user gave, without those left at their defaults.
pub(super) fn typed(matches: &ArgMatches) -> Vec<Word> {
    let mut words = Vec::new();
    for flag in command().get_arguments() {
        let id = flag.get_id().as_str();
        if matches.value_source(id) == Some(ValueSource::CommandLine) {
            let values = matches.get_raw(id).into_iter().flatten();
            words.extend(values.map(|value| Word { name: name(flag).into(), value: value.into() }));
        }
    }
    words
}

/// A setting gives way to a typed flag or a later file's setting that it repeats or contradicts.
pub(super) fn merge(typed: &[Word], settings: &[Setting]) -> Result<Flags> {
    let command = command();
    let flag = |wanted: &str| command.get_arguments().find(|flag| name(flag) == wanted);
    let excludes = |a: &Arg, b: &Arg| a == b || command.get_arg_conflicts_with(a).contains(&b);
    let mut words = typed.to_vec();
    for file in settings.chunk_by(|a, b| a.file == b.file).rev() {
        let stronger: Vec<_> = words.iter().filter_map(|word| flag(&word.name)).collect();
        for setting in file {
            let at_line =
                |fault| Error::in_file(&setting.file, format!("line {}: {fault}", setting.line));
            let Some(flag) = flag(&setting.key.replace('_', "-")) else {
                let keys = command.get_arguments().map(|flag| flag.get_id().as_str());
                return Err(at_line(unknown("key", &setting.key, keys)));
            };
            let new = spell(flag, setting).map_err(at_line)?;
            if !stronger.iter().any(|other| excludes(flag, other) || excludes(other, flag)) {
                words.extend(new);
            }
        }
    }
    parse(&words).map_err(|cause| Error::Input(format!("in [render]: {cause}")))
}

pub(super) fn parse(words: &[Word]) -> Result<Flags, String> {
    let matches = command().try_get_matches_from(words.iter().map(Word::argument));
    matches.and_then(|matches| Flags::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        Vec::from_iter(cause.split_whitespace()).join(" ")
    })
}

/// The words that say on a command line what `setting` says, if its value suits the flag.
fn spell(flag: &Arg, setting: &Setting) -> Result<Vec<Word>, String> {
    let text = |value: &toml::Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let is_file = flag.get_value_hint() == ValueHint::FilePath;
    let values = match setting.value.as_array() {
        Some(items) if is_file || items.is_empty() => items.iter().map(text).collect(),
        Some(items) => vec![Vec::from_iter(items.iter().map(text)).join(",")],
        None => vec![text(&setting.value)],
    };
    let word = |value: String| {
        let beside = setting.file.parent().unwrap_or(Path::new("")).join(&value);
        let is_file = is_file || flag.get_value_hint() == ValueHint::AnyPath && beside.is_file();
        Word { name: name(flag).into(), value: if is_file { beside.into() } else { value.into() } }
    };
    let words: Vec<_> = values.into_iter().map(word).collect();
    let Err(error) = command().try_get_matches_from(words.iter().map(Word::argument)) else {
        return Ok(words);
    };
    let cause = match (error.source(), error.get(ContextKind::ValidValue)) {
        (Some(cause), _) => cause.to_string(),
        (_, Some(names)) => format!("expected one of {names}"),
        _ => "expected one value".into(),
    };
    Err(format!("{} cannot be {}: {cause}", setting.key, setting.value))
}
