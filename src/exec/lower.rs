//! Lowers a flattened graph: orders it, plans it, and writes its arguments and packets.

use std::sync::Arc;

use super::events::EventNodes;
use super::scratch::Scratch;
use super::{order, partition};
use crate::action::encode::Encoder;
use crate::action::{Action, Subject};
use crate::command_buffer::{Catalog, Code, CommandBuffer, Footprint, Lanes, Link, PacketLocation};
use crate::device::Device;
use crate::error::{ErrorKind, Result};
use crate::graph::flatten::Flat;
use crate::graph::infer::Inferred;
use crate::kernarg::{KernargBlock, KernargPool};
use crate::kernel::Function;
use crate::timeline::{Program, Spares};
use crate::unique::unique_id;

/// How many earlier states of the buffers a new plan goes on serving.
const KEPT_ORDERS: usize = 7;

pub(super) struct Lowered {
    pub commands: Arc<CommandBuffer>,
    /// Each node's present arguments.
    pub kernargs: Vec<KernargBlock>,
    pub events: EventNodes,
    /// The inferred edges that the plan keeps, the latest last.
    pub orders: Vec<Arc<Inferred>>,
}

/// A link for each node, if there are kernels that could form a chain.
fn links(flat: &Flat) -> Box<[Link]> {
    let has_groups = |action: &Arc<Action>| matches!(action.subject, Subject::Function(Function::Rust(_), extent) if extent.groups() != 1);
    if !flat.actions.iter().any(has_groups) {
        return Box::default();
    }
    let mut links: Box<[Link]> = flat.actions.iter().map(|_| Link::default()).collect();
    // An explicit edge may stand for something outside the buffers.
    flat.edges.iter().for_each(|&(_, to)| links[to as usize].is_fenced = true);
    links
}

impl Lowered {
    /// Lowers `flat`, whose inferred edges are `inferred`. The result also serves whatever
    /// `previous` did, unless the two contradict each other.
    pub fn new(
        device: &Device,
        (flat, scratch, lanes): (&Flat, &Scratch, Lanes),
        inferred: Inferred,
        previous: Option<&Self>,
    ) -> Result<Self> {
        let earlier = previous.map_or(&[][..], |previous| &previous.orders);
        let kept = earlier[earlier.len().saturating_sub(KEPT_ORDERS)..]
            .iter()
            .filter(|order| ***order != inferred);
        let mut orders: Vec<Arc<Inferred>> = kept.cloned().collect();
        orders.push(Arc::new(inferred));
        // An update may give an empty fill or copy some bytes. After one new plan, all have room.
        let kept_slots = |node, previous: &Self| {
            previous.slots(node).max(usize::from(flat.action(node).is_void()))
        };
        let slots = |node| {
            flat.action(node).packet_count().max(previous.map_or(0, |p| kept_slots(node, p)))
        };
        let (dag, (partition, events)) = loop {
            let edges = orders.iter().map(|order| &**order).chain([&scratch.handovers]);
            let dag = order::combine(flat, &edges.collect::<Vec<_>>());
            match partition::partition(flat, &dag, &slots) {
                Err(error) if error.kind() == ErrorKind::Cycle && orders.len() > 1 => {
                    drop(orders.remove(0))
                }
                partitioned => break (dag, partitioned?),
            }
        };

        let sizes = || flat.actions.iter().map(|action| action.kernarg_size());
        let pool = Arc::new(KernargPool::new(sizes(), &device.0.kernargs)?);
        let mut kernargs = Vec::with_capacity(flat.actions.len());
        pool.allocate(sizes(), &mut kernargs)?;
        let catalog = Catalog {
            graph: previous.map_or_else(unique_id, |previous| previous.commands.catalog.graph),
            name: flat.name.clone(),
            workers: device.0.target.workers,
            is_tuned: lanes == Lanes::Auto && device.0.target.indirect,
            ids: flat.ids.clone(),
            labels: flat.labels.clone(),
            edges: dag,
            bodies: flat.conditional_bodies(),
            arms: flat.conditional_arms(),
        };
        let encoder = Encoder { backend: &*device.0.backend, scratch };
        let mut may_wait = false;
        let mut commands = CommandBuffer::new(
            partition,
            Arc::new(catalog),
            pool,
            (&device.0.target, lanes),
            |node, slots| {
                let (action, block) = (flat.action(node), kernargs[node as usize]);
                // SAFETY: the command buffer has the pool, and has never been launched.
                encoder.write_args(action, unsafe { block.bytes_mut() });
                encoder.write_packets(action, node, block.address(), slots);
                // SAFETY: the action has its kernel.
                may_wait |= !device.0.backend.is_hardware() && unsafe { Code::any_waits(slots) };
            },
        )?;
        if may_wait {
            commands.note_waiting_kernel();
        }
        if lanes == Lanes::Auto && commands.is_indirect {
            commands.links = links(flat);
        }
        if previous.is_some_and(|previous| previous.commands.is_frozen()) {
            commands.freeze();
        }
        // SAFETY: as above.
        unsafe { device.0.kernargs.flush(kernargs.iter().copied()) };
        Ok(Self { commands: Arc::new(commands), kernargs, events, orders })
    }

    /// How many packets `node` has room for in a lane.
    #[inline]
    pub fn slots(&self, node: u32) -> usize {
        match self.commands.locations[node as usize] {
            PacketLocation::Block { block, vertex } => {
                self.commands.blocks[block as usize].shape.slots_of(vertex)
            }
            PacketLocation::Loose { .. } | PacketLocation::Nowhere => 0,
        }
    }

    pub fn program(&self, flat: &Flat, scratch: &Scratch, spares: &Arc<Spares>) -> Program {
        let actions = flat.actions.iter().map(|action| Arc::clone(action) as Arc<dyn Footprint>);
        let memory = scratch.own.clone().map(|memory| memory as Arc<dyn Footprint>);
        Program::new(
            Arc::clone(&self.commands),
            actions.chain(memory).collect(),
            Arc::clone(spares),
        )
    }
}
