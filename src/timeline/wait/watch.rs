//! Who is to be told when a ticket completes. A ticket that nobody watches costs nothing.

use std::task::Waker;
use std::thread::Thread;

use super::callbacks::Callback;
use crate::timeline::deferred::Chore;
use crate::timeline::{Locked, Point};

pub(in crate::timeline) enum Wake {
    /// The ticket is only to be retired promptly.
    Nobody,
    Thread(Thread),
    Task(Waker),
    Callback(Callback),
}

pub(in crate::timeline) type WatchId = u64;

pub(in crate::timeline) struct Watch {
    number: u64,
    id: WatchId,
    wake: Wake,
}

impl Locked<'_> {
    /// Wakes `wake` when `point` is done, which may be at once.
    pub(in crate::timeline) fn watch(&mut self, point: Point, wake: Wake) -> WatchId {
        self.state.next_watch += 1;
        let id = self.state.next_watch;
        let track = &mut self.state.tracks[point.track as usize];
        let position = track.watches.partition_point(|watch| watch.number <= point.number);
        track.watches.insert(position, Watch { number: point.number, id, wake });
        let tickets = track.tickets.signal;
        if !self.arm(point.track, tickets, point.number) {
            self.notice(point.track);
        }
        id
    }

    /// Withdraws a watch, unless it has fired.
    pub(in crate::timeline) fn unwatch(&mut self, point: Point, id: WatchId) -> Option<Wake> {
        let watches = &mut self.state.tracks[point.track as usize].watches;
        let position =
            watches.binary_search_by_key(&(point.number, id), |w| (w.number, w.id)).ok()?;
        watches.remove(position).map(|watch| watch.wake)
    }

    /// Fires the watches on the track's finished tickets, and retires those.
    pub(in crate::timeline) fn notice(&mut self, index: u32) {
        loop {
            let track = &self.state.tracks[index as usize];
            let (tickets, first) = (track.tickets.signal, track.watches.front());
            if first.map(|watch| watch.number).is_none_or(|number| self.arm(index, tickets, number))
            {
                break;
            }
            let watch = self.state.tracks[index as usize].watches.pop_front().expect("it is there");
            match watch.wake {
                Wake::Nobody => {}
                Wake::Thread(thread) => self.chores.push(Chore::Unpark(thread)),
                Wake::Task(waker) => self.chores.push(Chore::Wake(waker)),
                Wake::Callback(callback) => self.ready_callback(index, callback),
            }
        }
        self.retire(index);
    }
}
