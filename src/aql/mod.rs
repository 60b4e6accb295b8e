//! AQL packets: the 64-byte commands that queues hold. Plain data, with no behaviour.

mod body;
mod display;
mod header;
mod packet;

pub use body::{AgentDispatch, BarrierValue, Body, Condition, Indirect, KernelDispatch};
pub use header::{Header, HeaderField, PacketType, Scope};
pub use packet::Packet;

/// Dependencies that one barrier-AND or barrier-OR packet holds.
pub(crate) const BARRIER_WIDTH: usize = 5;
