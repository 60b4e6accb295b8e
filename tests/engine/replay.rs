//! What instantiation and a launch each do, and what they leave alone.

use aqlgraph::{Config, Device, Graph, Grid, Workgroup};

use crate::common::Gate;
use crate::support::{add_counters, device, fan_in, test};

#[test]
fn instantiation_runs_nothing_and_its_arguments_go_with_the_exec() {
    test(|| {
        let device = device(2, true)?;
        let (graph, total) = fan_in(&device, 8)?;
        let exec = graph.instantiate()?;
        assert_eq!((total.to_vec()?, device.stats()?.packets_published), (vec![0], 0));
        assert!(device.stats()?.kernarg_bytes > 0);
        drop(exec);
        assert_eq!(device.stats()?.kernarg_bytes, 0);
        Ok(())
    });
}

#[test]
fn an_indirect_launch_publishes_as_many_packets_whatever_the_graph_s_size() {
    test(|| {
        let published = |indirect, width| {
            let device = device(2, indirect)?;
            let exec = fan_in(&device, width)?.0.instantiate_with(2)?;
            device.stream()?.run(&exec)?;
            let (stats, plan) = (device.stats()?, exec.plan()?);
            Ok::<_, aqlgraph::Error>((stats.packets_published as usize, plan.packet_count()))
        };
        assert_eq!(published(true, 10)?.0, published(true, 1000)?.0);
        let (copied, planned) = published(false, 1000)?;
        assert_eq!(copied, planned);
        Ok(())
    });
}

#[test]
fn a_graph_larger_than_its_ring_runs() {
    test(|| {
        for (indirect, lanes) in [(true, 1), (true, 3), (false, 1), (false, 3)] {
            let config = Config::new().workers(2).queue_size(64).indirect(indirect);
            let device = Device::cpu_with(config)?;
            let ((graph, total), stream) = (fan_in(&device, 1000)?, device.stream()?);
            let exec = graph.instantiate_with(lanes)?;
            (0..4).try_for_each(|_| stream.launch(&exec).map(drop))?;
            assert_eq!(total.to_vec()?, [4000]);
        }
        Ok(())
    });
}

#[test]
fn every_root_waits_for_the_stream_s_earlier_work() {
    test(|| {
        for indirect in [true, false] {
            let (device, gate) = (device(4, indirect)?, Gate::new());
            let (stream, held, roots) = (device.stream()?, gate.clone(), Gate::new());
            let (mut graph, arrived) = (Graph::new(&device), roots.clone());
            roots.open();
            let root = device.kernel("root", move |_: &Workgroup| arrived.wait())?;
            (0..4).try_for_each(|_| graph.kernel(&root, Grid::single(), ()).map(drop))?;
            stream.task("hold", move || held.wait(), ())?;
            let ticket = stream.launch(&graph.instantiate_with(4)?)?;
            // Gives a root that does not wait the time to show itself.
            ticket.wait_timeout(std::time::Duration::from_millis(30)).unwrap_err();
            assert_eq!(roots.arrivals(), 0);
            gate.open();
            ticket.wait()?;
            assert_eq!(roots.arrivals(), 4);
        }
        Ok(())
    });
}

#[test]
fn new_arguments_do_not_reach_launches_in_flight() {
    test(|| {
        for (indirect, capture) in [(true, true), (true, false), (false, true), (false, false)] {
            let config = Config::new().workers(2).indirect(indirect).packet_capture(capture);
            let (device, gate) = (Device::cpu_with(config)?, Gate::new());
            let append = |_: &Workgroup, digit: u32, n: &mut [u32]| n[0] = n[0] * 10 + digit;
            let (mut graph, number) = (Graph::new(&device), device.zeros(1)?);
            let append = device.kernel("append", append)?;
            let node = graph.kernel(&append, Grid::single(), (0, number.whole()))?;
            add_counters(&mut graph, &device.zeros(3)?)?;
            let (mut exec, stream, held) = (graph.instantiate()?, device.stream()?, gate.clone());
            stream.task("hold", move || held.wait(), ())?;
            for digit in 1..=5 {
                exec.set_args(node, (digit, number.whole()))?;
                stream.launch(&exec)?;
            }
            drop((exec, graph));
            gate.open();
            assert_eq!(number.to_vec()?, [12345]);
        }
        Ok(())
    });
}
