//! Streams that write a word of memory, or wait for one.

use std::sync::Arc;
use std::time::Duration;

use aqlgraph::raw::{self, Work};

use crate::call::call;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::Handle;
use crate::memory::table::{self, Block};
use crate::stream::{Stream, capture};

const FIRST_PAUSE: Duration = Duration::from_micros(1);
const LONGEST_PAUSE: Duration = Duration::from_micros(500);

/// With the host's address of the word.
fn block_of(address: usize, bytes: usize) -> Result<(Arc<Block>, usize)> {
    require(address.is_multiple_of(bytes))?;
    let found = table::resolve(address).filter(|(block, at)| at + bytes <= block.range.end);
    Ok(found.ok_or(Code::InvalidValue)?)
}

fn write(stream: Handle, address: usize, value: &[u8]) -> Code {
    call(|context| {
        let (block, address) = block_of(address, value.len())?;
        let stream = Stream::of(context, stream)?;
        capture::refuse(&stream)?;
        // SAFETY: the word is the device's, and freeing it waits for the stream.
        let work =
            unsafe { Work::fill(block.region(address, [0; 2]), [value.len(), 1, 1], value) }?;
        stream.submit(|stream| work.submit(stream))
    })
}

/// Nothing announces a store to memory, so a host thread polls while the stream's work waits.
fn wait(
    context: &'static Context,
    stream: Handle,
    word: Word,
    value: u64,
    test: u32,
    mask: u64,
) -> Result {
    let is_met: fn(u64, u64, u64) -> bool = match test {
        0 => |word, value, mask| word & mask >= value,
        1 => |word, value, mask| word & mask == value,
        2 => |word, value, mask| word & mask & value != 0,
        3 => |word, value, mask| !(word | value) & mask != 0,
        _ => return Err(Code::InvalidValue.into()),
    };
    let (block, address) = block_of(word.address, word.bytes)?;
    let stream = Stream::of(context, stream)?;
    capture::refuse(&stream)?;
    let device = context.device.clone();
    let work = Work::host(&context.device, "wait for a value", move || {
        // SAFETY: the block is kept, and has this aligned word.
        let read = || unsafe { raw::read_word(&device, block.kind, address, word.bytes) };
        let mut pause = FIRST_PAUSE;
        // A device that cannot be read is lost, and fails the stream's later work.
        while read().is_ok_and(|word| !is_met(word, value, mask)) {
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    })?;
    stream.submit(|stream| work.submit(stream))
}

#[derive(Clone, Copy)]
struct Word {
    address: usize,
    bytes: usize,
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWriteValue32(stream: Handle, address: usize, value: u32, _: u32) -> Code {
    write(stream, address, &value.to_ne_bytes())
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWriteValue64(stream: Handle, address: usize, value: u64, _: u32) -> Code {
    write(stream, address, &value.to_ne_bytes())
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWaitValue32(
    stream: Handle,
    address: usize,
    value: u32,
    test: u32,
    mask: u32,
) -> Code {
    let word = Word { address, bytes: 4 };
    call(|context| wait(context, stream, word, value.into(), test, mask.into()))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWaitValue64(
    stream: Handle,
    address: usize,
    value: u64,
    test: u32,
    mask: u64,
) -> Code {
    call(|context| wait(context, stream, Word { address, bytes: 8 }, value, test, mask))
}
