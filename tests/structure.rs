//! The library's modules keep to the order that the architecture page gives.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_str().unwrap().to_owned()
}

/// Each module's row in the page's first table.
fn rows() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(path("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| `"));
    let cells = table.map_while(|line| line.split('|').nth(1));
    let named = cells.enumerate().flat_map(|(row, cell)| {
        cell.split('`').skip(1).step_by(2).map(move |name| (name.to_owned(), row))
    });
    named.collect()
}

/// What a file's code names. Comments, strings and the unit tests at its end do not count.
#[derive(Default)]
struct Names {
    /// Whatever follows the crate's root in a path.
    from_root: BTreeSet<String>,
    words: Vec<String>,
}

impl Names {
    /// `depth` is how many modules lie between the root and `code`, its own included.
    fn of(code: &str, depth: usize) -> Self {
        let mut names = Self::default();
        let code = code.split("\n#[cfg(test)]\nmod tests {").next().unwrap();
        names.read(code.parse().unwrap(), depth);
        names
    }

    fn read(&mut self, code: TokenStream, depth: usize) {
        let tokens: Vec<TokenTree> = code.into_iter().collect();
        let is = |at: usize, word: &str| match tokens.get(at) {
            Some(TokenTree::Ident(ident)) => ident == word,
            Some(TokenTree::Punct(mark)) => word.starts_with(mark.as_char()),
            _ => false,
        };
        let leads_on = |at, word| is(at, word) && is(at + 1, ":") && is(at + 2, ":");
        for (at, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => {
                    self.read(group.stream(), depth + usize::from(at > 1 && is(at - 2, "mod")));
                }
                TokenTree::Ident(word) => self.words.push(word.to_string()),
                _ => {}
            }
            if leads_on(at, "crate") {
                self.from_root.insert(tokens[at + 3].to_string());
            } else if (0..depth).all(|up| leads_on(at + 3 * up, "super")) {
                self.from_root.insert(tokens[at + 3 * depth].to_string());
            }
        }
    }
}

/// Each file below the root, by its path in `src`.
fn sources() -> Vec<(PathBuf, Names)> {
    let (root, mut found) = (path("src"), Vec::new());
    let mut pending: Vec<_> = entries(&root).filter(|file| !file.ends_with("lib.rs")).collect();
    while let Some(file) = pending.pop() {
        if file.is_dir() {
            pending.extend(entries(&file));
        } else if file.extension().is_some_and(|extension| extension == "rs") {
            let within = file.strip_prefix(&root).unwrap();
            let depth = within.iter().count() - usize::from(within.ends_with("mod.rs"));
            found.push((within.to_owned(), Names::of(&fs::read_to_string(&file).unwrap(), depth)));
        }
    }
    found
}

fn module_of(file: &Path) -> String {
    stem(file.iter().next().unwrap().as_ref())
}

#[test]
fn the_table_lists_the_modules_that_there_are() {
    let present: BTreeSet<_> = sources().iter().map(|(file, _)| module_of(file)).collect();
    assert_eq!(rows().into_keys().collect::<BTreeSet<_>>(), present);
}

#[test]
fn a_module_imports_only_from_its_own_row_and_those_above() {
    let (rows, mut wrong) = (rows(), Vec::new());
    for (file, names) in sources() {
        let own = rows[&module_of(&file)];
        // What the root re-exports has no row, and could come from any.
        let is_later = |name: &&String| rows.get(*name).is_none_or(|&row| row > own);
        let later = names.from_root.iter().filter(is_later);
        wrong.extend(later.map(|name| format!("{} uses crate::{name}", file.display())));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn only_the_constructors_and_gpu_discovery_name_a_back_end() {
    let folders = entries(&path("src/backend")).filter(|entry| entry.is_dir());
    let back_ends: BTreeSet<_> = folders.map(|folder| stem(&folder)).collect();
    assert!(back_ends.contains("cpu") && back_ends.contains("amd"));
    let mut named = Vec::new();
    for (file, names) in sources().iter().filter(|(file, _)| !file.starts_with("backend")) {
        let words = names.words.iter().filter(|&word| back_ends.contains(word));
        named.extend(words.map(|word| format!("{}: {word}", file.display())));
    }
    named.sort();
    // An import and a constructor for each, and the re-export.
    let expected =
        ["device.rs: amd", "device.rs: amd", "device.rs: cpu", "device.rs: cpu", "raw/mod.rs: amd"];
    assert_eq!(named, expected);
}

#[test]
fn every_way_to_the_root_is_seen() {
    let code = r#"
        use crate::a::A;
        use super::super::b;
        use super::sibling;
        /// [`crate::comment`]
        pub(crate) fn f() { g("crate::string", $crate::c::h(), crate::{d}) }
        mod inner { use super::super::cousin; use super::super::super::e; }
    "#;
    let names = Names::of(code, 2).from_root;
    assert_eq!(Vec::from_iter(names), ["a", "b", "c", "e", "{ d }"]);
}
