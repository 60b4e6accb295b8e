//! The configurations of launches whose arguments are being evaluated.

use std::cell::Cell;

use crate::abi::Dim3;
use crate::handle::Handle;

/// How deep launches may nest in each other's arguments.
pub const MOST_NESTED: usize = 16;

/// What is between a launch's `<<<` and `>>>`.
#[derive(Clone, Copy, Default)]
pub struct Configuration(pub Dim3, pub Dim3, pub usize, pub Handle);

// With no destructor, so that static destructors can launch too.
thread_local! {
    pub static PUSHED: [Cell<Option<Configuration>>; MOST_NESTED] =
        const { [const { Cell::new(None) }; MOST_NESTED] };
}
