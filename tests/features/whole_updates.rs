//! Updating an exec, or a child of it, from another graph.

use aqlgraph::ErrorKind::{Cycle, ShapeMismatch};
use aqlgraph::{Buffer, Graph, NodeId, Result, raw};

use crate::common::Rng;
use crate::rig::*;

/// Fills named `a`, `b`, ..., with an edge between the first two.
fn fills(rig: &Rig, cells: &[Buffer<u32>], number: u32) -> Result<Graph> {
    let (mut graph, mut ids) = (rig.graph(), Vec::new());
    for (cell, name) in cells.iter().zip('a'..) {
        let id = graph.fill(cell, number)?;
        graph.set_name(id, &name.to_string())?;
        ids.push(id);
    }
    graph.add_edge(ids[0], ids[1]).map(|()| graph)
}

#[test]
fn a_graph_of_the_same_shape_replaces_every_node_and_the_old_handles_stay() {
    both_ways(|rig| {
        let (old, new) = (rig.cells::<3>(), rig.cells::<3>());
        let graph = fills(rig, &old, 1)?;
        let (mut exec, flag) = (graph.instantiate()?, rig.hold()?);
        rig.stream.launch(&exec)?;
        exec.update(&fills(rig, &new, 2)?)?;
        exec.set_fill(graph.find("c").unwrap(), &new[2], 3)?;
        rig.stream.launch(&exec)?;
        flag.set(1)?;
        assert_eq!((old.each_ref().map(value), new.each_ref().map(value)), ([1; 3], [2, 2, 3]));
        Ok(())
    });
}

#[test]
fn another_shape_is_refused_whole_and_the_first_difference_is_named() {
    both_ways(|rig| {
        let cells = rig.cells::<4>();
        let mut exec = fills(rig, &cells[..3], 1)?.instantiate()?;
        let same = fills(rig, &cells[..3], 2)?;
        let [a, b, c] = ["a", "b", "c"].map(|name| same.find(name).unwrap());
        let (mut other_kind, mut more_edges, mut fewer_edges) = (same.clone(), same.clone(), same);
        other_kind.remove_node(c)?;
        other_kind.task("odd", || {}, ())?;
        more_edges.add_edge(b, c)?;
        fewer_edges.remove_edge(a, b)?;
        for (graph, subject, verdict) in [
            (fills(rig, &cells, 2)?, "node `d`", "is new"),
            (fills(rig, &cells[..2], 2)?, "node `c`", "is missing"),
            (other_kind, "node `odd`", "is a task node, where the exec has the fill node `c`"),
            (more_edges, "the edge from `b`", "is new"),
            (fewer_edges, "the edge from `a`", "is missing"),
        ] {
            refused(exec.update(&graph), ShapeMismatch, subject);
            refused(exec.update(&graph), ShapeMismatch, verdict);
        }
        rig.stream.run(&exec)?;
        assert_eq!(cells.each_ref().map(value), [1, 1, 1, 0]);
        Ok(())
    });
}

#[test]
fn buffers_that_would_make_a_cycle_are_refused_at_once() {
    both_ways(|rig| {
        let ([a, b], mut graph) = (rig.cells(), rig.graph());
        let (first, second) = (graph.fill(&a, 1)?, graph.fill(&b, 2)?);
        graph.add_edge(second, first)?;
        let mut exec = graph.instantiate()?;
        graph.set_fill(second, &a, 3)?;
        refused(exec.update(&graph), Cycle, "cycle");
        rig.stream.run(&exec)?;
        assert_eq!((value(&a), value(&b)), (1, 2));
        Ok(())
    });
}

#[test]
fn one_child_can_be_replaced() {
    both_ways(|rig| {
        let (cells, mut graph) = (rig.cells::<4>(), rig.graph());
        graph.child(&fills(rig, &cells[..2], 1)?)?;
        let second = graph.child(&fills(rig, &cells[2..], 1)?)?;
        let mut exec = graph.instantiate()?;
        exec.set_child(second, &fills(rig, &cells[2..], 2)?)?;
        refused(exec.set_child(second, &fills(rig, &cells[1..], 3)?), ShapeMismatch, "`c`");
        rig.stream.run(&exec)?;
        assert_eq!(cells.each_ref().map(value), [1, 1, 2, 2]);
        Ok(())
    });
}

#[test]
fn a_body_of_another_size_is_refused() {
    once(|rig| {
        let [condition, cell] = rig.cells();
        let (mut graph, mut other) = (rig.graph(), rig.graph());
        graph.if_else(&condition, &rig.counting(&cell)?, &rig.graph())?;
        other.if_else(&condition, &rig.graph(), &rig.counting(&cell)?)?;
        refused(graph.instantiate()?.update(&other), ShapeMismatch, "different number of nodes");
        Ok(())
    });
}

