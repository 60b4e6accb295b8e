//! Gives a kernel loops over its work-items, in a form that LLVM can vectorise.
//!
//! The kernel is cut at its barriers into pieces ([`fission`]), and each piece goes into loops
//! over z, y and x. A row along x is run in [`runs`], within which its guards do not change. A
//! loop of the kernel that a whole run passes equally often goes outside the run
//! ([`interchange`]). All this only chooses an order for work-items between barriers.

mod fission;
mod interchange;
mod joining;
mod pieces;
mod runs;

use std::collections::{BTreeSet, HashMap, HashSet};

use self::fission::{Fission, Items};
use super::effects::{BARRIER, Effects};
use super::exports::MAX_ITEMS;
use super::ir::lexer::{Tokens, tokens};
use super::ir::types::{Types, alignment};
use super::ir::{Block, Body, Instruction, Module, Names, ir};
use super::place::{self, EXTENT, ITEM, PLACE, ROW};
use super::retarget::is_shared;

/// The stack that a workgroup's arrays of values may take, whichever thread runs it.
const MOST_ARRAY_BYTES: u64 = 256 << 10;
/// Some of the analyses are quadratic in a kernel's blocks.
const MOST_BLOCKS: usize = 4000;
/// This hint also keeps a vector loop to one vector a pass, which a row of 16 can fill.
const NOT_UNROLLED: &str = r#", !{!"llvm.loop.unroll.disable"}"#;
/// A work-item's number within its workgroup.
const INDEX: &str = "%aql.index";

