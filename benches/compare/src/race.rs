//! Times several engines on one job. They take short turns, since the clock speed drifts.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::engines::{Contender, Engine};
use crate::machine;

/// Quicker launches are timed in batches of this length, or reading the clock would count.
const SHORTEST_SAMPLE: f64 = 5e-6;
/// Untimed launches open each turn for this long, to wake the engine's threads and fill caches.
const RUN_UP: Duration = Duration::from_micros(500);
/// A peer's second-best settings stay in the race unless they are this many times slower.
const CLOSE_ENOUGH: f64 = 1.25;

/// What the engines run, as far as the harness must steer and check it.
pub trait Job<E: ?Sized>: Sync {
    /// Wipes the results of earlier turns. The next launch follows number `first_launch`.
    fn reset(&self, _first_launch: u64) {}
    fn next_launch(&self) {}
    /// Checks what the latest launch left.
    fn check(&self, engine: &mut E) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Schedule {
    /// Untimed launches before an engine's first turn, if it tunes itself.
    pub warm_up: usize,
    /// Short rounds that choose each peer's settings. Their times are not reported.
    pub heats: usize,
    pub rounds: usize,
    /// Samples in one turn: as many as fit in `turn`, but at least `fewest_samples`.
    pub turn: Duration,
    pub fewest_samples: usize,
    pub most_samples: usize,
    /// An untimed sleep before each launch.
    pub pause: Duration,
    /// See [`RUN_UP`].
    pub run_up: Duration,
}

impl Schedule {
    pub fn new(quick: bool) -> Self {
        let (heats, rounds, millis, fewest_samples) =
            if quick { (2, 3, 4, 4) } else { (3, 10, 10, 10) };
        let turn = Duration::from_millis(millis);
        Self {
            warm_up: 64,
            heats,
            rounds,
            turn,
            fewest_samples,
            most_samples: 200,
            pause: Duration::ZERO,
            run_up: RUN_UP,
        }
    }
}

/// An engine's seconds a launch, at its best settings.
pub struct Timing {
    pub settings: String,
    pub median: f64,
    pub mean: f64,
    pub p99: f64,
}

struct Runner<E: ?Sized> {
    contender: Contender<E>,
    /// Seconds a launch, in the best heat so far.
    estimate: f64,
    samples: Vec<f64>,
    schedule: Schedule,
}

/// Returns the timing of each engine in `names`.
pub fn race<E: Engine + ?Sized, const N: usize>(
    names: [&str; N],
    contenders: Vec<Contender<E>>,
    job: &impl Job<E>,
    schedule: Schedule,
) -> Result<[Timing; N]> {
    let mut runners = Vec::new();
    for mut contender in contenders {
        let launches = if contender.tunes_itself { schedule.warm_up } else { 1 };
        let estimate = median(paced_turn(&mut contender, job, 0, [launches, 1], schedule)?);
        runners.push(Runner { contender, estimate, samples: Vec::new(), schedule });
    }
    // All engines get as many samples, and so meet the same varying costs.
    let fastest = runners.iter().map(|runner| runner.estimate).fold(f64::MAX, f64::min);
    let fitting = (schedule.turn.as_secs_f64() / (fastest + schedule.pause.as_secs_f64())) as usize;
    let samples = fitting.clamp(schedule.fewest_samples, schedule.most_samples);

    for heat in 0..schedule.heats {
        for runner in &mut runners {
            let times = runner.take_turn(job, heat * samples, samples.div_ceil(4))?;
            runner.estimate = runner.estimate.min(median(times));
        }
    }
    drop_slow_settings(&mut runners);
    for round in 0..schedule.rounds {
        runners.rotate_left(1);
        for runner in &mut runners {
            let times = runner.take_turn(job, round * samples, samples)?;
            runner.samples.extend(times);
        }
    }
    Ok(names.map(|name| {
        let of_engine = runners.iter().filter(|runner| runner.contender.name == name);
        let best = of_engine.map(Runner::timing).min_by(|a, b| a.median.total_cmp(&b.median));
        best.expect("every named engine has a contender")
    }))
}

fn drop_slow_settings<E: ?Sized>(runners: &mut Vec<Runner<E>>) {
    runners.sort_by(|a, b| a.estimate.total_cmp(&b.estimate));
    let mut kept: Vec<(&str, f64)> = Vec::new();
    runners.retain(|Runner { contender, estimate, .. }| {
        let faster: Vec<_> = kept.iter().filter(|(name, _)| *name == contender.name).collect();
        let keep = match faster[..] {
            [] => true,
            [(_, best)] => *estimate < CLOSE_ENOUGH * best,
            _ => false,
        };
        kept.extend(keep.then_some((contender.name, *estimate)));
        keep
    });
}

impl<E: Engine + ?Sized> Runner<E> {
    fn take_turn(&mut self, job: &impl Job<E>, first: usize, samples: usize) -> Result<Vec<f64>> {
        let batch = (SHORTEST_SAMPLE / self.estimate).ceil() as usize;
        let batch = if self.schedule.pause.is_zero() { batch } else { 1 };
        paced_turn(&mut self.contender, job, first as u64, [samples, batch], self.schedule)
    }

    fn timing(&self) -> Timing {
        Timing {
            settings: self.contender.settings.clone(),
            median: median(self.samples.iter().copied()),
            mean: mean(self.samples.iter().copied()),
            p99: quantile(self.samples.iter().copied(), 0.99),
        }
    }
}

/// Returns the seconds a launch of each of `samples` batches, after checking the last launch.
pub fn take_turn<E: Engine + ?Sized>(
    contender: &mut Contender<E>,
    job: &impl Job<E>,
    first_launch: u64,
    samples: usize,
    batch: usize,
) -> Result<Vec<f64>> {
    paced_turn(contender, job, first_launch, [samples, batch], Schedule::new(false))
}

fn paced_turn<E: Engine + ?Sized>(
    contender: &mut Contender<E>,
    job: &impl Job<E>,
    first_launch: u64,
    [samples, batch]: [usize; 2],
    Schedule { pause, run_up, .. }: Schedule,
) -> Result<Vec<f64>> {
    wait_for_sleeping_pools()?;
    let mut times = Vec::with_capacity(samples);
    contender.engine.enter(&mut |launch| {
        let start = Instant::now();
        while start.elapsed() < run_up {
            job.next_launch();
            launch();
        }
        job.reset(first_launch);
        for _ in 0..samples {
            if !pause.is_zero() {
                std::thread::sleep(pause);
            }
            let start = Instant::now();
            for _ in 0..batch {
                job.next_launch();
                launch();
            }
            times.push(start.elapsed().as_secs_f64() / batch as f64);
        }
    });
    let Contender { name, settings, engine, .. } = contender;
    ensure!(!machine::thread_is_pinned(), "{name} {settings} left the main thread pinned");
    job.check(engine).with_context(|| format!("{name} {settings} gave a wrong result"))?;
    Ok(times)
}

/// Pools spin for a while after their last task, which would take a core from the next engine.
fn wait_for_sleeping_pools() -> Result<()> {
    let start = Instant::now();
    while machine::another_thread_is_awake()? {
        ensure!(start.elapsed() < Duration::from_secs(30), "an idle engine keeps spinning");
        std::thread::sleep(Duration::from_micros(200));
    }
    Ok(())
}

pub fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    values.sum::<f64>() / count as f64
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}
