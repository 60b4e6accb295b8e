//! Which bytes an operation poisons by failing, and which it makes good by running.

use std::sync::Arc;

use hashbrown::HashMap;

use super::dependents::Place;
use super::outcome::RootFailure;
use super::poison::Age;
use crate::command_buffer::Footprint;
use crate::timeline::op::Op;
use crate::timeline::{Program, ProgramId, State};

impl Op {
    fn footprint(&self) -> Option<&dyn Footprint> {
        self.direct()?.footprint.as_deref()
    }
}

impl Program {
    /// The nodes that every launch runs: those outside conditionals' bodies.
    fn unconditional_nodes(&self) -> impl Iterator<Item = &dyn Footprint> {
        let (mut bodies, mut end) = (self.commands.catalog.bodies.iter().peekable(), 0);
        (0..).zip(&self.footprints).filter_map(move |(node, footprint)| {
            while let Some(body) = bodies.next_if(|body| body.start <= node) {
                end = body.end.max(end);
            }
            (node >= end).then_some(&**footprint)
        })
    }
}

impl State {
    /// Poisons what these operations should have written. Each comes after all that it follows.
    pub(in crate::timeline) fn poison_outputs(
        &mut self,
        failed: &[Place],
        root_failure: &Arc<RootFailure>,
    ) {
        let Self { streams, programs, poison, .. } = self;
        // For each program, its first run to fail, and the age of all that do.
        let mut runs = HashMap::<ProgramId, (u64, Age)>::new();
        for op in failed.iter().map(|place| &streams[place.stream].ops[place.position]) {
            op.footprint().inspect(|node| poison.spread(*node, root_failure, Age::of(op)));
            if let Some(replay) = op.replay {
                let (_, age) = runs.entry(replay.program).or_insert((replay.run, Age::of(op)));
                age.newest = op.loans;
            }
        }
        for (&id, &(_, age)) in &runs {
            let nodes = &programs[id as usize].footprints;
            nodes.iter().for_each(|node| poison.spread(&**node, root_failure, age));
        }
        // A later launch's patches hold the versions that the launch before it had. That launch
        // may have failed earlier, so it need not be among these.
        if runs.iter().any(|(&id, &(first_run, _))| programs[id as usize].runs > first_run) {
            for op in streams.iter().flat_map(|stream| &stream.ops) {
                if let (Some(replay), Some(retained)) = (op.replay, &op.retained)
                    && let Some(&(first_run, age)) = runs.get(&replay.program)
                    && replay.run > first_run
                {
                    retained
                        .patches
                        .iter()
                        .for_each(|old| poison.spread(&*old.footprint, root_failure, age));
                }
            }
        }
    }

    /// Poisons what a new operation writes if it has `failed`, and otherwise makes that good.
    pub(in crate::timeline) fn settle_outputs(
        &mut self,
        place: Place,
        failed: Option<&Arc<RootFailure>>,
    ) {
        let Self { streams, programs, poison, .. } = self;
        let op = &streams[place.stream].ops[place.position];
        if let Some(node) = op.footprint() {
            match failed {
                Some(root_failure) => poison.spread(node, root_failure, Age::of(op)),
                None => poison.clear(node),
            }
        }
        let Some(replay) = op.replay else { return };
        let program = &mut programs[replay.program as usize];
        let writes = |resource| program.claims.get(&resource).is_some_and(|claim| claim.writes());
        match failed {
            _ if program.settled_poison == Some((poison.version(), failed.is_some())) => {}
            Some(root_failure) => program
                .footprints
                .iter()
                .for_each(|n| poison.spread(&**n, root_failure, Age::of(op))),
            None if poison.resources().any(writes) => {
                program.unconditional_nodes().for_each(|node| poison.clear(node))
            }
            None => {}
        }
        program.settled_poison = Some((poison.version(), failed.is_some()));
    }

    /// An unreported root failure that has poisoned something which a new operation touches.
    pub(in crate::timeline) fn unreported_under(&self, place: Place) -> Option<&Arc<RootFailure>> {
        let (op, poison) = (self.op(place), &self.poison);
        let Some(replay) = op.replay else { return poison.unreported_under(op.footprint()?) };
        let program = &self.programs[replay.program as usize];
        if program.settled_poison == Some((poison.version(), false))
            || !poison.unreported_resources().any(|id| program.claims.contains_key(&id))
        {
            return None;
        }
        program.footprints.iter().find_map(|node| poison.unreported_under(&**node))
    }
}
