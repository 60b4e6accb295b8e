//! One monotonic clock, cheap enough to read around every kernel.

use std::time::{Duration, Instant};

use once_cell::race::OnceBox;

struct Calibration {
    origin: Instant,
    /// The time-stamp counter at `origin`, where that counter runs at a constant rate.
    counter_origin: Option<u64>,
    nanos_per_tick: f64,
}

/// Never blocks, so that a `fork` during calibration cannot strand the child.
#[inline]
fn calibration() -> &'static Calibration {
    static CALIBRATION: OnceBox<Calibration> = OnceBox::new();
    CALIBRATION.get_or_init(|| Box::new(calibrate()))
}

#[cold]
fn calibrate() -> Calibration {
    if !counter::is_steady() {
        return Calibration { origin: Instant::now(), counter_origin: None, nanos_per_tick: 1.0 };
    }
    // The tightest of several brackets, since any one may be interrupted.
    let sample = || {
        let brackets = (0..16).map(|_| (counter::read(), Instant::now(), counter::read()));
        let (before, now, after) = brackets.min_by_key(|b| b.2.wrapping_sub(b.0)).expect("16");
        (before.midpoint(after), now)
    };
    let (first, origin) = sample();
    while origin.elapsed() < Duration::from_micros(200) {}
    let (last, end) = sample();
    let nanos_per_tick = (end - origin).as_nanos() as f64 / (last - first) as f64;
    Calibration { origin, counter_origin: Some(first), nanos_per_tick }
}

/// The time in ticks. The processor may take the reading slightly early.
#[inline]
pub(crate) fn ticks() -> u64 {
    let calibration = calibration();
    match calibration.counter_origin {
        Some(origin) => counter::read().saturating_sub(origin),
        None => calibration.origin.elapsed().as_nanos() as u64,
    }
}

/// The time in ticks, read no earlier than the loads before it.
#[inline]
pub(crate) fn ticks_in_order() -> u64 {
    counter::settle();
    ticks()
}

#[inline]
pub(crate) fn to_nanos(ticks: u64) -> u64 {
    (ticks as i64 as f64 * calibration().nanos_per_tick) as i64 as u64
}

pub(crate) fn from_nanos(nanos: i64) -> i64 {
    (nanos as f64 / calibration().nanos_per_tick) as i64
}

/// Nanoseconds from the reading `start` until now.
#[inline]
pub(crate) fn nanos_since(start: u64) -> u64 {
    to_nanos(ticks().saturating_sub(start))
}

#[cfg(target_arch = "x86_64")]
mod counter {
    use std::arch::x86_64::{__cpuid, _mm_lfence, _rdtsc};

    pub(super) fn is_steady() -> bool {
        const POWER_LEAF: u32 = 0x8000_0007;
        __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & (1 << 8) != 0
    }

    #[inline]
    pub(super) fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { _rdtsc() }
    }

    #[inline]
    pub(super) fn settle() {
        // SAFETY: every x86-64 processor has SSE2.
        unsafe { _mm_lfence() }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod counter {
    pub(super) fn is_steady() -> bool {
        false
    }

    pub(super) fn read() -> u64 {
        unreachable!("only a steady counter is read")
    }

    pub(super) fn settle() {}
}
