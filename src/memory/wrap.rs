//! Buffers over memory that the program already has.

use std::ops::Range;
use std::ptr::NonNull;

use bytemuck::Pod;

use super::{Allocation, Backing, Buffer};
use crate::backend::{Grain, MemoryKind, UserCode};
use crate::device::Device;
use crate::error::Result;
use crate::timeline::Handle;

/// Keeps the elements of a wrapped buffer in place.
pub(crate) struct Wrapped {
    /// Where kernels find them.
    pub address: usize,
    pub is_writable: bool,
    /// The device that has pinned them, and their address on the host.
    pin: Option<(Handle, usize)>,
    _owner: Owner,
}

/// A box that is not touched between lending its elements and being dropped. Moving a real `Box`
/// would claim them back, if they lie inside it.
struct Owner(NonNull<dyn Send + Sync>);

// SAFETY: it owns a value that is `Send` and `Sync`, as a `Box` would.
unsafe impl Send for Owner {}
// SAFETY: as for `Send`.
unsafe impl Sync for Owner {}

impl Owner {
    /// Takes `owner`, and the addresses of what `lend` borrows from it for as long as it lives.
    fn of<O: Send + Sync + 'static>(
        owner: O,
        lend: impl FnOnce(&mut O) -> Range<usize>,
    ) -> (Self, Range<usize>) {
        let mut boxed = NonNull::from(Box::leak(Box::new(owner)));
        let owner = Self(boxed);
        // SAFETY: the box is alive, and this is the only borrow that it will ever have.
        (owner, lend(unsafe { boxed.as_mut() }))
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: it came from `Box::leak`, and nothing uses its elements any more.
        let owner = unsafe { Box::from_raw(self.0.as_ptr()) };
        // The last handle may be a launch's, which one of the engine's threads drops.
        UserCode::run_detached(|| drop(owner));
    }
}

impl Drop for Wrapped {
    fn drop(&mut self) {
        if let Some((device, address)) = &self.pin
            && !device.is_inherited()
        {
            device.backend.unpin(*address);
        }
    }
}

fn addresses<T>(elements: *const [T]) -> Range<usize> {
    let start = elements.cast::<T>().expose_provenance();
    start..start + elements.len() * size_of::<T>()
}

impl Device {
    /// A read-only buffer over the elements of `owner`, such as a memory map or an `Arc<[T]>`.
    /// `owner` is dropped once no handle, node or launch uses them. Whatever would write them is
    /// refused.
    ///
    /// The CPU device copies nothing. A GPU copies them to its own memory, and drops `owner` at once.
    ///
    /// ```
    /// # use aqlgraph::Device;
    /// let weights = std::sync::Arc::<[f32]>::from([0.5, 2.0]);
    /// let buffer = Device::cpu()?.wrap(weights.clone())?;
    /// assert_eq!(buffer.with(|all| all.as_ptr())?, weights.as_ptr());
    /// assert!(buffer.write(&[0.0, 0.0]).is_err());
    /// # Ok::<(), aqlgraph::Error>(())
    /// ```
    pub fn wrap<T: Pod>(
        &self,
        owner: impl AsRef<[T]> + Send + Sync + 'static,
    ) -> Result<Buffer<T>> {
        if self.0.backend.is_hardware() {
            let elements = owner.as_ref();
            return self.buffer(elements.len(), |layout| {
                let pages = self.copy_in(MemoryKind::Device, elements, layout)?;
                let address = pages.address();
                let (_owner, _) = Owner::of(pages, |_| 0..0);
                Ok(Backing::Wrapped(Wrapped { address, is_writable: false, pin: None, _owner }))
            });
        }
        let (owner, bytes) = Owner::of(owner, |owner| addresses::<T>((*owner).as_ref()));
        self.wrapped(owner, bytes, false)
    }

    /// Like [`Device::wrap`], for a buffer that may be written. No device copies the elements: a
    /// GPU pins them, and reaches them over its bus.
    pub fn wrap_mut<T: Pod>(
        &self,
        owner: impl AsMut<[T]> + Send + Sync + 'static,
    ) -> Result<Buffer<T>> {
        let lend = |owner: &mut _| addresses::<T>(std::ptr::from_mut(AsMut::as_mut(owner)));
        let (owner, bytes) = Owner::of(owner, lend);
        self.wrapped(owner, bytes, true)
    }

    fn wrapped<T>(
        &self,
        owner: Owner,
        bytes: Range<usize>,
        is_writable: bool,
    ) -> Result<Buffer<T>> {
        self.buffer(bytes.len() / size_of::<T>().max(1), |_| {
            let must_pin = self.0.backend.is_hardware() && !bytes.is_empty();
            let address = if must_pin {
                self.0.backend.pin(bytes.clone(), Grain::Fine)?
            } else {
                bytes.start
            };
            let pin = must_pin.then(|| (self.0.clone(), bytes.start));
            Ok(Backing::Wrapped(Wrapped { address, is_writable, pin, _owner: owner }))
        })
    }
}

impl Allocation {
    #[inline]
    pub fn is_read_only(&self) -> bool {
        matches!(self.backing, Backing::Wrapped(Wrapped { is_writable: false, .. }))
    }
}
