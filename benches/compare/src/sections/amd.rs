//! Host costs of the AMD device beside those of AMD's newest HIP, on the simulated driver.

use anyhow::Result;

use crate::graph_bench::{Figures, GraphBench, Hip, Packets, spelling};
use crate::machine::Disturbance;
use crate::shape::Shape;
use crate::table::{Table, figure, label};

const CONTENDERS: [Hip; 4] = [Hip::Amd(4), Hip::Amd(1), Hip::Ours(None), Hip::Ours(Some(4))];

/// Medians over the rounds, in µs.
#[derive(Clone, Copy)]
struct Costs {
    instantiate: f64,
    update: f64,
    launch: f64,
    /// Ours only.
    limit: f64,
}

pub fn run(shapes: &[Shape], quick: bool) -> Result<()> {
    let Some(bench) = GraphBench::prepare()? else { return Ok(()) };
    let spellings: Vec<String> = shapes.iter().map(|&shape| spelling(shape).into()).collect();
    let mut packets = Vec::new();
    for hip in CONTENDERS {
        if matches!(hip, Hip::Ours(_)) {
            bench.check(hip, &spellings)?;
        }
        packets.push(bench.count(hip, &spellings)?);
    }
    print_barriers(shapes, &packets, &bench.rocm_version()?)?;

    let disturbance = Disturbance::start()?;
    let rounds = if quick { 1 } else { 5 };
    let costs = measure(&bench, &spellings, &packets, rounds)?;
    print_launches(shapes, &costs, disturbance.cores()?)?;
    let notes = "Host µs in `hipGraphInstantiate`.";
    print_costs("instantiation", notes, shapes, &costs, |costs| costs.instantiate)?;
    let notes =
        "Host µs in `hipGraphExecUpdate` of every node, and what that adds to the next launch.";
    print_costs("a whole-graph update", notes, shapes, &costs, |costs| costs.update)?;
    print_plain_launches(&bench, rounds)?;
    print_endurance(&bench, quick)
}

/// For each shape, each contender's costs. The contenders take turns at each shape.
fn measure(
    bench: &GraphBench,
    spellings: &[String],
    packets: &[Vec<Packets>],
    rounds: usize,
) -> Result<Vec<[Costs; 4]>> {
    let of_shape = |(index, spelling): (usize, &String)| {
        let mut runs: [Vec<Figures>; 4] = Default::default();
        for _ in 0..rounds {
            for ((hip, packets), runs) in CONTENDERS.into_iter().zip(packets).zip(&mut runs) {
                let shape = match hip {
                    Hip::Amd(_) => spelling.clone(),
                    Hip::Ours(_) => format!("{spelling}@{}", packets[index].all),
                };
                runs.extend(bench.run(hip, "time", &[shape])?);
            }
        }
        let [a, b, c, d] = runs.map(|runs| -> Result<Costs> {
            let [instantiate, update, launch, limit] =
                ["instantiate", "update", "launch", "limit"].map(|key| median(&runs, key));
            Ok(Costs { instantiate: instantiate?, update: update?, launch: launch?, limit: limit? })
        });
        Ok([a?, b?, c?, d?])
    };
    spellings.iter().enumerate().map(of_shape).collect()
}

fn median(runs: &[Figures], key: &str) -> Result<f64> {
    let mut values = runs.iter().map(|run| run.number(key)).collect::<Result<Vec<_>>>()?;
    values.sort_by(f64::total_cmp);
    Ok(values[values.len() / 2])
}

fn print_barriers(shapes: &[Shape], packets: &[Vec<Packets>], version: &str) -> Result<()> {
    let headings = ["Shape", "AMD, 4 queues", "Its length", "Ours, 4 queues", "Its length", "Ours"];
    let notes = format!(
        "In one launch and the wait for it, beside HIP {version}. A plan's length is its time if \
         each kernel takes 1."
    );
    let mut table = Table::new("AMD device: barrier packets", &notes, 10, &headings)?;
    shapes.iter().enumerate().try_for_each(|(index, shape)| {
        let [amd, _, automatic, ours] = std::array::from_fn(|hip| packets[hip][index]);
        let cells = [amd.barriers, amd.length, ours.barriers, ours.length, automatic.barriers];
        table.row(&row(label(shape), cells.map(|count| count.to_string())))
    })
}

