//! The stated limits: input at one works, and input past it is refused at once.

use aqlgraph::ErrorKind::{LimitExceeded, OutOfMemory};
use aqlgraph::limits::*;
use aqlgraph::{Config, Grid, Result, Value, Workgroup};

use crate::common::Gate;
use crate::rig::*;

#[test]
fn nodes_are_counted_with_those_of_children() {
    once(|rig| {
        // Children share their nodes until instantiation, so doubling is cheap.
        let mut graph = rig.graph();
        for _ in 1..MAX_NODES.ilog2() {
            let half = std::mem::replace(&mut graph, rig.graph());
            graph.child(&half).and(graph.child(&half))?;
        }
        let last = graph.empty().and(graph.empty())?;
        refused(graph.empty(), LimitExceeded, "at most 16777216 nodes");
        graph.remove_node(last)?;
        graph.empty().map(drop)
    });
}

#[test]
fn graphs_nest_to_the_limit() {
    both_ways(|rig| {
        let ([cell], yes) = (rig.cells(), rig.device.upload(&[1])?);
        let mut graph = rig.counting(&cell)?;
        for level in 0..MAX_NESTING {
            let inner = std::mem::replace(&mut graph, rig.graph());
            if level % 2 == 0 { graph.child(&inner) } else { graph.if_then(&yes, &inner) }?;
        }
        refused(rig.graph().child(&graph), LimitExceeded, "at most 64 deep");
        rig.run(&graph)?;
        assert_eq!(value(&cell), 1);
        Ok(())
    });
}

#[test]
fn grids_are_bounded() {
    once(|rig| {
        let nothing = rig.device.kernel("nothing", |_: &Workgroup| {})?;
        let add = |grid| rig.graph().kernel(&nothing, grid, ());
        add(Grid::items(MAX_GRID_ITEMS, MAX_WORKGROUP_ITEMS))?;
        refused(add(Grid::items(1, MAX_WORKGROUP_ITEMS + 1)), LimitExceeded, "more than 65535");
        for grid in [
            Grid::items(MAX_GRID_ITEMS + 1, 256),
            Grid::groups(usize::MAX, 256),
            Grid::groups_3d([1 << 22; 3], [1; 3]),
        ] {
            let limit = if usize::BITS > 32 { "4294967295" } else { "4294967294" };
            refused(add(grid), LimitExceeded, &format!("more than {limit}"));
        }
        Ok(())
    });
}

#[test]
fn arguments_are_bounded() {
    type Block = Value<[u8; MAX_ARGUMENT_BYTES]>;
    once(|rig| {
        let (log, block) = (Log::default(), [1; MAX_ARGUMENT_BYTES]);
        let (seen, mut graph) = (log.clone(), rig.graph());
        graph.task(
            "fits",
            move |b: Block| seen.push(b.iter().map(|&n| u32::from(n)).sum()),
            (block,),
        )?;
        refused(
            graph.task("over", |_: Block, _: u8| {}, (block, 1)),
            LimitExceeded,
            "at most 4096",
        );
        let wide = rig.device.zeros(1)?;
        refused(graph.fill(&wide, [0u8; MAX_ARGUMENT_BYTES + 1]), LimitExceeded, "at most 4096");
        rig.run(&graph)?;
        assert_eq!(log.entries(), [4096]);
        Ok(())
    });
}

#[test]
fn streams_are_bounded_and_a_dropped_one_makes_room() {
    once_with(Config::new().workers(1).max_batch_size(1), |Rig { device, .. }| {
        let mut streams = (1..MAX_STREAMS).map(|_| device.stream()).collect::<Result<Vec<_>>>()?;
        refused(device.stream(), LimitExceeded, "at most 16384 streams");
        streams.pop();
        device.stream().map(drop)
    });
}

#[test]
fn host_functions_past_the_thread_limit_wait_their_turn() {
    once_with(Config::new().max_batch_size(1), |rig| {
        let (gate, count) = (Gate::new(), MAX_HOST_THREADS + 5);
        for _ in 0..count {
            let gate = gate.clone();
            rig.device.stream()?.host("blocked", move || gate.wait(), ())?;
        }
        gate.await_arrivals(MAX_HOST_THREADS);
        assert_eq!((rig.device.stats()?.host_threads, gate.arrivals()), (256, 256));
        gate.open();
        gate.await_arrivals(count);
        Ok(())
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_buffer_that_cannot_exist_is_an_error() {
    once(|Rig { device, .. }| {
        for len in [usize::MAX, isize::MAX as usize / 8, 1 << 57] {
            refused(device.zeros::<u64>(len), OutOfMemory, "cannot allocate");
            refused(device.host_zeros::<u64>(len), OutOfMemory, "cannot allocate");
        }
        Ok(())
    });
}
