//! An exec's present version, and the changes that no launch has taken yet.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::events::Records;
use super::lower::Lowered;
use super::recheck::Recheck;
use super::scratch::Scratch;
use crate::action::encode::Encoder;
use crate::action::{Action, NodeKind};
use crate::command_buffer::{Footprint, Lanes, Patch};
use crate::device::Device;
use crate::error::Result;
use crate::graph::flatten::Flat;
use crate::graph::infer::Inferred;
use crate::kernarg::KernargBlock;
use crate::timeline::{ProgramId, Spares, StreamSlot, Submission};

/// What comparing a node's new action with its old one tells.
#[derive(Clone, Copy)]
pub(super) struct Difference {
    pub node: u32,
    kernarg_size: u16,
    pub moves: bool,
    /// Whether the command buffer's steps and slots suit the new one.
    fits: bool,
}

/// With the new action or, once the change is made, the old.
pub(super) type Change = (Difference, Arc<Action>);

pub(super) struct Instance {
    pub flat: Flat,
    pub scratch: Scratch,
    pub lowered: Lowered,
    pub program: ProgramId,
    pub spares: Arc<Spares>,
    /// Whether an explicit edge leads to an earlier node.
    pub has_backward_edge: bool,
    lanes: Lanes,
    pending: Vec<Patch>,
    /// Where each node's patch is in `pending`. An entry is stale if another node's is there.
    pending_at: Vec<u32>,
    recheck: Recheck,
    /// Programs that a new plan has replaced, to be released once no lock is held.
    pub replaced: Vec<ProgramId>,
}

impl Instance {
    pub fn new(device: &Device, flat: Flat, lanes: Lanes) -> Result<Self> {
        flat.check_strays()?;
        let inferred = Inferred::within_regions(&flat);
        let scratch = Scratch::new(&flat, &inferred, device)?;
        let lowered = Lowered::new(device, (&flat, &scratch, lanes), inferred, None)?;
        let spares = Arc::<Spares>::default();
        let program = device.0.register(lowered.program(&flat, &scratch, &spares), None);
        let (pending, pending_at, replaced) = Default::default();
        Ok(Self {
            has_backward_edge: flat.edges.iter().any(|(from, to)| from > to),
            flat,
            scratch,
            lowered,
            program,
            spares,
            lanes,
            pending,
            pending_at,
            recheck: Recheck::default(),
            replaced,
        })
    }

    /// An action that nobody else has, to become `node`'s next.
    #[inline]
    pub fn spare_action(&self, node: u32) -> Arc<Action> {
        let spare = self.spares.take_version(node).map(|it| it as Arc<dyn Any + Send + Sync>);
        spare
            .and_then(|it| it.downcast().ok())
            .unwrap_or_else(|| Arc::new(Action::marker(NodeKind::Empty)))
    }

    #[inline(always)]
    pub fn difference(&self, node: u32, new: &Action) -> Difference {
        let (kernarg_size, fits) = (new.kernarg_size() as u16, self.has_room_for(node, new));
        Difference {
            node,
            kernarg_size,
            moves: !new.uses_the_same_as(self.flat.action(node)),
            fits,
        }
    }

    /// Makes all the changes or, on error, none. With `replans`, it plans again even if it could
    /// patch.
    #[inline]
    pub fn change(&mut self, device: &Device, changes: &mut [Change], replans: bool) -> Result<()> {
        if !replans && changes.iter().all(|(difference, _)| difference.fits) {
            return self.patch(device, changes);
        }
        let mut swap = |flat: &mut Flat| {
            changes.iter_mut().for_each(|(Difference { node, .. }, action)| {
                std::mem::swap(&mut flat.actions[*node as usize], action)
            });
        };
        swap(&mut self.flat);
        self.replan(device, Inferred::within_regions(&self.flat))
            .inspect_err(|_| swap(&mut self.flat))
    }

    /// Whether the command buffer's steps and slots suit `new` as they do the node's present
    /// action.
    #[inline]
    fn has_room_for(&self, node: u32, new: &Action) -> bool {
        let old = self.flat.action(node);
        match (old.stands_alone(), new.stands_alone()) {
            (false, false) => new.fits(self.lowered.slots(node)),
            (true, true) => true,
            _ => false,
        }
    }

    fn replan(&mut self, device: &Device, inferred: Inferred) -> Result<()> {
        self.lowered = Lowered::new(
            device,
            (&self.flat, &self.scratch, self.lanes),
            inferred,
            Some(&self.lowered),
        )?;
        let program = device.0.register(
            self.lowered.program(&self.flat, &self.scratch, &self.spares),
            Some(self.program),
        );
        self.replaced.push(std::mem::replace(&mut self.program, program));
        self.pending.clear();
        self.recheck = Recheck::default();
        Ok(())
    }

