//! Packets, byte for byte as AMD's hardware reads them.

use aqlgraph::aql::{
    AgentDispatch, BarrierValue, Body, Condition, Header, HeaderField, KernelDispatch, Packet,
    PacketType, Scope,
};
use aqlgraph::{ErrorKind, Graph, Grid, Result, Workgroup};

use crate::support::device;

const COMPLETION: u64 = 0xf1f2_f3f4_f5f6_f7f8;

/// A number whose bytes count up from `first`, so that a misplaced byte shows.
fn word(first: u8) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|n| first + n as u8))
}

/// Checks both directions against `fields` of offset, width and value. Other bytes must be zero.
#[track_caller]
fn assert_layout(body: Body, scope: Scope, fields: &[(usize, usize, u64)]) {
    let mut bytes = [0; 64];
    for &(offset, width, value) in fields.iter().chain(&[(56, 8, COMPLETION)]) {
        bytes[offset..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
    }
    assert_eq!(Packet::new(body, scope).with_completion(COMPLETION).to_bytes(), bytes);
    let decoded = Packet::from_bytes(bytes);
    assert_eq!((decoded.body().unwrap(), decoded.completion()), (body, COMPLETION));
}

#[test]
fn a_packet_is_one_aligned_cache_line() {
    assert_eq!((size_of::<Packet>(), align_of::<Packet>()), (64, 64));
}

#[test]
fn kernel_dispatch_layout() {
    let mut dispatch = KernelDispatch::default();
    dispatch.dimensions = 3;
    dispatch.workgroup = [0x8584, 0x8786, 0x8988];
    dispatch.grid = [0x8f8e_8d8c, 0x9392_9190, 0x9796_9594];
    (dispatch.private_bytes, dispatch.group_bytes) = (0x9b9a_9998, 0x9f9e_9d9c);
    (dispatch.kernel, dispatch.kernarg, dispatch.tag) = (word(0xa0), word(0xa8), word(0xb0));
    let fields = [
        (0, 2, 0x0B02),
        (2, 2, 3),
        (4, 2, 0x8584),
        (6, 2, 0x8786),
        (8, 2, 0x8988),
        (12, 4, 0x8f8e_8d8c),
        (16, 4, 0x9392_9190),
        (20, 4, 0x9796_9594),
        (24, 4, 0x9b9a_9998),
        (28, 4, 0x9f9e_9d9c),
        (32, 8, word(0xa0)),
        (40, 8, word(0xa8)),
        (48, 8, word(0xb0)),
    ];
    assert_layout(Body::KernelDispatch(dispatch), Scope::Agent, &fields);
}

#[test]
fn agent_dispatch_layout() {
    let mut call = AgentDispatch::default();
    (call.function, call.return_address) = (0x8382, word(8));
    call.arguments = [16, 24, 32, 40].map(word);
    let mut fields = vec![(0, 2, 0x1504), (2, 2, 0x8382)];
    fields.extend([8, 16, 24, 32, 40].map(|offset| (offset.into(), 8, word(offset))));
    assert_layout(Body::AgentDispatch(call), Scope::System, &fields);
}

#[test]
fn barrier_and_and_barrier_or_layouts() {
    let offsets = [8, 16, 24, 32, 40];
    let signals = offsets.map(word);
    for (body, scope, header) in [
        (Body::BarrierAnd(signals), Scope::None, 0x0103),
        (Body::BarrierAnd(signals), Scope::System, 0x1503),
        (Body::BarrierOr(signals), Scope::None, 0x0105),
    ] {
        let mut fields = vec![(0, 2, header)];
        fields.extend(offsets.map(|offset| (offset.into(), 8, word(offset))));
        assert_layout(body, scope, &fields);
    }
}

const CONDITIONS: [Condition; 4] =
    [Condition::Equal, Condition::NotEqual, Condition::Less, Condition::AtLeast];

#[test]
fn barrier_value_layout() {
    for (code, condition) in (0..).zip(CONDITIONS) {
        let mut barrier = BarrierValue::default();
        (barrier.signal, barrier.condition) = (word(8), condition);
        (barrier.value, barrier.mask) = (word(0x90) as i64, word(0x98) as i64);
        let fields = [
            (0, 2, 0x0100),
            (2, 1, 2),
            (8, 8, word(8)),
            (16, 8, word(0x90)),
            (24, 8, word(0x98)),
            (32, 4, code),
        ];
        assert_layout(Body::BarrierValue(barrier), Scope::None, &fields);
    }
}

#[test]
fn conditions_compare_signed_values() {
    let outcomes = CONDITIONS.map(|condition| [-1, 0, 1].map(|n| u8::from(condition.holds(n, 0))));
    assert_eq!(outcomes, [[0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 1, 1]]);
}

/// Each field with its lowest bit and its largest value.
const FIELDS: [(HeaderField, u16, u16); 4] = [
    (HeaderField::Type, 0, 255),
    (HeaderField::Barrier, 8, 1),
    (HeaderField::AcquireScope, 9, 3),
    (HeaderField::ReleaseScope, 11, 3),
];

#[test]
fn a_header_field_changes_only_its_own_bits() -> Result<()> {
    for (field, shift, largest) in FIELDS {
        for (around, value) in (0..=largest).flat_map(|value| [(0, value), (u16::MAX, value)]) {
            let header = Header::from_bits(around).with(field, value)?;
            assert_eq!(header.bits(), around & !(largest << shift) | value << shift, "{field:?}");
            assert_eq!(header.get(field), value);
        }
    }
    Ok(())
}

#[test]
fn a_header_keeps_its_two_scopes_apart() -> Result<()> {
    let header = Header::new(PacketType::BarrierOr, false, Scope::Agent, Scope::System);
    assert_eq!(header.bits(), 0x1205);
    assert_eq!((header.packet_type()?, header.barrier()), (PacketType::BarrierOr, false));
    assert_eq!((header.acquire()?, header.release()?), (Scope::Agent, Scope::System));
    Ok(())
}

#[test]
fn a_value_too_wide_for_its_field_is_refused() {
    for (field, _, largest) in FIELDS {
        for value in [largest + 1, u16::MAX] {
            let error = Header::from_bits(0).with(field, value).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidArgument);
            assert!(error.to_string().contains(&format!("{field:?}")), "{error}");
        }
    }
}

