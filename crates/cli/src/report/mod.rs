//! What a trace says: the time of each kernel, and why each graph takes as long as it does.

mod critical_path;
pub mod csv;
pub mod graphs;
pub mod html;
pub mod kernels;

use crate::text::count;
use crate::trace::Trace;

/// What the trace lacks, a sentence each.
pub fn caveats(trace: &Trace) -> Vec<String> {
    let mut caveats = Vec::new();
    if trace.is_cut_short {
        caveats.push("the trace is cut short; the records before the cut are reported".to_owned());
    }
    if trace.lost > 0 {
        let lost = count(trace.lost as usize, "record", "records");
        caveats.push(format!("the profiler lost {lost}, because its reader was too slow"));
    }
    caveats
}
