//! Rewrites each kernel for its schedule.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Result, ensure};

use super::analysis::disjoint::Axes;
use super::choice::{MAY_SHARE, Schedule, Survey, Surveyor};
use super::effects::{Effects, Reach};
use super::entry::{self, Run};
use super::exports::{Exports, Kernel, MAX_SHARED_BYTES, readable};
use super::ir::lexer::tokens;
use super::ir::{Body, Function, Module, Names};
use super::place::{LANE, PLACE};
use super::retarget::{DYNAMIC_SHARED, host_symbol, is_shared};
use super::tools::LIGHTLY_OPTIMISED;
use super::{lockstep, loops, typed, waves};

/// A kernel with more local variables than this does not run on its caller's stack.
const MOST_BORROWED_STACK: u64 = 64 << 10;
/// A fiber's stack beyond its variables: for recursion, spills, the C library and the scheduler.
const SPARE_STACK: u64 = 1 << 20;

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
        let (schedule, run, fallback) = self.choose(index, kernel, &survey, private_bytes)?;
        let (entry, conditions) =
            (format!("@aql.entry.{index}"), survey.independence.map(|it| it.conditions));
        let fallback = fallback.as_ref().zip(conditions.as_ref().ok());
        self.text += &entry::define(&entry, kernel, Some(&run).filter(|_| !is_empty), fallback);
        Ok(Entry { symbol: entry, schedule, shared_bytes, private_bytes })
    }

    /// Rewrites the kernel for the first schedule that suits it. If that has conditions, there is
    /// also a run for the launches that do not meet them.
    fn choose(
        &mut self,
        index: usize,
        kernel: &Kernel,
        survey: &Survey,
        private_bytes: u64,
    ) -> Result<(Schedule, Run, Option<Run>)> {
        let symbol = host_symbol(&kernel.symbol);
        let reach = self.effects.of_function(&symbol);
        let lowered = survey.vectorisable.as_ref().ok().filter(|_| self.optimizes);
        let reason = match &survey.independence {
            _ if private_bytes > MOST_BORROWED_STACK => {
                let reason = format!(
                    "it has more than {} KiB of local variables",
                    MOST_BORROWED_STACK >> 10
                );
                return Ok((Schedule::Fibers(reason), self.on_fibers(kernel, private_bytes), None));
            }
            Ok(_) if lowered.is_some() && reach.symbols.contains(LANE) => "it asks for its lane",
            Ok(independence) if lowered.is_none() && !independence.conditions.is_empty() => {
                MAY_SHARE
            }
            Ok(independence) => match self.in_any_order(kernel, independence.idle) {
                Some((schedule, run)) => {
                    let lowered = lowered.filter(|_| !independence.conditions.is_empty());
                    let fallback = lowered.map(|it| {
                        self.as_waves(index, kernel, format!("@aql.fallback.{index}"), it)
                    });
                    return Ok((schedule, run, fallback.transpose()?));
                }
                None => "not all threads provably reach its barriers, or too much crosses them",
            },
            Err(reason) => reason,
        };
        let reason = match (lowered, &survey.vectorisable) {
            (Some(lowered), _) => {
                return Ok((
                    Schedule::Waves(reason),
                    self.as_waves(index, kernel, symbol, lowered)?,
                    None,
                ));
            }
            (None, Ok(_)) => format!("{reason}, and it is not optimised"),
            (None, Err(obstacle)) => obstacle.clone(),
        };
        Ok((Schedule::Fibers(reason), self.on_fibers(kernel, private_bytes), None))
    }

    fn unpack_arguments(&mut self, kernel: &Kernel) -> String {
        let symbol = host_symbol(&kernel.symbol);
        entry::unpack_arguments(
            self.module.functions.get_mut(&symbol).expect("a kernel is a function"),
            kernel,
        );
        symbol
    }

    /// Gives the kernel loops, or leaves it to be called. Fails if its barriers allow neither.
    fn in_any_order(&mut self, kernel: &Kernel, idle: Axes) -> Option<(Schedule, Run)> {
        let symbol = host_symbol(&kernel.symbol);
        let reach = self.effects.of_function(&symbol);
        // A kernel that never asks where it is, is meant for one work-item.
        let gains = self.optimizes && (reach.has_barrier() || reach.symbols.contains(PLACE));
        let joinable =
            gains.then(|| loops::add_loops(self.module, &symbol, self.effects, &mut self.names));
        let (schedule, runner, low) = match joinable.flatten() {
            Some(joinable) => (Schedule::Loops, "@aql_run_groups", joinable),
            None if reach.has_barrier() => return None,
            None => (Schedule::Calls, "@aql_run_items", reach.needs_place().into()),
        };
        let setting = (u64::from(idle) << 32 | u64::from(low)).to_string();
        Some((
            schedule,
            Run {
                symbol: self.unpack_arguments(kernel),
                runner,
                setting,
                is_guarded: reach.may_fail(),
            },
        ))
    }

    fn on_fibers(&mut self, kernel: &Kernel, private_bytes: u64) -> Run {
        let setting = (2 * private_bytes + SPARE_STACK).to_string();
        Run {
            symbol: self.unpack_arguments(kernel),
            runner: "@aql_run_fibers",
            setting,
            is_guarded: true,
        }
    }

    /// Defines `symbol` as the kernel's vector code.
    fn as_waves(
        &mut self,
        index: usize,
        kernel: &Kernel,
        symbol: String,
        lowered: &typed::Function,
    ) -> Result<Run> {
        let compiled =
            waves::compile(lowered.clone(), self.flat, &kernel.by_reference(), &mut self.outlined);
        let source = &self.flat.functions[&host_symbol(&kernel.symbol)];
        let mut function = Function {
            qualifiers: tokens("hidden"),
            result: tokens("i32"),
            params: source.params.clone(),
            attributes: tokens("nounwind"),
            debug: source.debug.clone().filter(|_| compiled.has_locations),
            body: Body::finished(&compiled.body),
        };
        entry::unpack_arguments(&mut function, kernel);
        function.params.extend(waves::PARAMS.map(tokens));
        function.attributes.push(LIGHTLY_OPTIMISED.to_owned());
        self.module.functions.insert(symbol.clone(), function);

        compiled
            .declarations
            .iter()
            .try_for_each(|declaration| writeln!(self.text, "{declaration}"))?;
        let (name, needs) =
            (format!("@aql.needs.{index}"), compiled.needs.map(|number| format!("i64 {number}")));
        writeln!(
            self.text,
            "{name} = private constant [{} x i64] [{}]",
            needs.len(),
            needs.join(", ")
        )?;
        Ok(Run {
            symbol,
            runner: "@aql_run_waves",
            setting: format!("ptrtoint (ptr {name} to i64)"),
            is_guarded: true,
        })
    }
}

/// Whether there is nothing for any work-item to do.
fn is_empty(function: &Function) -> bool {
    // With debugging information, someone may want to stop in it.
    function.debug.is_none() && function.body.instructions().all(|it| it.opcode() == "ret")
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
