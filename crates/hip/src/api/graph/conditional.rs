//! Where a node is added, and the conditional nodes.

use std::sync::Arc;

use aqlgraph::{NodeId, raw};

use crate::call::call;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::graph::{Graph, Params};
use crate::handle::Handle;
use crate::memory::table;
use crate::pointer::{In, Out};

/// The arguments that begin every function which adds a node.
pub(super) struct Place(pub Out<Handle>, pub Handle, pub In<Handle>, pub usize);

impl Place {
    pub fn add(
        self,
        add: impl FnOnce(&'static Context, &Arc<Graph>, &[Handle]) -> Result<Handle>,
    ) -> Code {
        let Self(node, graph, after, count) = self;
        call(|context| {
            node.put(|| {
                let graph = Graph::of(graph)?;
                require(count <= graph.len())?;
                add(context, &graph, &after.read_all(count)?)
            })
        })
    }

    /// `nest` gets the address at which the device finds the condition.
    fn add_conditional(
        self,
        condition: usize,
        bodies: impl FnOnce() -> Result<Vec<Handle>>,
        nest: impl FnOnce(&mut aqlgraph::Graph, usize, &[&aqlgraph::Graph]) -> aqlgraph::Result<NodeId>,
    ) -> Code {
        self.add(|_, graph, after| {
            let is_whole = |(block, at): &(Arc<table::Block>, usize)| {
                at.is_multiple_of(4) && block.range.end - at >= 4
            };
            let Some((block, at)) = table::resolve(condition).filter(is_whole) else {
                let why = "a condition must be an `unsigned` in device, pinned or managed memory";
                return Err(Code::InvalidValue.because(why));
            };
            let bodies = bodies()?.into_iter().map(Graph::of).collect::<Result<Vec<_>>>()?;
            let (params, address) = (Params::Conditional(condition), block.device_address(at));
            graph.add_nested(after, &bodies, params, |graph, bodies| nest(graph, address, bodies))
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn aqlgraphAddIfNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    condition: usize,
    body: Handle,
    otherwise: Handle,
) -> Code {
    let bodies =
        || Ok([body].into_iter().chain(Some(otherwise).filter(|&g| g != Handle::NULL)).collect());
    Place(node, graph, after, count).add_conditional(condition, bodies, |graph, address, bodies| {
        let nothing = aqlgraph::Graph::new(graph.device());
        // SAFETY: the table has the condition, and HIP's contract is that it stays allocated.
        unsafe { raw::add_if(graph, address, [bodies[0], bodies.get(1).unwrap_or(&&nothing)]) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn aqlgraphAddWhileNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    condition: usize,
    body: Handle,
) -> Code {
    Place(node, graph, after, count).add_conditional(
        condition,
        || Ok(vec![body]),
        |graph, address, body| {
            // SAFETY: as for `aqlgraphAddIfNode`.
            unsafe { raw::add_while(graph, address, body[0]) }
        },
    )
}

#[unsafe(no_mangle)]
extern "C" fn aqlgraphAddSwitchNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    selector: usize,
    cases: In<Handle>,
    case_count: usize,
) -> Code {
    let cases = || cases.read_all(case_count).map(|cases| cases.into_vec());
    Place(node, graph, after, count).add_conditional(selector, cases, |graph, address, cases| {
        // SAFETY: as for `aqlgraphAddIfNode`.
        unsafe { raw::add_switch(graph, address, cases) }
    })
}
