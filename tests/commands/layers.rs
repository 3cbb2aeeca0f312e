//! The source against the table of modules in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::Visit;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each module's row, counted from the top.
fn rows() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| In `src/` | Job")).skip(2);
    let cells = table.map_while(|line| line.strip_prefix('|')?.split('|').next());
    let names = |(cell, row): (&str, usize)| {
        Vec::from_iter(cell.split('`').skip(1).step_by(2).map(|name| (name.to_owned(), row)))
    };
    cells.zip(0..).flat_map(names).collect()
}

/// Every path that a file imports or names, from the crate's root.
struct Paths {
    module: Vec<String>,
    found: BTreeSet<Vec<String>>,
}

impl Paths {
    fn add(&mut self, path: &[String]) {
        let ups = path.iter().take_while(|name| *name == "super").count();
        if path[0] == "crate" {
            self.found.insert(path[1..].into());
        } else if ups > 0 {
            self.found.insert([&self.module[..self.module.len() - ups], &path[ups..]].concat());
        }
    }

    fn add_tree(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            syn::UseTree::Name(name) => self.add(&with(&name.ident)),
            syn::UseTree::Rename(name) => self.add(&with(&name.ident)),
            syn::UseTree::Glob(_) => self.add(prefix),
            syn::UseTree::Group(group) => {
                group.items.iter().for_each(|it| self.add_tree(prefix, it))
            }
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        syn::visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_macro(&mut self, call: &syn::Macro) {
        let tokens = call.tokens.to_string();
        for rest in tokens.split("crate :: ").skip(1) {
            let name = rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next();
            self.found.insert(vec![name.unwrap().into()]);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        syn::visit::visit_item_mod(self, item);
        self.module.pop();
    }
}

fn paths_in(module: &[String], source: &str) -> BTreeSet<Vec<String>> {
    let mut paths = Paths { module: module.into(), found: BTreeSet::new() };
    paths.visit_file(&syn::parse_file(source).unwrap());
    paths.found
}

/// Each file's module, with the paths that it uses.
type Uses = BTreeMap<Vec<String>, BTreeSet<Vec<String>>>;

fn uses_in_source() -> Uses {
    let (src, mut uses) = (root().join("src"), Uses::new());
    let mut pending: Vec<PathBuf> = vec![src.clone()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") && path != src.join("lib.rs") {
            let name = path.strip_prefix(&src).unwrap().with_extension("");
            let module = name.iter().map(|part| part.to_str().unwrap().to_owned());
            let module = Vec::from_iter(module.filter(|part| part != "mod"));
            uses.insert(module.clone(), paths_in(&module, &fs::read_to_string(path).unwrap()));
        }
    }
    uses
}

/// A name at the root that is in no row is a re-export, which would hide where it comes from.
fn upward_uses(uses: &Uses) -> Vec<String> {
    let rows = rows();
    let all = uses.iter().flat_map(|(module, paths)| paths.iter().map(move |path| (module, path)));
    let upward = all.filter(|(module, path)| {
        let own = rows.get(&module[0]).unwrap_or_else(|| panic!("{} is in no row", module[0]));
        path.first()
            .is_none_or(|used| *used != module[0] && rows.get(used).is_none_or(|row| row <= own))
    });
    upward.map(|(module, path)| format!("{} uses {}", module.join("::"), path.join("::"))).collect()
}

#[test]
fn no_module_uses_one_in_its_own_row_or_above() {
    let uses = uses_in_source();
    assert_eq!(upward_uses(&uses), [""; 0]);
    let modules = BTreeSet::from_iter(uses.keys().map(|module| &module[0]));
    assert!(rows().keys().eq(modules), "the table names a module that is gone");
}

#[test]
fn upward_use_is_found_however_it_is_written() {
    let module = vec!["film".to_owned(), "png".to_owned()];
    for (source, count) in [
        ("use crate::{tile::Tile, error::Error}; use super::Picture;", 0),
        ("use crate::{tile::Tile, master::Driver as D};", 1),
        ("use super::super::cli::*;", 1),
        ("fn f() { assert!(crate::job::is_it()); }", 1),
        ("mod tests { fn f(_: Vec<crate::Scene>) {} }", 1),
    ] {
        let uses = Uses::from([(module.clone(), paths_in(&module, source))]);
        assert_eq!(upward_uses(&uses).len(), count, "{source}");
    }
}

#[test]
fn no_files_of_one_folder_use_each_other_in_a_circle() {
    let uses = uses_in_source();
    let siblings = |module: &Vec<String>| {
        let used = uses[module].iter().filter_map(|path| path.get(..module.len()));
        let folder = &module[..module.len() - 1];
        Vec::from_iter(used.filter(|it| it.starts_with(folder) && it != module).map(<[_]>::to_vec))
    };
    let mut left = BTreeSet::from_iter(uses.keys().cloned());
    while let Some(leaf) =
        left.iter().find(|it| !siblings(it).iter().any(|used| left.contains(used)))
    {
        left.remove(&leaf.clone());
    }
    assert_eq!(left, BTreeSet::new());
}
