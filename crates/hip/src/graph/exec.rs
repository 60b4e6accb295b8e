//! A HIP exec is an engine exec, with what each of its nodes does kept beside it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use aqlgraph::{ErrorKind, NodeId, raw};
use hashbrown::HashMap;

use super::ancestry::Ancestry;
use super::user_object::Object;
use super::{Graph, NODES, Params, State};
use crate::check;
use crate::context::Context;
use crate::error::{Code, Error, Result, require};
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

/// Why a graph cannot update an exec: a `hipGraphExecUpdateResult`, and the graph's node.
pub struct Refusal {
    pub result: u32,
    pub node: Handle,
    pub error: Error,
}

const FAILED: u32 = 1;
const TOPOLOGY_CHANGED: u32 = 2;
const TYPE_CHANGED: u32 = 3;
const PARAMETERS_CHANGED: u32 = 5;

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { result: FAILED, node: Handle::NULL, error }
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

    /// Makes the entries in `range` do what `graph` does, through `update`. Returns what that keeps.
    fn take_from(
        &mut self,
        range: Range<usize>,
        graph: &Graph,
        update: impl FnOnce(&mut aqlgraph::Exec, &aqlgraph::Graph) -> aqlgraph::Result<()>,
    ) -> Result<Kept, Refusal> {
        let refusal =
            |result, node| Refusal { result, node, error: Code::GraphExecUpdateFailure.into() };
        let state = &mut *graph.lock();
        let (new, kept) = state.snapshot()?;
        let old = &mut self.entries[range];
        if old.len() != new.len() {
            return Err(refusal(TOPOLOGY_CHANGED, Handle::NULL));
        }
        if let Some((old, new)) =
            old.iter().zip(&new).find(|(old, new)| !old.params.may_become(&new.params))
        {
            let is_same_kind = old.params.is_same_kind(&new.params);
            return Err(refusal(
                if is_same_kind { PARAMETERS_CHANGED } else { TYPE_CHANGED },
                new.handle,
            ));
        }
        update(&mut self.inner, &state.inner).map_err(|why| match why.kind() {
            ErrorKind::ShapeMismatch => {
                let node = new.iter().find(|entry| Some(entry.id) == why.node());
                let refusal =
                    refusal(TOPOLOGY_CHANGED, node.map_or(Handle::NULL, |entry| entry.handle));
                Refusal { error: Code::GraphExecUpdateFailure.because(why), ..refusal }
            }
            _ => Error::from(why).into(),
        })?;
        self.read_backs = self.read_backs - count_read_backs(old) + count_read_backs(&new);
        old.iter_mut().zip(new).for_each(|(old, new)| old.params = new.params);
        Ok(kept)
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
        let (fence, reads_back) = loop {
            match raw::without_waiting(|| self.submit(stream)) {
                Err(why) if why.code == Code::IllegalState => stream.wait_for_room()?,
                submitted => break submitted?,
            }
        };
        // As on a stream, and as programs that were written for AMD's runtime expect.
        if reads_back && raw::check_may_wait().is_ok() { fence.wait() } else { Ok(()) }
    }

    /// Also says whether the launch copies to pageable memory.
    #[inline]
    fn submit(&self, stream: &Stream) -> Result<(Fence, bool)> {
        let version = &mut *self.lock();
        if self.context.settings.checks_memory {
            version.check_memory()?;
        }
        let launch = || Ok(stream.fence_of(stream.submit(|inner| inner.launch(&version.inner))?));
        let fence = if version.kept.steps.is_empty() {
            launch()?
        } else {
            let frees_leftovers = self.flags & AUTO_FREE_ON_LAUNCH != 0;
            graph_owned::take_steps(&version.kept.steps, frees_leftovers, stream, launch)?
        };
        if !version.kept.is_empty() {
            version.last = Some(fence.clone());
        }
        Ok((fence, version.read_backs > 0))
    }

    pub fn set(&self, node: Handle, describe: impl FnOnce() -> Result<Params>) -> Result {
        // Describing a kernel may load its code, so it comes before the lock.
        let described = describe();
        let version = &mut *self.lock();
        let index = version.index_of(node)?;
        let (entry, mut params) = (&mut version.entries[index], described?);
        if entry.params.is_cooperative() {
            params.keep_cooperative(self.context)?;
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

    pub fn set_child(&self, node: Handle, child: Handle) -> Result {
        let child = Graph::of(child)?;
        let mut version = self.lock();
        let index = version.index_of(node)?;
        let Entry { id, nested, ref params, .. } = version.entries[index];
        require(matches!(**params, Params::Child))?;
        child.lock().allocations.check_none("be nested")?;
        let range = index + 1..index + 1 + nested;
        let taken = version.take_from(range, &child, |exec, child| exec.set_child(id, child));
        let kept = taken.map_err(|refusal| match refusal.result {
            FAILED => refusal.error,
            // What AMD's runtime returns for a child of another shape.
            _ => refusal.error.as_code(Code::Unknown),
        })?;
        let (objects, owners) = (&mut version.kept.objects, index + 1..=index + 1 + nested);
        let stale = objects.extract_if(owners, |_, _| true).collect();
        objects.extend(kept.objects.into_iter().map(|(owner, it)| (index + 1 + owner, it)));
        let last = version.last.clone();
        drop(version);
        Kept { objects: stale, ..Kept::default() }.release_after(last.as_ref());
        Ok(())
    }

    pub fn update(&self, graph: &Graph) -> Result<(), Refusal> {
        let mut version = self.lock();
        let all = 0..version.entries.len();
        let kept = version.take_from(all, graph, aqlgraph::Exec::update)?;
        let Version { ancestry, entries, .. } = &mut *version;
        ancestry.find_markers(entries);
        let (stale, last) = (std::mem::replace(&mut version.kept, kept), version.last.clone());
        drop(version);
        stale.release_after(last.as_ref());
        Ok(())
    }

    /// Sets whether a node runs, if `to` says, and returns whether it does.
    pub fn enable(&self, node: Handle, to: Option<bool>) -> Result<bool> {
        let version = &mut *self.lock();
        let index = version.index_of(node)?;
        let entry = &mut version.entries[index];
        require(matches!(*entry.params, Params::Kernel(_) | Params::Copy(_) | Params::Fill(_)))?;
        if let Some(is_enabled) = to {
            version.inner.set_enabled(entry.id, is_enabled)?;
            entry.is_enabled = is_enabled;
        }
        Ok(entry.is_enabled)
    }
}
