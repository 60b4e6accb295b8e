//! Arrays, as plain memory for 3-D copies. No kernel can read one, since there are no textures.

use std::sync::Arc;

use aqlgraph::raw::{Memory, MemoryKind};

use super::table::{Listed, Owner};
use super::{keep_for_work, obtain};
use crate::abi::PitchedPtr;
use crate::context::Context;
use crate::error::{Code, Result};
use crate::handle::{Handle, Table};

static ARRAYS: Table<Arc<Array>> = Table::new();

pub struct Array {
    pub context: &'static Context,
    pub element_bytes: usize,
    pub depth: usize,
    /// Its width is in bytes.
    pub rows: PitchedPtr,
    _listed: Listed,
    _memory: Memory,
}

impl Array {
    pub fn create(
        context: &'static Context,
        element_bytes: usize,
        extent: [usize; 3],
    ) -> Result<Handle> {
        let [width, height, depth] = extent.map(|size| size.max(1));
        let bytes = [width, height, depth].into_iter().try_fold(element_bytes, usize::checked_mul);
        let bytes = bytes.ok_or(Code::InvalidValue)?;
        let _memory = obtain(context, MemoryKind::Device, bytes)?;
        let (address, width) = (_memory.address(), width * element_bytes);
        let rows = PitchedPtr { address, pitch: width, width, height };
        let _listed =
            Listed::new(context, address..address + bytes, MemoryKind::Device, Owner::Library);
        Ok(ARRAYS.insert(Arc::new(Self { context, element_bytes, depth, rows, _listed, _memory })))
    }

    pub fn of(handle: Handle) -> Result<Arc<Self>> {
        Ok(ARRAYS.get(handle).ok_or(Code::InvalidValue)?)
    }

    pub fn destroy(handle: Handle) -> Result {
        let context = ARRAYS.get(handle).ok_or(Code::ContextIsDestroyed)?.context;
        context.streams.synchronize()?;
        keep_for_work(context.runtime, ARRAYS.remove(handle).ok_or(Code::ContextIsDestroyed)?);
        Ok(())
    }
}

pub(super) fn destroy_all(context: &Context) {
    ARRAYS.remove_all(|array| array.context == context);
}
