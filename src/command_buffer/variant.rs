//! Lays a plan out as packets: each lane's dispatches, with the barriers that its waits need.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Shape;
use crate::aql::{BARRIER_WIDTH, BarrierValue, Body, Packet, PacketType, Scope};
use crate::plan::{Placed, Plan};
use crate::signal::SignalRef;

/// How lanes wait for each other.
#[derive(Clone, Copy)]
pub(crate) enum Wiring<'a> {
    /// By barrier-value packets on these counters, one for each lane.
    Counters(&'a [SignalRef]),
    /// By barrier-AND packets on pool signals, which are numbered from 1 until they are published.
    Pool { ring_size: usize, max_signals: usize },
}

/// The signal that secondary lanes wait on for the stream's earlier work.
const ENTRY: u64 = 1;
/// The signal that counts secondary lanes as they end.
pub(crate) const EXIT: u64 = 2;

/// Packets that are published all at once, and joined by one barrier.
pub(crate) struct Segment {
    /// Each lane's part of the packets. The first goes to the stream's own queue.
    pub lanes: SmallVec<[Range<u32>; 2]>,
    pub closing: Packet,
    /// How many pool signals it needs.
    pub signals: usize,
    /// The first value of [`EXIT`].
    pub exits: i64,
}

/// One plan of a block, as packets.
pub(crate) struct Variant {
    pub plan: Arc<Plan>,
    pub packets: Vec<Packet>,
    /// Where each vertex's first packet is.
    pub at: Vec<u32>,
    pub segments: Vec<Segment>,
}

/// A vertex in its lane, with its waits.
type Entry<'a> = (Placed, &'a [(u32, u32)]);

impl Variant {
    /// `fill` writes a vertex's packets into its slots, and leaves alone any it does not need.
    pub fn new(
        shape: &Shape,
        plan: Arc<Plan>,
        wiring: Wiring<'_>,
        mut fill: impl FnMut(u32, &mut [Packet]),
    ) -> Self {
        let (mut packets, mut at) = (Vec::new(), vec![0; shape.slots.len()]);
        let mut place = |placed: Placed, slots: &mut [Packet], position: usize| {
            at[placed.vertex as usize] = position as u32;
            fill(placed.vertex, slots);
            for (nth, packet) in slots.iter_mut().enumerate() {
                if placed.overlaps || nth > 0 && placed.parts_overlap {
                    *packet = packet.with_barrier(false);
                }
            }
        };
        let segments = match wiring {
            Wiring::Counters(counters) => {
                vec![with_counters(shape, &plan, counters, &mut packets, &mut place)]
            }
            Wiring::Pool { ring_size, max_signals } => {
                let steps: Vec<Entry<'_>> = plan.steps().collect();
                // Half of each, so that one segment can be published while another runs.
                let cuts = cut(shape, &steps, plan.lanes, ring_size / 2, (max_signals / 2).max(4));
                let segment =
                    |cut| with_pool(shape, &steps, cut, plan.lanes, &mut packets, &mut place);
                cuts.into_iter().map(segment).collect()
            }
        };
        Self { plan, packets, at, segments }
    }

    #[inline]
    pub fn lane(&self, segment: &Segment, lane: usize) -> &[Packet] {
        let range = &segment.lanes[lane];
        &self.packets[range.start as usize..range.end as usize]
    }

    pub fn slots(&self, shape: &Shape, vertex: u32) -> &[Packet] {
        &self.packets[self.at[vertex as usize] as usize..][..shape.slots_of(vertex)]
    }

    pub fn slots_mut(&mut self, shape: &Shape, vertex: u32) -> &mut [Packet] {
        &mut self.packets[self.at[vertex as usize] as usize..][..shape.slots_of(vertex)]
    }
}

/// Appends no-op packets for lanes of these sizes, and returns where each lane starts and ends.
fn reserve(packets: &mut Vec<Packet>, sizes: &[usize]) -> SmallVec<[Range<u32>; 2]> {
    let mut end = packets.len() as u32;
    let lanes = sizes.iter().map(|&size| (end, end += size as u32).0..end).collect();
    packets.resize(end as usize, Packet::NO_OP);
    lanes
}

fn with_counters(
    shape: &Shape,
    plan: &Plan,
    counters: &[SignalRef],
    packets: &mut Vec<Packet>,
    place: &mut impl FnMut(Placed, &mut [Packet], usize),
) -> Segment {
    let mut sizes = vec![0; plan.lanes];
    for (placed, waits) in plan.steps() {
        sizes[usize::from(placed.lane)] += waits.len() + shape.slots_of(placed.vertex);
    }
    let lanes = reserve(packets, &sizes);
    let mut next: Vec<usize> = lanes.iter().map(|lane| lane.start as usize).collect();
    let mut reports = vec![0u32; plan.lanes];
    let mut count_after = vec![0u32; plan.order.len()];
    for (position, (placed, waits)) in plan.steps().enumerate() {
        let lane = usize::from(placed.lane);
        for &(_, producer) in waits {
            let counter = counters[usize::from(plan.order[producer as usize].lane)].handle();
            let barrier = BarrierValue::counted(counter, count_after[producer as usize].into());
            packets[next[lane]] = Packet::new(Body::BarrierValue(barrier), Scope::None);
            next[lane] += 1;
        }
        let slots = &mut packets[next[lane]..][..shape.slots_of(placed.vertex)];
        place(placed, slots, next[lane]);
        next[lane] += slots.len();
        if placed.awaited {
            reports[lane] += 1;
            count_after[position] = reports[lane];
            signal_after(slots, counters[lane].handle());
        }
    }
    Segment { lanes, closing: Packet::CLOSING, signals: 0, exits: 0 }
}

