//! Finds the waits that a placement needs, by vector clocks.
//!
//! A vertex has a *turn*, its position in the plan's order, and is known by its *stamp*, which is one
//! more. A lane's clock holds, for each lane, the latest stamp that is certain to have finished when
//! the lane gets that far.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Dag, NO_LANE, Placed, Plan};

/// Clocks of equal width in one array. Each is reused after the turn of its last reader.
struct Clocks {
    width: usize,
    stamps: Vec<u32>,
    expiring: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Clocks {
    fn get(&self, clock: u32) -> &[u32] {
        &self.stamps[clock as usize * self.width..][..self.width]
    }

    fn keep(&mut self, stamps: &[u32], turn: u32) -> u32 {
        if let Some(&Reverse((_, clock))) = self.expiring.peek().filter(|top| top.0.0 < turn) {
            self.expiring.pop();
            self.stamps[clock as usize * self.width..][..self.width].copy_from_slice(stamps);
            return clock;
        }
        self.stamps.extend_from_slice(stamps);
        (self.stamps.len() / self.width - 1) as u32
    }

    fn expire(&mut self, clock: u32, last_turn: u32) {
        self.expiring.push(Reverse((last_turn, clock)));
    }
}

struct Lane {
    clock: Vec<u32>,
    /// A kept copy of `clock`, and its last reader's turn. Vertices share it until the next wait.
    copy: Option<(u32, u32)>,
}

/// Numbers the lanes in order of first use, and returns how many there are.
fn renumber(placement: &mut [Placed], lanes: usize) -> usize {
    let (mut numbers, mut used) = (vec![NO_LANE; lanes], 0);
    for placed in placement.iter_mut().filter(|placed| placed.lane != NO_LANE) {
        let number = &mut numbers[usize::from(placed.lane)];
        if *number == NO_LANE {
            *number = used;
            used += 1;
        }
        placed.lane = *number;
    }
    usize::from(used).max(1)
}

/// For each vertex, the last turn at which another lane may ask about it, or 0.
fn last_readers(dag: &Dag, placement: &[Placed], lane_of: &[u16]) -> Vec<u32> {
    let mut last = vec![0u32; dag.len()];
    for (turn, placed) in placement.iter().enumerate().rev() {
        let is_virtual = placed.lane == NO_LANE;
        let until = if is_virtual { last[placed.vertex as usize] } else { 0 }.max(turn as u32);
        for &before in dag.of(placed.vertex) {
            if is_virtual || lane_of[before as usize] != placed.lane {
                last[before as usize] = last[before as usize].max(until);
            }
        }
    }
    last
}

/// `placement` holds every vertex, in an order that keeps the edges.
pub(super) fn prune(dag: &Dag, mut placement: Vec<Placed>, lanes: usize) -> Plan {
    let width = renumber(&mut placement, lanes);
    let mut lane_of = vec![NO_LANE; dag.len()];
    placement.iter().for_each(|placed| lane_of[placed.vertex as usize] = placed.lane);
    let last_reader = last_readers(dag, &placement, &lane_of);

    let mut clocks = Clocks { width, stamps: Vec::new(), expiring: BinaryHeap::new() };
    let mut lanes: Vec<Lane> =
        (0..width).map(|_| Lane { clock: vec![0; width], copy: None }).collect();
    // A real vertex's stamp, or the kept clock of all that a virtual one stands for.
    let mut mark = vec![0u32; dag.len()];
    let mut clock_at: Vec<u32> = Vec::with_capacity(placement.len());
    let (mut needs, mut producers, mut waits) = (vec![0u32; width], Vec::new(), Vec::new());

    for turn in 0..placement.len() as u32 {
        let placed = placement[turn as usize];
        let vertex = placed.vertex as usize;
        let mut crosses = false;
        for &before in dag.of(placed.vertex) {
            let (lane, mark) = (lane_of[before as usize], mark[before as usize]);
            if lane == NO_LANE {
                needs.iter_mut().zip(clocks.get(mark)).for_each(|(a, b)| *a = (*a).max(*b));
            } else if lane != placed.lane {
                needs[usize::from(lane)] = needs[usize::from(lane)].max(mark);
            } else {
                continue;
            }
            crosses = true;
        }
        if placed.lane == NO_LANE {
            mark[vertex] = clocks.keep(&needs, turn);
            clocks.expire(mark[vertex], last_reader[vertex]);
            needs.fill(0);
            continue;
        }

        let place = clock_at.len();
        let lane = &mut lanes[usize::from(placed.lane)];
        if crosses {
            needs[usize::from(placed.lane)] = 0;
            producers.extend(needs.iter().zip(&lane.clock).filter(|(a, b)| a > b).map(|(a, _)| *a));
            needs.fill(0);
            // Latest first: only a later producer can imply an earlier one.
            producers.sort_unstable();
        }
        while let Some(stamp) = producers.pop() {
            let producer = &mut placement[stamp as usize - 1];
            if lane.clock[usize::from(producer.lane)] < stamp {
                let known = clocks.get(clock_at[stamp as usize - 1]);
                lane.clock.iter_mut().zip(known).for_each(|(a, b)| *a = (*a).max(*b));
                lane.clock[usize::from(producer.lane)] = stamp;
                producer.awaited = true;
                waits.push((place as u32, stamp - 1));
                if let Some((copy, last_turn)) = lane.copy.take() {
                    clocks.expire(copy, last_turn);
                }
            }
        }
        let mut clock = 0;
        if last_reader[vertex] > 0 {
            let copy = lane.copy.get_or_insert_with(|| (clocks.keep(&lane.clock, turn), 0));
            copy.1 = copy.1.max(last_reader[vertex]);
            clock = copy.0;
        }
        // Real vertices move down over the virtual ones, whose turns have passed.
        placement[place] = placed;
        clock_at.push(clock);
        mark[vertex] = place as u32 + 1;
    }
    placement.truncate(clock_at.len());
    Plan { lanes: width, order: placement, waits }
}
