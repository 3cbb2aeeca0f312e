//! The definitions in a list of MTL files, by name. `mtl` makes materials of them.

mod parse;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{source, text};
pub(super) use parse::{Definition, Map};

#[derive(Default)]
pub(super) struct Libraries {
    /// Each with the path of its library.
    pub definitions: Vec<(PathBuf, Definition)>,
    pub any_unreadable: bool,
    by_name: HashMap<Vec<u8>, usize>,
    /// Nothing where several names have one normal form.
    by_normalized_name: HashMap<Vec<u8>, Option<usize>>,
}

impl Libraries {
    /// `warn` gets a file and its fault.
    pub fn read(files: &[PathBuf], mut warn: impl FnMut(&Path, String)) -> Self {
        let mut all = Self::default();
        for file in files {
            match source::read(file) {
                Ok(bytes) => all.add(file, &text::decode(&bytes), &mut |fault| warn(file, fault)),
                Err(fault) => {
                    all.any_unreadable = true;
                    warn(file, format!("left out this material library: {fault}"));
                }
            }
        }
        all
    }

    fn add(&mut self, file: &Path, text: &[u8], warn: &mut dyn FnMut(String)) {
        for (name, definition) in parse::library(text, warn) {
            match self.by_name.get(&name) {
                Some(&first) if self.definitions[first].1 == definition => {}
                Some(_) => warn(format!(
                    "material {} is defined twice; using the first",
                    text::quoted(&name)
                )),
                None => {
                    let index = self.definitions.len();
                    let similar = self.by_normalized_name.entry(normalize_name(&name));
                    similar.and_modify(|only| *only = None).or_insert(Some(index));
                    self.by_name.insert(name, index);
                    self.definitions.push((file.into(), definition));
                }
            }
        }
    }

    /// The index of the definition with this name, or else of the only one with a similar name.
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        let similar = || *self.by_normalized_name.get(&normalize_name(name))?;
        self.by_name.get(name).copied().or_else(similar)
    }
}

/// Removes differences of letter case, spacing and trailing comments from a material's name.
fn normalize_name(name: &[u8]) -> Vec<u8> {
    let numbered = name.last().is_some_and(u8::is_ascii_digit);
    let name = if numbered { name } else { text::before_hash(name) };
    text::words(name).collect::<Vec<_>>().join(&b'_').to_ascii_lowercase()
}