fn signal_after(packets: &mut [Packet], signal: u64) {
    let last = packets.last_mut().expect("a placed vertex has a packet");
    *last = last.with_completion(signal);
}

/// The producers in `waits` that lie in the segment which begins at `start`.
fn within(waits: &[(u32, u32)], start: usize) -> impl Iterator<Item = usize> + Clone {
    waits.iter().map(|wait| wait.1 as usize).filter(move |&producer| producer >= start)
}

/// Cuts the steps wherever a lane would outgrow `max_packets`, or the signals `max_signals`.
fn cut(
    shape: &Shape,
    steps: &[Entry<'_>],
    lanes: usize,
    max_packets: usize,
    max_signals: usize,
) -> Vec<Range<usize>> {
    const FRAME: usize = 2; // Entry and exit: as many packets as signals.
    let (mut cuts, mut start) = (Vec::new(), 0);
    let (mut sizes, mut signals) = (vec![FRAME; lanes], FRAME);
    let mut has_signal = vec![false; steps.len()];
    for (position, &(placed, waits)) in steps.iter().enumerate() {
        let (lane, slots) = (usize::from(placed.lane), shape.slots_of(placed.vertex));
        sizes[lane] += within(waits, start).count().div_ceil(BARRIER_WIDTH) + slots;
        signals +=
            within(waits, start).filter(|&p| !std::mem::replace(&mut has_signal[p], true)).count();
        if sizes[lane] > max_packets || signals > max_signals {
            cuts.push(start..position);
            (start, signals) = (position, FRAME);
            sizes.fill(FRAME);
            sizes[lane] += slots;
        }
    }
    cuts.push(start..steps.len());
    cuts
}

fn barrier_on(signals: &[u64], scope: Scope) -> Packet {
    let mut padded = [0; BARRIER_WIDTH];
    padded[..signals.len()].copy_from_slice(signals);
    Packet::new(Body::BarrierAnd(padded), scope)
}

fn with_pool(
    shape: &Shape,
    steps: &[Entry<'_>],
    cut: Range<usize>,
    lane_count: usize,
    packets: &mut Vec<Packet>,
    place: &mut impl FnMut(Placed, &mut [Packet], usize),
) -> Segment {
    let (start, steps) = (cut.start, &steps[cut]);
    let mut signal_of = vec![0u64; steps.len()];
    let mut last_signal = EXIT;
    let (mut sizes, mut waits_for_entry) = (vec![0; lane_count], vec![false; lane_count]);
    for &(placed, waits) in steps {
        let lane = usize::from(placed.lane);
        let barriers = within(waits, start).count().div_ceil(BARRIER_WIDTH);
        // A lane that begins by waiting for another inherits that lane's entry.
        if lane > 0 && sizes[lane] == 0 && barriers == 0 {
            (waits_for_entry[lane], sizes[lane]) = (true, 1);
        }
        sizes[lane] += barriers + shape.slots_of(placed.vertex);
        for producer in within(waits, start) {
            if signal_of[producer - start] == 0 {
                last_signal += 1;
                signal_of[producer - start] = last_signal;
            }
        }
    }
    let has_entry = waits_for_entry.contains(&true);
    sizes[0] += usize::from(has_entry);

    let lanes = reserve(packets, &sizes);
    let mut next: Vec<usize> = lanes.iter().map(|lane| lane.start as usize).collect();
    let mut append = |lane: usize, count: usize| (next[lane], next[lane] += count).0;
    if has_entry {
        packets[append(0, 1)] = Packet::NO_OP.with_completion(ENTRY);
    }
    for lane in (0..lane_count).filter(|&lane| waits_for_entry[lane]) {
        packets[append(lane, 1)] = barrier_on(&[ENTRY], Scope::None);
    }
    for (&(placed, waits), &signal) in steps.iter().zip(&signal_of) {
        let lane = usize::from(placed.lane);
        let awaited: SmallVec<[u64; 8]> =
            within(waits, start).map(|p| signal_of[p - start]).collect();
        for signals in awaited.chunks(BARRIER_WIDTH) {
            packets[append(lane, 1)] = barrier_on(signals, Scope::None);
        }
        let count = shape.slots_of(placed.vertex);
        let position = append(lane, count);
        place(placed, &mut packets[position..][..count], position);
        signal_after(&mut packets[position..][..count], signal);
    }

    let mut exits = 0;
    for lane in lanes[1..].iter().filter(|lane| !lane.is_empty()) {
        // A lane whose end another lane awaits is joined through that one.
        let last = &mut packets[lane.end as usize - 1];
        if last.completion() == 0 {
            *last = last.with_completion(EXIT);
            exits += 1;
        }
    }
    let closing = if exits > 0 { barrier_on(&[EXIT], Scope::System) } else { Packet::CLOSING };
    let is_forked = lanes[1..].iter().any(|lane| !lane.is_empty());
    Segment { lanes, closing, signals: if is_forked { last_signal as usize } else { 0 }, exits }
}

/// Gives `emit` the `packet` with each signal's number replaced by its place in `handles`, which
/// begins with 0. Each arm has its own call, so that the words can stay in registers.
#[inline(always)]
pub(crate) fn with_signals(packet: &Packet, handles: &[u64], emit: impl FnOnce(&Packet)) {
    let (handle, words) = (|number: u64| handles[number as usize], packet.to_words());
    if packet.is(PacketType::BarrierAnd) {
        let [head, a, b, c, d, e, reserved, completion] = words;
        let [a, b, c, d, e] = [handle(a), handle(b), handle(c), handle(d), handle(e)];
        emit(&Packet::from_words([head, a, b, c, d, e, reserved, handle(completion)]));
    } else {
        emit(&packet.with_completion(handle(packet.completion())));
    }
}
