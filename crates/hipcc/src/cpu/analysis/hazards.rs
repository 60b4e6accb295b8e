//! Finds out whether the lanes of a wave may see the order of each other's loads and stores.
//!
//! Two accesses are a *hazard* if one writes, both may be in the same shared memory or come from
//! one base pointer, no barrier need come between them, and they are not [disjoint](super::disjoint).
//! A kernel without hazards may run its work-items in any order between barriers.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

use super::accesses::{Access, Callees};
use super::bases::{Bases, are_ordered};
use super::conditions::{Condition, condition};
use super::disjoint::{ALL_AXES, Axes, Prover, Side};
use super::guards;
use super::polynomial::{Atom, Expander, Polynomial};
use super::uniformity::{Assume, Uniformity};
use crate::cpu::ir::Module;
use crate::cpu::place::EXTENT;
use crate::cpu::typed::{Atomic, Effect, Function, I32, Kind, Value};

/// Past this many proofs, a kernel is taken to have a hazard.
const MOST_PROOFS: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    InKernel,
    InCallee,
}

/// The terms on which a kernel has no hazard.
#[derive(Default)]
pub struct Independence {
    /// Only the first work-item along each of these runs. The kernel cannot tell the others from it,
    /// and in lockstep they would only repeat what it does.
    pub idle: Axes,
    pub conditions: BTreeSet<Condition>,
}

/// What is known of a kernel besides its code.
pub struct Surroundings<'a> {
    pub module: &'a Module,
    pub callees: &'a Callees,
    /// Which of its parameters are struct arguments.
    pub by_reference: &'a [bool],
    /// It uses shared memory, or something that it calls does.
    pub has_shared: bool,
}

/// Unless it `tries_proofs`, any two accesses that are not plainly apart count as a hazard.
pub fn independence(
    function: &Function,
    surroundings: &Surroundings,
    tries_proofs: bool,
) -> Result<Independence, Hazard> {
    let &Surroundings { module, callees, by_reference, has_shared } = surroundings;
    let bases = &Bases::of(function, module, by_reference);
    let with_blocks = |(block, value)| {
        callees.accesses(function, bases, value).into_iter().map(move |it| (block, it))
    };
    let mut accesses: Vec<_> = function.code().flat_map(with_blocks).collect();
    accesses.retain(|(_, access)| are_ordered(&access.bases, &access.bases, has_shared));
    let (paths, used) = (Paths::of(function), used_results(function));
    let is_candidate = |(at_a, a): &(usize, Access), (at_b, b): &(usize, Access)| {
        let repeats =
            a.is_in_callee || paths.leads(*at_a, *at_a) && !stores_a_constant(function, a);
        (repeats || !std::ptr::eq(a, b))
            && paths.may_meet(*at_a, *at_b)
            && are_ordered(&a.bases, &b.bases, has_shared)
            && !are_unordered_atomics(a, b, &used)
    };
    let pairs = || {
        let writes = accesses.iter().enumerate().filter(|(_, (_, access))| access.writes);
        writes.flat_map(|(at, a)| {
            let others = accesses
                .iter()
                .enumerate()
                .filter(move |(other, (_, b))| !b.writes || *other >= at);
            others.map(move |(_, b)| (a, b)).filter(|(a, b)| is_candidate(a, b))
        })
    };
    let has_callees = accesses.iter().any(|(_, access)| access.is_in_callee);
    if has_callees && pairs().any(|(a, b)| a.1.is_in_callee || b.1.is_in_callee) {
        return Err(Hazard::InCallee);
    }
    if pairs().next().is_none() {
        return Ok(Independence::default());
    }
    if !tries_proofs {
        return Err(Hazard::InKernel);
    }

    let uniformity = Uniformity::of(function, Assume::Nothing);
    let mut expander = Expander::ideal(function, &uniformity);
    let facts = guards::facts(function, &mut expander);
    let (unused, mut conditions) = (unused_axes(function), BTreeSet::new());
    for (count, ((at_a, a), (at_b, b))) in pairs().enumerate() {
        let (Some(range_a), Some(range_b), true) = (a.range, b.range, count < MOST_PROOFS) else {
            return Err(Hazard::InKernel);
        };
        let [(address_a, facts_a), (address_b, facts_b)] =
            [(at_a, range_a), (at_b, range_b)].map(|(&at, (address, _))| {
                (
                    expander.expand(address),
                    [bounds_of_indices(function, address, &mut expander), facts[at].clone()]
                        .concat(),
                )
            });
        let moves = |atom: Atom| {
            let home = match atom {
                Atom::Value(value, _) if !uniformity.is_uniform(value) => return true,
                Atom::Value(value, _) => expander.homes[value.index()],
                Atom::Passes(header) => header,
            };
            let lies_between = |from: usize, to: usize| {
                paths.leads(from, home) && (home == to || paths.leads(home, to))
            };
            lies_between(home, home) || lies_between(*at_a, *at_b) || lies_between(*at_b, *at_a)
        };
        let a = Side { address: address_a, bytes: range_a.1 as i64, facts: &facts_a };
        let b = Side { address: address_b, bytes: range_b.1 as i64, facts: &facts_b };
        let prove = |may_assume: bool| {
            let condition = |value: &Polynomial| {
                may_assume.then(|| condition(function, by_reference, value)).flatten()
            };
            let (has_one_axis, conditions) = (unused.count_ones() >= 2, RefCell::default());
            let prover =
                Prover { function, moves: &moves, has_one_axis, condition: &condition, conditions };
            (prover.equal_axes(&a, &b) | unused == ALL_AXES).then(|| prover.conditions.take())
        };
        conditions.extend(prove(false).or_else(|| prove(true)).ok_or(Hazard::InKernel)?);
    }
    Ok(Independence { idle: unused, conditions })
}

