//! Which threads ran a shared dispatch, and when, for the traces of its launch.

use std::sync::Mutex;

use crate::clock;
use crate::profile::Sample;
use crate::sync::lock;

struct Share {
    slot: usize,
    groups: u32,
    ticks: [u64; 2],
}

/// The shares of a queue's running dispatch.
#[derive(Default)]
pub(super) struct Shares(Mutex<Vec<Share>>);

impl Shares {
    /// Notes that the thread in `slot` has run `groups` workgroups since `began`. It must do so
    /// before it counts them as finished.
    #[cold]
    pub fn note(&self, slot: usize, groups: u32, began: u64) {
        let ticks = [began, clock::ticks()];
        lock(&self.0).push(Share { slot, groups, ticks });
    }

    /// Puts the finished dispatch's shares before its sample, the last of `samples`, unless one
    /// thread ran all of its node.
    #[inline(never)]
    pub fn move_to(&self, samples: &mut Vec<Sample>) {
        let mut shares = lock(&self.0);
        if let Some(run) = samples.pop_if(|_| shares.len() > 1) {
            samples.extend(shares.iter().map(|it| run.share(it.slot, it.groups, it.ticks)));
            samples.push(run);
        }
        shares.clear();
    }
}
