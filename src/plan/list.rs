//! Placement for irregular graphs: whenever a lane is free, it takes the most urgent ready vertex.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Dag, NO_LANE, Placed};

#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub lanes: usize,
    /// The delay when a vertex runs away from its last input.
    pub latency: f64,
    /// How much more urgent another lane's vertex must be before a lane leaves its own.
    pub loyalty: f64,
}

/// Times and ranks are never negative, so their bits sort as they do.
type Sortable = u64;

struct Schedule<'a> {
    successors: &'a Dag,
    costs: &'a [f32],
    ranks: &'a [f64],
    unfinished_inputs: Vec<u32>,
    /// Ready vertices, kept by the lane that finished their last input.
    ready: Vec<BinaryHeap<(Sortable, Reverse<u32>)>>,
    ready_count: usize,
    virtuals: Vec<u32>,
    order: Vec<Placed>,
}

impl Schedule<'_> {
    fn release(&mut self, vertex: u32, lane: usize) {
        if self.costs[vertex as usize] > 0.0 {
            self.ready[lane].push((self.ranks[vertex as usize].to_bits(), Reverse(vertex)));
            self.ready_count += 1;
        } else {
            self.order.push(Placed::new(vertex, NO_LANE));
            self.virtuals.push(vertex);
        }
    }

    /// Releases what `finished` held back, and what any virtual vertex that is ready did.
    fn finish(&mut self, mut finished: Option<u32>, lane: usize) {
        while let Some(vertex) = finished.take().or_else(|| self.virtuals.pop()) {
            for &next in self.successors.of(vertex) {
                self.unfinished_inputs[next as usize] -= 1;
                if self.unfinished_inputs[next as usize] == 0 {
                    self.release(next, lane);
                }
            }
        }
    }

    fn urgency(&self, lane: usize) -> f64 {
        self.ready[lane].peek().map_or(f64::NEG_INFINITY, |top| f64::from_bits(top.0))
    }

    fn most_urgent_lane(&self) -> usize {
        let more_urgent = |a: &usize, b: &usize| self.urgency(*a).total_cmp(&self.urgency(*b));
        (0..self.ready.len()).max_by(more_urgent).expect("there is a lane")
    }
}

pub(super) fn place(
    dag: &Dag,
    successors: &Dag,
    costs: &[f32],
    ranks: &[f64],
    rule: Rule,
) -> Vec<Placed> {
    let vertices = 0..dag.len() as u32;
    let mut schedule = Schedule {
        successors,
        costs,
        ranks,
        unfinished_inputs: vertices.clone().map(|v| dag.of(v).len() as u32).collect(),
        ready: vec![BinaryHeap::new(); rule.lanes],
        ready_count: 0,
        virtuals: Vec::new(),
        order: Vec::with_capacity(dag.len()),
    };
    vertices.filter(|&v| dag.of(v).is_empty()).for_each(|root| schedule.release(root, 0));
    schedule.finish(None, 0);

    let mut running: BinaryHeap<Reverse<(Sortable, usize, u32)>> = BinaryHeap::new();
    let mut is_idle = vec![true; rule.lanes];
    let mut now = 0.0;
    loop {
        while schedule.ready_count > 0 && running.len() < rule.lanes {
            let urgent = schedule.most_urgent_lane();
            let least = schedule.urgency(urgent) - rule.loyalty;
            let idle = || (0..rule.lanes).filter(|&lane| is_idle[lane]);
            let (lane, source) = match idle().find(|&lane| schedule.urgency(lane) >= least) {
                Some(lane) => (lane, lane),
                None => (idle().next().expect("not all lanes are running"), urgent),
            };
            let (_, Reverse(vertex)) = schedule.ready[source].pop().expect("it is urgent");
            schedule.ready_count -= 1;
            schedule.order.push(Placed::new(vertex, lane as u16));
            let start = if lane == source { now } else { now + rule.latency };
            running.push(Reverse((
                (start + f64::from(costs[vertex as usize])).to_bits(),
                lane,
                vertex,
            )));
            is_idle[lane] = false;
        }
        let Some(&Reverse((end, ..))) = running.peek() else { return schedule.order };
        now = f64::from_bits(end);
        while let Some(&Reverse((_, lane, vertex))) = running.peek().filter(|top| top.0.0 == end) {
            running.pop();
            is_idle[lane] = true;
            schedule.finish(Some(vertex), lane);
        }
    }
}
