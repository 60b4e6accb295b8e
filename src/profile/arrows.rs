//! Finds where a node waited for one on another queue.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::plan::Dag;

/// What an arrow needs of a record.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub node: u32,
    pub queue: u16,
    pub track: usize,
    pub start: u64,
    pub end: u64,
}

/// The latest span of each queue that something depends on, by its place among the spans.
type Frontier = SmallVec<[usize; 4]>;

/// Calls `arrow` with each producer and the consumer that waited for it, among one launch's spans.
///
/// Like the planner, it leaves out a wait that the consumer's queue has already made, directly or
/// through another queue.
pub(super) fn find(spans: &mut [Span], graph: &Dag, mut arrow: impl FnMut(&Span, &Span)) {
    if spans.iter().all(|span| span.queue == spans[0].queue) {
        return;
    }
    spans.sort_by_key(|span| (span.start, span.end));
    let mut sweep = Sweep { spans, graph, latest: HashMap::new(), passed_on: HashMap::new() };
    // What each span is known to follow, itself included; and each queue's latest span.
    let mut follows: Vec<Frontier> = Vec::with_capacity(spans.len());
    let mut queue_ends: HashMap<u16, usize> = HashMap::new();
    let mut pass_start = 0;
    for (place, span) in spans.iter().enumerate() {
        if sweep.latest.get(&span.node).is_some_and(|&earlier| earlier >= pass_start) {
            (pass_start, sweep.passed_on) = (place, HashMap::new());
        }
        let mut known = queue_ends
            .insert(span.queue, place)
            .map_or_else(Frontier::new, |end| follows[end].clone());
        sweep.merge(&mut known, &[place]);
        let mut producers = sweep.producers_of(span.node);
        producers.sort_unstable();
        for &producer in producers.iter().rev() {
            if !known
                .iter()
                .any(|&seen| seen >= producer && spans[seen].queue == spans[producer].queue)
            {
                arrow(&spans[producer], span);
                sweep.merge(&mut known, &follows[producer]);
            }
        }
        follows.push(known);
        sweep.latest.insert(span.node, place);
    }
}

struct Sweep<'a> {
    spans: &'a [Span],
    graph: &'a Dag,
    /// Each node's latest span so far.
    latest: HashMap<u32, usize>,
    /// What the vertices without a span depend on, in this pass of a loop.
    passed_on: HashMap<u32, Frontier>,
}

impl Sweep<'_> {
    fn merge(&self, frontier: &mut Frontier, others: &[usize]) {
        for &other in others {
            match frontier.iter_mut().find(|own| self.spans[**own].queue == self.spans[other].queue)
            {
                Some(own) => *own = other.max(*own),
                None => frontier.push(other),
            }
        }
    }

    fn producers_of(&mut self, node: u32) -> Frontier {
        let mut callers = Vec::new();
        let (mut vertex, mut rest, mut found) = (node, self.graph.of(node), Frontier::new());
        loop {
            if let Some(&before) = rest.split_off_first() {
                match (self.latest.get(&before), self.passed_on.get(&before)) {
                    (Some(&span), _) => self.merge(&mut found, &[span]),
                    (None, Some(spans)) => self.merge(&mut found, spans),
                    (None, None) => {
                        callers.push((vertex, rest, std::mem::take(&mut found)));
                        (vertex, rest) = (before, self.graph.of(before));
                    }
                }
            } else if let Some((caller, resume, mut so_far)) = callers.pop() {
                self.merge(&mut so_far, &found);
                self.passed_on.insert(vertex, found);
                (vertex, rest, found) = (caller, resume, so_far);
            } else {
                return found;
            }
        }
    }
}
