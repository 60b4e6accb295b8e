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
use crate::timeline::Event;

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

/// Checked work. It may be given only to graphs, execs and streams of the device it was made for.
#[derive(Clone)]
pub struct Work(Action);

impl Work {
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
        make().map(Self).map_err(|error| error.about(format_args!("kernel `{name}`")))
    }

    /// Repeats a `pattern` of 1, 2, 4 or 8 bytes along each row of a box.
    ///
    /// # Safety
    /// Whenever it runs, the device may write the box.
    pub unsafe fn fill(target: Region, size: [usize; 3], pattern: &[u8]) -> Result<Self> {
        Action::fill_region(target, size, pattern).map(Self)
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
        Action::copy_region(device.0.backend.capabilities(), regions, size, kept).map(Self)
    }

    /// A call on a host thread. Several nodes that have it may run at once.
    pub fn host(
        device: &Device,
        name: &str,
        function: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self> {
        let function = Function::stateless(device, name, function);
        Action::call(device, NodeKind::Host, function, Extent::SINGLE, Bound::default()).map(Self)
    }

    /// For graphs and execs only: a record of `event`.
    pub fn record_event(device: &Device, event: &Event) -> Result<Self> {
        Action::event(device, NodeKind::RecordEvent, event).map(Self)
    }

    /// For graphs and execs only: a wait for `event`.
    pub fn wait_event(device: &Device, event: &Event) -> Result<Self> {
        Action::event(device, NodeKind::WaitEvent, event).map(Self)
    }

    /// Whether it is a fill or a copy of no bytes.
    pub fn is_void(&self) -> bool {
        self.0.is_void()
    }

    /// Adds it as a node.
    pub fn add_to(self, graph: &mut Graph) -> Result<NodeId> {
        graph.add_shared(Arc::new(self.0))
    }

    /// Makes it what a node of the same kind does.
    pub fn set_in_graph(self, graph: &mut Graph, node: NodeId) -> Result<()> {
        graph.edit(node, |old, _| self.succeeding(old))
    }

    /// Makes it what a node of the same kind does, from the next launch on.
    pub fn set_in_exec(self, exec: &mut Exec, node: NodeId) -> Result<()> {
        exec.edit(node, |old, _| self.succeeding(old))
    }

    fn succeeding(self, old: &Action) -> Result<Action> {
        old.expect_kind(&[self.0.kind()]).map(|()| self.0)
    }

    /// Runs it in the stream's order.
    pub fn submit(self, stream: &Stream) -> Result<()> {
        stream.enqueue("submit", Ok(self.0))
    }
}
