//! One of ROCr's queues, as the memory of a ring.

use std::ffi::c_void;
use std::ptr::{NonNull, with_exposed_provenance_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::gpu::Gpu;
use super::rocr::{self, Handle, Status};
use super::service::Service;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::queue::{Ring, RingMemory};

const SMALLEST: usize = 64;
/// Left to ROCr, for its copies and its loader.
const ROCRS_QUEUES: usize = 8;

/// One of the queues that a GPU has for the process. They are counted here, since ROCr 7 fails an
/// assertion when the driver refuses one.
struct Permit(&'static Gpu);

impl Permit {
    fn take(gpu: &'static Gpu) -> Result<Self> {
        let (permit, most) = (Self(gpu), gpu.most_queues.saturating_sub(ROCRS_QUEUES));
        if gpu.queues.fetch_add(1, Ordering::Relaxed) >= most {
            refuse!(OutOfMemory, "the devices of one GPU have at most {most} queues in all");
        }
        Ok(permit)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.queues.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(super) struct Queue {
    gpu: &'static Gpu,
    raw: NonNull<rocr::Queue>,
    doorbell: Handle,
    /// ROCr tells it of errors until the queue is destroyed.
    service: Arc<Service>,
    /// Relaxed, with no partner: only the service thread sets it, and `drop` comes after that.
    is_halted: AtomicBool,
    _permit: Permit,
}

// SAFETY: ROCr's calls on a queue may come from any thread.
unsafe impl Send for Queue {}
// SAFETY: as for `Send`.
unsafe impl Sync for Queue {}

unsafe extern "C" fn on_error(status: Status, _: *mut rocr::Queue, service: *mut c_void) {
    // SAFETY: the queue keeps the service that it was created with.
    let service = unsafe { &*service.cast::<Service>() };
    let message = format!("a queue of the GPU failed ({})", service.gpu.rocr.describe(status));
    service.fail(Error::new(ErrorKind::DeviceLost, message));
}

impl Queue {
    /// A queue of `size` packets or, if there is no room for that, of fewer.
    pub fn new(service: &Arc<Service>, size: usize) -> Result<Arc<Self>> {
        const MULTI: u32 = 0;
        const UNKNOWN_NEED: u32 = u32::MAX;
        let (gpu, data) = (service.gpu, Arc::as_ptr(service).cast_mut().cast());
        let _permit = Permit::take(gpu)?;
        let (rocr, mut size, mut raw) =
            (gpu.rocr, size.min(gpu.largest_queue), std::ptr::null_mut());
        // SAFETY: the queue will keep the service. ROCr finds private memory as dispatches need it.
        let mut create = |size| unsafe {
            (rocr.hsa_queue_create)(
                gpu.agent,
                size as u32,
                MULTI,
                on_error,
                data,
                UNKNOWN_NEED,
                UNKNOWN_NEED,
                &mut raw,
            )
        };
        while let Err(error) = rocr.check(create(size), "make a queue") {
            size /= 2;
            if size < SMALLEST {
                return Err(error);
            }
        }
        let raw = NonNull::new(raw).expect("it was created");
        // SAFETY: ROCr's queues are `amd_queue_t`s.
        let doorbell = unsafe { (*raw.as_ptr()).doorbell };
        let (service, is_halted) = (Arc::clone(service), AtomicBool::new(false));
        let queue = Arc::new(Self { gpu, raw, doorbell, service, is_halted, _permit });
        // Always on, since a profiler may come at any time, and events need it too.
        // SAFETY: the queue is ROCr's.
        let status = unsafe { (rocr.hsa_amd_profiling_set_profiler_enabled)(raw.as_ptr(), 1) };
        rocr.check(status, "time a queue's packets").map(|()| queue)
    }

    pub fn ring_address(&self) -> usize {
        // SAFETY: the field never changes, and is read only while the device is being made.
        unsafe { (*self.raw.as_ptr()).base_address as usize }
    }

    pub fn size(&self) -> usize {
        // SAFETY: as in `ring_address`.
        unsafe { (*self.raw.as_ptr()).size as usize }
    }

    /// What a kernel's hidden arguments hold: its address, and the high halves of the addresses of
    /// private and of shared memory, which are the same for all queues.
    pub fn hidden_arguments(&self) -> [u64; 3] {
        let raw = self.raw.as_ptr();
        // SAFETY: as in `ring_address`.
        unsafe { [raw.addr() as u64, (*raw).private_aperture.into(), (*raw).group_aperture.into()] }
    }

    pub fn ring<O>(self: &Arc<Self>) -> Ring<O> {
        let raw = self.raw.as_ptr();
        // SAFETY: the slots, a power of two of them, and the index last as long as the queue, or
        // until it is halted, after which the timeline does not touch the ring.
        unsafe {
            let start = NonNull::new_unchecked(with_exposed_provenance_mut(self.ring_address()));
            let slots = NonNull::slice_from_raw_parts(start, self.size());
            let read_index = NonNull::new_unchecked(&raw mut (*raw).read_index);
            Ring::lent(Arc::clone(self) as _, slots, read_index)
        }
    }

    /// Aborts its packets by destroying it. After a fault, the driver has stopped it already.
    ///
    /// `hsa_queue_inactivate` would keep the ring, but frees what ROCr's thread uses to handle an
    /// error, and a kernel that has failed in one queue often fails in the others too.
    ///
    /// # Safety
    /// It is called once, and nothing touches the ring again.
    pub unsafe fn halt(&self) {
        self.is_halted.store(true, Ordering::Relaxed);
        let (rocr, raw) = (self.gpu.rocr, self.raw.as_ptr().expose_provenance());
        // SAFETY: the caller's promise.
        let destroy = move || unsafe { (rocr.hsa_queue_destroy)(with_exposed_provenance_mut(raw)) };
        if self.gpu.unless_faulted(destroy).ok() != Some(Status::SUCCESS) {
            self.gpu.unsettle();
        }
    }
}

impl RingMemory for Queue {
    fn announce(&self, end: u64) {
        // SAFETY: the index and the doorbell last as long as the ring, and ROCr moves neither.
        unsafe {
            // Release: pairs with the GPU's read of the index, and covers the packets.
            AtomicU64::from_ptr(&raw mut (*self.raw.as_ptr()).write_index)
                .store(end, Ordering::Release);
            (self.gpu.rocr.hsa_signal_store_screlease)(self.doorbell, end as i64 - 1);
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let is_halted = *self.is_halted.get_mut();
        // SAFETY: nothing else has the queue.
        let destroy = || unsafe { (self.gpu.rocr.hsa_queue_destroy)(self.raw.as_ptr()) };
        if !self.gpu.may_free() || !is_halted && destroy() != Status::SUCCESS {
            std::mem::forget(Arc::clone(&self.service));
        }
    }
}
