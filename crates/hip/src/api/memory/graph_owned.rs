//! Asking about graphs' memory, and trimming it.

use aqlgraph::Ticket;

use crate::call::call;
use crate::context::check_device;
use crate::error::{Code, require};
use crate::handle::{lock, write};
use crate::memory::graph_owned::{LAUNCHING, LEDGER, all_backed};
use crate::pointer::{In, Out};

const USED_NOW: u32 = 0;
const USED_MOST: u32 = 1;
const RESERVED_NOW: u32 = 2;
const RESERVED_MOST: u32 = 3;

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGraphMemTrim(device: i32) -> Code {
    call(|_| {
        check_device(device)?;
        let _no_launch = write(&LAUNCHING);
        for memory in &all_backed() {
            let ledger = &mut *lock(&LEDGER);
            let is_idle = ledger.backed.get(&memory.address()).is_some_and(|backed| {
                backed.live.is_none() && backed.last_use.as_ref().is_none_or(Ticket::is_done)
            });
            if is_idle && memory.memory.release_pages() {
                ledger.backed.remove(&memory.address());
                ledger.reserved.now -= memory.bytes;
            }
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetGraphMemAttribute(
    device: i32,
    attribute: u32,
    value: Out<usize>,
) -> Code {
    call(|_| {
        check_device(device)?;
        let ledger = lock(&LEDGER);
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
        check_device(device)?;
        match attribute {
            USED_MOST => lock(&LEDGER).used.set_most(value.read()?),
            RESERVED_MOST => lock(&LEDGER).reserved.set_most(value.read()?),
            _ => require(false),
        }
    })
}
