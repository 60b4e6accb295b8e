//! What every exported function does around its work: no panic leaves, and errors are remembered.

use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::runtime::Runtime;

thread_local! {
    pub static LAST_CODE: Cell<Code> = const { Cell::new(Code::SUCCESS) };
    pub static LAST_MESSAGE: RefCell<CString> = RefCell::default();
}

/// Runs `body` on the thread's current device, unless a launch has failed there.
#[inline]
pub fn call(body: impl FnOnce(&'static Context) -> Result) -> Code {
    guarded(|| {
        let context = Context::get()?;
        context.check_fault()?;
        body(context)
    })
}

/// Runs `body` without opening the device.
#[inline]
pub fn guarded(body: impl FnOnce() -> Result) -> Code {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => Code::SUCCESS,
        Ok(Err(error)) => remember(error),
        Err(_) => remember(Code::Unknown.because("the library panicked")),
    }
}

#[cold]
fn remember(error: Error) -> Code {
    // That work is still running is an answer, not an error.
    if error.code == Code::NotReady {
        return error.code;
    }
    let (name, meaning) = error.code.describe();
    let cause = error.cause.map_or(meaning.to_string_lossy().into(), String::from);
    if Runtime::if_open().is_some_and(|runtime| runtime.settings.logs_errors) {
        error.code.because(format_args!("{}: {cause}", name.to_string_lossy())).announce();
    }
    LAST_CODE.set(error.code);
    // A thread that is ending keeps only the code.
    let _ = LAST_MESSAGE.try_with(|last| last.replace(CString::new(cause).unwrap_or_default()));
    error.code
}
