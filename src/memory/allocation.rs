use std::alloc::Layout;
use std::any::TypeId;
use std::sync::Arc;

use super::wrap::Wrapped;
use crate::pages::Pages;
use crate::timeline::Handle;
use crate::unique::unique_id;

/// Something whose users the engine keeps in order.
pub(crate) struct Allocation {
    pub id: u64,
    pub backing: Backing,
    pub device: Handle,
}

pub(crate) enum Backing {
    Device(Pages),
    Host(Pages),
    /// A vector of this many elements of this type, which can be given back without a copy.
    Adopted(Pages, (usize, TypeId)),
    Wrapped(Wrapped),
    /// Each exec supplies its own memory.
    Scratch(Layout),
    /// No memory: the state of a closure, or a vector that was given back.
    Nothing,
}

impl Allocation {
    pub fn new(device: &Handle, backing: Backing) -> Arc<Self> {
        Arc::new(Self { id: unique_id(), backing, device: device.clone() })
    }

    #[inline]
    pub fn address(&self) -> Option<usize> {
        match &self.backing {
            Backing::Device(pages) | Backing::Host(pages) | Backing::Adopted(pages, _) => {
                Some(pages.address())
            }
            Backing::Wrapped(wrapped) => Some(wrapped.address),
            Backing::Scratch(_) | Backing::Nothing => None,
        }
    }

    #[inline]
    pub fn is_scratch(&self) -> bool {
        matches!(self.backing, Backing::Scratch(_))
    }

    pub fn is_on_host(&self) -> bool {
        matches!(self.backing, Backing::Host(_))
    }

    /// Whether the host's loads and stores reach it.
    #[inline]
    pub fn is_host_visible(&self) -> bool {
        !self.device.backend.is_hardware() || self.is_on_host()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.device.forget(self.id);
    }
}
