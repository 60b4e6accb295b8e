//! The binaries whose destructors have run.

use super::binary::Binary;
use crate::handle::Handle;
use crate::sync::{Mutex, Rank};

/// Not forgotten at once, because at exit static destructors may still launch their kernels.
static UNREGISTERED: Mutex<Vec<Handle>> = Mutex::new(Rank::Field, Vec::new());

pub fn note(binary: Handle) {
    UNREGISTERED.lock().push(binary);
}

/// Called as code is loaded, when the process is not ending. So those binaries were closed by
/// `dlclose`, and the new code may have their addresses.
pub fn forget_closed() {
    let closed = std::mem::take(&mut *UNREGISTERED.lock());
    closed.into_iter().for_each(Binary::forget);
}
