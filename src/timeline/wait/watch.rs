//! Who is to be told when a counter reaches a count. A ticket that nobody watches costs nothing.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::task::Waker;
use std::thread::Thread;

use super::callbacks::Callback;
use crate::command_buffer::StrandId;
use crate::timeline::StreamId;

pub(crate) enum Wake {
    /// The ticket is only to be retired promptly.
    Nobody,
    Thread(Thread),
    Task(Waker),
    Callback(Callback),
    /// A stream whose backlog may then go on.
    Stream(StreamId),
    /// A strand of the launch that is first in a stream's backlog.
    Strand(StreamId, StrandId),
}

/// Names a watch, and orders the watches of one counter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WatchId {
    count: u64,
    /// A stream's id, so that it has one watch however often it asks. Others count up from 2³².
    serial: u64,
}

/// One counter's watches, in order.
#[derive(Default)]
pub(crate) struct Watches {
    list: VecDeque<(WatchId, Wake)>,
    added: u64,
}

impl Watches {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { list: VecDeque::with_capacity(capacity), added: 0 }
    }

    pub fn add(&mut self, count: u64, wake: Wake) -> WatchId {
        self.added += 1;
        let serial = match wake {
            Wake::Stream(stream) => u32::from(stream).into(),
            _ => u64::from(u32::MAX) + self.added,
        };
        let id = WatchId { count, serial };
        if let Err(position) = self.position(id) {
            self.list.insert(position, (id, wake));
        }
        id
    }

    /// Withdraws a watch, unless it has fired.
    pub fn remove(&mut self, id: WatchId) -> Option<Wake> {
        self.list.remove(self.position(id).ok()?).map(|(_, wake)| wake)
    }

    fn position(&self, id: WatchId) -> Result<usize, usize> {
        self.list.binary_search_by_key(&id, |&(id, _)| id)
    }

    /// The least count that is watched.
    pub fn first(&self) -> Option<u64> {
        self.list.front().map(|(id, _)| id.count)
    }

    pub fn take_first(&mut self) -> Option<Wake> {
        self.list.pop_front().map(|(_, wake)| wake)
    }

    /// The streams that wait for any of `counts`.
    pub fn streams(&self, counts: RangeInclusive<u64>) -> impl Iterator<Item = StreamId> {
        let from = self.list.range(self.list.partition_point(|it| it.0.count < *counts.start())..);
        from.take_while(move |(id, _)| id.count <= *counts.end()).filter_map(|watch| {
            match watch.1 {
                Wake::Stream(stream) => Some(stream),
                _ => None,
            }
        })
    }
}
