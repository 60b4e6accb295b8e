//! Finds out which schedules suit a kernel.

use std::collections::HashSet;
use std::fmt;

use super::analysis::accesses::Callees;
use super::analysis::hazards::{Hazard, Independence, Surroundings, independence};
use super::effects::{BARRIER, Effects, is_exchange};
use super::exports::{Exports, Kernel, readable};
use super::ir::{Instruction, Module};
use super::retarget::{host_symbol, is_shared, source_symbol};
use super::spins::Spins;
use super::typed::{self, Function};

pub const MAY_SHARE: &str = "its lanes may load what others store";

#[derive(Clone, PartialEq, Eq)]
pub enum Schedule {
    /// The kernel is called for one work-item after another.
    Calls,
    /// It has loops over work-items of its own.
    Loops,
    /// It is vector code for one wave. This is why it cannot have loops.
    Waves(&'static str),
    /// This is why it cannot be vectorised.
    Fibers(String),
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calls => f.write_str("calls"),
            Self::Loops => f.write_str("loops"),
            Self::Waves(reason) => write!(f, "waves, since {reason}"),
            Self::Fibers(reason) => write!(f, "fibers, since {reason}"),
        }
    }
}

/// What a kernel needs, and what it allows.
pub struct Survey {
    /// The terms on which its work-items may run in any order between barriers, or why they may not.
    pub independence: Result<Independence, &'static str>,
    /// Its lanes may see the order of each other's plain loads and stores.
    pub has_hazard: bool,
    /// What the vectoriser takes, or why it cannot.
    pub vectorisable: Result<Function, String>,
}

/// Looks at the kernels of a [flattened](super::flatten) module.
pub struct Surveyor<'a> {
    flat: &'a Module,
    effects: Effects,
    callees: Callees,
}

impl<'a> Surveyor<'a> {
    pub fn new(flat: &'a Module, exports: &Exports) -> Self {
        let effects = Effects::of(flat);
        let kernels =
            HashSet::<_>::from_iter(exports.kernels.iter().map(|it| host_symbol(&it.symbol)));
        let callees = Callees::of(flat, &effects, |symbol| kernels.contains(symbol));
        Self { flat, effects, callees }
    }

    pub fn survey(&self, kernel: &Kernel) -> Survey {
        let symbol = host_symbol(&kernel.symbol);
        let (source, reach) = (&self.flat.functions[&symbol], self.effects.of_function(&symbol));
        let mut lowered = typed::lower(source, self.flat, &self.effects);
        if let Ok(function) = &mut lowered {
            let params = function.params.iter().zip(kernel.by_reference());
            let arguments = Vec::from_iter(params.filter(|it| it.1).map(|it| *it.0));
            typed::copies::remove_copies(function, &arguments);
        }
        let has_shared =
            reach.symbols.iter().filter_map(|it| self.flat.globals.get(it)).any(is_shared);
        let by_reference = &kernel.by_reference();
        let surroundings =
            Surroundings { module: self.flat, callees: &self.callees, by_reference, has_shared };
        let proof = lowered.as_ref().map_or(Err(Hazard::InKernel), |function| {
            independence(function, &surroundings, !reach.needs_lockstep())
        });
        let has_hazard = !proof.as_ref().is_ok_and(|it| it.conditions.is_empty());
        let shares_within = matches!(proof, Err(Hazard::InCallee));
        let independence = match proof {
            _ if source.body.instructions().any(is_exchange) => Err("it has warp functions"),
            _ if reach.needs_lockstep() => {
                Err("it has a `volatile` access, a fence or a loop that waits")
            }
            proof => proof.map_err(|_| MAY_SHARE),
        };

        let spins = Spins::of(&source.body, &self.effects);
        let waits_within = |call: &&Instruction| {
            let reach = self.effects.of_call(call);
            (reach.has_barrier() || reach.needs_lockstep())
                && !call.calls(BARRIER)
                && !is_exchange(call)
        };
        let vectorisable = if let Some(call) = source.body.instructions().find(waits_within) {
            let callee = call.callee().filter(|callee| callee.starts_with('@'));
            let callee = callee
                .map_or("a call through a pointer".to_owned(), |it| readable(&source_symbol(it)));
            Err(format!("threads wait for each other in {callee}, which cannot be inlined"))
        } else if spins.flow.loops.iter().any(|cycle| spins.spins(cycle) && spins.locks(cycle)) {
            Err("its lanes spin on a lock".to_owned())
        } else if shares_within {
            Err("its lanes may share memory in a function that cannot be inlined".to_owned())
        } else {
            lowered.map_err(|what| format!("it has {what}"))
        };
        Survey { independence, has_hazard, vectorisable }
    }
}
