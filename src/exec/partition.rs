//! Turns a flattened graph into steps: blocks of device nodes, and the nodes that end a block.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use hashbrown::HashMap;

use super::order::Sorter;
use super::reach::Reach;
use crate::action::{Action, NodeKind};
use crate::command_buffer::{PacketLocation, Partition, Shape, Step};
use crate::error::Result;
use crate::graph::flatten::Flat;
use crate::plan::Dag;

/// A node that costs nothing still has a packet, so it must not count as virtual.
const LEAST_COST: f32 = 1e-12;

/// How many of an event's latest records a wait is compared with.
const RECORDS_TRIED: usize = 16;

/// The event nodes that a launch must bind, in the order of their steps.
#[derive(Default)]
pub(super) struct EventNodes {
    pub records: Vec<u32>,
    pub waits: Vec<u32>,
}

struct Partitioner<'a> {
    flat: &'a Flat,
    dag: &'a Dag,
    slots: &'a dyn Fn(u32) -> usize,
    sorter: Sorter<'a>,
    partition: Partition,
    events: EventNodes,
    records_by_event: HashMap<usize, Vec<u32>>,
    /// Made when they are first needed.
    successors: Option<Dag>,
    reach: Option<Reach>,
}

/// `slots` says how many packets a node may own.
pub(super) fn partition(
    flat: &Flat,
    dag: &Dag,
    slots: &dyn Fn(u32) -> usize,
) -> Result<(Partition, EventNodes)> {
    let mut partitioner = Partitioner {
        flat,
        dag,
        slots,
        sorter: Sorter::new(flat, dag),
        partition: Partition {
            steps: Vec::new(),
            shapes: Vec::new(),
            locations: vec![PacketLocation::Nowhere; dag.len()],
            loose_nodes: Vec::new(),
        },
        events: EventNodes::default(),
        records_by_event: HashMap::new(),
        successors: None,
        reach: None,
    };
    partitioner.region(0..flat.len())?;
    if partitioner.partition.steps.is_empty() {
        partitioner.push_block(Vec::new(), Vec::new());
    }
    partitioner.partition.locations.truncate(flat.actions.len());
    Ok((partitioner.partition, partitioner.events))
}

/// Of the nodes that are ready, records go first and waits last, to hold others up least.
fn urgency(action: Option<&Action>) -> u8 {
    match action {
        Some(action) if action.kind == NodeKind::RecordEvent => 3,
        Some(action) if action.kind == NodeKind::WaitEvent => 0,
        Some(action) if action.stands_alone() => 1,
        _ => 2,
    }
}

