//! Turns code for one work-item into code for many, which all finish a piece before the next.
//!
//! What is the same for all of them is computed once, outside the loops, and that must include
//! every branch between pieces. Any other value that a later piece needs is computed again there
//! if that is cheap, and kept in an array if not.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::Builder;
use super::pieces::{self, Piece};
use crate::cpu::exports::MAX_ITEMS;
use crate::cpu::ir::{Block, Body, Flow, Instruction, Names, ir};

/// The most instructions to repeat for one value.
const MOST_REPEATED: usize = 24;

/// The names that the loops will define.
pub struct Items<'a> {
    /// All that differ between work-items.
    pub seeds: &'a [String],
    /// The one that numbers them.
    pub index: &'a str,
}

pub struct Fission {
    parts: Vec<Part>,
    /// The `alloca`s that the parts need.
    pub arrays: Vec<Instruction>,
    pub array_bytes: u64,
}

struct Part {
    is_cut: bool,
    /// What all work-items share. It has no terminator yet.
    once: Block,
    each: Body,
    then: Block,
}

impl Fission {
    /// Fails unless all work-items provably pass `cuts` in the same order.
    pub fn of(
        body: &Body,
        cuts: &BTreeSet<usize>,
        items: &Items,
        builder: &mut Builder,
    ) -> Option<Self> {
        let mut body = body.clone();
        let pieces = pieces::divide(&mut body, cuts, builder.names)?;
        let varying = varying_values(&body, &pieces, items.seeds);
        let mut branches = pieces.iter().flat_map(|it| body.blocks[it.then].terminator().locals());
        if branches.any(|local| varying.contains(local)) {
            return None;
        }
        let mut carrier = Carrier::new(&body, &pieces, &varying, items);
        let part = |piece: &Piece| Part::new(&body, piece, cuts, &varying, builder.names);
        let mut parts: Vec<_> = pieces.iter().map(part).collect();

        // A piece's varying phis are arrays, which the pieces before it write.
        let heads = pieces.iter().flat_map(|piece| &body.blocks[piece.blocks[0]].code);
        for phi in heads.filter(|it| it.is_phi() && varying.contains(it.name())) {
            for (value, from) in phi.incoming() {
                let before = pieces.iter().position(|it| body.blocks[it.then].label == from)?;
                let last =
                    pieces[before].blocks.iter().position(|&it| it == pieces[before].last)?;
                let store = carrier.store(phi.name(), &value, builder)?;
                parts[before].each.blocks[last].insert_before_terminator(store);
            }
        }
        parts.iter_mut().try_for_each(|part| carrier.import_into(&mut part.each, builder))?;
        for block in parts.iter_mut().flat_map(|part| &mut part.each.blocks) {
            let names = block.code.iter().map(Instruction::name);
            let kept = names.filter(|&name| carrier.arrays.contains_key(name)).map(String::from);
            for name in kept.collect::<Vec<_>>() {
                let store = carrier.store(&name, &name, builder)?;
                block.insert_before_terminator(store);
            }
        }
        parts.iter_mut().for_each(|part| remove_unused(&mut part.each));

        let (mut arrays, mut array_bytes) = (Vec::new(), 0);
        for (array, ty) in carrier.arrays.values() {
            let allocation = ir!("{array} = alloca [{MAX_ITEMS} x {ty}], align 64");
            array_bytes += builder.types.layout(allocation.operand_type())?.size;
            arrays.push(allocation);
        }
        Some(Self { parts, arrays, array_bytes })
    }

    /// Puts each piece in the loops that `repeat` makes, and `at_cuts` before those at cuts.
    pub fn assemble(self, at_cuts: &[Instruction], mut repeat: impl FnMut(Body) -> Body) -> Body {
        let mut blocks = Vec::new();
        for Part { is_cut, mut once, each, then } in self.parts {
            let is_idle = each.instructions().all(|it| matches!(it.opcode(), "br" | "ret"))
                && Flow::of(&each).loops.is_empty();
            let mut looped = if is_idle { Body::default() } else { repeat(each) };
            looped.continue_at(&then.label);
            once.insert_after_phis(at_cuts.iter().filter(|_| is_cut).cloned());
            once.code.push(ir!("br label {}", looped.blocks.first().unwrap_or(&then).label));
            blocks.extend([once].into_iter().chain(looped.blocks).chain([then]));
        }
        Body { blocks }
    }
}

impl Part {
    fn new(
        body: &Body,
        piece: &Piece,
        cuts: &BTreeSet<usize>,
        varying: &HashSet<String>,
        names: &mut Names,
    ) -> Self {
        let head = piece.blocks[0];
        let mut once = Block::new(&body.blocks[head].label, []);
        let mut each = Body::default();
        for &at in &piece.blocks {
            let mut block = body.blocks[at].clone();
            once.code.extend(
                block.code.extract_if(.., |it| {
                    it.result.as_ref().is_some_and(|it| !varying.contains(it))
                }),
            );
            block.code.retain(|instruction| at != head || !instruction.is_phi());
            if at == piece.last {
                *block.terminator_mut() = ir!("ret void");
            }
            each.blocks.push(block);
        }
        each.blocks[0].label = names.local("piece");
        each.substitute(&[(once.label.clone(), each.blocks[0].label.clone())].into());
        let mut then = body.blocks[piece.then].clone();
        // Hints such as `#pragma unroll` were meant for a loop that held less.
        then.terminator_mut().metadata.retain(|attachment| attachment[0] != "!llvm.loop");
        Self { is_cut: cuts.contains(&head), once, each, then }
    }
}

