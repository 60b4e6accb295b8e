//! Chooses how each kernel's work-items run, and writes the function that the engine calls.

use std::fmt::Write;

use anyhow::{Result, ensure};

use super::effects::{Effects, Reach};
use super::exports::{Exports, Kernel, MAX_SHARED_BYTES, readable};
use super::ir::lexer::tokens;
use super::ir::{Module, Names};
use super::retarget::{DYNAMIC_SHARED, host_symbol, is_shared};
use super::{lockstep, loops};

/// A kernel with more local variables than this does not run on its caller's stack.
const MOST_BORROWED_STACK: u64 = 64 << 10;
/// A fiber's stack beyond its variables: for recursion, spills, the C library and the scheduler.
const SPARE_STACK: u64 = 1 << 20;
/// What the engine aligns a dispatch's arguments to.
const ARGUMENTS_ALIGN: u64 = 16;

/// The descriptor records it, by these numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Schedule {
    /// The kernel is called for one work-item after another.
    Calls = 0,
    /// It has loops over work-items of its own.
    Loops = 1,
    Fibers = 2,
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

        let needs_fibers = reach.needs_lockstep() || private_bytes > MOST_BORROWED_STACK;
        let looped = (optimizes && !needs_fibers)
            .then(|| loops::add_loops(module, &symbol, &effects, &mut names))
            .flatten();
        let (schedule, runner, more) = match looped {
            Some(joinable) => (Schedule::Loops, "groups", format!(", i32 {joinable}")),
            None if needs_fibers || reach.has_barrier() => {
                (Schedule::Fibers, "fibers", format!(", i64 {}", 2 * private_bytes + SPARE_STACK))
            }
            None => (Schedule::Calls, "items", String::new()),
        };

        let function = module.functions.get_mut(&symbol).expect("a kernel is a function");
        function.attributes.retain(|it| it != "noinline" && it != "alwaysinline");
        // A debugger sees only functions with debugging information, which the entry is not.
        let is_debugged = function.debug.is_some();
        function.attributes.extend(tokens(if is_debugged { "noinline" } else { "alwaysinline" }));

        let name = format!("aql.{index}.{}", super::ir::lexer::bare(&kernel.symbol));
        let (body, run, entry) =
            (format!("@\"{name}.body\""), format!("@\"{name}.run\""), format!("@\"{name}\""));
        text += &unpacker(&body, kernel, schedule == Schedule::Loops);
        let finish = if schedule == Schedule::Fibers || reach.may_fail() {
            format!("%why = call ptr @aql_run_guarded(ptr %batch, ptr {run})\n ret ptr %why")
        } else {
            format!("call void {run}(ptr %batch)\n ret ptr null")
        };
        writeln!(
            text,
            "define internal void {run}(ptr noalias %batch) {{
               call void @aql_run_{runner}(ptr %batch, ptr {body}{more})
               ret void
             }}
             define internal ptr {entry}(ptr %batch) {{
               {finish}
             }}"
        )?;
        entries.push(Entry { symbol: entry, schedule, shared_bytes, private_bytes });
    }
    module.add(&text)?;
    Ok(entries)
}

/// Defines `symbol` as the `Body` of `runtime/runtime.h` that calls `kernel`.
fn unpacker(symbol: &str, kernel: &Kernel, takes_place: bool) -> String {
    let (mut code, mut arguments) = (String::new(), Vec::new());
    for (at, param) in kernel.params.iter().enumerate() {
        let (size, align) = (param.layout.size, param.layout.align);
        code += &format!("%p{at} = getelementptr i8, ptr %arguments, i64 {}\n", param.offset);
        let (ty, value) = match &param.by_value {
            Some(ty) => (ty.as_str(), format!("load {ty}, ptr %p{at}, align 1")),
            None if align <= ARGUMENTS_ALIGN => ("ptr", format!("bitcast ptr %p{at} to ptr")),
            None => {
                let copy = format!("%c{at} = load [{size} x i8], ptr %p{at}, align 1");
                let paste = format!("store [{size} x i8] %c{at}, ptr %a{at}");
                ("ptr", format!("alloca [{size} x i8], align {align}\n{copy}\n{paste}"))
            }
        };
        code += &format!("%a{at} = {value}\n");
        arguments.push(format!("{ty} %a{at}"));
    }
    arguments.extend(takes_place.then(|| "ptr %place".to_owned()));
    format!(
        "define internal void {symbol}(ptr %place, ptr noalias readonly %arguments) {{
           {code}call void {}({})
           ret void
         }}\n",
        host_symbol(&kernel.symbol),
        arguments.join(", ")
    )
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
