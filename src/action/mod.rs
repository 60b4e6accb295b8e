//! What a node does. An action is checked when it is made and never changes, so graphs, execs and
//! launches share it.

pub(crate) mod encode;
mod untracked;

use std::sync::Arc;

use bytemuck::Pod;
use smallvec::{SmallVec, smallvec};

pub use untracked::Region;

use self::untracked::Untracked;
use crate::command_buffer::{Footprint, Use};
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::grid::{Extent, Grid};
use crate::kernel::{Access, Bound, Function, Kernel, Signature, TaskFn, TaskResult};
use crate::limits::MAX_ARGUMENT_BYTES;
use crate::memory::Buffer;
use crate::timeline::{Awaited, Event, Flag};

/// What sort of node it is.
///
/// ```
/// # use aqlgraph::{Device, Graph, NodeKind};
/// let mut graph = Graph::new(&Device::cpu()?);
/// let node = graph.empty()?;
/// assert_eq!(graph.node(node)?.kind(), NodeKind::Empty);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NodeKind {
    /// Only passes order on.
    Empty,
    /// A kernel over a grid.
    Kernel,
    /// A closure on the device's workers.
    Task,
    /// A closure on a host thread.
    Host,
    /// Sets every element of a buffer.
    Fill,
    /// Copies one buffer to another.
    Copy,
    /// Another graph.
    Child,
    /// Records an event.
    RecordEvent,
    /// Waits for an event.
    WaitEvent,
    /// Waits for a flag, or for a word of memory.
    WaitValue,
    /// One of two bodies.
    If,
    /// One of several bodies.
    Switch,
    /// A body, again and again.
    While,
}

impl NodeKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Kernel => "kernel",
            Self::Task => "task",
            Self::Host => "host",
            Self::Fill => "fill",
            Self::Copy => "copy",
            Self::Child => "child",
            Self::RecordEvent => "record",
            Self::WaitEvent => "wait",
            Self::WaitValue => "value wait",
            Self::If => "if",
            Self::Switch => "switch",
            Self::While => "while",
        }
    }

    pub(crate) fn is_conditional(self) -> bool {
        matches!(self, Self::If | Self::Switch | Self::While)
    }
}

#[derive(Clone)]
pub(crate) enum Subject {
    Nothing,
    Function(Function, Extent),
    Event(Event),
    Awaited(Arc<Awaited>),
    Untracked(Arc<Untracked>),
    /// The address of a conditional's value.
    Condition(usize),
}

#[derive(Clone)]
pub(crate) struct Action {
    pub(crate) kind: NodeKind,
    pub(crate) is_enabled: bool,
    pub(crate) subject: Subject,
    /// A fill's bytes are its pattern. A fill or a copy has its target first.
    pub(crate) bound: Bound,
}

impl Action {
    #[inline]
    pub(crate) fn new(kind: NodeKind, subject: Subject, bound: Bound) -> Self {
        Self { kind, is_enabled: true, subject, bound }
    }

    pub(crate) fn marker(kind: NodeKind) -> Self {
        Self::new(kind, Subject::Nothing, Bound::default())
    }

    /// A call of `function`, for which `bound` was made.
    #[inline]
    pub fn call(
        device: &Device,
        kind: NodeKind,
        function: Function,
        extent: Extent,
        mut bound: Bound,
    ) -> Result<Self> {
        device.0.check_own(function.device_id(), "kernel")?;
        if kind != NodeKind::Host && matches!(function, Function::Rust(_)) {
            device.check_runs_rust()?;
        }
        function.declare_state(&mut bound);
        function.check(device, extent, &bound)?;
        Ok(Self::new(kind, Subject::Function(function, extent), bound))
    }

    #[inline]
    pub fn kernel<S: Signature>(
        device: &Device,
        kernel: &Kernel<S>,
        grid: Grid,
        args: S::Args<'_>,
    ) -> Result<Self> {
        let make = || {
            Self::call(
                device,
                NodeKind::Kernel,
                kernel.function.clone(),
                grid.check_or_empty()?,
                Bound::new::<S>(args)?,
            )
        };
        make().map_err(|error| error.about(format_args!("kernel `{}`", kernel.name())))
    }

