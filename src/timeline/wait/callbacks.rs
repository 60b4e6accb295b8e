//! One stream's completion callbacks. They run one at a time, in order of their tickets.
//!
//! A callback is *pending* from when it is registered until it has returned, and *ready* once its
//! ticket is done.

use std::collections::VecDeque;

pub(crate) type Callback = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Callbacks {
    ready: VecDeque<Callback>,
    registered: u64,
    readied: u64,
    returned: u64,
}

impl Callbacks {
    pub fn pending(&self) -> usize {
        (self.registered - self.returned) as usize
    }

    /// How many have ever been ready.
    pub fn readied(&self) -> u64 {
        self.readied
    }

    pub fn returned(&self) -> u64 {
        self.returned
    }

    pub fn register(&mut self) {
        self.registered += 1;
    }

    /// Says whether a thread must be started on them. Otherwise one is at it already.
    #[must_use]
    pub fn make_ready(&mut self, callback: Callback) -> bool {
        self.ready.push_back(callback);
        self.readied += 1;
        self.readied == self.returned + 1
    }

    pub fn take_ready(&mut self) -> Option<Callback> {
        self.ready.pop_front()
    }

    pub fn note_return(&mut self) {
        self.returned += 1;
    }
}
