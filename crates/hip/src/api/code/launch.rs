//! Launching kernels on streams.

use std::sync::Arc;

use aqlgraph::Grid;

use crate::abi::{Dim3, KernelParams};
use crate::call::{call, guarded};
use crate::code::Launch;
use crate::code::binary::Function;
use crate::code::configuration::{self, Configuration};
use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::graph::Params;
use crate::handle::Handle;
use crate::pointer::{In, Out};
use crate::stream::event::Event;
use crate::stream::{Stream, capture};

#[unsafe(no_mangle)]
extern "C" fn __hipPushCallConfiguration(
    grid: Dim3,
    block: Dim3,
    shared: usize,
    stream: Handle,
) -> Code {
    guarded(|| {
        configuration::push(Configuration { grid, block, shared, stream });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn __hipPopCallConfiguration(
    grid: Out<Dim3>,
    block: Out<Dim3>,
    shared: Out<usize>,
    stream: Out<Handle>,
) -> Code {
    guarded(|| {
        let last = configuration::pop();
        // The compiler's stub launches whatever this returns, so it gets a grid that is refused.
        let given = last.unwrap_or_default();
        grid.write(given.grid)
            .and(block.write(given.block))
            .and(shared.write(given.shared))
            .and(stream.write(given.stream))
            .and(Code::MissingConfiguration.unless(last.is_some()))
    })
}

/// Launches between records of whichever of `events` are not null.
fn launch(
    context: &'static Context,
    describe: impl FnOnce(&'static Context) -> Result<Launch>,
    stream: Handle,
    events: [Handle; 2],
) -> Result {
    let stream = Stream::of(context, stream)?;
    // The kernel runs on the stream's device, whichever is current.
    let (context, launch) = (stream.context, describe(stream.context)?);
    let [start, stop] =
        events.map(|event| (event != Handle::NULL).then(|| Event::of(event)).transpose());
    let (start, stop) = (start?, stop?);
    // Under capture they become nodes, so that each launch of the graph can be timed.
    let record = |event: Arc<Event>| match capture::offer(&stream, Params::Record(event))? {
        Some(Params::Record(event)) => event.record(&stream),
        _ => Ok(()),
    };
    if let Some(start) = start {
        // A launch that is refused must not have recorded it.
        launch.work(context)?;
        record(start)?;
    }
    let runs = stream.enqueue(Params::Kernel(launch))?;
    stop.map_or(Ok(()), record)?;
    if runs && context.settings.launches_block && aqlgraph::raw::check_may_wait().is_ok() {
        stream.synchronize()?;
    }
    Ok(())
}

const NO_EVENTS: [Handle; 2] = [Handle::NULL; 2];

fn saturate(shared: usize) -> u32 {
    shared.try_into().unwrap_or(u32::MAX)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipLaunchKernel(
    function: usize,
    grid: Dim3,
    block: Dim3,
    args: In<In<u8>>,
    shared: usize,
    stream: Handle,
) -> Code {
    hipExtLaunchKernel(function, grid, block, args, shared, stream, Handle::NULL, Handle::NULL)
}

/// Its last argument may allow any order, and the stream's is one.
#[unsafe(no_mangle)]
extern "C" fn hipExtLaunchKernel(
    function: usize,
    grid: Dim3,
    block: Dim3,
    args: In<In<u8>>,
    shared: usize,
    stream: Handle,
    start: Handle,
    stop: Handle,
) -> Code {
    let params = KernelParams {
        block,
        extra: In::NULL,
        function,
        grid,
        args,
        shared_bytes: saturate(shared),
    };
    let describe =
        |on| Launch::new(on, params).inspect_err(|why| note_if_refused(on, function, why));
    call(|context| launch(context, describe, stream, [start, stop]))
}

/// Where the kernel itself is what is wrong, and not the launch's parameters.
#[cold]
fn note_if_refused(context: &Context, function: usize, why: &Error) {
    if let Some(function) = Function::of(function).filter(|it| it.kernel(context).is_err()) {
        context.note_refusal(&function.name, why);
    }
}

fn cooperative(mut launch: Launch) -> Result<Launch> {
    launch.set_cooperative(true).map(|()| launch)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipLaunchCooperativeKernel(
    function: usize,
    grid: Dim3,
    block: Dim3,
    args: In<In<u8>>,
    shared_bytes: u32,
    stream: Handle,
) -> Code {
    let params = KernelParams { block, extra: In::NULL, function, grid, args, shared_bytes };
    let describe = |on| cooperative(Launch::new(on, params)?);
    call(|context| launch(context, describe, stream, NO_EVENTS))
}

fn of_module(context: &'static Context, params: KernelParams, grid: Grid) -> Result<Launch> {
    Launch::over(context, params, grid).map_err(|why| {
        why.recoded(Code::InvalidDeviceFunction, Code::InvalidHandle)
            .recoded(Code::InvalidConfiguration, Code::InvalidValue)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipModuleLaunchKernel(
    function: usize,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Handle,
    args: In<In<u8>>,
    extra: In<In<u8>>,
) -> Code {
    let (grid, block) = (Dim3([grid_x, grid_y, grid_z]), Dim3([block_x, block_y, block_z]));
    let params = KernelParams { block, extra, function, grid, args, shared_bytes };
    let grid = Grid::groups_3d(grid.sizes(), block.sizes());
    call(|context| launch(context, |on| of_module(on, params, grid), stream, NO_EVENTS))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipModuleLaunchCooperativeKernel(
    function: usize,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Handle,
    args: In<In<u8>>,
) -> Code {
    let (grid, block) = (Dim3([grid_x, grid_y, grid_z]), Dim3([block_x, block_y, block_z]));
    let params = KernelParams { block, extra: In::NULL, function, grid, args, shared_bytes };
    let grid = Grid::groups_3d(grid.sizes(), block.sizes());
    let describe = |on| cooperative(of_module(on, params, grid)?);
    call(|context| launch(context, describe, stream, NO_EVENTS))
}

/// Its grid counts threads rather than blocks.
#[unsafe(no_mangle)]
pub extern "C" fn hipExtModuleLaunchKernel(
    function: usize,
    items_x: u32,
    items_y: u32,
    items_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared: usize,
    stream: Handle,
    args: In<In<u8>>,
    extra: In<In<u8>>,
    start: Handle,
    stop: Handle,
) -> Code {
    let (grid, block) = (Dim3([items_x, items_y, items_z]), Dim3([block_x, block_y, block_z]));
    let params =
        KernelParams { block, extra, function, grid, args, shared_bytes: saturate(shared) };
    let grid = Grid::items_3d(grid.sizes(), block.sizes());
    call(|context| launch(context, |on| of_module(on, params, grid), stream, [start, stop]))
}
