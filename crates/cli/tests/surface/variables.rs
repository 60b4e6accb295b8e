//! The environment variables, as `aqlgraph env` lists them.

use std::collections::BTreeSet;

use walkdir::WalkDir;

use crate::{aqlgraph, read, repository};

const SOURCES: [&str; 5] =
    ["src", "crates/cli/src", "crates/hip/src", "crates/hipcc/src", "crates/hipcc/runtime"];

/// Strings of the product that only look like variables.
const LOOKALIKES: [&str; 4] =
    ["CARGO_PKG_NAME", "CARGO_PKG_VERSION", "HOST_FUNCTION", "KERNEL_DISPATCH"];

fn rows() -> Vec<[String; 2]> {
    let row = |line: &str| {
        let cells: Vec<&str> = line.split_whitespace().collect();
        [cells[0].into(), cells[2].into()]
    };
    let mut rows: Vec<_> = aqlgraph(&["env"]).lines().skip(1).map(row).collect();
    rows.sort();
    rows
}

pub fn with_defaults() -> Vec<String> {
    rows().iter().map(|row| row.join(" ")).collect()
}

/// The strings that are spelled like `A_VARIABLE`, or that are passed straight to a look-up.
fn names_in(source: &str) -> impl Iterator<Item = &str> {
    source.match_indices('"').filter_map(|(at, _)| {
        let (text, _) = source[at + 1..].split_once('"')?;
        let is_looked_up =
            ["var(", "var_os(", "getenv("].iter().any(|call| source[..at].ends_with(call));
        let is_spelled_so = text.starts_with(|c: char| c.is_ascii_uppercase())
            && text.contains('_')
            && text.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
        (is_looked_up || is_spelled_so).then_some(text)
    })
}

#[test]
fn the_product_reads_exactly_those_that_are_listed() {
    let mut found = BTreeSet::new();
    for directory in SOURCES {
        let entries =
            WalkDir::new(repository().join(directory)).into_iter().filter_entry(|entry| {
                let name = entry.file_name().to_string_lossy();
                !name.starts_with("tests") && !entry.path().ends_with("commands/env.rs")
            });
        for path in entries.map(|entry| entry.unwrap().into_path()) {
            if path.extension().is_some_and(|end| end == "rs" || end == "c" || end == "h") {
                found.extend(names_in(&read(path)).map(String::from));
            }
        }
    }
    found.retain(|name| !LOOKALIKES.contains(&name.as_str()));
    let listed = BTreeSet::from_iter(rows().into_iter().map(|[name, _]| name));
    let differences = Vec::from_iter(found.symmetric_difference(&listed));
    assert!(differences.is_empty(), "in the code or in `aqlgraph env`, not both: {differences:?}");
}

#[test]
fn each_is_in_the_manual() {
    let page = read("docs/settings.md");
    for [name, _] in rows() {
        assert!(page.contains(&format!("`{name}`")), "docs/settings.md lacks {name}");
    }
}
