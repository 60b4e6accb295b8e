//! Driver-style contexts. All of them stand for the one device.

use super::lifetime::hipGetDevice;
use crate::call::call;
use crate::driver_context::{CONTEXTS, with_stack};
use crate::error::{Code, require};
use crate::handle::Handle;
use crate::pointer::Out;

#[unsafe(no_mangle)]
extern "C" fn hipCtxCreate(context: Out<Handle>, _flags: u32, device: i32) -> Code {
    call(|_| {
        require(device == 0)?;
        context.put(|| with_stack(|stack| *stack.push_mut(CONTEXTS.insert(()))))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxDestroy(context: Handle) -> Code {
    call(|_| {
        require(CONTEXTS.remove(context).is_some())?;
        // A thread that is ending has no stack left to take it from.
        drop(with_stack(|stack| stack.retain(|&other| other != context)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxPushCurrent(context: Handle) -> Code {
    call(|_| {
        CONTEXTS.get(context).ok_or(Code::InvalidContext)?;
        with_stack(|stack| stack.push(context))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxPopCurrent(context: Out<Handle>) -> Code {
    call(|_| {
        context.offer(with_stack(Vec::pop)?.ok_or(Code::InvalidContext)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetCurrent(context: Out<Handle>) -> Code {
    call(|_| context.put(|| with_stack(|stack| stack.last().copied().unwrap_or(Handle::NULL))))
}

/// Replaces the top of the stack. Null only removes it.
#[unsafe(no_mangle)]
extern "C" fn hipCtxSetCurrent(context: Handle) -> Code {
    call(|_| {
        let is_given = context != Handle::NULL;
        Code::InvalidContext.unless(!is_given || CONTEXTS.get(context).is_some())?;
        with_stack(|stack| {
            stack.pop();
            stack.extend(is_given.then_some(context));
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetDevice(device: Out<i32>) -> Code {
    hipGetDevice(device)
}
