//! `AQLGRAPH_CHECK`: refuses work that uses freed or foreign memory, before it runs.

use aqlgraph::raw::Region;

use crate::code::Launch;
use crate::error::{Code, Result};
use crate::graph::Params;
use crate::memory::graph_owned::Step;
use crate::memory::table::{self, Block, Owner};

const FREED: &str = "memory that was freed";
const FOREIGN: &str = "memory that HIP did not allocate or register, or that was freed";

/// Checks the memory that `params` names, in a launch that takes `steps`.
pub fn uses_of(params: &Params, subject: &dyn Fn() -> String, steps: &[Step]) -> Result {
    let of_region = |what: &str, region: &Region| {
        region.kind?;
        Some((what.into(), region.address, fault_at(region.address, steps)?))
    };
    let fault = match params {
        Params::Kernel(launch) => of_arguments(launch, steps),
        Params::Copy(copy) => {
            of_region("its target", &copy.regions[0]).or(of_region("its source", &copy.regions[1]))
        }
        Params::Fill(fill) => of_region("its target", &fill.region),
        &Params::Conditional(address) => {
            fault_at(address, steps).map(|fault| ("its condition".into(), address, fault))
        }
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
fn of_arguments(launch: &Launch, steps: &[Step]) -> Option<(String, usize, &'static str)> {
    const WORD: usize = size_of::<usize>();
    let layout = launch.kernel.layout();
    layout.params.iter().enumerate().find_map(|(nth, param)| {
        let words = (param.start.next_multiple_of(WORD)..).step_by(WORD);
        words.take_while(|at| at + WORD <= param.end).find_map(|at| {
            let address: usize = bytemuck::pod_read_unaligned(&launch.args[at..at + WORD]);
            let is_pointer = layout.pointers.contains(&at) && address != 0;
            let fault = fault_at(address, steps).filter(|&fault| is_pointer || fault == FREED)?;
            Some((format!("argument {nth}"), address, fault))
        })
    })
}

fn fault_at(address: usize, steps: &[Step]) -> Option<&'static str> {
    let is_allocated = |block: &Block| {
        let Owner::Graph(memory) = &block.owner else { return true };
        let allocates =
            |step: &Step| matches!(step, Step::Allocate(m) if m.address() == block.range.start);
        steps.iter().any(allocates) || memory.upgrade().is_some_and(|memory| memory.is_live())
    };
    if table::is_quarantined(address) {
        return Some(FREED);
    }
    // A pointer may be one past its allocation.
    let block = table::find(address).or_else(|| table::find(address.wrapping_sub(1)));
    match block.or_else(|| table::find_by_device_address(address)) {
        Some(block) => (!is_allocated(&block)).then_some(FREED),
        None => Some(FOREIGN),
    }
}