/// Makes the kernel `symbol` run a whole workgroup, whose `Place` it expects in `%aql.place`.
/// Returns `aql_run_groups`'s argument `joinable`. Unless all work-items provably reach the same
/// barriers, it returns nothing and leaves the kernel as it was.
pub fn add_loops(
    module: &mut Module,
    symbol: &str,
    effects: &Effects,
    names: &mut Names,
) -> Option<u32> {
    let mut body = module.functions[symbol].body.clone();
    let hides_barrier = |it: &Instruction| effects.of_call(it).has_barrier() && !it.calls(BARRIER);
    if body.blocks.len() > MOST_BLOCKS || body.instructions().any(hides_barrier) {
        return None;
    }
    body.retain(|instruction| !is_superfluous(instruction));
    name_places(&mut body, effects);
    let cuts = cut_at_barriers(&mut body, names);
    let mut globals =
        effects.of_function(symbol).symbols.iter().filter_map(|it| module.globals.get(it));
    let is_joinable = cuts.is_empty() && !globals.any(is_shared);
    let joinable = if is_joinable { joining::joinable_size(&body) } else { 0 };

    let mut builder = Builder {
        types: &module.types,
        names,
        variables: Vec::new(),
        array_bytes: 0,
        shares_variables: false,
        has_long_rows: joinable != 0,
        first_node: module.unused_node(),
        nodes: Vec::new(),
    };
    builder.take_variables(&mut body, !cuts.is_empty())?;
    let seeds = [place::name(ITEM), place::name(ITEM + 1), place::name(ITEM + 2), INDEX.to_owned()];
    let mut fission =
        Fission::of(&body, &cuts, &Items { seeds: &seeds, index: INDEX }, &mut builder)?;
    builder.reserve(std::mem::take(&mut fission.arrays), fission.array_bytes)?;
    // Shared memory may change its type at a barrier, which alias analysis would not expect.
    let barrier = [ir!(r#"call void asm sideeffect "", "~{{memory}}"()"#)];
    let mut body = fission.assemble(&barrier, |piece| builder.for_each_item(piece));

    let Builder { variables, nodes, .. } = builder;
    let start = variables
        .into_iter()
        .chain(load_places(&body))
        .chain([ir!("br label {}", body.blocks[0].label)]);
    body.blocks.insert(0, Block::new("%aql.start", start));
    module.metadata.extend(nodes);
    module.functions.get_mut(symbol)?.body = body;
    Some(joinable)
}

/// Hints that would not hold for many work-items at once, and fences within one thread.
fn is_superfluous(instruction: &Instruction) -> bool {
    instruction.is_debug_record()
        || ["lifetime.", "assume"].iter().any(|hint| instruction.calls_intrinsic(hint))
        || (instruction.opcode() == "fence" && instruction.has("syncscope"))
}

/// Replaces questions about the place by names.
fn name_places(body: &mut Body, effects: &Effects) {
    let mut names = HashMap::new();
    let [x, y, z] = [0, 1, 2].map(|axis| place::name(ITEM + axis));
    for block in &mut body.blocks {
        for instruction in std::mem::take(&mut block.code) {
            let index = instruction.calls(PLACE).then(|| instruction.arguments()[0].last());
            if let Some(index) = index.flatten().and_then(|index| index.parse().ok()) {
                names.insert(instruction.name().to_owned(), place::name(index));
                continue;
            }
            if effects.of_call(&instruction).needs_place() {
                block.code.push(ir!(
                    "call void @aql_enter_item(ptr %aql.place, i32 {x}, i32 {y}, i32 {z})"
                ));
            }
            block.code.push(instruction);
        }
    }
    body.substitute(&names);
}

/// Defines the names of the place that `body` uses and its loops do not define.
fn load_places(body: &Body) -> Vec<Instruction> {
    let used: HashSet<_> = body.instructions().flat_map(Instruction::locals).collect();
    let load = |index| {
        let name = place::name(index);
        let address = ir!("{name}.p = getelementptr i32, ptr %aql.place, i64 {index}");
        [address, ir!("{name} = load i32, ptr {name}.p")]
    };
    (ITEM + 3..=ROW).filter(|&index| used.contains(&*place::name(index))).flat_map(load).collect()
}

/// Removes the barriers, and returns the blocks that now start where they were.
fn cut_at_barriers(body: &mut Body, names: &mut Names) -> BTreeSet<usize> {
    let (mut cuts, mut block) = (BTreeSet::new(), 0);
    while let Some(Block { code, .. }) = body.blocks.get_mut(block) {
        if let Some(at) = code.iter().position(|instruction| instruction.calls(BARRIER)) {
            code.remove(at);
            cuts.insert(body.blocks.len());
            body.split_block(block, at, names);
        }
        block += 1;
    }
    cuts
}

/// What the loops of one kernel have in common.
struct Builder<'a> {
    types: &'a Types,
    names: &'a mut Names,
    /// The `alloca`s that the function will start with.
    variables: Vec<Instruction>,
    array_bytes: u64,
    /// Work-items use the same local variables, so each must finish before the next starts.
    shares_variables: bool,
    has_long_rows: bool,
    first_node: usize,
    nodes: Vec<Tokens>,
}

impl Builder<'_> {
    /// Takes the local variables that live in memory out of `body`.
    fn take_variables(&mut self, body: &mut Body, needs_one_each: bool) -> Option<()> {
        for (at, block) in body.blocks.iter_mut().enumerate() {
            for variable in block.code.iter_mut().filter(|it| it.opcode() == "alloca") {
                let has_count = variable.operands().get(1).is_some_and(|it| it[0] != "align");
                (at == 0 && !has_count).then_some(())?;
                if !needs_one_each {
                    self.variables.push(variable.clone());
                    self.shares_variables = true;
                    continue;
                }
                let align = alignment(&variable.tokens)?;
                let size = self.types.layout(variable.operand_type())?.size.next_multiple_of(align);
                let (all, bytes) = (self.names.local("variables"), size * MAX_ITEMS);
                self.reserve(vec![ir!("{all} = alloca [{bytes} x i8], align {align}")], bytes)?;
                let name = variable.name();
                *variable = ir!("{name} = getelementptr [{size} x i8], ptr {all}, i64 {INDEX}");
            }
        }
        body.retain(|instruction| instruction.opcode() != "alloca");
        Some(())
    }

    fn reserve(&mut self, arrays: Vec<Instruction>, bytes: u64) -> Option<()> {
        self.array_bytes = Some(self.array_bytes + bytes).filter(|&all| all <= MOST_ARRAY_BYTES)?;
        self.variables.extend(arrays);
        Some(())
    }

    /// A new metadata node, in whose `contents` the word `self` stands for itself.
    fn node(&mut self, contents: &str) -> String {
        let name = format!("!{}", self.first_node + self.nodes.len());
        self.nodes
            .push(tokens(&format!("{name} = distinct !{{{}}}", contents.replace("self", &name))));
        name
    }

    /// The attachment of a loop that ends.
    fn loop_hints(&mut self, more: &str) -> String {
        format!(
            "!llvm.loop {}",
            self.node(&format!(r#"self, !{{!"llvm.loop.mustprogress"}}{more}"#))
        )
    }

    /// Runs `inner` with `counter` from 0 up to `end`, which is not 0.
    fn count(&mut self, counter: &str, ty: &str, end: &str, hints: &str, mut inner: Body) -> Body {
        let [before, head, latch, after] =
            ["before", "head", "latch", "after"].map(|it| format!("{counter}.{it}"));
        inner.continue_at(&latch);
        let phi = ir!("{counter} = phi {ty} [0, {before}], [{counter}.next, {latch}]");
        let step = [
            ir!("{counter}.next = add nuw nsw {ty} {counter}, 1"),
            ir!("{counter}.more = icmp ult {ty} {counter}.next, {end}"),
            ir!("br i1 {counter}.more, label {head}, label {after}, {}", self.loop_hints(hints)),
        ];
        let mut blocks = vec![
            Block::new(&before, [ir!("br label {head}")]),
            Block::new(&head, [phi, ir!("br label {}", inner.blocks[0].label)]),
        ];
        blocks.append(&mut inner.blocks);
        blocks.extend([Block::new(&latch, step), Block::new(&after, [ir!("ret void")])]);
        Body { blocks }
    }

    fn for_each_item(&mut self, mut piece: Body) -> Body {
        let [x, y, z, index] = ["x", "y", "z", "index"].map(|hint| self.names.local(hint));
        let seeds =
            [0, 1, 2].map(|axis| place::name(ITEM + axis)).into_iter().chain([INDEX.into()]);
        piece.substitute(&seeds.zip([&x, &y, &z, &index].map(String::clone)).collect());
        let [width, height, depth] = [ROW, EXTENT + 1, EXTENT + 2].map(place::name);
        let row = self.names.local("row");
        if piece.instructions().flat_map(Instruction::locals).any(|local| local == index) {
            piece.blocks[0].insert_after_phis([
                ir!("{row}.start = mul i32 {row}, {width}"),
                ir!("{row}.start.64 = zext i32 {row}.start to i64"),
                ir!("{x}.64 = zext i32 {x} to i64"),
                ir!("{index} = add i64 {row}.start.64, {x}.64"),
            ]);
        }
        let runs = runs::for_each_run(piece, &x, &width, self);
        // One loop for both y and z, since each level of loops adds much to the time to compile.
        let mut rows = self.count(&row, "i32", &format!("{row}.count"), NOT_UNROLLED, runs);
        let [before, head, .., latch, _] = &mut rows.blocks[..] else {
            unreachable!("see `count`")
        };
        before.insert_after_phis([ir!("{row}.count = mul i32 {height}, {depth}")]);
        head.insert_after_phis([&y, &z].map(|axis| {
            ir!("{axis} = phi i32 [0, {}], [{axis}.next, {}]", before.label, latch.label)
        }));
        latch.insert_after_phis([
            ir!("{y}.more = add i32 {y}, 1"),
            ir!("{y}.wraps = icmp eq i32 {y}.more, {height}"),
            ir!("{y}.next = select i1 {y}.wraps, i32 0, i32 {y}.more"),
            ir!("{z}.carry = zext i1 {y}.wraps to i32"),
            ir!("{z}.next = add i32 {z}, {z}.carry"),
        ]);
        rows
    }

    /// Runs `piece` for `count` neighbouring work-items, which `step` numbers from 0.
    fn for_each_step(&mut self, mut piece: Body, step: &str, count: &str) -> Body {
        let counter = self.names.local("step");
        piece.substitute(&[(step.to_owned(), counter.clone())].into());
        let only_by_vectors = r#", !{!"llvm.loop.unroll.runtime.disable"}"#;
        let mut hints = if self.has_long_rows { only_by_vectors } else { NOT_UNROLLED }.to_owned();
        if !self.shares_variables {
            // Between barriers, work-items that touch the same memory have no order, unless they
            // use atomics or calls. Those stay unmarked, which keeps the loop serial.
            let group = self.node("");
            hints += &format!(r#", !{{!"llvm.loop.parallel_accesses", {group}}}"#);
            for access in
                piece.instructions_mut().filter(|it| it.is_plain("load") || it.is_plain("store"))
            {
                access.metadata.retain(|attachment| attachment[0] != "!llvm.access.group");
                access.metadata.push(tokens(&format!("!llvm.access.group {group}")));
            }
        }
        let mut steps = self.count(&counter, "i64", count, &hints, piece);
        // If nothing lay between this loop's end and that of one around it, LLVM could give the outer
        // one these hints, and then run its passes at once. An unmarked effect rules that out.
        let effect = ir!(r#"call void asm sideeffect "", ""() memory(inaccessiblemem: readwrite)"#);
        steps.blocks.last_mut().expect("see `count`").insert_after_phis([effect]);
        steps
    }
}
