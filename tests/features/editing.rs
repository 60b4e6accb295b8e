//! Cloning, changing and inspecting graphs.

use aqlgraph::ErrorKind::{Cycle, ForeignHandle, InvalidArgument};
use aqlgraph::{Grid, NodeKind};

use crate::rig::*;

#[test]
fn a_clone_has_the_same_handles_and_its_own_nodes() {
    once(|rig| {
        let ([out], mut graph) = (rig.cells(), rig.graph());
        let node = graph.kernel(&rig.store, ONE, (1, out.whole()))?;
        let mut clone = graph.clone();
        clone.set_arg::<0, _>(node, 2)?;
        let only_in_clone = clone.empty()?;
        graph.empty()?;
        refused(graph.node(only_in_clone), ForeignHandle, "another graph");
        for (graph, expected) in [(&graph, 1), (&clone, 2)] {
            rig.run(graph)?;
            assert_eq!(value(&out), expected);
        }
        Ok(())
    });
}

#[test]
fn a_removed_node_takes_its_edges_along_and_its_handle_stays_dead() {
    once(|rig| {
        let ([out], mut graph) = (rig.cells(), rig.graph());
        let (first, removed) = (graph.empty()?, graph.fill(&out, 1)?);
        graph.add_edge(first, removed)?;
        assert_eq!(graph.edges().len(), 1);
        graph.remove_node(removed)?;
        // It takes the removed node's slot.
        graph.empty()?;
        assert_eq!((graph.len(), graph.edges().len()), (2, 0));
        refused(graph.remove_node(removed), ForeignHandle, "was removed");
        refused(graph.add_edge(first, removed), ForeignHandle, "was removed");
        refused(graph.instantiate()?.set_enabled(removed, true), ForeignHandle, "not of the graph");
        rig.run(&graph)?;
        assert_eq!(value(&out), 0);
        Ok(())
    });
}

#[test]
fn edges_are_inferred_from_byte_ranges_and_cannot_be_removed() {
    once(|rig| {
        let ([a, b], pair, mut graph) = (rig.cells(), rig.device.zeros::<u32>(2)?, rig.graph());
        let (left, right) = (pair.slice(..1)?, pair.slice(1..)?);
        let (write, beside) = (graph.fill(&left, 1)?, graph.fill(&right, 1)?);
        let (read, read_too) = (graph.copy(&a, &left)?, graph.copy(&b, &left)?);
        let (overwrite, again) = (graph.fill(&left, 2)?, graph.fill(&right, 2)?);
        let has_edge = |from, to| graph.edges().iter().any(|e| (e.from, e.to) == (from, to));
        assert!(has_edge(write, read) && has_edge(read_too, overwrite) && has_edge(beside, again));
        assert!(!has_edge(write, beside) && !has_edge(read, read_too));
        assert!(graph.edges().iter().all(|edge| edge.is_inferred));
        refused(graph.remove_edge(write, read), InvalidArgument, "inferred ones cannot be removed");

        graph.add_edge(read, read_too)?;
        graph.add_edge(read, read_too)?;
        assert_eq!(graph.edges().iter().filter(|edge| !edge.is_inferred).count(), 1);
        graph.remove_edge(read, read_too)?;
        assert!(graph.edges().iter().all(|edge| edge.is_inferred));
        Ok(())
    });
}

#[test]
fn an_edge_against_an_inferred_one_is_a_cycle_until_the_node_is_moved() {
    once(|rig| {
        let ([out], mut graph) = (rig.cells(), rig.graph());
        let (one, two) = (graph.fill(&out, 1)?, graph.fill(&out, 2)?);
        graph.set_name(one, "one")?;
        graph.set_name(two, "two")?;
        refused(graph.add_edge(one, one), Cycle, "`one`");
        graph.add_edge(two, one)?;
        refused(graph.instantiate(), Cycle, "`one`");
        refused(graph.instantiate(), Cycle, "`two`");
        graph.move_before(two, one)?;
        rig.run(&graph)?;
        assert_eq!(value(&out), 1);
        Ok(())
    });
}

#[test]
fn nodes_can_be_listed_named_and_inspected() {
    once(|rig| {
        let ([cell], mut graph, grid) = (rig.cells(), rig.graph(), Grid::items(3, 4));
        let kernel = graph.kernel(&rig.store, grid, (1, cell.whole()))?;
        let (host, child) = (graph.host("report", || {}, ())?, graph.child(&rig.counting(&cell)?)?);
        graph.set_name(child, "inner")?;
        let listed: Vec<_> = graph.nodes().map(|node| (node.name(), node.kind())).collect();
        assert_eq!(
            listed,
            [("store", NodeKind::Kernel), ("report", NodeKind::Host), ("inner", NodeKind::Child)]
        );
        assert_eq!((graph.find("report"), graph.find("child")), (Some(host.id()), None));
        let (kernel, child) = (graph.node(kernel)?, graph.node(child)?);
        assert_eq!((kernel.grid(), child.grid(), child.bodies()[0].len()), (Some(grid), None, 1));
        assert_eq!((kernel.edges_out(), kernel.edges_out().len()), (child.edges_in(), 1));
        refused(graph.set_cost(host, f64::NAN), InvalidArgument, "`report`");
        Ok(())
    });
}
