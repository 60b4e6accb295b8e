//! User objects: a program's own resources, which graphs, execs and launches keep alive.

use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::abi::HostFn;
use crate::handle::{Handle, Table};
use crate::sync::{Mutex, Rank};

static OBJECTS: Table<Arc<Mutex<References>>> = Table::new();

/// Its destructor runs when this goes.
pub struct Object {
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
pub struct Retained(HashMap<Handle, (Arc<Object>, u64)>);

pub fn create(destructor: HostFn, data: usize, count: u64) -> Handle {
    let mut made = Handle::NULL;
    OBJECTS.insert_with(|handle| {
        made = handle;
        let held = Arc::new(Object { handle, destructor, data });
        let object = Arc::downgrade(&held);
        Arc::new(Mutex::new(Rank::Field, References { count, held: Some(held), object }))
    });
    made
}

impl Retained {
    pub fn retain(&mut self, object: Arc<Object>, count: u64) {
        self.0.entry(object.handle).or_insert((object, 0)).1 += count;
    }

    /// Returns the object if that was its last reference here, so that it can go after the lock.
    pub fn release(&mut self, handle: Handle, count: u64) -> Option<Arc<Object>> {
        let (_, held) = self.0.get_mut(&handle)?;
        *held = held.checked_sub(count).unwrap_or(*held);
        if *held == 0 { self.0.remove(&handle).map(|(object, _)| object) } else { None }
    }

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

/// Changes the program's count, and returns the object, so that it cannot go under a lock.
///
/// Programs release more than they hold, and AMD's runtime lets them, even once the object is gone.
pub fn recount(object: Handle, change: impl FnOnce(u64) -> u64) -> Option<Arc<Object>> {
    let references = OBJECTS.get(object)?;
    let references = &mut *references.lock();
    let object = references.object.upgrade()?;
    references.count = change(references.count);
    references.held = (references.count > 0).then(|| Arc::clone(&object));
    Some(object)
}