/// Node `n` fills `cells[n]` with `base + n` after the nodes `before[n]`, and every third is inside
/// a child. They are added in a random order, but for the sinks, whose order the pairing rests on.
fn shuffled(
    rig: &Rig,
    (before, cells): (&[Vec<usize>], &[Buffer<u32>]),
    base: u32,
    rng: &mut Rng,
) -> Result<(Graph, Vec<NodeId>, Vec<usize>)> {
    let (mut order, sinks): (Vec<usize>, Vec<usize>) =
        (0..cells.len()).partition(|node| before.iter().any(|list| list.contains(node)));
    (1..order.len()).for_each(|end| order.swap(end, rng.below(end + 1)));
    order.extend(sinks);
    let (mut graph, mut ids) = (rig.graph(), vec![None; cells.len()]);
    for &node in &order {
        let mut child = rig.graph();
        let owner = if node % 3 == 0 { &mut child } else { &mut graph };
        let fill = owner.fill(&cells[node], base + node as u32)?;
        ids[node] = Some((if node % 3 == 0 { graph.child(&child)? } else { fill }, fill));
    }
    let (outer, fills): (Vec<_>, _) = ids.into_iter().flatten().unzip();
    for &node in &order {
        before[node].iter().try_for_each(|&from| graph.add_edge(outer[from], outer[node]))?;
    }
    // A query indexes the edges, which must not change their order.
    raw::has_edge(&mut graph, outer[0], outer[1])?;
    Ok((graph, fills, order))
}

#[test]
fn nodes_that_were_added_in_another_order_are_paired_by_their_edges() {
    once(|rig| {
        let (cells, rng) = (rig.cells::<12>(), &mut Rng::new(5));
        for _ in 0..50 {
            let some_before = |node: usize| (0..node.min(3)).map(|_| rng.below(node)).collect();
            let before: Vec<Vec<usize>> = (0..cells.len()).map(some_before).collect();
            let (old, fills, old_order) = shuffled(rig, (&before, &cells), 100, rng)?;
            let (new, _, new_order) = shuffled(rig, (&before, &cells), 200, rng)?;
            let mut exec = old.instantiate()?;

            let listed = |order: Vec<usize>| -> Vec<(usize, bool)> {
                let with_nested = |node| [(node, false), (node, true)].into_iter();
                order
                    .into_iter()
                    .flat_map(|n| with_nested(n).take(1 + usize::from(n % 3 == 0)))
                    .collect()
            };
            let (olds, news) = (listed(old_order), listed(new_order));
            let is_accepted = raw::update(&mut exec, None, &new, |places| {
                let partners =
                    places.map_or(news.clone(), |p| p.iter().map(|&p| news[p]).collect());
                assert_eq!(partners, olds);
                false
            })?;
            assert!(!is_accepted);
            rig.stream.run(&exec)?;
            assert_eq!(value(&cells[1]), 101);

            exec.update(&new)?;
            let skipped = rng.below(cells.len());
            exec.set_enabled(fills[skipped], false)?;
            rig.stream.run(&exec)?;
            let expected = |node| if node == skipped { 100 } else { 200 } + node as u32;
            assert_eq!(cells.each_ref().map(value), std::array::from_fn(expected));
        }
        Ok(())
    });
}

/// Two streams that each fill their cell twice, with their calls in this order, and are joined.
fn interleaved(rig: &Rig, order: [usize; 4], cells: [&Buffer<u32>; 2], base: u32) -> Result<Graph> {
    let (side, event) = (rig.device.stream()?, rig.device.event()?);
    rig.stream.capture(|stream| {
        stream.record_event(&event)?;
        side.wait_event(&event)?;
        for (nth, which) in (0..).zip(order) {
            [stream, &side][which].fill(cells[which], base + nth)?;
        }
        side.record_event(&event)?;
        stream.wait_event(&event)
    })
}

#[test]
fn a_capture_may_interleave_its_streams_otherwise_unless_they_conflict() {
    both_ways(|rig| {
        let [a, b] = rig.cells();
        let mut exec = interleaved(rig, [0, 0, 1, 1], [&a, &b], 10)?.instantiate()?;
        exec.update(&interleaved(rig, [0, 1, 0, 1], [&a, &b], 20)?)?;
        let conflicting = interleaved(rig, [0, 1, 0, 1], [&a, &a], 30)?;
        refused(exec.update(&conflicting), ShapeMismatch, "share a buffer");
        rig.stream.run(&exec)?;
        assert_eq!((value(&a), value(&b)), (22, 23));

        // In the order added, this would give each stream's nodes the other's work.
        let first = interleaved(rig, [0, 0, 1, 1], [&a, &b], 10)?;
        let mut exec = first.instantiate()?;
        exec.set_enabled(first.nodes().nth(1).unwrap(), false)?;
        exec.update(&interleaved(rig, [1, 1, 0, 0], [&a, &b], 40)?)?;
        rig.stream.run(&exec)?;
        assert_eq!((value(&a), value(&b)), (42, 41));
        Ok(())
    });
}

/// Time is for the benchmarks, but four billion steps would not meet the deadline.
#[test]
fn a_chain_of_65536_nodes_is_updated_unchanged_and_changed() {
    once(|rig| {
        let [cell] = rig.cells();
        let bump = |_: &aqlgraph::Workgroup, by: u32, cell: &mut [u32]| cell[0] += by;
        let bump = rig.device.kernel("bump", bump)?;
        let chain = |by| {
            let mut graph = rig.graph();
            (0..1 << 16)
                .try_for_each(|_| graph.kernel(&bump, ONE, (by, cell.whole())).map(drop))?;
            Result::Ok(graph)
        };
        let graph = chain(1)?;
        let mut exec = graph.instantiate()?;
        let bytes = rig.device.stats()?.kernarg_bytes;
        exec.update(&graph)?;
        assert_eq!(rig.device.stats()?.kernarg_bytes, bytes, "unchanged nodes cost nothing");
        exec.update(&chain(2)?)?;
        rig.stream.run(&exec)?;
        assert_eq!(value(&cell), 2 << 16);
        Ok(())
    });
}
