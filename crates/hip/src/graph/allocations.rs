//! A graph's allocation and free nodes.

use std::sync::{Arc, Weak};

use aqlgraph::{NodeId, raw};
use hashbrown::{HashMap, HashSet};

use super::{Graph, Params, State};
use crate::abi::{AllocParams, PINNED};
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::Handle;
use crate::memory::graph_owned::GraphMemory;

/// How many of the nodes before an allocation are searched for memory that it can reuse.
const SEARCHED: usize = 1024;

#[derive(Default)]
pub struct Allocations {
    nodes: usize,
    /// The addresses that it allocates.
    own: HashSet<usize>,
    /// The addresses whose last node frees them, with that node.
    freed: HashMap<usize, NodeId>,
    /// Two allocations share memory, which only its edges keep apart.
    is_shared: bool,
    /// Alive while an exec has its addresses.
    exec: Weak<()>,
}

impl Allocations {
    pub fn check_none(&self, what: &str) -> Result {
        let why = || format!("a graph that allocates or frees memory cannot {what}");
        if self.nodes == 0 { Ok(()) } else { Err(Code::NotSupported.because(why())) }
    }

    pub fn check_may_lose_order(&self) -> Result {
        if self.is_shared {
            self.check_none("lose nodes or edges once it reuses some")
        } else {
            Ok(())
        }
    }

    /// What an exec keeps, so that no other is made meanwhile.
    pub fn lease(&mut self) -> Result<Option<Arc<()>>> {
        if self.exec.strong_count() > 0 {
            self.check_none("have two execs")?;
        }
        Ok((self.nodes > 0)
            .then(|| Arc::new(()))
            .inspect(|lease| self.exec = Arc::downgrade(lease)))
    }

    pub fn note_removal(&mut self, params: &Params) {
        match params {
            Params::Allocate(_, memory) => self.own.remove(&memory.address()),
            Params::Free(memory) => self.freed.remove(&memory.address()).is_some(),
            _ => return,
        };
        self.nodes -= 1;
    }
}

impl State {
    /// Adds the engine's node for `params`, which only passes order on.
    pub fn add_marker(&mut self, params: &Params) -> Result<NodeId> {
        if let Params::Free(memory) = params {
            require(!self.allocations.freed.contains_key(&memory.address()))?;
        }
        let id = self.inner.empty()?;
        match params {
            Params::Free(memory) => self.allocations.freed.insert(memory.address(), id).is_none(),
            Params::Allocate(_, memory) => {
                self.allocations.is_shared |=
                    self.allocations.freed.remove(&memory.address()).is_some();
                self.allocations.own.insert(memory.address())
            }
            _ => return Ok(id),
        };
        self.allocations.nodes += 1;
        self.inner.set_name(id, &params.name())?;
        Ok(id)
    }

    /// Memory of this graph that is sure to be free once `after` have run.
    fn reusable(
        &mut self,
        after: &[NodeId],
        context: &Context,
        bytes: usize,
    ) -> Result<Option<Arc<GraphMemory>>> {
        let (mut found, mut seen) = (after.to_vec(), HashSet::new());
        while let Some(id) =
            found.pop().filter(|_| seen.len() < SEARCHED && !self.allocations.freed.is_empty())
        {
            if let Params::Free(memory) = &*self.node(id).params
                && self.allocations.freed.get(&memory.address()) == Some(&id)
                && self.allocations.own.contains(&memory.address())
                && memory.context == context
                && (bytes..=bytes.saturating_mul(2)).contains(&memory.bytes)
            {
                return Ok(Some(Arc::clone(memory)));
            }
            found.extend(
                raw::dependencies(&mut self.inner, id)?.into_iter().filter(|&id| seen.insert(id)),
            );
        }
        Ok(None)
    }
}

impl Graph {
    /// Returns the node, and the address of its memory.
    pub fn add_allocation(
        self: &Arc<Self>,
        after: &[Handle],
        params: AllocParams,
    ) -> Result<(Handle, usize)> {
        require(params.bytes > 0 && params.pool.allocation_type == PINNED)?;
        let (context, mut address) = (Context::at(params.pool.location)?, 0);
        let node = self.add_with(after, Box::default(), |state, after| {
            let reused = state.reusable(after, context, params.bytes)?;
            let memory = reused.map_or_else(|| GraphMemory::new(context, params.bytes), Ok)?;
            address = memory.address();
            let params = Params::Allocate(AllocParams { address, ..params }, memory);
            Ok((state.add_marker(&params)?, params))
        })?;
        Ok((node, address))
    }
}
