//! A critical path's steps, with repeats folded.

use hashbrown::HashMap;
use serde::Serialize;

use crate::text::demangled;
use crate::trace::Trace;

/// A run of steps that repeats is found if it is no longer than this, and its first step comes up
/// in it no more often than that.
const MAX_RUN: usize = 4096;
const MAX_RECURRENCES: usize = 64;

/// A node, or a run of steps that repeats. Its figures are sums over all repeats around it.
#[derive(Serialize)]
pub struct Step {
    /// A node's label. A run has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub count: usize,
    pub total_ns: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
}

/// `path` holds places among the trace's records.
pub fn fold(trace: &Trace, path: &[usize]) -> Vec<Step> {
    let records = || path.iter().map(|&place| &trace.records[place]);
    let labels: Vec<u32> = records().map(|record| record.label).collect();
    let nanos: Vec<f64> = records().map(|record| record.duration() as f64).collect();
    fold_run(trace, &labels, &nanos, 1)
}

/// Folds steps that each stand for `count` records.
fn fold_run(trace: &Trace, labels: &[u32], nanos: &[f64], count: usize) -> Vec<Step> {
    let mut upcoming = HashMap::new();
    let mut next_alike: Vec<Option<usize>> =
        (0..labels.len()).rev().map(|at| upcoming.insert(labels[at], at)).collect();
    next_alike.reverse();

    let (mut steps, mut at) = (Vec::new(), 0);
    while at < labels.len() {
        let alike = std::iter::successors(next_alike[at], |&later| next_alike[later]);
        let lengths = alike.map(|later| later - at).take_while(|&length| length <= MAX_RUN);
        let (length, repeats) = longest_repeat(&labels[at..], lengths.take(MAX_RECURRENCES));
        let mut sums = vec![0.0; length];
        for run in nanos[at..].chunks(length).take(repeats) {
            sums.iter_mut().zip(run).for_each(|(sum, nanos)| *sum += nanos);
        }
        let (count, total_ns) = (count * repeats, sums.iter().sum());
        let (name, inner) = match length {
            1 => (Some(demangled(trace.text(labels[at]))), Vec::new()),
            _ => (None, fold_run(trace, &labels[at..][..length], &sums, count)),
        };
        steps.push(Step { name, count, total_ns, steps: inner });
        at += length * repeats;
    }
    steps
}

/// Of the runs with these lengths that begin `labels`, the one whose repeats reach furthest: its
/// length, and how often it comes.
fn longest_repeat(labels: &[u32], lengths: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut best = (1, 1);
    for length in lengths {
        let run = &labels[..length];
        // Comparing the ends first rules most lengths out at once.
        let is_repeat = |other: &&[u32]| other.last() == run.last() && *other == run;
        let repeats = labels.chunks_exact(length).take_while(is_repeat).count();
        if repeats > 1 && length * repeats > best.0 * best.1 {
            best = (length, repeats);
        }
    }
    best
}
