//! Markdown tables, printed a row at a time because rows take seconds to measure.

use anyhow::Result;
use clap::ValueEnum;

use crate::machine::Disturbance;

/// A row is marked if other processes kept more cores than this busy while it was measured.
const TOLERABLE_DISTURBANCE: f64 = 0.1;

pub struct Table {
    widths: Vec<usize>,
    since_last_row: Disturbance,
}

impl Table {
    /// The first column is `label_width` wide and the others fit their headings.
    pub fn new(title: &str, notes: &str, label_width: usize, headings: &[&str]) -> Result<Self> {
        let mut widths: Vec<_> = headings.iter().map(|text| text.chars().count().max(6)).collect();
        widths[0] = label_width;
        let mut table = Self { widths, since_last_row: Disturbance::start()? };
        println!("\n## {title}\n\n{notes}\n");
        table.row(headings)?;
        let rules = table.widths[1..].iter().map(|width| "-".repeat(width + 1) + ":|");
        println!("|{}|{}", "-".repeat(label_width + 2), String::from_iter(rules));
        Ok(table)
    }

    pub fn row(&mut self, cells: &[impl AsRef<str>]) -> Result<()> {
        print!("| {:1$} |", cells[0].as_ref(), self.widths[0]);
        for (cell, width) in cells.iter().zip(&self.widths).skip(1) {
            print!(" {:>width$} |", cell.as_ref());
        }
        let disturbed = self.since_last_row.cores()? > TOLERABLE_DISTURBANCE;
        println!("{}", if disturbed { " disturbed by other processes" } else { "" });
        self.since_last_row = Disturbance::start()?;
        Ok(())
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
