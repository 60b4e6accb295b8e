//! Host costs of the AMD device beside those of AMD's HIP 6.3.3, on the simulated driver.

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
    print_barriers(shapes, &packets)?;

    let disturbance = Disturbance::start()?;
    let costs = measure(&bench, &spellings, &packets, if quick { 1 } else { 5 })?;
    print_launches(shapes, &costs, disturbance.cores()?)?;
    print_instantiation(shapes, &costs)?;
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
            let [instantiate, launch, limit] =
                ["instantiate", "launch", "limit"].map(|key| median(&runs, key));
            Ok(Costs { instantiate: instantiate?, launch: launch?, limit: limit? })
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

fn print_barriers(shapes: &[Shape], packets: &[Vec<Packets>]) -> Result<()> {
    let headings = ["Shape", "AMD, 4 queues", "AMD, 1 queue", "Ours", "Ours, 4 queues"];
    let notes = "In one launch. The total leaves out the chains of 10 and 100.";
    let mut table = Table::new("AMD device: barrier packets", notes, 10, &headings)?;
    let mut totals = [0; 4];
    for (index, shape) in shapes.iter().enumerate() {
        let barriers: [usize; 4] = std::array::from_fn(|hip| packets[hip][index].barriers);
        if !matches!(shape, Shape::Chain10 | Shape::Chain100) {
            totals.iter_mut().zip(barriers).for_each(|(total, count)| *total += count);
        }
        table.row(&row(label(shape), barriers.map(|count| count.to_string())))?;
    }
    table.row(&row("total".into(), totals.map(|count| count.to_string())))
}

fn print_launches(shapes: &[Shape], costs: &[[Costs; 4]], others: f64) -> Result<()> {
    let headings =
        ["Shape", "AMD, 4 queues", "AMD, 1 queue", "Ours", "Limit", "÷ AMD's better", "÷ allowed"];
    for (ours, setting) in [(2, "default settings"), (3, "4 queues forced")] {
        let notes = format!(
            "Host µs in `hipGraphLaunch`, ours with {setting}. The limit copies as many packets into \
             a ROCr ring and rings its doorbell; 1 µs and twice that is allowed. \
             Other processes kept {others:.2} cores busy."
        );
        let mut table = Table::new("AMD device: a launch", &notes, 10, &headings)?;
        for (shape, costs) in shapes.iter().zip(costs) {
            let ([four, one, ..], Costs { launch, limit, .. }) =
                (costs.map(|costs| costs.launch), costs[ours]);
            let (of_amd, of_allowed) = (launch / four.min(one), launch / (1.0 + 2.0 * limit));
            let cells = [four, one, launch, limit, of_amd, of_allowed];
            table.row(&row(label(shape), cells.map(figure)))?;
        }
    }
    Ok(())
}

fn print_instantiation(shapes: &[Shape], costs: &[[Costs; 4]]) -> Result<()> {
    let headings = ["Shape", "AMD, 4 queues", "AMD, 1 queue", "Ours", "Ours, 4 queues"];
    let notes = "Host µs in `hipGraphInstantiate`.";
    let mut table = Table::new("AMD device: instantiation", notes, 10, &headings)?;
    shapes.iter().zip(costs).try_for_each(|(shape, costs)| {
        table.row(&row(label(shape), costs.map(|costs| figure(costs.instantiate))))
    })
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
