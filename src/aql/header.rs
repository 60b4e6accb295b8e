use crate::error::{Result, refuse};

/// What a packet is.
///
/// ```
/// # use aqlgraph::aql::{Header, PacketType};
/// assert_eq!(Header::from_bits(0x0B02).packet_type()?, PacketType::KernelDispatch);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PacketType {
    /// A vendor's packet, such as barrier-value, told apart by its format byte.
    Vendor = 0,
    /// A slot that is not published.
    Invalid = 1,
    /// Runs a kernel over a grid.
    KernelDispatch = 2,
    /// Waits for all of its signals.
    BarrierAnd = 3,
    /// Calls a function of the agent.
    AgentDispatch = 4,
    /// Waits for any of its signals.
    BarrierOr = 5,
}

/// Who must see memory in order across a packet's fence.
///
/// ```
/// # use aqlgraph::aql::{Header, Scope};
/// assert_eq!(Header::from_bits(0x1503).release()?, Scope::System);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// No fence.
    None = 0,
    /// The device.
    Agent = 1,
    /// The device and the host.
    System = 2,
}

/// The name of a [`Header`]'s field.
///
/// ```
/// # use aqlgraph::aql::{Header, HeaderField};
/// assert_eq!(Header::from_bits(0x0103).get(HeaderField::Barrier), 1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HeaderField {
    /// Bits 0 to 7.
    Type,
    /// Bit 8: start only after all earlier packets of the queue have completed.
    Barrier,
    /// Bits 9 and 10.
    AcquireScope,
    /// Bits 11 and 12.
    ReleaseScope,
}

impl HeaderField {
    const fn shift_and_width(self) -> (u16, u16) {
        match self {
            Self::Type => (0, 8),
            Self::Barrier => (8, 1),
            Self::AcquireScope => (9, 2),
            Self::ReleaseScope => (11, 2),
        }
    }
}

/// A packet's first 16 bits.
///
/// ```
/// # use aqlgraph::aql::{Header, HeaderField, PacketType, Scope};
/// let header = Header::new(PacketType::KernelDispatch, true, Scope::Agent, Scope::Agent);
/// assert_eq!(header.bits(), 0x0B02);
/// assert_eq!(header.with(HeaderField::Barrier, 0)?.bits(), 0x0A02);
/// assert!(header.with(HeaderField::AcquireScope, 4).is_err());
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Header(u16);

impl Header {
    /// Encodes all the fields.
    pub const fn new(
        packet_type: PacketType,
        barrier: bool,
        acquire: Scope,
        release: Scope,
    ) -> Self {
        Self(0)
            .put(HeaderField::Type, packet_type as u16)
            .put(HeaderField::Barrier, barrier as u16)
            .put(HeaderField::AcquireScope, acquire as u16)
            .put(HeaderField::ReleaseScope, release as u16)
    }

    /// The header with these bits, valid or not.
    pub const fn from_bits(bits: u16) -> Self {
        Self(bits)
    }

    /// The encoded header.
    pub const fn bits(self) -> u16 {
        self.0
    }

    /// One field's value.
    #[inline]
    pub const fn get(self, field: HeaderField) -> u16 {
        let (shift, width) = field.shift_and_width();
        (self.0 >> shift) & ((1 << width) - 1)
    }

    /// This header with one field changed. A value too wide for the field is an error.
    pub fn with(self, field: HeaderField, value: u16) -> Result<Self> {
        let (_, width) = field.shift_and_width();
        if value >> width != 0 {
            refuse!(InvalidArgument, "{value} does not fit the {width}-bit header field {field:?}");
        }
        Ok(self.put(field, value))
    }

    pub(crate) const fn put(self, field: HeaderField, value: u16) -> Self {
        let (shift, width) = field.shift_and_width();
        Self(self.0 & !(((1 << width) - 1) << shift) | value << shift)
    }

    /// The packet's type, if it is a known one.
    #[inline]
    pub fn packet_type(self) -> Result<PacketType> {
        Ok(match self.get(HeaderField::Type) {
            0 => PacketType::Vendor,
            1 => PacketType::Invalid,
            2 => PacketType::KernelDispatch,
            3 => PacketType::BarrierAnd,
            4 => PacketType::AgentDispatch,
            5 => PacketType::BarrierOr,
            other => refuse!(InvalidArgument, "{other} is not a packet type"),
        })
    }

    /// Whether the packet starts only after all earlier ones of its queue have completed.
    pub const fn barrier(self) -> bool {
        self.get(HeaderField::Barrier) == 1
    }

    /// The scope of the fence before the packet.
    pub fn acquire(self) -> Result<Scope> {
        self.scope(HeaderField::AcquireScope)
    }

    /// The scope of the fence after the packet.
    pub fn release(self) -> Result<Scope> {
        self.scope(HeaderField::ReleaseScope)
    }

    fn scope(self, field: HeaderField) -> Result<Scope> {
        Ok(match self.get(field) {
            0 => Scope::None,
            1 => Scope::Agent,
            2 => Scope::System,
            other => refuse!(InvalidArgument, "{other} is not a fence scope"),
        })
    }
}
