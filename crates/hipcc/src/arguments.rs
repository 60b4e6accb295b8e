//! The command line, with its response files read.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, ensure};

/// Deeper nesting than this is taken for a file that names itself.
const MAX_DEPTH: usize = 16;

pub fn expand(arguments: impl Iterator<Item = OsString>) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for argument in arguments {
        let word = argument
            .into_string()
            .map_err(|word| anyhow!("the argument {} is not UTF-8", word.display()))?;
        push(&mut words, word, 0)?;
    }
    Ok(words)
}

fn push(words: &mut Vec<String>, word: String, depth: usize) -> Result<()> {
    let Some(path) = word.strip_prefix('@') else {
        words.push(word);
        return Ok(());
    };
    ensure!(depth < MAX_DEPTH, "response files nest more than {MAX_DEPTH} deep at {path}");
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the response file {path}"))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let inner = shlex::split(&text)
        .with_context(|| format!("the response file {path} ends inside a quotation"))?;
    inner.into_iter().try_for_each(|word| push(words, word, depth + 1))
}
