//! Building, editing and inspecting a graph of N nodes.

use std::time::Duration;

use aqlgraph::{Graph, NodeId, Result};

use crate::{Case, ONE, Rig, time};

/// Adds N nodes through `add`, and instantiates and runs the graph.
fn build<T>(rig: &Rig, mut add: impl FnMut(&mut Graph, usize) -> Result<T>) -> Result<Duration> {
    let mut graph = rig.graph();
    time(|| {
        rig.each(|nth| add(&mut graph, nth))?;
        rig.stream.run(&graph.instantiate()?)
    })
}

/// Calls `edit` for each of N nodes, which one more node leads to.
fn edit<T>(
    rig: &Rig,
    mut edit: impl FnMut(&mut Graph, NodeId, NodeId) -> Result<T>,
) -> Result<Duration> {
    let mut graph = rig.graph();
    let hub = graph.empty()?;
    let nodes = rig.many(|nth| graph.fill(&rig.cell(nth), 1))?;
    rig.each(|nth| graph.add_edge(hub, nodes[nth]))?;
    rig.time_each(|nth| edit(&mut graph, hub, nodes[nth]))
}

fn one_kernel(rig: &Rig, nth: usize) -> Result<Graph> {
    let mut graph = rig.graph();
    graph.kernel(&rig.add, ONE, (1, rig.cell(nth).whole())).map(|_| graph)
}

pub const CASES: &[Case] = &[
    ("kernels side by side", |rig| {
        build(rig, |graph, nth| graph.kernel(&rig.add, ONE, (1, rig.cell(nth).whole())))
    }),
    ("kernels in a chain", |rig| {
        build(rig, |graph, _| graph.kernel(&rig.add, ONE, (1, rig.cell(0).whole())))
    }),
    ("tasks", |rig| build(rig, |graph, _| graph.task("task", || (), ()))),
    ("host nodes side by side", |rig| build(rig, |graph, _| graph.host("host", || (), ()))),
    ("host nodes in a chain", |rig| {
        build(rig, |graph, _| graph.host("host", |_: &mut [u32]| (), (rig.cells.whole(),)))
    }),
    ("fills of slices, then reads of the whole", |rig| {
        build(rig, |graph, nth| match nth < rig.size / 2 {
            true => graph.fill(&rig.cell(2 * nth), 1),
            false => graph.task("read", |_: &[u32]| (), (&rig.cells,)).map(NodeId::from),
        })
    }),
    ("copies", |rig| {
        build(rig, |graph, nth| graph.copy(&rig.cell((nth + 1) % rig.size), &rig.cell(nth)))
    }),
    ("empty nodes and add_edge", |rig| {
        let mut last = None;
        build(rig, |graph, _| {
            let node = graph.empty()?;
            last.replace(node).map_or(Ok(()), |last| graph.add_edge(last, node))
        })
    }),
    ("child graphs", |rig| build(rig, |graph, nth| graph.child(&one_kernel(rig, nth)?))),
    ("if_then, if_else, switch and while_loop", |rig| {
        let zero = rig.device.zeros(1)?;
        build(rig, |graph, nth| {
            let body = &one_kernel(rig, nth)?;
            match nth % 4 {
                0 => graph.if_then(&zero, body),
                1 => graph.if_else(&zero, body, body),
                2 => graph.switch(&zero, &[body, body]),
                _ => graph.while_loop(&zero, body),
            }
        })
    }),
    ("record_event and wait_event", |rig| {
        let events = rig.many(|_| rig.device.event())?;
        build(rig, |graph, nth| {
            let (record, wait) =
                (graph.record_event(&events[nth])?, graph.wait_event(&events[nth])?);
            graph.add_edge(record, wait)
        })
    }),
    ("set_flag and wait_flag", |rig| {
        let flags = rig.many(|_| rig.device.flag())?;
        build(rig, |graph, nth| {
            graph.set_flag(&flags[nth], 1).and_then(|_| graph.wait_flag(&flags[nth], 1))
        })
    }),
    ("scratch", |rig| {
        build(rig, |graph, _| graph.scratch(1).and_then(|it| graph.copy(&rig.cell(0), &it)))
    }),
    ("remove_node", |rig| edit(rig, |graph, _, node| graph.remove_node(node))),
    ("remove_edge", |rig| edit(rig, |graph, hub, node| graph.remove_edge(hub, node))),
    ("move_before", |rig| edit(rig, |graph, hub, node| graph.move_before(node, hub))),
    ("set_cost, set_name and find", |rig| {
        edit(rig, |graph, _, node| {
            let name = node.to_string();
            graph.set_cost(node, 2.0).and_then(|()| graph.set_name(node, &name))?;
            assert_eq!(graph.find(&name), Some(node));
            Ok(())
        })
    }),
    ("set_fill, and the node's edges", |rig| {
        edit(rig, |graph, _, node| {
            graph.set_fill(node, &rig.cell(node.index() - 1), 2)?;
            graph.node(node).map(|node| node.edges_in().len())
        })
    }),
    ("kernel_node, set_args, set_arg, set_grid and set_kernel", |rig| {
        let (mut graph, nodes) = rig.adders()?;
        rig.time_each(|nth| {
            let (node, cell) = (graph.kernel_node(nodes[nth], &rig.add)?, rig.cell(nth));
            graph.set_args(node, (2, cell.whole()))?;
            graph.set_arg::<0, _>(node, 3)?;
            graph.set_grid(node, ONE)?;
            graph.set_kernel(node, &rig.add, ONE, (4, cell.whole()))
        })
    }),
    ("function_node, set_function and set_copy", |rig| {
        let (mut graph, source) = (rig.graph(), rig.device.zeros(1)?);
        let tasks = rig.many(|_| graph.task("task", || (), ()))?;
        let copies = rig.many(|nth| graph.copy(&rig.cell(nth), &source))?;
        rig.time_each(|nth| {
            graph.set_function(graph.function_node::<()>(tasks[nth])?, || (), ())?;
            graph.set_copy(copies[nth], &rig.cell(0), &source)
        })
    }),
    ("len and a node's edges after each add", |rig| {
        let mut graph = rig.graph();
        rig.time_each(|nth| {
            let node = graph.fill(&rig.cell(nth % 7), 1)?;
            let node = graph.node(node)?;
            Ok(graph.len() + node.edges_in().len() + node.edges_out().len())
        })
    }),
    ("clone, nodes, edges and to_dot", |rig| {
        let mut graph = rig.graph();
        rig.each(|nth| graph.fill(&rig.cell(nth % 7), 1))?;
        time(|| Ok((graph.clone(), graph.nodes().count(), graph.edges().len(), graph.to_dot())))
    }),
];
