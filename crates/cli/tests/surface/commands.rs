//! The two commands' arguments.

use crate::{aqlgraph, read, squeezed};

/// Each subcommand's usage, and its flags with their defaults and possible values.
pub fn aqlgraph_arguments() -> Vec<String> {
    let help = aqlgraph(&["-h"]);
    let commands = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let rows = commands.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = rows.filter_map(|row| row.split_whitespace().next()).filter(|&name| name != "help");
    let helps = names.map(|name| aqlgraph(&[name, "-h"]));
    [help.clone()].into_iter().chain(helps).flat_map(|help| without_prose(&help)).collect()
}

fn without_prose(help: &str) -> Vec<String> {
    let usage = help.lines().find_map(|line| line.strip_prefix("Usage: ")).unwrap();
    let mut rows = Vec::<String>::new();
    for line in help.lines().skip_while(|&line| line != "Options:").skip(1) {
        match rows.last_mut() {
            Some(row) if !line.trim_start().starts_with('-') => *row += line,
            _ => rows.push(line.trim_start().into()),
        }
    }
    let flags = rows.iter().map(|row| {
        let (flag, prose) = row.split_once("  ").unwrap_or((row, ""));
        let notes = prose.find('[').map_or("", |start| &prose[start..]);
        format!("    {}", squeezed(&format!("{flag} {notes}")))
    });
    [usage.to_owned()].into_iter().chain(flags).collect()
}

/// The patterns of the parser's `match` arms, other than those that refuse.
pub fn hipcc_flags() -> Vec<String> {
    let source = read("crates/hipcc/src/request.rs");
    let pieces: Vec<&str> = source.split("=>").collect();
    let mut flags = Vec::new();
    for [before, body] in pieces.array_windows() {
        if body.trim_start_matches([' ', '{', '\n']).starts_with("bail!") {
            continue;
        }
        // rustfmt continues a long pattern on lines that start with a bar.
        let continued =
            before.lines().rev().take_while(|line| line.trim().starts_with('|')).count();
        let pattern = before.lines().rev().take(continued + 1);
        let literals = pattern.flat_map(|line| line.split('"').skip(1).step_by(2));
        flags.extend(literals.filter(|word| word.starts_with('-')).map(String::from));
    }
    flags.sort();
    flags.dedup();
    flags
}
