//! Host, event and conditional nodes overlap all that they have no path to.

use aqlgraph::{Graph, NodeId, Result};

use crate::common::Gate;
use crate::rig::{Rig, eventually, gpu_test, notes, paused};

fn chain(graph: &mut Graph, nodes: &[NodeId]) -> Result<()> {
    nodes.windows(2).try_for_each(|pair| graph.add_edge(pair[0], pair[1]))
}

gpu_test!(host_nodes_run_while_a_kernel_has_not_ended, {
    let (rig, gate) = (Rig::new()?, Gate::new());
    let mut graph = rig.graph();
    rig.note(&mut graph, 1)?;
    for gate in [gate.clone(), gate.clone()] {
        graph.host("meet", move || gate.meet(2), ())?;
    }
    let exec = graph.instantiate()?;
    paused(|| rig.stream.launch(&exec).inspect(|_| gate.await_arrivals(2)))?.wait()?;
    assert_eq!(notes(), [1]);
    Ok(())
});

gpu_test!(kernels_conditionals_and_records_go_on_while_a_host_node_and_a_wait_are_held, {
    let rig = Rig::new()?;
    for is_profiled in [false, true] {
        let profiler = is_profiled.then(|| rig.device.attach_profiler(100)).transpose()?;
        let [outside, early, late] = [(); 3].map(|()| rig.device.event().unwrap());
        let (other, flag, gate) = (rig.device.stream()?, rig.device.flag()?, Gate::new());
        other.wait_flag(&flag, 1)?;
        other.record_event(&outside)?;

        let (mut graph, mut body, held) = (rig.graph(), rig.graph(), gate.clone());
        let (left, count) = (rig.device.upload(&[3])?, rig.device.zeros(1)?);
        rig.add(&mut body, &left, u32::MAX)?;
        body.host("count", |count: &mut [u32]| count[0] += 1, (count.whole(),))?;
        let chains = [
            vec![graph.host("held", move || held.wait(), ())?.id(), graph.record_event(&late)?],
            vec![graph.wait_event(&outside)?, rig.note(&mut graph, 3)?.id()],
            vec![
                rig.note(&mut graph, 1)?.id(),
                graph.while_loop(&left, &body)?,
                rig.note(&mut graph, 2)?.id(),
                graph.record_event(&early)?,
            ],
        ];
        chains.iter().try_for_each(|nodes| chain(&mut graph, nodes))?;

        let ticket = rig.stream.launch(&graph.instantiate()?)?;
        eventually(|| early.is_done());
        assert_eq!((notes(), late.is_done()), (vec![1, 2], false));
        gate.open();
        late.wait()?;
        flag.set(1)?;
        ticket.wait()?;
        assert_eq!((notes(), count.to_vec()?), (vec![3], vec![3]));
        assert!(!late.elapsed_since(&early)?.is_zero());
        if let Some(profiler) = profiler {
            assert_eq!(profiler.detach()?.len(), 3 + 1 + 2 * 3);
        }
    }
    Ok(())
});
