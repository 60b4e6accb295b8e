//! The bodies that nodes run, and the check of what they leave behind.
//!
//! Every atomic here is relaxed and has no partner: ordering bodies with each other and with the
//! harness is the job of the engine under test.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::race::{Job, median};
use crate::shape::Dag;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Body {
    /// One store
    Trivial,
    /// 1 µs of divisions
    #[value(name = "1us")]
    OneMicro,
    /// 20 µs of divisions
    #[value(name = "20us")]
    TwentyMicros,
    /// 1 µs, but a seeded tenth of the nodes take 50 times as long
    Skewed,
    /// Skewed, with another tenth at every launch
    Varying,
    /// Never timed: succeeds only after all its predecessors, which proves that edges hold.
    #[value(skip)]
    Ordered,
}

const VARYING_PATTERNS: usize = 61;
const WORDS_IN_A_CACHE_LINE: usize = 8;

static DIVISIONS_PER_MICRO: LazyLock<u32> = LazyLock::new(|| {
    const DIVISIONS: u32 = 20_000;
    let samples = (0..101).map(|_| {
        let start = Instant::now();
        black_box(divide(1, DIVISIONS));
        start.elapsed().as_secs_f64() * 1e6
    });
    (f64::from(DIVISIONS) / median(samples)).round() as u32
});

/// A chain of divisions, whose latency does not depend on the code around it.
#[inline(never)]
fn divide(launch: u64, divisions: u32) -> u64 {
    thread_local!(static LAST: Cell<f64> = const { Cell::new(0.0) });
    // Depending on this thread's last result stops the processor from overlapping two bodies,
    // which would let an engine without fences between nodes beat the limit.
    let start = launch as f64 + LAST.get() * 0.0;
    LAST.set((0..divisions).fold(start, |value, _| value / 1.000_001));
    LAST.get().to_bits()
}

/// One shape with one kind of body, shared by all the engines that run it.
pub struct Work {
    pub dag: Dag,
    pub body: Body,
    /// The number of the current launch, on which every result depends.
    pub launch: AtomicU64,
    pub results: Box<[AtomicU64]>,
    /// Words between two nodes' results.
    stride: usize,
    /// Each node's divisions, in one pattern or in several that launches cycle through.
    patterns: Vec<Vec<u32>>,
}

impl Work {
    pub fn new(dag: Dag, body: Body) -> Self {
        let nodes = dag.nodes as usize;
        let mut random = fastrand::Rng::with_seed(1);
        let mut skewed = || {
            let mut costs = vec![*DIVISIONS_PER_MICRO; nodes];
            costs[..(nodes + 5) / 10].fill(50 * *DIVISIONS_PER_MICRO);
            random.shuffle(&mut costs);
            costs
        };
        let patterns = match body {
            Body::Trivial | Body::Ordered => Vec::new(),
            Body::OneMicro => vec![vec![*DIVISIONS_PER_MICRO; nodes]],
            Body::TwentyMicros => vec![vec![20 * *DIVISIONS_PER_MICRO; nodes]],
            Body::Skewed => vec![skewed()],
            Body::Varying => (0..VARYING_PATTERNS).map(|_| skewed()).collect(),
        };
        // Trivial bodies run best on one core, where packed results stay in its first cache.
        // The others run on several, which must not fight over a line.
        let stride = if body == Body::Trivial { 1 } else { WORDS_IN_A_CACHE_LINE };
        let results = (0..nodes * stride).map(|_| AtomicU64::new(0)).collect();
        Self { dag, body, launch: AtomicU64::new(0), results, stride, patterns }
    }

    /// The trivial body.
    #[inline]
    pub fn store(&self, node: u32) {
        self.results[node as usize].store(self.launch.load(Relaxed), Relaxed);
    }

    /// Every other body.
    #[inline(never)]
    pub fn compute(&self, node: u32) {
        let launch = self.launch.load(Relaxed);
        let result = if self.body == Body::Ordered {
            let has_run = |from| self.result(from).load(Relaxed) == launch;
            if self.dag.predecessors(node).all(has_run) { launch } else { 0 }
        } else {
            divide(launch, self.pattern(launch)[node as usize])
        };
        self.result(node).store(result, Relaxed);
    }

    /// The share of a serial run that no schedule on `cores` can avoid.
    pub fn limit_share(&self, cores: usize) -> f64 {
        if self.patterns.is_empty() {
            return 1.0;
        }
        median(self.patterns.iter().map(|costs| {
            let total: f64 = costs.iter().copied().map(f64::from).sum();
            (self.dag.critical_path(costs) as f64 / total).max(1.0 / cores as f64)
        }))
    }

    fn result(&self, node: u32) -> &AtomicU64 {
        &self.results[node as usize * self.stride]
    }

    fn pattern(&self, launch: u64) -> &[u32] {
        &self.patterns[launch as usize % self.patterns.len()]
    }
}

impl<E: ?Sized> Job<E> for Work {
    fn reset(&self, first_launch: u64) {
        self.launch.store(first_launch, Relaxed);
        self.results.iter().for_each(|result| result.store(0, Relaxed));
    }

    #[inline]
    fn next_launch(&self) {
        self.launch.store(self.launch.load(Relaxed) + 1, Relaxed);
    }

    fn check(&self, _: &mut E) -> Result<()> {
        let launch = self.launch.load(Relaxed);
        let mut known = std::collections::HashMap::new();
        for node in 0..self.dag.nodes {
            let expected = if self.patterns.is_empty() {
                launch
            } else {
                let divisions = self.pattern(launch)[node as usize];
                *known.entry(divisions).or_insert_with(|| divide(launch, divisions))
            };
            let found = self.result(node).load(Relaxed);
            ensure!(found == expected, "node {node} left {found:#x}, not {expected:#x}");
        }
        Ok(())
    }
}
