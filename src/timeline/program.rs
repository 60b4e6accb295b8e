//! A program is the timeline's side of an exec: its command buffer, its claims, and its last
//! launch.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use slab::Slab;

use super::fault::Settled;
use super::hazard::Claims;
use super::wait::watch::Wake;
use super::{Locked, Retained, Spares, State, Timeline, TimelinePoint};
use crate::aql::Packet;
use crate::command_buffer::{Code, CommandBuffer, Footprint, Patch};

/// An exec keeps it as a plain number, in an atomic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ProgramId(u32);

impl From<u32> for ProgramId {
    #[inline]
    fn from(number: u32) -> Self {
        Self(number)
    }
}

impl From<ProgramId> for u32 {
    #[inline]
    fn from(id: ProgramId) -> Self {
        id.0
    }
}

pub(crate) struct Program {
    pub(super) commands: Arc<CommandBuffer>,
    /// Each node's version in the last launch that was submitted.
    pub(super) footprints: Vec<Arc<dyn Footprint>>,
    /// For the next launch.
    pub(super) staged: Vec<Patch>,
    spares: Arc<Spares>,
    pub(super) claims: Claims,
    pub(super) last: TimelinePoint,
    pub(super) runs: u64,
    pub(super) settled: Settled,
}

impl Program {
    pub fn new(
        commands: Arc<CommandBuffer>,
        footprints: Vec<Arc<dyn Footprint>>,
        spares: Arc<Spares>,
    ) -> Self {
        let mut claims = Claims::default();
        footprints.iter().for_each(|node| node.for_each_use(&mut |used| claims.count(used, 1)));
        claims.prepare();
        Self {
            commands,
            footprints,
            staged: Vec::new(),
            spares,
            claims,
            last: TimelinePoint::default(),
            runs: 0,
            settled: Settled::default(),
        }
    }

    /// Makes the staged patches the program's present version, and moves them into `retained`.
    #[inline(never)]
    pub(super) fn take_patches(&mut self, retained: &mut Option<Box<Retained>>) {
        let retained = retained.get_or_insert_with(|| self.spares.take_retained());
        std::mem::swap(&mut retained.patches, &mut self.staged);
        retained.spares.get_or_insert_with(|| Arc::clone(&self.spares));
        retained.kernargs = Some(Arc::clone(&self.commands.kernargs));
        self.settled = Settled::default();
        for patch in &mut retained.patches {
            let present = &mut self.footprints[patch.node as usize];
            if patch.moves {
                present.for_each_use(&mut |used| self.claims.count(used, -1));
                patch.footprint.for_each_use(&mut |used| self.claims.count(used, 1));
            }
            std::mem::swap(present, &mut patch.footprint);
        }
    }
}

#[derive(Default)]
pub(crate) struct Programs(Slab<Program>);

impl Programs {
    pub fn remove(&mut self, id: ProgramId) -> Program {
        self.0.remove(id.0 as usize)
    }
}

impl Index<ProgramId> for Programs {
    type Output = Program;

    #[inline(always)]
    fn index(&self, id: ProgramId) -> &Program {
        &self.0[id.0 as usize]
    }
}

impl IndexMut<ProgramId> for Programs {
    #[inline(always)]
    fn index_mut(&mut self, id: ProgramId) -> &mut Program {
        &mut self.0[id.0 as usize]
    }
}

impl Timeline {
    /// Adds `program`, whose launches come after those of the one that it `succeeds`.
    pub fn register(&self, mut program: Program, succeeds: Option<ProgramId>) -> ProgramId {
        self.locked(|locked| {
            if let Some(old) = succeeds {
                program.last = locked.state.programs[old].last;
            }
            ProgramId(locked.state.programs.0.insert(program) as u32)
        })
    }

    /// Hands `patches` to the program's next launch, and leaves an empty list in their place.
    pub fn stage(&self, id: ProgramId, patches: &mut Vec<Patch>) {
        // SAFETY: a patch has its node's new version, and so its kernel.
        let waits = |&words| unsafe { Code::any_waits(&[Packet::from_words(words)]) };
        let may_wait =
            !self.backend.is_hardware() && patches.iter().flat_map(|it| &it.packets).any(waits);
        self.locked(|locked| {
            let program = &mut locked.state.programs[id];
            if may_wait {
                program.commands.note_waiting_kernel();
            }
            match &mut program.staged {
                staged if staged.is_empty() => std::mem::swap(staged, patches),
                staged => staged.append(patches),
            }
        });
    }

    /// Forgets a program, once its launches are retired.
    pub fn release(&self, id: ProgramId) {
        if !self.is_inherited() {
            self.locked(|locked| locked.release(id));
        }
    }
}

impl Locked<'_> {
    fn release(&mut self, id: ProgramId) {
        let State { hazards, streams, programs, .. } = &mut *self.state;
        hazards.release(streams, programs, id);
        let last = programs[id].last;
        if programs[id].runs == 0 || streams.is_done(last) {
            self.deferred.discard(programs.remove(id));
            // Finished launches may still hold the nodes' older versions.
            if self.timeline.retains_any() {
                self.retire_all();
            }
            return;
        }
        let stream = &mut streams[last.stream];
        let position = stream.position_of(last.number).expect("it is not done");
        let retained = &mut stream.ops[position].retained;
        if retained.is_none() {
            self.timeline.count_retaining(1);
        }
        retained.get_or_insert_default().last_of = Some(id);
        self.watch(last, Wake::Nobody);
    }
}
