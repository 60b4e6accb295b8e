//! Whole programs that aqlgraph and rayon both run, with the same kernels.

use anyhow::{Result, ensure};
use rayon::ThreadPool;

use crate::engines::{self, Contender, Engine, OURS, RAYON, Turn};
use crate::machine::Threads;
use crate::race::{Job, Schedule, Timing, race};

/// One engine's copy of a program and its data.
pub trait Workload: Send {
    fn launch(&mut self);
    /// Whether the launches so far have left the right result, which it then spoils or moves on from.
    fn is_right(&mut self) -> Result<bool>;
}

/// A workload, and the pool to launch it from.
pub struct Runner(pub Box<dyn Workload>, pub Option<ThreadPool>);

impl Engine for Runner {
    fn enter(&mut self, turn: Turn) {
        let Self(workload, pool) = self;
        match pool {
            Some(pool) => pool.install(|| turn(&mut || workload.launch())),
            None => turn(&mut || workload.launch()),
        }
    }
}

pub struct Checked;

impl Job<Runner> for Checked {
    fn check(&self, runner: &mut Runner) -> Result<()> {
        ensure!(runner.0.is_right()?, "the result differs from a serial run's");
        Ok(())
    }
}

/// Times ours, and rayon at each of its settings.
pub fn beside_rayon<W: Workload + 'static>(
    ours: impl Workload + 'static,
    on_rayon: impl Fn() -> W,
    schedule: Schedule,
) -> Result<[Timing; 2]> {
    let mut contenders = vec![Contender::new(OURS, "", Box::new(Runner(Box::new(ours), None)))];
    for threads in Threads::choices() {
        let runner = Runner(Box::new(on_rayon()), Some(engines::rayon::pool(threads)?));
        contenders.push(Contender::new(RAYON, threads, Box::new(runner)));
    }
    race([OURS, RAYON], contenders, &Checked, schedule)
}

/// For launches of many milliseconds.
pub fn few_launches(quick: bool) -> Schedule {
    let (heats, rounds) = if quick { (1, 2) } else { (2, 6) };
    Schedule { warm_up: 11, heats, rounds, fewest_samples: 2, ..Schedule::new(quick) }
}

/// Whether `result` is `expected`. It is spoiled, so that the next check needs a new one.
pub fn compare_and_wipe<T: PartialEq + Default + Copy>(result: &mut [T], expected: &[T]) -> bool {
    let is_same = result == expected;
    result.fill(T::default());
    is_same
}