    /// A task or a host function.
    pub fn closure<S: Signature, R: TaskResult>(
        device: &Device,
        kind: NodeKind,
        name: &str,
        closure: impl TaskFn<S, R>,
        args: S::Args<'_>,
    ) -> Result<Self> {
        let make = || {
            Self::call(
                device,
                kind,
                Function::task(device, name, closure),
                Extent::SINGLE,
                Bound::new::<S>(args)?,
            )
        };
        make().map_err(|error| error.about(format_args!("{} `{name}`", kind.name())))
    }

    fn on_buffers(
        device: &Device,
        kind: NodeKind,
        bytes: &[u8],
        accesses: SmallVec<[Access; 1]>,
    ) -> Result<Self> {
        let bound = Bound { bytes: bytes.into(), accesses };
        bound.check(&device.0).map_err(|error| error.about(kind.name()))?;
        Ok(Self::new(kind, Subject::Nothing, bound))
    }

    pub fn fill<T: Pod>(device: &Device, target: &Buffer<T>, value: T) -> Result<Self> {
        if size_of::<T>() > MAX_ARGUMENT_BYTES {
            refuse!(
                LimitExceeded,
                "fill: the value takes {} bytes, and at most {MAX_ARGUMENT_BYTES} fit",
                size_of::<T>()
            );
        }
        Self::fill_bytes(device, target, bytemuck::bytes_of(&value))
    }

    pub(crate) fn fill_bytes<T>(
        device: &Device,
        target: &Buffer<T>,
        pattern: &[u8],
    ) -> Result<Self> {
        Self::on_buffers(device, NodeKind::Fill, pattern, smallvec![Access::of(target, 0, true)])
    }

    pub fn copy<T: Pod>(device: &Device, target: &Buffer<T>, source: &Buffer<T>) -> Result<Self> {
        target.check_len(source.len()).map_err(|error| error.about("copy"))?;
        let accesses = smallvec![Access::of(target, 0, true), Access::of(source, 1, false)];
        Self::on_buffers(device, NodeKind::Copy, &[], accesses)
    }

    pub fn event(device: &Device, kind: NodeKind, event: &Event) -> Result<Self> {
        device.0.check_own(event.device_id(), "event")?;
        Ok(Self::new(kind, Subject::Event(event.clone()), Bound::default()))
    }

    pub fn wait_value(awaited: Awaited) -> Self {
        Self::new(NodeKind::WaitValue, Subject::Awaited(Arc::new(awaited)), Bound::default())
    }

    pub fn wait_flag(device: &Device, flag: &Flag, least: u64) -> Result<Self> {
        Ok(Self::wait_value(Awaited::Flag(flag.word(&device.0)?, least)))
    }

    pub fn set_flag(device: &Device, flag: &Flag, value: u64) -> Result<Self> {
        let flag = flag.word(&device.0).map(|_| flag.clone())?;
        // It fails only in a forked child, where no launch runs.
        let function = Function::stateless(device, "set flag", move || _ = flag.set(value));
        Self::call(device, NodeKind::Host, function, Extent::SINGLE, Bound::default())
    }

    pub(crate) fn conditional(
        device: &Device,
        kind: NodeKind,
        value: &Buffer<u32>,
    ) -> Result<Self> {
        if value.len() != 1 {
            refuse!(
                InvalidArgument,
                "{}: the condition must be one element, not {}",
                kind.name(),
                value.len()
            );
        }
        Self::on_buffers(device, kind, &[], smallvec![Access::of(value, 0, false)])
    }

    pub fn kind(&self) -> NodeKind {
        self.kind
    }

    /// Its function's name, or else its kind's.
    pub(crate) fn name(&self) -> &str {
        match &self.subject {
            Subject::Function(function, _) => function.name(),
            _ => self.kind.name(),
        }
    }

    pub(crate) fn as_event(&self) -> Option<&Event> {
        match &self.subject {
            Subject::Event(event) => Some(event),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn accesses(&self) -> &[Access] {
        &self.bound.accesses
    }

    #[inline]
    pub(crate) fn uses_the_same_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.accesses(), other.accesses());
        ours.len() == theirs.len()
            && ours.iter().zip(theirs).all(|(a, b)| a.is_same_use(b))
            && self.takes_turns() == other.takes_turns()
    }

