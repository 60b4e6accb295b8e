//! Gives each lane its own local variables.
//!
//! As on a GPU, the lanes' copies are interleaved where that cannot be seen, so that the same
//! element of all of them is one vector.

use std::collections::HashMap;

use crate::cpu::analysis::uniformity::{STRIP, WAVE};
use crate::cpu::typed::{Cursor, Function, I32, I64, Kind, Type, Value};

/// The least alignment of a wave's variables, which suits vectors.
const ALIGN: u64 = 32;

/// An address within a variable.
#[derive(Clone, Copy)]
struct Within {
    variable: Value,
    /// How many low bits of its offset are 0.
    zeros: u32,
}

/// Returns the bytes that a wave's variables take.
pub fn lay_out(function: &mut Function) -> u64 {
    let addresses = addresses(function);
    let units = units(function, &addresses);
    let (mut end, mut starts, mut offsets) = (0_u64, HashMap::new(), HashMap::new());
    let mut names = HashMap::new();
    function.rewrite(|cursor, value| {
        let node = cursor.function[value].clone();
        let within = node
            .inputs
            .first()
            .and_then(|it| addresses.get(it))
            .filter(|it| units.contains_key(&it.variable));
        match (node.kind, within) {
            (Kind::Variable { size, align }, _) => {
                let size =
                    size.next_multiple_of(align.max(units.get(&value).copied().unwrap_or(1)));
                let mut start = cursor.function.leaf(Type::Pointer, Kind::Variables(end));
                // A strip may start at the last lane, and a variable may need more alignment.
                end += (size * (WAVE + STRIP) as u64 + align).next_multiple_of(ALIGN);
                if units.contains_key(&value) {
                    starts.insert(value, start);
                    offsets.insert(value, cursor.function.integer(I64, 0));
                    return;
                }
                if align > ALIGN {
                    let address = cursor.cast("ptrtoint", start, I64);
                    let negated = cursor.with_number("mul", address, -1);
                    let gap = cursor.with_number("and", negated, align as i64 - 1);
                    start = cursor.offset(start, gap, 1);
                }
                names.insert(value, of_lane(cursor, start, size));
            }
            (Kind::Offset { scale, .. }, Some(_)) => {
                let step = cursor.with_number("mul", node.inputs[1], scale);
                offsets.insert(value, cursor.binary("add", offsets[&node.inputs[0]], step));
            }
            (_, Some(within)) => {
                let (unit, offset) = (units[&within.variable], offsets[&node.inputs[0]]);
                let mut address = of_lane(cursor, starts[&within.variable], unit);
                let mut whole = offset;
                if within.zeros < unit.ilog2() {
                    let part = cursor.with_number("and", offset, unit as i64 - 1);
                    whole = cursor.binary("sub", offset, part);
                    address = cursor.offset(address, part, 1);
                }
                cursor.function[value].inputs[0] = cursor.offset(address, whole, WAVE as i64);
                cursor.keep(value);
            }
            _ => cursor.keep(value),
        }
    });
    function.substitute(&names);
    end
}

fn of_lane(cursor: &mut Cursor, start: Value, bytes: u64) -> Value {
    let lane = cursor.function.leaf(I32, Kind::Lane);
    let lane = cursor.cast("zext", lane, I64);
    cursor.offset(start, lane, bytes as i64)
}

fn addresses(function: &Function) -> HashMap<Value, Within> {
    let mut addresses = HashMap::new();
    for (_, value) in function.code() {
        let node = &function[value];
        match (&node.kind, node.inputs.first().and_then(|it| addresses.get(it))) {
            (Kind::Variable { .. }, _) => {
                _ = addresses.insert(value, Within { variable: value, zeros: 64 })
            }
            (&Kind::Offset { scale, .. }, Some(&Within { variable, zeros })) => {
                let step = scale.wrapping_mul(function.constant(node.inputs[1]).unwrap_or(1));
                addresses
                    .insert(value, Within { variable, zeros: zeros.min(step.trailing_zeros()) });
            }
            _ => {}
        }
    }
    addresses
}

/// For each variable that is only loaded and stored, at aligned offsets: its largest access.
fn units(function: &Function, addresses: &HashMap<Value, Within>) -> HashMap<Value, u64> {
    let mut units: HashMap<_, _> = addresses.values().map(|it| (it.variable, 1)).collect();
    for (_, value) in function.code() {
        let node = &function[value];
        for (at, within) in
            node.inputs.iter().enumerate().filter_map(|(at, it)| Some((at, addresses.get(it)?)))
        {
            let bytes = match (&node.kind, at) {
                (Kind::Offset { .. }, 0) => Some(1),
                (Kind::Load { .. }, 0) => Some(node.ty.bytes()),
                (Kind::Store { .. }, 0) => Some(function[node.inputs[1]].ty.bytes()),
                _ => None,
            };
            match bytes.filter(|bytes| within.zeros >= bytes.ilog2()) {
                Some(bytes) => {
                    _ = units.entry(within.variable).and_modify(|unit| *unit = bytes.max(*unit))
                }
                None => _ = units.remove(&within.variable),
            }
        }
    }
    for (_, value) in function.edges().flat_map(|(_, edge)| &edge.moves) {
        addresses.get(value).inspect(|within| _ = units.remove(&within.variable));
    }
    units
}
