//! The library's items, as rustdoc sees them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use assert_cmd::Command;
use public_api::PublicApi;
use regex::Regex;

use crate::{read, repository};

/// No program has a use for these. Compilers add unstable auto traits from time to time.
const IGNORED_TRAITS: [&str; 4] = ["Drop", "Freeze", "StructuralPartialEq", "UnsafeUnpin"];

fn public_api() -> PublicApi {
    // A directory of its own, since the variable would make cargo rebuild the tests' dependencies.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("surface");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).env("RUSTC_BOOTSTRAP", "1").env_remove("RUSTDOCFLAGS");
    cargo.args(["rustdoc", "--locked", "--lib", "-p", "aqlgraph", "--target-dir"]).arg(&target);
    cargo.args(["--", "-Zunstable-options", "--output-format=json"]).assert().success();

    let builder = public_api::Builder::from_rustdoc_json(target.join("doc/aqlgraph.json"));
    builder.omit_blanket_impls(true).build().expect("public-api suits this compiler")
}

/// One line an item, and one for a type's traits, however the source arranges its `impl` blocks.
pub fn items() -> Vec<String> {
    let api = public_api();
    let paths =
        Regex::new(r"\b(aqlgraph::kernel|core|alloc|bytemuck)(::[a-z_]+)*::|\baqlgraph::").unwrap();
    let block =
        Regex::new(r"^(?:unsafe )?impl(<.*?>)? (?:(\S.*) for )?(.*?)( where .*)?$").unwrap();
    let shorten =
        |item: &public_api::PublicItem| paths.replace_all(&item.to_string(), "").into_owned();
    let texts: HashMap<_, String> = api.items().map(|item| (item.id(), shorten(item))).collect();

    let (mut lines, mut traits) = (BTreeSet::new(), BTreeMap::<_, BTreeSet<String>>::new());
    for item in api.items() {
        let text = shorten(item);
        let parent = item.parent_id().and_then(|id| block.captures(texts.get(&id)?));
        let own = block.captures(&text);
        let Some(found) = own.as_ref().or(parent.as_ref()) else {
            lines.insert(text);
            continue;
        };
        let [generics, name, owner, bounds] =
            [1, 2, 3, 4].map(|group| found.get(group).map_or("", |part| part.as_str()));
        let context =
            if generics.is_empty() { "".into() } else { format!("  // for {generics}{bounds}") };
        if name.is_empty() && own.is_none() {
            lines.insert(format!("{text}{context}"));
        } else if !name.is_empty() && !name.starts_with('!') && !IGNORED_TRAITS.contains(&name) {
            // A trait fixes its methods, but not its associated types.
            let associated = text.strip_prefix(&format!("pub type {owner}::"));
            let entry = associated.map_or(name.into(), |it| format!("{name}::{it}"));
            traits.entry((owner.to_owned(), context)).or_default().insert(entry);
        }
    }
    for ((owner, context), names) in traits {
        lines.insert(format!("impl {owner}: {}{context}", Vec::from_iter(names).join(", ")));
    }

    let keywords = r"^(#\[\S*\] |(pub|const|unsafe|fn|struct|enum|trait|type|mod|use|impl) )*";
    let (keywords, mut lines) = (Regex::new(keywords).unwrap(), Vec::from_iter(lines));
    lines.sort_by_cached_key(|line| keywords.replace(line, "").replace(['(', ':'], " "));
    lines
}

/// Their values, which rustdoc leaves out.
pub fn limits() -> Vec<String> {
    let source = read("src/limits.rs");
    source.lines().filter_map(|line| line.strip_prefix("pub const ")).map(String::from).collect()
}
