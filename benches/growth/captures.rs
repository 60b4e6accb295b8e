//! Captures of N calls, forks or joins.

use std::time::Duration;

use aqlgraph::{Event, Result, Stream};

use crate::{Case, ONE, Rig, time};

/// Captures `calls` N times, each with another stream and an event. Each must add 1 to its cell.
fn capture(
    rig: &Rig,
    calls: impl Fn(&Stream, &Event, &dyn Fn(&Stream) -> Result<()>) -> Result<()>,
) -> Result<Duration> {
    let (streams, event) = (rig.many(|_| rig.device.stream())?, rig.device.event()?);
    let mut graph = rig.graph();
    let took = time(|| {
        rig.stream.begin_capture()?;
        rig.stream.record_event(&event)?;
        rig.each(|nth| streams[nth].wait_event(&event))?;
        rig.each(|nth| {
            calls(&streams[nth], &event, &|on| on.kernel(&rig.add, ONE, (1, rig.cell(nth).whole())))
        })?;
        rig.stream.fill(&rig.device.zeros(1)?, 0)?;
        rig.stream.end_capture().map(|captured| graph = captured)
    })?;
    rig.stream.run(&graph.instantiate()?)?;
    rig.check(1).map(|()| took)
}

fn order(first: &Stream, event: &Event, then: &Stream) -> Result<()> {
    first.record_event(event).and_then(|()| then.wait_event(event))
}

pub const CASES: &[Case] = &[
    ("a chain, with captured_nodes", |rig| {
        capture(rig, |_, _, add| add(&rig.stream).and(rig.stream.captured_nodes().map(drop)))
    }),
    ("N forks, all joined at the end", |rig| {
        capture(rig, |side, event, add| add(side).and_then(|()| order(side, event, &rig.stream)))
    }),
    ("N joins, with a record after each", |rig| {
        capture(rig, |side, event, add| {
            add(side).and_then(|()| order(side, event, &rig.stream))?;
            rig.stream.record_event(event)
        })
    }),
    ("N forks, each joined before the next", |rig| {
        capture(rig, |side, event, add| {
            order(&rig.stream, event, side).and_then(|()| add(side))?;
            order(side, event, &rig.stream)?;
            rig.stream.task("join", || (), ())
        })
    }),
    ("begin_capture_into a graph of N nodes", |rig| {
        let (graph, nodes) = rig.adders()?;
        let after: Vec<_> = nodes.iter().map(|node| node.id()).collect();
        time(|| {
            rig.stream.begin_capture_into(&graph, &after)?;
            rig.stream.fill(&rig.cells, 0).and_then(|()| rig.stream.end_capture())
        })
    }),
    ("N captures", |rig| rig.time_each(|nth| rig.stream.capture(|it| it.fill(&rig.cell(nth), 1)))),
];