impl<'a> Partitioner<'a> {
    /// A vertex's action, unless it is a join.
    fn action(&self, vertex: u32) -> Option<&'a Action> {
        self.flat.actions.get(vertex as usize).map(|action| &**action)
    }

    fn next_step(&self) -> u32 {
        self.partition.steps.len() as u32
    }

    /// Recurses, through `conditional`, only as deep as graphs may nest.
    fn region(&mut self, region: Range<u32>) -> Result<()> {
        let sorted = self.sorter.sort(self.flat.members(region))?;
        if !sorted.iter().any(|&vertex| self.action(vertex).is_some_and(Action::stands_alone)) {
            self.block(sorted);
            return Ok(());
        }
        let mut block = Vec::new();
        for vertex in self.by_urgency(&sorted) {
            match self.action(vertex).filter(|action| action.stands_alone()) {
                None => block.push(vertex),
                Some(action) => {
                    self.block(std::mem::take(&mut block));
                    self.lone_node(vertex, action)?;
                }
            }
        }
        self.block(block);
        Ok(())
    }

    fn by_urgency(&mut self, sorted: &[u32]) -> Vec<u32> {
        let dag = self.dag;
        let entry = |place: usize| (urgency(self.action(sorted[place])), Reverse(place));
        let entries: Vec<_> = (0..sorted.len()).map(entry).collect();
        let mut waiting: HashMap<u32, (usize, usize)> = sorted
            .iter()
            .enumerate()
            .map(|(place, &vertex)| (vertex, (place, dag.of(vertex).len())))
            .collect();
        let mut ready: BinaryHeap<_> =
            entries.iter().copied().filter(|e| dag.of(sorted[e.1.0]).is_empty()).collect();
        let successors = self.successors.get_or_insert_with(|| dag.reversed());
        let mut order = Vec::with_capacity(sorted.len());
        while let Some((_, Reverse(place))) = ready.pop() {
            order.push(sorted[place]);
            for next in successors.of(sorted[place]) {
                let (place, inputs) = waiting.get_mut(next).expect("no edge leaves a region");
                *inputs -= 1;
                if *inputs == 0 {
                    ready.push(entries[*place]);
                }
            }
        }
        order
    }

    fn block(&mut self, vertices: Vec<u32>) {
        let slots_of =
            |&vertex: &u32| if vertex < self.flat.len() { (self.slots)(vertex) as u8 } else { 0 };
        let slots: Vec<u8> = vertices.iter().map(slots_of).collect();
        if slots.iter().any(|&slots| slots > 0) {
            self.push_block(vertices, slots);
        }
    }

    fn push_block(&mut self, nodes: Vec<u32>, slots: Vec<u8>) {
        let (this, locations) = (self.partition.shapes.len() as u32, &mut self.partition.locations);
        let mut dag = Dag::with_capacity(nodes.len());
        for (vertex, &node) in (0..).zip(&nodes) {
            dag.push(self.dag.of(node).iter().filter_map(|&before| {
                match locations[before as usize] {
                    PacketLocation::Block { block, vertex } if block == this => Some(vertex),
                    _ => None,
                }
            }));
            locations[node as usize] = PacketLocation::Block { block: this, vertex };
        }
        let cost = |(&node, &slots): (&u32, &u8)| {
            if slots > 0 { self.flat.costs[node as usize].max(LEAST_COST) } else { 0.0 }
        };
        let costs = nodes.iter().zip(&slots).map(cost).collect();
        self.partition.steps.push(Step::Block(this));
        self.partition.shapes.push(Shape { dag, nodes, slots, costs });
    }

    fn loose(&mut self, node: u32) -> u32 {
        let index = self.partition.loose_nodes.len() as u32;
        self.partition.loose_nodes.push(node);
        self.partition.locations[node as usize] = PacketLocation::Loose(index);
        index
    }

    fn lone_node(&mut self, node: u32, action: &Action) -> Result<()> {
        let step = match (action.kind, action.as_event()) {
            (NodeKind::RecordEvent, Some(event)) => {
                self.records_by_event.entry(event.identity()).or_default().push(node);
                self.events.records.push(node);
                Step::Record
            }
            (_, Some(event)) if self.follows_a_record(node, event.identity())? => return Ok(()),
            (_, Some(_)) => {
                self.events.waits.push(node);
                Step::Wait(self.events.waits.len() as u32 - 1)
            }
            (kind, None) if kind.is_conditional() => return self.conditional(node, kind),
            (_, None) => Step::Host(self.loose(node)),
        };
        self.partition.steps.push(step);
        Ok(())
    }

    fn follows_a_record(&mut self, wait: u32, event: usize) -> Result<bool> {
        let Some(records) = self.records_by_event.get(&event) else { return Ok(false) };
        let reach = match &mut self.reach {
            Some(reach) => reach,
            none => none.insert(Reach::new(self.flat, self.dag)?),
        };
        let mut latest = records.iter().rev().take(RECORDS_TRIED);
        Ok(latest.any(|&record| reach.leads(self.dag, record, wait) == Some(true)))
    }

    fn conditional(&mut self, node: u32, kind: NodeKind) -> Result<()> {
        let (condition, branch) = (self.loose(node), self.next_step());
        self.partition.steps.push(Step::Jump(branch));
        let (mut starts, mut jumps) = (Vec::new(), Vec::new());
        for body in &self.flat.nests[&node].bodies {
            starts.push(self.next_step());
            self.region(body.clone())?;
            jumps.push(self.next_step());
            self.partition.steps.push(Step::Jump(branch));
        }
        let end = self.next_step();
        if kind != NodeKind::While {
            jumps
                .into_iter()
                .for_each(|jump| self.partition.steps[jump as usize] = Step::Jump(end));
        }
        let (arms, otherwise) = match kind {
            NodeKind::While => (vec![end], starts[0]),
            NodeKind::If => (vec![starts[1]], starts[0]),
            _ => (starts, end),
        };
        self.partition.steps[branch as usize] =
            Step::Branch { condition, arms: arms.into(), otherwise };
        Ok(())
    }
}
