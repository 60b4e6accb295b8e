//! Driver-style contexts. Each is only another name for a device, and each thread has a stack of them.

use std::cell::RefCell;

use crate::context::Context;
use crate::error::{Code, Result};
use crate::handle::{Handle, Table};
use crate::runtime::Runtime;

static CONTEXTS: Table<usize> = Table::new();

thread_local!(static STACK: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) });

fn with_stack<R>(body: impl FnOnce(&mut Vec<Handle>) -> R) -> Result<R> {
    Ok(STACK.try_with(|stack| body(&mut stack.borrow_mut())).map_err(|_| Code::InvalidContext)?)
}

pub fn create(ordinal: usize) -> Handle {
    CONTEXTS.insert(ordinal)
}

pub fn device_of(handle: Handle) -> Result<&'static Context> {
    Runtime::get()?.context(CONTEXTS.get(handle).ok_or(Code::InvalidContext)?)
}

/// A device's primary context stays.
pub fn destroy(handle: Handle) -> Result {
    let device = device_of(handle).map_err(|why| why.as_code(Code::InvalidValue))?;
    if handle != device.primary {
        CONTEXTS.remove(handle);
    }
    // A thread that is ending has no stack left to take it from.
    if with_stack(|stack| stack.last() == Some(&handle)).unwrap_or(false) {
        pop()?;
    }
    drop(with_stack(|stack| stack.retain(|&other| other != handle)));
    Ok(())
}

pub fn push(handle: Handle) -> Result {
    device_of(handle)?.make_current();
    with_stack(|stack| stack.push(handle))
}

pub fn pop() -> Result<Handle> {
    let (popped, top) = with_stack(|stack| (stack.pop(), stack.last().copied()))?;
    if let Some(Ok(device)) = top.map(device_of) {
        device.make_current();
    }
    Ok(popped.ok_or(Code::InvalidContext)?)
}

/// The top of the stack, unless `hipSetDevice` has since chosen another device than that.
pub fn current(device: &Context) -> Result<Handle> {
    let top = with_stack(|stack| stack.last().copied())?;
    Ok(top.filter(|&top| CONTEXTS.get(top) == Some(device.ordinal)).unwrap_or(device.primary))
}
