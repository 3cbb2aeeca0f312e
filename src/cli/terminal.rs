//! All that is printed. Names from users' files and command lines reach the terminal as text only.

use std::fmt::Display;
use std::io::{self, Write};

use crate::error::{Error, Result, printable};

/// Writes to standard output. A reader that has seen enough, like `head`, is no failure.
pub(super) fn print(text: &[u8]) -> Result<()> {
    match io::stdout().write_all(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// As [`print`], for lines that hold users' text.
pub(super) fn print_lines(text: impl Display) -> Result<()> {
    print(Vec::from_iter(text.to_string().split('\n').map(printable)).join("\n").as_bytes())
}

/// Writes a message to standard error, in one piece. Its further lines are indented, so that none
/// can pass for a message of its own. A closed pipe must not end a render.
pub(super) fn say(message: impl Display) {
    let lines = Vec::from_iter(message.to_string().lines().map(printable));
    let mut text = lines.first().cloned().unwrap_or_default();
    for line in lines.iter().skip(1) {
        let indent = if line.is_empty() || line.starts_with(' ') { "" } else { "  " };
        text += &format!("\n{indent}{line}");
    }
    _ = io::stderr().write_all((text + "\n").as_bytes());
}

pub(super) fn warn(warning: impl Display) {
    say(format_args!("warning: {}", printable(warning)));
}

/// Prints the error, if any, and returns the exit status.
pub(super) fn exit_status_of(result: Result<()>) -> u8 {
    let Err(error) = result else { return 0 };
    let kind = if matches!(error, Error::Stopped(_)) { "warning" } else { "error" };
    say(format_args!("{kind}: {error}"));
    error.exit_status()
}
