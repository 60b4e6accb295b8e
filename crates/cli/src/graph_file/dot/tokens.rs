//! The tokens of DOT.

use std::borrow::Cow;

use anyhow::{Error, Result, anyhow};

use crate::text::excerpt;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Strict,
    Graph,
    Digraph,
    Subgraph,
    Node,
    Edge,
    /// A name or a number.
    Word,
    /// Text between quotes or angle brackets.
    Quoted,
    /// `->`
    Arrow,
    /// `--`
    Link,
    Symbol(char),
    End,
}

const KEYWORDS: [(&str, Kind); 6] = [
    ("strict", Kind::Strict),
    ("graph", Kind::Graph),
    ("digraph", Kind::Digraph),
    ("subgraph", Kind::Subgraph),
    ("node", Kind::Node),
    ("edge", Kind::Edge),
];

/// A text, and the token that reading has reached.
pub struct Tokens<'a> {
    text: &'a str,
    pub kind: Kind,
    /// Where the token is in the text.
    pub start: usize,
    end: usize,
    /// Where the token before it ends.
    passed: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut tokens = Self { text, kind: Kind::End, start: 0, end: 0, passed: 0 };
        tokens.advance()?;
        Ok(tokens)
    }

    /// Passes the token if it is of this kind.
    pub fn take(&mut self, kind: Kind) -> Result<bool> {
        let is_next = self.kind == kind;
        if is_next {
            self.advance()?;
        }
        Ok(is_next)
    }

    pub fn expect(&mut self, symbol: char) -> Result<()> {
        let is_taken = self.take(Kind::Symbol(symbol))?;
        if is_taken { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    pub fn is_at_id(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted)
    }

    /// Reads a word, or strings joined by `+`. An error calls it `meaning`.
    pub fn id(&mut self, meaning: &str) -> Result<Cow<'a, str>> {
        let word = self.spelling();
        if self.take(Kind::Word)? {
            return Ok(word.into());
        }
        let mut id = self.string(meaning)?;
        while self.take(Kind::Symbol('+'))? {
            id.to_mut().push_str(&self.string("a quoted string")?);
        }
        Ok(id)
    }

    fn string(&mut self, meaning: &str) -> Result<Cow<'a, str>> {
        let spelling = self.spelling();
        if !self.take(Kind::Quoted)? {
            return Err(self.expected(meaning));
        }
        let inside = &spelling[1..spelling.len() - 1];
        if spelling.starts_with('<') || !inside.contains('\\') {
            return Ok(inside.into());
        }
        // The language has only two escapes: a quote, and a continued line.
        let parts = inside.split("\\\\").map(|part| part.replace("\\\"", "\"").replace("\\\n", ""));
        Ok(parts.collect::<Vec<_>>().join("\\\\").into())
    }

    /// Counts from the start of the text, so it is for messages only.
    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.text[..offset].matches('\n').count()
    }

    pub fn line(&self) -> usize {
        self.line_at(self.start.min(self.text.trim_end().len()))
    }

    pub fn line_passed(&self) -> usize {
        self.line_at(self.passed)
    }

    pub fn expected(&self, meaning: &str) -> Error {
        let found = match self.kind {
            Kind::End => "the file ends".to_owned(),
            _ => format!("found `{}`", excerpt(self.spelling())),
        };
        self.syntax_error(&format!("expected {meaning}, but {found}"))
    }

    fn syntax_error(&self, cause: &str) -> Error {
        anyhow!("line {}: DOT syntax error: {cause}", self.line())
    }

    fn spelling(&self) -> &'a str {
        &self.text[self.start..self.end]
    }

    fn advance(&mut self) -> Result<()> {
        self.passed = self.end;
        self.skip_blanks()?;
        let rest = &self.text[self.start..];
        let unclosed = || self.syntax_error("a string is not closed");
        let (kind, length) = match rest.chars().next() {
            None => (Kind::End, 0),
            Some('"') => (Kind::Quoted, quoted_len(rest).ok_or_else(unclosed)?),
            Some('<') => (Kind::Quoted, bracketed_len(rest).ok_or_else(unclosed)?),
            _ if rest.starts_with("->") => (Kind::Arrow, 2),
            _ if rest.starts_with("--") => (Kind::Link, 2),
            Some(first) => match &rest[..word_len(rest)] {
                "" | "-" | "." => (Kind::Symbol(first), first.len_utf8()),
                word => (self.kind_of(word)?, word.len()),
            },
        };
        (self.kind, self.end) = (kind, self.start + length);
        Ok(())
    }

    fn skip_blanks(&mut self) -> Result<()> {
        let mut rest = &self.text[self.end..];
        loop {
            rest = rest.trim_start();
            self.start = self.text.len() - rest.len();
            rest = if rest.starts_with('#') || rest.starts_with("//") {
                rest.split_once('\n').map_or("", |(_, after)| after)
            } else if let Some(comment) = rest.strip_prefix("/*") {
                let parts = comment.split_once("*/");
                parts.ok_or_else(|| self.syntax_error("a comment is not closed"))?.1
            } else {
                return Ok(());
            };
        }
    }

    /// Graphviz refuses `load-input`, but takes `step-1` and `2nd` for two nodes each, which their
    /// writer never means. So whatever is not one name or one number is refused.
    fn kind_of(&self, word: &str) -> Result<Kind> {
        let is_digit = |c: char| c.is_ascii_digit();
        let is_name = !word.starts_with(is_digit) && !word.contains(['-', '.']);
        let digits = word.strip_prefix('-').unwrap_or(word).replacen('.', "", 1);
        if !is_name && (digits.is_empty() || !digits.chars().all(is_digit)) {
            let word = excerpt(word);
            return Err(self.syntax_error(&format!("`{word}` needs quotes: write \"{word}\"")));
        }
        let keyword = KEYWORDS.iter().find(|(keyword, _)| word.eq_ignore_ascii_case(keyword));
        Ok(keyword.map_or(Kind::Word, |&(_, kind)| kind))
    }
}

/// How many bytes at the start of `text` look like one word.
fn word_len(text: &str) -> usize {
    let ends_word = |&(at, c): &(usize, char)| match c {
        '-' => text[at + 1..].starts_with(['>', '-']),
        '_' | '.' => false,
        _ => c.is_whitespace() || c.is_ascii() && !c.is_ascii_alphanumeric(),
    };
    text.char_indices().find(ends_word).map_or(text.len(), |(at, _)| at)
}

fn quoted_len(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let closing = text.bytes().skip(1).position(|byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    });
    Some(closing? + 2)
}

fn bracketed_len(text: &str) -> Option<usize> {
    let mut depth = 0;
    let closing = text.bytes().position(|byte| {
        depth += i64::from(byte == b'<') - i64::from(byte == b'>');
        depth == 0
    });
    Some(closing? + 1)
}
