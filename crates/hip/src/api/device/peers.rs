//! Access between devices.

use crate::call::call;
use crate::context::Context;
use crate::driver_context;
use crate::error::{Code, require};
use crate::handle::Handle;
use crate::memory::peers;
use crate::pointer::Out;

const PERFORMANCE_RANK: u32 = 0;
const ACCESS_SUPPORTED: u32 = 1;
const NATIVE_ATOMICS: u32 = 2;
const ARRAY_ACCESS: u32 = 3;

#[unsafe(no_mangle)]
extern "C" fn hipDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Code {
    call(|_| can.put(|| Ok(peers::can_reach(Context::of(device)?, Context::of(peer)?).into())))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceEnablePeerAccess(peer: i32, flags: u32) -> Code {
    call(|context| require(flags == 0).and_then(|()| peers::enable(context, Context::of(peer)?)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceDisablePeerAccess(peer: i32) -> Code {
    call(|context| peers::disable(context, Context::of(peer)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxEnablePeerAccess(peer: Handle, flags: u32) -> Code {
    call(|context| {
        require(flags == 0)?;
        peers::enable(context, driver_context::device_of(peer)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxDisablePeerAccess(peer: Handle) -> Code {
    call(|context| peers::disable(context, driver_context::device_of(peer)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetP2PAttribute(
    value: Out<i32>,
    attribute: u32,
    device: i32,
    peer: i32,
) -> Code {
    call(|context| {
        value.put(|| {
            let (device, peer) = (Context::of(device)?, Context::of(peer)?);
            Code::InvalidDevice.unless(device != peer)?;
            match attribute {
                // No link is ranked above another.
                PERFORMANCE_RANK => Ok(0),
                ACCESS_SUPPORTED | ARRAY_ACCESS => Ok(peers::can_reach(device, peer).into()),
                NATIVE_ATOMICS => Ok(context.runtime.is_cpu.into()),
                _ => Err(Code::InvalidValue.into()),
            }
        })
    })
}
