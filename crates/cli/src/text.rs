//! Text as people save it, and numbers, names and tables as they read them.

use std::fmt;
use std::io::{self, Write};

use console::{Alignment, measure_text_width, pad_str, style};

/// A longer cell pushes the rest of its row aside, so that it does not widen every row.
const MAX_COLUMN_WIDTH: usize = 48;
const EXCERPT_CHARS: usize = 80;
/// A mangled name refers back to its own parts, so a short one can stand for gigabytes.
const MAX_DEMANGLED_GROWTH: usize = 64;

/// A file's text, in the encoding that its byte order mark names or else UTF-8, with `\n` line ends.
pub fn decode(bytes: &[u8]) -> anyhow::Result<String> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    anyhow::ensure!(!malformed, "the file is not {} text", encoding.name());
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A time with three significant digits.
pub fn duration(nanos: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let Some((size, unit)) = units.into_iter().find(|(size, _)| nanos >= 0.9995 * size) else {
        return format!("{nanos:.0} ns");
    };
    let value = nanos / size;
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.1}%", if whole > 0.0 { 100.0 * part / whole } else { 0.0 })
}

/// A number with its noun, which is `one` or `many`.
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// Spells out control characters, which would break a line or command the terminal.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            printable.extend(c.escape_default());
        } else {
            printable.push(c);
        }
    }
    printable
}

/// As much of a text as a message should quote.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A kernel's name as its author wrote it, if a C++ compiler has mangled it.
pub fn demangled(name: &str) -> String {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let mut text = Bounded { text: String::new(), room: MAX_DEMANGLED_GROWTH * name.len() };
    match symbol.map(|symbol| symbol.structured_demangle(&mut text, &Default::default())) {
        Some(Ok(())) => text.text,
        _ => name.to_owned(),
    }
}

/// Text that refuses to outgrow its room.
struct Bounded {
    text: String,
    room: usize,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.room = self.room.checked_sub(part.len()).ok_or(fmt::Error)?;
        self.text.write_str(part)
    }
}

pub struct Table {
    pub columns: Vec<(&'static str, Alignment)>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A table whose first column names what the others measure.
    pub fn of_figures(headings: &[&'static str], rows: Vec<Vec<String>>) -> Self {
        let alignments = [Alignment::Left].into_iter().chain(std::iter::repeat(Alignment::Right));
        Self { columns: headings.iter().copied().zip(alignments).collect(), rows }
    }

    pub fn print(&self, out: &mut impl Write, indent: &str) -> io::Result<()> {
        let headings = self.columns.iter().map(|(heading, _)| style(heading).bold().to_string());
        let mut rows = vec![headings.collect::<Vec<_>>()];
        rows.extend(self.rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()));
        let widths: Vec<usize> = (0..self.columns.len())
            .map(|column| {
                let widths = rows.iter().map(|row| measure_text_width(&row[column]));
                widths.max().unwrap_or(0).min(MAX_COLUMN_WIDTH)
            })
            .collect();
        for row in &rows {
            let cells = row.iter().zip(&widths).zip(&self.columns);
            let cells: Vec<_> = cells
                .map(|((cell, &width), &(_, align))| pad_str(cell, width, align, None))
                .collect();
            writeln!(out, "{indent}{}", cells.join("  ").trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits_across_units() {
        let shown = [0.0, 999.0, 999.7, 9_996.0, 12_340.0, 999_600.0, 4.2e12].map(duration);
        assert_eq!(shown, ["0 ns", "999 ns", "1.00 µs", "10.0 µs", "12.3 µs", "1.00 ms", "4200 s"]);
    }

    #[test]
    fn a_name_that_doubles_at_each_step_stays_mangled() {
        let steps = ('0'..='9').chain('A'..='Y').map(|last| format!("S_IS{last}_S{last}_E"));
        let name = format!("_Z1f1pIiiE{}", String::from_iter(steps));
        assert_eq!(demangled(&name[..20]), "f(p<int, int>, p<p<int, int>, p<int, int> >)");
        assert_eq!(demangled(&name), name);
    }

    #[test]
    fn only_mangled_names_are_demangled() {
        assert_eq!(
            ["_Z5scalePfi", "f", "_Zebra"].map(demangled),
            ["scale(float*, int)", "f", "_Zebra"]
        );
    }
}
