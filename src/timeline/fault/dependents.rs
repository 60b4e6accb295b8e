//! Finds all that is ordered after an operation, in one pass over the unretired ones.

use crate::timeline::op::Op;
use crate::timeline::stream_state::StreamState;
use crate::timeline::{State, TimelinePoint};

/// Where an unretired operation is, for as long as the lock is held.
#[derive(Clone, Copy)]
pub(in crate::timeline) struct Place {
    pub stream: usize,
    pub position: usize,
}

impl StreamState {
    /// The first ticket that fails with `op`. Event records that are already published stand.
    pub(in crate::timeline) fn first_to_fail(&self, op: &Op) -> u64 {
        (self.tickets.published + 1).clamp(op.first_ticket, op.last_ticket)
    }
}

impl State {
    pub(in crate::timeline) fn place_of(&self, point: TimelinePoint) -> Option<Place> {
        let stream = point.stream as usize;
        Some(Place { stream, position: self.streams.get(stream)?.position_of(point.number)? })
    }

    pub(in crate::timeline) fn op(&self, place: Place) -> &Op {
        &self.streams[place.stream].ops[place.position]
    }

    /// `root` and the operations that are ordered after it, each after all that it follows.
    pub(in crate::timeline) fn with_followers(&self, root: Place) -> Vec<Place> {
        // For each stream, how many operations have been visited, and its first ticket to fail.
        let (mut visited, mut first) =
            (vec![0; self.streams.len()], vec![None; self.streams.len()]);
        visited[root.stream] = root.position;
        let ends = self.streams.iter().filter_map(|stream| self.place_of(stream.latest()));
        let (mut goals, mut found): (Vec<Place>, _) = (ends.collect(), Vec::new());
        while let Some(&target) = goals.last() {
            let next = Place { position: visited[target.stream], ..target };
            if next.position > target.position {
                goals.pop();
                continue;
            }
            // Waits for other streams point backwards, so this ends.
            let (op, pending) = (self.op(next), goals.len());
            let earlier = op.prerequisites().filter_map(|point| self.place_of(point));
            let is_ahead =
                |at: &Place| at.stream != next.stream && at.position >= visited[at.stream];
            goals.extend(earlier.filter(is_ahead));
            if goals.len() > pending {
                continue;
            }
            visited[next.stream] += 1;
            let fails =
                |p: TimelinePoint| first[p.stream as usize].is_some_and(|first| first <= p.number);
            // The root's stream is visited from the root on.
            if next.stream == root.stream
                || first[next.stream].is_some()
                || op.prerequisites().any(fails)
            {
                first[next.stream].get_or_insert(self.streams[next.stream].first_to_fail(op));
                found.push(next);
            }
        }
        found
    }
}
