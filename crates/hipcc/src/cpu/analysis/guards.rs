//! What the branches that lead to a block say about indices there.

use std::collections::BTreeSet;

use super::disjoint::{general_facts, is_natural};
use super::polynomial::{Atom, Expander, Polynomial};
use crate::cpu::typed::{Function, I1, Kind, Value};

/// Only the innermost guards are kept beyond this.
const MOST_FACTS: usize = 24;

/// For each block, polynomials that are not negative in it.
pub fn facts(function: &Function, expander: &mut Expander) -> Vec<Vec<Polynomial>> {
    let mut all: Vec<Option<Vec<Polynomial>>> = vec![None; function.blocks.len()];
    for (at, block) in function.blocks.iter().enumerate() {
        let mut here = all[at].take().unwrap_or_default();
        if let Some(cycle) = function.loops.iter().find(|cycle| *cycle.blocks.start() == at) {
            let back = function.blocks[*cycle.blocks.end()].edges.iter().find(|edge| edge.to == at);
            let mut next = Vec::new();
            back.inspect(|edge| add(function, edge.condition, true, expander, &mut next));
            // The test at a loop's end is about its next pass. It must hold for the first too.
            let passes = Atom::Passes(at);
            let is_invariant = |atom: Atom| match atom {
                Atom::Value(value, _) => !cycle.blocks.contains(&expander.homes[value.index()]),
                Atom::Passes(header) => header <= at,
            };
            for fact in next.into_iter().filter(|fact| fact.atoms().all(is_invariant)) {
                let first = fact.with(passes, &(-1).into());
                if is_natural(function, &first) || here.contains(&first) {
                    here.push(fact.with(passes, &Polynomial::from(passes).plus(-1)));
                }
            }
        }
        here.drain(..here.len().saturating_sub(MOST_FACTS));
        for edge in block.edges.iter().filter(|edge| edge.to > at) {
            let mut there = here.clone();
            add(function, edge.condition, true, expander, &mut there);
            if let Some(others) = &all[edge.to] {
                let others = BTreeSet::from_iter(others);
                there.retain(|fact| others.contains(fact));
            }
            all[edge.to] = Some(there);
        }
        all[at] = Some(here);
    }
    let general = general_facts(function);
    all.into_iter()
        .map(|own| own.into_iter().flatten().rev().chain(general.clone()).collect())
        .collect()
}

/// Adds what follows if `condition` is `truth`.
fn add(
    function: &Function,
    condition: Value,
    truth: bool,
    expander: &mut Expander,
    facts: &mut Vec<Polynomial>,
) {
    let node = &function[condition];
    let number = |at: usize| function.constant(node.inputs[at]);
    let (parts, truth) = match (&node.kind, node.opcode(), truth) {
        (_, "xor", _) if number(1) == Some(-1) => (vec![0], !truth),
        (_, "and", true) | (_, "or", false) => (vec![0, 1], truth),
        (Kind::Select, _, true) if number(2) == Some(0) => (vec![0, 1], truth),
        (Kind::Select, _, false) if number(1) == Some(-1) => (vec![0, 2], truth),
        (Kind::Compare { opcode: "icmp", predicate }, ..) if function[node.inputs[0]].ty != I1 => {
            let [left, right] = [0, 1].map(|at| expander.expand(node.inputs[at]));
            // As an unsigned number, a negative one would be the greater.
            let greater = if predicate[1..].starts_with('l') == truth { &right } else { &left };
            if predicate.starts_with('u') && greater.terms().any(|(_, coefficient)| coefficient < 0)
            {
                return;
            }
            let excess = left - &right;
            match (predicate.trim_start_matches(['s', 'u']), truth) {
                ("lt", true) | ("ge", false) => facts.push(excess.scaled(-1).plus(-1)),
                ("le", true) | ("gt", false) => facts.push(excess.scaled(-1)),
                ("gt", true) | ("le", false) => facts.push(excess.plus(-1)),
                ("ge", true) | ("lt", false) => facts.push(excess),
                ("eq", true) | ("ne", false) => facts.extend([excess.scaled(-1), excess]),
                _ => {}
            }
            return;
        }
        _ => return,
    };
    parts.into_iter().for_each(|at| add(function, node.inputs[at], truth, expander, facts));
}
