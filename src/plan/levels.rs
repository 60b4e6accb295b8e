//! Placement for regular graphs: each level is cut into consecutive runs, one for each lane.
//!
//! Vertices that were added one after another tend to be neighbours, so few edges cross the cuts.

use super::{Dag, NO_LANE, Placed, WaitCost};

/// The vertices, grouped by how many real vertices lie on the longest path to them.
pub(super) struct Levels(Dag);

impl Levels {
    pub fn of(dag: &Dag, costs: &[f32]) -> Self {
        let mut depths: Vec<u32> = Vec::with_capacity(dag.len());
        for vertex in 0..dag.len() as u32 {
            let after = |&v: &u32| depths[v as usize] + u32::from(costs[v as usize] > 0.0);
            depths.push(dag.of(vertex).iter().map(after).max().unwrap_or(0));
        }
        let count = depths.iter().max().map_or(0, |deepest| *deepest as usize + 1);
        Self(Dag::from_edges(count, (0..).zip(depths.iter().copied())))
    }

    pub fn unless_chain(dag: &Dag, costs: &[f32]) -> Option<Self> {
        let levels = Self::of(dag, costs);
        let width = |level: &[u32]| level.iter().filter(|&&v| costs[v as usize] > 0.0).count();
        let is_chain = levels.iter().all(|level| width(level) <= 1);
        (!is_chain).then_some(levels)
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.0.len() as u32).map(|level| self.0.of(level))
    }

    pub fn place(&self, dag: &Dag, costs: &[f32], lanes: usize, wait: WaitCost) -> Vec<Placed> {
        let mut board = Board {
            dag,
            latency: f64::from(wait.latency),
            lane_of: vec![NO_LANE; dag.len()],
            ends: vec![0.0; dag.len()],
            free_at: vec![0.0; lanes],
            order: Vec::with_capacity(dag.len()),
        };
        let cost = |vertex: u32| f64::from(costs[vertex as usize]);
        for level in self.iter() {
            level.iter().filter(|&&v| cost(v) == 0.0).for_each(|&v| board.pass_through(v));
            let real = || level.iter().copied().filter(|&v| cost(v) > 0.0);
            if real().count() <= lanes {
                real().for_each(|v| board.put(v, board.earliest_lane(v), cost(v)));
                continue;
            }
            let opens = real().map(|v| board.last_input(v).0).fold(f64::INFINITY, f64::min);
            let busy_until = |board: &Board<'_>, lane: usize| board.free_at[lane].max(opens);
            let mut left: f64 = real().map(cost).sum();
            let mut vertices = real().peekable();
            let mut later_lanes: f64 = (0..lanes).map(|lane| busy_until(&board, lane)).sum();
            for lane in 0..lanes {
                let start = busy_until(&board, lane);
                let mut room = (later_lanes + left) / (lanes - lane) as f64 - start;
                later_lanes -= start;
                while let Some(v) =
                    vertices.next_if(|&v| lane + 1 == lanes || cost(v) <= 2.0 * room)
                {
                    board.put(v, lane, cost(v));
                    room -= cost(v);
                    left -= cost(v);
                }
            }
        }
        board.order
    }
}

/// A schedule in the making, in simulated time.
struct Board<'a> {
    dag: &'a Dag,
    latency: f64,
    /// For a virtual vertex, the lane of its last input.
    lane_of: Vec<u16>,
    ends: Vec<f64>,
    free_at: Vec<f64>,
    order: Vec<Placed>,
}

impl Board<'_> {
    /// When the last predecessor ends, and on which lane.
    fn last_input(&self, vertex: u32) -> (f64, u16) {
        let inputs = self.dag.of(vertex).iter();
        inputs
            .map(|&v| (self.ends[v as usize], self.lane_of[v as usize]))
            .fold((0.0, NO_LANE), |last, input| if input.0 > last.0 { input } else { last })
    }

    fn start_on(&self, lane: usize, (ready, home): (f64, u16)) -> f64 {
        let crosses = home != NO_LANE && usize::from(home) != lane;
        self.free_at[lane].max(if crosses { ready + self.latency } else { ready })
    }

    fn earliest_lane(&self, vertex: u32) -> usize {
        let input = self.last_input(vertex);
        let earlier =
            |a: &usize, b: &usize| self.start_on(*a, input).total_cmp(&self.start_on(*b, input));
        (0..self.free_at.len()).min_by(earlier).expect("there is a lane")
    }

    fn pass_through(&mut self, vertex: u32) {
        (self.ends[vertex as usize], self.lane_of[vertex as usize]) = self.last_input(vertex);
        self.order.push(Placed::new(vertex, NO_LANE));
    }

    fn put(&mut self, vertex: u32, lane: usize, cost: f64) {
        let end = self.start_on(lane, self.last_input(vertex)) + cost;
        self.free_at[lane] = end;
        (self.ends[vertex as usize], self.lane_of[vertex as usize]) = (end, lane as u16);
        self.order.push(Placed::new(vertex, lane as u16));
    }
}
