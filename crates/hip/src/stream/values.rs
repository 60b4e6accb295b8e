//! Writes of a word of memory and waits for one, alone or in batches.

use std::sync::Arc;

use aqlgraph::raw::{ValueTest, ValueWait, Work};

use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::graph::Params;
use crate::handle::Handle;
use crate::memory::peers::Home;
use crate::memory::table::{self, Block};
use crate::pointer::In;

/// `hipStreamBatchMemOpType`.
pub const WAIT_32: u32 = 1;
pub const WRITE_32: u32 = 2;
const FLUSH: u32 = 3;
pub const WAIT_64: u32 = 4;
pub const WRITE_64: u32 = 5;
const BARRIER: u32 = 6;

/// As in HIP and CUDA.
const MOST_OPERATIONS: usize = 256;

/// `hipStreamBatchMemOpParams`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct OperationParams {
    pub kind: u32,
    pub address: usize,
    /// A 32-bit operation has only the low half.
    pub value: u64,
    pub flags: u32,
    pub rest: [usize; 2],
}

/// `hipBatchMemOpNodeParams`. Its list is an address on the way out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BatchParams<List = In<OperationParams>> {
    pub context: Handle,
    pub count: u32,
    pub operations: List,
    pub flags: u32,
}

/// A checked write or wait.
#[derive(Clone)]
pub struct Operation {
    block: Arc<Block>,
    /// As the host knows it.
    pub address: usize,
    bytes: usize,
    value: u64,
    /// A wait's test and mask.
    wait: Option<(ValueTest, u64)>,
}

pub struct Batch {
    context: Handle,
    given: Box<[OperationParams]>,
    operations: Vec<Operation>,
}

impl Operation {
    /// None for a flush or a barrier: every operation is already in order, and visible to all.
    fn new(params: OperationParams, mask: u64) -> Result<Option<Self>> {
        let (bytes, waits) = match params.kind {
            WAIT_32 | WRITE_32 => (4, params.kind == WAIT_32),
            WAIT_64 | WRITE_64 => (8, params.kind == WAIT_64),
            FLUSH | BARRIER => return Ok(None),
            _ => return Err(Code::InvalidValue.into()),
        };
        let tests = [ValueTest::AtLeast, ValueTest::Equal, ValueTest::AnySet, ValueTest::AnyClear];
        let test = waits
            .then(|| tests.get(params.flags as usize).ok_or(Code::InvalidValue))
            .transpose()?;
        require(params.address.is_multiple_of(bytes))?;
        let found =
            table::resolve(params.address).filter(|(block, at)| at + bytes <= block.range.end);
        let ((block, address), word) =
            (found.ok_or(Code::InvalidValue)?, u64::MAX >> (64 - 8 * bytes));
        Ok(Some(Self {
            block,
            address,
            bytes,
            value: params.value & word,
            wait: test.map(|&test| (test, mask & word)),
        }))
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        (self.bytes, self.wait.is_some()) == (other.bytes, other.wait.is_some())
    }

    /// The device whose memory a write changes. A wait is the host's to read, wherever it is.
    pub fn owner(&self) -> Option<&'static Context> {
        Home::of(&self.block).filter(|_| self.wait.is_none()).map(|home| home.context)
    }

    pub fn work(&self, context: &Context) -> Result<Work> {
        let &Self { address, bytes, value, .. } = self;
        let Some((test, mask)) = self.wait else {
            let region = self.block.region(address, [0; 2]);
            // SAFETY: the table has the word, and HIP's contract is that it stays allocated.
            return Ok(unsafe {
                Work::fill(region, [bytes, 1, 1], &value.to_le_bytes()[..bytes])
            }?);
        };
        let wait = ValueWait { kind: self.block.kind, address, bytes, test, value, mask };
        // SAFETY: the block has this aligned word, and the work keeps the block.
        Ok(unsafe { Work::wait_value(&context.device, wait, Some(Arc::clone(&self.block) as _)) }?)
    }
}

impl Batch {
    pub fn new(params: BatchParams) -> Result<Arc<Self>> {
        require(params.flags == 0 && (1..=MOST_OPERATIONS).contains(&(params.count as usize)))?;
        Self::with_mask(
            params.context,
            &params.operations.read_all(params.count as usize)?,
            u64::MAX,
        )
    }

    /// Its waits look only at the bits of `mask`.
    pub fn with_mask(context: Handle, given: &[OperationParams], mask: u64) -> Result<Arc<Self>> {
        let operations =
            given.iter().filter_map(|&params| Operation::new(params, mask).transpose());
        Ok(Arc::new(Self {
            context,
            given: given.into(),
            operations: operations.collect::<Result<_>>()?,
        }))
    }

    pub fn params(&self) -> impl Iterator<Item = Params> {
        self.operations.iter().cloned().map(Params::Value)
    }

    /// Its list lasts as long as it does.
    pub fn given(&self) -> BatchParams<usize> {
        let operations = self.given.as_ptr().expose_provenance();
        BatchParams { context: self.context, count: self.given.len() as u32, operations, flags: 0 }
    }
}
