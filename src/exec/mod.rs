//! Compiles a graph into a command buffer, and updates the result. Nothing else makes either
//! command buffers or patches.

mod dot;
mod events;
mod instance;
mod lower;
mod order;
mod pairing;
mod partition;
mod pieces;
mod plan_view;
mod precedence;
mod reach;
mod recheck;
mod scratch;
mod setters;
mod update;

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

pub(crate) use events::Records;
pub use plan_view::{Lane, Placement, Plan};
pub(crate) use update::Prefer;

use self::instance::Instance;
use crate::action::Action;
use crate::command_buffer::{Catalog, Lanes};
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::graph::Graph;
use crate::graph::flatten::Flat;
use crate::kernel::Bound;
use crate::node_id::NodeId;
use crate::sync::{get_mut, lock};
use crate::timeline::{StreamSlot, Submission};

/// A graph's packets and arguments, ready to launch on any stream of its device.
///
/// Its launches never overlap. An update reaches the launches after it, costs what it changes, and
/// leaves the graph alone. Dropping an exec lets its launches finish.
///
/// ```
/// # use aqlgraph::{Device, Graph};
/// let device = Device::cpu()?;
/// let (mut graph, stream, out) = (Graph::new(&device), device.stream()?, device.zeros(2)?);
/// let fill = graph.fill(&out.slice(..1)?, 1u32)?;
/// let mut exec = graph.instantiate()?;
/// stream.launch(&exec)?;
/// exec.set_fill(fill, &out.slice(1..)?, 2)?;
/// stream.launch(&exec)?;
/// assert_eq!(out.to_vec()?, [1, 2]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
pub struct Exec {
    /// Whether a launch needs nothing but `program`.
    is_ready: AtomicBool,
    program: AtomicU32,
    device: Device,
    instance: Mutex<Instance>,
    /// The numbers of nested nodes, once one is asked for. None where a node is nested twice.
    nested: Option<HashMap<NodeId, Option<u32>>>,
}

impl Graph {
    /// Plans the graph and writes its packets. Nothing runs.
    pub fn instantiate(&self) -> Result<Exec> {
        let settings = &self.device().0.settings;
        let forced = if settings.async_queue {
            Some(Lanes::Overlapped)
        } else {
            settings.graph_queues.map(Lanes::AtMost)
        };
        self.instantiate_with(forced.unwrap_or_default())
    }

    /// Like [`Graph::instantiate`], with these lanes whatever the device's settings say. A number
    /// stands for [`Lanes::AtMost`].
    pub fn instantiate_with(&self, lanes: impl Into<Lanes>) -> Result<Exec> {
        self.device().0.check_process()?;
        let instance = Instance::new(self.device(), Flat::of(self), lanes.into())?;
        let exec = Exec {
            is_ready: AtomicBool::new(false),
            program: AtomicU32::new(instance.program.into()),
            device: self.device().clone(),
            instance: Mutex::new(instance),
            nested: None,
        };
        if self.device().0.settings.dot_print {
            exec.print_dot()?;
        }
        Ok(exec)
    }
}

impl Exec {
    /// The device that it is for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Ends tuning. Later launches keep the best plan so far, and spend no time or memory on others.
    ///
    /// An automatic plan has settled after about 50 launches. Before its first trials are over,
    /// this keeps the plan that it began with.
    pub fn freeze(&mut self) {
        get_mut(&mut self.instance).lowered.commands.freeze();
    }

    /// What a stream needs to launch this, if that is only its program.
    #[inline]
    pub(crate) fn as_it_is(&self) -> Option<Submission> {
        // Acquire: pairs with the store in `prepare`, and covers `program`.
        let is_ready = self.is_ready.load(Ordering::Acquire);
        is_ready.then(|| Submission {
            program: Some(self.program.load(Ordering::Relaxed).into()),
            retained: None,
        })
    }

