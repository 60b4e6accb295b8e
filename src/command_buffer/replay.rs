//! Exclusive access to a strand, and the only way to change a command buffer.
//!
//! Launches of one exec never overlap, and within a launch a strand is at one step at a time. So
//! one party at a time has the right to a strand: the lane 0 that is running it or, at the other
//! steps and where packets are copied through the rings, the thread that has the device's lock.

use super::block::Pass;
use super::strand::State;
use super::{CommandBuffer, PacketLocation, Patch, Strand, Variant};
use crate::aql::{AgentDispatch, Body, Packet, Scope};

pub(crate) struct Replay<'a> {
    strand: &'a Strand,
    state: &'a mut State,
}

/// The loose packet of a branch that is decided by the `u32` at `address`.
pub(crate) fn condition_packet(address: usize) -> Packet {
    let read = AgentDispatch { return_address: address as u64, ..AgentDispatch::default() };
    Packet::new(Body::AgentDispatch(read), Scope::System)
}

impl<'a> Replay<'a> {
    /// # Safety
    /// The caller has the right to the strand, and makes no other guard of it meanwhile. If it has
    /// started a pass, it joins the lanes before it uses the guard again.
    #[inline(always)]
    pub unsafe fn of(strand: &'a Strand) -> Self {
        // SAFETY: there is one guard at a time, and nothing else touches the state.
        Self { strand, state: unsafe { &mut *strand.state.get() } }
    }

    /// Brings `commands` up to the version of a launch that is about to begin.
    ///
    /// # Safety
    /// As for [`Replay::of`], for every strand of `commands`.
    #[inline(never)]
    pub unsafe fn patch(commands: &CommandBuffer, patches: &[Patch]) {
        // SAFETY: the caller has the right to every strand, and each guard ends with its statement.
        let state = |strand| unsafe { Replay::of(commands.strand(strand)) }.state;
        for Patch { node, packets, .. } in patches {
            match commands.locations[*node as usize] {
                PacketLocation::Nowhere => {}
                PacketLocation::Block { block, vertex } => {
                    let block = &commands.blocks[block as usize];
                    state(block.strand).blocks[block.index as usize].patch(vertex, packets);
                }
                PacketLocation::Loose { strand, index } => {
                    let packet = packets.first().copied().map(Packet::from_words);
                    state(strand).loose[index as usize] = packet.unwrap_or(Packet::NO_OP);
                }
            }
        }
    }

    #[inline(always)]
    pub fn strand(&self) -> &'a Strand {
        self.strand
    }

    /// Gives up the guard, for the device to take.
    pub fn into_strand(self) -> &'a Strand {
        self.strand
    }

    /// The packets of the block's present plan.
    #[inline]
    pub fn variant(&self, block: u32) -> &Variant {
        self.state.blocks[block as usize].active()
    }

    /// The packets of the block's next pass, if it is of one lane and nobody is timing it. With
    /// them, whether all are known to be dispatches of one workgroup.
    #[inline(always)]
    pub fn plain_pass(&mut self, block: u32) -> Option<(&[Packet], bool)> {
        self.state.blocks[block as usize].plain_pass()
    }

    /// Chooses the variant for a pass over at most `lanes` queues.
    #[inline]
    pub fn begin_pass(&mut self, block: u32, lanes: usize, is_traced: bool) -> Pass {
        self.state.blocks[block as usize].begin(lanes, self.strand.progress(), is_traced)
    }

    pub fn freeze(&mut self, block: u32) {
        self.state.blocks[block as usize].freeze();
    }

    /// Tells the block how long a timed pass took.
    pub fn end_timed_pass(&mut self, block: u32, nanos: u64) {
        let (before, after) = self.state.blocks[block as usize].end(nanos, self.strand.progress());
        if before != after {
            self.state.blocks_by_lanes[before] -= 1;
            self.state.blocks_by_lanes[after] += 1;
            self.strand.set_lanes_wanted(self.state.widest());
        }
    }

    #[inline]
    pub fn loose(&self, index: u32) -> &Packet {
        &self.state.loose[index as usize]
    }

    /// Where the value is that decides a [`Step::Branch`](super::Step::Branch).
    #[inline]
    pub fn condition_address(&self, condition: u32) -> usize {
        const ADDRESS_WORD: usize = 1;
        self.loose(condition).to_words()[ADDRESS_WORD] as usize
    }

    /// Which step follows a [`Step::Branch`](super::Step::Branch) with these fields.
    ///
    /// # Safety
    /// The host can see the device's memory, and the steps before the branch have ended.
    #[inline]
    pub unsafe fn decide(&self, condition: u32, arms: &[u32], otherwise: u32) -> u32 {
        // SAFETY: the node keeps its buffer alive and claimed, and its writers have ended.
        let value =
            unsafe { *std::ptr::with_exposed_provenance::<u32>(self.condition_address(condition)) };
        arms.get(value as usize).copied().unwrap_or(otherwise)
    }

    /// Notes that the device hands the strand back at `step`, before its end.
    #[inline]
    pub fn stop_at(&mut self, step: u32) {
        self.state.stopped_at = Some(step);
    }

    /// The step at which the device handed the strand back.
    pub fn take_stop(&mut self) -> u32 {
        self.state.stopped_at.take().unwrap_or(self.strand.steps.len() as u32)
    }
}
