//! Collects the warnings of a load and the names of the files that it read.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Warnings and file names, without duplicates, in order of first occurrence.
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

/// The count and first location of one kind of problem, so that it gives a single warning.
#[derive(Clone, Copy, Default)]
pub(super) struct Occurrences {
    pub count: usize,
    /// A byte offset or an element's index.
    pub first: Option<usize>,
}

impl Occurrences {
    pub fn add(&mut self, location: usize) {
        self.count += 1;
        self.first.get_or_insert(location);
    }

    pub fn merge(self, later: Self) -> Self {
        Self { count: self.count + later.count, first: self.first.or(later.first) }
    }
}

/// "1 face" or "3 faces".
pub(super) fn pluralize(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
