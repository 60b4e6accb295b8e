//! The configurations of launches whose arguments are being evaluated.

use std::cell::{Cell, RefCell};

use crate::abi::Dim3;
use crate::error::{Result, require};
use crate::handle::Handle;
use crate::pointer::In;

/// How deep launches may nest in each other's arguments.
const MOST_NESTED: usize = 16;

/// What is between a launch's `<<<` and `>>>`.
#[derive(Clone, Copy, Default)]
pub struct Configuration {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: usize,
    pub stream: Handle,
}

// With no destructor, so that static destructors can launch too.
thread_local! {
    static PUSHED: [Cell<Option<Configuration>>; MOST_NESTED] =
        const { [const { Cell::new(None) }; MOST_NESTED] };
}

// What `hipSetupArgument` has been given for the next `hipLaunchByPtr`.
thread_local!(static ARGUMENTS: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

pub fn push(configuration: Configuration) {
    PUSHED.with(|pushed| {
        let free = pushed.iter().find(|slot| slot.get().is_none()).unwrap_or_else(|| {
            // A launch whose arguments throw is never popped, so the oldest gives way.
            pushed.windows(2).for_each(|pair| pair[0].swap(&pair[1]));
            &pushed[MOST_NESTED - 1]
        });
        free.set(Some(configuration));
    });
}

pub fn pop() -> Option<Configuration> {
    PUSHED.with(|pushed| pushed.iter().take_while(|slot| slot.get().is_some()).last()?.take())
}

pub fn set_argument(value: In<u8>, bytes: usize, offset: usize) -> Result {
    let end = offset.saturating_add(bytes);
    require(end <= aqlgraph::limits::MAX_ARGUMENT_BYTES)?;
    ARGUMENTS.with_borrow_mut(|arguments| {
        arguments.resize(arguments.len().max(end), 0);
        value.read_into(&mut arguments[offset..end])
    })
}

pub fn take_arguments() -> Vec<u8> {
    ARGUMENTS.take()
}
