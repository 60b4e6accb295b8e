//! What a program has said about ranges of managed memory. It is kept so that it can be read back:
//! the memory itself stays where both sides reach it.

use std::collections::BTreeMap;
use std::ops::Range;

/// Advice applies to whole pages, counted from the start of the allocation.
const PAGE: usize = 4096;

/// `hipCpuDeviceId`.
pub const HOST: i32 = -1;
/// `hipInvalidDeviceId`.
pub const NO_DEVICE: i32 = -2;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Advice {
    pub is_read_mostly: bool,
    pub preferred: Option<i32>,
    pub last_prefetch: Option<i32>,
    /// Bit `n` is for device `n - 1`, so the host has the first.
    pub accessed_by: u128,
    /// None where the allocation's flags decide.
    pub is_coarse: Option<bool>,
}

/// By the page at which each run of equal advice begins. Before the first there is none.
#[derive(Default)]
pub struct RangeAdvice(BTreeMap<usize, Advice>);

fn pages(offsets: Range<usize>) -> Range<usize> {
    offsets.start / PAGE..offsets.end.div_ceil(PAGE)
}

impl RangeAdvice {
    fn at(&self, page: usize) -> Advice {
        self.0.range(..=page).next_back().map(|(_, advice)| *advice).unwrap_or_default()
    }

    pub fn change(&mut self, offsets: Range<usize>, change: impl Fn(&mut Advice)) {
        let Range { start, end } = pages(offsets);
        for edge in [start, end] {
            self.0.insert(edge, self.at(edge));
        }
        self.0.range_mut(start..end).for_each(|(_, advice)| change(advice));
        let mut previous = start.checked_sub(1).map(|page| self.at(page)).unwrap_or_default();
        let repeats =
            |_: &usize, advice: &mut Advice| std::mem::replace(&mut previous, *advice) == *advice;
        self.0.extract_if(start..=end, repeats).for_each(drop);
    }

    /// The advice of each run in a range that is not empty.
    pub fn of(&self, offsets: Range<usize>) -> Vec<Advice> {
        let Range { start, end } = pages(offsets);
        let later = self.0.range(start + 1..end).map(|(_, advice)| *advice);
        [self.at(start)].into_iter().chain(later).collect()
    }
}
