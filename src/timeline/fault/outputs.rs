//! Which bytes an operation poisons by failing, which it makes good by running, and which fail it.

use std::sync::Arc;

use hashbrown::HashMap;

use super::dependents::OpRef;
use super::outcome::RootFailure;
use super::poison::{Epochs, Poison};
use crate::command_buffer::Footprint;
use crate::timeline::op::Op;
use crate::timeline::program::Programs;
use crate::timeline::stream_state::Streams;
use crate::timeline::{Program, ProgramId};

/// What a program's last launch did to the poison. While neither has changed, the next launch
/// would do the same to no effect, so its nodes need not be looked at.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Settled(Option<(u64, Fate)>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Ran,
    Skipped,
}

fn footprint_of(op: &Op) -> Option<&dyn Footprint> {
    op.direct()?.footprint.as_deref()
}

impl Poison {
    fn settled(&self, fate: Fate) -> Settled {
        Settled(Some((self.version(), fate)))
    }

    /// Poisons what the `failing` operations should have written. `reached` also has the
    /// operations after them that had failed before. Both are in the order of dependency.
    pub(super) fn spread_outputs(
        &mut self,
        (streams, programs): (&Streams, &Programs),
        failing: &[OpRef],
        reached: &[OpRef],
        root: &Arc<RootFailure>,
    ) {
        // For each program, its first launch to fail, and the epochs of all that do.
        let mut launches = HashMap::<ProgramId, (u64, Epochs)>::new();
        for op in failing.iter().map(|&at| streams.op(at)) {
            footprint_of(op).inspect(|node| self.spread(*node, root, Epochs::of(op)));
            if let Some(replay) = op.replay {
                let known = launches.entry(replay.program).or_insert((replay.run, Epochs::of(op)));
                known.1.newest = op.epoch;
            }
        }
        for (&id, &(_, epochs)) in &launches {
            programs[id].footprints.iter().for_each(|node| self.spread(&**node, root, epochs));
        }
        // Those were the nodes' latest versions. A later launch's patches hold the earlier ones.
        for op in reached.iter().map(|&at| streams.op(at)) {
            if let (Some(replay), Some(retained)) = (op.replay, &op.retained)
                && let Some(&(first_run, epochs)) = launches.get(&replay.program)
                && replay.run > first_run
            {
                retained.patches.iter().for_each(|old| self.spread(&*old.footprint, root, epochs));
            }
        }
    }

    /// Poisons what a new operation, which will be skipped, should have written.
    pub(super) fn admit_skipped(
        &mut self,
        op: &Op,
        programs: &mut Programs,
        root: &Arc<RootFailure>,
    ) {
        footprint_of(op).inspect(|node| self.spread(*node, root, Epochs::of(op)));
        let Some(program) = op.replay.map(|replay| &mut programs[replay.program]) else { return };
        if program.settled != self.settled(Fate::Skipped) {
            program.footprints.iter().for_each(|node| self.spread(&**node, root, Epochs::of(op)));
            program.settled = self.settled(Fate::Skipped);
        }
    }

    /// Makes good what a new operation writes, or finds the poison that fails it. The caller then
    /// poisons all that it writes, so what was made good so far need not be undone.
    pub(super) fn admit(
        &mut self,
        op: &Op,
        programs: &mut Programs,
    ) -> Result<(), Arc<RootFailure>> {
        let Some(program) = op.replay.map(|replay| &mut programs[replay.program]) else {
            return footprint_of(op).map_or(Ok(()), |node| self.pass_through(node, |_| {}));
        };
        if program.settled != self.settled(Fate::Ran) && self.is_in_any_of(program) {
            self.pass_through_nodes(program)?;
        }
        program.settled = self.settled(Fate::Ran);
        Ok(())
    }

    fn is_in_any_of(&self, program: &Program) -> bool {
        let (mut used, mut poisoned) = (program.claims.allocations(), self.allocations());
        match used.len() < poisoned.len() {
            true => used.any(|allocation| self.is_in(allocation)),
            false => poisoned.any(|allocation| program.claims.uses(allocation)),
        }
    }

    /// Takes a launch's nodes in the order that decides their results. A conditional's body may
    /// not run, so what it rewrites is good only until the body ends.
    fn pass_through_nodes(&mut self, program: &Program) -> Result<(), Arc<RootFailure>> {
        let mut bodies = program.commands.catalog.arms.iter().peekable();
        // The bodies around the node: where each ends, and the poison that it has lifted.
        let mut open = Vec::<(u32, Vec<_>)>::new();
        for (node, footprint) in (0..).zip(&program.footprints) {
            while let Some(body) = bodies.next_if(|body| body.start == node) {
                open.push((body.end, Vec::new()));
            }
            self.pass_through(&**footprint, |piece| {
                open.last_mut().into_iter().zip([piece]).for_each(|(body, it)| body.1.push(it));
            })?;
            while let Some((_, lifted)) = open.pop_if(|(end, _)| *end == node + 1) {
                lifted.into_iter().for_each(|piece| self.restore(piece));
            }
        }
        Ok(())
    }
}
