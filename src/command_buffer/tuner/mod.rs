//! Chooses a block's plan by the time of the user's own launches.
//!
//! No one plan suits all kernels, so each block with branches chooses its own, by the time of the
//! user's launches. A loop's passes count as launches, and no kernel is run just to be timed.
//! Waking a worker for a launch counts as a part of it, so launches with pauses are judged as they
//! are.
//!
//! A *profiling phase* times each node for six passes, with one lane a worker. That plan and the
//! others that it suggests then get a *trial* of six passes each:
//!
//! | The nodes | Also tried |
//! |---|---|
//! | Are cheap, at least in each one's fastest pass | One lane |
//! | Gained under 10% or 50 µs from the lanes, as when other cores are busy | One lane |
//! | Are mostly dispatches that are split anyway | One lane |
//! | Have steady costs, out of proportion to their hints | One lane a worker, placed by measured cost |
//! | Are not cheap | Four lanes a worker |
//! | Change their costs from pass to pass | Eight lanes a worker |
//!
//! The fastest is kept until eight timed passes in a row are far from its time, which starts a new
//! profiling phase. One lane wins a tie, since a lane on a busy core stalls the launch whenever its
//! thread is preempted. If the nodes are not trivial, the core may soon be free again, so the
//! trials are then repeated at growing intervals, of up to half a second or 32 passes, whichever is
//! longer. They are also repeated, ever more seldom, if one lane loses on trivial nodes. An
//! automatic plan has at most 64 lanes, and in a fork two for each worker.

#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicU32, Ordering};

use super::Shape;
use super::variant::Variant;
use crate::aql::{Packet, PacketType};
use crate::plan::{Plan, WaitCost};

/// Passes in a profiling phase or a trial. The first of each warms up, and is not scored.
const PASSES: usize = 6;

/// What a wait costs on the CPU device, in nanoseconds.
const WAIT: WaitCost = WaitCost { latency: 150.0, overhead: 50.0 };
/// What one more lane adds to a launch outside the timed part.
const LANE_NANOS: f32 = 300.0;

/// Below either of these, one lane gets a trial.
const CHEAP_NODE_NANOS: f32 = 400.0;
const CHEAP_BLOCK_NANOS: f32 = 20_000.0;
/// So it does when a pass takes this share of its nodes' times, as when the other cores are busy.
/// A lane on such a core gains nothing, and stalls the launch whenever its thread is preempted.
const GAINLESS_SHARE: f32 = 0.9;
/// And when the lanes seem to save less than this, since timing nodes makes cold ones look slow.
const DOUBTFUL_GAIN_NANOS: f32 = 50_000.0;

/// Where one lane wins in doubt, or loses on trivial nodes, the trials are repeated after the first
/// number of passes, and then ever more seldom. A win is tried again within the time, if that is
/// room for the last number.
const FIRST_RETRY: u32 = 256;
const LONGEST_RETRY_NANOS: f32 = 5e8;
const SHORTEST_RETRY: u32 = 32;

/// Costs count as different when this much of their sum has moved.
const MOVED_SHARE: f32 = 0.25;

/// Launch time has drifted when this many samples in a row are off by the factor and the amount.
const DRIFT_SAMPLES: u32 = 8;
const DRIFT_FACTOR: f32 = 1.35;
const DRIFT_NANOS: f32 = 3000.0;

/// A settled block is timed about this often, and at least once in so many passes.
const SAMPLING_NANOS: f32 = 100_000.0;
const MAX_UNSAMPLED: u32 = 63;

/// The plans, in order of preference among equals.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Serial,
    /// One lane for each worker, placed by measured cost.
    Measured,
    /// One lane for each worker, placed by the hints.
    Spread,
    Wide,
    Wider,
}

const KINDS: [Kind; 5] = [Kind::Measured, Kind::Spread, Kind::Wide, Kind::Wider, Kind::Serial];

pub(super) enum Timing {
    Off,
    Whole,
    EachNode,
}

/// The block that is being tuned.
pub(super) trait CandidatePlans {
    fn shape(&self) -> &Shape;
    fn variant(&self, index: usize) -> &Variant;
    /// Lays `plan` out, and returns its variant.
    fn adopt(&mut self, plan: Plan, replacing: Option<usize>) -> usize;
}

#[derive(Clone, Copy)]
enum Phase {
    Profiling,
    /// Of `KINDS[_]`.
    Trial(usize),
    Settled {
        nanos: f32,
        /// A pass that is quicker than this gives no reason to look for another plan.
        safe_below: f32,
        strikes: u32,
        unsampled: u32,
        retry_in: Option<u32>,
    },
}

