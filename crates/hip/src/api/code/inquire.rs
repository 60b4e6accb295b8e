//! What programs ask about kernels and variables.

use std::ffi::c_char;

use aqlgraph::raw::KernelLayout;

use crate::api::device::properties::version_of;
use crate::call::call;
use crate::code::binary::{self, Function};
use crate::context::Context;
use crate::device::MAX_BLOCK_ITEMS;
use crate::error::{Code, Result, require};
use crate::pointer::Out;

const MAX_DYNAMIC_SHARED: u32 = 8;
const PREFERRED_CARVEOUT: u32 = 9;

/// `hipFuncAttributes`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Attributes {
    binary_version: i32,
    cache_mode: i32,
    constant_bytes: usize,
    private_bytes: usize,
    max_dynamic_shared_bytes: u32,
    max_block_items: u32,
    registers: i32,
    preferred_carveout: i32,
    ptx_version: i32,
    shared_bytes: usize,
}

fn layout_of(context: &'static Context, function: usize) -> Result<KernelLayout> {
    let function = Function::of(function).ok_or(Code::InvalidDeviceFunction)?;
    Ok(function.kernel(context)?.layout().clone())
}

fn attributes_of(context: &'static Context, function: usize) -> Result<Attributes> {
    let layout = layout_of(context, function)?;
    let [major, minor] = version_of(&context.properties().target);
    Ok(Attributes {
        binary_version: 10 * major + minor,
        ptx_version: 10 * major + minor,
        private_bytes: layout.private_bytes as usize,
        max_dynamic_shared_bytes: context.properties().shared_bytes - layout.shared_bytes,
        max_block_items: layout.max_group_items,
        shared_bytes: layout.shared_bytes as usize,
        registers: layout.registers.map_or(0, |registers| registers.count as i32),
        ..Attributes::default()
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFuncGetAttributes(attributes: Out<Attributes>, function: usize) -> Code {
    call(|context| attributes.put(|| attributes_of(context, function)))
}

/// A kernel may always use all the shared memory, so there is only a value to check.
#[unsafe(no_mangle)]
extern "C" fn hipFuncSetAttribute(function: usize, attribute: u32, value: i32) -> Code {
    call(|context| {
        let most = attributes_of(context, function)?.max_dynamic_shared_bytes;
        require(match attribute {
            MAX_DYNAMIC_SHARED => u32::try_from(value).is_ok_and(|bytes| bytes <= most),
            PREFERRED_CARVEOUT => (-1..=100).contains(&value),
            _ => false,
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<u32>,
    function: usize,
    items: i32,
    dynamic_bytes: usize,
) -> Code {
    call(|context| {
        require(items > 0)?;
        blocks.put(|| {
            let layout = layout_of(context, function)?;
            Ok(layout.resident_groups(context.properties(), items as u32, dynamic_bytes))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipOccupancyMaxPotentialBlockSize(
    blocks: Out<u32>,
    block_items: Out<u32>,
    function: usize,
    dynamic_bytes: usize,
    limit: i32,
) -> Code {
    call(|context| {
        require(!blocks.is_null() && limit >= 0)?;
        let layout = layout_of(context, function)?;
        let (device, limit) =
            (context.properties(), if limit == 0 { MAX_BLOCK_ITEMS } else { limit as u32 });
        let items = layout.max_group_items.min(limit).min(layout.unit_items(device));
        block_items.write(items)?;
        blocks.write(
            device.compute_units as u32 * layout.resident_groups(device, items, dynamic_bytes),
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipKernelNameRef(function: usize) -> *const c_char {
    Function::of(function).map_or(std::ptr::null(), |function| function.name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn hipKernelNameRefByPtr(function: usize) -> *const c_char {
    hipKernelNameRef(function)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetSymbolAddress(address: Out<usize>, symbol: usize) -> Code {
    call(|context| address.put(|| Ok(binary::variable(context, symbol)?.start)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetSymbolSize(bytes: Out<usize>, symbol: usize) -> Code {
    call(|context| bytes.put(|| Ok(binary::variable(context, symbol)?.len())))
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<u32>,
    function: usize,
    items: i32,
    dynamic_bytes: usize,
) -> Code {
    hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, items, dynamic_bytes)
}

/// The one flag, `hipOccupancyDisableCachingOverride`, changes nothing.
fn with_flags(flags: u32, answer: impl FnOnce() -> Code) -> Code {
    if flags <= 1 { answer() } else { call(|_| require(false)) }
}

#[unsafe(no_mangle)]
extern "C" fn hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<u32>,
    function: usize,
    items: i32,
    dynamic_bytes: usize,
    flags: u32,
) -> Code {
    with_flags(flags, || {
        hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, items, dynamic_bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxPotentialBlockSize(
    blocks: Out<u32>,
    block_items: Out<u32>,
    function: usize,
    dynamic_bytes: usize,
    limit: i32,
) -> Code {
    hipOccupancyMaxPotentialBlockSize(blocks, block_items, function, dynamic_bytes, limit)
}

/// No device here divides its cache, so there is only a preference to check.
#[unsafe(no_mangle)]
extern "C" fn hipFuncSetCacheConfig(function: usize, preference: u32) -> Code {
    call(|context| layout_of(context, function).and(require(preference <= 3)))
}

#[unsafe(no_mangle)]
extern "C" fn hipFuncGetAttribute(value: Out<i32>, attribute: u32, function: usize) -> Code {
    call(|context| {
        let all = attributes_of(context, function)?;
        // In the order of `hipFunction_attribute`.
        let values = [
            all.max_block_items as i32,
            all.shared_bytes as i32,
            all.constant_bytes as i32,
            all.private_bytes as i32,
            all.registers,
            all.ptx_version,
            all.binary_version,
            all.cache_mode,
            all.max_dynamic_shared_bytes as i32,
            all.preferred_carveout,
        ];
        value.write(*values.get(attribute as usize).ok_or(Code::InvalidValue)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<u32>,
    function: usize,
    items: i32,
    dynamic_bytes: usize,
    flags: u32,
) -> Code {
    with_flags(flags, || {
        hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, items, dynamic_bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
    blocks: Out<u32>,
    block_items: Out<u32>,
    function: usize,
    dynamic_bytes: usize,
    limit: i32,
    flags: u32,
) -> Code {
    with_flags(flags, || {
        hipOccupancyMaxPotentialBlockSize(blocks, block_items, function, dynamic_bytes, limit)
    })
}
