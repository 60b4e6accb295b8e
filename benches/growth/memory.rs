//! N buffers and other handles, and N accesses by the host.

use aqlgraph::Result;

use crate::{Case, Rig, time};

/// Has work fail to write each cell, and reports that.
fn poison_each(rig: &Rig) -> Result<()> {
    rig.each(|nth| {
        rig.stream.task("fail", |_: &mut [u32]| Err("on purpose"), (rig.cell(nth).whole(),))?;
        Ok(rig.stream.synchronize().unwrap_err())
    })
}

pub const CASES: &[Case] = &[
    ("zeros, host_zeros, upload, adopt and into_vec", |rig| {
        let device = &rig.device;
        time(|| {
            let adopted = rig.many(|_| device.adopt(vec![1u32]))?;
            rig.many(|_| Ok([device.zeros(1)?, device.host_zeros(1)?, device.upload(&[1])?]))?;
            adopted.into_iter().try_for_each(|buffer| buffer.into_vec().map(drop))
        })
    }),
    ("wrap, wrap_mut and cast", |rig| {
        let make = |_| Ok([rig.device.wrap(vec![1u32])?, rig.device.wrap_mut(vec![1u32])?]);
        time(|| rig.many(make)?.iter().try_for_each(|[_, it]| it.cast::<u8>()?.to_vec().map(drop)))
    }),
    ("a node on each column of a matrix", |rig| {
        let (buffer, mut graph) = (rig.device.zeros::<u32>(4 * rig.size)?, rig.graph());
        let (matrix, edit) = (buffer.matrix(4, rig.size)?, |_: aqlgraph::TileMut<u32>| ());
        time(|| {
            rig.each(|nth| graph.task("edit", edit, (matrix.block(.., nth..=nth)?.whole(),)))?;
            rig.stream.run(&graph.instantiate()?)
        })
    }),
    ("kernels, events and flags", |rig| {
        let (device, nothing) = (&rig.device, |_: &aqlgraph::Workgroup| ());
        let make = |_| Ok((device.kernel("nothing", nothing)?, device.event()?, device.flag()?));
        time(|| rig.many(make).map(drop))
    }),
    ("write, read, to_vec, with and with_mut, of slices of an exec's", |rig| {
        let exec = rig.adders()?.0.instantiate()?;
        rig.stream.run(&exec)?;
        let took = rig.time_each(|nth| {
            let cell = rig.cell(nth);
            cell.write(&[1]).and_then(|()| cell.read(&mut [0])).and_then(|()| cell.to_vec())?;
            cell.with(|_| ()).and_then(|()| cell.with_mut(|cell| cell[0] += 1))
        })?;
        rig.check(2).map(|()| took)
    }),
    ("N failures", |rig| time(|| poison_each(rig))),
    ("clear_poison, and runs beside N poisoned ranges", |rig| {
        let cell = rig.device.zeros(1)?;
        let exec = rig.stream.capture(|stream| stream.fill(&cell, 1))?.instantiate()?;
        poison_each(rig)?;
        let took = rig.time_each(|nth| rig.stream.run(&exec).and(rig.cell(nth).clear_poison()))?;
        rig.check(0).map(|()| took)
    }),
];
