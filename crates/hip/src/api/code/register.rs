//! What the compiler's constructors and destructors call for each source file.

use std::ffi::c_char;

use aqlgraph::raw::{Memory, MemoryKind};

use crate::call::{call, guarded};
use crate::code::binary::{Binary, Managed};
use crate::code::unregistered;
use crate::error::Code;
use crate::handle::Handle;
use crate::memory::table::{Listed, Owner};
use crate::pointer::{In, Out};

/// "HIPF".
const WRAPPER_MAGIC: u32 = 0x4849_5046;

#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    image: usize,
}

#[unsafe(no_mangle)]
extern "C" fn __hipRegisterFatBinary(wrapper: In<Wrapper>) -> Handle {
    let mut handle = Handle::NULL;
    guarded(|| {
        unregistered::forget_closed();
        let Wrapper { magic, version, image } = wrapper.read()?;
        Code::InvalidImage.unless(magic == WRAPPER_MAGIC && version == 1)?;
        handle = Binary::register_embedded(image);
        Ok(())
    });
    handle
}

#[unsafe(no_mangle)]
extern "C" fn __hipUnregisterFatBinary(binary: Handle) {
    unregistered::note(binary);
}

#[unsafe(no_mangle)]
extern "C" fn __hipRegisterFunction(binary: Handle, host: usize, _: usize, name: In<c_char>) {
    guarded(|| name.text().and_then(|name| Binary::of(binary).map(|b| b.name_kernel(host, name))));
}

#[unsafe(no_mangle)]
extern "C" fn __hipRegisterVar(binary: Handle, host: usize, _: usize, name: In<c_char>) {
    guarded(|| {
        let name = name.text()?.to_string_lossy();
        Binary::of(binary).map(|binary| binary.name_variable(host, &name))
    });
}

#[unsafe(no_mangle)]
extern "C" fn __hipRegisterManagedVar(
    binary: Handle,
    pointer: Out<usize>,
    initial: In<u8>,
    name: In<c_char>,
    bytes: usize,
    align: u32,
) {
    // Without a device the host can still use the variable, where it is.
    if pointer.read().is_ok_and(|address| address == 0) {
        pointer.offer(initial.address());
    }
    call(|context| {
        let (binary, name) = (Binary::of(binary)?, name.text()?.to_string_lossy().into_owned());
        if binary.has_managed(&name) {
            return Ok(());
        }
        let align = (align as usize).next_power_of_two();
        let memory = Memory::new(&context.device, MemoryKind::Managed, bytes, align)?;
        let start = memory.address();
        let place = std::ptr::with_exposed_provenance_mut(start);
        // SAFETY: the memory is new, this large, and within the host's reach.
        initial.read_into(unsafe { std::slice::from_raw_parts_mut(place, bytes) })?;
        let _listed =
            Listed::new(context, start..start + bytes, MemoryKind::Managed, Owner::Library);
        binary.add_managed(name, pointer.address(), bytes, Managed { memory, _listed });
        pointer.write(start)
    });
}
