//! What a node, or a call on a stream, was asked to do.

use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use aqlgraph::raw::Work;
use smallvec::SmallVec;

use super::relay;
use crate::abi::{AllocParams, HostFn, HostParams, node_type};
use crate::code::Launch;
use crate::context::Context;
use crate::error::{Code, Result, demangled, require};
use crate::handle::Handle;
use crate::memory::graph_owned::{self, GraphMemory, Step};
use crate::memory::{Memcpy, Memset};
use crate::stream::event::Event;
use crate::stream::values::{Batch, Operation};

/// Every node has one, so what is larger than a kernel's is boxed.
#[derive(Clone)]
pub enum Params {
    Empty,
    Kernel(Launch),
    Copy(Box<Memcpy>),
    Fill(Memset),
    Host(HostFn, usize),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    /// The node has the graph.
    Child,
    Allocate(AllocParams, Arc<GraphMemory>),
    Free(Arc<GraphMemory>),
    /// The node has a graph of its operations, in a chain.
    Batch(Arc<Batch>),
    /// One of those.
    Value(Operation),
    /// With the address that decides it.
    Conditional(usize),
}

impl Params {
    pub fn copy(copy: Memcpy) -> Self {
        Self::Copy(Box::new(copy))
    }

    pub fn host(params: HostParams) -> Result<Self> {
        Ok(Self::Host(params.function.ok_or(Code::InvalidValue)?, params.data))
    }

    pub fn record(event: Handle) -> Result<Self> {
        Event::of(event).map(Self::Record).map_err(|why| why.as_code(Code::InvalidValue))
    }

    pub fn wait(event: Handle) -> Result<Self> {
        Event::of(event).map(Self::Wait).map_err(|why| why.as_code(Code::InvalidValue))
    }

    pub fn free(address: usize) -> Result<Self> {
        let foreign = || Code::InvalidValue.because("a graph can free only what a graph allocates");
        graph_owned::find(address).map(Self::Free).ok_or_else(foreign)
    }

    pub fn node_type(&self) -> u32 {
        match self {
            Self::Empty => node_type::EMPTY,
            Self::Kernel(_) => node_type::KERNEL,
            Self::Copy(_) => node_type::COPY,
            Self::Fill(_) => node_type::FILL,
            Self::Host(..) => node_type::HOST,
            Self::Record(_) => node_type::RECORD,
            Self::Wait(_) => node_type::WAIT,
            // HIP has no type for a conditional, and this is the nearest.
            Self::Child | Self::Conditional(_) => node_type::GRAPH,
            Self::Batch(_) | Self::Value(_) => node_type::BATCH,
            Self::Allocate(..) => node_type::ALLOC,
            Self::Free(_) => node_type::FREE,
        }
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    pub fn name(&self) -> String {
        match self {
            Self::Kernel(launch) => {
                format!("kernel `{}`", demangled(&launch.function.name.to_string_lossy()))
            }
            Self::Empty => "empty".into(),
            Self::Copy(_) => "memcpy".into(),
            Self::Fill(_) => "memset".into(),
            Self::Host(..) => "host".into(),
            Self::Record(_) => "event record".into(),
            Self::Wait(_) => "event wait".into(),
            Self::Child => "child graph".into(),
            Self::Allocate(..) => "allocation".into(),
            Self::Free(_) => "free".into(),
            Self::Batch(_) | Self::Value(_) => "memory operation".into(),
            Self::Conditional(_) => "conditional".into(),
        }
    }

    /// The other GPUs that must run it for `context`, in their order.
    fn relays(&self, context: &Context) -> SmallVec<[&'static Context; 2]> {
        if context.runtime.is_cpu || context.runtime.device_count() == 1 {
            return SmallVec::new();
        }
        let mut devices: SmallVec<[_; 2]> = match self {
            Self::Kernel(launch) => [launch.context].into_iter().collect(),
            Self::Fill(fill) => fill.owner.into_iter().map(|owner| owner.context).collect(),
            Self::Value(operation) => operation.owner().into_iter().collect(),
            Self::Copy(copy) => return copy.relays(context),
            _ => SmallVec::new(),
        };
        devices.retain(|device| *device != context);
        devices
    }

    pub fn is_relayed(&self, context: &Context) -> bool {
        !self.relays(context).is_empty()
    }

    /// What the engine is to run for `context`, if it is more than order.
    pub fn work(&self, context: &Context) -> Result<Option<Work>> {
        let legs = match (self, &*self.relays(context)) {
            (_, []) => return self.own_work(context),
            (Self::Copy(copy), &[source, target]) => copy.through_host(source, target)?,
            (_, &[device, ..]) => {
                self.own_work(device)?.map(|work| (device, work)).into_iter().collect()
            }
        };
        relay::work(context, &self.name(), legs).map(Some)
    }

    fn own_work(&self, context: &Context) -> Result<Option<Work>> {
        let device = &context.device;
        Ok(Some(match self {
            Self::Kernel(launch) => launch.work(context)?,
            Self::Copy(copy) => copy.work(context)?,
            Self::Fill(fill) => fill.work()?,
            Self::Value(operation) => operation.work(context)?,
            &Self::Host(function, data) => Work::host(device, "host", move || {
                // SAFETY: the program gave this function for this data.
                unsafe { function(with_exposed_provenance_mut(data)) }
            })?,
            Self::Record(event) => Work::record_event(device, &event.inner)?,
            Self::Wait(event) => Work::wait_event(device, &event.inner)?,
            _ => return Ok(None),
        }))
    }

    pub fn memory_step(&self) -> Option<Step> {
        match self {
            Self::Allocate(_, memory) => Some(Step::Allocate(Arc::clone(memory))),
            Self::Free(memory) => Some(Step::Free(Arc::clone(memory))),
            _ => None,
        }
    }

    /// Whether it copies the device's memory to the host's pageable memory.
    pub fn reads_back(&self) -> bool {
        let Self::Copy(copy) = self else { return false };
        let [target, source] = copy.regions;
        target.kind.is_none() && !source.is_on_host()
    }

    /// HIP lets a node be added, but not changed, to copy memory to itself.
    pub fn check_change(&self) -> Result {
        let is_to_itself = |copy: &Memcpy| copy.regions[0].address == copy.regions[1].address;
        require(!matches!(self, Self::Copy(copy) if is_to_itself(copy)))
    }

    pub fn is_cooperative(&self) -> bool {
        matches!(self, Self::Kernel(launch) if launch.grid.is_cooperative())
    }

    /// For the new parameters of a cooperative node, which stays one.
    pub fn keep_cooperative(&mut self) -> Result {
        let Self::Kernel(launch) = self else { return Ok(()) };
        launch.set_cooperative(true)
    }

    /// Whether HIP lets an exec's node change from this to `new`.
    pub fn may_become(&self, new: &Self) -> bool {
        match (self, new) {
            (Self::Copy(old), Self::Copy(new)) => old.params.direction == new.params.direction,
            (Self::Fill(old), Self::Fill(new)) => new.size[1..] == [1, 1] || old.size == new.size,
            (Self::Value(old), Self::Value(new)) => old.is_same_kind(new),
            _ => self.is_same_kind(new),
        }
    }
}
