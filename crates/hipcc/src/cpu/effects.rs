//! What running a function may involve, with all that it calls.

use std::collections::{BTreeSet, HashMap};

use super::ir::{Instruction, Module};
use super::place::{LANE, PLACE};
use super::{lockstep, spins};

pub const BARRIER: &str = "@aql_barrier";
pub const SHUFFLE: &str = "@aql_shuffle";
pub const BALLOT: &str = "@aql_ballot";
pub const WAVE_BARRIER: &str = "@aql_wave_barrier";
const EXCHANGES: [&str; 3] = [SHUFFLE, BALLOT, WAVE_BARRIER];
pub const CLOCK: &str = "@aql_clock";
const FAILURES: [&str; 3] = ["@aql_fail", "@aql_trap", "@aql_fail_assertion"];
pub const ABOUT_DISPATCH: [&str; 3] = ["@aql_packet", "@aql_arguments", "@aql_hidden_arguments"];

/// The call graph of a module after inlining.
pub struct Effects {
    /// Each function's symbols: itself, and whatever it may call or mention.
    reach: HashMap<String, BTreeSet<String>>,
    /// What an indirect call may reach.
    indirect: BTreeSet<String>,
    /// Functions that themselves read what another work-item may be about to change.
    polling: BTreeSet<String>,
    /// Functions that may themselves take a lock.
    swapping: BTreeSet<String>,
    /// Functions in which lanes of a wave themselves wait for each other.
    waiting: BTreeSet<String>,
}

fn is_indirect(instruction: &Instruction) -> bool {
    instruction.callee().is_some_and(|callee| !callee.starts_with(['@', '"']))
}

/// Whether the lanes of a wave do it together.
pub fn is_exchange(instruction: &Instruction) -> bool {
    instruction.callee().is_some_and(|callee| EXCHANGES.contains(&callee))
}

impl Effects {
    pub fn of(module: &Module) -> Self {
        let code = module.functions.values().flat_map(|function| function.body.instructions());
        let operands = code.flat_map(|it| it.tokens.iter().filter(|token| !it.calls(token)));
        let values = module.globals.values().flat_map(|global| &global.value);
        let taken = operands.chain(values).filter(|token| module.functions.contains_key(*token));
        let owned = |symbols: BTreeSet<&str>| symbols.into_iter().map(String::from).collect();
        let indirect: BTreeSet<String> = owned(module.reachable(taken.map(String::as_str)));

        let those = |test: &dyn Fn(&Instruction) -> bool| -> BTreeSet<String> {
            let found = module.functions.iter().filter(|(_, it)| it.body.instructions().any(test));
            found.map(|(symbol, _)| symbol.clone()).collect()
        };
        let calling_indirectly = those(&is_indirect);
        let reach = module.functions.keys().chain(module.globals.keys()).map(|symbol| {
            let mut reach: BTreeSet<String> = owned(module.reachable([symbol.as_str()]));
            if !reach.is_disjoint(&calling_indirectly) {
                reach.extend(indirect.iter().cloned());
            }
            (symbol.clone(), reach)
        });
        let mut effects = Self {
            reach: reach.collect(),
            indirect,
            polling: those(&spins::is_poll),
            swapping: those(&spins::is_swap),
            waiting: EXCHANGES.map(String::from).into(),
        };
        let waiting = module.functions.iter().filter(|(_, it)| lockstep::waits(&it.body, &effects));
        let waiting: Vec<_> = waiting.map(|(symbol, _)| symbol.clone()).collect();
        effects.waiting.extend(waiting);
        effects
    }

    /// Notes that the lanes of a wave will wait for each other in these functions.
    pub fn keep_in_step(&mut self, functions: impl IntoIterator<Item = String>) {
        self.waiting.extend(functions);
    }

    /// Whether an indirect call may reach `symbol`.
    pub fn is_address_taken(&self, symbol: &str) -> bool {
        self.indirect.contains(symbol)
    }

    pub fn of_function(&self, symbol: &str) -> Reach<'_> {
        Reach { effects: self, symbols: &self.reach[symbol] }
    }

    /// Nothing, unless it is a call to a function.
    pub fn of_call(&self, instruction: &Instruction) -> Reach<'_> {
        static NOTHING: BTreeSet<String> = BTreeSet::new();
        let direct = instruction.callee().and_then(|callee| self.reach.get(callee));
        let symbols =
            if is_indirect(instruction) { &self.indirect } else { direct.unwrap_or(&NOTHING) };
        Reach { effects: self, symbols }
    }
}

#[derive(Clone, Copy)]
pub struct Reach<'a> {
    effects: &'a Effects,
    pub symbols: &'a BTreeSet<String>,
}

impl Reach<'_> {
    fn has_any(self, symbols: &[&str]) -> bool {
        symbols.iter().any(|&symbol| self.symbols.contains(symbol))
    }

    pub fn has_barrier(self) -> bool {
        self.has_any(&[BARRIER])
    }

    pub fn may_fail(self) -> bool {
        self.has_any(&FAILURES)
    }

    /// A failure's message says where it happened.
    pub fn needs_place(self) -> bool {
        self.has_any(&[PLACE, LANE]) || self.has_any(&ABOUT_DISPATCH) || self.may_fail()
    }

    pub fn polls(self) -> bool {
        !self.symbols.is_disjoint(&self.effects.polling)
    }

    pub fn swaps(self) -> bool {
        !self.symbols.is_disjoint(&self.effects.swapping)
    }

    pub fn needs_lockstep(self) -> bool {
        !self.symbols.is_disjoint(&self.effects.waiting)
    }
}
