//! An exec and its plan as Graphviz DOT.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Exec;
use crate::error::{Error, ErrorKind, Result};
use crate::graph::dot::Drawing;
use crate::process::PerProcess;

impl Exec {
    /// Like [`Graph::to_dot`](crate::Graph::to_dot), with the present plan: each node's queue,
    /// counted from the stream's own, and the waits across queues in red.
    pub fn to_dot(&self) -> Result<String> {
        self.with_instance(|instance| {
            let mut drawing = Drawing::of(&instance.flat);
            for block in &instance.lowered.commands.blocks {
                let plan = block.plan();
                let node = |vertex: u32| block.shape.nodes[vertex as usize];
                for (placed, waits) in plan.steps() {
                    drawing.queues.insert(node(placed.vertex), placed.lane);
                    let producers =
                        waits.iter().map(|wait| node(plan.order[wait.1 as usize].vertex));
                    drawing.waits.extend(producers.map(|producer| (producer, node(placed.vertex))));
                }
            }
            Ok(drawing.to_string())
        })
    }

    /// Writes the file that `DEBUG_HIP_GRAPH_DOT_PRINT` asks for, under the name that HIP uses.
    pub(super) fn print_dot(&self) -> Result<()> {
        static PRINTED: PerProcess<AtomicU64> = PerProcess::new();
        // Relaxed, with no partner: only uniqueness matters.
        let number = PRINTED.get().fetch_add(1, Ordering::Relaxed) + 1;
        let name = format!("graph_{}_dot_print_{number}", std::process::id());
        std::fs::write(&name, self.to_dot()?).map_err(|why| {
            let message = format!("cannot write the DEBUG_HIP_GRAPH_DOT_PRINT file {name}: {why}");
            Error::new(ErrorKind::System, message)
        })
    }
}
