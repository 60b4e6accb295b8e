use std::alloc::Layout;
use std::any::TypeId;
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

/// What scratch memory is aligned to at least, so that it can be cast before it has an address.
const SCRATCH_ALIGN: usize = 64;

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
    /// Its first byte within the allocation.
    offset: usize,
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

/// A buffer cut into equal chunks, of which each workgroup may read one and some elements around
/// it, as its [`Window`](crate::Window).
#[derive(Clone, Copy, Debug)]
#[must_use = "it is only an argument for a node"]
pub struct Windows<'a, T> {
    pub(crate) buffer: &'a Buffer<T>,
    pub(crate) chunk: usize,
    pub(crate) halo: usize,
}

/// `range` with both its ends, if it lies within the `len` `units` of `whole`.
pub(super) fn within(
    range: impl RangeBounds<usize>,
    len: usize,
    whole: &str,
    units: &str,
) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        refuse!(InvalidArgument, "the range {start}..{end} is not within {whole} of {len} {units}");
    }
    Ok(start as usize..end as usize)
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
    pub(super) fn buffer<T>(
        &self,
        len: usize,
        back: impl FnOnce(Layout) -> Result<Backing>,
    ) -> Result<Buffer<T>> {
        self.0.check_process()?;
        let allocation = Allocation::new(&self.0, back(layout_of::<T>(len)?)?);
        Ok(Buffer { allocation, offset: 0, len, elements: PhantomData })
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
        self.buffer(data.len(), |layout| self.copy_in(kind, data, layout).map(Backing::Device))
    }

    /// New memory with a copy of `data`, which has this `layout`.
    pub(super) fn copy_in<T: Pod>(
        &self,
        kind: MemoryKind,
        data: &[T],
        layout: Layout,
    ) -> Result<Pages> {
        let pages = self.0.backend.allocate(kind, layout.size(), layout.align())?;
        let source = data.as_ptr().expose_provenance();
        // SAFETY: nobody else has the pages yet.
        unsafe { self.0.backend.copy(pages.address(), source, layout.size())? };
        Ok(pages)
    }

    /// A buffer with `data`'s contents. The CPU device takes its memory rather than copying it.
    pub fn adopt<T: Pod>(&self, data: Vec<T>) -> Result<Buffer<T>> {
        if self.0.backend.is_hardware() {
            return self.upload(&data);
        }
        let len = data.len();
        self.buffer(len, |_| Ok(Backing::Adopted(Pages::from_vec(data), (len, TypeId::of::<T>()))))
    }

    pub(crate) fn scratch<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer(len, |layout| {
            Ok(Backing::Scratch(layout.align_to(SCRATCH_ALIGN).unwrap_or(layout)))
        })
    }
}

impl<T: Pod> Buffer<T> {
    /// A handle to the same bytes, as elements of another type. They must be a whole number of
    /// those, and be aligned for them.
    ///
    /// ```
    /// # use aqlgraph::Device;
    /// let bytes = Device::cpu()?.upload(&[1u8; 12])?;
    /// assert_eq!(bytes.slice(4..)?.cast::<u32>()?.to_vec()?, [0x0101_0101; 2]);
    /// assert!(bytes.slice(1..5)?.cast::<u32>().is_err());
    /// # Ok::<(), aqlgraph::Error>(())
    /// ```
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        let (bytes, element) = (self.bytes().len(), layout_of::<U>(1)?);
        let (size, align, name) = (element.size(), element.align(), std::any::type_name::<U>());
        if !bytes.is_multiple_of(size) {
            refuse!(
                InvalidArgument,
                "{bytes} bytes are no whole number of `{name}`, of {size} each"
            );
        }
        if !self.is_aligned_to(align) {
            if self.is_empty() {
                return Device(self.allocation.device.clone()).zeros(0);
            }
            refuse!(InvalidArgument, "the buffer is not aligned to the {align} bytes of `{name}`");
        }
        let allocation = Arc::clone(&self.allocation);
        Ok(Buffer { allocation, offset: self.offset, len: bytes / size, elements: PhantomData })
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
        let range = within(range, self.len, "a buffer", "elements")?;
        let offset = self.offset + range.start * size_of::<T>();
        Ok(Self { offset, len: range.len(), ..self.clone() })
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

    /// The argument for a [`Window`](crate::Window), through which workgroup *i* may read chunk *i*
    /// and `halo` elements on each side of it. The rules of [`Buffer::chunks`] apply.
    pub fn windows(&self, chunk: usize, halo: usize) -> Windows<'_, T> {
        Windows { buffer: self, chunk, halo }
    }

    /// Whether its address is a multiple of `align`, wherever scratch memory is put.
    pub(crate) fn is_aligned_to(&self, align: usize) -> bool {
        let base = match self.allocation.backing {
            Backing::Scratch(layout) if layout.align() < align => return false,
            _ => self.allocation.address().unwrap_or(0),
        };
        (base + self.offset).is_multiple_of(align)
    }

    /// Its bytes within the allocation.
    #[inline]
    pub(crate) fn bytes(&self) -> Range<usize> {
        self.offset..self.offset + self.len * size_of::<T>()
    }

    #[inline]
    pub(super) fn elements(&self) -> Result<*mut [T]> {
        let Some(address) = self.allocation.address() else {
            refuse!(InvalidArgument, "scratch memory exists only inside its graph's launches");
        };
        let start = std::ptr::with_exposed_provenance_mut(address + self.bytes().start);
        Ok(std::ptr::slice_from_raw_parts_mut(start, self.len))
    }

    #[inline]
    pub(super) fn writable_elements(&self) -> Result<*mut [T]> {
        if self.allocation.is_read_only() {
            refuse!(InvalidArgument, "the buffer is read-only; `wrap_mut` makes a writable one");
        }
        self.elements()
    }
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self { allocation: Arc::clone(&self.allocation), ..*self }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("allocation", &self.allocation.id)
            .field("bytes", &self.bytes())
            .finish()
    }
}
