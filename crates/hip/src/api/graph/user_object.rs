//! Counting references to user objects.

use crate::abi::HostFn;
use crate::call::call;
use crate::error::{Code, Result, require};
use crate::graph::Graph;
use crate::graph::user_object::{self, recount};
use crate::handle::Handle;
use crate::pointer::Out;

const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE: u32 = 1;

fn check_arguments(object: Handle, count: u32) -> Result<u64> {
    require(object != Handle::NULL && (1..=i32::MAX as u32).contains(&count)).map(|()| count.into())
}

#[unsafe(no_mangle)]
extern "C" fn hipUserObjectCreate(
    object: Out<Handle>,
    data: usize,
    destructor: Option<HostFn>,
    count: u32,
    flags: u32,
) -> Code {
    call(|_| {
        require(flags == NO_DESTRUCTOR_SYNC && (1..=i32::MAX as u32).contains(&count))?;
        let destructor = destructor.ok_or(Code::InvalidValue)?;
        object.put(|| Ok(user_object::create(destructor, data, count.into())))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipUserObjectRetain(object: Handle, count: u32) -> Code {
    call(|_| {
        let count = check_arguments(object, count)?;
        require(recount(object, |held| held + count).is_some())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipUserObjectRelease(object: Handle, count: u32) -> Code {
    call(|_| {
        let count = check_arguments(object, count)?;
        require(object.was_issued())?;
        recount(object, |held| held.checked_sub(count).unwrap_or(held));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphRetainUserObject(
    graph: Handle,
    handle: Handle,
    count: u32,
    flags: u32,
) -> Code {
    call(|_| {
        let (graph, count) = (Graph::of(graph)?, check_arguments(handle, count)?);
        require(flags & !MOVE == 0)?;
        let moved = if flags == MOVE { count } else { 0 };
        let object =
            recount(handle, |held| held.saturating_sub(moved)).ok_or(Code::InvalidValue)?;
        graph.lock().retained.retain(object, count);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphReleaseUserObject(graph: Handle, handle: Handle, count: u32) -> Code {
    call(|_| {
        let (graph, count) = (Graph::of(graph)?, check_arguments(handle, count)?);
        require(handle.was_issued())?;
        let released = graph.lock().retained.release(handle, count);
        drop(released);
        Ok(())
    })
}
