//! Gives an exec's scratch buffers their memory. Two share it if one is dead before the other lives.

use std::alloc::Layout;
use std::sync::Arc;

use hashbrown::HashMap;

use super::order;
use super::reach::Reach;
use crate::action::encode::ScratchAddresses;
use crate::action::{Action, NodeKind};
use crate::backend::{Backend, MemoryKind};
use crate::command_buffer::{Footprint, Use};
use crate::error::Result;
use crate::graph::flatten::Flat;
use crate::graph::infer::Inferred;
use crate::memory::Backing;
use crate::pages::Pages;
use crate::plan::Dag;

/// How many of the most recently used backings a buffer tries to share.
const CANDIDATES: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Scratch {
    /// By allocation id.
    homes: HashMap<u64, Home>,
    /// From all users of each tenant to all users of its backing's next one. Every plan keeps
    /// these, since an update can take away the edges that allowed the sharing.
    pub handovers: Inferred,
    pub memory: Option<Arc<ScratchMemory>>,
}

#[derive(Clone, Copy)]
struct Home {
    /// Tells apart buffers that share an address.
    number: usize,
    address: usize,
    layout: Layout,
}

pub(super) struct ScratchMemory {
    _backings: Vec<Pages>,
}

impl Footprint for ScratchMemory {
    fn for_each_use(&self, _: &mut dyn FnMut(Use)) {}

    fn is_enabled(&self) -> bool {
        true
    }
}

struct Tenant {
    allocation: u64,
    layout: Layout,
    /// Its users, each as the node that stands for it in the outermost region.
    users: Vec<u32>,
}

fn scratch_of(action: &Action) -> impl Iterator<Item = (u64, Layout)> {
    action.accesses().iter().filter_map(|access| match access.allocation.backing {
        Backing::Scratch(layout) => Some((access.allocation.id, layout)),
        _ => None,
    })
}

fn tenants(flat: &Flat) -> Vec<Tenant> {
    let outermost: Vec<u32> = flat.members(0..flat.len()).collect();
    let (mut tenants, mut numbers) = (Vec::new(), HashMap::new());
    for &node in &flat.scratch_users {
        let user = outermost[outermost.partition_point(|&start| start <= node) - 1];
        for (allocation, layout) in scratch_of(flat.action(node)) {
            let number = *numbers.entry(allocation).or_insert_with(|| {
                tenants.push(Tenant { allocation, layout, users: Vec::new() });
                tenants.len() - 1
            });
            let users = &mut tenants[number].users;
            if users.last() != Some(&user) {
                users.push(user);
            }
        }
    }
    tenants
}

impl Tenant {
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
        self.homes[&allocation].address
    }
}

impl Scratch {
    pub fn new(flat: &Flat, inferred: &Inferred, backend: &dyn Backend) -> Result<Self> {
        if flat.scratch_users.is_empty() {
            return Ok(Self::default());
        }
        let (tenants, dag) = (tenants(flat), order::combine(flat, &[inferred]));
        let (successors, mut reach) = (dag.reversed(), Reach::new(flat, &dag)?);
        reach.refill(256);
        let mut by_first_use: Vec<usize> = (0..tenants.len()).collect();
        by_first_use.sort_by_key(|&tenant| tenants[tenant].split(flat).1[0]);

        // The tenants of each backing, with the most recently used backing last.
        let (mut backings, mut handovers) = (Vec::<Vec<usize>>::new(), Inferred::default());
        for number in by_first_use {
            let tenant = &tenants[number];
            let (fill, later) = tenant.split(flat);
            // If the fill leads only to the buffer's own users, putting it off makes no cycle.
            let is_free =
                |fill| successors.of(fill).iter().all(|next| later.binary_search(next).is_ok());
            let last_of = |backing: usize| &tenants[*backings[backing].last().expect("it has one")];
            let mut recent = (0..backings.len()).rev().take(if fill.is_none_or(is_free) {
                CANDIDATES
            } else {
                0
            });
            let shared = recent
                .find(|&backing| last_of(backing).ends_before(tenant, flat, &dag, &mut reach));
            if let Some(backing) = shared {
                let join = flat.len() + handovers.joins;
                handovers.joins += 1;
                handovers.edges.extend(last_of(backing).users.iter().map(|&user| (user, join)));
                handovers.edges.extend(tenant.users.iter().map(|&user| (join, user)));
            }
            let mut backing = shared.map_or_else(Vec::new, |backing| backings.remove(backing));
            backing.push(number);
            backings.push(backing);
        }

        let (mut homes, mut memory) = (HashMap::new(), Vec::new());
        for backing in backings {
            let most = |measure: fn(&Layout) -> usize| {
                backing.iter().map(|&t| measure(&tenants[t].layout)).max().unwrap_or(1)
            };
            let pages = backend
                .allocate(MemoryKind::Device, most(Layout::size), most(Layout::align))
                .map_err(|e| e.about("scratch"))?;
            for &number in &backing {
                let Tenant { allocation, layout, .. } = tenants[number];
                homes.insert(allocation, Home { number, address: pages.address(), layout });
            }
            memory.push(pages);
        }
        Ok(Self { homes, handovers, memory: Some(Arc::new(ScratchMemory { _backings: memory })) })
    }

    /// How many bytes it takes, after sharing.
    pub fn bytes(&self) -> usize {
        let mut sizes = HashMap::<usize, usize>::new();
        for home in self.homes.values() {
            let size = sizes.entry(home.address).or_default();
            *size = home.layout.size().max(*size);
        }
        sizes.values().sum()
    }

    /// Whether `new` uses the very scratch that `old` does.
    #[inline]
    pub fn is_kept(&self, old: &Action, new: &Action) -> bool {
        let number = |(allocation, _)| self.homes.get(&allocation).map(|home| home.number);
        scratch_of(old).map(number).eq(scratch_of(new).map(number))
    }

    /// Lets the scratch of another graph stand in for this one's, if `pairs` of old and new
    /// actions use the two alike. Otherwise gives the place of the first pair that does not.
    pub fn renamed<'a>(
        &self,
        pairs: impl Iterator<Item = (&'a Action, &'a Action)>,
    ) -> Result<Self, usize> {
        let (mut renamed, mut names) = (self.clone(), HashMap::new());
        for (place, (old, new)) in pairs.enumerate() {
            for ((old, _), (new, layout)) in scratch_of(old).zip(scratch_of(new)) {
                let home = self.homes[&old];
                if home.layout != layout || *names.entry(home.number).or_insert(new) != new {
                    return Err(place);
                }
                renamed.homes.entry(new).or_insert(home);
            }
            if !renamed.is_kept(old, new) {
                return Err(place);
            }
        }
        renamed.homes.retain(|allocation, home| {
            names.get(&home.number).is_none_or(|name| name == allocation)
        });
        Ok(renamed)
    }
}
