//! The HIP library that the program uses, of either major version.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use libloading::os::unix::{Library, RTLD_NOW};

use crate::{Error, Result};

/// A stream, a module or a function.
pub type Opaque = usize;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)+) => {
        pub struct Hip {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> u32,)+
            /// This library's own file.
            pub path: CString,
            _library: Library,
        }

        impl Hip {
            fn find(library: Library, path: CString) -> Option<Self> {
                // SAFETY: these are the types that HIP's header gives the functions.
                $(let $name = *unsafe { library.get(stringify!($name)) }.ok()?;)+
                Some(Self { $($name,)+ path, _library: library })
            }
        }
    };
}

functions! {
    hipGetDevice(&mut i32);
    hipModuleLoad(&mut Opaque, *const c_char);
    hipModuleGetFunction(&mut Opaque, Opaque, *const c_char);
    hipModuleLaunchKernel(Opaque, u32, u32, u32, u32, u32, u32, u32, Opaque, &*const c_void, usize);
    hipStreamIsCapturing(Opaque, &mut u32);
    hipStreamSynchronize(Opaque);
    hipMemcpy2D(*mut u8, usize, *const u8, usize, usize, usize, u32);
    hipMemcpy2DAsync(*mut u8, usize, *const u8, usize, usize, usize, u32, Opaque);
}

pub fn hip() -> Result<&'static Hip> {
    static HIP: LazyLock<Option<Hip>> = LazyLock::new(|| {
        let path = own_path().ok()?;
        // SAFETY: the HIP library has no constructors that ask anything of its loader.
        let open = |name: &Path, flags| unsafe { Library::open(Some(name), RTLD_NOW | flags) }.ok();
        let loaded = |name: &str| open(name.as_ref(), libc::RTLD_NOLOAD);
        let library = loaded("libamdhip64.so.7").or_else(|| loaded("libamdhip64.so.6"));
        let library = library.or_else(|| open(&path.with_file_name("libamdhip64.so"), 0))?;
        Hip::find(library, CString::new(path.as_os_str().as_bytes()).ok()?)
    });
    HIP.as_ref().ok_or(Error::NotInitialized)
}

/// `error`, unless HIP's `code` is success.
pub fn check(code: u32, error: Error) -> Result {
    (code == 0).then_some(()).ok_or(error)
}

/// The file that this library was loaded from.
fn own_path() -> io::Result<PathBuf> {
    // SAFETY: the record is plain data, and `dladdr` leaves a loaded object's name in it.
    let name = unsafe {
        let mut record: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(own_path as *const c_void, &mut record);
        CStr::from_ptr(record.dli_fname)
    };
    Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize()
}
