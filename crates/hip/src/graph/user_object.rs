//! User objects: a program's own resources, which graphs, execs and launches keep alive.

use std::ptr::with_exposed_provenance_mut;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use crate::abi::HostFn;
use crate::handle::{Handle, Table, lock};

pub static OBJECTS: Table<Arc<Mutex<References>>> = Table::new();

/// Its destructor runs when this goes.
pub struct Object {
    pub handle: Handle,
    pub destructor: HostFn,
    pub data: usize,
}

/// The program's own references to an object.
pub struct References {
    pub count: u64,
    /// While the count is above 0.
    pub held: Option<Arc<Object>>,
    pub object: std::sync::Weak<Object>,
}

/// A graph's references.
#[derive(Clone, Default)]
pub struct Retained(pub HashMap<Handle, (Arc<Object>, u64)>);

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

/// Changes the program's count, and returns the object, so that it cannot go under a lock.
///
/// Programs release more than they hold, and AMD's runtime lets them, even once the object is gone.
pub fn recount(object: Handle, change: impl FnOnce(u64) -> u64) -> Option<Arc<Object>> {
    let references = OBJECTS.get(object)?;
    let references = &mut *lock(&references);
    let object = references.object.upgrade()?;
    references.count = change(references.count);
    references.held = (references.count > 0).then(|| Arc::clone(&object));
    Some(object)
}
