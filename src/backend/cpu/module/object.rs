//! A shared object that is loaded from memory.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Mutex;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::backend::UserCode;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::process::PerProcess;
use crate::sync::lock;

/// Libraries that nothing uses any more, and that [`close_unused`] has yet to close.
static UNUSED: PerProcess<Mutex<Vec<Library>>> = PerProcess::new();

pub(super) struct SharedObject {
    symbol: usize,
    library: Option<Library>,
    /// Kept only for a debugger, which reads it again when it first needs each part.
    _file: Option<File>,
}

/// Closing takes the loader's lock, whose holder may be a constructor that waits for this thread.
/// A kernel's last reference can go on a worker or under any lock, so dropping does not close.
impl Drop for SharedObject {
    fn drop(&mut self) {
        lock(UNUSED.get()).extend(self.library.take());
    }
}

/// Closes the objects that were dropped. The caller holds no lock.
pub(super) fn close_unused() {
    // Work may be waiting for a kernel, a host function or a callback to return.
    if !UserCode::is_running() {
        let unused = std::mem::take(&mut *lock(UNUSED.get()));
        drop(unused);
    }
}

impl SharedObject {
    /// Refuses an object that does not define `symbol`.
    pub fn open(bytes: &[u8], symbol: &CStr) -> Result<Self> {
        let name = symbol.to_bytes_with_nul();
        // Checked first, so that no other library's constructors run.
        if !bytes.windows(name.len()).any(|window| window == name) {
            refuse!(InvalidCode, "the shared object was not built by `aqlgraph-hipcc --genco`");
        }
        // The loader maps the file, which is then closed.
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
        let _file = is_traced().then_some(file);
        Ok(Self { symbol: address.expose_provenance(), library: Some(library), _file })
    }

    pub fn symbol(&self) -> *const c_void {
        std::ptr::with_exposed_provenance(self.symbol)
    }
}

fn is_traced() -> bool {
    std::fs::read_to_string("/proc/self/status").is_ok_and(|it| !it.contains("TracerPid:\t0\n"))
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
    let mut path = std::fs::canonicalize("/proc/self/fd")?.into_os_string();
    // The loader knows a library by its path, and a descriptor's number is used again. The inode's
    // number is not while the file is mapped, so its bits are spelled in steps that lead nowhere.
    let inode = file.metadata()?.ino();
    for bit in 0..u64::BITS - inode.leading_zeros() {
        path.push(if inode >> bit & 1 == 0 { "/." } else { "//." });
    }
    path.push(format!("/{}", file.as_raw_fd()));
    Ok((file, path.into()))
}
