//! Addresses and memory that a program obtains apart, and maps to each other. Only for the CPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use aqlgraph::raw::MemoryKind;

use super::mapping::Mapping;
use super::peers::Access;
use super::table::{self, Block, Owner};
use super::wait_before_free;
use crate::abi::Location;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Table};
use crate::sync::{Mutex, Rank};

static ALLOCATIONS: Table<Weak<Physical>> = Table::new();

/// By their first addresses. The lock is also held while any of them is mapped or unmapped.
static RESERVATIONS: Mutex<BTreeMap<usize, Mapping>> =
    Mutex::new(Rank::VirtualMemory, BTreeMap::new());

/// `hipMemAllocationProp`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PhysicalProps {
    pub allocation_type: u32,
    pub handle_type: u32,
    pub location: Location,
    metadata: usize,
    flags: u32,
}

/// Memory from `hipMemCreate`. It lasts while the program holds it, or has it mapped.
pub struct Physical {
    pub handle: Handle,
    pub properties: PhysicalProps,
    context: &'static Context,
    pages: Mapping,
    /// One for each of the program's references.
    held: Mutex<Vec<Arc<Physical>>>,
}

/// What one call to `hipMemMap` mapped.
pub struct Mapped {
    pub physical: Arc<Physical>,
    /// It is only reported: like all the CPU's memory, a mapping is within every device's reach.
    pub access: Mutex<Access>,
}

impl Physical {
    pub fn create(
        context: &'static Context,
        bytes: usize,
        properties: PhysicalProps,
    ) -> Result<Handle> {
        super::check_room(context, bytes)?;
        let (pages, mut made) = (Mapping::shareable(bytes)?, None);
        // Relaxed, here and below: see `Context`.
        context.allocated_bytes.fetch_add(bytes, Ordering::Relaxed);
        ALLOCATIONS.insert_with(|handle| {
            let physical = Self { handle, properties, context, pages, held: Mutex::default() };
            Arc::downgrade(made.insert(Arc::new(physical)))
        });
        Ok(made.expect("it was just made").retain())
    }

    pub fn of(handle: Handle) -> Result<Arc<Self>> {
        Ok(ALLOCATIONS.get(handle).and_then(|it| it.upgrade()).ok_or(Code::InvalidValue)?)
    }

    pub fn retain(self: &Arc<Self>) -> Handle {
        self.held.lock().push(Arc::clone(self));
        self.handle
    }

    pub fn release(self: &Arc<Self>) -> Result {
        require(self.held.lock().pop().is_some())
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        ALLOCATIONS.remove(self.handle);
        self.context.allocated_bytes.fetch_sub(self.pages.range().len(), Ordering::Relaxed);
    }
}

pub fn reserve(hint: usize, bytes: usize, align: usize) -> Result<usize> {
    let reservation = Mapping::reserve(hint, bytes, align)?;
    let start = reservation.address();
    RESERVATIONS.lock().insert(start, reservation);
    Ok(start)
}

/// What is still mapped there goes too.
pub fn free_reservation(context: &Context, range: Range<usize>) -> Result {
    let is_reserved = |all: &BTreeMap<usize, Mapping>| {
        all.get(&range.start).is_some_and(|it| it.range() == range)
    };
    require(is_reserved(&RESERVATIONS.lock()))?;
    if !mappings_within(range.clone()).is_empty() {
        wait_before_free(context, MemoryKind::Pinned)?;
    }
    let mut reservations = RESERVATIONS.lock();
    require(is_reserved(&reservations))?;
    mappings_within(range.clone())
        .iter()
        .for_each(|it| drop(table::remove(it.range.start, |_| true)));
    reservations.remove(&range.start);
    Ok(())
}

fn reservation_of<'a>(
    all: &'a BTreeMap<usize, Mapping>,
    range: &Range<usize>,
) -> Result<&'a Mapping> {
    let found =
        all.range(..=range.start).next_back().map(|it| it.1).filter(|it| it.contains(range));
    found.ok_or_else(|| Code::InvalidValue.because("the addresses are not of one reservation"))
}

fn mappings_within(range: Range<usize>) -> Vec<Arc<Block>> {
    let mut blocks = table::within(range);
    blocks.retain(|block| matches!(block.owner, Owner::Mapped(_)));
    blocks
}

/// The mappings that make up exactly `range`.
pub fn mappings(range: Range<usize>) -> Result<Vec<Arc<Block>>> {
    let blocks = mappings_within(range.clone());
    let bytes: usize = blocks.iter().map(|block| block.range.len()).sum();
    if bytes != range.len() || blocks.last().is_none_or(|last| last.range.end != range.end) {
        return Err(Code::InvalidValue.because("the addresses are not those of whole mappings"));
    }
    Ok(blocks)
}

pub fn map(range: Range<usize>, physical: Arc<Physical>) -> Result {
    require(range.len() <= physical.pages.range().len())?;
    let reservations = RESERVATIONS.lock();
    let is_inside_one =
        table::find(range.start).is_some_and(|it| matches!(it.owner, Owner::Mapped(_)));
    if is_inside_one || !mappings_within(range.clone()).is_empty() {
        return Err(Code::InvalidValue.because("some of the addresses are mapped already"));
    }
    reservation_of(&reservations, &range)?.alias(range.clone(), &physical.pages)?;
    let (context, access) = (physical.context, Mutex::default());
    table::insert_new(Block::new(
        context,
        range,
        MemoryKind::Device,
        Owner::Mapped(Mapped { physical, access }),
    ))
}

pub fn unmap(context: &Context, range: Range<usize>) -> Result {
    mappings(range.clone())?;
    // Any device may be using it, as it may the host's memory.
    wait_before_free(context, MemoryKind::Pinned)?;
    let reservations = RESERVATIONS.lock();
    for block in mappings(range)? {
        reservation_of(&reservations, &block.range)?.unalias(block.range.clone())?;
        table::remove(block.range.start, |_| true);
    }
    Ok(())
}
