//! The library's modules keep to the order that the architecture page gives, and the timeline's
//! rooms to their own state.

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
    /// The fields that can be seen outside the folder of their file.
    open_fields: Vec<String>,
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
            if is(at, "pub") {
                let scope = match &tokens[at + 1] {
                    TokenTree::Group(scope) => Some(scope.stream().to_string()),
                    _ => None,
                };
                let name = at + 1 + usize::from(scope.is_some());
                if is(name + 1, ":") && (scope.as_deref() != Some("super") || depth < 3) {
                    self.open_fields.push(tokens[name].to_string());
                }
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

/// What `wrong` finds in the files of these folders of the timeline.
fn in_rooms(rooms: &[&str], wrong: impl Fn(&Names) -> Vec<String>) -> Vec<String> {
    let (sources, mut found) = (sources(), Vec::new());
    for room in rooms.iter().map(|room| Path::new("timeline").join(room)) {
        let files: Vec<_> = sources.iter().filter(|(file, _)| file.starts_with(&room)).collect();
        assert!(!files.is_empty(), "{} has no files", room.display());
        for (file, names) in files {
            found.extend(wrong(names).iter().map(|word| format!("{}: {word}", file.display())));
        }
    }
    found
}

#[test]
fn only_the_timeline_s_core_locks_and_publishes() {
    let folders = entries(&path("src/timeline")).filter(|entry| entry.is_dir());
    let rooms: Vec<_> = folders.map(|folder| stem(&folder)).collect();
    let is_the_core_s = |word: &&String| {
        ["Locked", "State", "locked", "publish"].contains(&word.as_str())
            || word.starts_with("publish_")
    };
    let wrong = in_rooms(&Vec::from_iter(rooms.iter().map(String::as_str)), |names| {
        names.words.iter().filter(is_the_core_s).cloned().collect()
    });
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_rooms_that_decide_have_private_fields_and_no_timeline() {
    let wrong = in_rooms(&["fault", "hazard", "wait"], |names| {
        let timelines = names.words.iter().filter(|&word| word == "Timeline");
        timelines.chain(&names.open_fields).cloned().collect()
    });
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_open_field_is_seen() {
    let code =
        "pub struct A { pub a: u8, pub(crate) b: u8, pub(super) c: u8, d: u8 } pub fn f() {}";
    assert_eq!(Names::of(code, 3).open_fields, ["a", "b"]);
    assert_eq!(Names::of(code, 2).open_fields, ["a", "b", "c"]);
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
