//! Cuts LLVM's textual IR into statements of tokens. Tokens joined by spaces are IR again.

use anyhow::{Result, ensure};

pub type Tokens = Vec<String>;

/// The statements of `text`, without comments. A line break ends one, except within brackets.
/// A function's body is not such a bracket: its opening brace ends a statement, and its closing
/// brace is one.
pub fn statements(text: &str) -> Result<Vec<Tokens>> {
    let (mut statements, mut tokens) = (Vec::new(), Tokens::new());
    let (mut rest, mut depth) = (text, 0);
    while let Some(&first) = rest.as_bytes().first() {
        let length = match first {
            b'\n' => {
                let opens_body = tokens.first().is_some_and(|token| token == "define");
                if !tokens.is_empty() && (depth <= 0 || opens_body) {
                    statements.push(std::mem::take(&mut tokens));
                    depth = 0;
                }
                1
            }
            b' ' | b'\t' | b'\r' => 1,
            b';' => rest.find('\n').unwrap_or(rest.len()),
            _ => {
                let token = &rest[..token_length(rest)?];
                depth += nesting(token);
                tokens.push(token.to_owned());
                token.len()
            }
        };
        rest = &rest[length..];
    }
    ensure!(depth <= 0, "a bracket is never closed");
    statements.extend((!tokens.is_empty()).then_some(tokens));
    Ok(statements)
}

fn token_length(text: &str) -> Result<usize> {
    let bytes = text.as_bytes();
    let sigil = usize::from(matches!(bytes[0], b'%' | b'@' | b'!' | b'#' | b'^'));
    let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"$._-+\\".contains(byte);
    let mut end = sigil + bytes[sigil..].iter().take_while(is_word).count();
    if bytes.get(end) == Some(&b'"') {
        // A quote within a string is written `\22`, so the next one ends it.
        let length = text[end + 1..].find('"');
        end += 2 + length.ok_or_else(|| anyhow::anyhow!("a string is never closed"))?;
    }
    if end == 0 {
        ensure!(bytes[0].is_ascii(), "a character outside any string is not ASCII");
        return Ok(1);
    }
    Ok(end + usize::from(bytes.get(end) == Some(&b':')))
}

/// The tokens of one statement that this program wrote.
pub fn tokens(text: &str) -> Tokens {
    statements(text).expect("generated IR is well formed").concat()
}

fn nesting(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" | "<" => 1,
        ")" | "]" | "}" | ">" => -1,
        _ => 0,
    }
}

/// The tokens outside all brackets, with their positions. A bracket stands for its contents.
pub fn outermost(tokens: &[String]) -> impl Iterator<Item = (usize, &str)> {
    let mut depth = 0;
    tokens.iter().map(String::as_str).enumerate().filter(move |(_, token)| {
        let is_outermost = depth == 0;
        depth += nesting(token);
        is_outermost
    })
}

/// How many tokens the first token takes, or the whole bracket that it opens.
pub fn group_length(tokens: &[String]) -> usize {
    outermost(tokens).nth(1).map_or(tokens.len(), |(at, _)| at)
}

/// What is within the bracket that `tokens` starts with.
pub fn bracketed(tokens: &[String]) -> &[String] {
    tokens.get(1..group_length(tokens).saturating_sub(1)).unwrap_or_default()
}

/// The parts between outermost commas.
pub fn list(tokens: &[String]) -> Vec<&[String]> {
    let commas = outermost(tokens).filter(|&(_, token)| token == ",").map(|(at, _)| at);
    let mut start = 0;
    let parts = commas.chain([tokens.len()]).map(|end| {
        let part = &tokens[start..end];
        start = end + 1;
        part
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// A name without its sigil and quotes. Escapes stay as they are.
pub fn bare(name: &str) -> &str {
    name[1..].trim_matches('"')
}

/// The text of a name or a string's contents, with its escapes undone.
pub fn unescaped(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        let digits = after.get(..2).and_then(|digits| str::from_utf8(digits).ok());
        let (byte, length) = match (first, digits.map(|digits| u8::from_str_radix(digits, 16))) {
            (b'\\', Some(Ok(byte))) => (byte, 3),
            (b'\\', _) => (b'\\', rest.len().min(2)),
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_quoted_names_hold_anything() {
        let text = r#"@"a b;" = constant [9 x i8] c"addrspace(1) ; { \22", !x !{!"}"} ; gone"#;
        let expected = [r#"@"a b;""#, "=", "constant", "[", "9", "x", "i8", "]"];
        let statements = statements(text).unwrap();
        assert_eq!(statements[0][..8], expected);
        assert_eq!(statements[0][8], r#"c"addrspace(1) ; { \22""#);
        assert_eq!(statements[0][9..], [",", "!x", "!", "{", r#"!"}""#, "}"]);
    }

    #[test]
    fn a_statement_spans_lines_only_within_brackets() {
        let text =
            "define void @f() {\r\n\"a b\":\n  switch i8 %0, label %1 [\n i8 -1, label %2\n ]\n}\n";
        let joined: Vec<_> = statements(text).unwrap().iter().map(|it| it.join(" ")).collect();
        let switch = "switch i8 %0 , label %1 [ i8 -1 , label %2 ]";
        assert_eq!(joined, ["define void @f ( ) {", "\"a b\":", switch, "}"]);
    }

    #[test]
    fn numbers_are_single_tokens() {
        assert_eq!(tokens("-1.5e+10, 0xH3C00 ..."), ["-1.5e+10", ",", "0xH3C00", "..."]);
    }

    #[test]
    fn refuses_text_that_was_cut_short() {
        assert!(statements("@a = constant [2 x i8] c\"a").is_err());
        assert!(statements("@a = constant [2 x").is_err());
    }

    #[test]
    fn splits_at_outermost_commas() {
        let tokens = tokens("{ i8, i8 } %a, <2 x i8> <i8 1, i8 2>");
        assert_eq!(list(&tokens).iter().map(|part| part.len()).collect::<Vec<_>>(), [6, 12]);
    }

    #[test]
    fn undoes_escapes() {
        assert_eq!(unescaped(r"\C3\A4\\x"), "ä\\x".as_bytes());
    }
}
