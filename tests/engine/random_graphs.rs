//! Random graphs equal a serial run under every setting, and their plans are right and minimal.

use std::collections::HashSet;

use aqlgraph::{Config, Device, Lanes, Placement, Result};
use proptest::prelude::any;
use proptest::test_runner::{self, RngSeed, TestRunner};

use crate::common::within;
use crate::plan_check::check;
use crate::recipe::{MAX_NODES, Recipe};
use crate::support::{device, test};

const LANES: [Lanes; 7] = [
    Lanes::Auto,
    Lanes::AtMost(0),
    Lanes::AtMost(1),
    Lanes::AtMost(2),
    Lanes::AtMost(4),
    Lanes::AtMost(8),
    Lanes::Overlapped,
];

/// Enough for the survey, every trial, and some of the plan that wins.
const TUNING_LAUNCHES: usize = 40;

/// Calls `property` with `cases` recipes. The same `seed` always gives the same ones.
pub fn for_recipes(
    seed: u64,
    cases: u32,
    property: impl Fn(Recipe) -> Result<()> + Send + 'static,
) {
    let config = test_runner::Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 16,
        ..Default::default()
    };
    within(300, move || {
        let run = |(len, seed)| Ok(property(Recipe::random(seed, len))?);
        let outcome = TestRunner::new(config).run(&(1..=MAX_NODES, any::<u64>()), run);
        outcome.unwrap_or_else(|failure| panic!("{failure}"));
    });
}

fn equals_a_serial_run(seed: u64, workers: usize, indirect: bool, capture: bool) {
    let roomy = Config::new().workers(workers).indirect(indirect).packet_capture(capture);
    let configs =
        [roomy.clone(), roomy.clone().queue_size(64), roomy.queue_size(64).max_signals(4)];
    for_recipes(seed, 6, move |recipe| {
        let mut memory = Recipe::first_memory();
        let expected = [1, 3].map(|launches| {
            (0..launches).for_each(|_| recipe.run_serially(&mut memory));
            memory.clone()
        });
        for (config, lanes) in configs.iter().flat_map(|config| LANES.map(|l| (config, l))) {
            let device = Device::cpu_with(match lanes {
                Lanes::AtMost(count) => config.clone().graph_queues(count),
                _ => config.clone().async_queue(lanes == Lanes::Overlapped),
            })?;
            let (built, streams) = (recipe.build(&device)?, [device.stream()?, device.stream()?]);
            let exec = built.graph.instantiate()?;
            check(&exec.plan()?, &recipe, &built, indirect, lanes == Lanes::Overlapped);
            streams[0].run(&exec)?;
            assert!(built.memory()? == expected[0], "after `run` on {device:?}");
            for stream in [0, 0, 1] {
                streams[stream].launch(&exec)?;
            }
            assert!(built.memory()? == expected[1], "after launches on {device:?}");
        }
        Ok(())
    });
}

macro_rules! serial_run_tests {
    ($($name:ident: $seed:literal, $workers:literal, $indirect:literal, $capture:literal;)+) => {$(
        #[test]
        fn $name() {
            equals_a_serial_run($seed, $workers, $indirect, $capture);
        }
    )+};
}

serial_run_tests! {
    one_worker_indirect: 1, 1, true, true;
    one_worker_indirect_without_capture: 2, 1, true, false;
    one_worker_copied: 3, 1, false, true;
    one_worker_copied_without_capture: 4, 1, false, false;
    three_workers_indirect: 5, 3, true, true;
    three_workers_indirect_without_capture: 6, 3, true, false;
    three_workers_copied: 7, 3, false, true;
    three_workers_copied_without_capture: 8, 3, false, false;
}

/// Nothing runs here, so many more graphs fit in the time.
#[test]
fn plans_keep_every_edge_with_no_spare_wait() {
    test(|| {
        let devices = [(device(2, true)?, true), (device(2, false)?, false)];
        for_recipes(9, 50, move |recipe| {
            for (device, indirect) in &devices {
                let built = recipe.build(device)?;
                for lanes in LANES {
                    let plan = built.graph.instantiate_with(lanes)?.plan()?;
                    check(&plan, &recipe, &built, *indirect, lanes == Lanes::Overlapped);
                    if let Lanes::AtMost(most @ 1..) = lanes {
                        assert!(plan.lanes().len() <= most);
                    }
                }
            }
            Ok(())
        });
        Ok(())
    });
}

/// Returns how many different plans it saw.
fn tune(recipe: &Recipe, config: Config, launches_at_once: usize) -> Result<usize> {
    let device = Device::cpu_with(config.indirect(true))?;
    let (built, stream) = (recipe.build(&device)?, device.stream()?);
    let (exec, mut memory) = (built.graph.instantiate_with(Lanes::Auto)?, Recipe::first_memory());
    let mut seen = HashSet::new();
    for _ in 0..TUNING_LAUNCHES.div_ceil(launches_at_once) {
        let plan = exec.plan()?;
        let key = |at: &Placement| (at.node, at.waits.clone());
        let lanes = plan.lanes().iter().map(|lane| lane.nodes().iter().map(key).collect());
        if seen.insert(lanes.collect::<Vec<Vec<_>>>()) {
            check(&plan, recipe, &built, true, false);
        }
        (1..launches_at_once).try_for_each(|_| stream.launch(&exec).map(drop))?;
        stream.run(&exec)?;
        (0..launches_at_once).for_each(|_| recipe.run_serially(&mut memory));
        assert!(built.memory()? == memory, "on {device:?}");
    }
    Ok(seen.len())
}

#[test]
fn every_plan_that_the_tuner_tries_is_right() {
    test(|| {
        for (seed, effort) in (0..8).zip([0, 2000].into_iter().cycle()) {
            let mut recipe = Recipe::random(seed, 60);
            recipe.effort = effort;
            let plans = tune(&recipe, Config::new().workers(2), 1)?;
            assert!(plans > 1, "recipe {seed} kept its first plan");
        }
        Ok(())
    });
}

/// These launches were published for another number of lanes than the tuner then wants.
#[test]
fn plans_may_change_under_queued_launches() {
    for_recipes(10, 6, |mut recipe| {
        tune(&recipe, Config::new().workers(3).queue_size(64).max_signals(4), 20)?;
        recipe.effort = 2000;
        tune(&recipe, Config::new().workers(2).packet_capture(false), 5).map(drop)
    });
}
