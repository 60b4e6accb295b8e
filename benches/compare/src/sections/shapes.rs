//! Launch to completion of every shape with every body.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::engines::{self, ONETBB, OURS, PLAIN, RAYON, TASKFLOW};
use crate::machine;
use crate::plot::Plot;
use crate::race::{Schedule, race, take_turn};
use crate::shape::Shape;
use crate::table::{Table, figure, label, micros};
use crate::work::{Body, Work};

const NOTES: &str = "\
Median µs. Beside a peer's time are its best settings: workers, p for pinned, l for lightweight.
`x peer` is the peer's time over ours, so above 1 we are ahead; under 5% is a tie. The limit is a
plain loop for trivial bodies, else the larger of critical path and work / cores. Launches under
5 µs are timed in batches of that length, and their p99 is that of the batches.";

pub fn run(shapes: &[Shape], bodies: &[Body], quick: bool, plot: &mut Plot) -> Result<()> {
    shapes.iter().try_for_each(|&shape| check_edges_hold(shape).context(label(&shape)))?;
    let headings = [
        "Case",
        "Limit",
        OURS,
        "   Taskflow",
        "     oneTBB",
        "      rayon",
        "x Taskflow",
        "x oneTBB",
        "x rayon",
        "x best",
        "Over limit",
        "Our p99",
        "Best peer's p99",
    ];
    let mut table = Table::new("Launch to completion", NOTES, 18, &headings)?;
    for &body in bodies {
        for &shape in shapes {
            let case = format!("{}, {}", label(&shape), label(&body));
            let cells = measure(shape, body, quick, plot).with_context(|| case.clone())?;
            table.row(&[vec![case], cells].concat())?;
        }
    }
    Ok(())
}

/// The timed bodies ignore their predecessors, so they would not notice an engine that did too.
fn check_edges_hold(shape: Shape) -> Result<()> {
    let work = Arc::new(Work::new(shape.dag(), Body::Ordered));
    for mut contender in engines::all(&work)? {
        take_turn(&mut contender, &*work, 0, 1, 1)?;
    }
    Ok(())
}

fn measure(shape: Shape, body: Body, quick: bool, plot: &mut Plot) -> Result<Vec<String>> {
    let work = Arc::new(Work::new(shape.dag(), body));
    let names = [OURS, PLAIN, TASKFLOW, ONETBB, RAYON];
    let [ours, plain, peers @ ..] =
        race(names, engines::all(&work)?, &*work, Schedule::new(quick))?;
    let limit = plain.median * work.limit_share(machine::cores());
    let best = peers.iter().min_by(|a, b| a.median.total_cmp(&b.median)).expect("there are peers");
    let times =
        Vec::from_iter(names[2..].iter().copied().zip(peers.iter().map(|peer| peer.median)));
    plot.add(&format!("Nodes: {}", label(&body)), &label(&shape), ours.median, &times);

    let mut cells = vec![micros(limit), micros(ours.median)];
    cells.extend(peers.iter().map(|peer| format!("{} {:3}", micros(peer.median), peer.settings)));
    cells.extend(peers.iter().chain([best]).map(|peer| figure(peer.median / ours.median)));
    cells.extend([figure(ours.median / limit), micros(ours.p99), micros(best.p99)]);
    Ok(cells)
}
