//! Host steps that wait for a value. They are *parked* here, where they hold no thread, no slot
//! and no signal.
//!
//! Setting a flag releases its waits. Nothing announces a store to a word of memory, so one thread,
//! the *poller*, reads all the words that are waited for, while there are any.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::timeline::awaited::Awaited;
use crate::timeline::handles::flag::FlagWord;
use crate::timeline::op::HostStep;
use crate::timeline::{StreamId, TimelinePoint};

/// Names a parked step. Waits for one flag or word are neighbours, a flag's by their value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WaitId {
    /// The address of the flag, or `None` for a word.
    flag: Option<usize>,
    /// The value that the flag must reach, or the word's address.
    detail: u64,
    serial: u64,
}

impl WaitId {
    const FIRST: Self = Self { flag: None, detail: 0, serial: 0 };
    const LAST: Self = Self { flag: Some(usize::MAX), detail: u64::MAX, serial: u64::MAX };

    /// The waits that `flag` satisfies at `value`.
    fn met_by(flag: Option<&FlagWord>, value: u64) -> RangeInclusive<Self> {
        let flag = flag.map(|flag| std::ptr::from_ref(flag).addr());
        Self { flag, ..Self::FIRST }..=Self { flag, detail: value, serial: u64::MAX }
    }
}

/// A word wait that has begun or, with `None`, ended.
pub(crate) type Change = (WaitId, Option<Arc<Awaited>>);

#[derive(Default)]
pub(crate) struct ValueWaits {
    parked: BTreeMap<WaitId, HostStep>,
    by_stream: BTreeSet<(StreamId, WaitId)>,
    /// Steps whose launches are yet to be told that they are over.
    released: VecDeque<HostStep>,
    serial: u64,
    /// What the poller has not heard of yet. `None` while there is no poller.
    changes: Option<Vec<Change>>,
}

impl ValueWaits {
    /// Whether any step waits for a word of memory.
    pub fn any_is_for_word(&self) -> bool {
        self.parked.first_key_value().is_some_and(|(id, _)| id.flag.is_none())
    }

    /// Says whether a poller must be started.
    #[must_use]
    pub fn park(&mut self, step: HostStep, awaited: Arc<Awaited>) -> bool {
        let (flag, detail) = match &*awaited {
            Awaited::Flag(flag, least) => (Some(Arc::as_ptr(flag).addr()), *least),
            Awaited::Word { wait, .. } => (None, wait.address as u64),
        };
        self.serial += 1;
        let id = WaitId { flag, detail, serial: self.serial };
        self.by_stream.insert((step.stream(), id));
        self.parked.insert(id, step);
        let lacks_poller = flag.is_none() && self.changes.is_none();
        if flag.is_none() {
            self.changes.get_or_insert_default().push((id, Some(awaited)));
        }
        lacks_poller
    }

    /// Ends a step that need not be parked.
    pub fn pass(&mut self, step: HostStep) {
        self.released.push_back(step);
    }

    /// Ends a parked step, unless it has ended.
    pub fn release(&mut self, id: WaitId) {
        let Some(step) = self.parked.remove(&id) else { return };
        self.by_stream.remove(&(step.stream(), id));
        self.released.push_back(step);
        if let Some(changes) = self.changes.as_mut().filter(|_| id.flag.is_none()) {
            changes.push((id, None));
        }
    }

    /// Ends the waits that `flag` satisfies at `value`.
    pub fn release_flag(&mut self, flag: &FlagWord, value: u64) {
        while let Some((&id, _)) = self.parked.range(WaitId::met_by(Some(flag), value)).next() {
            self.release(id);
        }
    }

    /// Ends the stream's waits that are of a failed launch.
    pub fn release_failed(&mut self, stream: StreamId) {
        let of_stream = self.by_stream.range((stream, WaitId::FIRST)..=(stream, WaitId::LAST));
        let failed = of_stream.map(|&(_, id)| id).filter(|id| self.parked[id].launch.is_failed());
        failed.collect::<Vec<_>>().into_iter().for_each(|id| self.release(id));
    }

    /// The launch that `id` is a wait of, unless the wait has ended.
    pub fn launch_of(&self, id: WaitId) -> Option<TimelinePoint> {
        self.parked.get(&id).map(|step| TimelinePoint::end_of(&step.launch))
    }

    /// The waits for `flag` or, with `None`, for any word.
    pub fn waits_for(&self, flag: Option<&FlagWord>) -> Vec<WaitId> {
        self.parked.range(WaitId::met_by(flag, u64::MAX)).map(|(&id, _)| id).collect()
    }

    #[inline]
    pub fn has_released(&self) -> bool {
        !self.released.is_empty()
    }

    pub fn take_released(&mut self) -> Option<HostStep> {
        self.released.pop_front()
    }

    /// For the poller: the news, and whether any word is still waited for. If not, it must end.
    pub fn take_changes(&mut self) -> (Vec<Change>, bool) {
        let goes_on = self.parked.first_key_value().is_some_and(|(id, _)| id.flag.is_none());
        let changes = std::mem::replace(&mut self.changes, goes_on.then(Vec::new));
        (changes.unwrap_or_default(), goes_on)
    }
}
