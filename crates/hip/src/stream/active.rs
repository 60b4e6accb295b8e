//! Sets of streams that have new work, so that calls about all streams skip the idle ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Stream, StreamId};
use crate::error::Result;
use crate::sync::Mutex;

/// The sets that a stream can be in, each as its bit of an [`Activity`].
pub const UNSYNCHRONIZED: u64 = 1;
pub const UNFOLLOWED: u64 = 2;
const SET_BITS: u32 = 2;

/// A stream's count of submissions, above a bit for each set that it is in.
///
/// They share a word so that a submission either stops a set from dropping the stream, or sees
/// that it was dropped. A bit changes only under the lock of its set.
#[derive(Default)]
pub struct Activity(AtomicU64);

impl Activity {
    #[inline]
    pub fn submissions(&self) -> u64 {
        // Acquire: pairs with `count_submission`.
        self.0.load(Ordering::Acquire) >> SET_BITS
    }

    /// Returns the bits of the sets that the stream is in.
    #[inline]
    pub fn count_submission(&self) -> u64 {
        // Release: whoever reads the count also sees the work. Acquire: pairs with `insert`.
        self.0.fetch_add(1 << SET_BITS, Ordering::AcqRel)
    }
}

#[derive(Default)]
pub struct ActiveSet<const BIT: u64>(Mutex<BTreeMap<StreamId, Arc<Stream>>>);

impl<const BIT: u64> ActiveSet<BIT> {
    #[cold]
    pub fn insert(&self, stream: Arc<Stream>) {
        let mut members = self.0.lock();
        // Release: a thread that sees the bit, and then visits the set, takes the lock after this.
        stream.activity.0.fetch_or(BIT, Ordering::Release);
        members.insert(stream.id, stream);
    }

    /// Takes out a stream that will get no more work. The caller still has a reference to it.
    pub fn remove(&self, stream: &Stream) {
        self.0.lock().remove(&stream.id);
    }

    pub fn members(&self) -> Vec<Arc<Stream>> {
        self.0.lock().values().cloned().collect()
    }

    /// Calls `settle` on each member, with no lock held, until that fails. A member that it has
    /// settled leaves the set, unless it got more work meanwhile.
    #[inline]
    pub fn drain(&self, mut settle: impl FnMut(&Stream) -> Result) -> Result {
        let Some(last) = self.0.lock().last_key_value().map(|(&id, _)| id) else { return Ok(()) };
        let mut next = StreamId::default();
        while next <= last {
            let found = self.0.lock().range(next..=last).next().map(|(_, it)| Arc::clone(it));
            let Some(stream) = found else { break };
            let submissions = stream.activity.submissions();
            settle(&stream)?;
            let mut members = self.0.lock();
            let leave = |word| (word >> SET_BITS == submissions).then_some(word & !BIT);
            // Relaxed: only the word's own order of changes matters.
            if stream.activity.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, leave).is_ok() {
                members.remove(&stream.id);
            }
            next = StreamId(stream.id.0 + 1);
        }
        Ok(())
    }
}
