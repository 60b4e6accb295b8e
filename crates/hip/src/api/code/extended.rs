//! Launches that are described by a struct, or built up by several calls.

use hashbrown::HashSet;

use super::launch::{
    hipLaunchCooperativeKernel, hipLaunchKernel, hipModuleLaunchCooperativeKernel,
    hipModuleLaunchKernel,
};
use crate::abi::Dim3;
use crate::api::stream::lifetime::hipStreamSynchronize;
use crate::call::{call, guarded};
use crate::code::binary::Function;
use crate::code::configuration::{self, Configuration};
use crate::code::launch::{BUFFER, BUFFER_SIZE, END};
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::Handle;
use crate::pointer::In;
use crate::stream::Stream;

const COOPERATIVE: u32 = 2;
/// An access policy, a way to wait, a priority and two about memory domains. None changes a result.
const HINTS: [u32; 5] = [1, 3, 8, 9, 10];

const NO_PRE_SYNC: u32 = 1;
const NO_POST_SYNC: u32 = 2;

/// `hipLaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: u32,
    padding: u32,
    value: [i32; 16],
}

/// `hipLaunchConfig_t` or, where its shared bytes are a `u32`, `HIP_LAUNCH_CONFIG`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Config<Bytes> {
    grid: Dim3,
    block: Dim3,
    shared: Bytes,
    stream: Handle,
    attributes: In<Attribute>,
    attribute_count: u32,
}

/// `hipLaunchParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct LaunchParams {
    function: usize,
    grid: Dim3,
    block: Dim3,
    args: In<In<u8>>,
    shared: usize,
    stream: Handle,
}

/// Calls `launch`, which is another exported function, if `check` succeeds.
fn checked<T>(
    check: impl FnOnce(&'static Context) -> Result<T>,
    launch: impl FnOnce(T) -> Code,
) -> Code {
    let mut checked = None;
    let code = call(|context| check(context).map(|it| checked = Some(it)));
    checked.map_or(code, launch)
}

/// Also says whether it asks for a cooperative launch.
fn read_config<Bytes: Copy>(config: In<Config<Bytes>>) -> Result<(Config<Bytes>, bool)> {
    let config = config.read()?;
    let attributes = config.attributes.read_all(config.attribute_count as usize)?;
    require(attributes.iter().all(|it| it.id == COOPERATIVE || HINTS.contains(&it.id)))?;
    Ok((config, attributes.iter().any(|it| it.id == COOPERATIVE && it.value[0] != 0)))
}

#[unsafe(no_mangle)]
extern "C" fn hipLaunchKernelExC(
    config: In<Config<usize>>,
    function: usize,
    args: In<In<u8>>,
) -> Code {
    checked(
        |_| read_config(config),
        |(Config { grid, block, shared, stream, .. }, is_cooperative)| {
            if is_cooperative {
                let shared = shared.try_into().unwrap_or(u32::MAX);
                return hipLaunchCooperativeKernel(function, grid, block, args, shared, stream);
            }
            hipLaunchKernel(function, grid, block, args, shared, stream)
        },
    )
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvLaunchKernelEx(
    config: In<Config<u32>>,
    function: usize,
    args: In<In<u8>>,
    extra: In<In<u8>>,
) -> Code {
    checked(
        |_| read_config(config),
        |(Config { grid, block, shared, stream, .. }, is_cooperative)| {
            let (Dim3([x, y, z]), Dim3([width, height, depth])) = (grid, block);
            if is_cooperative {
                return hipModuleLaunchCooperativeKernel(
                    function, x, y, z, width, height, depth, shared, stream, args,
                );
            }
            hipModuleLaunchKernel(
                function, x, y, z, width, height, depth, shared, stream, args, extra,
            )
        },
    )
}

/// One launch on each of several devices. Unless `flags` say otherwise, the call waits for all
/// their streams before and after.
#[unsafe(no_mangle)]
extern "C" fn hipExtLaunchMultiKernelMultiDevice(
    launches: In<LaunchParams>,
    count: i32,
    flags: u32,
) -> Code {
    let check = |context: &'static Context| {
        require(
            (1..=context.runtime.device_count() as i32).contains(&count)
                && flags <= NO_PRE_SYNC | NO_POST_SYNC,
        )?;
        let (launches, mut devices) = (launches.read_all(count as usize)?, HashSet::new());
        for launch in &launches {
            Code::InvalidHandle.unless(launch.stream != Handle::NULL)?;
            Code::InvalidDevice
                .unless(devices.insert(Stream::of(context, launch.stream)?.context.ordinal))?;
        }
        Ok(launches)
    };
    checked(check, |launches| {
        let waits = |unless| {
            launches
                .iter()
                .filter(move |_| flags & unless == 0)
                .map(|it| hipStreamSynchronize(it.stream))
        };
        let launched = launches.iter().map(|it| {
            hipLaunchKernel(it.function, it.grid, it.block, it.args, it.shared, it.stream)
        });
        let mut codes = waits(NO_PRE_SYNC).chain(launched).chain(waits(NO_POST_SYNC));
        codes.find(|&code| code != Code::SUCCESS).unwrap_or(Code::SUCCESS)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipConfigureCall(grid: Dim3, block: Dim3, shared: usize, stream: Handle) -> Code {
    guarded(|| {
        configuration::push(Configuration { grid, block, shared, stream });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipSetupArgument(value: In<u8>, bytes: usize, offset: usize) -> Code {
    guarded(|| configuration::set_argument(value, bytes, offset))
}

#[unsafe(no_mangle)]
extern "C" fn hipLaunchByPtr(function: usize) -> Code {
    let check = |_| {
        let given = (
            configuration::pop().ok_or(Code::MissingConfiguration)?,
            configuration::take_arguments(),
        );
        Function::of(function).ok_or(Code::InvalidDeviceFunction)?;
        Ok(given)
    };
    checked(check, |(Configuration { grid, block, shared, stream }, arguments)| {
        let (Dim3([x, y, z]), Dim3([width, height, depth]), bytes) = (grid, block, arguments.len());
        let list = [
            BUFFER,
            arguments.as_ptr().expose_provenance(),
            BUFFER_SIZE,
            (&raw const bytes).expose_provenance(),
            END,
        ];
        // SAFETY: it is a launch's `extra` list, and it and its values outlast the call.
        let extra = unsafe { In::list(&list) };
        let shared = shared.try_into().unwrap_or(u32::MAX);
        hipModuleLaunchKernel(
            function,
            x,
            y,
            z,
            width,
            height,
            depth,
            shared,
            stream,
            In::NULL,
            extra,
        )
    })
}

/// Other names of `hipExtModuleLaunchKernel`: an older one, and both as C++ spells them.
macro_rules! aliases {
    ($($name:ident = $symbol:literal;)+) => {$(
        #[unsafe(export_name = $symbol)]
        extern "C" fn $name(
            function: usize, items_x: u32, items_y: u32, items_z: u32, block_x: u32, block_y: u32,
            block_z: u32, shared: usize, stream: Handle, args: In<In<u8>>, extra: In<In<u8>>,
            start: Handle, stop: Handle,
        ) -> Code {
            super::launch::hipExtModuleLaunchKernel(
                function, items_x, items_y, items_z, block_x, block_y, block_z, shared, stream,
                args, extra, start, stop,
            )
        }
    )+};
}

aliases! {
    hcc = "hipHccModuleLaunchKernel";
    mangled_hcc =
        "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_";
    mangled_ext =
        "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j";
}
