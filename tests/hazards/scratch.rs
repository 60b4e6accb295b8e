//! Scratch buffers that share memory stay apart in time, whatever updates do to the plan.

use aqlgraph::{Lanes, Workgroup};

use crate::rig::*;

#[test]
fn sharing_outlasts_the_inferred_edges_that_allowed_it() {
    for keeps_fills in [false, true] {
        once(move |rig| {
            let mut graph = rig.graph();
            let (a, b) = (graph.scratch::<u32>(1)?, graph.scratch::<u32>(1)?);
            let zeros: Vec<_> = graph.nodes().map(|node| node.id()).collect();
            if !keeps_fills {
                zeros.iter().try_for_each(|&zero| graph.remove_node(zero))?;
            }
            let work =
                rig.device.kernel("work", |_: &Workgroup, _: &mut [u32], _: &mut [u32]| {})?;
            let ([link, apart], cells) = (rig.cells(), rig.device.zeros::<u32>(24)?);
            let first = graph.kernel(&work, ONE, (a.whole(), link.whole()))?;
            let second = graph.kernel(&work, ONE, (b.whole(), link.whole()))?;
            let cell = |at: usize| cells.slice(at..=at).unwrap();
            let fills: Vec<_> = (0..24).map(|at| graph.fill(&cell(at), 0).unwrap()).collect();
            let mut exec = graph.instantiate_with(Lanes::AtMost(0))?;
            let shared = exec.plan()?.scratch_bytes();
            assert_eq!(shared, 4);

            exec.set_args(second, (b.whole(), apart.whole()))?;
            if keeps_fills {
                exec.set_fill(zeros[1], &b.slice(..0)?, 0)?;
            }
            // Each new conflict needs a new plan, and those keep only the latest inferred edges.
            for pair in 0..12 {
                exec.set_fill(fills[2 * pair + 1], &cell(2 * pair), 0)?;
                let plan = exec.plan()?;
                let (mut before, mut unseen) = (Vec::new(), vec![second.id()]);
                while let Some(node) = unseen.pop() {
                    for lane in plan.lanes().iter().map(|lane| lane.nodes()) {
                        if let Some(at) = lane.iter().position(|placed| placed.node == node) {
                            unseen.extend(lane[at].waits.iter().copied());
                            unseen.extend(lane[..at].last().map(|placed| placed.node));
                        }
                    }
                    before.push(node);
                }
                assert!(before.contains(&first.id()), "unordered in plan {pair}");
            }
            Ok(())
        });
    }
}
