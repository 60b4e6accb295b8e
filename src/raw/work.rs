//! What a node or a call on a stream does, made once and then placed anywhere.

use std::sync::Arc;

use crate::action::{Action, NodeKind, Region};
use crate::backend::KernelLayout;
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::exec::Exec;
use crate::graph::Graph;
use crate::grid::{Extent, Grid};
use crate::kernel::{Bound, Function, Module, Native};
use crate::node_id::NodeId;
use crate::stream::Stream;
use crate::timeline::{Awaited, Event, ValueWait};

/// A module's kernel, with no signature but its own layout.
#[derive(Clone)]
pub struct RawKernel(Arc<Native>);

impl RawKernel {
    /// The kernel whose symbol is `name`.
    pub fn new(module: &Module, name: &str) -> Result<Self> {
        module.native(name).map(|native| Self(Arc::new(native)))
    }

    /// What it takes and needs.
    pub fn layout(&self) -> &KernelLayout {
        self.0.kernel.layout()
    }
}

/// Checked work. Graphs, execs and streams of another device than it was made for refuse it.
#[derive(Clone)]
pub struct Work {
    action: Action,
    /// The id of its device. A fill suits any.
    device: Option<u64>,
}

impl Work {
    fn new(device: &Device, action: Action) -> Self {
        Self { action, device: Some(device.0.id) }
    }

    fn into_action(self, device: &Device) -> Result<Action> {
        self.device.map_or(Ok(()), |own| device.0.check_own(own, "work"))?;
        Ok(self.action)
    }

    /// A dispatch with these explicit arguments, laid out as the kernel takes them.
    ///
    /// # Safety
    /// Whenever it runs, the kernel is sound with them.
    pub unsafe fn kernel(
        device: &Device,
        kernel: &RawKernel,
        grid: Grid,
        args: &[u8],
    ) -> Result<Self> {
        let make = || {
            let bytes = kernel.layout().explicit_bytes();
            if args.len() != bytes {
                refuse!(InvalidArgument, "it takes {bytes} bytes of arguments, not {}", args.len());
            }
            let function = Function::Native(Arc::clone(&kernel.0));
            let bound = Bound { bytes: args.into(), ..Bound::default() };
            Action::call(device, NodeKind::Kernel, function, grid.check()?, bound)
        };
        let name = kernel.0.kernel.name();
        make()
            .map(|action| Self::new(device, action))
            .map_err(|error| error.about(format_args!("kernel `{name}`")))
    }

    /// Repeats a `pattern` of 1, 2, 4 or 8 bytes along each row of a box.
    ///
    /// # Safety
    /// Whenever it runs, the device may write the box.
    pub unsafe fn fill(target: Region, size: [usize; 3], pattern: &[u8]) -> Result<Self> {
        Action::fill_region(target, size, pattern).map(|action| Self { action, device: None })
    }

    /// Copies the second box to the first. `kept` lives for as long as the copy could run.
    ///
    /// # Safety
    /// Whenever it runs, both are memory of the kinds stated.
    pub unsafe fn copy(
        device: &Device,
        regions: [Region; 2],
        size: [usize; 3],
        kept: Option<Arc<dyn Send + Sync>>,
    ) -> Result<Self> {
        Action::copy_region(&device.0.backend, regions, size, kept)
            .map(|action| Self::new(device, action))
    }

    /// A call on a host thread. Several nodes that have it may run at once.
    pub fn host(
        device: &Device,
        name: &str,
        function: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self> {
        let function = Function::stateless(device, name, function);
        Action::call(device, NodeKind::Host, function, Extent::SINGLE, Bound::default())
            .map(|action| Self::new(device, action))
    }

    /// A wait for a word of memory, which holds no thread. `kept` lives for as long as the word
    /// could be read.
    ///
    /// # Safety
    /// For as long as the work or `kept` lives, the word is memory of the kind stated.
    pub unsafe fn wait_value(
        device: &Device,
        wait: ValueWait,
        kept: Option<Arc<dyn Send + Sync>>,
    ) -> Result<Self> {
        if !matches!(wait.bytes, 4 | 8) || !wait.address.is_multiple_of(wait.bytes) {
            refuse!(InvalidArgument, "a value to wait for must be an aligned word of 4 or 8 bytes");
        }
        Ok(Self::new(device, Action::wait_value(Awaited::Word { wait, _kept: kept })))
    }

    /// For graphs and execs only: a record of `event`.
    pub fn record_event(device: &Device, event: &Event) -> Result<Self> {
        Action::event(device, NodeKind::RecordEvent, event).map(|action| Self::new(device, action))
    }

    /// For graphs and execs only: a wait for `event`.
    pub fn wait_event(device: &Device, event: &Event) -> Result<Self> {
        Action::event(device, NodeKind::WaitEvent, event).map(|action| Self::new(device, action))
    }

    /// Whether it is a fill or a copy of no bytes.
    pub fn is_void(&self) -> bool {
        self.action.is_void()
    }

    /// Adds it as a node.
    pub fn add_to(self, graph: &mut Graph) -> Result<NodeId> {
        graph.add_shared(Arc::new(self.into_action(graph.device())?))
    }

    /// Makes it what a node of the same kind does.
    pub fn set_in_graph(self, graph: &mut Graph, node: NodeId) -> Result<()> {
        graph.edit(node, |old, device| self.succeeding(old, device))
    }

    /// Makes it what a node of the same kind does, from the next launch on.
    pub fn set_in_exec(self, exec: &mut Exec, node: NodeId) -> Result<()> {
        exec.edit(node, |old, device| self.succeeding(old, device))
    }

    fn succeeding(self, old: &Action, device: &Device) -> Result<Action> {
        old.expect_kind(&[self.action.kind()])?;
        self.into_action(device)
    }

    /// Runs it in the stream's order.
    pub fn submit(self, stream: &Stream) -> Result<()> {
        stream.enqueue("submit", self.into_action(stream.device()))
    }
}