#[derive(Clone, Copy, Default)]
struct Candidate {
    variant: Option<usize>,
    is_entered: bool,
    score: f32,
    nanos: f32,
}

#[derive(Clone, Copy, Default)]
struct Sample {
    nanos: f32,
    /// The nodes' times added up, and the share of that which moved since the pass before.
    work: f32,
    moved: f32,
}

pub(crate) struct Tuner {
    workers: usize,
    max_lanes: usize,
    phase: Phase,
    candidates: [Candidate; KINDS.len()],
    samples: [Sample; PASSES],
    passes: usize,
    /// Whether costs change from pass to pass.
    varies: bool,
    /// The nodes are not trivial, so if one lane wins, it may be for want of a free core.
    doubts_serial: bool,
    retry_after: u32,
    /// The variant that last won, or else the first.
    winner: usize,
    is_frozen: bool,
    /// By packet, for the pass that is running.
    times: Vec<AtomicU32>,
    /// By vertex: in the last pass, the least in this profiling phase, and when the plans were made.
    latest: Vec<f32>,
    least: Vec<f32>,
    planned: Vec<f32>,
}

fn moved_share(a: &[f32], b: &[f32]) -> f32 {
    let (moved, sum) = (a.iter().zip(b)).fold((0.0, 1.0), |(moved, sum), (a, b)| {
        (moved + f64::from((a - b).abs()), sum + f64::from(a + b))
    });
    (moved / sum) as f32
}

impl Tuner {
    pub fn new(workers: usize, max_lanes: usize) -> Self {
        let mut candidates = [Candidate::default(); KINDS.len()];
        candidates[Kind::Spread as usize].variant = Some(0);
        Self {
            workers,
            max_lanes,
            phase: Phase::Profiling,
            candidates,
            samples: [Sample::default(); PASSES],
            passes: 0,
            varies: false,
            doubts_serial: false,
            retry_after: FIRST_RETRY,
            winner: 0,
            is_frozen: false,
            times: Vec::new(),
            latest: Vec::new(),
            least: Vec::new(),
            planned: Vec::new(),
        }
    }

    /// Ends a survey or a trial after its next pass, and begins no other.
    pub(super) fn freeze(&mut self) {
        self.is_frozen = true;
    }

    /// Counts the next pass as untimed, if it may be.
    #[inline]
    pub(super) fn skips_pass(&mut self) -> bool {
        let Phase::Settled { unsampled: unsampled @ 1.., .. } = &mut self.phase else {
            return false;
        };
        *unsampled -= 1;
        true
    }

    pub(super) fn timing(&mut self, is_traced: bool) -> Timing {
        // A profiler's own cost must not look like drift.
        if is_traced && matches!(self.phase, Phase::Settled { .. }) || self.skips_pass() {
            return Timing::Off;
        }
        match self.phase {
            _ if self.is_frozen => Timing::Whole,
            Phase::Profiling => Timing::EachNode,
            // Passes differ in their work, so each is judged against its own.
            Phase::Trial(_) if self.varies => Timing::EachNode,
            Phase::Trial(_) | Phase::Settled { .. } => Timing::Whole,
        }
    }

    pub(super) fn times(&mut self, variant: &Variant) -> *const AtomicU32 {
        self.times.clear();
        self.times.resize_with(variant.packets.len(), AtomicU32::default);
        self.times.as_ptr()
    }

    /// Takes a timed pass. Returns the variant to use from now on, if that may have changed.
    pub(super) fn observe(&mut self, nanos: f32, plans: &mut impl CandidatePlans) -> Option<usize> {
        let trial = match self.phase {
            _ if self.is_frozen => {
                let (safe_below, unsampled) = (f32::MAX, u32::MAX);
                self.phase =
                    Phase::Settled { nanos, safe_below, strikes: 0, unsampled, retry_in: None };
                return Some(self.winner);
            }
            Phase::Settled { .. } => return self.watch(nanos),
            Phase::Profiling => None,
            Phase::Trial(trial) => Some(trial),
        };
        let kind = trial.map_or(Kind::Spread, |trial| KINDS[trial]);
        let variant = self.candidates[kind as usize].variant.expect("it has just run");
        let mut sample = Sample { nanos, work: 1.0, moved: 0.0 };
        if trial.is_none() || self.varies {
            self.read_times(plans.shape(), plans.variant(variant), &mut sample);
        }
        self.samples[self.passes] = sample;
        self.passes = (self.passes + 1) % PASSES;
        if self.passes > 0 {
            return None;
        }
        let Some(trial) = trial else {
            self.enter_candidates(plans);
            return Some(self.next_trial(0));
        };
        let lanes_nanos = LANE_NANOS * (plans.variant(variant).plan.lanes - 1) as f32;
        let score = self.median(|s| (s.nanos + lanes_nanos) / s.work) * self.bias(kind);
        let nanos = self.median(|s| s.nanos);
        let candidate = &mut self.candidates[kind as usize];
        (candidate.score, candidate.nanos) = (score, nanos);
        Some(self.next_trial(trial + 1))
    }

