//! The driver's topology: a folder for each node, with a file of `key decimal` lines.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::{Discovered, pci};

/// The driver writes at most a page.
const MAX_PROPERTIES_BYTES: u64 = 1 << 16;

/// Major, minor and stepping.
type Version = [u64; 3];

enum Node {
    /// A CPU, or a GPU that is hidden from this container.
    Other,
    Gpu(String),
    /// A GPU of an old kernel that is not in our table, by its PCI id.
    UnknownGpu(u64),
}

/// `forced` is the value of `HSA_OVERRIDE_GFX_VERSION`.
pub(super) fn read(nodes: &Path, forced: &str) -> io::Result<Discovered> {
    let numbered = fs::read_dir(nodes)?.flatten().filter_map(|entry| {
        Some((entry.file_name().to_str()?.parse::<u64>().ok()?, entry.path().join("properties")))
    });
    let mut files: Vec<_> = numbered.collect();
    files.sort();

    let mut found = Discovered::default();
    let is_forced = !forced.trim().is_empty();
    for (_, file) in files {
        let mut skip = |why| found.warnings.push(format!("skipped {}: {why}", file.display()));
        match node(&file) {
            Ok(Node::Other) => {}
            Ok(Node::Gpu(target)) => found.targets.push(target),
            Ok(Node::UnknownGpu(_)) if is_forced => found.targets.push(String::new()),
            Ok(Node::UnknownGpu(id)) => skip(format!("no GPU is known by the device id {id:#x}")),
            Err(error) => skip(error.to_string()),
        }
    }
    if is_forced && !found.targets.is_empty() {
        let version = forced_version(forced).unwrap_or_else(|| {
            found.warnings.push(format!(
                "HSA_OVERRIDE_GFX_VERSION is {forced:?}, and must be three decimal numbers \
                 such as 10.3.0, of at most 63.255.255"
            ));
            [0; 3]
        });
        found.targets.fill(processor(version));
    }
    Ok(found)
}

fn node(file: &Path) -> io::Result<Node> {
    let text = match properties(file) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(Node::Other),
        text => text?,
    };
    let damaged = |key: &str| io::Error::other(format!("its {key} is missing or damaged"));
    let number = |key: &str| {
        let mut lines =
            text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::split_whitespace);
        let value = lines.find_map(|mut words| {
            words.next()?.eq_ignore_ascii_case(key).then(|| words.collect::<Vec<_>>().join(" "))
        });
        value.map(|value| value.parse::<u64>().map_err(|_| damaged(key))).transpose()
    };
    Ok(match number("gfx_target_version")? {
        Some(0) => Node::Other,
        Some(version) => match [version / 10_000, version / 100, version].map(|part| part % 100) {
            // A number that has lost its last digits is from before GFX6, the first generation.
            [..6, ..] => return Err(damaged("gfx_target_version")),
            version => Node::Gpu(processor(version)),
        },
        None if number("simd_count")? == Some(0) => Node::Other,
        None => match number("device_id")?.ok_or_else(|| damaged("device_id"))? {
            0 => Node::Other,
            id => pci::processor(id).map_or(Node::UnknownGpu(id), |name| Node::Gpu(name.into())),
        },
    })
}

fn properties(file: &Path) -> io::Result<String> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(file)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut text = String::new();
    File::open(file)?.take(MAX_PROPERTIES_BYTES).read_to_string(&mut text)?;
    Ok(text)
}

fn forced_version(text: &str) -> Option<Version> {
    let parts: Option<Vec<u64>> = text.trim().split('.').map(|part| part.parse().ok()).collect();
    Version::try_from(parts?).ok().filter(|version| matches!(version, [..=63, ..=255, ..=255]))
}

fn processor([major, minor, stepping]: Version) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}
