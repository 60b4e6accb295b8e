//! The calls that the HIP library submits through.

use aqlgraph::ErrorKind::ForeignHandle;
use aqlgraph::raw::{self, Work};
use aqlgraph::{Config, Device};

use crate::rig::*;

#[test]
fn another_device_s_work_and_tickets_are_refused() {
    once(|rig| {
        let other = Device::cpu_with(Config::new().workers(1))?;
        let record = Work::record_event(&other, &other.event()?)?;
        let mut graph = rig.graph();
        let node = graph.record_event(&rig.device.event()?)?;
        let mut exec = graph.instantiate()?;
        refused(record.clone().add_to(&mut graph), ForeignHandle, "another device");
        refused(record.clone().set_in_graph(&mut graph, node), ForeignHandle, "another device");
        refused(record.set_in_exec(&mut exec, node), ForeignHandle, "another device");
        let host = Work::host(&other, "nothing", || {})?;
        refused(host.submit(&rig.stream), ForeignHandle, "another device");

        let ticket = other.stream()?.ticket()?;
        refused(raw::follow(&rig.stream, &ticket), ForeignHandle, "another device");
        refused(raw::try_launch(&rig.stream, &exec, &[ticket]), ForeignHandle, "another device");
        rig.stream.run(&exec)
    });
}

#[test]
fn a_full_stream_refuses_a_try_and_takes_what_has_no_limit() {
    once_with(Config::new().workers(2).max_batch_size(2), |rig| {
        let ([cell], log) = (rig.cells(), Log::default());
        let (exec, flag) = (rig.counting(&cell)?.instantiate()?, rig.hold()?);
        let ticket = raw::try_launch(&rig.stream, &exec, &[])?.unwrap();
        assert!(!raw::has_room(&rig.stream)?);
        assert!(raw::try_launch(&rig.stream, &exec, &[])?.is_none());
        raw::without_limit(|| rig.stream.launch(&exec))?;
        for entry in 0..5 {
            let write = log.writer(entry);
            raw::release_after(&ticket, move |_| write());
        }

        let other = rig.device.stream()?;
        raw::try_launch(&other, &rig.empty_exec()?, &[ticket])?.unwrap();
        stays_pending(&other);
        flag.set(1)?;
        assert_eq!(value(&cell), 2);
        eventually(|| log.entries() == [0, 1, 2, 3, 4]);
        Ok(())
    });
}