fn print_launches(shapes: &[Shape], costs: &[[Costs; 4]], others: f64) -> Result<()> {
    let headings =
        ["Shape", "AMD, 4 queues", "AMD, 1 queue", "Ours", "Limit", "÷ AMD's better", "÷ allowed"];
    for (ours, setting) in [(2, "default settings"), (3, "4 queues forced")] {
        let notes = format!(
            "Host µs in `hipGraphLaunch`, ours with {setting}. The limit copies as many packets into \
             a ROCr ring and rings its doorbell; 0.5 µs and 1.5 times that is allowed. \
             Other processes kept {others:.2} cores busy."
        );
        let mut table = Table::new("AMD device: a launch", &notes, 10, &headings)?;
        for (shape, costs) in shapes.iter().zip(costs) {
            let ([four, one, ..], Costs { launch, limit, .. }) =
                (costs.map(|costs| costs.launch), costs[ours]);
            let (of_amd, of_allowed) = (launch / four.min(one), launch / (0.5 + 1.5 * limit));
            let cells = [four, one, launch, limit, of_amd, of_allowed];
            table.row(&row(label(shape), cells.map(figure)))?;
        }
    }
    Ok(())
}

fn print_costs(
    title: &str,
    notes: &str,
    shapes: &[Shape],
    costs: &[[Costs; 4]],
    cost: fn(Costs) -> f64,
) -> Result<()> {
    let headings = ["Shape", "AMD, 4 queues", "AMD, 1 queue", "Ours", "Ours, 4 queues"];
    let mut table = Table::new(&format!("AMD device: {title}"), notes, 10, &headings)?;
    shapes.iter().zip(costs).try_for_each(|(shape, costs)| {
        table.row(&row(label(shape), costs.map(|costs| figure(cost(costs)))))
    })
}

fn print_plain_launches(bench: &GraphBench, rounds: usize) -> Result<()> {
    let notes = "Host µs in each `hipModuleLaunchKernel`, of so many on a stream that has drained.";
    let mut table =
        Table::new("AMD device: a plain launch", notes, 10, &["Launches", "AMD", "Ours"])?;
    for launches in [1, 100] {
        let mut runs: [Vec<Figures>; 2] = Default::default();
        for _ in 0..rounds {
            for (hip, runs) in [Hip::Amd(4), Hip::Ours(None)].into_iter().zip(&mut runs) {
                runs.extend(bench.run(hip, "plain", &[format!("chain:{launches}")])?);
            }
        }
        let [amd, ours] = runs.map(|runs| median(&runs, "launch"));
        table.row(&row(launches.to_string(), [amd?, ours?].map(figure)))?;
    }
    Ok(())
}

fn print_endurance(bench: &GraphBench, quick: bool) -> Result<()> {
    let (nodes, launches) = if quick { (100_000, 10_000) } else { (1_000_000, 100_000) };
    let keys = ["build_ms", "instantiate_ms", "launch1_ms", "launch2_ms", "rss_mb"];
    let headings = ["Nodes", "Build, ms", "Instantiate, ms", "Launch, ms", "Again, ms", "MB"];
    let mut table = Table::new("AMD device: a long chain", "Ours alone.", 10, &headings)?;
    let chain = bench.run(Hip::Ours(None), "once", &[format!("chain:{nodes}")])?;
    let cells: Result<Vec<_>> = keys.iter().map(|key| Ok(chain[0].text(key)?.into())).collect();
    table.row(&row(nodes.to_string(), cells?))?;

    let notes = format!("Ours alone, with 4 queues forced: {launches} launches without a sync.");
    let headings = ["Shape", "Resident MB at each quarter", "After a sync"];
    let mut table = Table::new("AMD device: memory", &notes, 10, &headings)?;
    for shape in [Shape::Single, Shape::Diamonds, Shape::Wavefront] {
        let mode = format!("flood={launches}");
        let flood = bench.run(Hip::Ours(Some(4)), &mode, &[spelling(shape).into()])?;
        let (along, after) = (flood[0].text("rss_mb")?, flood[0].text("rss_mb_after_sync")?);
        table.row(&[label(&shape), along.replace(',', ", "), after.into()])?;
    }
    Ok(())
}

fn row(first: String, rest: impl IntoIterator<Item = String>) -> Vec<String> {
    [first].into_iter().chain(rest).collect()
}