/// The values that differ between work-items, or that cannot move to the start of their piece.
fn varying_values(body: &Body, pieces: &[Piece], seeds: &[String]) -> HashSet<String> {
    let flow = Flow::of(body);
    let post_dominators = flow.post_dominators();
    let after = |block: &usize| post_dominators.immediate_dominator(*block);
    let mut varying: HashSet<_> = seeds.iter().cloned().collect();
    for piece in pieces {
        let always = std::iter::successors(Some(piece.blocks[0]), after);
        let always: HashSet<_> = always.take_while(|&block| block != piece.then).collect();
        let (mut may_have_written, mut may_have_stopped) = (false, false);
        for &block in &piece.blocks {
            let repeats =
                flow.innermost_loop(block).is_some_and(|it| !it.blocks.contains(&piece.then));
            for instruction in &body.blocks[block].code {
                let is_certain = always.contains(&block) && !repeats && !may_have_stopped;
                let can_move = match instruction.opcode() {
                    "phi" => block == piece.blocks[0],
                    "br" | "switch" => continue,
                    _ if instruction.is_pure() => is_certain || instruction.is_harmless(),
                    _ if instruction.is_plain("load") => is_certain && !may_have_written,
                    opcode => {
                        may_have_written = true;
                        may_have_stopped |= opcode == "call";
                        false
                    }
                };
                varying.extend(instruction.result.iter().filter(|_| !can_move).cloned());
            }
            may_have_stopped |= flow.successors(block).any(|next| after(&next).is_none());
        }
    }
    body.spread(&mut varying);
    varying
}

fn remove_unused(body: &mut Body) {
    let is_removable = |it: &Instruction| it.is_pure() || it.is_phi() || it.is_plain("load");
    let definitions = body.definitions();
    let mut pending: Vec<_> = body.instructions().filter(|it| !is_removable(it)).collect();
    let mut used = HashSet::new();
    while let Some(instruction) = pending.pop() {
        let inputs = instruction.locals().filter(|local| used.insert(local.to_string()));
        pending.extend(inputs.filter_map(|input| definitions.get(input)));
    }
    body.retain(|instruction| !is_removable(instruction) || used.contains(instruction.name()));
}

/// Brings varying values from one piece to another.
struct Carrier<'a> {
    definitions: HashMap<&'a str, &'a Instruction>,
    varying: &'a HashSet<String>,
    items: &'a Items<'a>,
    /// What it costs to compute a value again, if that can be done.
    costs: HashMap<&'a str, usize>,
    /// The others' arrays, and their element types.
    arrays: BTreeMap<String, (String, String)>,
}

impl<'a> Carrier<'a> {
    fn new(
        body: &'a Body,
        pieces: &[Piece],
        varying: &'a HashSet<String>,
        items: &'a Items<'a>,
    ) -> Self {
        let mut costs: HashMap<_, _> = items.seeds.iter().map(|seed| (seed.as_str(), 0)).collect();
        let code =
            pieces.iter().flat_map(|piece| &piece.blocks).flat_map(|&it| &body.blocks[it].code);
        for instruction in code.filter(|it| it.is_harmless() && varying.contains(it.name())) {
            let inputs = instruction.locals().filter(|&local| varying.contains(local));
            let cost: Option<usize> = inputs.map(|input| costs.get(input)).sum();
            costs.extend(
                cost.filter(|&cost| cost < MOST_REPEATED)
                    .map(|cost| (instruction.name(), cost + 1)),
            );
        }
        Self { definitions: body.definitions(), varying, items, costs, arrays: BTreeMap::new() }
    }

    /// Computes the address of the running work-item's `value`. Also returns its type.
    fn slot(&mut self, value: &str, builder: &mut Builder) -> Option<(Instruction, String)> {
        if !self.arrays.contains_key(value) {
            let ty = self.definitions[value].result_type(builder.types)?.join(" ");
            self.arrays.insert(value.to_owned(), (builder.names.local("array"), ty));
        }
        let ((array, ty), slot) = (&self.arrays[value], builder.names.local("slot"));
        let index = self.items.index;
        Some((ir!("{slot} = getelementptr inbounds {ty}, ptr {array}, i64 {index}"), ty.clone()))
    }

    fn store(
        &mut self,
        target: &str,
        value: &str,
        builder: &mut Builder,
    ) -> Option<[Instruction; 2]> {
        let (slot, ty) = self.slot(target, builder)?;
        let store = ir!("store {ty} {value}, ptr {}", slot.name());
        Some([slot, store])
    }

    /// Makes `piece` start by getting the values that it uses but does not define.
    fn import_into(&mut self, piece: &mut Body, builder: &mut Builder) -> Option<()> {
        let (mut code, mut imported) = (Vec::new(), HashMap::new());
        let own = piece.definitions();
        for local in piece.instructions().flat_map(Instruction::locals) {
            if !own.contains_key(local) {
                self.import(local, &mut code, &mut imported, builder)?;
            }
        }
        piece.blocks[0].insert_after_phis(code);
        piece.substitute(&imported);
        Some(())
    }

    fn import(
        &mut self,
        value: &str,
        code: &mut Vec<Instruction>,
        imported: &mut HashMap<String, String>,
        builder: &mut Builder,
    ) -> Option<()> {
        let is_needed = self.varying.contains(value) && !imported.contains_key(value);
        let Some(&definition) = self.definitions.get(value).filter(|_| is_needed) else {
            return Some(());
        };
        let name = builder.names.local("copy");
        if self.costs.contains_key(value) {
            definition
                .locals()
                .try_for_each(|input| self.import(input, code, imported, builder))?;
            code.push(Instruction { result: Some(name.clone()), ..definition.clone() });
        } else {
            let (slot, ty) = self.slot(value, builder)?;
            let load = ir!("{name} = load {ty}, ptr {}", slot.name());
            code.extend([slot, load]);
        }
        imported.insert(value.to_owned(), name);
        Some(())
    }
}
