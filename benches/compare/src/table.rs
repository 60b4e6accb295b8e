//! Markdown tables, printed a row at a time because rows take seconds to measure.

use clap::ValueEnum;

pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    /// The first column is `label_width` wide and the others fit their headings.
    pub fn new(title: &str, notes: &str, label_width: usize, headings: &[&str]) -> Self {
        let mut widths: Vec<_> = headings.iter().map(|text| text.chars().count().max(6)).collect();
        widths[0] = label_width;
        let table = Self { widths };
        println!("\n## {title}\n\n{notes}\n");
        table.row(headings);
        let rules = table.widths[1..].iter().map(|width| "-".repeat(width + 1) + ":|");
        println!("|{}|{}", "-".repeat(label_width + 2), String::from_iter(rules));
        table
    }

    pub fn row(&self, cells: &[impl AsRef<str>]) {
        print!("| {:1$} |", cells[0].as_ref(), self.widths[0]);
        for (cell, width) in cells.iter().zip(&self.widths).skip(1) {
            print!(" {:>width$} |", cell.as_ref());
        }
        println!();
    }
}

/// At least three significant digits.
pub fn figure(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}

pub fn micros(seconds: f64) -> String {
    figure(seconds * 1e6)
}

/// A value as the command line spells it.
pub fn label(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
