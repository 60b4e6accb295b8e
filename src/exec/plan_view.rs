//! A copy of what an exec would publish, for people and tests to look at.

use super::Exec;
use crate::action::encode::Encoder;
use crate::aql::{Packet, PacketType};
use crate::command_buffer::Variant;
use crate::error::Result;
use crate::node_id::NodeId;

/// An exec's lanes, waits and packets at one moment. An automatic plan changes as it is tuned.
///
/// Host, event and conditional nodes have no lane. They cut the others into blocks, whose lanes are
/// listed one after another here, although a launch moves blocks that may overlap to queues of their
/// own. Empty nodes have no lane either, since waits go straight to the nodes behind them.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let (mut graph, buffer) = (Graph::new(&device), device.zeros(2)?);
/// graph.fill(&buffer.slice(..1)?, 1u8)?;
/// graph.fill(&buffer.slice(1..)?, 2)?;
/// graph.copy(&device.zeros(2)?, &buffer)?;
/// let plan = graph.instantiate_with(2)?.plan()?;
/// assert_eq!((plan.lanes().len(), plan.wait_count()), (2, 1));
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    lanes: Vec<Lane>,
    segments: usize,
    scratch_bytes: usize,
}

/// An in-order run of packets for one queue.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let plan = Graph::new(&Device::cpu()?).instantiate()?.plan()?;
/// // One barrier ends every launch.
/// assert!(plan.lanes()[0].packets()[0].to_string().starts_with("barrier-and"));
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Lane {
    nodes: Vec<Placement>,
    packets: Vec<Packet>,
}

/// A node in its lane.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let mut graph = Graph::new(&device);
/// let fill = graph.fill(&device.zeros(1)?, 1u8)?;
/// assert_eq!(graph.instantiate()?.plan()?.lanes()[0].nodes()[0].node, fill);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// The node.
    pub node: NodeId,
    /// The nodes of other lanes that it waits for. Removing any one would break an edge.
    pub waits: Vec<NodeId>,
}

impl Lane {
    /// Its nodes, in order.
    pub fn nodes(&self) -> &[Placement] {
        &self.nodes
    }

    /// Its packets, in order. Pool signals are numbered from 1, since a launch supplies them.
    pub fn packets(&self) -> &[Packet] {
        &self.packets
    }
}

impl Plan {
    /// The lanes. The first runs on the stream's own queue, and ends the launch.
    pub fn lanes(&self) -> &[Lane] {
        &self.lanes
    }

    /// The nodes in all lanes.
    pub fn node_count(&self) -> usize {
        self.lanes.iter().map(|lane| lane.nodes.len()).sum()
    }

    /// The packets of all lanes.
    pub fn packet_count(&self) -> usize {
        self.lanes.iter().map(|lane| lane.packets.len()).sum()
    }

    /// How many of those are barriers.
    pub fn barrier_count(&self) -> usize {
        self.lanes
            .iter()
            .flat_map(|lane| &lane.packets)
            .filter(|p| !p.is(PacketType::KernelDispatch))
            .count()
    }

    /// The waits across lanes.
    pub fn wait_count(&self) -> usize {
        self.lanes.iter().flat_map(|lane| &lane.nodes).map(|node| node.waits.len()).sum()
    }

    /// The parts that a launch is cut into, each of which ends by joining its lanes.
    pub fn segment_count(&self) -> usize {
        self.segments
    }

    /// The memory behind the graph's scratch buffers, after sharing.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }
}

impl Exec {
    /// The plan that the next launch would follow.
    pub fn plan(&self) -> Result<Plan> {
        self.with_instance(|instance| {
            let (flat, commands) = (&instance.flat, &instance.lowered.commands);
            let encoder = Encoder { backend: &*self.device.0.backend, scratch: &instance.scratch };
            let mut view = Plan {
                lanes: vec![Lane::default()],
                segments: 0,
                scratch_bytes: instance.scratch.bytes,
            };
            for block in &commands.blocks {
                // The command buffer's own packets may be running, so they are made again.
                let (shape, wiring) = (
                    &block.shape,
                    self.device.0.target.wiring(commands.strand(block.strand).progress()),
                );
                let variant = Variant::new(shape, block.plan(), wiring, |vertex, slots| {
                    let node = shape.nodes[vertex as usize];
                    encoder.write_packets(
                        flat.action(node),
                        node,
                        instance.lowered.kernargs[node as usize].address(),
                        slots,
                    );
                });
                let plan = &variant.plan;
                view.lanes.resize_with(plan.lanes.max(view.lanes.len()), Lane::default);
                let id = |vertex: u32| {
                    flat.ids[shape.nodes[vertex as usize] as usize].expect("it has packets")
                };
                for (placed, waits) in plan.steps() {
                    let waits =
                        waits.iter().map(|wait| id(plan.order[wait.1 as usize].vertex)).collect();
                    view.lanes[usize::from(placed.lane)]
                        .nodes
                        .push(Placement { node: id(placed.vertex), waits });
                }
                for segment in &variant.segments {
                    (0..plan.lanes).for_each(|lane| {
                        view.lanes[lane].packets.extend(variant.lane(segment, lane))
                    });
                    view.lanes[0]
                        .packets
                        .extend((!commands.is_indirect).then_some(segment.closing));
                    view.segments += 1;
                }
            }
            view.lanes[0].packets.extend(
                (commands.is_indirect || !commands.is_one_block()).then_some(Packet::CLOSING),
            );
            Ok(view)
        })
    }
}
