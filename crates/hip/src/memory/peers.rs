//! One device's access to another's memory.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use aqlgraph::raw::{self, MemoryKind};

use super::table::{self, Block, Owner};
use crate::context::Context;
use crate::error::{Code, Result};

#[derive(Default)]
pub struct Peers {
    /// A bit for each device to which the program has enabled this one's access.
    /// Relaxed, with no partner: it carries no other data.
    enabled: AtomicU64,
    /// Whether this device's memory, present and future, is mapped for the GPUs that can reach it.
    /// Relaxed: the table's lock orders a store before the listing, and an insertion before a load.
    is_shared: AtomicBool,
    /// Set once the memory that was there before has been mapped. Relaxed: the driver orders that.
    is_all_shared: AtomicBool,
}

impl Peers {
    pub fn disable_all(&self) {
        self.enabled.store(0, Ordering::Relaxed);
    }
}

/// No device is its own peer.
pub fn can_reach(context: &Context, peer: &Context) -> bool {
    context != peer && raw::can_reach(&context.device, &peer.device)
}

pub fn enable(context: &Context, peer: &Context) -> Result {
    Code::InvalidDevice.unless(can_reach(context, peer))?;
    share_all(peer)?;
    let before = context.peers.enabled.fetch_or(1 << peer.ordinal, Ordering::Relaxed);
    Code::PeerAccessAlreadyEnabled.unless(before >> peer.ordinal & 1 == 0)
}

/// The memory stays mapped, since other peers and copies may need it.
pub fn disable(context: &Context, peer: &Context) -> Result {
    Code::InvalidDevice.unless(can_reach(context, peer))?;
    let before = context.peers.enabled.fetch_and(!(1 << peer.ordinal), Ordering::Relaxed);
    Code::PeerAccessNotEnabled.unless(before >> peer.ordinal & 1 != 0)
}

pub fn share_all(owner: &Context) -> Result {
    if owner.runtime.is_cpu || owner.peers.is_all_shared.load(Ordering::Relaxed) {
        return Ok(());
    }
    owner.peers.is_shared.store(true, Ordering::Relaxed);
    let blocks = table::select(|block| block.context == owner && block.kind == MemoryKind::Device);
    // A module's variables belong to the loader, which does not share them.
    let mut allocations = blocks.iter().filter(|block| !matches!(block.owner, Owner::Library));
    allocations
        .try_for_each(|block| Ok(raw::share_with_peers(&owner.device, block.range.start)?))
        .map(|()| owner.peers.is_all_shared.store(true, Ordering::Relaxed))
}

/// Shares device memory that has just entered the table, if its owner's is shared.
pub(super) fn share_new(owner: &Context, address: usize) -> Result {
    if owner.peers.is_shared.load(Ordering::Relaxed) {
        raw::share_with_peers(&owner.device, address)?;
    }
    Ok(())
}

/// The `hipMemAccessFlags` that the program has given each device for a pool or a mapping.
#[derive(Clone, Copy, Default)]
pub struct Access(u128);

impl Access {
    pub const READ_WRITE: u32 = 3;

    pub fn is_valid(flags: u32) -> bool {
        matches!(flags, 0 | 1 | Self::READ_WRITE)
    }

    pub fn get(self, device: usize) -> u32 {
        (self.0 >> (2 * device)) as u32 & Self::READ_WRITE
    }

    pub fn set(&mut self, device: usize, flags: u32) {
        self.0 ^= u128::from(self.get(device) ^ flags) << (2 * device);
    }
}

/// The device whose own memory some bytes are.
#[derive(Clone, Copy)]
pub struct Home {
    pub context: &'static Context,
    is_shareable: bool,
}

impl Home {
    /// None for the host's memory.
    pub fn of(block: &Block) -> Option<Self> {
        let is_shareable = !matches!(block.owner, Owner::Library);
        (block.kind == MemoryKind::Device).then_some(Self { context: block.context, is_shareable })
    }

    /// Whether the packets of `context` reach the bytes, once [`Self::share`] has been called.
    pub fn is_within_reach_of(self, context: &Context) -> bool {
        context.shares_engine_with(self.context)
            || self.is_shareable && can_reach(context, self.context)
    }

    pub fn share(self, context: &Context) -> Result {
        if context.shares_engine_with(self.context) { Ok(()) } else { share_all(self.context) }
    }
}