/// The axes along which the kernel's work-items cannot be told apart, or counted.
fn unused_axes(function: &Function) -> Axes {
    let counts = |value: Value| match &function[value].kind {
        Kind::Serial(serial) => matches!(serial.effect, Effect::Counts | Effect::Calls(_)),
        kind => *kind == Kind::Lane,
    };
    let is_unused = |&axis: &usize| {
        [Kind::Item(axis), Kind::Place(EXTENT + axis)]
            .iter()
            .all(|it| function.find_leaf(I32, it).is_none())
    };
    if function.values().any(counts) {
        0
    } else {
        (0..3).filter(is_unused).map(|axis| 1 << axis).sum()
    }
}

fn used_results(function: &Function) -> HashSet<Value> {
    let parts = function
        .code()
        .map(|(_, value)| &function[value])
        .filter(|it| matches!(it.kind, Kind::Part(_)));
    parts.map(|part| part.inputs[0]).collect()
}

/// Which pass comes last does not matter then.
fn stores_a_constant(function: &Function, access: &Access) -> bool {
    let node = &function[access.node];
    matches!(node.kind, Kind::Store { .. })
        && matches!(function[node.inputs[1]].kind, Kind::Constant(_) | Kind::Fixed(_))
}

/// Atomics whose order among lanes nothing can rely on: the passes of one, updates whose results
/// are dropped, and the two halves of a loop that retries.
fn are_unordered_atomics(a: &Access, b: &Access, used: &HashSet<Value>) -> bool {
    let is_blind = |it: &Access| it.atomic == Some(Atomic::Update) && !used.contains(&it.node);
    let retries = a.atomic == Some(Atomic::CompareExchange) && a.range == b.range && !b.writes;
    a.atomic.is_some()
        && b.atomic.is_some()
        && (a.node == b.node || is_blind(a) && is_blind(b) || retries)
}

/// An index into an inner array is less than that array's length.
fn bounds_of_indices(
    function: &Function,
    mut address: Value,
    expander: &mut Expander,
) -> Vec<Polynomial> {
    let (mut facts, mut inner) = (Vec::new(), Vec::new());
    while let Kind::Offset { length, .. } = function[address].kind {
        let index = function[address].inputs[1];
        if function.constant(index).is_none() {
            // Under constant indices alone, as in `tile[0][i]`, programs do run on into the next row.
            facts.append(&mut inner);
            let index = expander.expand(index);
            inner.extend(
                length.into_iter().flat_map(|it| [index.scaled(-1).plus(it - 1), index.clone()]),
            );
        }
        address = function[address].inputs[0];
    }
    facts
}

/// The ways between blocks.
struct Paths {
    /// The blocks that each leads to without passing a barrier.
    unbarred: Vec<Vec<bool>>,
    /// The blocks that each leads to without starting a loop's next pass.
    forward: Vec<Vec<bool>>,
}

impl Paths {
    fn of(function: &Function) -> Self {
        let closure = |follows: &dyn Fn(usize, usize) -> bool| {
            let from_block = |start: usize| {
                let (mut seen, mut pending) = (vec![false; function.blocks.len()], vec![start]);
                while let Some(from) = pending.pop() {
                    let next = function.blocks[from].edges.iter().map(|edge| edge.to);
                    pending.extend(next.filter(|&to| {
                        follows(from, to) && !std::mem::replace(&mut seen[to], true)
                    }));
                }
                seen
            };
            (0..function.blocks.len()).map(from_block).collect()
        };
        Self {
            unbarred: closure(&|from, _| !function.blocks[from].ends_at_barrier),
            forward: closure(&|from, to| to > from),
        }
    }

    fn leads(&self, from: usize, to: usize) -> bool {
        self.unbarred[from][to]
    }

    /// Whether a wave may run both blocks between two barriers, also for different lanes.
    fn may_meet(&self, a: usize, b: usize) -> bool {
        let are_siblings = || {
            !self.forward[a][b]
                && !self.forward[b][a]
                && self.unbarred.iter().any(|it| it[a] && it[b])
        };
        a == b || self.leads(a, b) || self.leads(b, a) || are_siblings()
    }
}
