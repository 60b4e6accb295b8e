//! Updating, inspecting and profiling an exec of N nodes, and having N execs.

use std::io::sink;
use std::time::Duration;

use aqlgraph::{Exec, Graph, KernelNode, Lanes, NodeId, Result};

use crate::{Add, Case, ONE, Rig, time};

/// Calls `update` for each node of an exec that has run, and runs it again.
fn update<N: Copy, T>(
    rig: &Rig,
    (graph, nodes): (Graph, Vec<N>),
    mut update: impl FnMut(&mut Exec, N, usize) -> Result<T>,
) -> Result<Duration> {
    let mut exec = graph.instantiate()?;
    rig.stream.run(&exec)?;
    time(|| {
        rig.each(|nth| update(&mut exec, nodes[nth], nth))?;
        rig.stream.run(&exec)
    })
}

fn graph_of<N: Into<NodeId>>(
    rig: &Rig,
    mut add: impl FnMut(&mut Graph, usize) -> Result<N>,
) -> Result<(Graph, Vec<NodeId>)> {
    let mut graph = rig.graph();
    rig.many(|nth| add(&mut graph, nth).map(N::into)).map(|nodes| (graph, nodes))
}

fn adding(rig: &Rig, amount: u32, nth: usize) -> Result<Graph> {
    let mut graph = rig.graph();
    graph.kernel(&rig.add, ONE, (amount, rig.cell(nth).whole())).map(|_| graph)
}

pub const CASES: &[Case] = &[
    ("instantiate_with, plan and to_dot", |rig| {
        let graph = rig.adders()?.0;
        time(|| {
            graph.instantiate_with(Lanes::AtMost(4)).and_then(|it| Ok((it.plan()?, it.to_dot()?)))
        })
    }),
    ("set_arg, set_grid and set_enabled", |rig| {
        let took = update(rig, rig.adders()?, |exec, node: KernelNode<Add>, _| {
            exec.set_enabled(node, false)?;
            exec.set_arg::<0, _>(node, 2)?;
            exec.set_grid(node, ONE)?;
            exec.set_enabled(node, true)
        })?;
        rig.check(3).map(|()| took)
    }),
    ("set_args and set_kernel, to other slices", |rig| {
        let took = update(rig, rig.adders()?, |exec, node, nth| {
            exec.set_args(node, (2, rig.cell(0).whole()))?;
            exec.set_grid_and_args(node, ONE, (2, rig.cell(1).whole()))?;
            exec.set_kernel(node, &rig.add, ONE, (2, rig.cell(rig.size - 1 - nth).whole()))
        })?;
        rig.check(3).map(|()| took)
    }),
    ("set_fill, to one slice", |rig| {
        let fills = graph_of(rig, |graph, nth| graph.fill(&rig.cell(nth), 1))?;
        update(rig, fills, |exec, node, _| exec.set_fill(node, &rig.cell(0), 2))
    }),
    ("set_copy", |rig| {
        let (old, new) = (rig.device.zeros(1)?, rig.device.zeros(1)?);
        let copies = graph_of(rig, |graph, nth| graph.copy(&rig.cell(nth), &old))?;
        update(rig, copies, |exec, node, nth| exec.set_copy(node, &rig.cell(nth), &new))
    }),
    ("set_function", |rig| {
        let tasks = graph_of(rig, |graph, _| graph.task("task", || (), ()))?;
        update(rig, tasks, |exec, node, _| exec.set_function(node, || (), ()))
    }),
    ("set_child", |rig| {
        let children = graph_of(rig, |graph, nth| graph.child(&adding(rig, 1, nth)?))?;
        let took =
            update(rig, children, |exec, node, nth| exec.set_child(node, &adding(rig, 2, nth)?))?;
        rig.check(3).map(|()| took)
    }),
    ("update", |rig| {
        let (mut exec, (mut graph, nodes)) = (rig.adders()?.0.instantiate()?, rig.adders()?);
        rig.each(|nth| graph.set_arg::<0, _>(nodes[nth], 2))?;
        let took = time(|| exec.update(&graph).and_then(|()| rig.stream.run(&exec)))?;
        rig.check(2).map(|()| took)
    }),
    ("N updates and launches of one node", |rig| {
        let mut graph = rig.graph();
        let node = graph.kernel(&rig.add, ONE, (1, rig.cell(0).whole()))?;
        let mut exec = graph.instantiate()?;
        let took = rig.time_each(|nth| {
            exec.set_args(node, (1, rig.cell(nth).whole())).and_then(|()| rig.stream.run(&exec))
        })?;
        rig.check(1).map(|()| took)
    }),
    ("N execs on slices of one buffer, run and dropped", |rig| {
        let took = time(|| {
            let execs = rig.many(|nth| adding(rig, 1, nth)?.instantiate())?;
            rig.each(|nth| rig.stream.run(&execs[nth]))
        })?;
        rig.check(1).map(|()| took)
    }),
    ("profile, write_csv and write_trace", |rig| {
        let exec = rig.adders()?.0.instantiate()?;
        time(|| {
            let profile = rig.stream.profile(&exec)?;
            assert_eq!(
                profile.records().filter(|record| record.node().is_some()).count(),
                rig.size
            );
            profile.write_csv(sink()).and_then(|()| profile.write_trace(sink())).unwrap();
            Ok(())
        })
    }),
    ("N launches under both profilers, with reads", |rig| {
        let exec = adding(rig, 1, 0)?.instantiate()?;
        time(|| {
            let lossy = rig.device.attach_profiler(rig.size)?;
            let lossless = rig.device.attach_lossless_profiler(|_| ())?;
            rig.each(|_| rig.stream.run(&exec).and_then(|()| lossy.read(Duration::ZERO)))?;
            lossless.detach().and_then(|()| lossy.detach())
        })
    }),
];
