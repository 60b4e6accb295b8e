//! What C programs link with. The HIP library's tests compare its real symbols with the map.

use crate::{read, squeezed};

fn without_comments(source: &str) -> String {
    let pieces = source.split("/*");
    pieces.map(|piece| piece.split_once("*/").map_or(piece, |(_, code)| code)).collect()
}

pub fn extension_header() -> Vec<String> {
    let code = without_comments(&read("crates/hip/include/hip/aqlgraph_ext.h"));
    let paragraphs = code.split("\n\n").map(squeezed);
    paragraphs.filter(|text| !text.is_empty() && !text.starts_with("__AQLGRAPH_")).collect()
}

pub fn exported() -> Vec<String> {
    let (mut version, mut symbols) = ("", Vec::new());
    let map = without_comments(&read("crates/hip/exports.map"));
    for line in map.lines().map(str::trim) {
        version = line.strip_suffix(" {").unwrap_or(version);
        let name = line.strip_suffix(';').filter(|name| !name.contains(['}', '*']));
        symbols.extend(name.map(|name| format!("{name}@{version}")));
    }
    symbols.sort();
    symbols
}
