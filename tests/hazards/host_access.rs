//! A host access that has to wait sees the faults of earlier work, and only those.

use std::thread;

use aqlgraph::ErrorKind::{Cancelled, NodeFailed};
use aqlgraph::{Buffer, Result};

use crate::rig::*;

/// Runs `meanwhile` once `access`, which must write `cell`, waits behind the rig's held stream.
fn while_waiting<T: Send>(
    rig: &Rig,
    cell: &Buffer<u32>,
    access: impl FnOnce() -> T + Send,
    meanwhile: impl FnOnce() -> Result<()>,
) -> Result<T> {
    let flag = rig.hold()?;
    rig.stream.task("earlier", |_: &[u32]| (), (cell,))?;
    thread::scope(|scope| {
        let access = scope.spawn(access);
        // Readers pass each other, so only the waiting access can keep one out of the queues.
        let probe = rig.device.stream()?;
        eventually(|| {
            let published = rig.packets();
            probe.task("probe", |_: &[u32]| (), (cell,)).unwrap();
            rig.packets() == published
        });
        meanwhile()?;
        flag.set(1)?;
        Ok(access.join().unwrap())
    })
}

fn cancel_a_write(rig: &Rig, cell: &Buffer<u32>) -> Result<()> {
    let stream = rig.device.stream()?;
    stream.fill(cell, 2)?;
    stream.ticket()?.cancel()
}

#[test]
fn it_neither_reports_nor_clears_the_fault_of_later_work() {
    once(|rig| {
        let [seen, written] = rig.cells();
        while_waiting(rig, &seen, || seen.with_mut(|_| ()), || cancel_a_write(rig, &seen))??;
        while_waiting(rig, &written, || written.write(&[1]), || cancel_a_write(rig, &written))??;
        refused(written.to_vec(), Cancelled, "cancelled");
        Ok(())
    });
}

#[test]
fn later_work_does_not_hide_an_earlier_fault_from_it() {
    once(|rig| {
        let both = rig.device.zeros(2)?;
        let (cell, sound) = (both.slice(..1)?, both.slice(1..)?);
        rig.stream.task("doomed", |_: &mut [u32]| Err("on purpose"), (cell.whole(),))?;
        refused(rig.stream.synchronize(), NodeFailed, "`doomed`");
        let seen =
            while_waiting(rig, &sound, || both.with_mut(|_| ()), || rig.stream.fill(&cell, 2));
        refused(seen?, NodeFailed, "`doomed`");
        assert_eq!(value(&cell), 2);
        Ok(())
    });
}

#[test]
fn it_reports_or_overwrites_a_fault_that_strikes_while_it_waits() {
    once(|rig| {
        let fail_slowly = |out: &Buffer<u32>| {
            let fail = |_: &mut [u32]| (thread::sleep(GLANCE), Err("on purpose")).1;
            rig.device.stream()?.host("doomed", fail, (out.whole(),))
        };
        let (seen, written) = (rig.device.zeros(1)?, rig.device.zeros(3)?);
        fail_slowly(&seen)?;
        refused(seen.to_vec(), NodeFailed, "`doomed`");
        fail_slowly(&written)?;
        written.slice(1..2)?.write(&[1])?;
        assert_eq!(value(&written.slice(1..2)?), 1);
        refused(written.slice(..1)?.to_vec(), NodeFailed, "`doomed`");
        refused(written.slice(2..)?.to_vec(), NodeFailed, "`doomed`");
        Ok(())
    });
}
