//! `AQLGRAPH_CHECK`: refuses work that uses freed or foreign memory, before it runs.

use aqlgraph::raw::Region;

use crate::code::Launch;
use crate::context::Context;
use crate::error::{Code, Result};
use crate::graph::Params;
use crate::memory::table::{self, Block, Owner};

const FREED: &str = "memory that was freed";
const FOREIGN: &str = "memory that HIP did not allocate or register, or that was freed";

/// Whether the graph memory at an address is allocated when the work runs, if its launch decides.
type Liveness<'a> = &'a mut dyn FnMut(usize) -> Option<bool>;

/// Checks work that is given to a stream, if the setting asks for that.
#[inline]
pub fn of_call(context: &Context, params: &Params) -> Result {
    if context.settings.checks_memory {
        uses_of(params, &|| params.name(), &mut |_| None)
    } else {
        Ok(())
    }
}

/// Checks the memory that `params` names.
pub fn uses_of(params: &Params, subject: &dyn Fn() -> String, liveness: Liveness<'_>) -> Result {
    let mut of_region = |what: &str, region: &Region| {
        // Memory that the table did not have passes for the host's own, unless it was freed.
        let fault = fault_at(region.address, region.kind.is_some(), liveness)?;
        Some((what.into(), region.address, fault))
    };
    let fault =
        match params {
            Params::Kernel(launch) => of_arguments(launch, liveness),
            Params::Copy(copy) => of_region("its target", &copy.regions[0])
                .or(of_region("its source", &copy.regions[1])),
            Params::Fill(fill) => of_region("its target", &fill.region),
            &Params::Conditional(address) => fault_at(address, true, liveness)
                .map(|fault| ("its condition".into(), address, fault)),
            Params::Value(operation) => fault_at(operation.address, true, liveness)
                .map(|fault| ("its word".into(), operation.address, fault)),
            _ => None,
        };
    let Some((what, address, fault)) = fault else { return Ok(()) };
    let why = format_args!("{}: {what}, {address:#x}, is {fault}", subject());
    let error = Code::InvalidDevicePointer.because(why);
    error.announce();
    Err(error)
}

/// A pointer must be null or the device's. Inside a struct nothing says what is a pointer, so
/// there only an address that was freed is refused.
fn of_arguments(launch: &Launch, liveness: Liveness<'_>) -> Option<(String, usize, &'static str)> {
    const WORD: usize = size_of::<usize>();
    let layout = launch.kernel.layout();
    layout.params.iter().enumerate().find_map(|(nth, param)| {
        let words = (param.start.next_multiple_of(WORD)..).step_by(WORD);
        words.take_while(|at| at + WORD <= param.end).find_map(|at| {
            let address: usize = bytemuck::pod_read_unaligned(&launch.args[at..at + WORD]);
            if address == 0 {
                return None;
            }
            let fault = fault_at(address, layout.pointers.contains(&at), liveness)?;
            Some((format!("argument {nth}"), address, fault))
        })
    })
}

/// Unless the address `must_be_known`, only one that was freed is a fault.
fn fault_at(address: usize, must_be_known: bool, liveness: Liveness<'_>) -> Option<&'static str> {
    let mut is_allocated = |block: &Block| {
        let Owner::Graph(memory) = &block.owner else { return true };
        liveness(block.range.start)
            .unwrap_or_else(|| memory.upgrade().is_some_and(|memory| memory.is_live()))
    };
    if table::is_quarantined(address) {
        return Some(FREED);
    }
    // A pointer may be one past its allocation.
    let block = table::find(address).or_else(|| table::find(address.wrapping_sub(1)));
    match block {
        Some(block) => (!is_allocated(&block)).then_some(FREED),
        None => (must_be_known && table::resolve(address).is_none()).then_some(FOREIGN),
    }
}
