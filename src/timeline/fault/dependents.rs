//! Finds all that is ordered after an operation, in one pass over the unretired ones.

use crate::timeline::op::Op;
use crate::timeline::stream_state::Track;
use crate::timeline::{Point, State};

/// Where an unretired operation is, for as long as the lock is held.
#[derive(Clone, Copy)]
pub(in crate::timeline) struct Place {
    pub track: usize,
    pub position: usize,
}

impl Track {
    /// The first ticket that fails with `op`. Event records that are already published stand.
    pub(in crate::timeline) fn first_to_fail(&self, op: &Op) -> u64 {
        (self.tickets.published + 1).clamp(op.first_ticket, op.last_ticket)
    }
}

impl State {
    pub(in crate::timeline) fn place_of(&self, point: Point) -> Option<Place> {
        let track = point.track as usize;
        Some(Place { track, position: self.tracks.get(track)?.position_of(point.number)? })
    }

    pub(in crate::timeline) fn op(&self, place: Place) -> &Op {
        &self.tracks[place.track].ops[place.position]
    }

    /// `root` and the operations that are ordered after it, each after all that it follows.
    pub(in crate::timeline) fn with_followers(&self, root: Place) -> Vec<Place> {
        // For each track, how many operations have been visited, and its first ticket to fail.
        let (mut visited, mut first) = (vec![0; self.tracks.len()], vec![None; self.tracks.len()]);
        visited[root.track] = root.position;
        let ends = self.tracks.iter().filter_map(|track| self.place_of(track.latest()));
        let (mut goals, mut found): (Vec<Place>, _) = (ends.collect(), Vec::new());
        while let Some(&goal) = goals.last() {
            let next = Place { position: visited[goal.track], ..goal };
            if next.position > goal.position {
                goals.pop();
                continue;
            }
            // Waits for other tracks point backwards, so this ends.
            let (op, pending) = (self.op(next), goals.len());
            let earlier = op.prerequisites().filter_map(|point| self.place_of(point));
            let is_ahead = |at: &Place| at.track != next.track && at.position >= visited[at.track];
            goals.extend(earlier.filter(is_ahead));
            if goals.len() > pending {
                continue;
            }
            visited[next.track] += 1;
            let fails = |p: Point| first[p.track as usize].is_some_and(|first| first <= p.number);
            // The root's track is visited from the root on.
            if next.track == root.track
                || first[next.track].is_some()
                || op.prerequisites().any(fails)
            {
                first[next.track].get_or_insert(self.tracks[next.track].first_to_fail(op));
                found.push(next);
            }
        }
        found
    }
}
