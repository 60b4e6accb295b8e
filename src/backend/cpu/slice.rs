//! A loop's or a lane's slice of time, kept with few readings of the clock.

use crate::clock;

/// How long a loop may keep other work waiting. It goes back to the host to end that.
pub(super) const LOOP_NANOS: u64 = 1_000_000;
/// The same for a lane, which only lets go of its queue.
pub(super) const LANE_NANOS: u64 = 100_000;
/// A loop reads the clock about this often, and at least once in so many passes.
const CHECK_NANOS: u64 = 10_000;
const MAX_UNCHECKED_PASSES: u32 = 64;

/// How long a loop has been running.
#[derive(Default)]
pub(super) struct Slice {
    /// 0 until the clock is first read.
    began: u64,
    checked: u64,
    stride: u32,
    unchecked: u32,
}

impl Slice {
    #[inline]
    pub fn is_over(&mut self, nanos: u64) -> bool {
        if self.unchecked > 0 {
            self.unchecked -= 1;
            return false;
        }
        self.check(nanos)
    }

    #[inline(never)]
    fn check(&mut self, nanos: u64) -> bool {
        let now = clock::ticks();
        let since = |then: u64| clock::to_nanos(now.saturating_sub(then));
        let is_fast = since(std::mem::replace(&mut self.checked, now)) < CHECK_NANOS;
        self.stride =
            if is_fast { (2 * self.stride + 1).min(MAX_UNCHECKED_PASSES) } else { self.stride / 2 };
        self.unchecked = self.stride;
        let is_over = self.began > 0 && since(self.began) > nanos;
        if is_over || self.began == 0 {
            self.began = now;
        }
        is_over
    }
}
