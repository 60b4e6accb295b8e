//! Rewrites each kernel for its schedule, and writes the function that the engine calls.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Result, ensure};

use super::choice::{Schedule, Survey, Surveyor};
use super::effects::{Effects, Reach};
use super::exports::{Exports, Kernel, MAX_SHARED_BYTES, readable};
use super::ir::lexer::tokens;
use super::ir::{Function, Module, Names, ir};
use super::place::{LANE, PLACE};
use super::retarget::{DYNAMIC_SHARED, host_symbol, is_shared};
use super::tools::LIGHTLY_OPTIMISED;
use super::{lockstep, loops, waves};

/// A kernel with more local variables than this does not run on its caller's stack.
const MOST_BORROWED_STACK: u64 = 64 << 10;
/// A fiber's stack beyond its variables: for recursion, spills, the C library and the scheduler.
const SPARE_STACK: u64 = 1 << 20;
/// What the engine aligns a dispatch's arguments to.
const ARGUMENTS_ALIGN: u64 = 16;

pub struct Entry {
    pub symbol: String,
    pub schedule: Schedule,
    pub shared_bytes: u64,
    pub private_bytes: u64,
}

/// Returns an entry for each kernel of `exports`. `flat` is the [flattened](super::flatten) module.
pub fn add_entries(
    module: &mut Module,
    flat: &Module,
    exports: &Exports,
    optimizes: bool,
) -> Result<Vec<Entry>> {
    let (mut effects, surveyor) = (Effects::of(module), Surveyor::new(flat, exports));
    let mut scheduler = Scheduler {
        module,
        flat,
        effects: &effects,
        optimizes,
        names: Names::default(),
        text: waves::masks(),
        outlined: waves::Outlined::default(),
    };
    let (mut entries, mut on_fibers, mut ordered) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for (index, kernel) in exports.kernels.iter().enumerate() {
        let survey = surveyor.survey(kernel);
        let has_hazard = survey.has_hazard;
        let entry = scheduler.add_entry(index, kernel, survey)?;
        if matches!(entry.schedule, Schedule::Fibers(_)) {
            let reach = effects.of_function(&host_symbol(&kernel.symbol)).symbols;
            let functions = reach
                .iter()
                .filter(|it| scheduler.module.functions.get(*it).is_some_and(Function::is_defined));
            on_fibers.extend(functions.clone().cloned());
            ordered.extend(functions.filter(|_| has_hazard).cloned());
        }
        entries.push(entry);
    }
    let Scheduler { mut names, text, outlined, .. } = scheduler;
    ordered.retain(|symbol| lockstep::accesses_memory(&module.functions[symbol].body));
    effects.keep_in_step(ordered.iter().cloned());
    for symbol in on_fibers.iter().filter(|symbol| effects.of_function(symbol).needs_lockstep()) {
        let body = &mut module.functions.get_mut(symbol).expect("it is a function").body;
        lockstep::number_sites(body, &effects, ordered.contains(symbol), &mut names);
    }
    module.add(&(text + &outlined.text))?;
    Ok(entries)
}

struct Scheduler<'a> {
    module: &'a mut Module,
    flat: &'a Module,
    effects: &'a Effects,
    optimizes: bool,
    names: Names,
    /// What is to be added to the module.
    text: String,
    outlined: waves::Outlined,
}

