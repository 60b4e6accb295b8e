use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::{Allocation, Backing};
use crate::backend::MemoryKind;
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::pages::Pages;

/// A shared handle to a range of an allocation. Clones and slices see the same memory.
///
/// The host's reads and writes wait for conflicting work, and later work waits for them.
///
/// ```
/// # use aqlgraph::Device;
/// let buffer = Device::cpu()?.upload(&[1, 2, 3, 4])?;
/// buffer.slice(2..)?.write(&[30, 40])?;
/// assert_eq!(buffer.with(|all| all.iter().sum::<i32>())?, 73);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
pub struct Buffer<T> {
    pub(crate) allocation: Arc<Allocation>,
    start: usize,
    len: usize,
    elements: PhantomData<T>,
}

/// A buffer cut into equal chunks, of which each workgroup gets one as its `&mut [T]`.
///
/// ```
/// # use aqlgraph::{Device, Grid, Workgroup};
/// let device = Device::cpu()?;
/// let number = device.kernel("number", |wg: &Workgroup, out: &mut [usize]| out.fill(wg.index()))?;
/// let out = device.zeros(5)?;
/// device.stream()?.kernel(&number, Grid::groups(3, 1), (out.chunks(2),))?;
/// assert_eq!(out.to_vec()?, [0, 0, 1, 1, 2]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "it is only an argument for a node"]
pub struct Chunks<'a, T> {
    pub(crate) buffer: &'a Buffer<T>,
    /// None for the whole buffer, even an empty one.
    pub(crate) size: Option<usize>,
}

fn layout_of<T>(len: usize) -> Result<Layout> {
    if size_of::<T>() == 0 {
        refuse!(InvalidArgument, "a buffer's elements cannot be zero-sized");
    }
    let Ok(layout) = Layout::array::<T>(len) else {
        refuse!(OutOfMemory, "cannot allocate {len} elements of {} bytes", size_of::<T>());
    };
    Ok(layout)
}

impl Device {
    fn buffer<T>(
        &self,
        len: usize,
        back: impl FnOnce(Layout) -> Result<Backing>,
    ) -> Result<Buffer<T>> {
        self.0.check_process()?;
        let allocation = Allocation::new(&self.0, back(layout_of::<T>(len)?)?);
        Ok(Buffer { allocation, start: 0, len, elements: PhantomData })
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer(len, |layout| {
            let pages =
                self.0.backend.allocate(MemoryKind::Device, layout.size(), layout.align())?;
            self.0.backend.clear(&pages, layout.size())?;
            Ok(Backing::Device(pages))
        })
    }

    /// A buffer of `len` zeros in the host's memory. Kernels can use it like any other, but a copy
    /// between two of these is made by a host thread.
    pub fn host_zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer(len, |layout| {
            self.0
                .backend
                .allocate(MemoryKind::Pinned, layout.size(), layout.align())
                .map(Backing::Host)
        })
    }

    /// A buffer with a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        self.buffer_with(MemoryKind::Device, data)
    }

    /// A copy of `data` for the device to read, made without waiting for the device.
    pub(crate) fn staged<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        self.buffer_with(MemoryKind::Pinned, data)
    }

    fn buffer_with<T: Pod>(&self, kind: MemoryKind, data: &[T]) -> Result<Buffer<T>> {
        self.buffer(data.len(), |layout| {
            let pages = self.0.backend.allocate(kind, layout.size(), layout.align())?;
            let source = data.as_ptr().expose_provenance();
            // SAFETY: nobody else has the pages yet.
            unsafe { self.0.backend.copy(pages.address(), source, layout.size())? };
            Ok(Backing::Device(pages))
        })
    }

    /// A buffer with `data`'s contents. The CPU device takes its memory rather than copying it.
    pub fn adopt<T: Pod>(&self, data: Vec<T>) -> Result<Buffer<T>> {
        if !self.0.capabilities.pageable {
            return self.upload(&data);
        }
        let len = data.len();
        self.buffer(len, |_| Ok(Backing::Adopted(Pages::from_vec(data), len)))
    }

    pub(crate) fn scratch<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer(len, |layout| Ok(Backing::Scratch(layout)))
    }
}

impl<T> Buffer<T> {
    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A handle to a part of this buffer.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            refuse!(
                InvalidArgument,
                "the range {start}..{end} is not within a buffer of {} elements",
                self.len
            );
        }
        Ok(Self { start: self.start + start as usize, len: (end - start) as usize, ..self.clone() })
    }

    /// The argument for a `&mut [T]` of which workgroup *i* gets chunk *i*. The last may be short,
    /// and there must be as many chunks as workgroups. If the buffer has a whole number of elements
    /// for each item, a chunk must have those of one workgroup's items.
    pub fn chunks(&self, size: usize) -> Chunks<'_, T> {
        Chunks { buffer: self, size: Some(size) }
    }

    /// The argument for a `&mut [T]` of a task, a host function or a single workgroup.
    pub fn whole(&self) -> Chunks<'_, T> {
        Chunks { buffer: self, size: None }
    }

    /// Its bytes within the allocation.
    #[inline]
    pub(crate) fn bytes(&self) -> Range<usize> {
        self.start * size_of::<T>()..(self.start + self.len) * size_of::<T>()
    }

    #[inline]
    pub(super) fn elements(&self) -> Result<*mut [T]> {
        let Some(address) = self.allocation.address() else {
            refuse!(InvalidArgument, "scratch memory exists only inside its graph's launches");
        };
        let start = std::ptr::with_exposed_provenance_mut(address + self.bytes().start);
        Ok(std::ptr::slice_from_raw_parts_mut(start, self.len))
    }
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self { allocation: Arc::clone(&self.allocation), ..*self }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = self.start..self.start + self.len;
        f.debug_struct("Buffer")
            .field("allocation", &self.allocation.id)
            .field("range", &range)
            .finish()
    }
}
