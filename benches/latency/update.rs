//! Instantiating an exec, and changing one.

use std::cell::RefCell;

use aqlgraph::Result;
use criterion::{BatchSize, Criterion, SamplingMode};

use crate::chain::Chain;
use crate::launch::time_submission;

pub fn one_argument(criterion: &mut Criterion) -> Result<()> {
    let (chain, mut group) = (Chain::new()?, criterion.benchmark_group("update one node"));
    let Chain { stream, total, .. } = &chain;
    for nodes in [32, 10_000] {
        let (graph, node) = chain.graph(nodes, 1)?;
        let (mut exec, mut amount) = (chain.instantiate(&graph)?, 1);
        group.bench_function(format!("plain launch/{nodes}"), |b| {
            time_submission(b, stream, || _ = stream.launch(&exec).unwrap());
        });
        group.bench_function(format!("set_args and launch/{nodes}"), |b| {
            time_submission(b, stream, || {
                amount = amount % 1000 + 1;
                exec.set_args(node, (amount, total.whole())).unwrap();
                stream.launch(&exec).unwrap();
            });
        });
        group.bench_function(format!("plain run/{nodes}"), |b| {
            b.iter(|| stream.run(&exec).unwrap())
        });
        group.bench_function(format!("set_args and run/{nodes}"), |b| {
            b.iter(|| {
                amount = amount % 1000 + 1;
                exec.set_args(node, (amount, total.whole())).unwrap();
                stream.run(&exec).unwrap();
            });
        });
        chain.check(&exec, nodes - 1 + amount)?;
    }
    Ok(())
}

/// Criterion times the rounds of a host that never waits. If it selects this benchmark, a million
/// more follow, with memory printed along the way.
pub fn memory_over_a_million_rounds(criterion: &mut Criterion) -> Result<()> {
    let chain = Chain::new()?;
    let (graph, node) = chain.graph(32, 1)?;
    let (mut exec, mut amount) = (chain.instantiate(&graph)?, 1);
    let mut round = || {
        amount = amount % 1000 + 1;
        exec.set_args(node, (amount, chain.total.whole())).unwrap();
        chain.stream.launch(&exec).unwrap();
    };
    let mut selected = false;
    criterion.bench_function("update memory/32", |b| {
        selected = true;
        b.iter(&mut round);
    });
    if selected {
        for done in (0..=1_000_000).step_by(250_000) {
            if done > 0 {
                (0..250_000).for_each(|_| round());
            }
            let resident = memory_stats::memory_stats().expect("the system reports memory use");
            println!(
                "after {done:7} more rounds: {} KiB resident, {} bytes of kernargs",
                resident.physical_mem / 1024,
                chain.device.stats()?.kernarg_bytes,
            );
        }
    }
    chain.check(&exec, 31 + amount)
}

pub fn whole_graph(criterion: &mut Criterion) -> Result<()> {
    let (chain, mut group) = (Chain::new()?, criterion.benchmark_group("whole graph"));
    group.sampling_mode(SamplingMode::Flat);
    for nodes in [1024, 8192, 65_536] {
        let (first, _) = chain.graph(nodes, 1)?;
        group.bench_function(format!("instantiate/{nodes}"), |b| {
            b.iter_batched(|| (), |()| first.instantiate().unwrap(), BatchSize::PerIteration);
        });
        for (name, amount) in [("unchanged", 1), ("all changed", 2)] {
            // Even the unchanged graph is built anew, as a user's would be, so it shares no node.
            let (second, _) = chain.graph(nodes, amount)?;
            let mut graphs = [(&first, 1), (&second, amount)];
            let exec = RefCell::new(chain.instantiate(&first)?);
            group.bench_function(format!("update, {name}/{nodes}"), |b| {
                // A launch between updates, off the clock, keeps them from merging into one.
                let run = || chain.stream.run(&exec.borrow()).unwrap();
                let update = |()| {
                    graphs.reverse();
                    exec.borrow_mut().update(graphs[0].0).unwrap();
                };
                b.iter_batched(run, update, BatchSize::PerIteration);
            });
            chain.check(&exec.borrow(), nodes * graphs[0].1)?;
        }
    }
    Ok(())
}
