//! Tasks, host nodes, fills and child graphs.

use aqlgraph::ErrorKind::InvalidArgument;
use aqlgraph::aql::{PacketType, Scope};

use crate::rig::*;

#[test]
fn a_host_node_sees_what_the_kernel_before_it_wrote() {
    both_ways(|rig| {
        let (cell, log, mut graph) = (rig.device.host_zeros(1)?, Log::default(), rig.graph());
        let (store, seen) = (graph.kernel(&rig.store, ONE, (0, cell.whole()))?, log.clone());
        graph.host("read", move |cell: &[u32]| seen.push(cell[0]), (&cell,))?;
        let mut exec = graph.instantiate()?;
        for step in 0..200 {
            exec.set_arg::<0, _>(store, step)?;
            rig.stream.launch(&exec)?;
        }
        rig.stream.synchronize()?;
        assert!(log.entries().into_iter().eq(0..200));
        Ok(())
    });
}

/// A CPU's caches are coherent, so only the header can show a missing fence.
#[test]
fn the_packet_before_a_host_node_releases_to_the_system() {
    once_with(aqlgraph::Config::new().indirect(false), |rig| {
        let ([cell], mut graph) = (rig.cells(), rig.graph());
        graph.kernel(&rig.store, ONE, (1, cell.whole()))?;
        graph.host("read", |_: &[u32]| {}, (&cell,))?;
        let plan = graph.instantiate()?.plan()?;
        let [kernel, end_of_segment, _end_of_launch] = plan.lanes()[0].packets() else {
            panic!("{plan:?}")
        };
        assert_eq!(kernel.header().packet_type()?, PacketType::KernelDispatch);
        assert!(end_of_segment.header().barrier());
        assert_eq!(end_of_segment.header().release()?, Scope::System);
        Ok(())
    });
}

#[test]
fn an_unaligned_fill_owns_three_packets_and_spares_its_neighbours() {
    both_ways(|rig| {
        let (bytes, other, mut graph) =
            (rig.device.zeros(1024)?, rig.device.zeros(999)?, rig.graph());
        graph.fill(&bytes.slice(3..1021)?, 0xabu8)?;
        let exec = graph.instantiate()?;
        let plan = exec.plan()?;
        assert_eq!(plan.packet_count() - plan.barrier_count(), 3);
        // Arguments that were borrowed from the stream would be overwritten by these.
        (0..3000).try_for_each(|n| rig.stream.fill(&other.slice(1..)?, n as u8))?;
        rig.stream.run(&exec)?;
        assert_eq!(bytes.to_vec()?, [&[0; 3][..], &[0xab; 1018], &[0; 3]].concat());
        Ok(())
    });
}

#[test]
fn a_child_is_a_copy_and_is_ordered_as_a_whole() {
    both_ways(|rig| {
        let (log, mut child, mut graph) = (Log::default(), rig.graph(), rig.graph());
        child.task("slow", log.slow_writer(2), ())?;
        child.task("fast", log.writer(2), ())?;
        let last = graph.task("last", log.writer(3), ())?;
        let middle = graph.child(&child)?;
        let first = graph.task("first", log.slow_writer(1), ())?;
        graph.add_edge(first, middle)?;
        graph.add_edge(middle, last)?;
        child.task("added later", log.writer(9), ())?;
        rig.stream.run(&graph.instantiate_with(4)?)?;
        assert_eq!(log.entries(), [1, 2, 2, 3]);
        Ok(())
    });
}

#[test]
fn order_holds_through_an_empty_child() {
    both_ways(|rig| {
        let (log, mut graph) = (Log::default(), rig.graph());
        let last = graph.task("last", log.writer(2), ())?;
        let (middle, first) =
            (graph.child(&rig.graph())?, graph.task("first", log.slow_writer(1), ())?);
        graph.add_edge(first, middle)?;
        graph.add_edge(middle, last)?;
        rig.stream.run(&graph.instantiate_with(2)?)?;
        assert_eq!(log.entries(), [1, 2]);
        Ok(())
    });
}

#[test]
fn a_child_used_twice_runs_twice_but_its_handles_are_ambiguous() {
    both_ways(|rig| {
        let ([cell], mut graph) = (rig.cells(), rig.graph());
        let child = rig.counting(&cell)?;
        graph.child(&child)?;
        graph.child(&child)?;
        let mut exec = graph.instantiate()?;
        let node = child.find("count").unwrap();
        refused(exec.set_enabled(node, false), InvalidArgument, "more than once");
        rig.stream.run(&exec)?;
        assert_eq!(value(&cell), 2);
        Ok(())
    });
}
