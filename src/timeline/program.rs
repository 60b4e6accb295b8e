//! A program is the timeline's side of an exec: its command buffer, its claims, and its last
//! launch.

use std::sync::Arc;

use hashbrown::HashMap;

use super::hazard::claims::Claim;
use super::wait::watch::Wake;
use super::{Locked, Retained, Timeline, TimelinePoint};
use crate::command_buffer::{CommandBuffer, Footprint, Patch};

pub(crate) type ProgramId = u32;

pub(crate) struct Program {
    pub(super) commands: Arc<CommandBuffer>,
    /// Each node's version in the last launch that was submitted.
    pub(super) footprints: Vec<Arc<dyn Footprint>>,
    /// For the next launch.
    pub(super) staged: Vec<Patch>,
    pub(super) claims: HashMap<u64, Claim>,
    /// The resources whose claims are not held. It is empty in steady replay.
    pub(super) recheck: Vec<u64>,
    pub(super) last: TimelinePoint,
    pub(super) runs: u64,
    /// The poison's version after the last launch spread or cleared some, and whether it failed.
    pub(super) settled_poison: Option<(u64, bool)>,
}

impl Program {
    pub fn new(commands: Arc<CommandBuffer>, footprints: Vec<Arc<dyn Footprint>>) -> Self {
        let mut claims = HashMap::<u64, Claim>::new();
        for footprint in &footprints {
            footprint
                .for_each_use(&mut |used| claims.entry(used.resource).or_default().count(&used, 1));
        }
        Self {
            commands,
            footprints,
            staged: Vec::new(),
            recheck: claims.keys().copied().collect(),
            claims,
            last: TimelinePoint::default(),
            runs: 0,
            settled_poison: None,
        }
    }
}

impl Timeline {
    /// Adds `program`, whose launches come after those of the one that it `succeeds`.
    pub fn register(&self, mut program: Program, succeeds: Option<ProgramId>) -> ProgramId {
        self.locked(|locked| {
            if let Some(old) = succeeds {
                program.last = locked.state.programs[old as usize].last;
            }
            locked.state.programs.insert(program) as ProgramId
        })
    }

    /// Hands `patches` to the program's next launch.
    pub fn stage(&self, id: ProgramId, mut patches: Vec<Patch>) {
        self.locked(|locked| match &mut locked.state.programs[id as usize].staged {
            staged if staged.is_empty() => *staged = patches,
            staged => staged.append(&mut patches),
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
        self.release_claims(id);
        let program = &self.state.programs[id as usize];
        let last = program.last;
        if program.runs == 0 || self.state.is_done(last) {
            self.deferred.discard(self.state.programs.remove(id as usize));
            return self.retire_if_laden();
        }
        let stream = &mut self.state.streams[last.stream as usize];
        let position = stream.position_of(last.number).expect("it is not done");
        let retained = &mut stream.ops[position].retained;
        if retained.is_none() {
            self.timeline.count_laden(1);
        }
        retained.get_or_insert_default().released = Some(id);
        self.watch(last, Wake::Nobody);
    }

    /// Makes the staged patches the program's present version, and loads them into `retained`.
    #[inline(never)]
    pub(super) fn take_patches(&mut self, id: ProgramId, retained: &mut Retained) {
        let program = &mut self.state.programs[id as usize];
        retained.patches = std::mem::take(&mut program.staged);
        retained.kernargs = Some(Arc::clone(&program.commands.kernargs));
        program.settled_poison = None;
        for patch in &mut retained.patches {
            let present = &mut self.state.programs[id as usize].footprints[patch.node as usize];
            if patch.moves {
                let new = &patch.footprint;
                let old = std::mem::replace(present, Arc::clone(new));
                new.for_each_use(&mut |used| self.recount_claim(id, &used, 1));
                old.for_each_use(&mut |used| self.recount_claim(id, &used, -1));
                patch.footprint = old;
            } else {
                std::mem::swap(present, &mut patch.footprint);
            }
        }
    }
}
