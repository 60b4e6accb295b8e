//! The memory that execs share for their scratch.
//!
//! An exec's scratch lies in one *arena*, which it leases for as long as it has launches in flight.
//! All the leases of an arena are of one stream or of one exec. Neither runs two launches at once,
//! so sharing needs no order of its own, and never holds a launch back.

use std::alloc::Layout;
use std::sync::atomic::{AtomicUsize, Ordering, fence};
use std::sync::{Arc, Mutex};

use super::{StreamId, Timeline};
use crate::backend::MemoryKind;
use crate::error::Result;
use crate::pages::Pages;
use crate::sync::lock;
use crate::unique::unique_id;

#[derive(Default)]
pub(super) struct Arenas(Mutex<Vec<Arena>>);

struct Arena {
    /// Leases hold the other references.
    pages: Arc<Pages>,
    layout: Layout,
    /// The tenant that it was made for, and goes with.
    owner: u64,
    /// What all its leases have in common, since it last had none.
    stream: Option<StreamId>,
    tenant: Option<u64>,
}

/// What all of an exec's unretired launches keep. It outlasts them, so that a launch need not
/// allocate one.
#[derive(Default)]
struct Leased {
    /// How many leases there are, and the arenas that they keep.
    arenas: Mutex<(usize, Vec<Arc<Pages>>)>,
    /// How many launches have a lease and have not been submitted.
    prepared: AtomicUsize,
}

/// One launch's hold on its exec's arenas.
pub(crate) struct Lease(Arc<Leased>);

impl Drop for Lease {
    fn drop(&mut self) {
        let (leases, arenas) = &mut *lock(&self.0.arenas);
        *leases -= 1;
        if *leases == 0 {
            arenas.clear();
            // Relaxed: the lock orders it before the next lease.
            self.0.prepared.store(0, Ordering::Relaxed);
        }
    }
}

impl Lease {
    fn new(leased: &Arc<Leased>) -> Self {
        lock(&leased.arenas).0 += 1;
        Self(Arc::clone(leased))
    }

    /// Says that a launch has taken its patches, and so its arena's address.
    pub(super) fn note_submission(&self) {
        // Release: pairs with the addition in `lease_arena`.
        self.0.prepared.fetch_sub(1, Ordering::Release);
    }
}

/// An exec's side of the sharing.
pub(crate) struct Tenant {
    id: u64,
    layout: Layout,
    leased: Arc<Leased>,
}

impl Arena {
    fn fits(&self, layout: Layout) -> bool {
        self.layout.size() >= layout.size() && self.layout.align() >= layout.align()
    }

    fn is_idle(&self) -> bool {
        let is_idle = Arc::strong_count(&self.pages) == 1;
        // Acquire: pairs with the release in the last lease's drop, which follows its launches.
        fence(Ordering::Acquire);
        is_idle
    }

    fn admits(&self, stream: Option<StreamId>, tenant: u64) -> bool {
        self.is_idle() || self.tenant == Some(tenant) || stream.is_some() && self.stream == stream
    }
}

impl Timeline {
    /// A new tenant, and the address of an arena that would hold it.
    pub fn new_tenant(&self, layout: Layout) -> Result<(Tenant, usize)> {
        let tenant = Tenant { id: unique_id(), layout, leased: Arc::default() };
        let arenas = &mut *lock(&self.arenas.0);
        let arena = match arenas.iter().position(|arena| arena.fits(layout)) {
            Some(arena) => arena,
            None => self.add_arena(arenas, &tenant, None)?,
        };
        Ok((tenant, arenas[arena].pages.address()))
    }

    /// Leases an arena for a launch on `stream`, if possible the one at `address`. Returns the
    /// arena's address too.
    pub fn lease_arena(
        &self,
        tenant: &Tenant,
        stream: StreamId,
        address: usize,
    ) -> Result<(Lease, usize)> {
        let (arenas, lease) = (&mut *lock(&self.arenas.0), Lease::new(&tenant.leased));
        let suits = |arena: &Arena, on| arena.fits(tenant.layout) && arena.admits(on, tenant.id);
        let is_present = |arena: &Arena| arena.pages.address() == address;
        let present = arenas.iter().position(|it| is_present(it) && suits(it, Some(stream)));
        // Another thread may be about to submit a launch that it has prepared, on any stream. That
        // would use the new arena too.
        // Acquire: pairs with `note_submission`.
        let is_alone = lease.0.prepared.fetch_add(1, Ordering::Acquire) == 0;
        let stream = Some(stream).filter(|_| present.is_some() || is_alone);
        let arena = match present.or_else(|| arenas.iter().position(|it| suits(it, stream))) {
            Some(arena) => arena,
            None => self.add_arena(arenas, tenant, stream)?,
        };
        let arena = &mut arenas[arena];
        let is_idle = arena.is_idle();
        arena.stream = stream.filter(|_| is_idle || arena.stream == stream);
        arena.tenant = Some(tenant.id).filter(|&id| is_idle || arena.tenant == Some(id));

        let (_, leased) = &mut *lock(&tenant.leased.arenas);
        if !leased.iter().any(|pages| Arc::ptr_eq(pages, &arena.pages)) {
            leased.push(Arc::clone(&arena.pages));
        }
        Ok((lease, arena.pages.address()))
    }

    /// Returns its position. It replaces the arenas that would have served if they were as large.
    fn add_arena(
        &self,
        arenas: &mut Vec<Arena>,
        &Tenant { id, layout, .. }: &Tenant,
        stream: Option<StreamId>,
    ) -> Result<usize> {
        let mut arena_layout = layout;
        for smaller in arenas.extract_if(.., |arena| arena.admits(stream, id)) {
            // So that two tenants do not take turns at replacing each other's.
            let size = arena_layout.size().max(smaller.layout.size());
            let both =
                Layout::from_size_align(size, arena_layout.align().max(smaller.layout.align()));
            arena_layout = both.unwrap_or(arena_layout);
        }
        let pages =
            self.backend.allocate(MemoryKind::Device, arena_layout.size(), arena_layout.align());
        let pages = Arc::new(pages.map_err(|error| error.about("scratch"))?);
        arenas.push(Arena { pages, layout: arena_layout, owner: id, stream: None, tenant: None });
        Ok(arenas.len() - 1)
    }

    /// Frees the arenas that were made for `tenant`, once their leases end. Other tenants move.
    pub fn remove_tenant(&self, tenant: &Tenant) {
        if !self.is_inherited() {
            lock(&self.arenas.0).retain(|arena| arena.owner != tenant.id);
        }
    }
}
