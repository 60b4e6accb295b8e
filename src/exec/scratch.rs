//! Gives an exec's scratch buffers their memory. Two share it if one is dead before the other lives.

use std::alloc::Layout;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::order;
use super::reach::Reach;
use crate::action::encode::ScratchAddresses;
use crate::action::{Action, NodeKind};
use crate::backend::MemoryKind;
use crate::command_buffer::{Footprint, Use};
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::graph::flatten::Flat;
use crate::graph::infer::Inferred;
use crate::memory::Backing;
use crate::pages::Pages;
use crate::plan::Dag;
use crate::timeline::{self, Lease, StreamId};

/// How many of the most recently used backings a buffer tries to share.
const CANDIDATES: usize = 32;

/// Keeps backings on cache lines of their own, and fills aligned.
const LEAST_ALIGN: usize = 128;

/// An exec with less scratch keeps its own. Sharing costs each launch a lock, which is nothing beside
/// zeroing this much.
const LEAST_SHARED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Scratch {
    /// By allocation id.
    homes: HashMap<u64, Home>,
    /// From all users of each buffer to all users of its backing's next one. Every plan keeps
    /// these, since an update can take away the edges that allowed the sharing.
    pub handovers: Inferred,
    /// How many bytes its backings take.
    pub bytes: usize,
    /// Where they all begin: in memory of its own, or in the arena of its last launch.
    pub base: usize,
    pub own: Option<Arc<OwnMemory>>,
    shared: Option<Shared>,
}

#[derive(Clone, Copy)]
struct Home {
    /// The first and the last node that use it.
    users: [u32; 2],
    offset: usize,
    layout: Layout,
}

/// The programs of an exec keep it.
pub(super) struct OwnMemory {
    _pages: Pages,
}

struct Shared {
    tenant: timeline::Tenant,
    device: Device,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.device.0.remove_tenant(&self.tenant);
    }
}

impl Footprint for OwnMemory {
    fn for_each_use(&self, _: &mut dyn FnMut(Use)) {}

    fn is_enabled(&self) -> bool {
        true
    }
}

struct Lifetime {
    allocation: u64,
    layout: Layout,
    /// Its users, each as the node that stands for it in the outermost region.
    users: Vec<u32>,
    /// The first and the last of the nodes themselves.
    span: [u32; 2],
}

fn scratch_of(action: &Action) -> impl Iterator<Item = (u64, Layout)> {
    action.accesses().iter().filter_map(|access| match access.allocation.backing {
        Backing::Scratch(layout) => Some((access.allocation.id, layout)),
        _ => None,
    })
}

fn lifetimes(flat: &Flat) -> Vec<Lifetime> {
    let outermost: Vec<u32> = flat.members(0..flat.len()).collect();
    let (mut lifetimes, mut numbers) = (Vec::new(), HashMap::new());
    for &node in &flat.scratch_users {
        let user = outermost[outermost.partition_point(|&start| start <= node) - 1];
        for (allocation, layout) in scratch_of(flat.action(node)) {
            let number = *numbers.entry(allocation).or_insert_with(|| {
                lifetimes.push(Lifetime { allocation, layout, users: Vec::new(), span: [node; 2] });
                lifetimes.len() - 1
            });
            lifetimes[number].span[1] = node;
            let users = &mut lifetimes[number].users;
            if users.last() != Some(&user) {
                users.push(user);
            }
        }
    }
    lifetimes
}

impl Lifetime {
    /// The fill that begins its life, which may be put off, and its other users.
    fn split(&self, flat: &Flat) -> (Option<u32>, &[u32]) {
        match self.users.split_first() {
            Some((&first, rest))
                if flat.action(first).kind == NodeKind::Fill && !rest.is_empty() =>
            {
                (Some(first), rest)
            }
            _ => (None, &self.users),
        }
    }

    /// Whether `self` is dead before `next` lives, with no order beyond putting off its fill.
    fn ends_before(&self, next: &Self, flat: &Flat, dag: &Dag, reach: &mut Reach) -> bool {
        let (fill, later) = next.split(flat);
        // Another edge into or out of the fill could turn the new ones into a cycle.
        let mut is_unbound =
            |fill| later.iter().all(|&user| reach.leads(dag, fill, user) == Some(true));
        fill.is_none_or(&mut is_unbound)
            && self.users.iter().rev().all(|&from| {
                later.iter().all(|&to| from != to && reach.leads(dag, from, to) == Some(true))
            })
    }
}

impl ScratchAddresses for Scratch {
    fn address(&self, allocation: u64) -> usize {
        self.base + self.homes[&allocation].offset
    }
}

