//! The emulator catches what it should, and lets kernels wait for others.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use aqlgraph::raw::{Memory, MemoryKind};
use aqlgraph::{ErrorKind, Grid, Result};

use crate::rig::{Rig, code};

#[track_caller]
fn assert_lost(rig: &Rig, cause: &str) {
    let error = rig.stream.synchronize().unwrap_err();
    assert!(error.kind() == ErrorKind::DeviceLost && error.to_string().contains(cause), "{error}");
}

#[test]
fn a_store_to_the_hosts_ordinary_memory_faults() -> Result<()> {
    let Some(rig) = Rig::start(&[]) else { return Ok(()) };
    let word = Box::new(AtomicU32::new(0));
    let address = word.as_ptr().expose_provenance() as u64;
    rig.stream.kernel(&rig.kernel::<(u64,)>("store_at"), Grid::single(), (address,))?;
    assert_lost(&rig, &format!("{address:#x}"));
    assert_eq!(word.into_inner(), 0);
    Ok(())
}

#[test]
fn a_store_through_null_faults() -> Result<()> {
    let Some(rig) = Rig::start(&[]) else { return Ok(()) };
    rig.stream.kernel(&rig.kernel::<(u64,)>("store_at"), Grid::single(), (0,))?;
    assert_lost(&rig, "0x0");
    Ok(())
}

#[test]
fn a_load_from_freed_memory_faults() -> Result<()> {
    let Some(rig) = Rig::start(&[("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1")]) else { return Ok(()) };
    let (load, out) = (rig.kernel::<(&mut [u32], u64)>("load_at"), rig.device.zeros(1)?);
    let memory = Memory::new(&rig.device, MemoryKind::Device, 1 << 20, 4)?;
    let address = memory.address() as u64 + (1 << 19);
    rig.stream.kernel(&load, Grid::single(), (out.whole(), address))?;
    rig.stream.synchronize()?;
    drop(memory);
    rig.stream.kernel(&load, Grid::single(), (out.whole(), address))?;
    assert_lost(&rig, &format!("{address:#x}"));
    Ok(())
}

fn stops_at_index(kernel: &str, last: u32, beyond: u32) -> Result<()> {
    let Some(rig) = Rig::start(&[]) else { return Ok(()) };
    let (store, grid) = (rig.kernel::<(u32,)>(kernel), Grid::single().with_shared_bytes(400));
    rig.stream.kernel(&store, grid, (last,))?;
    rig.stream.synchronize()?;
    rig.stream.kernel(&store, grid, (beyond,))?;
    assert_lost(&rig, "APERTURE_VIOLATION");
    Ok(())
}

#[test]
fn a_store_beyond_the_group_segment_stops_the_queue() -> Result<()> {
    stops_at_index("store_shared", 99, 100)
}

#[test]
fn a_store_beyond_the_private_segment_stops_the_queue() -> Result<()> {
    stops_at_index("store_private", 7, 12)
}

#[test]
fn workgroups_start_once_each_in_an_order_that_changes() -> Result<()> {
    let Some(rig) = Rig::start(&[]) else { return Ok(()) };
    let queue_up = rig.kernel::<(&mut [u32],)>("queue_up");
    let order = || {
        let order = rig.device.zeros(1 + 100)?;
        rig.stream.kernel(&queue_up, Grid::groups(100, 1), (order.whole(),))?;
        Ok(order.to_vec()?.split_off(1))
    };
    let (mut first, second): (Vec<u32>, Result<_>) = (order()?, order());
    assert!(first != second? && !first.is_sorted());
    first.sort_unstable();
    assert_eq!(first, (0..100).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn workgroups_of_two_streams_and_the_host_can_wait_for_each_other() -> Result<()> {
    let Some(rig) = Rig::start(&[]) else { return Ok(()) };
    let memory = Memory::new(&rig.device, MemoryKind::Pinned, 4, 4)?;
    // SAFETY: it is the host's memory, and all who use it do so atomically.
    let count =
        unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(memory.address())) };
    let (meet, other) = (rig.kernel::<(u64, u32)>("meet"), rig.device.stream()?);
    for stream in [&rig.stream, &other] {
        stream.kernel(&meet, Grid::groups(20, 1), (memory.address() as u64, 41))?;
    }
    // Acquire and release: with the same in `meet`.
    while count.load(Ordering::Acquire) < 40 {
        std::thread::sleep(Duration::from_millis(1));
    }
    count.fetch_add(1, Ordering::Release);
    rig.stream.synchronize().and(other.synchronize())
}

#[test]
fn a_fault_of_one_gpu_leaves_the_other_running() -> Result<()> {
    let Some(first) = Rig::start(&[("MOCK_KFD_GPUS", "2")]) else { return Ok(()) };
    let second = Rig::new(1, &code())?;
    second.stream.kernel(&second.kernel::<(u64,)>("store_at"), Grid::single(), (8,))?;
    assert_lost(&second, "0x8");
    assert_eq!(first.device.upload(&[7u32])?.to_vec()?, [7]);
    let order = first.device.zeros(2)?;
    first.stream.kernel(
        &first.kernel::<(&mut [u32],)>("queue_up"),
        Grid::single(),
        (order.whole(),),
    )?;
    assert_eq!(order.to_vec()?, [1, 0]);
    Ok(())
}
