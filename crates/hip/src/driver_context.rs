//! Each thread's stack of driver-style contexts.

use std::cell::RefCell;

use crate::error::{Code, Result};
use crate::handle::{Handle, Table};

pub static CONTEXTS: Table<()> = Table::new();

thread_local!(static CURRENT: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) });

pub fn with_stack<R>(body: impl FnOnce(&mut Vec<Handle>) -> R) -> Result<R> {
    Ok(CURRENT.try_with(|stack| body(&mut stack.borrow_mut())).map_err(|_| Code::InvalidContext)?)
}
