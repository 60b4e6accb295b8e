//! Launches when the machine is not the engine's own, or the engine is not warm.

use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use crate::engines::{self, ONETBB, OURS, PLAIN, RAYON, TASKFLOW};
use crate::race::{Schedule, Timing, race};
use crate::shape::Shape;
use crate::table::{Table, figure, label, micros};
use crate::work::{Body, Work};
use crate::{crowd, machine};

const NOTES: &str = "\
Median and 99th percentile in µs, beside the peer with the best median and the best percentile of
any peer. `x mean` is the best mean of any peer over ours, since a median can hide stalls. Above 1
we are ahead. With four threads, each launches a graph of its own, on one device or on a peer's pool
of its own, and the first figure is the time of all over their launches.";

/// Far longer than any engine's workers stay awake.
const SLEEP: Duration = Duration::from_millis(3);

const CASES: [(Shape, Body); 4] = [
    (Shape::Wavefront, Body::Trivial),
    (Shape::Dense, Body::OneMicro),
    (Shape::Wavefront, Body::OneMicro),
    (Shape::Layered, Body::TwentyMicros),
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Strain {
    /// Each launch comes after the workers have gone to sleep
    Asleep,
    /// Four threads launch at once
    Threads,
    /// The process may use one core
    OneCore,
    /// Another process keeps a core busy
    Busy,
}

/// The parts that this program plays for itself.
#[derive(Args)]
pub struct Roles {
    #[arg(long, hide = true)]
    spin: bool,
    #[arg(long, hide = true)]
    confined: Option<usize>,
}

impl Roles {
    pub fn play_if_asked(&self, quick: bool) -> Option<Result<()>> {
        if self.spin {
            // Its standard input closes when its parent ends, however that ends.
            std::thread::spawn(|| std::process::exit(std::io::stdin().lines().count() as i32));
            loop {
                std::hint::black_box(());
            }
        }
        let cells = cells_of(measure(CASES[self.confined?], Schedule::new(quick)));
        Some(cells.map(|cells| println!("{}", cells.join("\t"))))
    }
}

/// A process that keeps one core busy.
pub struct Rival(Child);

impl Rival {
    pub fn start() -> Result<Self> {
        Ok(Self(
            Command::new(std::env::current_exe()?).arg("--spin").stdin(Stdio::piped()).spawn()?,
        ))
    }
}

impl Drop for Rival {
    fn drop(&mut self) {
        self.0.wait().expect("it is our child");
    }
}

pub fn run(strains: &[Strain], quick: bool) -> Result<()> {
    let headings =
        ["Case", OURS, "           Best peer", "x best", "x mean", "Our p99", "Best p99", "x p99"];
    let mut table = Table::new("Under strain", NOTES, 28, &headings)?;
    let schedule = Schedule::new(quick);
    for &strain in strains {
        for (nth, case) in CASES.into_iter().enumerate() {
            let name = format!("{}: {}, {}", label(&strain), label(&case.0), label(&case.1));
            let cells = match strain {
                Strain::Asleep => cells_of(measure(case, Schedule { pause: SLEEP, ..schedule })),
                Strain::Threads => cells_of(crowd::race(NAMES, case, schedule.rounds)),
                Strain::OneCore => on_one_core(nth, quick),
                // Long turns, or the two processes would seldom meet in one.
                Strain::Busy => Rival::start().and_then(|_rival| {
                    cells_of(measure(
                        case,
                        Schedule { turn: 5 * schedule.turn, most_samples: 10_000, ..schedule },
                    ))
                }),
            };
            table.row(&[vec![name.clone()], cells.context(name)?].concat())?;
        }
    }
    Ok(())
}

const NAMES: [&str; 4] = [OURS, TASKFLOW, ONETBB, RAYON];

fn measure((shape, body): (Shape, Body), schedule: Schedule) -> Result<[Timing; 4]> {
    let work = Arc::new(Work::new(shape.dag(), body));
    let mut contenders = engines::all(&work)?;
    contenders.retain(|contender| contender.name != PLAIN);
    race(NAMES, contenders, &*work, schedule)
}

fn cells_of(timings: Result<[Timing; 4]>) -> Result<Vec<String>> {
    let [ours, peers @ ..] = timings?;
    let named = NAMES[1..].iter().zip(&peers);
    let (name, best) = named.min_by(|a, b| a.1.median.total_cmp(&b.1.median)).expect("three");
    let least = |of: fn(&Timing) -> f64| peers.iter().map(of).fold(f64::MAX, f64::min);
    let best_p99 = least(|peer| peer.p99);
    Ok(vec![
        micros(ours.median),
        format!("{} {name} {}", micros(best.median), best.settings),
        figure(best.median / ours.median),
        figure(least(|peer| peer.mean) / ours.mean),
        micros(ours.p99),
        micros(best_p99),
        figure(best_p99 / ours.p99),
    ])
}

/// In a new process, as under `taskset`, so that every engine sizes its pool by what it finds.
fn on_one_core(case: usize, quick: bool) -> Result<Vec<String>> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--confined", &case.to_string()]).args(quick.then_some("--quick"));
    machine::pin_thread(0);
    let output = command.stderr(Stdio::inherit()).output();
    machine::unpin_thread();
    let output = output?;
    ensure!(output.status.success(), "the confined process failed");
    Ok(String::from_utf8(output.stdout)?.trim_end().split('\t').map(String::from).collect())
}
