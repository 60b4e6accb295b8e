//! Chains of dispatches that run depth first. A chain's first launches are always run so.

use std::ops::Range;

use aqlgraph::ErrorKind::NodeFailed;
use aqlgraph::{
    Buffer, Config, Exec, Graph, Grid, Kernel, KernelNode, Lanes, Result, TileMut, Window,
    Workgroup,
};

use crate::common::Rng;
use crate::rig::*;

const CHUNK: usize = 256;
const GROUPS: usize = 64;
const LEN: usize = GROUPS * CHUNK;

type Pass = (u32, usize, Window<'static, u32>, &'static mut [u32]);

/// Each element depends on its old value and on both ends of its halo. `log` gets each call's stage.
fn pass_kernel(rig: &Rig, log: &Log) -> Result<Kernel<Pass>> {
    let log = log.clone();
    rig.device.kernel(
        "pass",
        move |wg: &Workgroup, stage: u32, halo: usize, from: Window<u32>, to: &mut [u32]| {
            log.push(stage);
            let Range { start, end } = wg.items();
            let [first, last] =
                [start.saturating_sub(halo), (end + halo).min(from.range().end) - 1];
            // Some elements stand for all, which keeps an unoptimised test quick.
            for at in [0, end - start - 1] {
                to[at] = mix(stage, [to[at], from[first], from[last], from[start + at]]);
            }
        },
    )
}

fn mix(stage: u32, values: [u32; 4]) -> u32 {
    values
        .iter()
        .fold(stage + 1, |hash, value| (hash ^ value).wrapping_mul(0x9e37_79b1).rotate_left(9))
}

/// A stencil's passes back and forth between two buffers.
struct Stencil {
    graph: Graph,
    nodes: Vec<KernelNode<Pass>>,
    buffers: [Buffer<u32>; 2],
    log: Log,
}

impl Stencil {
    fn new(rig: &Rig, passes: usize, halo: usize) -> Result<Self> {
        let buffers = [rig.device.adopt((0..LEN as u32).collect())?, rig.device.zeros(LEN)?];
        let (mut graph, mut nodes, log) = (rig.graph(), Vec::new(), Log::default());
        let pass = pass_kernel(rig, &log)?;
        for stage in 0..passes {
            let (from, to) = (&buffers[stage % 2], &buffers[1 - stage % 2]);
            let args = (stage as u32, halo, from.windows(CHUNK, halo), to.chunks(CHUNK));
            nodes.push(graph.kernel(&pass, Grid::items(LEN, CHUNK), args)?);
        }
        Ok(Self { graph, nodes, buffers, log })
    }

    fn contents(&self) -> Result<[Vec<u32>; 2]> {
        Ok([self.buffers[0].to_vec()?, self.buffers[1].to_vec()?])
    }
}

/// Runs `exec`, and returns the stages that began before an earlier one had ended.
fn overtakers(rig: &Rig, exec: &Exec, log: &Log) -> Result<Vec<u32>> {
    let before = log.entries().len();
    rig.stream.run(exec)?;
    let calls = log.entries().split_off(before);
    let overtakes = |&stage: &u32| {
        calls.iter().skip_while(|&&call| call != stage).any(|&call| call + 1 == stage)
    };
    Ok((0..=*calls.iter().max().unwrap()).filter(overtakes).collect())
}

#[test]
fn passes_overlap_and_give_the_results_of_one_by_one() {
    for (workers, halo) in [(1, 0), (2, 0), (1, 3), (2, 3), (3, CHUNK), (2, CHUNK + 1)] {
        once_with(Config::new().workers(workers), move |rig| {
            let (deep, plain) = (Stencil::new(rig, 4, halo)?, Stencil::new(rig, 4, halo)?);
            let (tuned, fixed) = (deep.graph.instantiate()?, plain.graph.instantiate_with(1)?);
            assert_eq!(overtakers(rig, &tuned, &deep.log)?, [1, 2, 3]);
            assert!(overtakers(rig, &fixed, &plain.log)?.is_empty());
            for _ in 0..15 {
                assert!(deep.contents()? == plain.contents()?, "{workers} workers, halo {halo}");
                rig.stream.run(&tuned)?;
                rig.stream.run(&fixed)?;
            }
            Ok(())
        });
    }
}

#[test]
fn an_explicit_edge_is_a_barrier() {
    once(|rig| {
        let mut stencil = Stencil::new(rig, 4, 1)?;
        stencil.graph.add_edge(stencil.nodes[1], stencil.nodes[2])?;
        assert_eq!(overtakers(rig, &stencil.graph.instantiate()?, &stencil.log)?, [1, 3]);
        Ok(())
    });
}

#[test]
fn a_chain_follows_updates() {
    once(|rig| {
        let (deep, plain) = (Stencil::new(rig, 4, 0)?, Stencil::new(rig, 4, 0)?);
        let mut execs = [deep.graph.instantiate()?, plain.graph.instantiate_with(1)?];
        for (halo, is_enabled) in [(0, true), (2 * CHUNK, true), (LEN, true), (1, false), (1, true)]
        {
            for (stencil, exec) in [&deep, &plain].into_iter().zip(&mut execs) {
                let [from, to] = &stencil.buffers;
                exec.set_args(
                    stencil.nodes[2],
                    (2, halo, from.windows(CHUNK, halo), to.chunks(CHUNK)),
                )?;
                exec.set_enabled(stencil.nodes[1], is_enabled)?;
                rig.stream.run(exec)?;
            }
            assert!(deep.contents()? == plain.contents()?, "halo {halo}");
        }
        Ok(())
    });
}

