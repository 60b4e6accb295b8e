//! Who is to be told when a ticket completes. A ticket that nobody watches costs nothing.

use std::task::Waker;
use std::thread::Thread;

use super::callbacks::Callback;
use crate::timeline::deferred::DeferredAction;
use crate::timeline::{Locked, TimelinePoint};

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
    pub(in crate::timeline) fn watch(&mut self, point: TimelinePoint, wake: Wake) -> WatchId {
        self.state.next_watch += 1;
        let id = self.state.next_watch;
        let stream = &mut self.state.streams[point.stream as usize];
        let position = stream.watches.partition_point(|watch| watch.number <= point.number);
        stream.watches.insert(position, Watch { number: point.number, id, wake });
        let tickets = stream.tickets.signal;
        if !self.arm(point.stream, tickets, point.number) {
            self.notice(point.stream);
        }
        id
    }

    /// Withdraws a watch, unless it has fired.
    pub(in crate::timeline) fn unwatch(
        &mut self,
        point: TimelinePoint,
        id: WatchId,
    ) -> Option<Wake> {
        let watches = &mut self.state.streams[point.stream as usize].watches;
        let position =
            watches.binary_search_by_key(&(point.number, id), |w| (w.number, w.id)).ok()?;
        watches.remove(position).map(|watch| watch.wake)
    }

    /// Fires the watches on the stream's finished tickets, and retires those.
    pub(in crate::timeline) fn notice(&mut self, index: u32) {
        loop {
            let stream = &self.state.streams[index as usize];
            let (tickets, first) = (stream.tickets.signal, stream.watches.front());
            if first.map(|watch| watch.number).is_none_or(|number| self.arm(index, tickets, number))
            {
                break;
            }
            let watch =
                self.state.streams[index as usize].watches.pop_front().expect("it is there");
            match watch.wake {
                Wake::Nobody => {}
                Wake::Thread(thread) => self.deferred.push(DeferredAction::Unpark(thread)),
                Wake::Task(waker) => self.deferred.push(DeferredAction::Wake(waker)),
                Wake::Callback(callback) => self.ready_callback(index, callback),
            }
        }
        self.retire(index);
    }
}
