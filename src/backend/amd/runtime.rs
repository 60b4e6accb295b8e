//! The process's one ROCr, which is never shut down, and its GPUs.

use std::ffi::c_void;
use std::sync::OnceLock;

use super::gpu::Gpu;
use super::rocr::{Rocr, Status, SystemEvent};
use crate::code_object::Target;
use crate::discovery;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::process;

/// With the generation of the process that opened them.
static GPUS: OnceLock<(u32, Vec<Gpu>)> = OnceLock::new();

/// A GPU as ROCr describes it.
#[derive(Clone, Debug)]
pub struct GpuInfo {
    /// What its code is compiled for.
    pub target: Target,
    /// For people to read.
    pub name: String,
    /// As `HIP_VISIBLE_DEVICES` takes it.
    pub uuid: String,
    /// Its compute units.
    pub compute_units: u32,
    /// Its own memory.
    pub memory_bytes: u64,
}

/// All GPUs, whatever `HIP_VISIBLE_DEVICES` says. This opens ROCr.
pub fn gpus() -> Result<Vec<GpuInfo>> {
    Ok(all()?.iter().map(|gpu| gpu.info.clone()).collect())
}

/// The `index`th of the GPUs that the process may use.
pub(super) fn visible_gpu(index: usize) -> Result<&'static Gpu> {
    let (gpus, visible) = (all()?, visible_gpus());
    match visible.get(index) {
        Some(&gpu) => Ok(gpu),
        None if visible.len() < gpus.len() => refuse!(
            NotFound,
            "there is no AMD GPU {index}: HIP_VISIBLE_DEVICES leaves {} of {}",
            visible.len(),
            gpus.len()
        ),
        None => refuse!(NotFound, "there is no AMD GPU {index}: ROCr finds {}", gpus.len()),
    }
}

/// The GPUs that the process may use, if ROCr is open.
pub(super) fn visible_gpus() -> Vec<&'static Gpu> {
    let uuids: Vec<_> = opened().iter().map(|gpu| gpu.info.uuid.clone()).collect();
    discovery::visible(&uuids).into_iter().map(|nth| &opened()[nth]).collect()
}

/// The GPUs, if ROCr is open.
pub(super) fn opened() -> &'static [Gpu] {
    GPUS.get().map_or(&[], |(_, gpus)| gpus)
}

fn all() -> Result<&'static [Gpu]> {
    process::watch_forks();
    let (generation, gpus) = match GPUS.get() {
        Some(opened) => opened,
        None => {
            // Under no lock, since a library's constructor may come here while another thread waits
            // for the loader. ROCr counts those who open it, and the first one's list is kept.
            let gpus = open()?;
            GPUS.get_or_init(|| (process::generation(), gpus))
        }
    };
    if *generation != process::generation() {
        refuse!(Forked, "ROCr was opened before `fork`, so this process cannot use a GPU");
    }
    Ok(gpus)
}

fn open() -> Result<Vec<Gpu>> {
    let rocr = Rocr::load()?;
    // SAFETY: it may be called at any time.
    let init = || match unsafe { (rocr.hsa_init)() } {
        Status::SUCCESS => Ok(()),
        status => Err(status),
    };
    if let Err(status) = discovery::retry(init, |&status| status == Status::OUT_OF_RESOURCES) {
        refuse!(
            NotFound,
            "there is no AMD GPU that this process can open: /dev/kfd is missing, not permitted or \
             full ({})",
            rocr.describe(status)
        );
    }
    let rocr: &'static Rocr = Box::leak(Box::new(rocr));
    // SAFETY: the handler needs no data.
    let status =
        unsafe { (rocr.hsa_amd_register_system_event_handler)(on_event, std::ptr::null_mut()) };
    rocr.check(status, "report faults")?;
    Gpu::find_all(rocr)
}

/// Without a handler that succeeds, ROCr aborts the process.
unsafe extern "C" fn on_event(event: *const SystemEvent, _: *mut c_void) -> Status {
    const MEMORY_FAULT: u32 = 0;
    const HARDWARE_EXCEPTION: u32 = 1;
    // SAFETY: ROCr passes an event, and both kinds begin with their agent.
    let event = unsafe { &*event };
    let message = match event.kind {
        MEMORY_FAULT => format!("the GPU had a memory fault at {:#x}", event.address),
        HARDWARE_EXCEPTION => "the GPU hung or was reset".into(),
        // Such as memory that it cannot free. The GPU goes on running, so nothing may be failed.
        _ => return Status::SUCCESS,
    };
    for gpu in opened().iter().filter(|gpu| gpu.agent == event.agent) {
        gpu.set_fault(Error::new(ErrorKind::DeviceLost, &message));
    }
    Status::SUCCESS
}
