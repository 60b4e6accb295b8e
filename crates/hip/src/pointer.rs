//! Pointer arguments. Only C callers can make these, and HIP's contract is that each is null or
//! valid for the call. They are never references, since programs pass one place as several.

use std::ffi::{CStr, c_char};

use smallvec::SmallVec;

use crate::abi::Tagged;
use crate::error::{Result, require};

/// Something to read, or an array of such.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

/// A place to write, or an array of such.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Copy> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> usize {
        self.0.expose_provenance()
    }

    pub fn read(self) -> Result<T> {
        self.read_at(0)
    }

    /// An element of an array that the caller says is that long.
    pub fn read_at(self, index: usize) -> Result<T> {
        require(!self.is_null())?;
        // SAFETY: HIP's contract.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    /// An array that the caller says has `count` elements.
    pub fn read_all(self, count: usize) -> Result<SmallVec<[T; 4]>> {
        require(count <= aqlgraph::limits::MAX_EDGES)?;
        (0..count).map(|index| self.read_at(index)).collect()
    }

    /// For a pointer that stands for several types.
    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }
}

impl In<In<u8>> {
    /// For a list that the library passes to one of its own functions.
    ///
    /// # Safety
    /// The result is used only while `list` lives, and each address in it is what that function expects.
    pub unsafe fn list(list: &[usize]) -> Self {
        Self(list.as_ptr().cast())
    }
}

impl In<u8> {
    /// Fills `out` from a buffer that the caller says is that long.
    pub fn read_into(self, out: &mut [u8]) -> Result {
        require(!self.is_null())?;
        // SAFETY: HIP's contract.
        unsafe { self.0.copy_to(out.as_mut_ptr(), out.len()) };
        Ok(())
    }
}

impl In<c_char> {
    pub fn text(&self) -> Result<&CStr> {
        require(!self.is_null())?;
        // SAFETY: HIP's contract.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }
}

impl<T: Copy> Out<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> usize {
        self.0.expose_provenance()
    }

    /// Writes what `make` returns, and does not call it if there is nowhere to write.
    pub fn put(self, make: impl FnOnce() -> Result<T>) -> Result {
        require(!self.is_null())?;
        self.offer(make()?);
        Ok(())
    }

    pub fn write(self, value: T) -> Result {
        self.put(|| Ok(value))
    }

    /// Writes an optional result.
    pub fn offer(self, value: T) {
        self.offer_at(0, value);
    }

    pub fn offer_at(self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: HIP's contract.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
    }

    /// For an argument that is both given and returned.
    pub fn read(self) -> Result<T> {
        In(self.0).read()
    }

    /// For a pointer that stands for several types.
    pub fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }

    /// HIP's way to return a list: without an array it gives the length; with one of `count`
    /// places it fills those, pads with zeros, and lowers `count` to what it wrote.
    pub fn write_list<I: IntoIterator<Item = T>>(
        self,
        count: Out<usize>,
        len: usize,
        items: impl FnOnce() -> Result<I>,
    ) -> Result
    where
        T: Default,
    {
        if self.is_null() {
            return count.write(len);
        }
        let room = count.read()?;
        require(room <= aqlgraph::limits::MAX_EDGES)?;
        let mut items = items()?.into_iter();
        (0..room).for_each(|at| self.offer_at(at, items.next().unwrap_or_default()));
        count.write(room.min(len))
    }
}

impl Out<c_char> {
    /// Writes as much of `text` as fits in `room` bytes with its nul.
    pub fn offer_text(self, room: usize, text: &str) {
        if room > 0 {
            let bytes = text.bytes().take(room - 1).chain([0]);
            bytes.enumerate().for_each(|(at, byte)| self.offer_at(at, byte as c_char));
        }
    }
}

impl Out<Tagged<()>> {
    /// The member of its union that the tag names.
    pub fn member<T>(self) -> Out<T> {
        Out(self.0.wrapping_add(1).cast())
    }
}
