//! The CPU device's size.

use crate::backend::Properties;

/// Kernels' clocks count nanoseconds.
const CLOCK_KHZ: u32 = 1_000_000;

pub(super) fn properties(workers: usize) -> Properties {
    Properties {
        name: "aqlgraph CPU".into(),
        target: "cpu".into(),
        compute_units: workers,
        unit_items: 2048,
        wave_size: 64,
        shared_bytes: 64 << 10,
        clock_khz: CLOCK_KHZ,
        wall_clock_khz: CLOCK_KHZ,
        total_bytes: physical_bytes().unwrap_or(usize::MAX),
        pci_address: [0; 4],
        uuid: [0; 16],
    }
}

#[cfg(unix)]
fn physical_bytes() -> Option<usize> {
    // SAFETY: `sysconf` only reads a number.
    let read = |name| usize::try_from(unsafe { libc::sysconf(name) }).ok();
    read(libc::_SC_PHYS_PAGES)?.checked_mul(read(libc::_SC_PAGESIZE)?)
}

#[cfg(not(unix))]
fn physical_bytes() -> Option<usize> {
    None
}
