//! Gives an exec's scratch buffers their memory. Two share it if one is dead before the other lives.

use std::alloc::Layout;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::order;
use super::reach::Reach;
use crate::action::encode::ScratchAddresses;
use crate::action::{Action, NodeKind};
use crate::backend::{Backend, MemoryKind};
use crate::command_buffer::{Footprint, Use};
use crate::error::{Result, refuse};
use crate::graph::flatten::Flat;
use crate::graph::infer::Inferred;
use crate::memory::Backing;
use crate::pages::Pages;
use crate::plan::Dag;

/// How many of the most recently used backings a buffer tries to share.
const CANDIDATES: usize = 32;

#[derive(Default)]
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
    /// The first and the last node that use it.
    users: [u32; 2],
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
    /// The first and the last of the nodes themselves.
    span: [u32; 2],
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
                tenants.push(Tenant { allocation, layout, users: Vec::new(), span: [node; 2] });
                tenants.len() - 1
            });
            tenants[number].span[1] = node;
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
                let Tenant { allocation, layout, span, .. } = tenants[number];
                homes.insert(allocation, Home { users: span, address: pages.address(), layout });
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