    #[inline]
    fn patch(&mut self, device: &Device, changes: &mut [Change]) -> Result<()> {
        let pool = &self.lowered.commands.kernargs;
        let mut blocks = SmallVec::<[KernargBlock; 1]>::new();
        pool.allocate(
            changes.iter().map(|(difference, _)| difference.kernarg_size.into()),
            &mut blocks,
        )?;

        self.pending_at.resize(self.flat.actions.len(), 0);
        self.pending.reserve(changes.len().saturating_sub(self.pending.len()));
        self.recheck.expect(changes.len(), &self.flat);
        let encoder = Encoder { backend: &*device.0.backend, scratch: &self.scratch };
        let mut unlaunched = SmallVec::<[KernargBlock; 1]>::new();
        for ((Difference { node, moves, .. }, action), block) in
            changes.iter_mut().zip(blocks.iter().copied())
        {
            let (node, index) = (*node, *node as usize);
            // SAFETY: the command buffer has the pool, which has just handed the block out.
            encoder.write_args(action, unsafe { block.bytes_mut() });
            let footprint = Arc::clone(action) as Arc<dyn Footprint>;
            let stale_kernarg = std::mem::replace(&mut self.lowered.kernargs[index], block);
            let earlier = self.pending.get_mut(self.pending_at[index] as usize);
            let patch = match earlier.filter(|earlier| earlier.node == node) {
                Some(earlier) => {
                    unlaunched.push(stale_kernarg);
                    earlier.packets.clear();
                    (earlier.footprint, earlier.moves) = (footprint, earlier.moves | *moves);
                    earlier
                }
                None => {
                    self.pending_at[index] = self.pending.len() as u32;
                    // Known room lets the patch be built where it will stay.
                    self.pending.reserve(1);
                    assert!(self.pending.len() != self.pending.capacity());
                    let packets = SmallVec::new();
                    self.pending.push_mut(Patch {
                        node,
                        packets,
                        footprint,
                        moves: *moves,
                        stale_kernarg,
                    })
                }
            };
            let slots = || self.lowered.slots(node);
            encoder.append_words(action, Some(node), block.address(), slots, &mut patch.packets);
            if action.as_event().is_some() {
                self.lowered.events.note_change();
            }
            if *moves {
                self.recheck.note_move(node, self.flat.action(node), action);
            }
            std::mem::swap(&mut self.flat.actions[index], action);
        }
        // SAFETY: no launch has taken the blocks yet.
        unsafe { device.0.kernargs.flush(blocks.iter().copied()) };
        if !unlaunched.is_empty() {
            pool.recycle(unlaunched.into_iter());
        }
        Ok(())
    }

    /// Plans again if the changes so far have made a conflict that the plan does not order.
    #[inline]
    pub fn check_order(&mut self, device: &Device) -> Result<()> {
        let moved: SmallVec<[u32; 8]> =
            self.pending.iter().filter(|patch| patch.moves).map(|patch| patch.node).collect();
        if !moved.is_empty()
            && let Some(inferred) = self.recheck.unserved(&self.flat, &self.lowered, &moved)?
        {
            self.replan(device, inferred)?;
        }
        Ok(())
    }

    /// Patches `nodes` with what they already do, so that their packets are made again.
    fn encode_again(&mut self, device: &Device, nodes: impl Iterator<Item = u32>) -> Result<()> {
        let same = |node: u32| {
            let action = &self.flat.actions[node as usize];
            (self.difference(node, action), Arc::clone(action))
        };
        let mut changes: Vec<Change> = nodes.map(same).collect();
        self.patch(device, &mut changes)
    }

    /// What a stream needs to launch this version, whose order has been checked.
    #[inline]
    pub fn prepare(&mut self, device: &Device, slot: StreamSlot) -> Result<(Submission, Records)> {
        let mut launch = Submission { program: Some(self.program), ..Submission::default() };
        let Lowered { events, commands, .. } = &mut self.lowered;
        let records = events.prepare(&self.flat, &commands.catalog.edges, &mut launch)?;
        if events.chains > 0 {
            device.0.reserve_record_streams(slot, events.chains)?;
        }
        if let Some((lease, base)) = self.scratch.lease(slot.stream)? {
            launch.retained.get_or_insert_with(|| self.spares.take_retained()).scratch =
                Some(lease);
            let before = std::mem::replace(&mut self.scratch.base, base);
            if base != before {
                self.encode_again(device, self.flat.scratch_users.clone().into_iter())
                    .inspect_err(|_| self.scratch.base = before)?;
            }
        }
        if !device.0.settings.packet_capture {
            self.encode_again(device, 0..self.flat.len())?;
        }
        if !self.pending.is_empty() {
            device.0.stage(self.program, &mut self.pending);
        }
        Ok((launch, records))
    }
}
