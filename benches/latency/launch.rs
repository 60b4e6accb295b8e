//! Launching.

use std::time::{Duration, Instant};

use aqlgraph::{Grid, Result, Stream};
use criterion::{Bencher, Criterion};

use crate::chain::Chain;

/// Times only `submit`. The stream is emptied between bursts, off the clock, or its limit on
/// unretired launches would turn this into a measure of the kernels.
pub fn time_submission(bencher: &mut Bencher, stream: &Stream, mut submit: impl FnMut()) {
    const BURST: u64 = 64;
    bencher.iter_custom(|rounds| {
        let mut total = Duration::ZERO;
        for done in (0..rounds).step_by(BURST as usize) {
            let start = Instant::now();
            (0..BURST.min(rounds - done)).for_each(|_| submit());
            total += start.elapsed();
            stream.synchronize().unwrap();
        }
        total
    });
}

pub fn to_completion(criterion: &mut Criterion) -> Result<()> {
    let (chain, mut group) = (Chain::new()?, criterion.benchmark_group("launch to completion"));
    for nodes in [1, 10, 1000] {
        let exec = chain.instantiate(&chain.graph(nodes, 1)?.0)?;
        group.bench_function(format!("run/{nodes}"), |b| {
            b.iter(|| chain.stream.run(&exec).unwrap());
        });
        group.bench_function(format!("launch and wait/{nodes}"), |b| {
            b.iter(|| chain.stream.launch(&exec).unwrap().wait().unwrap());
        });
        chain.check(&exec, nodes)?;
    }
    Ok(())
}

pub fn alone(criterion: &mut Criterion) -> Result<()> {
    let (chain, mut group) = (Chain::new()?, criterion.benchmark_group("launch alone"));
    for nodes in [10, 1000] {
        let exec = chain.instantiate(&chain.graph(nodes, 1)?.0)?;
        group.bench_function(nodes.to_string(), |b| {
            time_submission(b, &chain.stream, || _ = chain.stream.launch(&exec).unwrap());
        });
        chain.check(&exec, nodes)?;
    }
    Ok(())
}

pub fn with_host_access(criterion: &mut Criterion) -> Result<()> {
    let (chain, mut group) = (Chain::new()?, criterion.benchmark_group("host access, 10 nodes"));
    let exec = chain.instantiate(&chain.graph(10, 1)?.0)?;
    group.bench_function("run", |b| b.iter(|| chain.stream.run(&exec).unwrap()));
    group.bench_function("write, run, read", |b| {
        b.iter(|| {
            chain.total.write(&[5]).unwrap();
            chain.stream.run(&exec).unwrap();
            assert_eq!(chain.total.with(|total| total[0]).unwrap(), 15);
        });
    });
    Ok(())
}

pub fn captured_or_one_by_one(criterion: &mut Criterion) -> Result<()> {
    let (chain, mut group) = (Chain::new()?, criterion.benchmark_group("100 kernels"));
    let Chain { stream, add, total, .. } = &chain;
    let submit =
        || (0..100).try_for_each(|_| stream.kernel(add, Grid::single(), (1, total.whole())));
    stream.begin_capture()?;
    submit()?;
    let exec = chain.instantiate(&stream.end_capture()?)?;
    group.bench_function("captured", |b| b.iter(|| stream.run(&exec).unwrap()));
    group.bench_function("one by one", |b| {
        b.iter(|| submit().and_then(|()| stream.synchronize()).unwrap());
    });
    chain.check(&exec, 100)
}
