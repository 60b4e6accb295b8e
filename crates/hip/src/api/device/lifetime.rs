//! The one device that a process sees.

use std::ffi::c_char;
use std::sync::atomic::Ordering;

use aqlgraph::raw;

use crate::api::errors::hipGetLastError;
use crate::call::{call, guarded};
use crate::code::binary;
use crate::context::{Context, check_device};
use crate::device::FLAGS;
use crate::error::{Code, Result, require};
use crate::memory;
use crate::pointer::Out;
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
    guarded(|| count.put(|| Context::get().map(|_| 1)))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDevice(device: Out<i32>) -> Code {
    hipDeviceGet(device, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGet(device: Out<i32>, ordinal: i32) -> Code {
    guarded(|| device.put(|| Context::get().and(check_device(ordinal)).map(|()| 0)))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(device: i32) -> Code {
    guarded(|| Context::get().and(check_device(device)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetName(name: Out<c_char>, room: i32, device: i32) -> Code {
    call(|context| {
        check_device(device)?;
        require(!name.is_null() && room > 0)?;
        name.offer_text(room as usize, &context.properties().name);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceTotalMem(bytes: Out<usize>, device: i32) -> Code {
    call(|context| bytes.put(|| check_device(device).map(|()| context.properties().total_bytes)))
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
    call(|context| capture::check_none().and_then(|()| Stream::synchronize_all(context)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceReset() -> Code {
    guarded(|| {
        let context = Context::get()?;
        raw::check_may_wait()?;
        // A failure is what a reset is for.
        drop(Stream::synchronize_all(context));
        Stream::destroy_all();
        crate::graph::destroy_all();
        Event::destroy_all();
        memory::free_all();
        binary::reset_all();
        context.clear_fault();
        hipGetLastError();
        Ok(())
    })
}

/// Only the CPU's heap has a limit to speak of: it is the process's own, so any size that fits.
fn heap_limit(context: &Context, limit: u32) -> Result<usize> {
    const HEAP: u32 = 2;
    require(limit <= HEAP)?;
    Code::UnsupportedLimit.unless(limit == HEAP && context.properties().target == "cpu")?;
    Ok(context.properties().total_bytes)
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetLimit(bytes: Out<usize>, limit: u32) -> Code {
    call(|context| bytes.put(|| heap_limit(context, limit)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetLimit(limit: u32, bytes: usize) -> Code {
    call(|context| require(bytes <= heap_limit(context, limit)?))
}