    /// A few passes cannot tell close plans apart, so theory decides those.
    fn bias(&self, kind: Kind) -> f32 {
        match (self.varies, kind) {
            (true, Kind::Spread) => 1.15,
            (true, Kind::Wide) | (false, Kind::Wide) => 1.04,
            (false, Kind::Spread) => 1.01,
            (_, Kind::Serial) if self.doubts_serial => 0.95,
            _ => 1.0,
        }
    }

    fn median(&self, measure: impl Fn(&Sample) -> f32) -> f32 {
        let mut values: [f32; PASSES - 1] = std::array::from_fn(|n| measure(&self.samples[n + 1]));
        values.sort_unstable_by(f32::total_cmp);
        values[values.len() / 2]
    }

    fn read_times(&mut self, shape: &Shape, variant: &Variant, sample: &mut Sample) {
        self.latest.resize(shape.slots.len(), 0.0);
        self.least.resize(shape.slots.len(), 0.0);
        let (mut work, mut moved, mut sum) = (0.0f64, 0.0f64, 1.0f64);
        for placed in &variant.plan.order {
            let vertex = placed.vertex as usize;
            let times = &self.times[variant.at[vertex] as usize..][..shape.slots_of(placed.vertex)];
            // Relaxed: the lanes were joined after they stored these.
            let nanos =
                times.iter().map(|t| t.load(Ordering::Relaxed) as f32).sum::<f32>().max(1.0);
            let before = std::mem::replace(&mut self.latest[vertex], nanos);
            self.least[vertex] =
                if self.passes == 0 { nanos } else { nanos.min(self.least[vertex]) };
            work += f64::from(nanos);
            moved += f64::from((nanos - before).abs());
            sum += f64::from(nanos + before);
        }
        (sample.work, sample.moved) = (work as f32, (moved / sum) as f32);
    }

    fn enter_candidates(&mut self, plans: &mut impl CandidatePlans) {
        let nodes = plans.variant(0).plan.order.len() as f32;
        let work = self.median(|s| s.work);
        let cheap_nanos = CHEAP_BLOCK_NANOS.max(CHEAP_NODE_NANOS * nodes);
        let is_cheap = work < cheap_nanos;
        // A busy machine can slow most of a profiling phase's passes, and no drift would ever tell.
        let may_be_cheap = is_cheap || self.least.iter().sum::<f32>() < cheap_nanos;
        let is_gainless = self.median(|s| s.nanos / s.work) > GAINLESS_SHARE
            || self.median(|s| s.work - s.nanos) < DOUBTFUL_GAIN_NANOS;
        let is_split = self.is_mostly_split(plans.shape(), plans.variant(0));
        self.enter(Kind::Serial, may_be_cheap || is_gainless || is_split, plans);
        let varies = !is_cheap && self.median(|s| s.moved) > MOVED_SHARE;
        let is_same = !self.planned.is_empty() && moved_share(&self.least, &self.planned) < 0.4;
        if is_same && varies == self.varies {
            // The machine changed and the nodes did not, so the same plans compete again.
            return;
        }
        self.planned.clone_from(&self.least);
        self.varies = varies;
        self.doubts_serial = work > CHEAP_BLOCK_NANOS.max(CHEAP_NODE_NANOS / 4.0 * nodes);
        let is_uneven = self.doubts_serial && self.differs_from(&plans.shape().costs);
        self.enter(Kind::Spread, true, plans);
        self.enter(Kind::Measured, !varies && is_uneven, plans);
        self.enter(Kind::Wide, !is_cheap && self.max_lanes > self.workers, plans);
        self.enter(Kind::Wider, varies && self.max_lanes > 4 * self.workers, plans);
    }

    fn enter(&mut self, kind: Kind, is_entered: bool, plans: &mut impl CandidatePlans) {
        let known = self.candidates[kind as usize].variant;
        let is_stale = is_entered && (known.is_none() || kind == Kind::Measured);
        let plan = is_stale.then(|| self.plan(kind, plans.shape()));
        let variant = plan.map(|plan| plans.adopt(plan, known)).or(known);
        self.candidates[kind as usize] = Candidate { variant, is_entered, ..Candidate::default() };
    }

