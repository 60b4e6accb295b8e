//! Times engines while several threads launch at once, each a graph of its own.

use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use anyhow::Result;
use aqlgraph::Device;

use crate::engines;
use crate::race::{Job, Timing, mean, median, quantile};
use crate::shape::Shape;
use crate::work::{Body, Work};

const THREADS: usize = 4;
/// Several of the system's time slices.
const TURN: Duration = Duration::from_millis(40);
/// For the pools of the last turn to fall asleep.
const REST: Duration = Duration::from_millis(3);

/// One thread's part of one turn.
struct Stint {
    start: Instant,
    end: Instant,
    latencies: Vec<f64>,
}

/// A contender's name and settings, and its stint in each round.
type Log = (&'static str, String, Vec<Stint>);

fn take_part(device: &Device, work: Work, rounds: usize, barrier: &Barrier) -> Result<Vec<Log>> {
    let work = Arc::new(work);
    let mut contenders = engines::all_on(device, &work)?;
    let mut logs: Vec<Log> =
        contenders.iter().map(|c| (c.name, c.settings.clone(), vec![])).collect();
    let mut outcome = Ok(());
    // The first round warms up.
    for round in 0..=rounds {
        for (contender, log) in contenders.iter_mut().zip(&mut logs) {
            barrier.wait();
            std::thread::sleep(REST);
            barrier.wait();
            let (start, mut latencies) = (Instant::now(), Vec::with_capacity(1 << 14));
            contender.engine.enter(&mut |launch| {
                let mut last = Instant::now();
                while latencies.is_empty() || last - start < TURN {
                    Job::<()>::next_launch(&*work);
                    launch();
                    let before = std::mem::replace(&mut last, Instant::now());
                    latencies.push((last - before).as_secs_f64());
                }
            });
            log.2.extend((round > 0).then(|| Stint { start, end: Instant::now(), latencies }));
            // Kept for later, since the other threads need this one at the barrier.
            outcome = outcome.and(work.check(&mut ()));
        }
    }
    outcome.map(|()| logs)
}

/// The median is of each round's time over all its launches.
pub fn race<const N: usize>(
    names: [&str; N],
    (shape, body): (Shape, Body),
    rounds: usize,
) -> Result<[Timing; N]> {
    let (device, barrier) = (Device::cpu()?, Barrier::new(THREADS));
    let threads = std::thread::scope(|scope| {
        let spawn = |work| scope.spawn(|| take_part(&device, work, rounds, &barrier));
        let works: [Work; THREADS] = std::array::from_fn(|_| Work::new(shape.dag(), body));
        works.map(spawn).map(|thread| thread.join().expect("no engine panics"))
    });
    let threads = threads.into_iter().collect::<Result<Vec<_>>>()?;
    let timing = |nth: usize| {
        let stints = |round: usize| threads.iter().map(move |logs| &logs[nth].2[round]);
        let per_launch = |round| {
            let start = stints(round).map(|stint| stint.start).min().expect("there are threads");
            let end = stints(round).map(|stint| stint.end).max().expect("there are threads");
            let launches: usize = stints(round).map(|stint| stint.latencies.len()).sum();
            (end - start).as_secs_f64() / launches as f64
        };
        let latencies = (0..rounds).flat_map(stints).flat_map(|stint| &stint.latencies);
        Timing {
            settings: threads[0][nth].1.clone(),
            median: median((0..rounds).map(per_launch)),
            mean: mean((0..rounds).map(per_launch)),
            p99: quantile(latencies.copied(), 0.99),
        }
    };
    Ok(names.map(|name| {
        let of_engine = (0..threads[0].len()).filter(|&nth| threads[0][nth].0 == name);
        let best = of_engine.map(timing).min_by(|a, b| a.median.total_cmp(&b.median));
        best.expect("every named engine has a contender")
    }))
}
