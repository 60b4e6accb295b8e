//! What compilers, debuggers and tracers expect of the library, rather than programs.

use std::ffi::c_char;

use half::f16;

use crate::error::Code;
use crate::pointer::Out;

/// Older clangs convert half-precision numbers on the host through these two.
#[unsafe(no_mangle)]
extern "C" fn __gnu_h2f_ieee(bits: u16) -> f32 {
    f16::from_bits(bits).to_f32()
}

#[unsafe(no_mangle)]
extern "C" fn __gnu_f2h_ieee(value: f32) -> u16 {
    f16::from_f32(value).to_bits()
}

/// A program may define textures and surfaces. Only their use is refused.
#[unsafe(no_mangle)]
extern "C" fn __hipRegisterTexture() {}

#[unsafe(no_mangle)]
extern "C" fn __hipRegisterSurface() {}

/// There is no precompiled header.
#[unsafe(no_mangle)]
extern "C" fn __hipGetPCH(header: Out<usize>, bytes: Out<u32>) {
    header.offer(0);
    bytes.offer(0);
}

#[unsafe(no_mangle)]
extern "C" fn amd_dbgapi_get_build_name() -> *const c_char {
    c"aqlgraph".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn amd_dbgapi_get_git_hash() -> *const c_char {
    c"".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn amd_dbgapi_get_build_id() -> usize {
    0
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
