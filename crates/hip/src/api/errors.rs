//! The last error, and the names and meanings of codes.

use std::ffi::c_char;

use crate::call::{LAST_CODE, LAST_MESSAGE, guarded};
use crate::context::Context;
use crate::error::{Code, require};
use crate::pointer::Out;

#[unsafe(no_mangle)]
extern "C" fn hipPeekAtLastError() -> Code {
    match Context::if_open().map(Context::fault) {
        None | Some(Code::SUCCESS) => LAST_CODE.get(),
        Some(fault) => fault,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetLastError() -> Code {
    let code = hipPeekAtLastError();
    LAST_CODE.set(Code::SUCCESS);
    code
}

#[unsafe(no_mangle)]
extern "C" fn aqlgraphGetLastErrorMessage() -> *const c_char {
    LAST_MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(code: Code) -> *const c_char {
    code.describe().0.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(code: Code) -> *const c_char {
    code.describe().1.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipExtGetLastError() -> Code {
    hipGetLastError()
}

/// Unlike the runtime's forms, these refuse a code that HIP does not have.
fn describe_known(code: Code, out: Out<*const c_char>, text: *const c_char) -> Code {
    guarded(|| {
        require(code == Code::Unknown || code.describe() != Code::Unknown.describe())?;
        out.write(text)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvGetErrorName(code: Code, name: Out<*const c_char>) -> Code {
    describe_known(code, name, hipGetErrorName(code))
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvGetErrorString(code: Code, meaning: Out<*const c_char>) -> Code {
    describe_known(code, meaning, hipGetErrorString(code))
}
