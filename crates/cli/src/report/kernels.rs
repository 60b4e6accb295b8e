//! The time that each kernel took.

use serde::Serialize;

use super::percentile;
use crate::text::demangled;
use crate::trace::Calls;

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub calls: usize,
    pub total_ns: f64,
    pub mean_ns: f64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    /// Of all kernels' time, from 0 to 1.
    pub share: f64,
    /// How many cores it kept busy while it ran, if the trace says.
    pub cores: Option<f64>,
}

/// The dearest comes first.
pub fn summarise(calls: impl IntoIterator<Item = (String, Calls)>) -> Vec<Kernel> {
    let summary = |(name, Calls { mut durations, work, lacks_shares }): (String, Calls)| {
        durations.sort_unstable();
        let total_ns: f64 = durations.iter().map(|&nanos| nanos as f64).sum();
        Kernel {
            name: demangled(&name),
            calls: durations.len(),
            total_ns,
            mean_ns: total_ns / durations.len() as f64,
            p50_ns: percentile(&durations, 50),
            p99_ns: percentile(&durations, 99),
            share: 0.0,
            cores: (!lacks_shares && total_ns > 0.0).then(|| work / total_ns),
        }
    };
    let called = calls.into_iter().filter(|(_, calls)| !calls.durations.is_empty());
    let mut kernels: Vec<Kernel> = called.map(summary).collect();
    kernels.sort_by(|a, b| b.total_ns.total_cmp(&a.total_ns).then_with(|| a.name.cmp(&b.name)));
    let whole = kernels.iter().map(|kernel| kernel.total_ns).sum::<f64>().max(1.0);
    kernels.iter_mut().for_each(|kernel| kernel.share = kernel.total_ns / whole);
    kernels
}
