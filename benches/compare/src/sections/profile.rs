//! What recording adds to each kernel.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use aqlgraph::{Config, Device};

use crate::engines::cpp::Taskflow;
use crate::engines::ours::Replay;
use crate::engines::{Contender, Engine};
use crate::machine::Threads;
use crate::race::{Schedule, race};
use crate::shape::Shape;
use crate::table::{Table, label, micros};
use crate::work::{Body, Work};

const NOTES: &str = "\
Median µs a launch without profiling, then the ns that each way adds to a kernel. `Detached` had a
profiler and has none now. `Lossless` has a callback that counts the records. `Trace file` is
AQLGRAPH_TRACE, to /dev/null. Taskflow's observer is TFProfObserver, emptied before each turn.";

const NAMES: [&str; 6] = ["Off", "Detached", "Lossless", "Trace file", "Taskflow", "Its observer"];

pub fn run(quick: bool) -> Result<()> {
    let headings = [&["Case"][..], &NAMES].concat();
    let mut table = Table::new("Profiling", NOTES, 18, &headings)?;
    let trivial = [Shape::Chain10, Shape::Chain100, Shape::Chain1000, Shape::Fan, Shape::Wavefront];
    let cases = trivial.map(|shape| (shape, Body::Trivial));
    for (shape, body) in cases.into_iter().chain([(Shape::Layered, Body::OneMicro)]) {
        let case = format!("{}, {}", label(&shape), label(&body));
        let cells = measure(shape, body, quick).with_context(|| case.clone())?;
        table.row(&[vec![case], cells].concat())?;
    }
    Ok(())
}

fn measure(shape: Shape, body: Body, quick: bool) -> Result<Vec<String>> {
    let work = Arc::new(Work::new(shape.dag(), body));
    let nodes = work.dag.nodes as usize;
    let traced = Device::cpu_with(Config::new().trace("/dev/null"))?;
    let devices = [Device::cpu()?, Device::cpu()?, Device::cpu()?, traced];
    devices[1].attach_profiler(1)?.detach()?;
    // Relaxed, with no partner: detaching orders the count.
    let records = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&records);
    let profiler = devices[2].attach_lossless_profiler(move |batch| {
        counted.fetch_add(batch.len(), Relaxed);
    })?;

    let mut contenders: Vec<Contender<dyn Engine>> = Vec::new();
    for (name, device) in NAMES.into_iter().zip(&devices) {
        let replay: Box<dyn Engine> = Box::new(Replay::of_work(device, &work)?);
        contenders.push(Contender { tunes_itself: true, ..Contender::new(name, "", replay) });
    }
    for threads in Threads::choices() {
        let taskflows = [Taskflow::new(threads), Taskflow::new(threads).observed()];
        for (name, taskflow) in NAMES[4..].iter().zip(taskflows) {
            contenders.push(Contender::new(name, threads, Box::new(taskflow.with_graph(&work))));
        }
    }
    let timings = race(NAMES, contenders, &*work, Schedule::new(quick))?;
    let [off, detached, lossless, file, taskflow, observed] = timings.map(|timing| timing.median);

    profiler.detach()?;
    let records = records.load(Relaxed);
    ensure!(records > 0 && records.is_multiple_of(nodes), "{records} records of {nodes} nodes");
    let added = |with: f64, without: f64| format!("{:+.1}", (with - without) * 1e9 / nodes as f64);
    let mut cells = vec![micros(off)];
    cells.extend([detached, lossless, file].map(|with| added(with, off)));
    cells.extend([micros(taskflow), added(observed, taskflow)]);
    Ok(cells)
}
