//! A node's name, from its label.

use std::rc::Rc;

/// How much a name may repeat of text that the file holds once, such as a default label. Without
/// a limit, names could take the file's size for each node.
const REPEATED_CHARS: usize = 200;

/// A label with its HTML entities decoded, and its backslash escapes still in it.
#[derive(Clone)]
pub struct Label(Rc<str>);

impl Label {
    pub fn new(value: &str) -> Self {
        Self(html_escape::decode_html_entities(value).into())
    }

    /// The text that Graphviz would draw on the node `id` of the graph `graph`.
    pub fn text(&self, id: &str, graph: &str, is_shared: bool) -> String {
        // An empty value is how Graphviz writes one that is not set.
        if self.0.is_empty() {
            return id.to_owned();
        }
        let most_read = if is_shared { REPEATED_CHARS } else { self.0.len() };
        let mut room = most_read + id.len() + REPEATED_CHARS;
        let mut chars = self.0.chars();
        let mut text = String::new();
        for _ in 0..most_read {
            let Some(c) = chars.next() else { break };
            let mut one = [0; 4];
            let piece: &str = match if c == '\\' { chars.next() } else { None } {
                Some('n' | 'l' | 'r') => "\n",
                Some('N') => id,
                Some('G') => graph,
                escaped => escaped.unwrap_or(c).encode_utf8(&mut one),
            };
            let Some(left) = room.checked_sub(piece.len()) else { return text + "…" };
            text.push_str(piece);
            room = left;
        }
        if chars.next().is_some() { text + "…" } else { text }
    }
}
