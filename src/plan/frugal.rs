//! Plans for launches that copy their packets, where each wait is a packet and a signal to set up.
//!
//! Of several placements that are within 10% of a list schedule's length, the one with the fewest
//! barriers is kept. One of them cuts the graph into a strip for each lane, which makes a grid a
//! pipeline that waits only at the strips' borders. Above 4,096 nodes, only placement by levels and
//! a list schedule are tried.

use super::levels::Levels;
use super::{Dag, LARGE, LOYALTIES, NO_LANE, Placed, Plan, WaitCost, list, strips, waits, work};

/// How much longer than a list schedule a plan may be, for the sake of fewer barriers.
const SLACK: f64 = 1.1;

/// List schedules differ by how they break ties, so another may be this much shorter than ours.
const TIE_LUCK: f64 = 0.99;

/// A wait between a GPU's queues, in nodes of the default cost. This is an estimate.
const GPU_WAIT: WaitCost = WaitCost { latency: 2.0, overhead: 1.0 };

/// The share of the work that a GPU's barriers may add. If each kernel fills the GPU, nothing
/// overlaps, and this much is lost.
const MOST_RISKED: f64 = 0.125;

/// The share of the work that a fork must save, if kernels do overlap.
const LEAST_SAVED: f64 = 0.2;

impl Plan {
    /// Spreads the vertices over at most `lanes` lanes, with the fewest barrier packets that keep
    /// the plan nearly as short as a list schedule.
    pub fn frugal(dag: &Dag, costs: &[f32], lanes: usize) -> Self {
        match (lanes > 1).then(|| Levels::unless_chain(dag, costs)).flatten() {
            Some(levels) => Search { dag, costs, lanes }.run(&levels),
            None => Self::serial(costs),
        }
    }

    /// For a GPU: forks only where that risks little and may save much. Otherwise the branches
    /// share one lane, where they may still overlap and no wait is needed.
    pub fn cautious(dag: &Dag, costs: &[f32], lanes: usize) -> Self {
        let Some(levels) = Levels::unless_chain(dag, costs) else { return Self::serial(costs) };
        let work = work(costs);
        let pays = |plan: &Self| {
            let barriers = plan.waits.chunk_by(|a, b| a.0 == b.0).count() + plan.lanes;
            barriers as f64 * f64::from(GPU_WAIT.overhead) <= MOST_RISKED * work
                && plan.lengths(costs, GPU_WAIT).with_waits <= (1.0 - LEAST_SAVED) * work
        };
        let forked = (lanes > 1).then(|| Search { dag, costs, lanes }.run(&levels));
        forked.filter(pays).unwrap_or_else(|| Self::overlapping(&levels, costs))
    }
}

struct Search<'a> {
    dag: &'a Dag,
    costs: &'a [f32],
    lanes: usize,
}

struct Candidate {
    placement: Vec<Placed>,
    /// If waits are free.
    length: f64,
    /// Before the waits that third lanes imply are dropped.
    barriers: usize,
}

