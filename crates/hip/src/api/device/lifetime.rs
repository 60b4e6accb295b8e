//! Choosing a device, waiting for it and resetting it.

use std::ffi::c_char;
use std::sync::atomic::Ordering;

use crate::abi;
use crate::api::errors::hipGetLastError;
use crate::call::{call, guarded};
use crate::context::{Context, check_device};
use crate::error::{Code, require};
use crate::pointer::Out;
use crate::runtime::Runtime;
use crate::stream::capture;

#[unsafe(no_mangle)]
extern "C" fn hipInit(flags: u32) -> Code {
    call(|_| require(flags == 0))
}

#[unsafe(no_mangle)]
extern "C" fn hipRuntimeGetVersion(version: Out<i32>) -> Code {
    guarded(|| version.write(abi::hip_version()))
}

#[unsafe(no_mangle)]
extern "C" fn hipDriverGetVersion(version: Out<i32>) -> Code {
    hipRuntimeGetVersion(version)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceCount(count: Out<i32>) -> Code {
    count.offer(0);
    guarded(|| count.put(|| Ok(Runtime::get()?.device_count() as i32)))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDevice(device: Out<i32>) -> Code {
    guarded(|| device.put(|| Ok(Context::get()?.ordinal as i32)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGet(device: Out<i32>, ordinal: i32) -> Code {
    guarded(|| device.put(|| check_device(ordinal).map(|_| ordinal)))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(device: i32) -> Code {
    guarded(|| Context::of(device).map(Context::make_current))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetName(name: Out<c_char>, room: i32, device: i32) -> Code {
    call(|_| {
        let context = Context::of(device)?;
        require(!name.is_null() && room > 0)?;
        name.offer_text(room as usize, &context.properties().name);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceTotalMem(bytes: Out<usize>, device: i32) -> Code {
    call(|_| bytes.put(|| Ok(Context::of(device)?.properties().total_bytes)))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDeviceFlags(flags: u32) -> Code {
    const SCHEDULES: u32 = 7;
    call(|context| {
        require(flags < 0x20 && (flags & SCHEDULES).count_ones() <= 1)?;
        // Relaxed, here and below: see `Context`.
        context.flags.store(flags & SCHEDULES, Ordering::Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDeviceFlags(flags: Out<u32>) -> Code {
    call(|context| flags.write(context.flags.load(Ordering::Relaxed)))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipDeviceSynchronize() -> Code {
    call(|context| capture::check_none(context).and_then(|()| context.synchronize()))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceReset() -> Code {
    guarded(|| {
        Context::get()?.reset()?;
        hipGetLastError();
        Ok(())
    })
}
