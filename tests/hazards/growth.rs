//! Many streams, joins and levels of nesting.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use aqlgraph::ErrorKind::InvalidArgument;
use aqlgraph::{Buffer, Config, Event, Graph, Result, Stream, raw};

use crate::common::within;
use crate::heap::bytes_allocated_by;
use crate::rig::*;

#[test]
fn streams_that_have_finished_with_a_buffer_cost_later_work_nothing() {
    once(|rig| {
        let streams = (0..300).map(|_| rig.device.stream()).collect::<Result<Vec<_>>>()?;
        let [popular, private] = rig.cells();
        for stream in &streams {
            stream.fill(&popular, 1)?;
            stream.synchronize()?;
        }
        let cost = |cell| {
            rig.stream.fill(cell, 2)?;
            rig.stream.synchronize()?;
            bytes_allocated_by(|| rig.stream.fill(cell, 2))
        };
        let (popular, private) = (cost(&popular)?, cost(&private)?);
        assert!(popular < 2 * private, "{popular} bytes against {private}");
        Ok(())
    });
}

#[test]
fn streams_that_lack_room_in_one_ring_all_finish_unaided() {
    once_with(Config::new().workers(2).queues(1).queue_size(64).indirect(false), |rig| {
        let (counts, flag) = (rig.device.zeros::<u32>(100)?, rig.device.flag()?);
        let mut tickets = Vec::new();
        for n in 0..counts.len() {
            let (stream, exec) =
                (rig.device.stream()?, rig.counting(&counts.slice(n..=n)?)?.instantiate()?);
            stream.wait_flag(&flag, 1)?;
            (0..4).try_for_each(|_| stream.launch(&exec).map(drop))?;
            tickets.push((stream.ticket()?, stream, exec));
        }
        flag.set(1)?;
        eventually(|| tickets.iter().all(|(ticket, ..)| ticket.is_done()));
        assert_eq!(counts.to_vec()?, [4; 100]);
        Ok(())
    });
}

#[test]
fn a_node_follows_each_of_many_joins_once() {
    const JOINS: usize = 5000;
    once(|rig| {
        let (side, event, [cell]) = (rig.device.stream()?, rig.device.event()?, rig.cells());
        let graph = rig.stream.capture(|stream| {
            stream.record_event(&event)?;
            side.wait_event(&event)?;
            for _ in 0..JOINS {
                side.fill(&cell, 1)?;
                side.record_event(&event)?;
                stream.wait_event(&event)?;
                stream.wait_event(&event)?;
            }
            assert_eq!(stream.captured_nodes()?.len(), JOINS);
            stream.fill(&cell, 2)
        })?;
        assert_eq!(graph.len(), JOINS + 1);
        Ok(())
    });
}

#[test]
fn an_event_is_found_at_any_depth_of_a_body_until_it_is_removed() {
    once(|rig| {
        let ([condition], mut nested) = (rig.cells(), rig.graph());
        nested.record_event(&rig.device.event()?)?;
        let mut children = Vec::new();
        for _ in 0..4 {
            let mut outer = rig.graph();
            children = (0..32).map(|_| outer.child(&nested)).collect::<Result<_>>()?;
            nested = outer;
        }
        refused(rig.graph().if_then(&condition, &nested), InvalidArgument, "events");
        children.into_iter().try_for_each(|child| nested.remove_node(child))?;
        rig.graph().if_then(&condition, &nested).map(drop)
    });
}

/// Fails if ten times the size makes `work` allocate more than 15 times as much.
#[track_caller]
fn assert_linear(work: impl Fn(usize) -> Result<usize>) -> Result<()> {
    let (small, large) = (work(200)?, work(2000)?);
    assert!(large <= 15 * small, "{small} bytes, and then {large}");
    Ok(())
}

#[test]
fn asking_for_a_nodes_edges_after_each_addition_costs_only_what_is_new() {
    once(|rig| {
        assert_linear(|count| {
            let (mut graph, cells) = (rig.graph(), rig.device.zeros::<u32>(count + 1)?);
            let first = graph.empty()?;
            bytes_allocated_by(|| {
                (0..count).try_for_each(|n| {
                    let node = graph.copy(&cells.slice(n + 1..=n + 1)?, &cells.slice(n..=n)?)?;
                    graph.add_edge(first, node)?;
                    assert_eq!(graph.node(node)?.edges_in().len(), 1 + n.min(1));
                    assert_eq!(graph.node(first)?.edges_out().len(), n + 1);
                    assert_eq!(graph.nodes().count(), n + 2);
                    Ok(())
                })
            })
        })
    });
}

