//! A HIP exec is an engine exec, with what each of its nodes does kept beside it.

pub mod update;

use std::collections::BTreeMap;
use std::sync::Arc;

use aqlgraph::{NodeId, raw};
use hashbrown::HashMap;

use super::ancestry::Ancestry;
use super::user_object::Object;
use super::{Graph, NODES, Params, State, relay};
use crate::check;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Table};
use crate::memory::graph_owned::{self, Step};
use crate::stream::{Fence, Stream};
use crate::sync::{Locked, Mutex, Rank};

pub const AUTO_FREE_ON_LAUNCH: u64 = 1;

pub static EXECS: Table<Arc<Exec>> = Table::new();

pub struct Exec {
    pub context: &'static Context,
    pub flags: u64,
    version: Mutex<Version>,
}

struct Version {
    inner: aqlgraph::Exec,
    entries: Vec<Entry>,
    /// Where each node is in `entries`, once one has been asked for.
    indices: HashMap<Handle, usize>,
    kept: Kept,
    /// For `AQLGRAPH_CHECK`, if the graph allocates or frees.
    ancestry: Ancestry,
    /// How many nodes copy to pageable memory.
    read_backs: usize,
    /// The last launch, if there is anything to keep for it.
    last: Option<Fence>,
    _lease: Option<Arc<()>>,
}

/// A node. Those nested in it come right after it.
pub struct Entry {
    handle: Handle,
    pub id: NodeId,
    pub params: Arc<Params>,
    pub nested: usize,
    is_enabled: bool,
}

/// What must outlast the launches that use it.
#[derive(Default)]
struct Kept {
    steps: Vec<Step>,
    /// By the index after that of the node whose graph has them, or 0 for the outermost graph.
    objects: BTreeMap<usize, Vec<Arc<Object>>>,
}

impl Kept {
    fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.objects.is_empty()
    }

    fn release_after(self, last: Option<&Fence>) {
        if let Some(last) = last.filter(|_| !self.is_empty()) {
            last.keep_alive(self);
        }
    }
}

impl Drop for Version {
    fn drop(&mut self) {
        std::mem::take(&mut self.kept).release_after(self.last.as_ref());
    }
}

impl State {
    fn snapshot(&mut self) -> Result<(Vec<Entry>, Kept)> {
        self.refresh_children()?;
        let mut snapshot = (Vec::with_capacity(self.inner.len()), Kept::default());
        self.append_to(0, &mut snapshot.0, &mut snapshot.1);
        Ok(snapshot)
    }

    /// Recurses only as deep as graphs may nest.
    fn append_to(&self, owner: usize, entries: &mut Vec<Entry>, kept: &mut Kept) {
        self.retained
            .objects()
            .for_each(|object| kept.objects.entry(owner).or_default().push(object));
        for node in self.in_order() {
            let (at, params) = (entries.len(), Arc::clone(&node.params));
            kept.steps.extend(params.memory_step());
            entries.push(Entry {
                handle: node.handle,
                id: node.id,
                params,
                nested: 0,
                is_enabled: true,
            });
            node.graphs.iter().for_each(|graph| graph.lock().append_to(at + 1, entries, kept));
            entries[at].nested = entries.len() - at - 1;
        }
    }
}

fn count_read_backs(entries: &[Entry]) -> usize {
    entries.iter().filter(|entry| entry.params.reads_back()).count()
}

impl Version {
    fn index_of(&mut self, node: Handle) -> Result<usize> {
        if self.indices.is_empty() {
            self.indices.extend(self.entries.iter().map(|entry| entry.handle).zip(0..));
        }
        Ok(*NODES.get(node).and(self.indices.get(&node)).ok_or(Code::InvalidValue)?)
    }

    fn check_memory(&mut self) -> Result {
        let mut enabled = self.entries.iter().enumerate().filter(|(_, entry)| entry.is_enabled);
        enabled.try_for_each(|(index, Entry { id, params, .. })| {
            let mut liveness = |address| self.ancestry.liveness(index, address);
            check::uses_of(params, &|| format!("node {id}, {}", params.name()), &mut liveness)
        })
    }
}

