//! Whether a command buffer runs one node before another.

use hashbrown::HashMap;

use super::reach::Reach;
use crate::command_buffer::{CommandBuffer, PacketLocation, Step, StrandId};
use crate::error::Result;
use crate::graph::flatten::Flat;

/// A strand, and a step of it.
type Position = (StrandId, u32);

pub(super) struct Precedence {
    pub reach: Reach,
    /// By strand, the step of each of its blocks and of each of its loose packets.
    steps: Vec<[Vec<u32>; 2]>,
    /// The conditional node that a forked strand consists of, if it is one.
    conditionals: HashMap<StrandId, u32>,
    /// Every node runs after the one before it, so nothing needs checking.
    pub is_total: bool,
}

impl Precedence {
    pub fn new(flat: &Flat, commands: &CommandBuffer) -> Result<Self> {
        let steps = (0..commands.strand_count() as u32).map(|strand| {
            let (mut blocks, mut loose) = (Vec::new(), Vec::new());
            for (number, step) in (0..).zip(&commands.strand(StrandId(strand)).steps) {
                match step {
                    Step::Block(_) => blocks.push(number),
                    Step::Host(_) | Step::Branch { .. } => loose.push(number),
                    _ => {}
                }
            }
            [blocks, loose]
        });
        let conditionals =
            flat.nests.keys().filter_map(|&node| match commands.locations[node as usize] {
                PacketLocation::Loose { strand, index: 0 } => Some((strand, node)),
                _ => None,
            });
        let mut this = Self {
            reach: Reach::new(flat, &commands.catalog.edges)?,
            steps: steps.collect(),
            conditionals: conditionals.collect(),
            is_total: false,
        };
        let placed: Vec<u32> =
            (0..flat.len()).filter(|&node| this.position(commands, node).is_some()).collect();
        this.is_total =
            placed.windows(2).all(|pair| this.holds(commands, pair[0], pair[1]) == Some(true));
        Ok(this)
    }

    fn position(&self, commands: &CommandBuffer, node: u32) -> Option<Position> {
        match commands.locations[node as usize] {
            PacketLocation::Block { block, .. } => {
                let block = &commands.blocks[block as usize];
                Some((block.strand, self.steps[block.strand.index()][0][block.index as usize]))
            }
            PacketLocation::Loose { strand, index } => {
                Some((strand, self.steps[strand.index()][1][index as usize]))
            }
            PacketLocation::Nowhere => None,
        }
    }

    /// Whether `first` ends before `second` starts, or `None` once the budget is spent.
    pub fn holds(&mut self, commands: &CommandBuffer, first: u32, second: u32) -> Option<bool> {
        self.reach.spend()?;
        let mut nodes = [first, second];
        if let [Some(a), Some(b)] = nodes.map(|node| self.position(commands, node)) {
            // Goes out to the strand that has both. A strand's number is above its parent's.
            let mut at = [a, b];
            while at[0].0 != at[1].0 {
                let inner = usize::from(at[0].0.index() < at[1].0.index());
                let strand = at[inner].0;
                // No edge leaves a conditional's body, so the conditional stands for it.
                nodes[inner] = self.conditionals.get(&strand).copied().unwrap_or(nodes[inner]);
                at[inner] = commands.strand(strand).links.parent;
            }
            if at[0].1 != at[1].1 {
                return Some(at[0].1 < at[1].1);
            }
        }
        self.reach.leads(&commands.catalog.edges, nodes[0], nodes[1])
    }
}