#[test]
fn asking_for_a_nodes_edges_after_each_new_value_lists_nothing_again() {
    once(|rig| {
        assert_linear(|count| {
            let (mut graph, [cell]) = (rig.graph(), rig.cells());
            let nodes = (0..count).map(|_| graph.fill(&cell, 1)).collect::<Result<Vec<_>>>()?;
            bytes_allocated_by(|| {
                nodes[1..].iter().try_for_each(|&node| {
                    graph.set_fill(node, &cell, 2)?;
                    graph.node(node).map(|node| assert_eq!(node.edges_in().len(), 1))
                })
            })
        })
    });
}

#[test]
fn setting_a_child_costs_only_that_child() {
    once(|rig| {
        let child = |cell| {
            let mut child = rig.graph();
            let scratch = child.scratch::<u32>(1)?;
            child.copy(cell, &scratch).map(|_| child)
        };
        let [old, new] = rig.cells();
        assert_linear(|count| {
            let mut graph = Graph::new(&rig.device);
            let nodes =
                (0..count).map(|_| graph.child(&child(&old)?)).collect::<Result<Vec<_>>>()?;
            let mut exec = graph.instantiate()?;
            bytes_allocated_by(|| {
                nodes.iter().try_for_each(|&node| exec.set_child(node, &child(&new)?))?;
                rig.stream.run(&exec)
            })
        })
    });
}

/// Has each of many streams `submit`, and then all released. Checks that what that costs a stream
/// in packets, in visits to its backlog and in bytes does not grow with their number.
fn costs_each_stream_the_same(submit: fn(&Rig, &Stream, &Shared) -> Result<()>) {
    let cost = move |count: usize, indirect: bool| {
        let rig = Rig::new(Config::new().workers(2).indirect(indirect).queues(2).queue_size(64))?;
        let streams = (0..count).map(|_| rig.device.stream()).collect::<Result<Vec<_>>>()?;
        let (pair, event, flag) = (rig.device.zeros(2)?, rig.device.event()?, rig.hold()?);
        let cell = pair.slice(..1)?;
        rig.stream.fill(&cell, 1)?;
        rig.stream.record_event(&event)?;
        let shared = Shared { pair, cell, event };
        let bytes = bytes_allocated_by(|| {
            streams.iter().try_for_each(|stream| submit(&rig, stream, &shared))
        })?;
        flag.set(1)?;
        streams.iter().try_for_each(Stream::synchronize)?;
        Ok([rig.packets(), raw::backlog_visits(&rig.device), bytes as u64])
    };
    for indirect in [true, false] {
        let costs: Result<_> = within(120, move || Ok((cost(50, indirect)?, cost(500, indirect)?)));
        let ([.., few_bytes], [packets, visits, bytes]) = costs.unwrap();
        assert!(bytes < 15 * few_bytes, "{bytes} bytes against {few_bytes}");
        // At worst, each packet that completes has the first in line for each queue visited.
        assert!(packets < 6 * 500 && visits < 20 * 500, "{packets} packets, {visits} visits");
    }
}

struct Shared {
    pair: Buffer<u32>,
    /// The first of the pair.
    cell: Buffer<u32>,
    event: Event,
}

#[test]
fn many_streams_write_one_buffer() {
    costs_each_stream_the_same(|_, stream, shared| stream.fill(&shared.cell, 2));
}

#[test]
fn many_streams_read_one_buffer() {
    costs_each_stream_the_same(|_, stream, it| stream.task("read", |_: &[u32]| (), (&it.cell,)));
}

#[test]
fn many_streams_read_all_of_a_buffer_and_write_a_part() {
    static TURNS: AtomicUsize = AtomicUsize::new(0);
    // Relaxed, with no partner: one thread at a time counts.
    costs_each_stream_the_same(|_, stream, shared| match TURNS.fetch_add(1, Relaxed) % 2 {
        0 => stream.task("read", |_: &[u32]| (), (&shared.pair,)),
        _ => stream.fill(&shared.cell, 2),
    });
}

#[test]
fn many_streams_launch_execs_on_one_buffer() {
    costs_each_stream_the_same(|rig, stream, shared| {
        stream.launch(&rig.counting(&shared.cell)?.instantiate()?).map(drop)
    });
}