impl Search<'_> {
    fn run(&self, levels: &Levels) -> Plan {
        let Self { dag, costs, lanes } = *self;
        let wait = WaitCost::relative_to(costs);
        let ranks = dag.ranks(costs);
        let mut limit = SLACK * super::least_length(costs, &ranks, lanes);
        let by_levels = self.rate(levels.place(dag, costs, lanes, wait));
        let (is_short, is_large) = (by_levels.length <= limit, costs.len() > LARGE);
        if is_short && is_large {
            return waits::prune(dag, by_levels.placement, lanes);
        }

        let successors = dag.reversed();
        let listed = |latency, loyalty| {
            let rule = list::Rule { lanes, latency, loyalty };
            self.rate(list::place(dag, &successors, costs, &ranks, rule))
        };
        let mut candidates = vec![by_levels];
        if !is_short {
            let reference = listed(0.0, 0.0);
            limit = limit.max(SLACK * TIE_LUCK * reference.length.min(candidates[0].length));
            candidates.push(reference);
        }
        if !is_large {
            let latency = f64::from(wait.latency);
            let mut loyal = LOYALTIES.into_iter().map(|loyalty| listed(latency, loyalty * latency));
            candidates.extend(loyal.find(|candidate| candidate.length <= limit));
            let [first, second] = strips::walks(dag, &successors);
            candidates.extend(self.pipeline([&first, &second], limit));
            candidates.extend(self.pipeline([&second, &first], limit));
        }
        let short = candidates.into_iter().filter(|candidate| candidate.length <= limit);
        let fewest =
            short.min_by(|a, b| a.barriers.cmp(&b.barriers).then(a.length.total_cmp(&b.length)));
        waits::prune(dag, fewest.expect("the limit is above the shortest").placement, lanes)
    }

    /// The widest strips whose length is within `limit`.
    fn pipeline(&self, walks: [&[u32]; 2], limit: f64) -> Option<Candidate> {
        let cut = |rounds| self.rate(strips::place(walks, self.costs, self.lanes, rounds));
        // A graph that is no pipeline shows it at the first try.
        let mut hopeful = [1, 2, 4].into_iter().map(cut).take_while(|c| c.length <= 1.5 * limit);
        hopeful.find(|candidate| candidate.length <= limit)
    }

    fn rate(&self, placement: Vec<Placed>) -> Candidate {
        /// When a vertex ends, its position in the order counted from 1, and its lane.
        type Done = (f64, u32, u16);
        // Virtual vertices count as one more lane.
        let width = self.lanes + 1;
        let mut done: Vec<Done> = vec![(0.0, 0, 0); self.costs.len()];
        let (mut free_at, mut awaited) = (vec![0.0f64; width], vec![0u32; width * width]);
        let mut barriers = 0;
        for (turn, placed) in (1..).zip(&placement) {
            let is_real = placed.lane != NO_LANE;
            let lane = usize::from(placed.lane).min(self.lanes);
            let mut start = if is_real { free_at[lane] } else { 0.0 };
            // A secondary lane begins with a wait, if only for the stream's earlier work.
            let mut waits = lane > 0 && start == 0.0;
            for &before in self.dag.of(placed.vertex) {
                let (end, their_turn, their_lane) = done[before as usize];
                start = start.max(end);
                let latest = &mut awaited[lane * width + usize::from(their_lane)];
                waits |= *latest < their_turn;
                *latest = their_turn.max(*latest);
            }
            barriers += usize::from(waits && is_real);
            free_at[lane] = start + f64::from(self.costs[placed.vertex as usize]);
            awaited[lane * width + lane] = turn;
            done[placed.vertex as usize] = (free_at[lane], turn, lane as u16);
        }
        Candidate { placement, length: free_at.into_iter().fold(0.0, f64::max), barriers }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lanes_on_a_gpu(costs: &[f32], edges: impl Iterator<Item = (u32, u32)> + Clone) -> usize {
        let plan = Plan::cautious(&Dag::from_edges(costs.len(), edges), costs, 4);
        assert_eq!(plan.order.iter().any(|placed| placed.overlaps), plan.lanes == 1);
        plan.lanes
    }

    #[test]
    fn a_gpu_forks_for_long_or_dear_branches_and_overlaps_the_rest() {
        let two_chains = (2..200).map(|vertex| (vertex - 2, vertex));
        assert_eq!(lanes_on_a_gpu(&[1.0; 200], two_chains), 2);

        let diamond = |top: u32| [(0, 1), (0, 2), (1, 3), (2, 3)].map(|(a, b)| (top + a, top + b));
        assert_eq!(lanes_on_a_gpu(&[1.0; 301], (0..300).step_by(3).flat_map(diamond)), 1);
        assert_eq!(lanes_on_a_gpu(&[1.0, 100.0, 100.0, 1.0], diamond(0).into_iter()), 2);
        assert_eq!(lanes_on_a_gpu(&[1.0, 100.0, 5.0, 1.0], diamond(0).into_iter()), 1);
    }
}
