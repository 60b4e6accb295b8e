//! From a graph's edges to lanes and the fewest waits between them. Pure computation.
//!
//! A vertex with no cost is *virtual*: it passes order on, but takes no place in a lane.

mod dag;
mod frugal;
mod levels;
mod list;
mod strips;
mod waits;

pub(crate) use dag::Dag;
use levels::Levels;

/// What a wait across lanes costs, in the unit of the vertices' costs.
#[derive(Clone, Copy)]
pub(crate) struct WaitCost {
    /// From the end of the producer to the start of a consumer that was waiting.
    pub latency: f32,
    /// What the consumer's lane spends on a wait, even one that is over.
    pub overhead: f32,
}

impl WaitCost {
    /// For costs that are only hints, with no unit.
    pub fn relative_to(costs: &[f32]) -> Self {
        let (sum, count) = (costs.iter().filter(|&&cost| cost > 0.0))
            .fold((0.0, 0usize), |(sum, count), &cost| (sum + f64::from(cost), count + 1));
        let mean = (sum / count.max(1) as f64) as f32;
        Self { latency: 0.15 * mean, overhead: 0.05 * mean }
    }
}

/// The lane of a virtual vertex, while a plan is being made.
const NO_LANE: u16 = u16::MAX;

/// A plan within this factor of the shortest counts as equally short, so its waits decide.
const SHORT_ENOUGH: f64 = 1.03;

/// Above this many vertices, the first plan that is short enough is taken.
const LARGE: usize = 4096;

/// The values of [`list::Rule::loyalty`] that are tried, in latencies of a wait.
const LOYALTIES: [f64; 2] = [16.0, 2.0];

fn work(costs: &[f32]) -> f64 {
    costs.iter().map(|&cost| f64::from(cost)).sum()
}

/// No plan is shorter than its critical path, or than a lane's share of the work.
fn least_length(costs: &[f32], ranks: &[f64], lanes: usize) -> f64 {
    ranks.iter().fold(work(costs) / lanes as f64, |bound, &rank| bound.max(rank))
}

/// A vertex in its lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Placed {
    pub vertex: u32,
    pub lane: u16,
    /// It depends on nothing since the last vertex that does not overlap.
    pub overlaps: bool,
    /// Its own packets may overlap each other.
    pub parts_overlap: bool,
    /// Another lane waits for it.
    pub awaited: bool,
}

impl Placed {
    fn new(vertex: u32, lane: u16) -> Self {
        Self { vertex, lane, overlaps: false, parts_overlap: false, awaited: false }
    }
}

/// Lanes and waits. Removing any one wait would break an edge.
#[derive(PartialEq, Eq)]
pub(crate) struct Plan {
    pub lanes: usize,
    /// The vertices that are not virtual, in an order that keeps every edge and every lane's order.
    pub order: Vec<Placed>,
    /// Pairs of positions in `order`, by the first: who waits, and for whom.
    pub waits: Vec<(u32, u32)>,
}

impl Plan {
    /// One lane, in the vertices' own order.
    pub fn serial(costs: &[f32]) -> Self {
        let mut order = Vec::with_capacity(costs.len());
        order.extend(
            (0..).zip(costs).filter(|(_, cost)| **cost > 0.0).map(|(v, _)| Placed::new(v, 0)),
        );
        Self { lanes: 1, order, waits: Vec::new() }
    }

    /// One lane, in which vertices that do not depend on each other are marked as overlapping.
    pub fn overlapped(dag: &Dag, costs: &[f32]) -> Self {
        Self::overlapping(&Levels::of(dag, costs), costs)
    }

    fn overlapping(levels: &Levels, costs: &[f32]) -> Self {
        let mut order = Vec::new();
        for level in levels.iter() {
            let real = level.iter().filter(|&&vertex| costs[vertex as usize] > 0.0);
            order.extend(real.enumerate().map(|(nth, &v)| Placed {
                overlaps: nth > 0,
                parts_overlap: true,
                ..Placed::new(v, 0)
            }));
        }
        Self { lanes: 1, order, waits: Vec::new() }
    }

    /// Spreads the vertices over at most `lanes` lanes.
    ///
    /// No one rule places both grids and irregular graphs well, so several are simulated.
    pub fn spread(dag: &Dag, costs: &[f32], lanes: usize, wait: WaitCost) -> Self {
        if lanes <= 1 {
            return Self::serial(costs);
        }
        let Some(levels) = Levels::unless_chain(dag, costs) else { return Self::serial(costs) };
        let rate = |placement| {
            let plan = waits::prune(dag, placement, lanes);
            (plan.lengths(costs, wait), plan)
        };
        let ranks = dag.ranks(costs);
        let bound = least_length(costs, &ranks, lanes);
        let mut rated = vec![rate(levels.place(dag, costs, lanes, wait))];
        drop(levels);

        let is_large = costs.len() > LARGE;
        if !is_large || rated[0].0.with_waits > bound * 1.1 {
            let successors = dag.reversed();
            let latency = f64::from(wait.latency);
            let loyal = LOYALTIES.map(|loyalty| (latency, loyalty * latency));
            let rules = [(0.0, 0.0)].into_iter().chain(loyal.into_iter().filter(|_| !is_large));
            for (latency, loyalty) in rules {
                let rule = list::Rule { lanes, latency, loyalty };
                rated.push(rate(list::place(dag, &successors, costs, &ranks, rule)));
            }
        }
        let shortest = rated.iter().fold(f64::INFINITY, |least, (l, _)| least.min(l.plain));
        let short = rated.into_iter().filter(|(l, _)| l.plain <= shortest * SHORT_ENOUGH);
        let merit = |(l, plan): &(Lengths, Plan)| {
            l.with_waits + f64::from(wait.overhead) * plan.waits.len() as f64 / lanes as f64
        };
        short.min_by(|a, b| merit(a).total_cmp(&merit(b))).expect("the shortest is short").1
    }

    /// Each entry of `order`, with its waits.
    pub fn steps(&self) -> impl Iterator<Item = (Placed, &[(u32, u32)])> {
        let mut rest = &self.waits[..];
        (0..).zip(&self.order).map(move |(place, placed)| {
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|wait| wait.0 == place).count());
            (*placed, own)
        })
    }

    fn lengths(&self, costs: &[f32], wait: WaitCost) -> Lengths {
        let mut ends = Vec::with_capacity(self.order.len());
        let mut lanes = vec![Lengths::default(); self.lanes];
        for (placed, waits) in self.steps() {
            let lane = &mut lanes[usize::from(placed.lane)];
            for &(_, producer) in waits {
                let end: Lengths = ends[producer as usize];
                lane.plain = lane.plain.max(end.plain);
                lane.with_waits = (lane.with_waits + f64::from(wait.overhead))
                    .max(end.with_waits + f64::from(wait.latency));
            }
            let cost = f64::from(costs[placed.vertex as usize]);
            lane.plain += cost;
            lane.with_waits += cost;
            if !self.waits.is_empty() {
                ends.push(*lane);
            }
        }
        lanes.into_iter().fold(Lengths::default(), |a, b| Lengths {
            plain: a.plain.max(b.plain),
            with_waits: a.with_waits.max(b.with_waits),
        })
    }
}

/// When a plan ends, if waits are free and if they are not.
#[derive(Clone, Copy, Default)]
struct Lengths {
    plain: f64,
    with_waits: f64,
}