#[test]
fn many_streams_wait_for_one_event() {
    costs_each_stream_the_same(|_, stream, shared| {
        stream.wait_event(&shared.event)?;
        stream.task("nothing", || (), ())
    });
}

#[test]
fn many_streams_each_have_a_host_function() {
    costs_each_stream_the_same(|_, stream, shared| {
        stream.wait_event(&shared.event)?;
        stream.host("nothing", || (), ())
    });
}

#[test]
fn a_cancellation_costs_nothing_for_the_streams_that_it_does_not_reach() {
    once(|rig| {
        let (flag, mut tickets) = (rig.device.flag()?, Vec::new());
        let mut cost_among = |count: usize| {
            while tickets.len() < count {
                let stream = rig.device.stream()?;
                tickets.push(stream.wait_flag(&flag, 1).and_then(|()| stream.ticket())?);
            }
            bytes_allocated_by(|| tickets[count - 1].cancel())
        };
        let (few, many) = (cost_among(2)?, cost_among(500)?);
        assert!(many < 2 * few, "{many} bytes against {few}");
        Ok(())
    });
}

#[test]
fn a_record_after_each_of_many_joins_copies_no_frontier() {
    once(|rig| {
        let (side, event, [cell]) = (rig.device.stream()?, rig.device.event()?, rig.cells());
        let cost = |joins: usize| {
            let join_each = |stream: &Stream| {
                stream.record_event(&event)?;
                side.wait_event(&event)?;
                (0..joins).try_for_each(|_| {
                    side.fill(&cell, 1)?;
                    side.record_event(&event)?;
                    stream.wait_event(&event)?;
                    stream.record_event(&event)
                })
            };
            bytes_allocated_by(|| rig.stream.capture(join_each).map(drop))
        };
        let (few, many) = (cost(256)?, cost(2048)?);
        assert!(many < 12 * few, "{many} bytes against {few}");
        Ok(())
    });
}

#[test]
fn setting_the_event_of_every_node_plans_nothing_again() {
    once(|rig| {
        assert_linear(|count| {
            let (mut graph, mut nodes, [cell]) = (rig.graph(), Vec::new(), rig.cells());
            let mut last = graph.empty()?;
            for _ in 0..count {
                let (record, fill) =
                    (graph.record_event(&rig.device.event()?)?, graph.fill(&cell, 1)?);
                graph.add_edge(last, record).and(graph.add_edge(record, fill))?;
                nodes.push(record);
                last = fill;
            }
            let mut exec = graph.instantiate()?;
            bytes_allocated_by(|| {
                for &node in &nodes {
                    let record = raw::Work::record_event(&rig.device, &rig.device.event()?)?;
                    record.set_in_exec(&mut exec, node)?;
                }
                rig.stream.run(&exec)
            })
        })
    });
}

#[test]
fn a_graph_of_many_overlapping_host_nodes_is_planned_in_linear_space() {
    once(|rig| {
        assert_linear(|count| {
            // Chains that are interleaved, so that no node's ancestors are neighbours.
            let (cells, mut graph) = (rig.cells::<7>(), rig.graph());
            for cell in cells.iter().cycle().take(5 * count) {
                graph.host("host", |_: &mut [u32]| {}, (cell.whole(),))?;
                graph.fill(cell, 1)?;
            }
            bytes_allocated_by(|| graph.instantiate().map(drop))
        })
    });
}

#[test]
fn the_index_of_names_follows_every_edit() {
    once(|rig| {
        let (mut graph, mut rng) = (rig.graph(), crate::common::Rng::new(1));
        let names = ["empty", "a", "b", "c", "d"];
        for _ in 0..2000 {
            let nodes: Vec<_> = graph.nodes().map(|node| node.id()).collect();
            match rng.below(4) {
                _ if nodes.len() < 4 => drop(graph.empty()?),
                0 => graph.remove_node(*rng.pick(&nodes))?,
                1 => graph.move_before(*rng.pick(&nodes), *rng.pick(&nodes))?,
                _ => graph.set_name(*rng.pick(&nodes), names[rng.below(names.len())])?,
            }
            for name in names {
                let first = graph.nodes().find(|node| node.name() == name);
                assert_eq!(graph.find(name), first.map(|node| node.id()));
            }
        }
        Ok(())
    });
}
