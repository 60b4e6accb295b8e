//! User objects: a program's own resources, which graphs, execs and launches keep alive.

use std::ptr::with_exposed_provenance_mut;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::Graph;
use crate::abi::HostFn;
use crate::call::call;
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Table, lock};
use crate::pointer::Out;

const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE: u32 = 1;

static OBJECTS: Table<Arc<Mutex<References>>> = Table::new();

/// Its destructor runs when this goes.
pub(super) struct Object {
    handle: Handle,
    destructor: HostFn,
    data: usize,
}

/// The program's own references to an object.
struct References {
    count: u64,
    /// While the count is above 0.
    held: Option<Arc<Object>>,
    object: std::sync::Weak<Object>,
}

/// A graph's references.
#[derive(Clone, Default)]
pub(super) struct Retained(HashMap<Handle, (Arc<Object>, u64)>);

impl Retained {
    pub fn objects(&self) -> impl Iterator<Item = Arc<Object>> {
        self.0.values().map(|(object, _)| Arc::clone(object))
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        OBJECTS.remove(self.handle);
        // SAFETY: the program gave this function for this data, and it runs once.
        unsafe { (self.destructor)(with_exposed_provenance_mut(self.data)) }
    }
}

fn check_arguments(object: Handle, count: u32) -> Result<u64> {
    require(object != Handle::NULL && (1..=i32::MAX as u32).contains(&count)).map(|()| count.into())
}

/// Changes the program's count, and returns the object, so that it cannot go under a lock.
///
/// Programs release more than they hold, and AMD's runtime lets them, even once the object is gone.
fn recount(object: Handle, change: impl FnOnce(u64) -> u64) -> Option<Arc<Object>> {
    let references = OBJECTS.get(object)?;
    let references = &mut *lock(&references);
    let object = references.object.upgrade()?;
    references.count = change(references.count);
    references.held = (references.count > 0).then(|| Arc::clone(&object));
    Some(object)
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
        object.put(|| {
            Ok(OBJECTS.insert_with(|handle| {
                let held = Arc::new(Object { handle, destructor, data });
                let object = Arc::downgrade(&held);
                Arc::new(Mutex::new(References { count: count.into(), held: Some(held), object }))
            }))
        })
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
        graph.lock().retained.0.entry(handle).or_insert((object, 0)).1 += count;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphReleaseUserObject(graph: Handle, handle: Handle, count: u32) -> Code {
    call(|_| {
        let (graph, count) = (Graph::of(graph)?, check_arguments(handle, count)?);
        require(handle.was_issued())?;
        let mut state = graph.lock();
        let left = state.retained.0.get_mut(&handle).map(|(_, held)| {
            *held = held.checked_sub(count).unwrap_or(*held);
            *held
        });
        let released = (left == Some(0)).then(|| state.retained.0.remove(&handle));
        drop(state);
        drop(released);
        Ok(())
    })
}