impl Scratch {
    pub fn new(flat: &Flat, inferred: &Inferred, device: &Device) -> Result<Self> {
        if flat.scratch_users.is_empty() {
            return Ok(Self::default());
        }
        let (lifetimes, dag) = (lifetimes(flat), order::combine(flat, &[inferred]));
        let (successors, mut reach) = (dag.reversed(), Reach::new(flat, &dag)?);
        reach.refill(256);
        let mut by_first_use: Vec<usize> = (0..lifetimes.len()).collect();
        by_first_use.sort_by_key(|&lifetime| lifetimes[lifetime].split(flat).1[0]);

        // The buffers of each backing, with the most recently used backing last.
        let (mut backings, mut handovers) = (Vec::<Vec<usize>>::new(), Inferred::default());
        for number in by_first_use {
            let lifetime = &lifetimes[number];
            let (fill, later) = lifetime.split(flat);
            // If the fill leads only to the buffer's own users, putting it off makes no cycle.
            let is_free =
                |fill| successors.of(fill).iter().all(|next| later.binary_search(next).is_ok());
            let last_of =
                |backing: usize| &lifetimes[*backings[backing].last().expect("it has one")];
            let mut recent = (0..backings.len()).rev().take(if fill.is_none_or(is_free) {
                CANDIDATES
            } else {
                0
            });
            let shared = recent
                .find(|&backing| last_of(backing).ends_before(lifetime, flat, &dag, &mut reach));
            if let Some(backing) = shared {
                let join = flat.len() + handovers.joins;
                handovers.joins += 1;
                handovers.edges.extend(last_of(backing).users.iter().map(|&user| (user, join)));
                handovers.edges.extend(lifetime.users.iter().map(|&user| (join, user)));
            }
            let mut backing = shared.map_or_else(Vec::new, |backing| backings.remove(backing));
            backing.push(number);
            backings.push(backing);
        }

        let (mut homes, mut bytes, mut whole) = (HashMap::new(), 0, Layout::new::<()>());
        for backing in backings {
            let most = |measure: fn(&Layout) -> usize| {
                backing.iter().map(|&t| measure(&lifetimes[t].layout)).max().unwrap_or(1)
            };
            let (size, align) = (most(Layout::size), most(Layout::align).max(LEAST_ALIGN));
            let Ok((extended, offset)) =
                Layout::from_size_align(size, align).and_then(|own| whole.extend(own))
            else {
                refuse!(OutOfMemory, "scratch: the buffers do not fit the address space");
            };
            (whole, bytes) = (extended, bytes + size);
            for &number in &backing {
                let Lifetime { allocation, layout, span, .. } = lifetimes[number];
                homes.insert(allocation, Home { users: span, offset, layout });
            }
        }
        let mut scratch = Self { homes, handovers, bytes, ..Self::default() };
        if whole.size() >= LEAST_SHARED_BYTES {
            let (tenant, address) = device.0.new_tenant(whole)?;
            (scratch.shared, scratch.base) =
                (Some(Shared { tenant, device: device.clone() }), address);
        } else {
            let pages = device.0.backend.allocate(MemoryKind::Device, whole.size(), whole.align());
            let pages = pages.map_err(|error| error.about("scratch"))?;
            scratch.base = pages.address();
            scratch.own = Some(Arc::new(OwnMemory { _pages: pages }));
        }
        Ok(scratch)
    }

    /// If it lies in a shared arena, the lease of one for a launch on `stream`, and its address.
    pub fn lease(&self, stream: StreamId) -> Result<Option<(Lease, usize)>> {
        let lease = |it: &Shared| it.device.0.lease_arena(&it.tenant, stream, self.base);
        self.shared.as_ref().map(lease).transpose()
    }

    /// Whether `new` uses the very scratch that `old` does.
    #[inline]
    pub fn is_kept(&self, old: &Action, new: &Action) -> bool {
        scratch_of(old).eq(scratch_of(new))
    }

    /// How the allocations of `new` stand in for those of `nodes` in `old`, which it must use alike.
    /// Gives the pairs of old and new ids that differ.
    pub fn renaming(&self, old: &Flat, nodes: Range<u32>, new: &Flat) -> Result<Vec<(u64, u64)>> {
        let from = |node| old.scratch_users.partition_point(|&user| user < node);
        let users = old.scratch_users[from(nodes.start)..from(nodes.end)].iter().copied();
        let (mut new_ids, mut old_ids) = (HashMap::new(), HashMap::new());
        let mut is_alike = |((was, _), (is, layout)): ((u64, Layout), (u64, Layout))| {
            let home = &self.homes[&was];
            // Nodes outside these stay as they are, and so must the scratch that they use.
            let may_rename =
                home.users.iter().all(|user| nodes.contains(user)) && !self.homes.contains_key(&is);
            home.layout == layout
                && (was == is || may_rename)
                && *new_ids.entry(was).or_insert(is) == is
                && *old_ids.entry(is).or_insert(was) == was
        };
        for node in users.chain(new.scratch_users.iter().map(|user| nodes.start + user)) {
            let (was, is) = (old.action(node), new.action(node - nodes.start));
            if scratch_of(was).count() != scratch_of(is).count()
                || !scratch_of(was).zip(scratch_of(is)).all(&mut is_alike)
            {
                let node = old.describe(node);
                refuse!(ShapeMismatch, "node {node} uses other scratch memory than in the exec");
            }
        }
        Ok(new_ids.into_iter().filter(|(was, is)| was != is).collect())
    }

    pub fn rename(&mut self, renaming: impl Iterator<Item = (u64, u64)>) {
        for (was, is) in renaming {
            let home = self.homes.remove(&was).expect("the renaming was checked");
            self.homes.insert(is, home);
        }
    }
}
