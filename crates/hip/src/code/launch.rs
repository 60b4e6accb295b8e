//! A checked kernel launch, with its own copy of the arguments.

use std::sync::Arc;

use aqlgraph::Grid;
use aqlgraph::raw::{RawKernel, Work};
use smallvec::SmallVec;

use super::binary::Function;
use crate::abi::KernelParams;
use crate::context::Context;
use crate::device::MAX_BLOCK_ITEMS;
use crate::error::{Code, Result, require};
use crate::pointer::In;

/// The keys of a launch's `extra` list.
pub const BUFFER: usize = 1;
pub const BUFFER_SIZE: usize = 2;
pub const END: usize = 3;

#[derive(Clone)]
pub struct Launch {
    /// As the program named it.
    pub named: usize,
    /// The device that runs it.
    pub context: &'static Context,
    pub function: Arc<Function>,
    pub kernel: RawKernel,
    pub grid: Grid,
    pub args: SmallVec<[u8; 64]>,
}

impl Launch {
    pub fn new(context: &'static Context, params: KernelParams) -> Result<Self> {
        Self::over(context, params, Grid::groups_3d(params.grid.sizes(), params.block.sizes()))
    }

    /// With a grid of its own in the place of that in `params`.
    pub fn over(context: &'static Context, params: KernelParams, grid: Grid) -> Result<Self> {
        let function = Function::of(params.function).ok_or(Code::InvalidDeviceFunction)?;
        let kernel = function.kernel(context).map_err(|why| match why.code {
            Code::NotFound => why.as_code(Code::InvalidDeviceFunction),
            _ => why,
        })?;
        let fits = |&items: &usize| (1..=u32::MAX as usize).contains(&items);
        Code::InvalidConfiguration
            .unless(grid.item_count().iter().chain(&grid.group_size()).all(fits))?;
        let items = grid.group_size().into_iter().fold(1, usize::saturating_mul);
        if items > MAX_BLOCK_ITEMS as usize {
            let why = format_args!("a block has at most {MAX_BLOCK_ITEMS} threads, not {items}");
            return Err(Code::InvalidValue.because(why));
        }
        let bound = kernel.layout().max_group_items;
        if items > bound as usize {
            let why = format_args!("the kernel's launch bounds allow {bound} threads, not {items}");
            return Err(Code::LaunchFailure.because(why));
        }
        let args = gather(&kernel, params)?;
        let grid = grid.with_shared_bytes(params.shared_bytes as usize);
        Ok(Self { named: params.function, context, function, kernel, grid, args })
    }

    /// A cooperative launch may synchronise its grid, so the device must hold all of that at once.
    pub fn set_cooperative(&mut self, is_cooperative: bool) -> Result {
        if is_cooperative {
            let (device, grid) = (self.context.properties(), self.grid);
            let items = grid.group_size().into_iter().product::<usize>() as u32;
            let each = self.kernel.layout().resident_groups(device, items, grid.shared_bytes());
            let most = device.compute_units * each as usize;
            let blocks = grid.group_count().into_iter().fold(1, usize::saturating_mul);
            if blocks > most {
                let why = format_args!("the device holds {most} such blocks at once, not {blocks}");
                return Err(Code::CooperativeLaunchTooLarge.because(why));
            }
        }
        self.grid = self.grid.cooperative(is_cooperative);
        Ok(())
    }

    pub fn work(&self, context: &Context) -> Result<Work> {
        // SAFETY: HIP leaves a kernel's soundness to the program.
        Ok(unsafe { Work::kernel(&context.device, &self.kernel, self.grid, &self.args) }?)
    }
}

fn gather(kernel: &RawKernel, params: KernelParams) -> Result<SmallVec<[u8; 64]>> {
    let layout = kernel.layout();
    let mut args = SmallVec::from_elem(0, layout.explicit_bytes());
    if params.extra.is_null() {
        for (nth, param) in layout.params.iter().enumerate() {
            params.args.read_at(nth)?.read_into(&mut args[param.clone()])?;
        }
        return Ok(args);
    }
    require(params.args.is_null())?;
    let key = |nth| params.extra.read_at(nth).map(In::address);
    if key(0)? == END {
        return require(args.is_empty()).map(|()| args);
    }
    require(key(0)? == BUFFER && key(2)? == BUFFER_SIZE && key(4)? == END)?;
    let given: usize = params.extra.read_at(3)?.cast().read()?;
    if given < args.len() {
        let why = format_args!("the kernel takes {} bytes of arguments, not {given}", args.len());
        return Err(Code::InvalidValue.because(why));
    }
    if !args.is_empty() {
        params.extra.read_at(1)?.read_into(&mut args)?;
    }
    Ok(args)
}
