//! Respells DOT in the subset that `graphviz-rust` parses, keeping every token on its line.
//!
//! That parser wants the word `subgraph` before a group, no group at the start of an edge, keywords
//! in lower case and bare ids in ASCII, and it misreads `007` and some ports. It also recurses, so the
//! depth of nesting is checked here.

use anyhow::{Context, Result, ensure};

const MAX_NESTING: usize = 200;
const KEYWORDS: [&str; 6] = ["strict", "graph", "digraph", "subgraph", "node", "edge"];

/// An id that no file holds, put before a group that starts an edge. It stands for no node.
pub const NO_NODE: &str = "\"\0\"";

pub fn respell(text: &str) -> Result<String> {
    ensure!(!text.contains('\0'), "the file is not text");
    let mut pieces: Vec<String> = Vec::new();
    // The latest two tokens, as places in `pieces`.
    let (mut previous, mut before_previous) = (None::<usize>, None::<usize>);
    // For each open group, and for the one just closed: where it starts, unless an arrow leads in.
    let mut open_groups: Vec<Option<usize>> = Vec::new();
    let mut closed_group = None;
    let mut latest_subgraph = None;
    let mut is_in_port = false;

    let mut rest = text;
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        let line = || 1 + text[..offset].matches('\n').count();
        let length = token_len(rest).with_context(|| {
            format!("line {}: DOT syntax error: a string or comment is not closed", line())
        })?;
        let token;
        (token, rest) = rest.split_at(length);
        if token.starts_with(char::is_whitespace) || is_comment(token) {
            pieces.push(format!(" {}", "\n".repeat(token.matches('\n').count())));
            continue;
        }
        // A port only says where on its node an edge is drawn.
        if std::mem::replace(&mut is_in_port, token == ":") || is_in_port {
            continue;
        }
        let is = |place: Option<usize>, text| place.is_some_and(|place| pieces[place] == text);
        let group_here = (!is(previous, "->")).then_some(pieces.len());
        let mut piece = respell_token(token);
        let group_before = closed_group.take();
        match piece.as_str() {
            "subgraph" => latest_subgraph = group_here,
            "{" if open_groups.is_empty() => open_groups.push(None),
            "{" if is(previous, "subgraph")
                || is(before_previous, "subgraph") && !is(previous, "{") =>
            {
                open_groups.push(latest_subgraph);
            }
            "{" => {
                open_groups.push(group_here);
                piece = " subgraph {".into();
            }
            "}" => closed_group = open_groups.pop().flatten(),
            "->" => {
                if let Some(start) = group_before {
                    pieces[start].insert_str(0, &format!("{NO_NODE} -> "));
                }
            }
            _ => {}
        }
        ensure!(
            open_groups.len() <= MAX_NESTING,
            "line {}: subgraphs nest more than {MAX_NESTING} deep",
            line()
        );
        ensure!(
            piece != "--",
            "line {}: an edge needs a direction: write `->` in a `digraph`",
            line()
        );
        (before_previous, previous) = (previous, Some(pieces.len()));
        pieces.push(piece);
    }
    Ok(pieces.concat())
}

fn respell_token(token: &str) -> String {
    if let Some(keyword) = KEYWORDS.iter().find(|keyword| token.eq_ignore_ascii_case(keyword)) {
        (*keyword).to_owned()
    } else if let Some(html) = token.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
        format!("\"{}\"", html.replace('\\', "\\\\").replace('"', "\\\""))
    } else if token.ends_with(is_word) && !token.starts_with('"') {
        format!("\"{token}\"")
    } else {
        token.to_owned()
    }
}

fn is_comment(token: &str) -> bool {
    token.starts_with('#') || token.starts_with("//") || token.starts_with("/*")
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '.' || !(c.is_ascii() || c.is_whitespace())
}

/// The length of the token that `text` starts with, unless that is never closed.
fn token_len(text: &str) -> Option<usize> {
    let until = |skip: usize, end: fn(char) -> bool| {
        text[skip..].find(end).map_or(text.len(), |length| skip + length)
    };
    Some(match text.as_bytes() {
        [b'#', ..] | [b'/', b'/', ..] => until(1, |c| c == '\n'),
        [b'/', b'*', ..] => text[2..].find("*/")? + 4,
        [b'-', b'>' | b'-', ..] => 2,
        [b'-', ..] => until(1, |c| !is_word(c)),
        [b'"', inside @ ..] => {
            let mut escaped = false;
            let closing = inside.iter().position(|&byte| {
                let closes = byte == b'"' && !escaped;
                escaped = byte == b'\\' && !escaped;
                closes
            });
            closing? + 2
        }
        [b'<', ..] => {
            let mut depth = 0;
            let closing = text.bytes().position(|byte| {
                depth += i64::from(byte == b'<') - i64::from(byte == b'>');
                depth == 0
            });
            closing? + 1
        }
        _ if text.starts_with(char::is_whitespace) => until(0, |c| !c.is_whitespace()),
        _ => until(0, |c| !is_word(c)).max(1),
    })
}
