//! The time that each kernel took.

use crate::text::{Table, demangled, duration, percent};

/// A row for each kernel, the dearest first, from the durations of its calls.
pub fn table(kernels: impl IntoIterator<Item = (String, Vec<u64>)>) -> Table {
    let mut kernels: Vec<(f64, String, Vec<u64>)> = (kernels.into_iter())
        .map(|(name, durations)| {
            (durations.iter().map(|&nanos| nanos as f64).sum(), name, durations)
        })
        .collect();
    kernels.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));

    let whole: f64 = kernels.iter().map(|(total, ..)| total).sum();
    let rows = kernels.into_iter().map(|(total, name, mut durations)| {
        vec![
            demangled(&name),
            durations.len().to_string(),
            duration(total),
            duration(total / durations.len() as f64),
            duration(percentile(&mut durations, 50) as f64),
            duration(percentile(&mut durations, 99) as f64),
            percent(total, whole),
        ]
    });
    Table::of_figures(&["kernel", "calls", "total", "mean", "p50", "p99", "share"], rows.collect())
}

/// The smallest value that `percent` in a hundred do not exceed.
fn percentile(values: &mut [u64], percent: usize) -> u64 {
    *values.select_nth_unstable((values.len() * percent).div_ceil(100) - 1).1
}
