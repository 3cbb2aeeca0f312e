//! MTL material libraries. Nothing in them is an error: what cannot be used gets a warning.

mod mapping;
mod parse;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use image::DynamicImage;
use indexmap::IndexSet;

use super::log::Log;
use super::paths::FileResolver;
use super::{images, source, text};
use crate::scene::Material;
use parse::Definition;

pub(super) struct MaterialSet {
    /// For each requested name, its printable form and its material, if one is defined.
    pub materials: Vec<(String, Option<Material>)>,
    pub images: Vec<DynamicImage>,
}

/// The materials called `names`, from the `mtllib` lines of the OBJ file at `model`.
pub(super) fn read(
    model: &Path,
    mtllibs: &IndexSet<Vec<u8>>,
    names: &IndexSet<Option<Vec<u8>>>,
    log: &mut Log,
) -> MaterialSet {
    let mut libraries = Libraries::default();
    libraries.open_all(model, mtllibs, names.iter().any(Option::is_some), log);
    let chosen = libraries.resolve_names(model, names, log);
    let Libraries { definitions, mut resolver, .. } = libraries;
    let used = || chosen.iter().flatten().map(|&index| &definitions[index]);

    let mut files = IndexSet::new();
    let mut file_of = HashMap::new();
    for (library, definition) in used() {
        for map in definition.maps.values() {
            let found = resolver
                .find_image(library, &map.file)
                .or_else(|| resolver.find_image(model, &map.file));
            match found {
                Some(file) => drop(file_of.insert((library, &map.file), files.insert_full(file).0)),
                None => log.warn(library, format!("texture {} not found", text::quoted(&map.file))),
            }
        }
    }
    let (images, image_of) = images::read_all(Vec::from_iter(files), log);

    // Some exporters invert `d`.
    let all_invisible = chosen.iter().all(Option::is_some) && used().all(|(_, d)| d.is_invisible());
    if all_invisible {
        log.warn(model, "every material has `d 0`, which would be invisible; drawing them opaque");
    }
    let material = |index: usize| {
        let (library, definition) = &definitions[index];
        let material = mapping::material(definition, |file| {
            let image = image_of[*file_of.get(&(library, file))?]?;
            Some((image, &images[image as usize]))
        });
        if all_invisible { Material { alpha: 1.0, ..material } } else { material }
    };
    let printable = |name: &Option<Vec<u8>>| {
        String::from_utf8_lossy(name.as_deref().unwrap_or_default()).into_owned()
    };
    let materials = names.iter().map(printable).zip(chosen.iter().map(|c| c.map(material)));
    MaterialSet { materials: materials.collect(), images }
}

#[derive(Default)]
struct Libraries {
    resolver: FileResolver,
    opened: IndexSet<PathBuf>,
    /// Each definition with the path of its library.
    definitions: Vec<(PathBuf, Definition)>,
    by_name: HashMap<Vec<u8>, usize>,
    any_missing: bool,
}

impl Libraries {
    fn open_all(&mut self, model: &Path, mtllibs: &IndexSet<Vec<u8>>, needed: bool, log: &mut Log) {
        let mut missing = Vec::new();
        for line in mtllibs.iter().filter(|line| !line.is_empty()) {
            // The line is one name with spaces in it, or else several names.
            let whole = self.resolver.find(model, line).is_some();
            for name in if whole { vec![&line[..]] } else { split_names(line) } {
                let with_extension = [name, b".mtl"].concat();
                let mut spellings = [name, &with_extension].into_iter();
                match spellings.find_map(|name| self.resolver.find(model, name)) {
                    Some(file) => self.open(file, log),
                    None => missing.push(text::quoted(name)),
                }
            }
        }
        // A model and its library are often renamed together, leaving `mtllib` out of date.
        let same_stem = format!("{}.mtl", source::stem(model));
        let mut instead = String::new();
        if needed
            && self.opened.is_empty()
            && let Some(file) = self.resolver.find(model, same_stem.as_bytes())
        {
            instead = format!("; using {} instead", file.display());
            self.open(file, log);
        }
        for name in missing {
            self.any_missing = true;
            log.warn(model, format!("material library {name} not found{instead}"));
        }
    }

    fn open(&mut self, file: PathBuf, log: &mut Log) {
        if !self.opened.insert(file.clone()) {
            return;
        }
        log.read(&file);
        let bytes = match source::read(&file) {
            Ok(bytes) => bytes,
            Err(fault) => {
                self.any_missing = true;
                return log.warn(&file, format!("left out this material library: {fault}"));
            }
        };
        for (name, definition) in parse::library(&file, &text::decode(&bytes), log) {
            match self.by_name.get(&name) {
                Some(&first) if self.definitions[first].1 == definition => {}
                Some(_) => {
                    let name = text::quoted(&name);
                    log.warn(&file, format!("material {name} is defined twice; using the first"));
                }
                None => {
                    self.by_name.insert(name, self.definitions.len());
                    self.definitions.push((file.clone(), definition));
                }
            }
        }
    }

    /// For each name, the index of its definition.
    fn resolve_names(
        &self,
        model: &Path,
        names: &IndexSet<Option<Vec<u8>>>,
        log: &mut Log,
    ) -> Vec<Option<usize>> {
        let mut by_normalized_name = HashMap::new();
        for (name, &index) in &self.by_name {
            by_normalized_name
                .entry(normalize_name(name))
                .and_modify(|only| *only = None)
                .or_insert(Some(index));
        }
        let mut unknown = Vec::new();
        let chosen = names.iter().map(|name| {
            let Some(name) = name else {
                // Scanners write one material and no `usemtl`.
                return (names.len() == 1 && self.definitions.len() == 1).then_some(0);
            };
            let found = self
                .by_name
                .get(name)
                .copied()
                .or_else(|| *by_normalized_name.get(&normalize_name(name))?);
            if found.is_none() && !matches!(&name[..], b"" | b"(null)" | b"None" | b"default") {
                unknown.push(text::quoted(name));
            }
            found
        });
        let chosen = chosen.collect();
        if !unknown.is_empty() && !self.any_missing {
            const MAX_LISTED: usize = 5;
            let more = unknown.len().saturating_sub(MAX_LISTED);
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            let listed = unknown[..unknown.len().min(MAX_LISTED)].join(", ");
            log.warn(model, format!("no library defines material {listed}{more}; using grey"));
        }
        chosen
    }
}

/// Removes differences of letter case, spacing and trailing comments from a material's name.
fn normalize_name(name: &[u8]) -> Vec<u8> {
    let numbered = name.last().is_some_and(u8::is_ascii_digit);
    let name = if numbered { name } else { text::before_hash(name) };
    text::words(name).collect::<Vec<_>>().join(&b'_').to_ascii_lowercase()
}

/// Splits a list of file names after each `.mtl`.
fn split_names(line: &[u8]) -> Vec<&[u8]> {
    let mut rest = text::before_hash(line);
    let mut names = Vec::new();
    while !rest.is_empty() {
        let ends_name = |at: &usize| {
            let before = &rest[..*at];
            let before = before.strip_suffix(b"\"").unwrap_or(before);
            text::is_blank(rest[*at])
                && before.last_chunk::<4>().is_some_and(|end| end.eq_ignore_ascii_case(b".mtl"))
        };
        let end = (0..rest.len()).find(ends_name).unwrap_or(rest.len());
        names.push(text::unquote(&rest[..end]));
        rest = text::trim(&rest[end..]);
    }
    names
}
