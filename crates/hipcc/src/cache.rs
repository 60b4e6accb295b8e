//! Keeps what every compilation would otherwise make again, in the user's cache directory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;

use crate::output;

/// What `make` gives. It is kept under `name`, until that is asked for in another `version`.
pub fn text(
    name: impl Hash,
    version: impl Hash,
    make: impl FnOnce() -> Result<String>,
) -> Result<String> {
    let Some(directory) = directory() else { return make() };
    // Two installations must not keep replacing each other's files.
    let path = directory.join(digest((env::current_exe()?, name)));
    // At the end, so that a file that was cut short is not taken.
    let stamp = digest(version);
    if let Some(kept) = fs::read_to_string(&path).unwrap_or_default().strip_suffix(&stamp) {
        return Ok(kept.to_owned());
    }
    let text = make()?;
    // A cache that cannot be written only costs time.
    if fs::create_dir_all(directory).is_ok() {
        _ = output::write(&path, [text.as_str(), &stamp].concat().as_bytes());
    }
    Ok(text)
}

fn directory() -> Option<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("aqlgraph"))
}

pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
