//! Gives each lane its own local variables.
//!
//! As on a GPU, the lanes' copies are interleaved where that cannot be seen, so that the same
//! element of all of them is one vector.

use std::collections::HashMap;

use crate::cpu::analysis::pattern::{STRIP, WAVE};
use crate::cpu::ir::Module;
use crate::cpu::retarget::is_shared;
use crate::cpu::typed::copies::{Uses, origin, plain_variables};
use crate::cpu::typed::{Cursor, Function, I32, I64, Kind, Type, Value};

/// The least alignment of a wave's variables, which suits vectors.
const ALIGN: u64 = 32;

/// Returns the bytes that a wave's variables take.
pub fn lay_out(function: &mut Function) -> u64 {
    let units = units(function);
    let (mut end, mut starts, mut offsets) = (0_u64, HashMap::new(), HashMap::new());
    let mut names = HashMap::new();
    function.rewrite(|cursor, value| {
        let node = cursor.function[value].clone();
        let within = node
            .inputs
            .first()
            .map(|&it| origin(cursor.function, it).0)
            .filter(|it| units.contains_key(it));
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
            (_, Some(variable)) => {
                let (unit, offset) = (units[&variable], offsets[&node.inputs[0]]);
                let mut address = of_lane(cursor, starts[&variable], unit);
                let mut whole = offset;
                if zeros(cursor.function, node.inputs[0]) < unit.ilog2() {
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

/// How many low bits of its offset within its variable are 0.
fn zeros(function: &Function, address: Value) -> u32 {
    let node = &function[address];
    let Kind::Offset { scale, .. } = node.kind else { return 64 };
    let step = scale.wrapping_mul(function.constant(node.inputs[1]).unwrap_or(1));
    zeros(function, node.inputs[0]).min(step.trailing_zeros())
}

/// For each variable that is only loaded and stored, at aligned offsets: its largest access.
fn units(function: &Function) -> HashMap<Value, u64> {
    let bytes = |&access: &Value| {
        let node = &function[access];
        let bytes = node.inputs.get(1).map_or(node.ty, |&stored| function[stored].ty).bytes();
        Some(bytes).filter(|_| zeros(function, node.inputs[0]) >= bytes.ilog2())
    };
    let plain = plain_variables(function).into_iter().filter(|(_, uses)| uses.copies.is_empty());
    let unit = |(variable, uses): (Value, Uses)| {
        let sizes: Option<Vec<_>> = uses.loads.iter().chain(&uses.stores).map(bytes).collect();
        Some((variable, sizes?.into_iter().max()?))
    };
    plain.filter_map(unit).collect()
}

/// Finding a shared variable takes a call, which LLVM would repeat in loops and after barriers.
pub fn find_shared_once(function: &mut Function, module: &Module) {
    let mut names = HashMap::new();
    for value in function.values() {
        let Kind::Fixed(symbol) = function[value].kind.clone() else { continue };
        if module.globals.get(&symbol).is_some_and(is_shared) {
            names.insert(value, function.add(Type::Pointer, Kind::Shared(symbol), &[]));
            function.blocks[0].code.insert(0, names[&value]);
        }
    }
    function.substitute(&names);
}
