//! The exact packets of small, known shapes.

use aqlgraph::aql::{Body, Packet};
use aqlgraph::{Config, Device, Graph, Lanes, Result};

use crate::support::{add_counters, device, fan_in, test};

fn waits_of(packet: &Packet) -> Option<usize> {
    let Ok(Body::BarrierAnd(signals)) = packet.body() else { return None };
    Some(signals.iter().filter(|&&signal| signal != 0).count())
}

#[test]
fn a_chain_has_one_barrier_and_no_signal_however_many_lanes_it_may_use() -> Result<()> {
    for indirect in [true, false] {
        let device = device(4, indirect)?;
        let (mut graph, count) = (Graph::new(&device), device.zeros(1)?);
        (0..10).try_for_each(|_| add_counters(&mut graph, &count).map(drop))?;
        for lanes in [Lanes::Auto, Lanes::AtMost(0), Lanes::AtMost(4)] {
            let plan = graph.instantiate_with(lanes)?.plan()?;
            assert_eq!((plan.lanes().len(), plan.packet_count(), plan.barrier_count()), (1, 11, 1));
            assert!(plan.lanes()[0].packets().iter().all(|packet| packet.completion() == 0));
        }
    }
    Ok(())
}

#[test]
fn a_barrier_and_carries_five_waits() {
    test(|| {
        let device = device(2, false)?;
        // The sum shares a lane with one counter, and waits for the others.
        for (width, expected) in [(2, &[1][..]), (6, &[5]), (7, &[5, 1]), (13, &[5, 5, 2])] {
            let (graph, total) = fan_in(&device, width)?;
            let exec = graph.instantiate_with(0)?;
            let plan = exec.plan()?;
            let lane = plan.lanes().iter().find(|lane| lane.nodes().len() == 2).unwrap();
            let from_counter = lane.packets().iter().map(waits_of).skip_while(Option::is_some);
            let waits: Vec<usize> = from_counter.skip(1).map_while(|waits| waits).collect();
            assert_eq!(waits, expected, "{plan:#?}");
            device.stream()?.run(&exec)?;
            assert_eq!(total.to_vec()?, [width as u32]);
        }
        Ok(())
    });
}

#[test]
fn an_async_queue_clears_the_bit_between_independent_nodes() -> Result<()> {
    for indirect in [true, false] {
        let device = Device::cpu_with(Config::new().async_queue(true).indirect(indirect))?;
        let plan = fan_in(&device, 4)?.0.instantiate()?.plan()?;
        let [lane] = plan.lanes() else { panic!("{plan:#?}") };
        let headers: Vec<u16> = lane.packets().iter().map(|p| p.header().bits()).collect();
        assert_eq!(headers, [0x0B02, 0x0A02, 0x0A02, 0x0A02, 0x0B02, 0x1503]);
    }
    Ok(())
}

#[test]
fn a_graph_with_nothing_to_do_is_one_barrier_and_completes() {
    test(|| {
        for (indirect, empties) in [(true, 0), (true, 3), (false, 0), (false, 3)] {
            let device = device(2, indirect)?;
            let mut graph = Graph::new(&device);
            (0..empties).try_for_each(|_| graph.empty().map(drop))?;
            let (exec, stream) = (graph.instantiate()?, device.stream()?);
            assert_eq!((exec.plan()?.packet_count(), exec.plan()?.barrier_count()), (1, 1));
            stream.run(&exec)?;
            stream.launch(&exec)?.wait()?;
        }
        Ok(())
    });
}
