//! Joins the trace files of several processes into one.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;

use hashbrown::HashMap;
use serde::Deserialize;

use super::{Calls, ListedShare, nanos};

#[derive(Deserialize)]
struct Event<'a> {
    ph: char,
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(default)]
    dur: f64,
    #[serde(default)]
    args: Args,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    shares: Vec<ListedShare>,
    gpu: bool,
}

/// Copies the events of `parts` to `out`, and adds each record to its kernel's calls.
///
/// The library writes one event a line, so this holds no more than a line at a time. The other lines
/// are each file's opening and closing, and at most one that a kill cut short.
pub fn merge(
    parts: &[PathBuf],
    mut out: impl Write,
    kernels: &mut HashMap<String, Calls>,
) -> io::Result<()> {
    out.write_all(aqlgraph::raw::TRACE_OPENING.as_bytes())?;
    let mut separator = "\n";
    for part in parts {
        for line in BufReader::new(File::open(part)?).split(b'\n') {
            let line = line?;
            let line = line.strip_suffix(b",").unwrap_or(&line);
            let Ok(event) = serde_json::from_slice::<Event>(line) else { continue };
            if event.ph == 'X' {
                let (calls, Args { shares, gpu }) =
                    (kernels.entry_ref(&*event.name).or_default(), event.args);
                let shared = shares.iter().map(|&(_, _, micros, _)| micros).reduce(|a, b| a + b);
                calls.durations.extend(nanos(event.dur));
                calls.work += nanos(shared.unwrap_or(event.dur)).unwrap_or(0) as f64;
                calls.lacks_shares |= gpu;
            }
            out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            out.write_all(line)?;
        }
    }
    out.write_all(aqlgraph::raw::TRACE_CLOSING.as_bytes())?;
    out.flush()
}
