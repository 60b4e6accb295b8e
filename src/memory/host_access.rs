//! The host's reads and writes of a buffer.

use std::any::TypeId;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Backing, Buffer};
use crate::command_buffer::Use;
use crate::error::{Result, refuse};
use crate::timeline::Intent;

impl<T: Pod> Buffer<T> {
    #[inline]
    fn used(&self, writes: bool) -> Use {
        Use { resource: self.allocation.id, range: self.bytes(), writes }
    }

    #[inline]
    pub(crate) fn check_len(&self, len: usize) -> Result<()> {
        if len != self.len() {
            refuse!(
                InvalidArgument,
                "the buffer has {} elements, but the other side has {len}",
                self.len()
            );
        }
        Ok(())
    }

    /// Copies the contents out of memory that the host cannot see. The caller has access to them.
    fn fetch(&self, out: &mut [T]) -> Result<()> {
        let (target, source) = (out.as_mut_ptr().expose_provenance(), self.elements()?.addr());
        // SAFETY: the timeline keeps writers away, and `out` is as long.
        unsafe { self.allocation.device.backend.copy(target, source, size_of_val(out)) }
    }

    /// Like `fetch`, into a new vector.
    fn fetched(&self) -> Result<Vec<T>> {
        let Ok(mut vec) = bytemuck::allocation::try_zeroed_vec(self.len()) else {
            refuse!(OutOfMemory, "cannot allocate {} bytes", self.bytes().len());
        };
        self.fetch(&mut vec).map(|()| vec)
    }

    /// The reverse of `fetch`.
    fn send(&self, data: &[T]) -> Result<()> {
        let (target, source) = (self.elements()?.addr(), data.as_ptr().expose_provenance());
        // SAFETY: the timeline keeps all others away, and `data` is as long.
        unsafe { self.allocation.device.backend.copy(target, source, size_of_val(data)) }
    }

    fn access<R>(&self, writes: bool, intent: Intent, body: impl FnOnce() -> R) -> Result<R> {
        self.allocation.device.access(&self.used(writes), intent, body)
    }

    /// A copy of the contents. If failed work should have written any of them, gives its error.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let (elements, mut vec) = (self.elements()?, Vec::new());
        if !self.allocation.is_host_visible() {
            return self.access(false, Intent::Inspect, || self.fetched())?;
        }
        if vec.try_reserve_exact(self.len()).is_err() {
            refuse!(OutOfMemory, "cannot allocate {} bytes", self.bytes().len());
        }
        // SAFETY: the timeline keeps writers away meanwhile.
        let copy = || vec.extend_from_slice(unsafe { &*elements });
        self.allocation.device.copy_in_order(&self.used(false), Intent::Inspect, copy)?;
        Ok(vec)
    }

    /// Like [`Buffer::to_vec`], but into `out`, whose length must match.
    pub fn read(&self, out: &mut [T]) -> Result<()> {
        self.check_len(out.len())?;
        let elements = self.elements()?;
        if !self.allocation.is_host_visible() {
            return self.access(false, Intent::Inspect, || self.fetch(out))?;
        }
        // SAFETY: the timeline keeps writers away meanwhile.
        let copy = || out.copy_from_slice(unsafe { &*elements });
        self.allocation.device.copy_in_order(&self.used(false), Intent::Inspect, copy)
    }

    /// Replaces the contents with `data`, whose length must match.
    pub fn write(&self, data: &[T]) -> Result<()> {
        self.check_len(data.len())?;
        let elements = self.writable_elements()?;
        if !self.allocation.is_host_visible() {
            return self.access(true, Intent::Overwrite, || self.send(data))?;
        }
        // SAFETY: the timeline keeps all others away meanwhile.
        let copy = || unsafe { &mut *elements }.copy_from_slice(data);
        self.allocation.device.copy_in_order(&self.used(true), Intent::Overwrite, copy)
    }

    /// Accepts whatever failed work has left in these elements, so that reading them no longer
    /// fails. Like a write, it waits for earlier work on them.
    pub fn clear_poison(&self) -> Result<()> {
        self.elements()?;
        self.access(true, Intent::Overwrite, || ())
    }

    /// Lends the contents to `reader`. Inside it, a call may wait only for work that was submitted
    /// earlier, and otherwise gives [`WouldDeadlock`](crate::ErrorKind::WouldDeadlock).
    pub fn with<R>(&self, reader: impl FnOnce(&[T]) -> R) -> Result<R> {
        let elements = self.elements()?;
        if !self.allocation.is_host_visible() {
            return self.access(false, Intent::Inspect, || Ok(reader(&self.fetched()?)))?;
        }
        // SAFETY: the timeline keeps writers away.
        self.access(false, Intent::Inspect, || reader(unsafe { &*elements }))
    }

    /// Like [`Buffer::with`], but `editor` may change the contents.
    pub fn with_mut<R>(&self, editor: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let elements = self.writable_elements()?;
        if !self.allocation.is_host_visible() {
            return self.access(true, Intent::Inspect, || {
                let mut copy = self.fetched()?;
                let result = editor(&mut copy);
                self.send(&copy).map(|()| result)
            })?;
        }
        // SAFETY: the timeline keeps all others away.
        self.access(true, Intent::Inspect, || editor(unsafe { &mut *elements }))
    }

    /// Like [`Buffer::to_vec`]. If this is the last handle to all of an adopted vector, and no
    /// graph or exec uses it, the vector itself comes back.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        if !matches!(self.allocation.backing, Backing::Adopted(..)) {
            return self.to_vec();
        }
        self.with(|_| ())?;
        let len = self.len();
        if let Some(allocation) = Arc::get_mut(&mut self.allocation)
            && matches!(allocation.backing, Backing::Adopted(_, adopted) if adopted == (len, TypeId::of::<T>()))
            && let Backing::Adopted(pages, _) =
                std::mem::replace(&mut allocation.backing, Backing::Nothing)
        {
            // SAFETY: the vector had this length and this element type.
            return Ok(unsafe { pages.into_vec(len) });
        }
        self.to_vec()
    }
}
