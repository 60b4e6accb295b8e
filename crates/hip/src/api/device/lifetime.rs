//! The one device that a process sees.

use std::ffi::c_char;
use std::sync::atomic::Ordering;

use aqlgraph::raw;

use crate::api::errors::hipGetLastError;
use crate::call::{call, guarded};
use crate::code::binary;
use crate::device::FLAGS;
use crate::error::{Code, Result, require};
use crate::memory;
use crate::pointer::Out;
use crate::runtime::{Runtime, check_device};
use crate::stream::event::Event;
use crate::stream::{Stream, capture};

/// That of the HIP whose ABI this is: 6.3.42134.
const VERSION: i32 = 60_342_134;

#[unsafe(no_mangle)]
extern "C" fn hipInit(flags: u32) -> Code {
    call(|_| require(flags == 0))
}

#[unsafe(no_mangle)]
extern "C" fn hipRuntimeGetVersion(version: Out<i32>) -> Code {
    guarded(|| version.write(VERSION))
}

#[unsafe(no_mangle)]
extern "C" fn hipDriverGetVersion(version: Out<i32>) -> Code {
    hipRuntimeGetVersion(version)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceCount(count: Out<i32>) -> Code {
    count.offer(0);
    guarded(|| count.put(|| Runtime::get().map(|_| 1)))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDevice(device: Out<i32>) -> Code {
    hipDeviceGet(device, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGet(device: Out<i32>, ordinal: i32) -> Code {
    guarded(|| device.put(|| Runtime::get().and(check_device(ordinal)).map(|()| 0)))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(device: i32) -> Code {
    guarded(|| Runtime::get().and(check_device(device)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetName(name: Out<c_char>, room: i32, device: i32) -> Code {
    call(|runtime| {
        check_device(device)?;
        require(!name.is_null() && room > 0)?;
        name.offer_text(room as usize, &runtime.properties().name);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceTotalMem(bytes: Out<usize>, device: i32) -> Code {
    call(|runtime| bytes.put(|| check_device(device).map(|()| runtime.properties().total_bytes)))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDeviceFlags(flags: u32) -> Code {
    const SCHEDULES: u32 = 7;
    call(|_| {
        require(flags < 0x20 && (flags & SCHEDULES).count_ones() <= 1)?;
        FLAGS.store(flags & SCHEDULES, Ordering::Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceFlags(flags: Out<u32>) -> Code {
    call(|_| flags.write(FLAGS.load(Ordering::Relaxed)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSynchronize() -> Code {
    call(|runtime| capture::check_none().and_then(|()| Stream::synchronize_all(runtime)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceReset() -> Code {
    guarded(|| {
        let runtime = Runtime::get()?;
        raw::check_may_wait()?;
        // A failure is what a reset is for.
        drop(Stream::synchronize_all(runtime));
        Stream::destroy_all();
        crate::graph::destroy_all();
        Event::destroy_all();
        memory::free_all();
        binary::reset_all();
        runtime.clear_fault();
        hipGetLastError();
        Ok(())
    })
}

/// Only the CPU's heap has a limit to speak of: it is the process's own, so any size that fits.
fn heap_limit(runtime: &Runtime, limit: u32) -> Result<usize> {
    const HEAP: u32 = 2;
    require(limit <= HEAP)?;
    Code::UnsupportedLimit.unless(limit == HEAP && runtime.properties().target == "cpu")?;
    Ok(runtime.properties().total_bytes)
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetLimit(bytes: Out<usize>, limit: u32) -> Code {
    call(|runtime| bytes.put(|| heap_limit(runtime, limit)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetLimit(limit: u32, bytes: usize) -> Code {
    call(|runtime| require(bytes <= heap_limit(runtime, limit)?))
}
