//! Kernels' calls to the host, by which ROCm's device libraries print and grow their heap.
//!
//! All of a device's queues share one buffer of requests, so a captured dispatch may go to any of
//! them. It comes with the first kernel that asks, as does the thread that answers.

mod buffer;
#[cfg(target_os = "linux")]
mod printf;
mod services;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use self::buffer::Buffer;
use self::services::Services;
use super::gpu::Gpu;
use super::memory::Memory;
use super::rocr::BLOCKED;
use super::service::Service;
use super::signals::OwnedSignal;
use crate::backend::UserCode;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

pub(super) struct HostCalls {
    memory: Arc<Memory>,
    service: Arc<Service>,
    listener: Mutex<Option<Listener>>,
}

struct Listener {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    gpu: &'static Gpu,
    buffer: Buffer,
    /// A wave adds 1 after each request.
    doorbell: OwnedSignal,
    /// Relaxed: the doorbell's change follows the store, and orders it.
    is_stopping: AtomicBool,
}

impl HostCalls {
    pub fn new(memory: &Arc<Memory>, service: &Arc<Service>) -> Self {
        Self {
            memory: Arc::clone(memory),
            service: Arc::clone(service),
            listener: Mutex::default(),
        }
    }

    /// What `hidden_hostcall_buffer` holds.
    pub fn address(&self) -> Result<u64> {
        let mut listener = lock(&self.listener);
        if listener.is_none() {
            *listener = Some(self.listen().map_err(|why| why.about("kernels' calls to the host"))?);
        }
        Ok(listener.as_ref().expect("it was just made").shared.buffer.address() as u64)
    }

    fn listen(&self) -> Result<Listener> {
        let gpu = self.service.gpu;
        let doorbell = OwnedSignal::new(gpu, true)?;
        let buffer = Buffer::new(&self.memory, gpu.most_waves(), doorbell.handle())?;
        let shared =
            Arc::new(Shared { gpu, buffer, doorbell, is_stopping: AtomicBool::new(false) });
        let (own, services) = (Arc::clone(&shared), Services::new(&self.memory, &self.service));
        let thread = thread::Builder::new().name("aql-hostcall".into());
        match thread.spawn(move || own.answer(services)) {
            Ok(thread) => Ok(Listener { shared, thread: Some(thread) }),
            Err(why) => Err(Error::new(ErrorKind::System, format!("cannot start a thread: {why}"))),
        }
    }
}

impl Shared {
    /// The thread's life.
    fn answer(&self, mut services: Services) {
        const NOT_EQUAL: u32 = 1;
        // A kernel waits for whatever this thread runs, so that must not wait for the kernel.
        let _engine = UserCode::enter();
        // AMD's HIP looks every few milliseconds, so it does not show that every GPU interrupts.
        let patience = self.gpu.rocr.ticks_per_second() / 10;
        let (wait, mut rung) = (self.gpu.rocr.hsa_signal_wait_scacquire, 0);
        while !self.is_stopping.load(Ordering::Relaxed) {
            self.buffer.answer(|service, words| services.call(service, words));
            // SAFETY: the signal is ROCr's. A request that `answer` has missed changes it later.
            rung = unsafe { wait(self.doorbell.handle(), NOT_EQUAL, rung, patience, BLOCKED) };
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let Shared { gpu, doorbell, is_stopping, .. } = &*self.shared;
        is_stopping.store(true, Ordering::Relaxed);
        let thread = self.thread.take().expect("it is dropped once");
        // After a fault the thread ends when its wait times out, and a child of `fork` has none.
        if gpu.may_free() {
            // SAFETY: the signal is ROCr's, and no kernel is left to change it.
            unsafe { (gpu.rocr.hsa_signal_store_screlease)(doorbell.handle(), -1) };
            // A panic has been reported where it happened.
            let _ = thread.join();
        } else {
            std::mem::forget(thread);
        }
    }
}
