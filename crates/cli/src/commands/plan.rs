//! `aqlgraph plan`.

use std::io::{self, Write};

use anyhow::Result;
use aqlgraph::aql::Body;
use aqlgraph::{Placement, Plan};
use console::{Alignment, style};
use serde::Serialize;

use super::write_json;
use crate::stand_in::{self, StandIn};
use crate::text::{Table, count, printable};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    graph: stand_in::Args,
    /// How to show the plan
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Each lane's nodes and what they wait for
    Text,
    /// The same, for programs
    Json,
    /// A Graphviz drawing
    Dot,
    /// Each lane's AQL packets
    Packets,
}

/// A plan, with the times that the stated costs would give if waits cost nothing.
#[derive(Serialize)]
struct Schedule<'a> {
    lanes: Vec<Vec<Step<'a>>>,
    length: f64,
    critical_path: f64,
    total_cost: f64,
    packets: usize,
    barriers: usize,
}

#[derive(Serialize)]
struct Step<'a> {
    node: &'a str,
    waits: Vec<&'a str>,
    name: &'a str,
    cost: f64,
    start: f64,
    predecessors: Vec<&'a str>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let graph = StandIn::load(&args.graph, 0)?;
    let plan = graph.exec.plan()?;
    match args.format {
        Format::Text => write_text(out, &graph, &plan)?,
        Format::Json => write_json(out, &schedule(&graph, &plan))?,
        Format::Dot => out.write_all(graph.exec.to_dot()?.as_bytes())?,
        Format::Packets => write_packets(out, &graph, &plan)?,
    }
    Ok(())
}

fn schedule<'a>(graph: &'a StandIn, plan: &Plan) -> Schedule<'a> {
    let mut ends: Vec<Option<f64>> = vec![None; graph.file.tasks.len()];
    let mut lanes: Vec<Vec<Step>> = plan.lanes().iter().map(|_| Vec::new()).collect();
    let mut predecessors = vec![Vec::new(); graph.file.tasks.len()];
    for &(from, to) in &graph.file.edges {
        predecessors[to].push(graph.file.tasks[from].id.as_str());
    }
    // Each lane runs until it meets a wait for a node that has not ended yet.
    let mut has_moved = true;
    while std::mem::take(&mut has_moved) {
        for (lane, steps) in plan.lanes().iter().zip(&mut lanes) {
            for Placement { node, waits, .. } in &lane.nodes()[steps.len()..] {
                let free = steps.last().map_or(0.0, |last| last.start + last.cost);
                let start =
                    waits.iter().try_fold(free, |start, wait| Some(ends[wait.index()]?.max(start)));
                let Some(start) = start else { break };
                let task = graph.task(*node);
                let waits = waits.iter().map(|&wait| graph.task(wait).id.as_str()).collect();
                steps.push(Step {
                    node: &task.id,
                    waits,
                    name: &task.name,
                    cost: task.cost,
                    start,
                    predecessors: std::mem::take(&mut predecessors[node.index()]),
                });
                (ends[node.index()], has_moved) = (Some(start + task.cost), true);
            }
        }
    }
    Schedule {
        lanes,
        length: ends.into_iter().flatten().fold(0.0, f64::max),
        critical_path: graph.file.critical_path,
        total_cost: graph.file.total_cost(),
        packets: plan.packet_count(),
        barriers: plan.barrier_count(),
    }
}

/// A sum of costs, without the noise of its last digits.
fn cost(cost: f64) -> String {
    format!("{cost:.6}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn write_text(out: &mut impl Write, graph: &StandIn, plan: &Plan) -> io::Result<()> {
    let schedule = schedule(graph, plan);
    writeln!(
        out,
        "{} and {} make {}, {} and {} ({}).",
        count(graph.file.tasks.len(), "node", "nodes"),
        count(graph.file.edges.len(), "edge", "edges"),
        count(schedule.lanes.len(), "lane", "lanes"),
        count(plan.wait_count(), "wait", "waits"),
        count(schedule.packets, "packet", "packets"),
        count(schedule.barriers, "barrier", "barriers"),
    )?;
    writeln!(
        out,
        "By the stated costs it takes {}; the limit is {} (critical path {}, total cost {}).",
        cost(schedule.length),
        cost(graph.limit(schedule.lanes.len())),
        cost(schedule.critical_path),
        cost(schedule.total_cost),
    )?;
    for (lane, steps) in schedule.lanes.iter().enumerate() {
        writeln!(out, "\n{}", style(format!("Lane {lane}")).bold())?;
        let rows = steps.iter().map(|step| {
            let node = if step.name == step.node {
                step.node.to_owned()
            } else {
                format!("{} ({})", step.node, step.name)
            };
            vec![cost(step.start), cost(step.cost), node, step.waits.join(", ")]
        });
        let (left, right) = (Alignment::Left, Alignment::Right);
        let columns = vec![("start", right), ("cost", right), ("node", left), ("waits for", left)];
        Table { columns, rows: rows.collect() }.print(out, "  ")?;
    }
    Ok(())
}

fn write_packets(out: &mut impl Write, graph: &StandIn, plan: &Plan) -> io::Result<()> {
    for (index, lane) in plan.lanes().iter().enumerate() {
        writeln!(out, "{}", style(format!("Lane {index}")).bold())?;
        let mut nodes = lane.nodes().iter();
        for packet in lane.packets() {
            let is_dispatch = matches!(packet.body(), Ok(Body::KernelDispatch(_)));
            match is_dispatch.then(|| nodes.next()).flatten() {
                Some(placed) => {
                    writeln!(out, "  node {}: {packet}", printable(&graph.task(placed.node).id))?
                }
                None => writeln!(out, "  {packet}")?,
            }
        }
    }
    Ok(())
}
