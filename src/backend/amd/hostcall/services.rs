//! What a kernel can ask of the host.

use std::sync::Arc;

use hashbrown::HashMap;
use slab::Slab;

use super::buffer::Words;
use crate::backend::MemoryKind;
use crate::backend::amd::heap::SLAB_BYTES;
use crate::backend::amd::memory::Memory;
use crate::backend::amd::service::Service;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::pages::Pages;

/// The device libraries' numbers for them.
const FUNCTION_CALL: u32 = 1;
const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;

pub(super) struct Services {
    memory: Arc<Memory>,
    service: Arc<Service>,
    /// The words so far of each `printf` that a lane is in the middle of.
    messages: Slab<Vec<u64>>,
    /// What the heap has taken beyond its first slabs, by address.
    blocks: HashMap<u64, Pages>,
}

impl Services {
    pub fn new(memory: &Arc<Memory>, service: &Arc<Service>) -> Self {
        let (memory, service) = (Arc::clone(memory), Arc::clone(service));
        Self { memory, service, messages: Slab::new(), blocks: HashMap::new() }
    }

    /// A request that makes no sense stops the device, since its kernel would go on without an answer.
    pub fn call(&mut self, service: u32, words: &mut Words) {
        if let Err(why) = self.try_call(service, words) {
            self.service.fail(Error::new(ErrorKind::DeviceLost, format!("a kernel {why}")));
        }
    }

    fn try_call(&mut self, service: u32, words: &mut Words) -> Result<()> {
        match (service, *words) {
            (FUNCTION_CALL, [function, ..]) if function != 0 => call_function(words),
            (PRINTF, _) => self.add_to_message(words)?,
            (DEVICE_MEMORY, [0, bytes, ..]) => words[0] = self.allocate(bytes).unwrap_or(0),
            (DEVICE_MEMORY, [address, ..]) if self.blocks.remove(&address).is_some() => {}
            (DEVICE_MEMORY, [address, ..]) => {
                refuse!(InvalidArgument, "freed {address:#x}, which it had not got from `malloc`")
            }
            _ => refuse!(Unsupported, "asked the host for service {service}, which it lacks"),
        }
        Ok(())
    }

    /// The allocator knows a large block by its page boundary, and finds a slab by rounding down.
    fn allocate(&mut self, bytes: u64) -> Option<u64> {
        const PAGE: usize = 4096;
        let bytes = usize::try_from(bytes).ok()?;
        let allocate = |align| self.memory.allocate(MemoryKind::Device, bytes, align).ok();
        // ROCr aligns a slab of its own accord, and asking for that would double its size.
        let mut pages = allocate(PAGE)?;
        if bytes == SLAB_BYTES && !pages.address().is_multiple_of(SLAB_BYTES) {
            pages = allocate(SLAB_BYTES)?;
        }
        let address = pages.address() as u64;
        self.blocks.insert(address, pages);
        Some(address)
    }

    /// A message comes in pieces of up to seven words, after one that describes the piece.
    fn add_to_message(&mut self, words: &mut Words) -> Result<()> {
        const IS_FIRST: u64 = 1;
        const IS_LAST: u64 = 2;
        const ID_SHIFT: u32 = 8;
        let [described, piece @ ..] = *words;
        let id = match described & IS_FIRST {
            0 => (described >> ID_SHIFT) as usize,
            _ => self.messages.insert(Vec::new()),
        };
        let Some(message) = self.messages.get_mut(id) else {
            refuse!(InvalidArgument, "went on with a `printf` that it had not begun");
        };
        message.extend(&piece[..(described >> 5 & 7) as usize]);
        words[0] = match described & IS_LAST {
            0 => (id as u64) << ID_SHIFT | described & 0xff & !IS_FIRST,
            _ => {
                let message = self.messages.remove(id);
                self.print(&message) as u64
            }
        };
        Ok(())
    }

    /// The first word is 0 for standard output and 1 for standard error. Returns what `printf` does.
    #[cfg(target_os = "linux")]
    fn print(&self, message: &[u64]) -> i64 {
        use super::printf::{self, Stream};
        let (stream, text) = match message {
            [0, rest @ ..] => (Stream::Output, printf::format(rest)),
            [1, rest @ ..] => (Stream::Error, printf::format(rest)),
            _ => return -1,
        };
        let Some(text) = text else { return -1 };
        if stream == Stream::Error {
            let text = String::from_utf8_lossy(&text);
            // A trap follows, which does not say why.
            if text.contains(": Device-side assertion `") {
                self.service.explain_next_failure(text.trim_end());
            }
        }
        if printf::write(stream, &text) { text.len() as i64 } else { -1 }
    }

    /// ROCr is only for Linux.
    #[cfg(not(target_os = "linux"))]
    fn print(&self, _: &[u64]) -> i64 {
        -1
    }
}

/// The words are the address of a function of the host's, and its arguments.
fn call_function(words: &mut Words) {
    type Function = unsafe extern "C" fn(answer: *mut [u64; 2], arguments: *const [u64; 7]);
    let ([address, arguments @ ..], mut answer) = (*words, [0; 2]);
    let function = std::ptr::with_exposed_provenance::<()>(address as usize);
    // SAFETY: `__ockl_call_host_function` takes a function of that type, and whoever looked the kernel
    // up has answered for what it does.
    unsafe { std::mem::transmute::<*const (), Function>(function)(&mut answer, &arguments) };
    words[..2].copy_from_slice(&answer);
}
