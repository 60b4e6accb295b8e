//! The buffer of requests, as the device libraries of ROCm 6 and 7 lay it out.
//!
//! A wave pops a request from the free stack, fills it in, pushes it on the ready stack and rings the
//! doorbell. It then waits for the request's flag to clear, reads the answers, and frees it. A link
//! in a stack is a request's index, with a tag in the bits above that, and 0 ends the stack.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::backend::MemoryKind;
use crate::backend::amd::memory::Memory;
use crate::error::Result;
use crate::pages::Pages;

/// One lane's arguments. The first two are replaced by its answer.
pub(super) type Words = [u64; 8];

type Payload = [Words; 64];

#[repr(C)]
struct Control {
    headers: u64,
    payloads: u64,
    doorbell: u64,
    free: u64,
    ready: AtomicU64,
    index_mask: u64,
}

#[repr(C)]
struct Header {
    next: u64,
    active_lanes: u64,
    service: u32,
    /// Bit 0 is set while the wave waits.
    flags: AtomicU32,
}

pub(super) struct Buffer {
    /// The control block, the headers, and then the payloads.
    pages: Pages,
    requests: usize,
}

impl Buffer {
    /// A wave does not look whether the free stack is empty, so there is a request for each.
    pub fn new(memory: &Memory, most_waves: usize, doorbell: u64) -> Result<Self> {
        let bytes = size_of::<Control>() + most_waves * size_of::<(Header, Payload)>();
        let pages = memory.allocate(MemoryKind::Pinned, bytes, align_of::<Control>())?;
        let this = Self { pages, requests: most_waves };
        let first_tag = this.index_mask() + 1;
        let control = Control {
            headers: this.header(0).addr() as u64,
            payloads: this.payload(0).addr() as u64,
            doorbell,
            free: first_tag,
            ready: AtomicU64::new(0),
            index_mask: this.index_mask(),
        };
        // SAFETY: the pages are new, zeroed and the host's, and have room for all of this.
        unsafe {
            this.control().write(control);
            (1..most_waves)
                .for_each(|next| (*this.header(next - 1)).next = first_tag | next as u64);
        }
        Ok(this)
    }

    pub fn address(&self) -> usize {
        self.pages.address()
    }

    fn index_mask(&self) -> u64 {
        self.requests.next_power_of_two() as u64 - 1
    }

    fn control(&self) -> *mut Control {
        with_exposed_provenance_mut(self.address())
    }

    fn header(&self, index: usize) -> *mut Header {
        self.control().wrapping_add(1).cast::<Header>().wrapping_add(index)
    }

    fn payload(&self, index: usize) -> *mut Payload {
        self.header(self.requests).cast::<Payload>().wrapping_add(index)
    }

    /// Gives `call` the service and the words of each lane that is waiting, a wave at a time.
    pub fn answer(&self, mut call: impl FnMut(u32, &mut Words)) {
        // SAFETY: it is within the pages, and the GPU changes it only atomically. Acquire: with a
        // wave's push.
        let mut link = unsafe { (*self.control()).ready.swap(0, Ordering::Acquire) };
        while link != 0 {
            let index = (link & self.index_mask()) as usize;
            assert!(index < self.requests, "a kernel has overwritten the buffer of host calls");
            let (header, payload) = (self.header(index), self.payload(index));
            // SAFETY: a request that has left the ready stack is the host's until its flag clears.
            unsafe {
                link = (*header).next;
                for lane in (0..64).filter(|lane| (*header).active_lanes >> lane & 1 == 1) {
                    call((*header).service, &mut (*payload)[lane]);
                }
                // Release: with the wave's polling.
                (*header).flags.fetch_and(!1, Ordering::Release);
            }
        }
    }
}
