//! A trace file's text, and what a file is if it is no trace.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, ensure};
use flate2::bufread::MultiGzDecoder;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
/// Traces shrink about ten times. A file that unpacks to far more could exhaust memory.
const MAX_GZIP_RATIO: u64 = 200;
const GZIP_SLACK_BYTES: u64 = 64 << 20;
const PIECE_BYTES: u64 = 1 << 20;

/// Unpacks the file if it is gzipped. Of a file that is not JSON, it reads only the start.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut file = BufReader::new(File::open(path)?);
    let mut text = Vec::new();
    if !file.fill_buf()?.starts_with(GZIP_MAGIC) {
        if file.by_ref().take(PIECE_BYTES).read_to_end(&mut text)? > 0 && may_be_json(&text) {
            file.read_to_end(&mut text)?;
        }
        return Ok(text);
    }
    // The limit is never reached: what is left of it counts the bytes read, from a pipe too.
    let mut unpacked = MultiGzDecoder::new(file.take(u64::MAX));
    loop {
        match unpacked.by_ref().take(PIECE_BYTES).read_to_end(&mut text) {
            Ok(length) if length > 0 && may_be_json(&text[..text.len().min(64)]) => {}
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error.into()),
            // A file that was cut short gives a trace that was.
            _ => return Ok(text),
        }
        let packed = u64::MAX - unpacked.get_ref().limit();
        ensure!(
            text.len() as u64 <= GZIP_SLACK_BYTES + MAX_GZIP_RATIO * packed,
            "it unpacks to over {MAX_GZIP_RATIO} times its size; if it is a trace, gunzip it first"
        );
    }
}

fn trimmed(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii()
}

fn may_be_json(text: &[u8]) -> bool {
    matches!(trimmed(text), [] | [b'[' | b'{', ..])
}

/// What the text is, unless it is one of our traces, which may be damaged.
pub fn other_kind(text: &[u8]) -> Option<&'static str> {
    let has = |part: &str| text.windows(part.len()).any(|window| window == part.as_bytes());
    Some(match trimmed(text) {
        [] => "it is empty",
        // What `aqlgraph profile` keeps of a program that opened no device.
        [b'[', inside @ .., b']'] if inside.trim_ascii().is_empty() => return None,
        [b'[' | b'{', ..] if has("\"aqlgraph_format\"") => return None,
        [b'[' | b'{', ..] if has("\"traceEvents\"") || has("\"ph\"") => {
            "it is another tool's Chrome trace, with no `aqlgraph_format` event. Perfetto opens it"
        }
        [b'[' | b'{', ..] => "it has neither a list of trace events nor `traceEvents`",
        start if start.starts_with(b"SQLite format") => "it is an SQLite database",
        _ if has("Start_Timestamp") => "it is a CSV table of kernels, which has no graphs",
        _ => "line 1 does not begin a JSON list",
    })
}