    /// What a stream needs to launch this once.
    pub(crate) fn prepare(&self, slot: StreamSlot) -> Result<(Submission, Records)> {
        if let Some(submission) = self.as_it_is() {
            return Ok((submission, Records::default()));
        }
        self.with_instance(|instance| {
            let (submission, records) = instance.prepare(&self.device, slot)?;
            self.program.store(instance.program.into(), Ordering::Relaxed);
            // Release: pairs with `as_it_is`.
            self.is_ready.store(
                submission.retained.is_none() && self.device.0.settings.packet_capture,
                Ordering::Release,
            );
            Ok((submission, records))
        })
    }

    /// Runs `body` on a version whose plan orders every conflict.
    fn with_instance<R>(&self, body: impl FnOnce(&mut Instance) -> Result<R>) -> Result<R> {
        self.device.0.check_process()?;
        let mut instance = lock(&self.instance);
        let result = instance.check_order(&self.device).and_then(|()| body(&mut instance));
        let replaced = std::mem::take(&mut instance.replaced);
        drop(instance);
        replaced.into_iter().for_each(|program| self.device.0.release(program));
        result
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&lock(&self.instance).lowered.commands.catalog)
    }

    /// Runs `body`, which may change the version.
    #[inline]
    fn update_with<R>(
        &mut self,
        body: impl FnOnce(&mut Instance, &Device) -> Result<R>,
    ) -> Result<R> {
        self.device.0.check_process()?;
        *self.is_ready.get_mut() = false;
        let instance = get_mut(&mut self.instance);
        let result = body(instance, &self.device);
        instance.replaced.drain(..).for_each(|program| self.device.0.release(program));
        result
    }

    /// The number of the node that `id` is a handle to.
    #[inline]
    fn find(&mut self, id: NodeId) -> Result<u32> {
        let flat = &get_mut(&mut self.instance).flat;
        if let Some(&node) =
            flat.by_index.get(id.index()).filter(|&&n| flat.ids.get(n as usize) == Some(&Some(id)))
        {
            return Ok(node);
        }
        let nested = self.nested.get_or_insert_with(|| {
            let mut nested = HashMap::new();
            let ids = (0..).zip(&flat.ids).filter_map(|(node, id)| Some((node, (*id)?)));
            for (node, id) in ids.take_while(|_| !flat.nests.is_empty()) {
                nested.entry(id).and_modify(|known| *known = None).or_insert(Some(node));
            }
            nested
        });
        match nested.get(&id) {
            Some(Some(node)) => Ok(*node),
            Some(None) => {
                refuse!(InvalidArgument, "node {id} is nested in the graph more than once")
            }
            None => refuse!(ForeignHandle, "node {id} is not of the graph that was instantiated"),
        }
    }

    /// Replaces a node's action by `change` of it, in the memory of an earlier one if that is free.
    #[inline]
    fn replace(
        &mut self,
        id: NodeId,
        change: impl FnOnce(&Action, &Device, Bound) -> Result<Action>,
    ) -> Result<()> {
        let node = self.find(id)?;
        self.update_with(|instance, device| {
            let mut version = instance.spare_action(node);
            let new = Arc::get_mut(&mut version).expect("nobody else has a spare");
            let (old, spare) = (instance.flat.action(node), std::mem::take(&mut new.bound));
            let checked = change(old, device, spare).and_then(|new| {
                match instance.scratch.is_kept(old, &new) {
                    true => Ok(new),
                    false => refuse!(
                        InvalidArgument,
                        "an update cannot change which scratch memory a node uses"
                    ),
                }
            });
            *new = checked.map_err(|error| {
                error.about(format_args!("node {}", instance.flat.describe(node)))
            })?;
            let mut changes = [(instance.difference(node, new), version)];
            instance.change(device, &mut changes, false)?;
            // Unless a launch has taken it, nobody else has the old one.
            let [(_, old)] = changes;
            instance.spares.give_version(node, old);
            Ok(())
        })
    }
}

impl Drop for Exec {
    fn drop(&mut self) {
        let instance = get_mut(&mut self.instance);
        self.device.0.release(instance.program);
    }
}

impl fmt::Debug for Exec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exec").finish_non_exhaustive()
    }
}