#[test]
fn tiles_of_the_same_cut_overlap_and_others_do_not() {
    once(|rig| {
        let (log, buffer, mut graph) = (Log::default(), rig.device.zeros(256 * 256)?, rig.graph());
        let calls = log.clone();
        let step = rig.device.kernel(
            "step",
            move |_: &Workgroup, stage: u32, mut tile: TileMut<u32>| {
                calls.push(stage);
                assert_eq!(std::mem::replace(&mut tile.row_mut(0)[0], stage + 1), stage);
            },
        )?;
        let (matrix, calls) = (buffer.matrix(256, 256)?, log.clone());
        let other = move |_: &Workgroup, stage: u32, _: TileMut<u32>| calls.push(stage);
        for stage in 0..3 {
            graph.kernel(&step, Grid::groups(64, 1), (stage, matrix.tiles([32, 32])))?;
        }
        graph.kernel(
            &rig.device.kernel("other", other)?,
            Grid::groups(64, 1),
            (3, matrix.tiles([64, 16])),
        )?;
        assert_eq!(overtakers(rig, &graph.instantiate()?, &log)?, [1, 2]);
        Ok(())
    });
}

/// Passes with random halos between random buffers, some of which are scratch or slices.
fn random_graph(rig: &Rig, seed: u64, log: &Log) -> Result<(Graph, Buffer<u32>)> {
    const LEN: usize = 2 * GROUPS * CHUNK + 4;
    let (rng, mut graph, pass) = (&mut Rng::new(seed), rig.graph(), pass_kernel(rig, log)?);
    let all = rig.device.adopt((0..3 * LEN as u32).collect())?;
    let mut last = all.slice(..LEN)?;
    for stage in 0..10 {
        let start = if stage % 2 == 0 { 2 * LEN - rng.below(3) * 100 } else { rng.below(3) * 100 };
        let is_scratch = stage < 9 && !rng.one_in(3);
        let next = if is_scratch { graph.scratch(LEN)? } else { all.slice(start..start + LEN)? };
        let halo = *rng.pick(&[0, 0, 1, CHUNK, 2 * CHUNK + 1]);
        let args = (stage, halo, last.windows(CHUNK, halo), next.chunks(CHUNK));
        graph.kernel(&pass, Grid::items(LEN, CHUNK), args)?;
        last = next;
    }
    Ok((graph, all))
}

#[test]
fn chains_through_scratch_and_slices_give_the_results_of_one_by_one() {
    // With one worker there is one lane, so the fills of scratch are among the stages.
    for (seed, workers) in (0..12).zip([1, 1, 2].into_iter().cycle()) {
        once_with(Config::new().workers(workers), move |rig| {
            let log = Log::default();
            let [(deep, result), (plain, expected)] =
                [random_graph(rig, seed, &log)?, random_graph(rig, seed, &Log::default())?];
            let (deep, plain) = (deep.instantiate()?, plain.instantiate_with(Lanes::AtMost(1))?);
            assert!(overtakers(rig, &deep, &log)?.len() >= 7 || workers > 1, "seed {seed}");
            rig.stream.run(&plain)?;
            for _ in 0..if workers > 1 { 30 } else { 1 } {
                rig.stream.run(&deep)?;
                rig.stream.run(&plain)?;
            }
            assert!(result.to_vec()? == expected.to_vec()?, "seed {seed}");
            Ok(())
        });
    }
}

#[test]
fn a_failure_names_its_stage_and_the_next_launch_is_whole() {
    for is_profiled in [false, true] {
        once(move |rig| {
            let (deep, plain) = (Stencil::new(rig, 4, 1)?, Stencil::new(rig, 4, 1)?);
            let (mut graph, initial) = (deep.graph.clone(), plain.contents()?);
            graph.set_name(deep.nodes[2], "third")?;
            let mut exec = graph.instantiate()?;
            // It reads further than its windows go.
            exec.set_arg::<1, _>(deep.nodes[2], 2)?;
            let failed = if is_profiled {
                rig.stream.profile(&exec).map(drop)
            } else {
                rig.stream.run(&exec)
            };
            refused(failed, NodeFailed, "`third`");
            refused(deep.buffers[1].to_vec(), NodeFailed, "outside this workgroup's window");

            exec.set_arg::<1, _>(deep.nodes[2], 1)?;
            deep.buffers.iter().zip(&initial).try_for_each(|(buffer, data)| buffer.write(data))?;
            rig.stream.run(&exec)?;
            rig.stream.run(&plain.graph.instantiate_with(1)?)?;
            assert!(deep.contents()? == plain.contents()?);
            Ok(())
        });
    }
}

#[test]
fn a_profile_gives_each_stage_its_share_of_the_time_in_order() {
    once(|rig| {
        let (log, buffer, mut graph) = (Log::default(), rig.device.zeros::<u32>(LEN)?, rig.graph());
        let calls = log.clone();
        let nap = rig.device.kernel("nap", move |_: &Workgroup, stage: u32, _: &mut [u32]| {
            calls.push(stage);
            if stage == 1 {
                std::thread::sleep(GLANCE / 4);
            }
        })?;
        let mut add =
            |stage| graph.kernel(&nap, Grid::items(LEN, CHUNK), (stage, buffer.chunks(CHUNK)));
        let nodes = [add(0)?, add(1)?, add(2)?].map(|node| Some(node.id()));
        let profile = rig.stream.profile(&graph.instantiate()?)?;
        assert!(!log.entries().is_sorted());

        let records = Vec::from_iter(profile.records());
        assert_eq!(Vec::from_iter(records.iter().map(|record| record.node())), nodes);
        assert!(records.windows(2).all(|pair| pair[0].end_ns() <= pair[1].start_ns()));
        assert!(records[1].duration() > records[0].duration() + records[2].duration());
        Ok(())
    });
}
