//! The fields of each kind of packet. Signals, kernels and arguments are addresses.

use super::{BARRIER_WIDTH, PacketType};

/// A packet's fields, other than its header and completion signal.
///
/// ```
/// # use aqlgraph::aql::{Body, Packet, Scope};
/// let packet = Packet::new(Body::BarrierOr([64, 0, 0, 0, 0]), Scope::None);
/// assert_eq!(packet.body()?, Body::BarrierOr([64, 0, 0, 0, 0]));
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Body {
    /// Runs a kernel over a grid.
    KernelDispatch(KernelDispatch),
    /// Calls a function of the agent.
    AgentDispatch(AgentDispatch),
    /// Holds the queue until each signal has been seen at 0. A null handle counts as seen.
    BarrierAnd([u64; BARRIER_WIDTH]),
    /// Holds the queue until any signal is at 0. A null handle never is.
    BarrierOr([u64; BARRIER_WIDTH]),
    /// Holds the queue until a signal meets a condition.
    BarrierValue(BarrierValue),
    /// Runs one lane of captured packets where they lie. Only the CPU device knows it.
    #[doc(hidden)]
    Indirect(Indirect),
}

impl Body {
    pub(super) const fn packet_type(&self) -> PacketType {
        match self {
            Self::KernelDispatch(_) => PacketType::KernelDispatch,
            Self::AgentDispatch(_) => PacketType::AgentDispatch,
            Self::BarrierAnd(_) => PacketType::BarrierAnd,
            Self::BarrierOr(_) => PacketType::BarrierOr,
            Self::BarrierValue(_) | Self::Indirect(_) => PacketType::Vendor,
        }
    }
}

/// The fields of a kernel dispatch packet.
///
/// ```
/// # use aqlgraph::aql::{Body, KernelDispatch, Packet, Scope};
/// let mut dispatch = KernelDispatch::default();
/// dispatch.grid = [1024, 1, 1];
/// let bytes = Packet::new(Body::KernelDispatch(dispatch), Scope::Agent).to_bytes();
/// assert_eq!(bytes[12..16], 1024u32.to_le_bytes());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelDispatch {
    /// How many axes the grid uses, 1 to 3.
    pub dimensions: u16,
    /// Work-items of a workgroup.
    pub workgroup: [u16; 3],
    /// Work-items, not workgroups, of the grid.
    pub grid: [u32; 3],
    /// Private memory of each work-item.
    pub private_bytes: u32,
    /// Group memory of each workgroup.
    pub group_bytes: u32,
    /// The kernel's descriptor.
    pub kernel: u64,
    /// The arguments.
    pub kernarg: u64,
    /// The reserved word, where the engine notes which node owns the packet. Its encoding may
    /// change.
    pub tag: u64,
}

/// The fields of an agent dispatch packet.
///
/// ```
/// # use aqlgraph::aql::{AgentDispatch, Body, Packet, Scope};
/// let mut call = AgentDispatch::default();
/// call.function = 7;
/// assert_eq!(Packet::new(Body::AgentDispatch(call), Scope::System).to_bytes()[2], 7);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentDispatch {
    /// Which function to call.
    pub function: u16,
    /// Where its result goes.
    pub return_address: u64,
    /// Its arguments.
    pub arguments: [u64; 4],
}

/// How a [`BarrierValue`] compares a signal with its value, both signed.
///
/// ```
/// # use aqlgraph::aql::Condition;
/// assert!(Condition::Less.holds(-3, -2));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Condition {
    /// `signal == value`
    #[default]
    Equal = 0,
    /// `signal != value`
    NotEqual = 1,
    /// `signal < value`
    Less = 2,
    /// `signal >= value`
    AtLeast = 3,
}

impl Condition {
    #[inline]
    pub(crate) const fn from_code(code: u32) -> Option<Self> {
        match code {
            0 => Some(Self::Equal),
            1 => Some(Self::NotEqual),
            2 => Some(Self::Less),
            3 => Some(Self::AtLeast),
            _ => None,
        }
    }

    /// Whether a signal at `signal` lets the barrier pass.
    #[inline]
    pub const fn holds(self, signal: i64, value: i64) -> bool {
        match self {
            Self::Equal => signal == value,
            Self::NotEqual => signal != value,
            Self::Less => signal < value,
            Self::AtLeast => signal >= value,
        }
    }
}

/// The fields of AMD's barrier-value packet.
///
/// ```
/// # use aqlgraph::aql::{BarrierValue, Body, Packet, Scope};
/// let packet = Packet::new(Body::BarrierValue(BarrierValue::default()), Scope::None);
/// assert_eq!(packet.to_bytes()[..3], [0, 1, 2]); // Vendor type, barrier bit, format 2.
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BarrierValue {
    /// The signal to watch.
    pub signal: u64,
    /// What to compare it with.
    pub value: i64,
    /// The bits of the signal that count.
    pub mask: i64,
    /// How to compare.
    pub condition: Condition,
}

impl BarrierValue {
    /// Passes once a counter, which starts at 0 and drops, has dropped `count` times.
    pub(crate) const fn counted(signal: u64, count: u64) -> Self {
        Self { signal, value: 1 - count as i64, mask: -1, condition: Condition::Less }
    }

    pub(crate) const fn zero(signal: u64) -> Self {
        Self { signal, value: 0, mask: -1, condition: Condition::Equal }
    }
}

/// The fields of the CPU device's indirect packet.
///
/// ```
/// # use aqlgraph::aql::{Body, Indirect, Packet, Scope};
/// let packet = Packet::new(Body::Indirect(Indirect::default()), Scope::None);
/// assert!(packet.to_string().starts_with("indirect"));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Indirect {
    /// The captured packets.
    pub commands: u64,
    /// Which lane this queue runs. Lane 0 leads the others.
    pub lane: u32,
    /// How many queues have such a packet for this launch.
    pub lanes: u32,
    /// What those packets, and no others, have in common.
    pub token: u64,
    /// Where in the command buffer to begin.
    pub step: u32,
}
