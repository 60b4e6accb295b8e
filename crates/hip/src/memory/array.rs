//! Arrays, as plain memory for copies. No kernel can read one, since there are no textures.

use std::sync::Arc;

use aqlgraph::raw::{Memory, MemoryKind};

use super::table::{Listed, Owner};
use super::{keep_for_work, obtain};
use crate::abi::PitchedPtr;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Table};

static ARRAYS: Table<Arc<Array>> = Table::new();

/// `HIP_ARRAY3D_DESCRIPTOR`. A height or a depth of 0 means that there is no such dimension.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shape {
    pub extent: [usize; 3],
    pub format: u32,
    pub channels: u32,
    pub flags: u32,
}

/// Each `hipArray_Format`, with its `hipChannelFormatKind` and the bits of a channel.
pub const FORMATS: [(u32, u32, i32); 8] = [
    (1, 1, 8),
    (2, 1, 16),
    (3, 1, 32),
    (8, 0, 8),
    (9, 0, 16),
    (10, 0, 32),
    (16, 2, 16),
    (32, 2, 32),
];

impl Shape {
    /// Its channels' kind and bits.
    pub fn channel(&self) -> Result<(u32, i32)> {
        let found =
            FORMATS.iter().find(|format| format.0 == self.format).ok_or(Code::InvalidValue)?;
        Ok((found.1, found.2))
    }
}

pub struct Array {
    pub shape: Shape,
    pub context: &'static Context,
    pub element_bytes: usize,
    pub depth: usize,
    /// Its width is in bytes.
    pub rows: PitchedPtr,
    _listed: Listed,
    _memory: Memory,
}

impl Array {
    pub fn create(context: &'static Context, shape: Shape) -> Result<Handle> {
        require(shape.extent[0] != 0 && matches!(shape.channels, 1 | 2 | 4))?;
        let element_bytes = shape.channel()?.1 as usize / 8 * shape.channels as usize;
        if shape.flags != 0 {
            return Err(
                Code::NotSupported.because("an array's flags are for textures and surfaces")
            );
        }
        let [width, height, depth] = shape.extent.map(|size| size.max(1));
        let bytes = [width, height, depth].into_iter().try_fold(element_bytes, usize::checked_mul);
        let bytes = bytes.ok_or(Code::InvalidValue)?;
        let _memory = obtain(context, MemoryKind::Device, bytes)?;
        let (address, width) = (_memory.address(), width * element_bytes);
        let rows = PitchedPtr { address, pitch: width, width, height };
        let _listed =
            Listed::new(context, address..address + bytes, MemoryKind::Device, Owner::Library);
        Ok(ARRAYS.insert(Arc::new(Self {
            shape,
            context,
            element_bytes,
            depth,
            rows,
            _listed,
            _memory,
        })))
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
