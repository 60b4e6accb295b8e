use super::{
    AgentDispatch, BARRIER_WIDTH, BarrierValue, Body, Condition, Header, HeaderField, Indirect,
    KernelDispatch, PacketType, Scope,
};
use crate::error::{Result, refuse};

const BARRIER_VALUE_FORMAT: u8 = 2;
const INDIRECT_FORMAT: u8 = 0x80;

/// One AQL packet: 64 bytes, little-endian, aligned to 64.
///
/// ```
/// # use aqlgraph::aql::{Body, Packet, Scope};
/// let packet = Packet::new(Body::BarrierAnd([0; 5]), Scope::System).with_completion(0x40);
/// assert_eq!(packet.header().bits(), 0x1503);
/// assert_eq!(Packet::from_bytes(packet.to_bytes()), packet);
/// assert_eq!(packet.to_string(), "barrier-and on [] -> 0x40 [barrier, System/System]");
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, align(64))]
pub struct Packet([u64; 8]);

const _: () = assert!(size_of::<Packet>() == 64 && align_of::<Packet>() == 64);

const fn halves(low: u32, high: u32) -> u64 {
    low as u64 | (high as u64) << 32
}

impl Packet {
    /// Waits for the packets before it, and does nothing else.
    pub(crate) const NO_OP: Self = Self::new(Body::BarrierAnd([0; BARRIER_WIDTH]), Scope::None);

    /// Ends a launch, and shows the host what it wrote.
    pub(crate) const CLOSING: Self = Self::new(Body::BarrierAnd([0; BARRIER_WIDTH]), Scope::System);

    /// Encodes `body` with the barrier bit set, both fences at `scope`, and no completion signal.
    #[inline(always)]
    pub const fn new(body: Body, scope: Scope) -> Self {
        let mut words = match body {
            Body::KernelDispatch(d) => [
                (d.dimensions as u64) << 16
                    | (d.workgroup[0] as u64) << 32
                    | (d.workgroup[1] as u64) << 48,
                halves(d.workgroup[2] as u32, d.grid[0]),
                halves(d.grid[1], d.grid[2]),
                halves(d.private_bytes, d.group_bytes),
                d.kernel,
                d.kernarg,
                d.tag,
                0,
            ],
            Body::AgentDispatch(call) => {
                let [a, b, c, d] = call.arguments;
                [(call.function as u64) << 16, call.return_address, a, b, c, d, 0, 0]
            }
            Body::BarrierAnd([a, b, c, d, e]) | Body::BarrierOr([a, b, c, d, e]) => {
                [0, a, b, c, d, e, 0, 0]
            }
            Body::BarrierValue(b) => {
                let format = (BARRIER_VALUE_FORMAT as u64) << 16;
                [format, b.signal, b.value as u64, b.mask as u64, b.condition as u64, 0, 0, 0]
            }
            Body::Indirect(i) => {
                let format = (INDIRECT_FORMAT as u64) << 16;
                [format, i.commands, halves(i.lane, i.lanes), i.token, i.step as u64, 0, 0, 0]
            }
        };
        words[0] |= Header::new(body.packet_type(), true, scope, scope).bits() as u64;
        Self(words)
    }

    /// Decodes the fields, if the packet is published and of a known kind.
    #[inline]
    pub fn body(&self) -> Result<Body> {
        let w = &self.0;
        Ok(match (self.header().packet_type()?, (w[0] >> 16) as u8) {
            (PacketType::KernelDispatch, _) => Body::KernelDispatch(self.dispatch()),
            (PacketType::AgentDispatch, _) => Body::AgentDispatch(AgentDispatch {
                function: (w[0] >> 16) as u16,
                return_address: w[1],
                arguments: [w[2], w[3], w[4], w[5]],
            }),
            (PacketType::BarrierAnd, _) => Body::BarrierAnd([w[1], w[2], w[3], w[4], w[5]]),
            (PacketType::BarrierOr, _) => Body::BarrierOr([w[1], w[2], w[3], w[4], w[5]]),
            (PacketType::Vendor, BARRIER_VALUE_FORMAT) => {
                let code = w[4] as u32;
                let Some(condition) = Condition::from_code(code) else {
                    refuse!(InvalidArgument, "{code} is not a barrier-value condition");
                };
                let (signal, value, mask) = (w[1], w[2] as i64, w[3] as i64);
                Body::BarrierValue(BarrierValue { signal, value, mask, condition })
            }
            (PacketType::Vendor, INDIRECT_FORMAT) => Body::Indirect(self.indirect()),
            (PacketType::Vendor, format) => {
                refuse!(InvalidArgument, "{format} is not a known vendor format")
            }
            (PacketType::Invalid, _) => refuse!(InvalidArgument, "the packet is not published"),
        })
    }

