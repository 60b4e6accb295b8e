//! Updating an exec, or the graph inside one of its nodes, from another graph.

use std::sync::Arc;

use aqlgraph::{ErrorKind, raw};

use super::{Entry, Exec, Kept, Version, count_read_backs};
use crate::error::{Code, Error, Result, require};
use crate::graph::{Graph, Params};
use crate::handle::Handle;
use crate::stream::values::Batch;

const FAILED: u32 = 1;
const TOPOLOGY_CHANGED: u32 = 2;
const TYPE_CHANGED: u32 = 3;
const PARAMETERS_CHANGED: u32 = 5;

/// Why a graph cannot update an exec: a `hipGraphExecUpdateResult`, and the graph's node.
pub struct Refusal {
    pub result: u32,
    pub node: Handle,
    pub error: Error,
}

impl Refusal {
    fn new(result: u32, node: Handle) -> Self {
        Self { result, node, error: Code::GraphExecUpdateFailure.into() }
    }

    /// Unless HIP lets `old` become `new`.
    fn of_pair(old: &Entry, new: &Entry) -> Option<Self> {
        let result =
            if old.params.is_same_kind(&new.params) { PARAMETERS_CHANGED } else { TYPE_CHANGED };
        (!old.params.may_become(&new.params)).then(|| Self::new(result, new.handle))
    }

    /// For the calls that have no result but their code.
    fn into_error(self, if_shape_differs: Code) -> Error {
        if self.result == FAILED { self.error } else { self.error.as_code(if_shape_differs) }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { result: FAILED, node: Handle::NULL, error }
    }
}

impl Version {
    /// Makes all entries, or those nested in `parent`, do what `graph` does. Returns what that keeps.
    fn take_from(&mut self, parent: Option<usize>, graph: &Graph) -> Result<Kept, Refusal> {
        let state = &mut *graph.lock();
        let (new, mut kept) = state.snapshot()?;
        let child = parent.map(|index| self.entries[index].id);
        let range = parent.map_or(0..self.entries.len(), |index| {
            index + 1..index + 1 + self.entries[index].nested
        });
        let old = &mut self.entries[range.clone()];
        if old.len() != new.len() {
            return Err(Refusal::new(TOPOLOGY_CHANGED, Handle::NULL));
        }
        // For each old entry, the index of its new one. None if they are in the same order.
        let (mut partners, mut refusal) = (None, None);
        let partner =
            |partners: Option<&[usize]>, index: usize| partners.map_or(index, |all| all[index]);
        let accept = |paired: Option<&[usize]>| {
            refusal = (0..old.len())
                .find_map(|index| Refusal::of_pair(&old[index], &new[partner(paired, index)]));
            partners = paired.map(<[usize]>::to_vec);
            refusal.is_none()
        };
        raw::update(&mut self.inner, child, &state.inner, accept).map_err(|why| {
            match why.kind() {
                ErrorKind::ShapeMismatch => {
                    let node = new.iter().find(|entry| Some(entry.id) == why.node());
                    let node = node.map_or(Handle::NULL, |entry| entry.handle);
                    Refusal {
                        error: Code::GraphExecUpdateFailure.because(why),
                        ..Refusal::new(TOPOLOGY_CHANGED, node)
                    }
                }
                _ => Error::from(why).into(),
            }
        })?;
        refusal.map_or(Ok(()), Err)?;

        self.read_backs = self.read_backs - count_read_backs(old) + count_read_backs(&new);
        let mut objects = std::mem::take(&mut kept.objects);
        kept.objects.extend(objects.remove(&0).map(|own| (range.start, own)));
        for (index, entry) in old.iter_mut().enumerate() {
            let partner = partner(partners.as_deref(), index);
            entry.params = Arc::clone(&new[partner].params);
            kept.objects
                .extend(objects.remove(&(partner + 1)).map(|own| (range.start + index + 1, own)));
        }
        Ok(kept)
    }
}

impl Exec {
    pub fn update(&self, graph: &Graph) -> Result<(), Refusal> {
        let mut locked = self.lock();
        let version = &mut *locked;
        let kept = version.take_from(None, graph)?;
        version.ancestry.find_markers(&version.entries);
        let (stale, last) = (std::mem::replace(&mut version.kept, kept), version.last.clone());
        drop(locked);
        stale.release_after(last.as_ref());
        Ok(())
    }

    pub fn set_child(&self, node: Handle, child: Handle) -> Result {
        // The code is what AMD's runtime returns for a child of another shape.
        self.set_nested(node, Params::Child, &*Graph::of(child)?, Code::Unknown)
    }

    pub(super) fn set_batch(&self, node: Handle, batch: Arc<Batch>) -> Result {
        let body = Graph::of_batch(self.context, &batch)?;
        self.set_nested(node, Params::Batch(batch), &body, Code::InvalidValue)
    }

    fn set_nested(
        &self,
        node: Handle,
        params: Params,
        graph: &Graph,
        if_shape_differs: Code,
    ) -> Result {
        let mut version = self.lock();
        let index = version.index_of(node)?;
        require(version.entries[index].params.is_same_kind(&params))?;
        graph.lock().allocations.check_none("be nested")?;
        let kept =
            version.take_from(Some(index), graph).map_err(|it| it.into_error(if_shape_differs))?;
        version.entries[index].params = Arc::new(params);
        let owners = index + 1..=index + 1 + version.entries[index].nested;
        let objects = version.kept.objects.extract_if(owners, |_, _| true).collect();
        version.kept.objects.extend(kept.objects);
        let last = version.last.clone();
        drop(version);
        Kept { objects, ..Kept::default() }.release_after(last.as_ref());
        Ok(())
    }
}