impl Exec {
    pub fn instantiate(graph: &Graph, flags: u64) -> Result<Handle> {
        let state = &mut *graph.lock();
        let _lease = state.allocations.lease()?;
        let (entries, kept) = state.snapshot()?;
        let (inner, indices) = (state.inner.instantiate()?, HashMap::new());
        let read_backs = count_read_backs(&entries);
        let (context, mut ancestry) = (graph.context, Ancestry::default());
        if context.settings.checks_memory && !kept.steps.is_empty() {
            ancestry = Ancestry::of(&state.inner, &entries);
        }
        let version =
            Version { inner, entries, indices, kept, ancestry, read_backs, last: None, _lease };
        Ok(EXECS.insert(Arc::new(Self {
            context,
            flags,
            version: Mutex::new(Rank::Exec, version),
        })))
    }

    #[inline]
    pub fn of(handle: Handle) -> Result<Arc<Self>> {
        Ok(EXECS.get(handle).ok_or(Code::InvalidValue)?)
    }

    fn lock(&self) -> Locked<'_, Version> {
        self.version.lock()
    }

    #[inline]
    pub fn launch(&self, stream: &Stream) -> Result {
        // A full stream is waited for with no lock held, since its work may need this exec.
        let read_back = loop {
            match self.try_launch(stream)? {
                Some(launched) => break launched,
                None => stream.wait_for_room()?,
            }
        };
        // As on a stream, and as programs that were written for AMD's runtime expect.
        read_back.filter(|_| raw::check_may_wait().is_ok()).map_or(Ok(()), |fence| fence.wait())
    }

    /// `None` if the stream is full. A launch that copies to pageable memory gives its fence.
    #[inline]
    fn try_launch(&self, stream: &Stream) -> Result<Option<Option<Fence>>> {
        let version = &mut *self.lock();
        if self.context.settings.checks_memory {
            version.check_memory()?;
        }
        let (exec, steps) = (&version.inner, &version.kept.steps);
        let fence = if steps.is_empty() && self.context.shares_engine_with(stream.context) {
            if version.kept.is_empty() && version.read_backs == 0 {
                let had_room = stream.submit(|inner| raw::try_launch_unticketed(inner, exec))?;
                return Ok(had_room.then_some(None));
            }
            let Some(ticket) = stream.submit(|inner| raw::try_launch(inner, exec, &[]))? else {
                return Ok(None);
            };
            stream.fence_of(ticket)
        } else if stream.has_room()? {
            let frees_leftovers = self.flags & AUTO_FREE_ON_LAUNCH != 0;
            let launch = || relay::launch(self.context, exec, stream);
            raw::without_limit(|| graph_owned::take_steps(steps, frees_leftovers, stream, launch))?
        } else {
            return Ok(None);
        };
        if !version.kept.is_empty() {
            version.last = Some(fence.clone());
        }
        Ok(Some((version.read_backs > 0).then_some(fence)))
    }

    pub fn set(&self, node: Handle, describe: impl FnOnce() -> Result<Params>) -> Result {
        // Describing a kernel may load its code, so it comes before the lock.
        let described =
            describe().map_err(|why| why.recoded(Code::InvalidMemcpyDirection, Code::InvalidValue));
        if let Ok(Params::Batch(batch)) = described {
            return self.set_batch(node, batch);
        }
        let version = &mut *self.lock();
        let index = version.index_of(node)?;
        let (entry, mut params) = (&mut version.entries[index], described?);
        if entry.params.is_cooperative() {
            params.keep_cooperative()?;
        }
        require(entry.params.may_become(&params))?;
        params.check_change()?;
        params
            .work(self.context)?
            .ok_or(Code::InvalidValue)?
            .set_in_exec(&mut version.inner, entry.id)?;
        version.read_backs += usize::from(params.reads_back());
        version.read_backs -= usize::from(entry.params.reads_back());
        entry.params = Arc::new(params);
        Ok(())
    }

    /// Sets whether a node runs, if `to` says, and returns whether it does.
    pub fn enable(&self, node: Handle, to: Option<bool>) -> Result<bool> {
        let version = &mut *self.lock();
        let index = version.index_of(node)?;
        let entry = &mut version.entries[index];
        require(matches!(*entry.params, Params::Kernel(_) | Params::Copy(_) | Params::Fill(_)))?;
        if let Some(is_enabled) = to {
            if entry.params.is_relayed(self.context) {
                return Err(Code::NotSupported.because("a node for another GPU cannot be disabled"));
            }
            version.inner.set_enabled(entry.id, is_enabled)?;
            entry.is_enabled = is_enabled;
        }
        Ok(entry.is_enabled)
    }
}
