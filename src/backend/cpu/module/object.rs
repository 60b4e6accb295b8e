//! A shared object that is loaded from memory.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::error::{Error, ErrorKind, Result, refuse};

pub(super) struct SharedObject {
    symbol: usize,
    _library: Library,
    /// Closed after the library, since the loader and debuggers know that by this file's number.
    _file: File,
}

impl SharedObject {
    /// Refuses an object that does not define `symbol`.
    pub fn open(bytes: &[u8], symbol: &CStr) -> Result<Self> {
        let name = symbol.to_bytes_with_nul();
        // Checked first, so that no other library's constructors run.
        if !bytes.windows(name.len()).any(|window| window == name) {
            refuse!(InvalidCode, "the shared object was not built by `aqlgraph-hipcc --genco`");
        }
        let (file, path) = memory_file(bytes).map_err(|error| {
            Error::new(
                ErrorKind::OutOfMemory,
                format!("cannot hold the CPU code in a file: {error}"),
            )
        })?;
        let unloadable = |error: libloading::Error| {
            let cause =
                std::error::Error::source(&error).map_or(error.to_string(), |it| it.to_string());
            Error::new(ErrorKind::InvalidCode, format!("cannot load the CPU code: {cause}"))
        };
        // SAFETY: the objects of `aqlgraph-hipcc` have no constructors or destructors.
        let library =
            unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }.map_err(unloadable)?;
        // SAFETY: it is only taken as an address.
        let address = *unsafe { library.get::<*const c_void>(name) }.map_err(unloadable)?;
        Ok(Self { symbol: address.expose_provenance(), _library: library, _file: file })
    }

    pub fn symbol(&self) -> *const c_void {
        std::ptr::with_exposed_provenance(self.symbol)
    }
}

/// A file that holds `bytes`, and a path to it that no loaded library has.
fn memory_file(bytes: &[u8]) -> io::Result<(File, PathBuf)> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"aqlgraph-kernels".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is new, and so has no other owner.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    // To a debugger, `/proc/self` would be its own process.
    let directory = std::fs::canonicalize("/proc/self/fd")?;
    let mut taken = Vec::new();
    loop {
        let path = directory.join(file.as_raw_fd().to_string());
        // The loader would answer with the library that had this path first, if one is still there.
        // SAFETY: this loads nothing.
        if unsafe { Library::open(Some(&path), RTLD_NOW | libc::RTLD_NOLOAD) }.is_err() {
            return Ok((file, path));
        }
        let copy = file.try_clone()?;
        taken.push(std::mem::replace(&mut file, copy));
    }
}