    /// The fields, read as those of a kernel dispatch.
    #[inline]
    pub(crate) const fn dispatch(&self) -> KernelDispatch {
        let w = &self.0;
        KernelDispatch {
            dimensions: (w[0] >> 16) as u16,
            workgroup: [(w[0] >> 32) as u16, (w[0] >> 48) as u16, w[1] as u16],
            grid: [(w[1] >> 32) as u32, w[2] as u32, (w[2] >> 32) as u32],
            private_bytes: w[3] as u32,
            group_bytes: (w[3] >> 32) as u32,
            kernel: w[4],
            kernarg: w[5],
            tag: w[6],
        }
    }

    /// The fields, read as those of an indirect packet.
    #[inline]
    pub(crate) const fn indirect(&self) -> Indirect {
        let w = &self.0;
        Indirect {
            commands: w[1],
            lane: w[2] as u32,
            lanes: (w[2] >> 32) as u32,
            token: w[3],
            step: w[4] as u32,
        }
    }

    #[inline]
    pub(crate) const fn is_indirect(&self) -> bool {
        self.is(PacketType::Vendor) && (self.0[0] >> 16) as u8 == INDIRECT_FORMAT
    }

    /// Whether it is a kernel dispatch along one axis, with no more items than a workgroup holds.
    #[inline]
    pub(crate) const fn is_dispatch_of_one_group(&self) -> bool {
        const TYPE_AND_DIMENSIONS: u32 = 0xFFFF_00FF;
        let dispatch = self.dispatch();
        self.0[0] as u32 & TYPE_AND_DIMENSIONS == 1 << 16 | PacketType::KernelDispatch as u32
            && dispatch.grid[0] <= dispatch.workgroup[0] as u32
    }

    /// Whether it is a barrier-AND with no dependencies.
    #[inline]
    pub(crate) const fn is_no_op(&self) -> bool {
        let w = &self.0;
        self.is(PacketType::BarrierAnd) && w[1] | w[2] | w[3] | w[4] | w[5] == 0
    }

    #[inline]
    pub(crate) const fn is(&self, packet_type: PacketType) -> bool {
        self.header().get(HeaderField::Type) == packet_type as u16
    }

    /// The first 16 bits.
    #[inline]
    pub const fn header(&self) -> Header {
        Header::from_bits(self.0[0] as u16)
    }

    /// This packet under another header.
    #[must_use]
    pub const fn with_header(mut self, header: Header) -> Self {
        self.0[0] = self.0[0] & !0xFFFF | header.bits() as u64;
        self
    }

    pub(crate) const fn with_barrier(self, barrier: bool) -> Self {
        self.with_header(self.header().put(HeaderField::Barrier, barrier as u16))
    }

    pub(crate) const fn with_acquire(self, scope: Scope) -> Self {
        self.with_header(self.header().put(HeaderField::AcquireScope, scope as u16))
    }

    pub(crate) const fn with_fences(self, scope: Scope) -> Self {
        let header = self.header().put(HeaderField::ReleaseScope, scope as u16);
        self.with_header(header).with_acquire(scope)
    }

    /// The signal that drops by one when the packet completes, or 0.
    #[inline]
    pub const fn completion(&self) -> u64 {
        self.0[7]
    }

    /// This packet with another completion signal.
    #[must_use]
    #[inline]
    pub const fn with_completion(mut self, signal: u64) -> Self {
        self.0[7] = signal;
        self
    }

    /// The packet as a queue holds it.
    pub fn to_bytes(&self) -> [u8; 64] {
        bytemuck::cast(self.0.map(u64::to_le_bytes))
    }

    /// The packet with these bytes, valid or not.
    pub fn from_bytes(bytes: [u8; 64]) -> Self {
        Self(bytemuck::cast::<_, [[u8; 8]; 8]>(bytes).map(u64::from_le_bytes))
    }

    /// The packet as eight numbers.
    #[doc(hidden)]
    #[inline]
    pub const fn to_words(&self) -> [u64; 8] {
        self.0
    }

    /// The packet with these words, valid or not.
    #[doc(hidden)]
    #[inline]
    pub const fn from_words(words: [u64; 8]) -> Self {
        Self(words)
    }
}
