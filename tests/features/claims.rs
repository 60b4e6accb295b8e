//! Order between launches, whatever their streams.

use aqlgraph::{Buffer, Exec, Result};

use crate::rig::*;

fn copying(rig: &Rig, target: &Buffer<u32>, source: &Buffer<u32>) -> Result<Exec> {
    let mut graph = rig.graph();
    graph.copy(target, source)?;
    graph.instantiate()
}

#[test]
fn conflicting_work_on_another_stream_waits() {
    both_ways(|rig| {
        let ([input, out, seen], flag) = (rig.cells(), rig.hold()?);
        // Dropping the exec leaves its ticket on the buffers.
        rig.stream.launch(&copying(rig, &out, &input)?)?;
        let (reader, writer) = (rig.device.stream()?, rig.device.stream()?);
        reader.launch(&copying(rig, &seen, &out)?)?;
        writer.fill(&input, 7)?;
        stays_pending(&reader);
        stays_pending(&writer);
        flag.set(1)?;
        assert_eq!([&input, &out, &seen].map(value), [7, 0, 0]);
        Ok(())
    });
}

#[test]
fn readers_do_not_wait_for_each_other() {
    both_ways(|rig| {
        let ([held, free], input, flag) = (rig.cells(), rig.device.upload(&[5])?, rig.hold()?);
        let ticket = rig.stream.launch(&copying(rig, &held, &input)?)?;
        rig.device.stream()?.run(&copying(rig, &free, &input)?)?;
        assert_eq!((value(&free), value(&input), ticket.is_done()), (5, 5, false));
        flag.set(1)
    });
}

#[test]
fn a_rebound_exec_claims_its_new_buffer_and_frees_the_old() {
    both_ways(|rig| {
        let ([old, new], mut graph) = (rig.cells(), rig.graph());
        let node = graph.fill(&old, 1)?;
        let mut exec = graph.instantiate()?;
        rig.stream.run(&exec)?;
        exec.set_fill(node, &new, 2)?;
        let (flag, other) = (rig.hold()?, rig.device.stream()?);
        rig.stream.launch(&exec)?;
        assert_eq!(value(&old), 1);
        other.copy(&old, &new)?;
        stays_pending(&other);
        flag.set(1)?;
        assert_eq!(value(&old), 2);
        Ok(())
    });
}

#[test]
fn launches_of_one_exec_and_calls_of_one_closure_never_overlap() {
    both_ways(|rig| {
        let (mut by_kernel, mut by_closure) = (rig.graph(), rig.graph());
        by_kernel.kernel(&rig.device.kernel("nothing", |_: &aqlgraph::Workgroup| {})?, ONE, ())?;
        by_closure.task("nothing", || {}, ())?;
        let one = by_kernel.instantiate()?;
        let sharing = [by_closure.instantiate()?, by_closure.clone().instantiate()?];
        for (first, second) in [(&one, &one), (&sharing[0], &sharing[1])] {
            let (flag, other) = (rig.hold()?, rig.device.stream()?);
            rig.stream.launch(first)?;
            other.launch(second)?;
            stays_pending(&other);
            flag.set(1)?;
            other.synchronize()?;
        }
        Ok(())
    });
}
