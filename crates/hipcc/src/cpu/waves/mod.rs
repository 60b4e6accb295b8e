//! Turns a kernel into vector code for one wave, whose lanes are in lockstep as on a GPU.
//!
//! The wave runs each block for a mask of lanes ([`control`]). A block is cut into [`regions`],
//! within which lanes need not see each other, and each region is a loop over the wave's strips
//! ([`strips`]). Values pass between regions in arrays ([`frame`]). At a barrier, or after a pass of
//! a loop that spins, the function returns, and `runtime/wave_loop.c` runs another wave.

mod arithmetic;
mod coalesce;
mod code;
mod control;
mod edges;
mod exchanges;
mod frame;
mod inductions;
mod lanewise;
mod memory;
mod outline;
mod recompute;
mod regions;
mod serial;
mod strips;
mod values;
mod variables;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

pub use self::outline::Outlined;
use self::recompute::Recompute;
use self::regions::Region;
pub use self::values::masks;
use super::analysis::bases::Bases;
use super::analysis::divergence::Stop;
use super::analysis::uniformity::{Assume, Uniformity};
use super::ir::Module;
use super::typed::Function;

/// The kernel's parameters after those of a `Body`.
pub const PARAMS: [&str; 2] =
    ["ptr noalias align 32 %aql.wave", "ptr noalias align 32 %aql.scratch"];

pub struct Compiled {
    /// The function's blocks.
    pub body: String,
    pub declarations: BTreeSet<String>,
    /// The fields of `WaveNeeds` in `runtime/wave_loop.c`.
    pub needs: [u64; 6],
    pub has_locations: bool,
}

/// All that is known of a kernel when its code is written.
struct Plan<'a> {
    function: &'a Function,
    uniformity: Uniformity,
    /// The shapes that values probably have.
    guesses: Uniformity,
    bases: Bases,
    recompute: Recompute,
    regions: Vec<Region>,
    /// Stands in where a node has none, if the kernel has debugging information.
    location: Option<Rc<str>>,
}

/// `by_reference` says which parameters are struct arguments.
pub fn compile(
    mut function: Function,
    module: &Module,
    by_reference: &[bool],
    outlined: &mut Outlined,
) -> Compiled {
    let variable_bytes = variables::lay_out(&mut function);
    variables::find_shared_once(&mut function, module);
    exchanges::resolve(&mut function);
    let uniformity = Uniformity::of(&function, Assume::WholeStrips);
    inductions::share_counters(&mut function, &uniformity);
    function.merge_duplicates();
    let uniformity = Uniformity::of(&function, Assume::WholeStrips);
    let (guesses, bases) =
        (Uniformity::of(&function, Assume::TheBest), Bases::of(&function, module, by_reference));
    exchanges::widen_inputs(&mut function, &uniformity);
    coalesce::coalesce(&mut function, &uniformity, &guesses, &bases);
    remove_needless_phis(&mut function, &uniformity);
    function.remove_unused();

    let function = &function;
    let (uniformity, modest) =
        (Uniformity::of(function, Assume::WholeStrips), Uniformity::of(function, Assume::Nothing));
    let needs_whole_strips = function.values().any(|it| uniformity.shape(it) != modest.shape(it));
    let (bases, recompute) =
        (Bases::of(function, module, by_reference), Recompute::of(function, &uniformity));
    let regions = regions::divide(function, &uniformity, &bases, &recompute);
    let guesses = Uniformity::of(function, Assume::TheBest);
    let location = function.values().find_map(|it| function[it].location.clone());
    let plan = Plan { function, uniformity, guesses, bases, recompute, regions, location };
    let (body, declarations, sizes) = control::write(&plan, outlined);
    let suspends = function.blocks.iter().any(|it| it.ends_at_barrier)
        || function.loops.iter().any(|it| it.spins);
    let needs = [
        sizes.frame,
        sizes.scratch,
        variable_bytes,
        plan.uniformity.axis as u64,
        needs_whole_strips.into(),
        suspends.into(),
    ];
    Compiled { body, declarations, needs, has_locations: plan.location.is_some() }
}

/// Removes the phis after loops that all lanes leave together.
fn remove_needless_phis(function: &mut Function, uniformity: &Uniformity) {
    let mut entries = vec![0; function.blocks.len()];
    function.edges().for_each(|(_, edge)| entries[edge.to] += 1);
    let is_needless =
        |to: usize| entries[to] == 1 && !uniformity.divergence[Stop::start(to)].merges;
    let edges = function.edges().filter(|(_, edge)| is_needless(edge.to));
    let names: HashMap<_, _> = edges.flat_map(|(_, edge)| edge.moves.iter().copied()).collect();
    function.substitute(&names);
}
