//! Arrays, as plain memory for 3-D copies. No kernel can read one, since there are no textures.

use std::sync::Arc;

use aqlgraph::raw::Memory;

use super::table::Listed;
use crate::abi::PitchedPtr;
use crate::error::{Code, Result};
use crate::handle::{Handle, Table};

pub static ARRAYS: Table<Arc<Array>> = Table::new();

pub struct Array {
    pub element_bytes: usize,
    pub depth: usize,
    /// Its width is in bytes.
    pub rows: PitchedPtr,
    pub _listed: Listed,
    pub _memory: Memory,
}

impl Array {
    pub fn of(handle: Handle) -> Result<Arc<Self>> {
        Ok(ARRAYS.get(handle).ok_or(Code::InvalidValue)?)
    }
}

pub fn destroy_all() {
    ARRAYS.take_all();
}