    /// Whether it is a cooperative kernel that must not overlap another.
    #[inline]
    pub(crate) fn takes_turns(&self) -> bool {
        matches!(&self.subject, Subject::Function(Function::Native(native), extent)
            if extent.is_cooperative && native.kernel.cooperates_alone())
    }

    /// Whether a launch could not tell it from `other`.
    #[inline]
    pub(crate) fn does_the_same_as(&self, other: &Self) -> bool {
        let is_same_subject = match (&self.subject, &other.subject) {
            (Subject::Nothing, Subject::Nothing) => true,
            (Subject::Function(a, of_a), Subject::Function(b, of_b)) => a.is(b) && of_a == of_b,
            (Subject::Untracked(a), Subject::Untracked(b)) => {
                a.transfer == b.transfer && a.is_for_host == b.is_for_host
            }
            (Subject::Condition(a), Subject::Condition(b)) => a == b,
            _ => false,
        };
        is_same_subject && self.bound.bytes == other.bound.bytes && self.uses_the_same_as(other)
    }

    /// Whether it is a step that the host takes.
    #[inline]
    pub(crate) fn is_for_host(&self) -> bool {
        match (&self.subject, self.kind) {
            (Subject::Untracked(untracked), _) => untracked.is_for_host,
            (_, NodeKind::Copy) => self.accesses().iter().all(|a| a.allocation.is_on_host()),
            (_, kind) => matches!(kind, NodeKind::Host | NodeKind::WaitValue),
        }
    }

    /// Whether it is a step of its own, rather than a part of a block.
    #[inline]
    pub(crate) fn stands_alone(&self) -> bool {
        self.is_for_host()
            || self.kind.is_conditional()
            || matches!(self.subject, Subject::Event(_))
    }

    /// Whether it is a fill or a copy of no bytes, or a kernel over no items.
    #[inline]
    pub fn is_void(&self) -> bool {
        match &self.subject {
            Subject::Function(_, extent) => extent.is_empty(),
            _ => matches!(self.kind, NodeKind::Fill | NodeKind::Copy) && self.row_bytes() == 0,
        }
    }

    /// What a fill or a copy writes in each row. One on buffers has a single row.
    pub(crate) fn row_bytes(&self) -> usize {
        match &self.subject {
            Subject::Untracked(untracked) => untracked.transfer.size[0],
            _ => self.accesses()[0].range.len(),
        }
    }
}

impl Action {
    pub fn expect_kind(&self, kinds: &[NodeKind]) -> Result<()> {
        if !kinds.contains(&self.kind) {
            let kinds = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" or ");
            refuse!(
                InvalidArgument,
                "it is a {} node, and this needs a {kinds} node",
                self.kind.name()
            );
        }
        Ok(())
    }

    /// Its function and grid, if that has the signature `S`.
    #[inline]
    pub(crate) fn function<S: Signature>(&self) -> Result<(&Function, Extent)> {
        match &self.subject {
            Subject::Function(function, extent) if function.takes::<S>() => Ok((function, *extent)),
            _ => refuse!(
                InvalidArgument,
                "it does not call a function that takes {}",
                std::any::type_name::<S>()
            ),
        }
    }
}

impl Footprint for Action {
    fn for_each_use(&self, visit: &mut dyn FnMut(Use)) {
        if self.takes_turns()
            && let Subject::Function(function, _) = &self.subject
        {
            // The device itself, whose id is no allocation's.
            visit(Use { resource: function.device_id(), range: 0..1, writes: true });
        }
        // Scratch is the exec's own, and an exec's launches never overlap.
        for access in self.accesses().iter().filter(|access| !access.allocation.is_scratch()) {
            visit(Use {
                resource: access.allocation.id,
                range: access.range.clone(),
                writes: access.writes,
            });
        }
    }

    fn for_each_exact_use(&self, visit: &mut dyn FnMut(Use)) {
        for access in self.accesses().iter().filter(|access| !access.allocation.is_scratch()) {
            let (resource, writes) = (access.allocation.id, access.writes);
            access.rows().all().for_each(|range| visit(Use { resource, range, writes }));
        }
    }

    fn is_enabled(&self) -> bool {
        self.is_enabled && !self.is_void()
    }

    fn clear(&mut self) {
        self.subject = Subject::Nothing;
        self.bound.accesses.clear();
    }
}
