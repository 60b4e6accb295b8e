//! The backlogged streams that may be able to go on, and those that wait in line for room.
//!
//! Only these are looked at again, so an event costs nothing for the streams that it does not
//! concern. A stream may be woken in vain: it then asks again for what it lacks.

use std::collections::VecDeque;

use hashbrown::HashSet;

use crate::timeline::StreamId;

/// What a stream has run out of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Scarce {
    /// The slots of this queue's ring.
    Slots(usize),
    Signals,
    /// Queues that no other stream [holds](crate::timeline::detours).
    ClearQueues,
}

pub(crate) struct Stalls {
    woken: Line,
    /// For each queue's slots, and last for the pool's signals.
    lines: Vec<Line>,
    for_clear_queues: Line,
    /// How many streams all those lines have.
    in_line: usize,
}

/// First in, first out, with no stream twice.
#[derive(Default)]
struct Line {
    order: VecDeque<StreamId>,
    members: HashSet<StreamId>,
}

impl Line {
    fn join(&mut self, stream: StreamId) -> bool {
        let is_new = self.members.insert(stream);
        self.order.extend(is_new.then_some(stream));
        is_new
    }

    fn take(&mut self) -> Option<StreamId> {
        self.order.pop_front().inspect(|stream| _ = self.members.remove(stream))
    }
}

impl Stalls {
    pub fn new(queues: usize) -> Self {
        let woken =
            Line { order: VecDeque::with_capacity(16), members: HashSet::with_capacity(16) };
        let lines = (0..=queues).map(|_| Line::default()).collect();
        Self { woken, lines, for_clear_queues: Line::default(), in_line: 0 }
    }

    pub fn wake(&mut self, stream: StreamId) {
        self.woken.join(stream);
    }

    #[inline]
    pub fn has_woken(&self) -> bool {
        !self.woken.order.is_empty()
    }

    pub fn take_woken(&mut self) -> Option<StreamId> {
        self.woken.take()
    }

    #[inline]
    pub fn any_lacks_room(&self) -> bool {
        self.in_line > 0
    }

    /// All that a stream can run out of.
    pub fn kinds_of_room(&self) -> impl Iterator<Item = Scarce> + use<> {
        (0..self.lines.len() - 1).map(Scarce::Slots).chain([Scarce::Signals, Scarce::ClearQueues])
    }

    fn line(&mut self, scarce: Scarce) -> &mut Line {
        match scarce {
            Scarce::Slots(queue) => &mut self.lines[queue],
            Scarce::Signals => self.lines.last_mut().expect("it has one for signals"),
            Scarce::ClearQueues => &mut self.for_clear_queues,
        }
    }

    pub fn line_up(&mut self, scarce: Scarce, stream: StreamId) {
        self.in_line += usize::from(self.line(scarce).join(stream));
    }

    pub fn is_in_line(&mut self, scarce: Scarce, stream: StreamId) -> bool {
        self.line(scarce).members.contains(&stream)
    }

    pub fn take_first_in_line(&mut self, scarce: Scarce) -> Option<StreamId> {
        self.line(scarce).take().inspect(|_| self.in_line -= 1)
    }
}
