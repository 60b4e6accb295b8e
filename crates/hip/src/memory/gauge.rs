//! A count of bytes, and the most that it has been.

use crate::error::{Result, require};

#[derive(Clone, Copy, Default)]
pub struct Gauge {
    pub now: usize,
    pub most: usize,
}

impl Gauge {
    pub fn raise(&mut self, bytes: usize) {
        self.now += bytes;
        self.most = self.most.max(self.now);
    }

    /// HIP lets the mark be set only to 0.
    pub fn set_most(&mut self, bytes: usize) -> Result {
        require(bytes == 0).map(|()| self.most = 0)
    }
}
