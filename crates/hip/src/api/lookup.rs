//! Finding this library's functions by name.

use std::ffi::{CStr, CString, c_char};

use crate::call::guarded;
use crate::error::{Code, require};
use crate::pointer::{In, Out};

const PER_THREAD_STREAM: u64 = 2;

const FOUND: u32 = 0;
const NOT_FOUND: u32 = 1;

/// In `hipGetProcAddress`'s numbering, the version that renamed the functions on device properties.
const HIP_6: i32 = 600;

/// Asks the loader, whose table is the only list of what is exported.
fn exported(name: &str) -> Option<usize> {
    let name =
        CString::new(name).ok().filter(|_| name.trim_start_matches('_').starts_with("hip"))?;
    let mut own = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `own` if it succeeds, and this library is never unloaded.
    let address = unsafe {
        if libc::dladdr(exported as *const _, own.as_mut_ptr()) == 0 {
            return None;
        }
        let library =
            libc::dlopen(own.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            return None;
        }
        let address = libc::dlsym(library, name.as_ptr());
        libc::dlclose(library);
        address
    };
    (!address.is_null()).then(|| address.expose_provenance())
}

fn find(name: &CStr, version: i32, flags: u64) -> Option<usize> {
    let name = name.to_str().ok()?;
    let with_suffix =
        |suffix, applies: bool| applies.then(|| exported(&format!("{name}{suffix}")))?;
    with_suffix("R0600", version >= HIP_6)
        .or_else(|| with_suffix("_spt", flags == PER_THREAD_STREAM))
        .or_else(|| exported(name))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetProcAddress(
    name: In<c_char>,
    function: Out<usize>,
    version: i32,
    flags: u64,
    status: Out<u32>,
) -> Code {
    guarded(|| {
        let name = name.text()?;
        require(!name.is_empty() && flags <= PER_THREAD_STREAM)?;
        let found = find(name, version, flags);
        function.write(found.unwrap_or(0))?;
        status.offer(if found.is_some() { FOUND } else { NOT_FOUND });
        found.map(drop).ok_or_else(|| {
            Code::InvalidValue.because(format_args!("there is no function {name:?}"))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDriverEntryPoint(
    name: In<c_char>,
    function: Out<usize>,
    flags: u64,
    status: Out<u32>,
) -> Code {
    hipGetProcAddress(name, function, HIP_6, flags, status)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDriverEntryPoint_spt(
    name: In<c_char>,
    function: Out<usize>,
    flags: u64,
    status: Out<u32>,
) -> Code {
    hipGetDriverEntryPoint(
        name,
        function,
        if flags == 0 { PER_THREAD_STREAM } else { flags },
        status,
    )
}
