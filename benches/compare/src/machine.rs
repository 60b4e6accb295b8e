//! What the harness asks of Linux: cores, pinning, CPU time and resident memory.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use anyhow::{Context, Result};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

/// First read before any thread is pinned, since `Threads::choices` asks for `cores`.
static ALLOWED: LazyLock<(CpuSet, usize)> = LazyLock::new(|| {
    let set = sched_getaffinity(None).expect("a thread may read its own affinity");
    (set, thread::available_parallelism().map_or(1, usize::from))
});

pub fn cores() -> usize {
    ALLOWED.1
}

/// How a peer's pool is set up.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Threads {
    pub count: usize,
    pub pinned: bool,
}

impl Threads {
    pub const ONE: Self = Self { count: 1, pinned: false };

    /// The set-ups that every peer tries.
    pub fn choices() -> Vec<Self> {
        match cores() {
            1 => vec![Self::ONE],
            count => vec![Self::ONE, Self { count, pinned: true }, Self { count, pinned: false }],
        }
    }
}

impl fmt::Display for Threads {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.count, if self.pinned { "p" } else { "" })
    }
}

/// Pins this thread to the `index`th core that the process may use.
pub fn pin_thread(index: usize) {
    let mut allowed = (0..CpuSet::MAX_CPU).filter(|&core| ALLOWED.0.is_set(core));
    let mut set = CpuSet::new();
    set.set(allowed.nth(index).expect("no pool has more threads than cores"));
    sched_setaffinity(None, &set).expect("the core is allowed");
}

pub fn unpin_thread() {
    sched_setaffinity(None, &ALLOWED.0).expect("these cores are allowed");
}

pub fn thread_is_pinned() -> bool {
    sched_getaffinity(None).is_ok_and(|set| set != ALLOWED.0)
}

fn process_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).expect("CPU time is not negative")
}

/// The cores that this process keeps busy while the calling thread sleeps for `span`.
pub fn cores_busy_during(span: Duration) -> f64 {
    let (start, before) = (Instant::now(), process_cpu_time());
    thread::sleep(span);
    (process_cpu_time() - before).div_duration_f64(start.elapsed())
}

/// Whether another thread of this process is running or waiting for a core.
pub fn another_thread_is_awake() -> Result<bool> {
    let is_awake = |task: &fs::DirEntry| {
        let status = fs::read_to_string(task.path().join("status"));
        status.is_ok_and(|status| status.contains("State:\tR"))
    };
    Ok(fs::read_dir("/proc/self/task")?.flatten().filter(is_awake).count() > 1)
}

/// Measures how much of the machine other processes take, which spoils timings.
pub struct Disturbance {
    start: Instant,
    before: f64,
}

impl Disturbance {
    pub fn start() -> Result<Self> {
        Ok(Self { start: Instant::now(), before: Self::seconds_of_others()? })
    }

    /// The cores that they have kept busy since the start.
    pub fn cores(&self) -> Result<f64> {
        // Linux counts in whole ticks, so a few may be rounding.
        const ROUNDING: f64 = 0.03;
        let seconds = Self::seconds_of_others()? - self.before - ROUNDING;
        Ok(seconds.max(0.0) / self.start.elapsed().as_secs_f64())
    }

    fn seconds_of_others() -> Result<f64> {
        let everyone = sum_of_ticks("/proc/stat", 1..4)?; // user, nice, system
        let children = sum_of_ticks("/proc/self/stat", 15..17)?; // cutime, cstime
        Ok(everyone.as_secs_f64() - (children + process_cpu_time()).as_secs_f64())
    }
}

fn sum_of_ticks(path: &str, fields: Range<usize>) -> Result<Duration> {
    let stat = fs::read_to_string(path)?;
    let fields = stat.split_whitespace().take(fields.end).skip(fields.start);
    let hundredths = fields.map(str::parse::<u64>).sum::<Result<u64, _>>()?;
    Ok(Duration::from_millis(10 * hundredths))
}

pub fn resident_bytes() -> Result<f64> {
    status_bytes("VmRSS:")
}

pub fn peak_resident_bytes() -> Result<f64> {
    status_bytes("VmHWM:")
}

fn status_bytes(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.split_whitespace().skip_while(|&word| word != field).nth(1);
    Ok(1024.0 * kibibytes.with_context(|| format!("no {field} in the status"))?.parse::<f64>()?)
}
