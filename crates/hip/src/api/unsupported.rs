//! Functions that programs link against, but that have nothing to act on here.

use std::ffi::c_char;

use crate::call::call;
use crate::context::check_device;
use crate::error::{Code, require};
use crate::handle::Handle;
use crate::pointer::Out;

#[unsafe(no_mangle)]
extern "C" fn hipExtStreamCreateWithCUMask(stream: Out<Handle>, words: u32, mask: usize) -> Code {
    call(|_| {
        Code::InvalidHandle.unless(!stream.is_null())?;
        require(words != 0 && mask != 0)?;
        Err(Code::NotSupported.because("streams cannot be kept to some compute units"))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Code {
    call(|_| can.put(|| check_device(device).and(check_device(peer)).map(|_| 0)))
}

/// There is one device, and it is not its own peer.
#[unsafe(no_mangle)]
extern "C" fn hipDeviceEnablePeerAccess(_peer: i32, flags: u32) -> Code {
    call(|_| require(flags == 0).and(Err(Code::InvalidDevice.into())))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceDisablePeerAccess(_peer: i32) -> Code {
    call(|_| Err(Code::InvalidDevice.into()))
}

#[unsafe(no_mangle)]
extern "C" fn hipIpcGetEventHandle() -> Code {
    call(|_| Err(Code::NotSupported.because("events cannot be shared between processes")))
}

#[unsafe(no_mangle)]
extern "C" fn hipIpcOpenEventHandle() -> Code {
    hipIpcGetEventHandle()
}

/// AMD's library refuses these two as well.
#[unsafe(no_mangle)]
extern "C" fn hipProfilerStart() -> Code {
    call(|_| Err(Code::NotSupported.because("run the whole program under `aqlgraph profile`")))
}

#[unsafe(no_mangle)]
extern "C" fn hipProfilerStop() -> Code {
    hipProfilerStart()
}

/// It has no result, so it says on standard error that the callback will never be called.
#[unsafe(no_mangle)]
extern "C" fn hipRegisterTracerCallback(callback: usize) {
    if callback != 0 {
        let why = "roctracer's callbacks are not supported; use `aqlgraph profile`";
        Code::NotSupported.because(why).announce();
    }
}

/// Only a tracer's callback would be given such a number.
#[unsafe(no_mangle)]
extern "C" fn hipApiName(_id: u32) -> *const c_char {
    c"unknown".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetCmdName(id: u32) -> *const c_char {
    hipApiName(id)
}
