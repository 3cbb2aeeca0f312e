//! The flags that decide the pictures and where they go: one for each key of a spec.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint, value_parser};

use crate::error::Result;
use crate::job::{DefaultRules, Destination, Plan};
use crate::spec::{Input, KEYS, Key, RenderSpec, Syntax};

pub(super) const SCENES: &str = "scenes";

pub(super) struct SpecFlags {
    pub scenes: Vec<PathBuf>,
    /// With only what was typed, so that a scene file can fill in the rest.
    pub spec: RenderSpec,
    /// The same as it was typed, by the key's name.
    pub words: BTreeMap<&'static str, Vec<OsString>>,
}

impl SpecFlags {
    pub fn plan(&self, rules: DefaultRules) -> Result<Plan> {
        Plan::by_rules(self.scenes.clone(), self.spec.clone(), Destination::Files, rules)
    }
}

fn flag(key: &'static Key) -> Arg {
    let check = |value: OsString| key.set(&mut RenderSpec::default(), Input::Words(&[&value]));
    let conflicts = KEYS.iter().filter(|other| key.conflicts_with(other));
    let flag = Arg::new(key.name)
        .long(key.flag())
        .short(match key.name {
            "output" => Some('o'),
            "define" => Some('D'),
            _ => None,
        })
        .aliases(key.alias())
        .help(key.help.trim())
        .help_heading(key.group)
        .value_name(key.placeholder)
        .default_values(key.default)
        .conflicts_with_all(conflicts.map(|other| other.name))
        .value_parser(OsStringValueParser::new().try_map(check));
    let one_of =
        |flag: Arg, names| flag.value_parser(PossibleValuesParser::new(names)).ignore_case(true);
    match key.syntax {
        Syntax::Text => flag,
        Syntax::Texts => flag.action(ArgAction::Append),
        Syntax::Signed => flag.allow_hyphen_values(true),
        // It needs no value, yet takes `=false` to override a scene file.
        Syntax::Boolean => flag.num_args(0..=1).require_equals(true).default_missing_value("true"),
        Syntax::OptionalText => flag.num_args(0..=1).require_equals(true).default_missing_value(""),
        Syntax::OneOf(names) => one_of(flag, names()),
        Syntax::SomeOf(names) => {
            one_of(flag, names()).action(ArgAction::Append).value_delimiter(',')
        }
        Syntax::File => flag.value_hint(ValueHint::FilePath),
        Syntax::Files => flag.value_hint(ValueHint::FilePath).action(ArgAction::Append),
        Syntax::FileOrText => flag.value_hint(ValueHint::AnyPath),
    }
}

impl Args for SpecFlags {
    fn augment_args(command: Command) -> Command {
        let scenes = Arg::new(SCENES)
            .value_name("SCENE")
            .help("OBJ, PLY, STL, glTF or GLB meshes, a Mitsuba or pbrt scene, or a TOML scene file; several make one scene, and a run of # stands for the numbers of a time series")
            .help_heading(None)
            .required(true)
            .num_args(1..)
            .action(ArgAction::Append)
            .value_parser(value_parser!(PathBuf))
            .value_hint(ValueHint::FilePath);
        let flags = KEYS.iter().map(flag);
        command.arg(scenes).args(flags)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SpecFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (mut spec, mut typed) = (RenderSpec::default(), BTreeMap::new());
        for key in KEYS {
            if matches.value_source(key.name) == Some(ValueSource::CommandLine) {
                let words = Vec::from_iter(matches.get_raw(key.name).into_iter().flatten());
                key.set(&mut spec, Input::Words(&words))
                    .expect("the flag's parser has tried each word");
                typed.insert(key.name, words.into_iter().map(OsString::from).collect());
            }
        }
        let scenes = matches.get_many(SCENES).into_iter().flatten().cloned().collect();
        Ok(Self { scenes, spec, words: typed })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

#[test]
fn only_typed_flags_enter_the_spec() {
    let command = SpecFlags::augment_args(Command::new("raytrace").args_override_self(true));
    let line = "raytrace a.obj --eye -1,2,3 --floor --layers depth --layers ID,normal --spp 5 --spp 128 \
                --denoise=false --colour 0.5 -o a.exr";
    let matches = command.try_get_matches_from(line.split_whitespace()).unwrap();
    let expected =
        "eye=-1,2,3 floor=true layers=depth,id,normal spp=128 denoise=false color=0.5 output=a.exr";
    assert_eq!(SpecFlags::from_arg_matches(&matches).unwrap().spec, RenderSpec::of(expected));
}
