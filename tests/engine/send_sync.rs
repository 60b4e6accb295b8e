//! Which handles may cross threads. Losing one of these is a breaking change.

use std::thread;

use aqlgraph::aql::Packet;
use aqlgraph::{
    Buffer, Config, Device, Error, Event, Exec, Flag, Graph, Grid, Kernel, KernelNode, NodeId,
    Plan, Shared, Stats, Stream, Ticket,
};

use crate::support::{device, fan_in, test};

type Signature = (f32, &'static [f32], &'static mut [f32], Shared<'static, u32>);

const _: () = {
    const fn crosses_threads<T: Send + Sync + 'static>() {}
    crosses_threads::<(Config, Device, Stats, Error)>();
    crosses_threads::<(Buffer<f32>, Grid, Kernel<Signature>)>();
    crosses_threads::<(Graph, NodeId, KernelNode<Signature>)>();
    crosses_threads::<(Exec, Plan, Packet)>();
    crosses_threads::<(Stream, Ticket, Event, Flag)>();

    const fn is_copied<T: Copy>() {}
    is_copied::<(Shared<f32>, KernelNode<Signature>)>();
};

#[test]
fn threads_share_an_exec_whose_launches_never_overlap() {
    test(|| {
        for indirect in [true, false] {
            let device = device(3, indirect)?;
            let ((graph, total), common) = (fan_in(&device, 6)?, device.stream()?);
            let exec = graph.instantiate()?;
            let launch = || {
                let own = device.stream()?;
                (0..50).try_for_each(|_| common.launch(&exec).and_then(|_| own.run(&exec)))
            };
            thread::scope(|scope| {
                let threads = [(); 3].map(|()| scope.spawn(launch));
                threads.into_iter().try_for_each(|thread| thread.join().unwrap())
            })?;
            assert_eq!(total.to_vec()?, [6 * 3 * 100]);
        }
        Ok(())
    });
}
