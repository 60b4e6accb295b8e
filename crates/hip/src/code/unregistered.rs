//! The binaries whose destructors have run.

use std::sync::Mutex;

use crate::handle::Handle;

/// Not forgotten at once, because at exit static destructors may still launch their kernels.
pub static UNREGISTERED: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
