//! A lane runs consecutive nodes of one kernel in that kernel's own loop, which must stop in time.

use aqlgraph::{Device, ErrorKind, Exec, Graph, Grid, NodeId, Result, Workgroup};

use crate::common::Gate;
use crate::support::{device, test};

/// Which of two kernels each node has: runs at the start and the end, and a lone node between.
const KERNELS: [usize; 9] = [0, 0, 0, 1, 0, 0, 1, 1, 1];

/// A chain whose nodes count themselves at `count`, and then call `body` with their position.
fn chain(
    device: &Device,
    count: &Gate,
    body: impl Fn(usize) + Clone + Send + Sync + 'static,
) -> Result<(Exec, Vec<NodeId>)> {
    let count = count.clone();
    let step = move |_: &Workgroup, nth: usize, _: &mut [u8]| {
        assert_eq!(count.arrivals(), nth, "each node has its own arguments");
        count.meet(0);
        body(nth);
    };
    let kernels = [device.kernel("one", step.clone())?, device.kernel("other", step)?];
    let (mut graph, link, mut nodes) = (Graph::new(device), device.zeros(1)?, Vec::new());
    for (nth, kernel) in KERNELS.into_iter().enumerate() {
        nodes.push(graph.kernel(&kernels[kernel], Grid::single(), (nth, link.whole()))?.id());
    }
    Ok((graph.instantiate()?, nodes))
}

#[test]
fn a_failure_names_its_node_and_stops_the_rest() {
    test(|| {
        let device = device(1, true)?;
        for failing in 0..=KERNELS.len() {
            let ran = Gate::new();
            let (exec, nodes) = chain(&device, &ran, move |nth| assert_ne!(nth, failing))?;
            let error = device.stream()?.run(&exec).err();
            let expected = nodes.get(failing).map(|&node| (ErrorKind::NodeFailed, Some(node)));
            assert_eq!(error.map(|error| (error.kind(), error.node())), expected);
            assert_eq!(ran.arrivals(), KERNELS.len().min(failing + 1));
        }
        Ok(())
    });
}

#[test]
fn a_cancel_lets_only_the_running_node_finish() {
    test(|| {
        let device = device(1, true)?;
        for running in 0..KERNELS.len() {
            let (ran, gate) = (Gate::new(), Gate::new());
            let held = gate.clone();
            let (exec, _) = chain(&device, &ran, move |nth| {
                if nth == running {
                    held.wait();
                }
            })?;
            let ticket = device.stream()?.launch(&exec)?;
            gate.await_arrivals(1);
            ticket.cancel()?;
            gate.open();
            assert_eq!(ticket.wait().unwrap_err().kind(), ErrorKind::Cancelled);
            assert_eq!(ran.arrivals(), running + 1);
        }
        Ok(())
    });
}
