use crate::sync::{AtomicI64, AtomicU32, Ordering};

const DISARMED: i64 = i64::MIN;

/// A 64-bit value that packets drop by one as they complete, and that barriers wait on.
///
/// A signal that starts at 0 serves as a counter: its *count* is how often it has dropped.
///
/// It is laid out as `amd_signal_t`, so it can stand for a driver's signal. Of such a one, only
/// the value is the engine's to change.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Signal {
    kind: i64,
    value: AtomicI64,
    /// Where a GPU raises its interrupt, or 0.
    mailbox: u64,
    /// Tells the host whose signal interrupted it.
    event_id: AtomicU32,
    /// A GPU's two timestamps, and its queue.
    _driver_words: [std::sync::atomic::AtomicU64; 3],
    /// A drop to this value or below interrupts the host.
    alarm: AtomicI64,
}

impl Signal {
    /// A signal at `value`, with no alarm.
    pub fn new(value: i64) -> Self {
        const USER_KIND: i64 = 1;
        Self {
            kind: USER_KIND,
            value: AtomicI64::new(value),
            mailbox: 0,
            event_id: AtomicU32::new(0),
            _driver_words: Default::default(),
            alarm: AtomicI64::new(DISARMED),
        }
    }

    /// How packets name this signal.
    #[inline]
    pub fn handle(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    /// The value. The caller then sees all that was done before it was stored.
    #[inline]
    pub fn load(&self) -> i64 {
        // Acquire: pairs with the releases in `store` and `subtract`.
        self.value.load(Ordering::Acquire)
    }

    /// How often a signal that started at 0 has dropped.
    #[inline]
    pub fn count(&self) -> u64 {
        self.load().wrapping_neg() as u64
    }

    /// Sets the value. It raises no alarm.
    #[inline]
    pub fn store(&self, value: i64) {
        // Release: pairs with `load`.
        self.value.store(value, Ordering::Release);
    }

    /// Drops the value, and says whether the caller must now interrupt the host.
    #[inline]
    pub fn subtract(&self, amount: i64) -> bool {
        // AcqRel: releases to `load`, and acquires the alarm from the addition in `arm`.
        let value = self.value.fetch_sub(amount, Ordering::AcqRel) - amount;
        value <= self.alarm.load(Ordering::Relaxed)
    }

    /// Asks for an interrupt once the count is `count`. Returns false if it is there already.
    ///
    /// One thread at a time may arm and disarm. No interrupt is lost, because this and `subtract`
    /// both modify `value`, so whichever comes second sees the other's write.
    pub fn arm(&self, count: u64) -> bool {
        let value = (count as i64).wrapping_neg();
        if self.load() <= value {
            return false;
        }
        // Relaxed: published by the addition below, which pairs with `subtract`.
        self.alarm.store(value.max(self.alarm.load(Ordering::Relaxed)), Ordering::Relaxed);
        self.is_short_of(count)
    }

    /// Whether the count is below `count`. If so, whoever takes it there sees the caller's writes.
    pub fn is_short_of(&self, count: u64) -> bool {
        // AcqRel: pairs with `subtract`.
        self.value.fetch_add(0, Ordering::AcqRel) > (count as i64).wrapping_neg()
    }

    /// Whether a GPU that drops it wakes the threads that sleep on it.
    pub fn has_mailbox(&self) -> bool {
        self.mailbox != 0
    }

    /// Withdraws the alarm.
    pub fn disarm(&self) {
        // Relaxed, with no partner: a stale alarm costs only a spare interrupt.
        self.alarm.store(DISARMED, Ordering::Relaxed);
    }

    /// The number that an interrupt from this signal carries.
    pub fn event_id(&self) -> u32 {
        // Relaxed: set before any packet that names the signal is published.
        self.event_id.load(Ordering::Relaxed)
    }

    /// Sets [`Signal::event_id`].
    pub fn set_event_id(&self, id: u32) {
        // Relaxed: see `event_id`.
        self.event_id.store(id, Ordering::Relaxed);
    }
}
