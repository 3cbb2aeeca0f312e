//! What a load has to tell besides the scene.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Warnings and file names, each once, in the order in which they came up.
#[derive(Default)]
pub(super) struct Log {
    pub warnings: Vec<String>,
    pub files: Vec<PathBuf>,
    known_warnings: HashSet<String>,
    known_files: HashSet<PathBuf>,
}

impl Log {
    pub fn warn(&mut self, path: &Path, fault: impl Display) {
        let warning = format!("{}: {fault}", path.display());
        if self.known_warnings.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }

    pub fn read(&mut self, path: &Path) {
        if self.known_files.insert(path.to_owned()) {
            self.files.push(path.to_owned());
        }
    }
}

/// Counts the occurrences of one fault and remembers the first, so that they make one warning.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub count: usize,
    /// A byte offset or an element's number.
    pub first: Option<usize>,
}

impl Tally {
    pub fn add(&mut self, place: usize) {
        self.count += 1;
        self.first.get_or_insert(place);
    }

    pub fn followed_by(self, later: Self) -> Self {
        Self { count: self.count + later.count, first: self.first.or(later.first) }
    }
}

/// "1 face" or "3 faces".
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
