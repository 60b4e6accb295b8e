//! A HIP exec is an engine exec, with what each of its nodes does kept beside it.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use aqlgraph::{ErrorKind, NodeId, Ticket, raw};
use hashbrown::HashMap;

use super::ancestry::Ancestry;
use super::user_object::Object;
use super::{Graph, NODES, Params, State};
use crate::check;
use crate::context::Context;
use crate::error::{Code, Error, Result, require};
use crate::handle::{Handle, Table, lock};
use crate::memory::graph_owned::{self, Step};
use crate::stream::{Stream, release_after};

pub const AUTO_FREE_ON_LAUNCH: u64 = 1;

pub static EXECS: Table<Arc<Exec>> = Table::new();

pub struct Exec {
    pub flags: u64,
    version: Mutex<Version>,
}

struct Version {
    inner: aqlgraph::Exec,
    entries: Vec<Entry>,
    /// Where each node is in `entries`, once one has been asked for.
    places: HashMap<Handle, usize>,
    kept: Kept,
    /// How many nodes copy to pageable memory.
    read_backs: usize,
    /// The last launch, if there is anything to keep for it.
    last: Option<Ticket>,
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
    /// Each with the place after that of the node whose graph has it, or 0 for the outermost.
    objects: Vec<(usize, Arc<Object>)>,
    /// For `AQLGRAPH_CHECK`.
    ancestry: Ancestry,
}

impl Kept {
    fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.objects.is_empty()
    }

    fn release_after(self, last: Option<&Ticket>) {
        if let Some(last) = last.filter(|_| !self.is_empty()) {
            release_after(last, move || drop(self));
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
        if !snapshot.1.steps.is_empty() && Context::get()?.settings.checks_memory {
            snapshot.1.ancestry = Ancestry::of(&self.inner, &snapshot.0);
        }
        Ok(snapshot)
    }

    /// Recurses only as deep as graphs may nest.
    fn append_to(&self, owner: usize, entries: &mut Vec<Entry>, kept: &mut Kept) {
        kept.objects.extend(self.retained.objects().map(|object| (owner, object)));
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
    fn place_of(&mut self, node: Handle) -> Result<usize> {
        if self.places.is_empty() {
            self.places.extend(self.entries.iter().map(|entry| entry.handle).zip(0..));
        }
        Ok(*NODES.get(node).and(self.places.get(&node)).ok_or(Code::InvalidValue)?)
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
        old.iter_mut().zip(new).for_each(|(old, new)| old.params = new.params);
        self.read_backs = count_read_backs(&self.entries);
        Ok(kept)
    }

    fn check_memory(&self) -> Result {
        let mut enabled = self.entries.iter().enumerate().filter(|(_, entry)| entry.is_enabled);
        enabled.try_for_each(|(place, Entry { id, params, .. })| {
            let liveness = |address| self.kept.ancestry.liveness(&self.entries, place, address);
            check::uses_of(params, &|| format!("node {id}, {}", params.name()), &liveness)
        })
    }
}

impl Exec {
    pub fn instantiate(graph: &Graph, flags: u64) -> Result<Handle> {
        let state = &mut *graph.lock();
        let _lease = state.allocations.lease()?;
        let (entries, kept) = state.snapshot()?;
        let (inner, places) = (state.inner.instantiate()?, HashMap::new());
        let read_backs = count_read_backs(&entries);
        let version =
            Mutex::new(Version { inner, entries, places, kept, read_backs, last: None, _lease });
        Ok(EXECS.insert(Arc::new(Self { flags, version })))
    }

    #[inline]
    pub fn of(handle: Handle) -> Result<Arc<Self>> {
        Ok(EXECS.get(handle).ok_or(Code::InvalidValue)?)
    }

    fn lock(&self) -> MutexGuard<'_, Version> {
        lock(&self.version)
    }

    #[inline]
    pub fn launch(&self, context: &Context, stream: &Stream) -> Result {
        // A full stream is waited for with no lock held, since its work may need this exec.
        let (ticket, reads_back) = loop {
            match raw::without_waiting(|| self.submit(context, stream)) {
                Err(why) if why.code == Code::IllegalState => stream.wait_for_room()?,
                submitted => break submitted?,
            }
        };
        // As on a stream, and as programs that were written for AMD's runtime expect.
        let waits = reads_back && raw::check_may_wait().is_ok();
        if waits { context.waited(ticket.wait()) } else { Ok(()) }
    }

    /// Also says whether the launch copies to pageable memory.
    #[inline]
    fn submit(&self, context: &Context, stream: &Stream) -> Result<(Ticket, bool)> {
        let version = &mut *self.lock();
        if context.settings.checks_memory {
            version.check_memory()?;
        }
        let launch = |earlier: &[Ticket]| {
            stream.submit(context, |stream| {
                earlier.iter().try_for_each(|ticket| raw::follow(stream, ticket))?;
                stream.launch(&version.inner)
            })
        };
        let ticket = if version.kept.is_empty() {
            launch(&[])?
        } else {
            let frees_leftovers = self.flags & AUTO_FREE_ON_LAUNCH != 0;
            let ticket = graph_owned::take_steps(&version.kept.steps, frees_leftovers, launch)?;
            version.last.insert(ticket).clone()
        };
        Ok((ticket, version.read_backs > 0))
    }

    pub fn set(
        &self,
        context: &Context,
        node: Handle,
        describe: impl FnOnce() -> Result<Params>,
    ) -> Result {
        let version = &mut *self.lock();
        let place = version.place_of(node)?;
        let (entry, params) = (&mut version.entries[place], describe()?);
        require(entry.params.may_become(&params))?;
        params.check_change()?;
        params
            .work(context)?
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
        let place = version.place_of(node)?;
        let Entry { id, nested, ref params, .. } = version.entries[place];
        require(matches!(**params, Params::Child))?;
        child.lock().allocations.check_none("be nested")?;
        let range = place + 1..place + 1 + nested;
        let taken = version.take_from(range, &child, |exec, child| exec.set_child(id, child));
        let kept = taken.map_err(|refusal| match refusal.result {
            FAILED => refusal.error,
            // What AMD's runtime returns for a child of another shape.
            _ => refusal.error.as_code(Code::Unknown),
        })?;
        let (objects, owners) = (&mut version.kept.objects, place + 1..=place + 1 + nested);
        let stale = objects.extract_if(.., |(owner, _)| owners.contains(owner)).collect();
        objects.extend(kept.objects.into_iter().map(|(owner, it)| (place + 1 + owner, it)));
        let last = version.last.clone();
        drop(version);
        Kept { objects: stale, ..Kept::default() }.release_after(last.as_ref());
        Ok(())
    }

    pub fn update(&self, graph: &Graph) -> Result<(), Refusal> {
        let mut version = self.lock();
        let all = 0..version.entries.len();
        let kept = version.take_from(all, graph, aqlgraph::Exec::update)?;
        let (stale, last) = (std::mem::replace(&mut version.kept, kept), version.last.clone());
        drop(version);
        stale.release_after(last.as_ref());
        Ok(())
    }

    /// Sets whether a node runs, if `to` says, and returns whether it does.
    pub fn enable(&self, node: Handle, to: Option<bool>) -> Result<bool> {
        let version = &mut *self.lock();
        let place = version.place_of(node)?;
        let entry = &mut version.entries[place];
        require(matches!(*entry.params, Params::Kernel(_) | Params::Copy(_) | Params::Fill(_)))?;
        if let Some(is_enabled) = to {
            version.inner.set_enabled(entry.id, is_enabled)?;
            entry.is_enabled = is_enabled;
        }
        Ok(entry.is_enabled)
    }
}
