//! One pass of a loop whose only node counts and decides whether to go on.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, ensure};
use aqlgraph::{Buffer, Device, Graph, Grid, Workgroup};

use crate::engines::ours::Replay;
use crate::engines::{Contender, Engine, OURS, TASKFLOW, Turn, cpp};
use crate::machine::Threads;
use crate::race::{Job, Schedule, race};
use crate::table::{Table, figure};

const PASSES: u32 = 10_000;
const NOTES: &str = "\
Median ns a pass, in launches of 10,000 passes. Taskflow runs one condition task that is its own
successor. Above 1 we are ahead.";

enum Counter {
    Ours(Box<Replay>, Buffer<u32>),
    Taskflow(cpp::Peer, Arc<AtomicU32>),
}

impl Engine for Counter {
    fn enter(&mut self, turn: Turn) {
        match self {
            Self::Ours(replay, _) => replay.enter(turn),
            Self::Taskflow(peer, _) => peer.enter(turn),
        }
    }
}

struct Counting;

impl Job<Counter> for Counting {
    fn check(&self, counter: &mut Counter) -> Result<()> {
        let passes = match counter {
            Counter::Ours(_, count) => count.with_mut(|count| std::mem::take(&mut count[0]))?,
            // Relaxed: leaving the executor has ordered the loop before this.
            Counter::Taskflow(_, count) => count.swap(0, Ordering::Relaxed),
        };
        ensure!(passes == PASSES, "the loop made {passes} passes, not {PASSES}");
        Ok(())
    }
}

fn count_pass(_: &Workgroup, count: &mut [u32], go_on: &mut [u32]) {
    count[0] += 1;
    go_on[0] = u32::from(count[0] < PASSES);
}

fn our_counter() -> Result<Counter> {
    let device = Device::cpu()?;
    let (count, go_on) = (device.zeros(1)?, device.zeros(1)?);
    let mut pass = Graph::new(&device);
    let kernel = device.kernel("count_pass", count_pass)?;
    pass.kernel(&kernel, Grid::single(), (count.whole(), go_on.whole()))?;
    let mut graph = Graph::new(&device);
    graph.fill(&count, 0)?;
    graph.fill(&go_on, 1)?;
    graph.while_loop(&go_on, &pass)?;
    Ok(Counter::Ours(Box::new(Replay::new(&device, &graph)?), count))
}

pub fn run(quick: bool) -> Result<()> {
    let headings = ["Case", OURS, TASKFLOW, "x Taskflow", "Our p99", "Taskflow's p99"];
    let mut table = Table::new("A while loop", NOTES, 18, &headings)?;
    let mut contenders = vec![Contender::new(OURS, "", Box::new(our_counter()?))];
    for threads in Threads::choices() {
        let (peer, count) = cpp::Taskflow::new(threads).with_loop(PASSES);
        contenders.push(Contender::new(
            TASKFLOW,
            threads,
            Box::new(Counter::Taskflow(peer, count)),
        ));
    }
    let [ours, taskflow] = race([OURS, TASKFLOW], contenders, &Counting, Schedule::new(quick))?;
    let nanos = |seconds| figure(seconds * 1e9 / f64::from(PASSES));
    table.row(&[
        "one trivial kernel".to_owned(),
        nanos(ours.median),
        format!("{} {}", nanos(taskflow.median), taskflow.settings),
        figure(taskflow.median / ours.median),
        nanos(ours.p99),
        nanos(taskflow.p99),
    ])?;
    Ok(())
}
