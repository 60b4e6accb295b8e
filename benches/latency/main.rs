//! What each step of a launch's life costs. `scripts/compare` sets these against other engines.

mod chain;
mod launch;
mod primitives;
mod update;

use std::time::Duration;

use criterion::Criterion;

fn main() -> aqlgraph::Result<()> {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_millis(1200))
        .sample_size(20)
        .nresamples(10_000)
        .configure_from_args();
    launch::to_completion(&mut criterion)?;
    launch::alone(&mut criterion)?;
    launch::with_host_access(&mut criterion)?;
    launch::captured_or_one_by_one(&mut criterion)?;
    update::one_argument(&mut criterion)?;
    update::memory_over_a_million_rounds(&mut criterion)?;
    update::whole_graph(&mut criterion)?;
    primitives::publish(&mut criterion);
    primitives::signal_round_trip(&mut criterion);
    criterion.final_summary();
    Ok(())
}
