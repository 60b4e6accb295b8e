//! Graphs as Graphviz DOT.

use std::fmt::{self, Write};

use hashbrown::{HashMap, HashSet};

use super::Graph;
use super::flatten::Flat;
use super::infer::Inferred;
use crate::action::NodeKind;
use crate::command_buffer::through_bodies;

/// The colours of Graphviz's `set312` scheme.
const QUEUE_COLOURS: u16 = 12;

impl Graph {
    /// The graph as DOT, with all that is nested in it. Inferred edges are dashed.
    ///
    /// ```
    /// # use aqlgraph::{Device, Graph};
    /// let device = Device::cpu()?;
    /// let (mut graph, buffer) = (Graph::new(&device), device.zeros(4)?);
    /// graph.fill(&buffer, 1u8)?;
    /// graph.fill(&buffer, 2)?;
    /// assert!(graph.to_dot().contains("n0 -> n1 [style=dashed inferred=true]"));
    /// # Ok::<(), aqlgraph::Error>(())
    /// ```
    pub fn to_dot(&self) -> String {
        Drawing::of(&Flat::of(self)).to_string()
    }
}

pub(crate) struct Drawing<'a> {
    flat: &'a Flat,
    inferred: HashSet<(u32, u32)>,
    pub queues: HashMap<u32, u16>,
    pub waits: HashSet<(u32, u32)>,
}

impl<'a> Drawing<'a> {
    pub fn of(flat: &'a Flat) -> Self {
        let mut inferred = HashSet::new();
        Inferred::within_regions(flat).all_pairs(flat.len(), |from, to| {
            inferred.insert((from, to));
            true
        });
        for explicit in &flat.edges {
            inferred.remove(explicit);
        }
        Self { flat, inferred, queues: HashMap::new(), waits: HashSet::new() }
    }

    fn write_node(&self, f: &mut fmt::Formatter<'_>, node: u32) -> fmt::Result {
        let action = self.flat.action(node);
        let (shape, does_work) = match action.kind {
            NodeKind::Kernel | NodeKind::Task | NodeKind::Fill | NodeKind::Copy => ("box", true),
            NodeKind::Host => ("house", true),
            kind if kind.is_conditional() => ("diamond", false),
            _ => ("ellipse", false),
        };
        let label = Escaped(self.flat.labels.get(&node).map_or(action.name(), |label| label));
        let cost = if does_work { self.flat.costs[node as usize] } else { 0.0 };
        write!(f, "  n{node} [label=\"{label}\" shape={shape} cost={cost}")?;
        if let Some(queue) = self.queues.get(&node) {
            let colour = queue % QUEUE_COLOURS + 1;
            write!(
                f,
                " queue={queue} xlabel=\"queue {queue}\" style=filled fillcolor=\"/set312/{colour}\""
            )?;
        }
        writeln!(f, "];")
    }
}

impl fmt::Display for Drawing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (nodes, bodies) = (self.flat.len(), self.flat.conditional_bodies());
        writeln!(f, "digraph aqlgraph {{")?;
        for node in 0..nodes + bodies.len() as u32 {
            match self.flat.ids.get(node as usize) {
                Some(Some(_)) => self.write_node(f, node)?,
                // Where a child graph or a conditional ends.
                _ => writeln!(f, "  n{node} [label=\"end\" shape=point cost=0];")?,
            }
        }

        let own = self.flat.edges.iter().chain(&self.inferred).copied();
        let mut edges = through_bodies(nodes, own, &bodies);
        edges.extend(&self.waits);
        edges.sort_unstable();
        edges.dedup();
        for (from, to) in edges {
            let source = from.checked_sub(nodes).map_or(from, |end| bodies[end as usize].start - 1);
            let marks = [
                self.inferred.contains(&(source, to)).then_some("style=dashed inferred=true"),
                self.waits.contains(&(from, to)).then_some("color=red penwidth=2 label=wait"),
            ];
            match marks.into_iter().flatten().collect::<Vec<_>>().join(" ").as_str() {
                "" => writeln!(f, "  n{from} -> n{to};")?,
                marks => writeln!(f, "  n{from} -> n{to} [{marks}];")?,
            }
        }
        writeln!(f, "}}")
    }
}

/// Text that Graphviz draws as it is. In a label it would read backslashes and entities.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '"' | '\\' => write!(f, "\\{c}"),
            '\n' => f.write_str("\\n"),
            '&' => f.write_str("&amp;"),
            c if c.is_control() => write!(f, "\\{}", c.escape_default()),
            c => f.write_char(c),
        })
    }
}