impl Scheduler<'_> {
    fn add_entry(&mut self, index: usize, kernel: &Kernel, survey: Survey) -> Result<Entry> {
        let symbol = host_symbol(&kernel.symbol);
        let reach = self.effects.of_function(&symbol);
        let (shared_bytes, private_bytes) =
            (shared_bytes(self.module, reach), private_bytes(self.module, reach));
        ensure!(
            shared_bytes <= MAX_SHARED_BYTES,
            "the kernel {} has {shared_bytes} bytes of shared memory, and the limit is \
             {MAX_SHARED_BYTES}",
            readable(&kernel.symbol)
        );
        let is_empty = is_empty(&self.module.functions[&symbol]);
        let (schedule, setting) = self.choose(index, kernel, survey, private_bytes)?;
        let function = self.module.functions.get_mut(&symbol).expect("a kernel is a function");
        unpack_arguments(function, kernel);
        let (runner, needs_guard) = match schedule {
            Schedule::Calls => ("@aql_run_items", reach.may_fail()),
            Schedule::Loops => ("@aql_run_groups", reach.may_fail()),
            Schedule::Waves(_) => {
                function.params.extend(waves::PARAMS.map(tokens));
                function.attributes.push(LIGHTLY_OPTIMISED.to_owned());
                ("@aql_run_waves", true)
            }
            Schedule::Fibers(_) => ("@aql_run_fibers", true),
        };
        let arguments = format!("ptr %batch, ptr {symbol}, i64 {setting}");
        let code = if is_empty {
            "ret ptr null".to_owned()
        } else if needs_guard {
            format!("%why = call ptr @aql_run_guarded({arguments}, ptr {runner})\n ret ptr %why")
        } else {
            format!("call void {runner}({arguments})\n ret ptr null")
        };
        let entry = format!("@aql.entry.{index}");
        writeln!(self.text, "define internal ptr {entry}(ptr %batch) nounwind {{\n{code}\n}}")?;
        Ok(Entry { symbol: entry, schedule, shared_bytes, private_bytes })
    }

    /// Rewrites the kernel for the first schedule that suits it. Also returns its runner's setting.
    fn choose(
        &mut self,
        index: usize,
        kernel: &Kernel,
        survey: Survey,
        private_bytes: u64,
    ) -> Result<(Schedule, String)> {
        let symbol = host_symbol(&kernel.symbol);
        let reach = self.effects.of_function(&symbol);
        let fibers = |reason: &str| {
            Ok((Schedule::Fibers(reason.to_owned()), (2 * private_bytes + SPARE_STACK).to_string()))
        };
        if private_bytes > MOST_BORROWED_STACK {
            return fibers(&format!(
                "it has more than {} KiB of local variables",
                MOST_BORROWED_STACK >> 10
            ));
        }
        let can_vectorise = self.optimizes && survey.vectorisable.is_ok();
        let reason = match survey.independence {
            Ok(_) if can_vectorise && reach.symbols.contains(LANE) => "it asks for its lane",
            Ok(idle) => {
                let setting = |low: u32| (u64::from(idle) << 32 | u64::from(low)).to_string();
                // A kernel that never asks where it is, is meant for one work-item.
                let gains =
                    self.optimizes && (reach.has_barrier() || reach.symbols.contains(PLACE));
                match gains
                    .then(|| loops::add_loops(self.module, &symbol, self.effects, &mut self.names))
                    .flatten()
                {
                    Some(joinable) => return Ok((Schedule::Loops, setting(joinable))),
                    None if reach.has_barrier() => {
                        "not all threads provably reach its barriers, or too much crosses them"
                    }
                    None => return Ok((Schedule::Calls, setting(reach.needs_place().into()))),
                }
            }
            Err(reason) => reason,
        };
        let lowered = match survey.vectorisable {
            Ok(lowered) if self.optimizes => lowered,
            Ok(_) => return fibers(&format!("{reason}, and it is not optimised")),
            Err(obstacle) => return fibers(&obstacle),
        };

        let compiled =
            waves::compile(lowered, self.flat, &kernel.by_reference(), &mut self.outlined);
        let mut written = Module::parse(&format!("define i32 @wave() {{\n{}}}", compiled.body))?;
        let source = &self.flat.functions[&symbol];
        let (params, debug) =
            (source.params.clone(), source.debug.clone().filter(|_| compiled.has_locations));
        let function = self.module.functions.get_mut(&symbol).expect("a kernel is a function");
        let body = written.functions.remove("@wave").expect("it was just written").body;
        *function = Function { result: tokens("i32"), params, debug, body, ..function.clone() };
        compiled
            .declarations
            .iter()
            .try_for_each(|declaration| writeln!(self.text, "{declaration}"))?;
        let needs = compiled.needs.map(|number| format!("i64 {number}"));
        writeln!(
            self.text,
            "@aql.needs.{index} = private constant [{} x i64] [{}]",
            needs.len(),
            needs.join(", ")
        )?;
        Ok((Schedule::Waves(reason), format!("ptrtoint (ptr @aql.needs.{index} to i64)")))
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
