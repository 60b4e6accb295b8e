//! N calls on one stream, and N streams.

use std::time::Duration;

use aqlgraph::{Result, Stream};

use crate::{Case, ONE, Rig, time};

fn on_one<T>(rig: &Rig, mut call: impl FnMut(&Stream, usize) -> Result<T>) -> Result<Duration> {
    time(|| rig.each(|nth| call(&rig.stream, nth)).and_then(|()| rig.stream.synchronize()))
}

/// Makes `call` on each of N streams, while a write of all cells is held back. Then releases that,
/// and waits for all.
fn on_each<T>(rig: &Rig, mut call: impl FnMut(&Stream, usize) -> Result<T>) -> Result<Duration> {
    let (streams, flag) = (rig.many(|_| rig.device.stream())?, rig.device.flag()?);
    rig.stream.wait_flag(&flag, 1)?;
    rig.stream.fill(&rig.cells, 0)?;
    time(|| {
        rig.each(|nth| call(&streams[nth], nth))?;
        flag.set(1)?;
        rig.each(|nth| streams[nth].synchronize())
    })
}

fn add(rig: &Rig, stream: &Stream, nth: usize) -> Result<()> {
    stream.kernel(&rig.add, ONE, (1, rig.cell(nth).whole()))
}

pub const CASES: &[Case] = &[
    ("kernel, task, fill and copy", |rig| {
        on_one(rig, |stream, nth| {
            add(rig, stream, nth).and_then(|()| stream.task("task", || (), ()))?;
            stream.fill(&rig.cell(nth), 1)?;
            stream.copy(&rig.cell((nth + 1) % rig.size), &rig.cell(nth))
        })
    }),
    ("host", |rig| on_one(rig, |stream, _| stream.host("host", || (), ()))),
    ("upload and download", |rig| {
        on_one(rig, |stream, nth| {
            stream.upload(&rig.cell(nth), &[1])?;
            stream.download(&rig.cell(nth), &mut [0])
        })
    }),
    ("launch, ticket and on_complete", |rig| {
        let exec = rig.stream.capture(|stream| add(rig, stream, 0))?.instantiate()?;
        on_one(rig, |stream, _| stream.launch(&exec).and(stream.ticket())?.on_complete(drop))
    }),
    ("record_event, wait_event, wait and elapsed_since", |rig| {
        let events = rig.many(|_| rig.device.event())?;
        on_one(rig, |stream, nth| {
            stream.record_event(&events[nth]).and_then(|()| stream.wait_event(&events[nth]))?;
            events[nth].wait().and_then(|()| events[nth].elapsed_since(&events[0]))
        })
    }),
    ("set_flag and wait_flag", |rig| {
        let flag = rig.device.flag()?;
        on_one(rig, |stream, nth| {
            stream.set_flag(&flag, nth as u64).and_then(|()| stream.wait_flag(&flag, nth as u64))
        })
    }),
    ("N made, used and dropped", |rig| {
        time(|| {
            rig.many(|nth| rig.device.stream().and_then(|it| add(rig, &it, nth).map(|()| it)))
                .map(drop)
        })
    }),
    ("N on one buffer", |rig| {
        let took = on_each(rig, |stream, _| add(rig, stream, 0))?;
        rig.check(1).map(|()| took)
    }),
    ("N on slices of one buffer", |rig| {
        let took = on_each(rig, |stream, nth| add(rig, stream, nth))?;
        rig.check(1).map(|()| took)
    }),
    ("N reading one buffer, and a writer after each ten", |rig| {
        on_each(rig, |stream, nth| match nth % 10 {
            9 => stream.fill(&rig.cell(0), 1),
            _ => stream.task("read", |_: &[u32]| (), (&rig.cells,)),
        })
    }),
    ("N launching one exec", |rig| {
        let exec = rig.stream.capture(|stream| add(rig, stream, 0))?.instantiate()?;
        let took = on_each(rig, |stream, _| stream.launch(&exec))?;
        rig.check(1).map(|()| took)
    }),
    ("N waiting for one event", |rig| {
        let (event, own) = (rig.device.event()?, rig.many(|_| rig.device.zeros(1))?);
        on_each(rig, |stream, nth| {
            if nth == 0 {
                rig.stream.record_event(&event)?;
            }
            stream.wait_event(&event).and_then(|()| stream.fill(&own[nth], 1u32))
        })
    }),
    ("N with a host function each", |rig| {
        let host = |cell: &mut [u32]| cell[0] += 1;
        let took = on_each(rig, |stream, nth| stream.host("add", host, (rig.cell(nth).whole(),)))?;
        rig.check(1).map(|()| took)
    }),
    ("N with a callback each", |rig| {
        on_each(rig, |stream, nth| add(rig, stream, nth).and(stream.ticket())?.on_complete(drop))
    }),
    ("N released one by one by a flag", |rig| {
        let (streams, flag) = (rig.many(|_| rig.device.stream())?, rig.device.flag()?);
        time(|| {
            rig.each(|nth| streams[nth].wait_flag(&flag, nth as u64 + 1))?;
            rig.each(|nth| flag.set(nth as u64 + 1).and_then(|()| streams[nth].synchronize()))
        })
    }),
    ("N cancelled, with wait_timeout", |rig| {
        let (streams, flag) = (rig.many(|_| rig.device.stream())?, rig.device.flag()?);
        rig.each(|nth| streams[nth].wait_flag(&flag, 1).and(add(rig, &streams[nth], nth)))?;
        rig.time_each(|nth| {
            let ticket = streams[nth].ticket()?;
            ticket.cancel().map(|()| ticket.wait_timeout(Duration::ZERO).unwrap_err())
        })
    }),
    ("N runs and dropped execs beside N idle ones", |rig| {
        let _idle =
            rig.many(|nth| rig.device.stream().and_then(|it| add(rig, &it, nth).map(|()| it)))?;
        let graph = rig.stream.capture(|stream| add(rig, stream, 0))?;
        on_one(rig, |stream, _| stream.run(&graph.instantiate()?))
    }),
    ("N calls of stats beside N idle ones", |rig| {
        let _idle = rig.many(|_| rig.device.stream())?;
        rig.time_each(|_| rig.device.stats())
    }),
];
