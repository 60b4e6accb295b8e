//! Driver-style contexts.

use std::sync::atomic::Ordering;

use super::lifetime::{hipDeviceSynchronize, hipGetDevice, hipGetDeviceFlags};
use crate::call::{call, guarded};
use crate::context::{Context, check_device};
use crate::driver_context;
use crate::error::Code;
use crate::handle::Handle;
use crate::pointer::Out;
use crate::runtime::Runtime;

/// What CUDA's driver has answered since its version 3.2.
const CONTEXT_API_VERSION: u32 = 3020;

#[unsafe(no_mangle)]
extern "C" fn hipCtxCreate(context: Out<Handle>, _flags: u32, device: i32) -> Code {
    call(|_| {
        let ordinal = check_device(device).map_err(|why| why.as_code(Code::InvalidValue))?;
        context.put(|| {
            let handle = driver_context::create(ordinal);
            driver_context::push(handle).map(|()| handle)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxDestroy(context: Handle) -> Code {
    guarded(|| driver_context::destroy(context))
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxPushCurrent(context: Handle) -> Code {
    guarded(|| driver_context::push(context))
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxPopCurrent(context: Out<Handle>) -> Code {
    guarded(|| driver_context::pop().map(|popped| context.offer(popped)))
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetCurrent(context: Out<Handle>) -> Code {
    guarded(|| context.put(|| driver_context::current(Context::get()?)))
}

/// Replaces the top of the stack. Null only removes it.
#[unsafe(no_mangle)]
extern "C" fn hipCtxSetCurrent(context: Handle) -> Code {
    guarded(|| {
        let is_given = context != Handle::NULL;
        if is_given {
            driver_context::device_of(context)?;
        }
        // An empty stack has nothing to replace.
        drop(driver_context::pop());
        if is_given { driver_context::push(context) } else { Ok(()) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetDevice(device: Out<i32>) -> Code {
    hipGetDevice(device)
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxSynchronize() -> Code {
    hipDeviceSynchronize()
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetFlags(flags: Out<u32>) -> Code {
    hipGetDeviceFlags(flags)
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetApiVersion(context: Handle, version: Out<u32>) -> Code {
    call(|_| {
        if context != Handle::NULL {
            driver_context::device_of(context)?;
        }
        version.write(CONTEXT_API_VERSION)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Code {
    guarded(|| Context::of(device).and_then(|device| context.write(device.primary)))
}

/// As on AMD's library, a device stays open whatever is released.
#[unsafe(no_mangle)]
extern "C" fn hipDevicePrimaryCtxRelease(device: i32) -> Code {
    guarded(|| check_device(device).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn hipDevicePrimaryCtxReset(device: i32) -> Code {
    guarded(|| Context::of(device)?.reset())
}

#[unsafe(no_mangle)]
extern "C" fn hipDevicePrimaryCtxGetState(
    device: i32,
    flags: Out<u32>,
    is_active: Out<i32>,
) -> Code {
    guarded(|| {
        let context = Runtime::get()?.open_context(check_device(device)?);
        // Relaxed: see `Context`.
        flags.offer(context.map_or(0, |context| context.flags.load(Ordering::Relaxed)));
        is_active.offer(context.is_some().into());
        Ok(())
    })
}

/// AMD's library refuses this too. `hipSetDeviceFlags` sets them.
#[unsafe(no_mangle)]
extern "C" fn hipDevicePrimaryCtxSetFlags(device: i32, _flags: u32) -> Code {
    guarded(|| check_device(device).and(Err(Code::ContextAlreadyInUse.into())))
}
