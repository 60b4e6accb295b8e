use super::Timeline;
use crate::error::Result;

/// A device's counters at one moment.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// device.stream()?.run(&Graph::new(&device).instantiate()?)?;
/// assert!(device.stats()?.packets_published > 0);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Pool signals that launches hold. Launches by indirect packets need none.
    pub live_signals: usize,
    /// The most that they have ever held.
    pub peak_signals: usize,
    /// The signal pool's present size.
    pub pooled_signals: usize,
    /// Bytes in the argument pools of all execs, including dropped ones that are still running.
    pub kernarg_bytes: usize,
    /// How often arguments were flushed to a GPU's own memory.
    pub kernarg_flushes: u64,
    /// Packets ever put into a ring.
    pub packets_published: u64,
    /// Completion callbacks that have not returned.
    pub pending_callbacks: usize,
    /// Launches and other stream work, finished or not, whose resources are still held.
    pub unretired_launches: usize,
    /// Threads for host functions and callbacks.
    pub host_threads: usize,
}

impl Timeline {
    pub fn backlog_visits(&self) -> u64 {
        self.locked(|locked| locked.state.backlog_visits)
    }

    pub fn stats(&self) -> Result<Stats> {
        self.check_process()?;
        let host_threads = self.host_pool.threads();
        Ok(self.locked(|locked| {
            let state = &locked.state;
            Stats {
                live_signals: state.signals.live(),
                peak_signals: state.signals.peak(),
                pooled_signals: state.signals.size(),
                kernarg_bytes: self.kernargs.pooled_bytes(),
                kernarg_flushes: self.kernargs.flushes(),
                packets_published: state.packets_published,
                pending_callbacks: state.pending_callbacks,
                unretired_launches: state.unretired_ops,
                host_threads,
            }
        }))
    }
}
