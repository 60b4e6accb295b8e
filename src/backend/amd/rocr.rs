//! ROCr's C interface, as `hsa.h` and `hsa_ext_amd.h` declare it, opened at run time.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::Library;

use crate::error::{Error, ErrorKind, Result, refuse};

const LIBRARY: &str = "libhsa-runtime64.so.1";

/// Any of ROCr's structs of one `uint64_t`: an agent, a pool, a signal, an executable...
pub(super) type Handle = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub(super) struct Status(u32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_ARGUMENT: Self = Self(0x1001);
    pub const INVALID_ALLOCATION: Self = Self(0x1003);
    pub const OUT_OF_RESOURCES: Self = Self(0x1008);
}

/// `hsa_signal_condition_t` and `hsa_wait_state_t`.
pub(super) const LESS_THAN: u32 = 2;
pub(super) const BLOCKED: u32 = 0;

/// The start of `amd_queue_t`, which begins with `hsa_queue_t`.
#[repr(C)]
pub(super) struct Queue {
    _kind_and_features: [u32; 2],
    pub base_address: u64,
    pub doorbell: Handle,
    pub size: u32,
    _reserved_id_and_caps: [u32; 7],
    pub write_index: u64,
    pub group_aperture: u32,
    pub private_aperture: u32,
    _limits_and_legacy_doorbell: [u32; 14],
    pub read_index: u64,
}

const _: () = assert!(std::mem::offset_of!(Queue, write_index) == 56);
const _: () = assert!(std::mem::offset_of!(Queue, read_index) == 128);

/// The start of `hsa_amd_event_t`.
#[repr(C)]
pub(super) struct SystemEvent {
    pub kind: u32,
    pub agent: Handle,
    /// Only a memory fault has one.
    pub address: u64,
}

/// `hsa_amd_pointer_info_t`.
#[derive(Default)]
#[repr(C)]
pub(super) struct PointerInfo {
    pub size: u32,
    /// 0 if ROCr does not know the address.
    pub kind: u32,
    pub agent_base: usize,
    pub host_base: usize,
    pub bytes: usize,
    pub user_data: usize,
    pub owner: Handle,
    pub flags: u32,
}

pub(super) type Visitor = unsafe extern "C" fn(Handle, *mut c_void) -> Status;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)+) => {
        pub(super) struct Rocr {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)+
        }

        impl Rocr {
            fn find(library: &'static Library) -> Result<Self> {
                // SAFETY: the types are those of ROCr's headers, and it is never unloaded.
                Ok(Self { $($name: unsafe { symbol(library, stringify!($name))? }),+ })
            }
        }
    };
}

functions! {
    hsa_init() -> Status;
    hsa_status_string(Status, *mut *const c_char) -> Status;
    hsa_system_get_info(u32, *mut c_void) -> Status;
    hsa_amd_register_system_event_handler(
        unsafe extern "C" fn(*const SystemEvent, *mut c_void) -> Status, *mut c_void) -> Status;

    hsa_iterate_agents(Visitor, *mut c_void) -> Status;
    hsa_agent_get_info(Handle, u32, *mut c_void) -> Status;
    hsa_agent_iterate_isas(Handle, Visitor, *mut c_void) -> Status;
    hsa_isa_get_info_alt(Handle, u32, *mut c_void) -> Status;

    hsa_amd_agent_iterate_memory_pools(Handle, Visitor, *mut c_void) -> Status;
    hsa_amd_memory_pool_get_info(Handle, u32, *mut c_void) -> Status;
    hsa_amd_agent_memory_pool_get_info(Handle, Handle, u32, *mut c_void) -> Status;
    hsa_amd_memory_pool_allocate(Handle, usize, u32, *mut *mut u8) -> Status;
    hsa_amd_memory_pool_free(*mut u8) -> Status;
    hsa_amd_agents_allow_access(u32, *const Handle, *const u32, *const u8) -> Status;
    hsa_amd_memory_lock_to_pool(usize, usize, *const Handle, c_int, Handle, u32, *mut usize) -> Status;
    hsa_amd_svm_attributes_set(usize, usize, *const [u64; 2], usize) -> Status;
    hsa_amd_memory_unlock(usize) -> Status;
    hsa_amd_memory_fill(usize, u32, usize) -> Status;
    hsa_amd_memory_async_copy(usize, Handle, usize, Handle, usize, u32, *const Handle, Handle) -> Status;
    hsa_amd_pointer_info(usize, *mut PointerInfo, *const c_void, *mut u32, *mut *mut Handle) -> Status;

    hsa_amd_signal_create(i64, u32, *const Handle, u64, *mut Handle) -> Status;
    hsa_signal_destroy(Handle) -> Status;
    hsa_signal_store_screlease(Handle, i64);
    hsa_signal_wait_scacquire(Handle, u32, i64, u64, u32) -> i64;
    hsa_amd_signal_async_handler(
        Handle, u32, i64, unsafe extern "C" fn(i64, *mut c_void) -> bool, *mut c_void) -> Status;

    hsa_queue_create(
        Handle, u32, u32, unsafe extern "C" fn(Status, *mut Queue, *mut c_void), *mut c_void,
        u32, u32, *mut *mut Queue) -> Status;
    hsa_queue_destroy(*mut Queue) -> Status;
    hsa_amd_profiling_set_profiler_enabled(*mut Queue, c_int) -> Status;
    hsa_amd_profiling_get_dispatch_time(Handle, Handle, *mut [u64; 2]) -> Status;

    hsa_code_object_reader_create_from_memory(*const u8, usize, *mut Handle) -> Status;
    hsa_code_object_reader_destroy(Handle) -> Status;
    hsa_executable_create_alt(u32, u32, *const c_char, *mut Handle) -> Status;
    hsa_executable_load_agent_code_object(Handle, Handle, Handle, *const c_char, *mut Handle) -> Status;
    hsa_executable_freeze(Handle, *const c_char) -> Status;
    hsa_executable_destroy(Handle) -> Status;
    hsa_executable_get_symbol_by_name(Handle, *const c_char, *const Handle, *mut Handle) -> Status;
    hsa_executable_symbol_get_info(Handle, u32, *mut c_void) -> Status;
}

