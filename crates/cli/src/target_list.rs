//! `target.lst`: the targets to build for, written down in place of a search for GPUs.

use std::path::Path;

use anyhow::Result;

use crate::{text, warn};

/// The targets in the file that `ROCM_TARGET_LST` names, or else in the one beside this program.
pub fn read() -> Vec<String> {
    let named = std::env::var_os("ROCM_TARGET_LST").filter(|path| !path.is_empty());
    let beside = || std::env::current_exe().ok().map(|exe| exe.with_file_name("target.lst"));
    let Some(path) = named.map(Into::into).or_else(|| beside().filter(|path| path.exists())) else {
        return Vec::new();
    };
    read_file(&path).unwrap_or_else(|error| {
        warn(&format!("ignored the target list {}: {error}", path.display()));
        Vec::new()
    })
}

fn read_file(path: &Path) -> Result<Vec<String>> {
    let text = text::decode(&std::fs::read(path)?)?.to_ascii_lowercase();
    let targets: Vec<_> = text.lines().filter_map(leading_target).map(str::to_owned).collect();
    anyhow::ensure!(!targets.is_empty(), "no line starts with a target such as gfx90a");
    Ok(targets)
}

/// `gfx<hex>`, with any `-<hex>` and `-generic` that follow.
fn leading_target(line: &str) -> Option<&str> {
    fn after_hex(text: &str) -> Option<&str> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_hexdigit());
        (rest.len() < text.len()).then_some(rest)
    }
    let line = line.trim_start();
    let rest = after_hex(line.strip_prefix("gfx")?)?;
    // Not the start of a word such as `-fast`.
    let minor = rest.strip_prefix('-').and_then(after_hex);
    let rest = minor.filter(|rest| !rest.starts_with(char::is_alphabetic)).unwrap_or(rest);
    line.strip_suffix(rest.strip_prefix("-generic").unwrap_or(rest))
}