#[test]
fn malformed_packets_say_what_is_wrong() {
    for (changes, reason) in [
        (&[(0, 1)][..], "not published"),
        (&[(0, 6)], "6 is not a packet type"),
        (&[(2, 9)], "9 is not a known vendor format"),
        (&[(2, 2), (32, 4)], "4 is not a barrier-value condition"),
        (&[(0, 3), (1, 3 << 1)], "3 is not a fence scope"),
        (&[(0, 3), (1, 3 << 3)], "3 is not a fence scope"),
    ] {
        let mut bytes = [0; 64];
        changes.iter().for_each(|&(offset, byte)| bytes[offset] = byte);
        let text = Packet::from_bytes(bytes).to_string();
        assert!(text.starts_with("invalid") && text.contains(reason), "{text}");
    }
}

#[test]
fn packets_print_readably() -> Result<()> {
    let mut dispatch = KernelDispatch::default();
    (dispatch.kernel, dispatch.kernarg) = (0x10, 0x20);
    (dispatch.grid, dispatch.workgroup) = ([100, 2, 1], [32, 1, 1]);
    let mut call = AgentDispatch::default();
    call.function = 7;
    let mut barrier = BarrierValue::default();
    (barrier.signal, barrier.mask, barrier.value) = (0x40, 0xff, -3);
    for (body, text) in [
        (
            Body::KernelDispatch(dispatch),
            "dispatch kernel 0x10 args 0x20 grid [100, 2, 1] workgroup [32, 1, 1]",
        ),
        (Body::AgentDispatch(call), "agent-dispatch function 7 args [0, 0, 0, 0]"),
        (Body::BarrierAnd([0x40, 0, 0x80, 0, 0]), "barrier-and on [0x40, 0x80]"),
        (Body::BarrierOr([0, 0xc0, 0, 0, 0]), "barrier-or on [0xc0]"),
        (Body::BarrierValue(barrier), "barrier-value on 0x40 & 0xff Equal -3"),
    ] {
        let packet = Packet::new(body, Scope::Agent);
        assert_eq!(packet.to_string(), format!("{text} [barrier, Agent/Agent]"));
        let header = packet.header().with(HeaderField::Barrier, 0)?;
        let packet = packet.with_header(header).with_completion(0x100);
        assert_eq!(packet.to_string(), format!("{text} -> 0x100 [overlaps, Agent/Agent]"));
    }
    Ok(())
}

#[test]
fn a_captured_dispatch_counts_its_grid_in_work_items() -> Result<()> {
    let device = device(1, true)?;
    let kernel = device.kernel("nothing", |_: &Workgroup, _: u8| {})?;
    for (grid, expected) in [
        (Grid::items(1000, 256), (1, [1000, 1, 1], [256, 1, 1])),
        (Grid::groups_2d([3, 5], [8, 4]), (2, [24, 20, 1], [8, 4, 1])),
        (Grid::items_3d([9, 1, 7], [2, 1, 3]), (3, [9, 1, 7], [2, 1, 3])),
    ] {
        let mut graph = Graph::new(&device);
        graph.kernel(&kernel, grid, (1,))?;
        let packet = graph.instantiate()?.plan()?.lanes()[0].packets()[0];
        let Body::KernelDispatch(dispatch) = packet.body()? else { panic!("{packet}") };
        assert_eq!((dispatch.dimensions, dispatch.grid, dispatch.workgroup), expected);
        assert_eq!(packet.header().bits(), 0x0B02);
        assert!(dispatch.kernarg != 0 && dispatch.kernarg % 16 == 0, "{packet}");
    }
    Ok(())
}
