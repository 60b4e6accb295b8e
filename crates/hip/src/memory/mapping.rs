//! Ranges of the process's own addresses, whose pages the CPU device moves about.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{null_mut, with_exposed_provenance_mut};

use crate::error::{Code, Result};

/// Pages are moved in multiples of this, which bounds the kernel's number of memory areas.
pub const GRANULE: usize = 256 << 10;

pub const PAGE: usize = 4096;
pub const HUGE_PAGE: usize = 2 << 20;

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;
const PRIVATE: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// It takes a page from the system when that is first touched, and is unmapped when it is dropped.
pub struct Mapping(Range<usize>);

fn pointer(address: usize) -> *mut c_void {
    with_exposed_provenance_mut(address)
}

/// The address that `mmap` or `mremap` has just returned.
fn mapped(address: *mut c_void) -> Result<usize> {
    if address == libc::MAP_FAILED {
        let why = std::io::Error::last_os_error();
        return Err(Code::OutOfMemory.because(format_args!("cannot map memory: {why}")));
    }
    Ok(address.expose_provenance())
}

impl Mapping {
    /// `bytes` is a multiple of the page size.
    pub fn new(bytes: usize) -> Result<Self> {
        let align = if bytes >= HUGE_PAGE { HUGE_PAGE } else { PAGE };
        let mapping = Self::aligned(0, bytes, align, READ_WRITE)?;
        if align == HUGE_PAGE {
            // SAFETY: it is only advice, about this mapping.
            unsafe { libc::madvise(pointer(mapping.address()), bytes, libc::MADV_HUGEPAGE) };
        }
        Ok(mapping)
    }

    /// Addresses with no memory, which fault if they are touched. They begin at `hint`, if that is free.
    pub fn reserve(hint: usize, bytes: usize, align: usize) -> Result<Self> {
        Self::aligned(hint, bytes, align, libc::PROT_NONE)
    }

    /// Memory that can be [mapped](Self::alias) at several addresses. It holds no file descriptor.
    pub fn shareable(bytes: usize) -> Result<Self> {
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping disturbs no other.
        let start = mapped(unsafe { libc::mmap(null_mut(), bytes, READ_WRITE, flags, -1, 0) })?;
        Ok(Self(start..start + bytes))
    }

    /// Makes `range`, in this reservation, another name for the first bytes of `shareable`.
    pub fn alias(&self, range: Range<usize>, shareable: &Self) -> Result {
        assert!(self.contains(&range) && range.len() <= shareable.0.len());
        let (source, flags) =
            (pointer(shareable.address()), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
        // SAFETY: with an old size of 0 it leaves the source alone, and replaces only what this owns.
        mapped(unsafe { libc::mremap(source, 0, range.len(), flags, pointer(range.start)) })
            .map(drop)
    }

    /// Undoes [`Self::alias`]. The addresses stay reserved.
    pub fn unalias(&self, range: Range<usize>) -> Result {
        assert!(self.contains(&range));
        let flags = PRIVATE | libc::MAP_FIXED;
        // SAFETY: it replaces only what this owns.
        mapped(unsafe {
            libc::mmap(pointer(range.start), range.len(), libc::PROT_NONE, flags, -1, 0)
        })
        .map(drop)
    }

    pub fn contains(&self, range: &Range<usize>) -> bool {
        self.0.start <= range.start && range.end <= self.0.end
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    fn aligned(hint: usize, bytes: usize, align: usize, protection: i32) -> Result<Self> {
        let padded = bytes.checked_add(align.saturating_sub(PAGE)).ok_or(Code::OutOfMemory)?;
        // SAFETY: a new mapping disturbs no other.
        let base =
            mapped(unsafe { libc::mmap(pointer(hint), padded, protection, PRIVATE, -1, 0) })?;
        let start = base.next_multiple_of(align);
        drop([Self(base..start), Self(start + bytes..base + padded)]);
        Ok(Self(start..start + bytes))
    }

    pub fn address(&self) -> usize {
        self.0.start
    }

    /// Gives its pages back to the system.
    pub fn discard(&self) {
        discard(self.address(), self.0.len());
    }

    /// Takes the pages of `bytes` at `from`, and puts them at `to` in `target`. Both ranges stay
    /// usable, and lose their contents. All three numbers are multiples of [`GRANULE`].
    pub fn move_pages(&self, from: usize, target: &Self, to: usize, bytes: usize) {
        assert!(from + bytes <= self.0.len() && to + bytes <= target.0.len());
        let (source, destination) =
            (pointer(self.address() + from), pointer(target.address() + to));
        // In two steps, since a move to a fixed address can fail after it has unmapped that address.
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_DONTUNMAP;
        // SAFETY: the range lies in this mapping, and stays mapped.
        let taken = unsafe { libc::mremap(source, bytes, bytes, flags, null_mut::<c_void>()) };
        if taken != libc::MAP_FAILED {
            let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
            // SAFETY: nothing else knows `taken`, and what it replaces lies in `target`.
            if unsafe { libc::mremap(taken, bytes, bytes, flags, destination) } == libc::MAP_FAILED
            {
                drop(Self(taken.addr()..taken.addr() + bytes));
            }
        } else if bytes > GRANULE
            && std::io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT)
        {
            // Earlier moves have left several of the kernel's areas here, and it moves one at a time.
            let half = (bytes / 2).next_multiple_of(GRANULE);
            self.move_pages(from, target, to, half);
            self.move_pages(from + half, target, to + half, bytes - half);
        } else {
            // Linux before 5.7 cannot move them, so the target takes new pages as it needs them.
            discard(source.addr(), bytes);
        }
    }
}

fn discard(address: usize, bytes: usize) {
    // SAFETY: the callers pass a range of a mapping, which holds plain bytes and stays usable.
    unsafe { libc::madvise(pointer(address), bytes, libc::MADV_DONTNEED) };
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            // SAFETY: it owns these addresses.
            unsafe { libc::munmap(pointer(self.address()), self.0.len()) };
        }
    }
}

/// Whether the process has every page of `range`.
pub fn is_mapped(range: &Range<usize>) -> bool {
    let start = range.start - range.start % PAGE;
    // SAFETY: with `MS_ASYNC`, Linux only checks the range.
    unsafe { libc::msync(pointer(start), range.end - start, libc::MS_ASYNC) == 0 }
}

/// What the system could give without swapping.
pub fn available_bytes() -> Option<usize> {
    let facts = std::fs::read_to_string("/proc/meminfo").ok()?;
    let line = facts.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    line.trim().strip_suffix(" kB")?.parse::<usize>().ok()?.checked_mul(1024)
}
