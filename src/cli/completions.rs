//! `raytrace completions`: completion scripts for shells, and the manual page.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Command, ValueEnum};
use clap_complete::Shell;

use super::terminal::print;
use crate::error::Result;

#[derive(Args)]
pub(crate) struct CompletionsFlags {
    /// The shell to write a script for, or `man` for the manual page
    #[arg(value_name = "SHELL", value_parser = targets())]
    target: Target,
}

#[derive(Clone, Copy)]
enum Target {
    Shell(Shell),
    Manual,
}

fn targets() -> impl TypedValueParser<Value = Target> {
    let shells = Shell::value_variants().iter().filter_map(Shell::to_possible_value);
    PossibleValuesParser::new(shells.chain(["man".into()]))
        .map(|name| name.parse().map_or(Target::Manual, Target::Shell))
}

/// `command` is the whole command line's definition.
pub(crate) fn run(flags: CompletionsFlags, mut command: Command) -> Result<()> {
    let mut text = Vec::new();
    match flags.target {
        Target::Shell(shell) => clap_complete::generate(shell, &mut command, "raytrace", &mut text),
        Target::Manual => clap_mangen::Man::new(command).render(&mut text).expect("a Vec grows"),
    }
    print(&text)
}