    /// Whether most of the time is in dispatches of several workgroups. One lane then keeps all the
    /// workers busy, and has no wait that would cut a chain.
    fn is_mostly_split(&self, shape: &Shape, variant: &Variant) -> bool {
        let is_split = |packet: &Packet| {
            packet.is(PacketType::KernelDispatch) && !packet.is_dispatch_of_one_group()
        };
        let vertices = variant.plan.order.iter().map(|placed| placed.vertex);
        let split = vertices.filter(|&vertex| variant.slots(shape, vertex).iter().any(is_split));
        2.0 * split.map(|vertex| self.least[vertex as usize]).sum::<f32>() > self.least.iter().sum()
    }

    /// Whether the measured costs are out of proportion to the hints.
    fn differs_from(&self, hints: &[f32]) -> bool {
        let sum = |costs: &[f32]| costs.iter().map(|&cost| f64::from(cost)).sum::<f64>();
        let (total, scale) = (sum(&self.least), sum(&self.least) / sum(hints));
        let gaps = self
            .least
            .iter()
            .zip(hints)
            .map(|(&c, &h)| (f64::from(c) - f64::from(h) * scale).abs());
        gaps.sum::<f64>() > 0.1 * total
    }

    fn plan(&self, kind: Kind, shape: &Shape) -> Plan {
        let spread = |lanes_each: usize| {
            let lanes = self.max_lanes.min(lanes_each * self.workers);
            Plan::spread(&shape.dag, &shape.costs, lanes, WaitCost::relative_to(&shape.costs))
        };
        match kind {
            Kind::Serial => Plan::serial(&shape.costs),
            Kind::Measured => {
                Plan::spread(&shape.dag, &self.least, self.workers.min(self.max_lanes), WAIT)
            }
            Kind::Spread => spread(1),
            Kind::Wide => spread(4),
            Kind::Wider => spread(8),
        }
    }

    /// Starts the first trial from `KINDS[first]` on, or settles if none is left.
    fn next_trial(&mut self, first: usize) -> usize {
        let candidate = |trial: usize| self.candidates[KINDS[trial] as usize];
        let entered = |from| (from..KINDS.len()).filter(move |&trial| candidate(trial).is_entered);
        let (trial, phase) = match entered(first).next() {
            Some(trial) => (trial, Phase::Trial(trial)),
            None => {
                let by_score =
                    |a: &usize, b: &usize| candidate(*a).score.total_cmp(&candidate(*b).score);
                let best = entered(0).min_by(by_score).expect("the first plan is always entered");
                let nanos = candidate(best).nanos;
                let longest = SHORTEST_RETRY.max((LONGEST_RETRY_NANOS / nanos) as u32);
                let retry_in = match (KINDS[best] == Kind::Serial, self.doubts_serial) {
                    (true, true) => Some(self.retry_after.min(longest)),
                    (false, false) => Some(self.retry_after),
                    _ => None,
                };
                // While one lane beats the times that the others had, they are not worth a trial.
                // Those may have been disturbed, so twice its own time is a limit too.
                let others = entered(0).filter(|&trial| trial != best);
                let safe_below = match KINDS[best] {
                    Kind::Serial => {
                        others.fold(2.0 * nanos, |least, it| least.min(candidate(it).nanos))
                    }
                    _ => 0.0,
                };
                (best, Phase::Settled { nanos, safe_below, strikes: 0, unsampled: 0, retry_in })
            }
        };
        let variant = candidate(trial).variant.expect("an entered plan is laid out");
        self.phase = phase;
        if matches!(phase, Phase::Settled { .. }) {
            self.winner = variant;
        }
        variant
    }

    fn watch(&mut self, sample: f32) -> Option<usize> {
        let Phase::Settled { nanos, safe_below, strikes, unsampled, retry_in } = &mut self.phase
        else {
            return None;
        };
        let (low, high) = (sample.min(*nanos), sample.max(*nanos));
        let is_off = high > (low * DRIFT_FACTOR).max(low + DRIFT_NANOS);
        *strikes = if is_off && sample >= *safe_below { *strikes + 1 } else { 0 };
        if *strikes == DRIFT_SAMPLES {
            self.phase = Phase::Profiling;
            return Some(0);
        }
        if *strikes == 0 {
            *unsampled = MAX_UNSAMPLED.min((SAMPLING_NANOS / *nanos) as u32);
        }
        let left = retry_in.as_mut()?;
        *left = left.saturating_sub(1 + *unsampled);
        (*left == 0).then(|| {
            self.retry_after = self.retry_after.saturating_mul(4);
            self.next_trial(0)
        })
    }
}
