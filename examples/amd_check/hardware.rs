//! Checks of what the GPU's firmware and its driver do. A kernel that spins until the host lets it go
//! makes each wait a real one, so none passes because its work happened to be done already.

use std::fmt;
use std::sync::mpsc::channel;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use aqlgraph::raw::{self, RawKernel};
use aqlgraph::{Config, ErrorKind, Graph, Grid, Lanes, Stream};

use super::gpu::{Gpu, Word, compare};

/// Long enough for work that is wrongly free to run to have done so.
const MOMENT: Duration = Duration::from_millis(30);
const PATIENCE: Duration = Duration::from_secs(5);

/// Why a check does not apply to this machine.
#[derive(Debug)]
pub struct Skipped(&'static str);

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

fn is_set_soon(word: &Word) -> bool {
    let began = Instant::now();
    while !word.is_set() && began.elapsed() < PATIENCE {
        sleep(Duration::from_millis(1));
    }
    word.is_set()
}

fn need_queues(gpu: &Gpu) -> Result<()> {
    if gpu.device.workers() == 1 {
        bail!(Skipped("the device has one queue"));
    }
    Ok(())
}

/// One signal counts all of a stream's tickets. Without atomics on the bus, a GPU might set it rather
/// than subtract from it.
pub fn counters(gpu: &Gpu) -> Result<()> {
    let hold = |_| Ok((gpu.hold(&gpu.stream)?, gpu.stream.ticket()?));
    let held = (0..10).map(hold).collect::<Result<Vec<_>>>()?;
    for (nth, (gate, ticket)) in held.iter().enumerate() {
        sleep(MOMENT);
        ensure!(!ticket.is_done(), "ticket {nth} was done before its kernel");
        gate.set();
        ticket.wait_timeout(PATIENCE).with_context(|| format!("ticket {nth}"))?;
    }
    Ok(())
}

/// By then all of the device's threads are asleep, and only an interrupt wakes them.
pub fn interrupts(gpu: &Gpu) -> Result<()> {
    let (gate, (sender, called)) = (gpu.hold(&gpu.stream)?, channel());
    gpu.stream.ticket()?.on_complete(move |outcome| _ = sender.send(outcome))?;
    sleep(Duration::from_millis(300));
    ensure!(called.try_recv().is_err(), "the callback came before the kernel ended");
    gate.set();
    Ok(called.recv_timeout(PATIENCE).context("the callback never came")??)
}

/// On an MI200 or later, the wait is a barrier-value packet, and the counter's values are negative.
pub fn stream_waits(gpu: &Gpu) -> Result<()> {
    need_queues(gpu)?;
    let gpu = gpu.reopen(Config::new())?;
    let (first, second): (&Stream, _) = (&gpu.stream, gpu.device.stream()?);
    for _ in 0..3 {
        let (gate, event) = (gpu.hold(first)?, gpu.device.event()?);
        ensure!(is_set_soon(&gpu.mark(&second)?), "two queues do not run at once");
        first.record_event(&event)?;
        second.wait_event(&event)?;
        let before = gpu.device.stats()?.packets_published;
        let mark = gpu.mark(&second)?;
        ensure!(gpu.device.stats()?.packets_published > before, "the wait was not left to the GPU");
        sleep(MOMENT);
        ensure!(!mark.is_set(), "the second stream did not wait");
        gate.set();
        ensure!(is_set_soon(&mark), "the second stream's wait never ended");
    }
    Ok(second.synchronize()?)
}

/// A graph's lanes wait for each other on signals that only the GPU uses.
pub fn lane_waits(gpu: &Gpu) -> Result<()> {
    need_queues(gpu)?;
    for slow in 0..2 {
        let mut graph = Graph::new(&gpu.device);
        let words: [Word; 3] = [gpu.word()?, gpu.word()?, gpu.word()?];
        let mut add = |nth: usize| {
            let kernel = gpu.plain(if nth == slow { "await_word" } else { "set_word" })?;
            anyhow::Ok(graph.kernel(&kernel, Grid::single(), (words[nth].address(),))?)
        };
        let (branches, join) = ([add(0)?, add(1)?], add(2)?);
        branches.into_iter().try_for_each(|branch| graph.add_edge(branch, join))?;
        let ticket = gpu.stream.launch(&graph.instantiate_with(Lanes::AtMost(2))?)?;
        ensure!(is_set_soon(&words[1 - slow]), "two lanes do not run at once");
        sleep(MOMENT);
        ensure!(!words[2].is_set(), "the join did not wait for branch {slow}");
        words[slow].set();
        ticket.wait_timeout(PATIENCE)?;
        ensure!(words[2].is_set(), "the launch ended before its join");
    }
    Ok(())
}

/// As many workgroups as the occupancy calls promise must be on the GPU at once.
pub fn occupancy(gpu: &Gpu) -> Result<()> {
    let (kernel, properties) = (RawKernel::new(&gpu.module, "meet")?, raw::properties(&gpu.device));
    for (items, shared_bytes) in [(256, 0), (64, 20_000), (1024, 0)] {
        let per_unit = kernel.layout().resident_groups(properties, items, shared_bytes);
        let groups = per_unit * properties.compute_units as u32;
        let grid = Grid::groups(groups as usize, items as usize).with_shared_bytes(shared_bytes);
        let met = gpu.device.zeros(1)?;
        gpu.run("meet", grid.cooperative(true), &met, groups)?;
        ensure!(
            met.to_vec()? == [groups],
            "{groups} workgroups of {items}, with {shared_bytes} bytes of shared memory, do not fit"
        );
    }
    Ok(())
}

/// Blocks of 4 bytes come from the heap's first slabs, and those of 1 MiB from the host.
pub fn host_calls(gpu: &Gpu) -> Result<()> {
    if !gpu.code.has_device_libraries {
        bail!(Skipped("ROCm's device libraries are not under ROCM_PATH or HIP_DEVICE_LIB_PATH"));
    }
    if raw::gpu_facts(&gpu.device).is_some_and(|facts| !facts.has_atomics) {
        bail!(Skipped("the bus has no atomics"));
    }
    for (grid, words) in [(Grid::groups(8, 64), 1), (Grid::groups(2, 4), 1 << 18)] {
        let out = gpu.device.zeros(grid.item_count()[0])?;
        gpu.run("call_host", grid, &out, words)?;
        compare(&out.to_vec()?, &(1..=out.len() as u32).collect::<Vec<_>>())?;
    }
    Ok(())
}

pub fn trap(gpu: &Gpu) -> Result<()> {
    let doomed = gpu.reopen(Config::new())?;
    doomed.stream.kernel(&doomed.plain("trap")?, Grid::single(), (0,))?;
    match doomed.stream.synchronize() {
        Err(error) if error.kind() == ErrorKind::DeviceLost => {}
        other => bail!("the wait gave {other:?}"),
    }
    let next = gpu.reopen(Config::new())?;
    ensure!(is_set_soon(&next.mark(&next.stream)?), "a new device runs nothing");
    Ok(next.stream.synchronize()?)
}