/// # Safety
/// `F` is the type of the function.
unsafe fn symbol<F: Copy>(library: &'static Library, name: &str) -> Result<F> {
    // SAFETY: the caller's promise.
    match unsafe { library.get::<F>(name) } {
        Ok(function) => Ok(*function),
        Err(_) => refuse!(NotFound, "{LIBRARY} has no {name}: the AMD device needs ROCm 6"),
    }
}

impl Rocr {
    /// Finds it under `ROCM_PATH`, on the loader's path, or under `/opt/rocm`. It stays loaded.
    pub fn load() -> Result<Self> {
        let under = |prefix: &Path| prefix.join("lib").join(LIBRARY);
        let chosen = std::env::var_os("ROCM_PATH").filter(|prefix| !prefix.is_empty());
        let places = (chosen.map(|prefix| under(prefix.as_ref())).into_iter())
            .chain([PathBuf::from(LIBRARY), under("/opt/rocm".as_ref())]);
        let mut reasons = Vec::new();
        for place in places {
            // SAFETY: it is the runtime that the user has installed.
            match unsafe { Library::new(&place) } {
                Ok(library) => return Self::find(Box::leak(Box::new(library))),
                Err(why) => {
                    reasons.push(std::error::Error::source(&why).unwrap_or(&why).to_string())
                }
            }
        }
        refuse!(
            NotFound,
            "the AMD device needs ROCr, which cannot be loaded ({}). Install ROCm, or set ROCM_PATH \
             to where it is",
            reasons.join("; ")
        )
    }

    pub fn describe(&self, status: Status) -> String {
        let mut text = std::ptr::null();
        // SAFETY: on success it points at a static string.
        unsafe {
            match (self.hsa_status_string)(status, &mut text) {
                Status::SUCCESS => CStr::from_ptr(text).to_string_lossy().into_owned(),
                _ => format!("status {:#x}", status.0),
            }
        }
    }

    /// `action` completes "ROCr cannot ...".
    pub fn check(&self, status: Status, action: impl std::fmt::Display) -> Result<()> {
        let kind = match status {
            Status::SUCCESS => return Ok(()),
            Status::OUT_OF_RESOURCES | Status::INVALID_ALLOCATION => ErrorKind::OutOfMemory,
            _ => ErrorKind::System,
        };
        Err(Error::new(kind, format!("ROCr cannot {action} ({})", self.describe(status))))
    }

    /// What `query` writes, where it is given room for a `T`.
    pub fn get<T: bytemuck::Zeroable>(
        &self,
        action: &str,
        query: impl FnOnce(*mut T) -> Status,
    ) -> Result<T> {
        let mut value = T::zeroed();
        self.check(query(&raw mut value), action).map(|()| value)
    }

    /// All that `iterate` shows to the visitor that it is given.
    pub fn list(
        &self,
        iterate: impl FnOnce(Visitor, *mut c_void) -> Status,
    ) -> Result<Vec<Handle>> {
        unsafe extern "C" fn push(handle: Handle, list: *mut c_void) -> Status {
            // SAFETY: it is the vector below.
            unsafe { &mut *list.cast::<Vec<Handle>>() }.push(handle);
            Status::SUCCESS
        }
        let mut list = Vec::new();
        self.check(iterate(push, (&raw mut list).cast()), "list what it has").map(|()| list)
    }

    /// The reading of its clock.
    pub fn timestamp(&self) -> u64 {
        self.system_info(2)
    }

    pub fn ticks_per_second(&self) -> u64 {
        self.system_info(3)
    }

    /// Whether GPUs can be given any of the process's pages, at the host's own addresses.
    pub fn has_shared_virtual_memory(&self) -> bool {
        self.system_info(0x201) != 0
    }

    /// Such as `1.14.0`, which is ROCm 6.3's.
    pub fn version(&self) -> String {
        const BUILD_VERSION: u32 = 0x200;
        let text = std::ptr::with_exposed_provenance(self.system_info(BUILD_VERSION) as usize);
        // SAFETY: the attribute is the address of a static string.
        unsafe { CStr::from_ptr(text) }.to_string_lossy().trim_matches('"').into()
    }

    fn system_info(&self, attribute: u32) -> u64 {
        let mut value = 0u64;
        // SAFETY: no attribute above has more than 64 bits. It fails only before `hsa_init`.
        let _ = unsafe { (self.hsa_system_get_info)(attribute, (&raw mut value).cast()) };
        value
    }
}
