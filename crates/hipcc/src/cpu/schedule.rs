//! Chooses how each kernel's work-items run, and writes the function that the engine calls.

use std::fmt::Write;

use anyhow::{Result, ensure};

use super::effects::{Effects, Reach};
use super::exports::{Exports, Kernel, MAX_SHARED_BYTES, readable};
use super::ir::lexer::tokens;
use super::ir::{Function, Module, Names, ir};
use super::place::PLACE;
use super::retarget::{DYNAMIC_SHARED, host_symbol, is_shared};
use super::{lockstep, loops};

/// A kernel with more local variables than this does not run on its caller's stack.
const MOST_BORROWED_STACK: u64 = 64 << 10;
/// A fiber's stack beyond its variables: for recursion, spills, the C library and the scheduler.
const SPARE_STACK: u64 = 1 << 20;
/// What the engine aligns a dispatch's arguments to.
const ARGUMENTS_ALIGN: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Schedule {
    /// The kernel is called for one work-item after another.
    Calls,
    /// It has loops over work-items of its own. See `aql_run_groups`.
    Loops {
        joinable: u32,
    },
    Fibers,
}

pub struct Entry {
    pub symbol: String,
    pub schedule: Schedule,
    pub shared_bytes: u64,
    pub private_bytes: u64,
}

/// Returns an entry for each kernel of `exports`.
pub fn add_entries(module: &mut Module, exports: &Exports, optimizes: bool) -> Result<Vec<Entry>> {
    let (effects, mut names) = (Effects::of(module), Names::default());
    for (symbol, function) in &mut module.functions {
        if function.is_defined() && effects.of_function(symbol).needs_lockstep() {
            lockstep::number_sites(&mut function.body, &effects, &mut names);
        }
    }
    let (mut entries, mut text) = (Vec::new(), String::new());
    for (index, kernel) in exports.kernels.iter().enumerate() {
        let symbol = host_symbol(&kernel.symbol);
        let reach = effects.of_function(&symbol);
        let (shared_bytes, private_bytes) =
            (shared_bytes(module, reach), private_bytes(module, reach));
        ensure!(
            shared_bytes <= MAX_SHARED_BYTES,
            "the kernel {} has {shared_bytes} bytes of shared memory, and the limit is \
             {MAX_SHARED_BYTES}",
            readable(&kernel.symbol)
        );

        let schedule = choose(module, &symbol, &effects, private_bytes, optimizes, &mut names);
        let function = module.functions.get_mut(&symbol).expect("a kernel is a function");
        let is_empty = is_empty(function);
        unpack_arguments(function, kernel);

        let (runner, setting) = match schedule {
            Schedule::Calls => ("@aql_run_items", reach.needs_place().into()),
            Schedule::Loops { joinable } => ("@aql_run_groups", joinable.into()),
            Schedule::Fibers => ("@aql_run_fibers", 2 * private_bytes + SPARE_STACK),
        };
        let arguments = format!("ptr %batch, ptr {symbol}, i64 {setting}");
        let code = if is_empty {
            "ret ptr null".to_owned()
        } else if schedule == Schedule::Fibers || reach.may_fail() {
            format!("%why = call ptr @aql_run_guarded({arguments}, ptr {runner})\n ret ptr %why")
        } else {
            format!("call void {runner}({arguments})\n ret ptr null")
        };
        let entry = format!("@aql.entry.{index}");
        writeln!(text, "define internal ptr {entry}(ptr %batch) nounwind {{\n{code}\n}}")?;
        entries.push(Entry { symbol: entry, schedule, shared_bytes, private_bytes });
    }
    module.add(&text)?;
    Ok(entries)
}

/// Gives the kernel its loops, if that is the choice.
fn choose(
    module: &mut Module,
    symbol: &str,
    effects: &Effects,
    private_bytes: u64,
    optimizes: bool,
    names: &mut Names,
) -> Schedule {
    let reach = effects.of_function(symbol);
    if reach.needs_lockstep() || private_bytes > MOST_BORROWED_STACK {
        return Schedule::Fibers;
    }
    // A kernel that never asks where it is, is meant for one work-item.
    let gains_from_loops = optimizes && (reach.has_barrier() || reach.symbols.contains(PLACE));
    match gains_from_loops.then(|| loops::add_loops(module, symbol, effects, names)).flatten() {
        Some(joinable) => Schedule::Loops { joinable },
        None if reach.has_barrier() => Schedule::Fibers,
        None => Schedule::Calls,
    }
}

/// Whether there is nothing for any work-item to do.
fn is_empty(function: &Function) -> bool {
    // With debugging information, someone may want to stop in it.
    function.debug.is_none() && function.body.instructions().all(|it| it.opcode() == "ret")
}

/// Gives `function` the type `Body` of `runtime/runtime.h`.
fn unpack_arguments(function: &mut Function, kernel: &Kernel) {
    let mut code = Vec::new();
    for (tokens, param) in function.params.iter().zip(&kernel.params) {
        let name = tokens.last().expect("a parameter has a name");
        let (size, align) = (param.layout.size, param.layout.align);
        let address = format!("%aql.argument.{}", code.len());
        code.push(ir!("{address} = getelementptr i8, ptr %aql.arguments, i64 {}", param.offset));
        match &param.by_value {
            Some(ty) => code.push(ir!("{name} = load {ty}, ptr {address}, align 1")),
            None if align <= ARGUMENTS_ALIGN => {
                code.push(ir!("{name} = bitcast ptr {address} to ptr"))
            }
            None => code.extend([
                ir!("{name} = alloca [{size} x i8], align {align}"),
                ir!("call void @aql_copy(ptr {name}, ptr {address}, i64 {size})"),
            ]),
        }
    }
    function.body.blocks[0].insert_after_phis(code);
    // LLVM may then read a struct in place, instead of from each work-item's copy.
    function.params = ["%aql.place", "%aql.arguments"]
        .map(|it| tokens(&format!("ptr noalias readonly {it}")))
        .into();
    // Each copy would be optimised anew.
    function.attributes.retain(|attribute| !attribute.contains("inline"));
    function.attributes.push("noinline".to_owned());
}

fn shared_bytes(module: &Module, reach: Reach) -> u64 {
    // The support code's variables do not count against the user's limit.
    let own = reach.symbols.iter().filter(|it| *it != DYNAMIC_SHARED && !it.starts_with("@__ockl"));
    let shared = own.filter_map(|symbol| module.globals.get(symbol)).filter(|it| is_shared(it));
    shared.filter_map(|global| module.types.layout(&global.ty)).map(|layout| layout.size).sum()
}

/// The local variables of all its functions together, each counted once.
fn private_bytes(module: &Module, reach: Reach) -> u64 {
    let functions = reach.symbols.iter().filter_map(|symbol| module.functions.get(symbol));
    let code = functions.flat_map(|function| function.body.instructions());
    let variables = code.filter(|instruction| instruction.opcode() == "alloca");
    variables.filter_map(|it| module.types.layout(it.operand_type())).map(|it| it.size).sum()
}
