//! Shows what clang says about a source once, although clang reads it once for each target.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, Write};

/// A failure that a tool has already explained.
#[derive(Debug)]
pub struct Reported;

impl fmt::Display for Reported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("see the errors above")
    }
}

impl std::error::Error for Reported {}

#[derive(Default)]
pub struct Diagnostics {
    shown: HashSet<String>,
}

impl Diagnostics {
    /// Prints the parts of one pass's output that no earlier pass had.
    pub fn show(&mut self, output: &[u8]) {
        let messages = split(&String::from_utf8_lossy(output));
        let mut stderr = io::stderr().lock();
        for message in messages.iter().filter(|message| !self.shown.contains(&message.body)) {
            // With standard error closed there is nobody left to tell.
            let _ = write!(stderr, "{}{}", message.includers, message.body);
        }
        self.shown.extend(messages.into_iter().map(|message| message.body));
    }
}

#[derive(Default)]
struct Message {
    includers: String,
    /// A warning or an error, with its excerpt and its notes.
    body: String,
}

fn split(output: &str) -> Vec<Message> {
    let mut messages = Vec::new();
    let mut message = Message::default();
    let mut includers = String::new();
    for line in output.split_inclusive('\n') {
        let is_excerpt = line.starts_with(' ');
        if !is_excerpt && line.contains(" generated when compiling for ") {
            // The count would be wrong, and names a GPU that the user may not have asked for.
        } else if !is_excerpt && line.contains("In file included from ") {
            includers.push_str(line);
        } else if !is_excerpt && (line.contains("warning: ") || line.contains("error: ")) {
            let next = Message { includers: std::mem::take(&mut includers), body: line.to_owned() };
            messages.push(std::mem::replace(&mut message, next));
        } else {
            message.body.extend([&std::mem::take(&mut includers), line]);
        }
    }
    messages.push(message);
    messages
}
