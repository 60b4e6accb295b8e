//! Streams that write a word of memory, or wait for one.

use std::sync::Arc;

use crate::call::call;
use crate::error::{Code, Result};
use crate::graph::Params;
use crate::handle::Handle;
use crate::pointer::In;
use crate::stream::Stream;
use crate::stream::values::{
    Batch, BatchParams, OperationParams, WAIT_32, WAIT_64, WRITE_32, WRITE_64,
};

fn enqueue(stream: Handle, describe: impl FnOnce() -> Result<Arc<Batch>>) -> Code {
    call(|context| {
        let batch = Params::Batch(describe()?);
        Stream::of(context, stream)?.enqueue(batch).map(drop)
    })
}

fn single(stream: Handle, kind: u32, address: usize, value: u64, flags: u32, mask: u64) -> Code {
    let params = OperationParams { kind, address, value, flags, ..OperationParams::default() };
    enqueue(stream, || Batch::with_mask(Handle::NULL, &[params], mask))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWriteValue32(
    stream: Handle,
    address: usize,
    value: u32,
    flags: u32,
) -> Code {
    single(stream, WRITE_32, address, value.into(), flags, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWriteValue64(
    stream: Handle,
    address: usize,
    value: u64,
    flags: u32,
) -> Code {
    single(stream, WRITE_64, address, value, flags, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWaitValue32(
    stream: Handle,
    address: usize,
    value: u32,
    test: u32,
    mask: u32,
) -> Code {
    single(stream, WAIT_32, address, value.into(), test, mask.into())
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWaitValue64(
    stream: Handle,
    address: usize,
    value: u64,
    test: u32,
    mask: u64,
) -> Code {
    single(stream, WAIT_64, address, value, test, mask)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamBatchMemOp(
    stream: Handle,
    count: u32,
    operations: In<OperationParams>,
    flags: u32,
) -> Code {
    enqueue(stream, || Batch::new(BatchParams { context: Handle::NULL, count, operations, flags }))
}
