//! Advice about ranges of managed memory, and reading it back.

use std::ops::Range;
use std::sync::Arc;

use aqlgraph::raw::{self, Grain, MemoryKind};

use crate::abi::Location;
use crate::call::call;
use crate::context::{Context, check_device};
use crate::error::{Code, Result, require};
use crate::handle::Handle;
use crate::memory::advice::{Advice, HOST, NO_DEVICE};
use crate::memory::table::{self, Block};
use crate::pointer::{In, Out};
use crate::settings::MAX_DEVICES;
use crate::stream::Stream;

const SET_READ_MOSTLY: u32 = 1;
const UNSET_READ_MOSTLY: u32 = 2;
const SET_PREFERRED: u32 = 3;
const UNSET_PREFERRED: u32 = 4;
const SET_ACCESSED_BY: u32 = 5;
const UNSET_ACCESSED_BY: u32 = 6;
const SET_COARSE_GRAIN: u32 = 100;
const UNSET_COARSE_GRAIN: u32 = 101;

const READ_MOSTLY: u32 = 1;
const PREFERRED: u32 = 2;
const ACCESSED_BY: u32 = 3;
const LAST_PREFETCH: u32 = 4;
const COHERENCY: u32 = 100;

const MIXED_COHERENCY: i32 = 2;

/// The block of a range that is not empty, and the range's offsets in it.
fn locate(address: usize, bytes: usize) -> Result<(Arc<Block>, Range<usize>)> {
    let block = table::find(address).ok_or(Code::InvalidValue)?;
    require(bytes != 0 && bytes <= block.range.end - address)?;
    let offset = address - block.range.start;
    Ok((block, offset..offset + bytes))
}

fn advise(
    context: &Context,
    address: usize,
    bytes: usize,
    device: i32,
    change: impl Fn(&mut Advice),
) -> Result {
    // The CPU device reaches all the host's memory, so advice about any of it is in order.
    let is_pageable =
        context.runtime.is_cpu && address != 0 && bytes != 0 && table::find(address).is_none();
    let located = if is_pageable { None } else { Some(locate(address, bytes)?) };
    if device != HOST {
        check_device(device)?;
    }
    located.into_iter().for_each(|(block, offsets)| block.advice.lock().change(offsets, &change));
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPrefetchAsync(
    address: usize,
    bytes: usize,
    device: i32,
    stream: Handle,
) -> Code {
    call(|context| {
        Stream::of(context, stream)?;
        advise(context, address, bytes, device, |advice| advice.last_prefetch = Some(device))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemAdvise(address: usize, bytes: usize, advice: u32, device: i32) -> Code {
    call(|context| {
        require(table::find(address).is_none_or(|block| block.kind != MemoryKind::Device))?;
        let advise =
            |device, change: &dyn Fn(&mut Advice)| advise(context, address, bytes, device, change);
        match advice {
            SET_READ_MOSTLY | UNSET_READ_MOSTLY => {
                advise(HOST, &|it| it.is_read_mostly = advice == SET_READ_MOSTLY)
            }
            SET_PREFERRED => advise(device, &|it| it.preferred = Some(device)),
            UNSET_PREFERRED => advise(HOST, &|it| it.preferred = None),
            SET_ACCESSED_BY => advise(device, &|it| it.accessed_by |= 1 << (device - HOST)),
            UNSET_ACCESSED_BY => advise(device, &|it| it.accessed_by &= !(1 << (device - HOST))),
            SET_COARSE_GRAIN | UNSET_COARSE_GRAIN => {
                let is_coarse = advice == SET_COARSE_GRAIN;
                if let Ok((block, _)) = locate(address, bytes)
                    && block.kind == MemoryKind::Managed
                {
                    let grain = if is_coarse { Grain::Coarse } else { Grain::Fine };
                    raw::set_grain(&block.context.device, address..address + bytes, grain)?;
                }
                advise(HOST, &|it| it.is_coarse = Some(is_coarse))
            }
            _ => require(false),
        }
    })
}

/// Runs `older` with the device number that `location` stands for.
fn at(location: Location, older: impl FnOnce(i32) -> Code) -> Code {
    match location.kind {
        Location::DEVICE => older(location.id),
        // The host, and its NUMA nodes.
        2..=4 => older(HOST),
        _ => call(|_| require(false)),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPrefetchAsync_v2(
    address: usize,
    bytes: usize,
    location: Location,
    flags: u32,
    stream: Handle,
) -> Code {
    let location = if flags == 0 { location } else { Location::default() };
    at(location, |device| hipMemPrefetchAsync(address, bytes, device, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemAdvise_v2(
    address: usize,
    bytes: usize,
    advice: u32,
    location: Location,
) -> Code {
    at(location, |device| hipMemAdvise(address, bytes, advice, device))
}

/// The value that all of `runs` have, if they agree.
fn common<T: PartialEq>(runs: &[Advice], value: impl Fn(&Advice) -> T) -> Option<T> {
    Some(value(&runs[0])).filter(|first| runs.iter().all(|run| value(run) == *first))
}

fn write_attribute(
    value: Out<i32>,
    room: usize,
    attribute: u32,
    address: usize,
    bytes: usize,
) -> Result {
    let (block, offsets) = locate(address, bytes)?;
    require(block.kind == MemoryKind::Managed || attribute == COHERENCY)?;
    let (runs, words) = (block.advice.lock().of(offsets), room / size_of::<i32>());
    require(!value.is_null() && room.is_multiple_of(size_of::<i32>()) && words > 0)?;
    if attribute == ACCESSED_BY {
        let bits = runs.iter().fold(u128::MAX, |bits, run| bits & run.accessed_by);
        let devices = (0..MAX_DEVICES as i32).chain([HOST]);
        let mut devices = devices.filter(|device| bits >> (device - HOST) & 1 != 0);
        (0..words).for_each(|at| value.offer_at(at, devices.next().unwrap_or(NO_DEVICE)));
        return Ok(());
    }
    require(words == 1)?;
    value.write(match attribute {
        READ_MOSTLY => runs.iter().all(|run| run.is_read_mostly).into(),
        PREFERRED => common(&runs, |run| run.preferred).flatten().unwrap_or(NO_DEVICE),
        LAST_PREFETCH => common(&runs, |run| run.last_prefetch).flatten().unwrap_or(NO_DEVICE),
        COHERENCY => {
            let is_coarse = |run: &Advice| run.is_coarse.unwrap_or(block.grain == Grain::Coarse);
            common(&runs, is_coarse).map_or(MIXED_COHERENCY, i32::from)
        }
        _ => return require(false),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemRangeGetAttribute(
    value: Out<i32>,
    room: usize,
    attribute: u32,
    address: usize,
    bytes: usize,
) -> Code {
    call(|_| write_attribute(value, room, attribute, address, bytes))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemRangeGetAttributes(
    values: In<Out<i32>>,
    rooms: In<usize>,
    attributes: In<u32>,
    count: usize,
    address: usize,
    bytes: usize,
) -> Code {
    call(|_| {
        require(count > 0)?;
        (0..count).try_for_each(|nth| {
            write_attribute(
                values.read_at(nth)?,
                rooms.read_at(nth)?,
                attributes.read_at(nth)?,
                address,
                bytes,
            )
        })
    })
}
