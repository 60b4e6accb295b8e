//! Asking about graphs' memory, and trimming it.

use crate::call::call;
use crate::context::Context;
use crate::error::{Code, require};
use crate::pointer::{In, Out};

const USED_NOW: u32 = 0;
const USED_MOST: u32 = 1;
const RESERVED_NOW: u32 = 2;
const RESERVED_MOST: u32 = 3;

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGraphMemTrim(device: i32) -> Code {
    call(|_| Context::of(device).map(|context| context.graph_pool.trim()))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetGraphMemAttribute(
    device: i32,
    attribute: u32,
    value: Out<usize>,
) -> Code {
    call(|_| {
        let ledger = Context::of(device)?.graph_pool.lock();
        value.write(match attribute {
            USED_NOW => ledger.used.now,
            USED_MOST => ledger.used.most,
            RESERVED_NOW => ledger.reserved.now,
            RESERVED_MOST => ledger.reserved.most,
            _ => return require(false),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetGraphMemAttribute(device: i32, attribute: u32, value: In<usize>) -> Code {
    call(|_| {
        let mut ledger = Context::of(device)?.graph_pool.lock();
        match attribute {
            USED_MOST => ledger.used.set_most(value.read()?),
            RESERVED_MOST => ledger.reserved.set_most(value.read()?),
            _ => require(false),
        }
    })
}
