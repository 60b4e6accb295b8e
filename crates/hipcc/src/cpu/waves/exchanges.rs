//! Makes shuffles whose lanes are known into permutes, and the others into reads from a table.

use std::collections::HashMap;

use super::recompute::Recompute;
use crate::cpu::analysis::pattern::WAVE;
use crate::cpu::analysis::uniformity::Uniformity;
use crate::cpu::typed::{Function, I32, I64, Kind, Type, Value, wrapped};

pub fn resolve(function: &mut Function) {
    let mut tables = HashMap::<Value, Vec<i64>>::new();
    tables.extend(function.find_leaf(I32, &Kind::Lane).map(|it| (it, (0..WAVE as i64).collect())));
    let mut names = HashMap::new();
    function.rewrite(|cursor, value| {
        let node = cursor.function[value].clone();
        let table = |it: &Value| {
            tables.get(it).cloned().or(cursor.function.constant(*it).map(|it| vec![it; WAVE]))
        };
        if node.kind == Kind::Shuffle {
            if let Some(lanes) = table(&node.inputs[1]).filter(|it| !is_constant(it)) {
                cursor.function[value].kind =
                    Kind::Permute(lanes.iter().map(|&it| it as usize % WAVE).collect());
                cursor.function[value].inputs.truncate(1);
                return cursor.keep(value);
            }
            let offers = cursor.add(Type::Pointer, Kind::Publish, &node.inputs[..1]);
            let lane = cursor.with_number("and", node.inputs[1], WAVE as i64 - 1);
            let lane = cursor.cast("zext", lane, I64);
            cursor.function[value].inputs = vec![cursor.offset(offers, lane, 4)];
            cursor.function[value].kind = Kind::Load { is_volatile: false };
        } else if let Some(inputs) = node.inputs.iter().map(table).collect::<Option<Vec<_>>>() {
            let of_lane = |lane: usize| {
                evaluate(cursor.function, value, &Vec::from_iter(inputs.iter().map(|it| it[lane])))
            };
            if let Some(results) = (0..WAVE).map(of_lane).collect::<Option<Vec<_>>>() {
                names.extend(
                    is_constant(&results)
                        .then(|| (value, cursor.function.integer(node.ty, results[0]))),
                );
                let is_lane = node.ty == I32 && results.iter().copied().eq(0..WAVE as i64);
                names.extend(is_lane.then(|| (value, cursor.function.leaf(I32, Kind::Lane))));
                tables.insert(value, results);
            }
        }
        cursor.keep(value);
    });
    function.substitute(&names);
    function.remove_unused();
}

/// Makes sure that the inputs of each exchange are vectors that a region can store.
pub fn widen_inputs(function: &mut Function, uniformity: &Uniformity) {
    let recompute = Recompute::of(function, uniformity);
    function.rewrite(|cursor, value| {
        if matches!(cursor.function[value].kind, Kind::Permute(_) | Kind::Publish) {
            let input = cursor.function[value].inputs[0];
            if uniformity.shape(input).pattern().is_some() || recompute.applies(input) {
                cursor.function[value].inputs[0] = cursor.add(I32, Kind::Widen, &[input]);
            }
        }
        cursor.keep(value);
    });
}

fn is_constant(table: &[i64]) -> bool {
    table.iter().all(|&it| it == table[0])
}

/// The result of integer arithmetic. Numbers are extended by their signs.
fn evaluate(function: &Function, value: Value, inputs: &[i64]) -> Option<i64> {
    let node = &function[value];
    (node.is_pure() && node.ty.is_integer() && node.ty.bits() <= 64).then_some(())?;
    let bits = function[node.inputs[0]].ty.bits();
    let (a, b) = (inputs[0], inputs.get(1).copied().unwrap_or(0));
    let [unsigned_a, unsigned_b] = [a, b].map(|it| it as u64 & u64::MAX >> (64 - bits));
    let shift = u32::try_from(b).ok().filter(|&it| it < bits);
    let name = match &node.kind {
        Kind::Select => "select",
        Kind::Compare { predicate: name, .. } | Kind::Intrinsic { stem: name, .. } => name,
        _ => node.opcode(),
    };
    let result = match name {
        "add" => a.wrapping_add(b),
        "sub" => a.wrapping_sub(b),
        "mul" => a.wrapping_mul(b),
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "shl" => a << shift?,
        "ashr" => a >> shift?,
        "lshr" => (unsigned_a >> shift?) as i64,
        "udiv" => unsigned_a.checked_div(unsigned_b)? as i64,
        "urem" => unsigned_a.checked_rem(unsigned_b)? as i64,
        "sdiv" => a.checked_div(b)?,
        "srem" => a.checked_rem(b)?,
        "umin" => unsigned_a.min(unsigned_b) as i64,
        "umax" => unsigned_a.max(unsigned_b) as i64,
        "smin" => a.min(b),
        "smax" => a.max(b),
        "zext" => unsigned_a as i64,
        "sext" | "trunc" | "freeze" => a,
        "select" => inputs[if a == 0 { 2 } else { 1 }],
        "eq" => (a == b).into(),
        "ne" => (a != b).into(),
        "slt" => (a < b).into(),
        "sle" => (a <= b).into(),
        "sgt" => (a > b).into(),
        "sge" => (a >= b).into(),
        "ult" => (unsigned_a < unsigned_b).into(),
        "ule" => (unsigned_a <= unsigned_b).into(),
        "ugt" => (unsigned_a > unsigned_b).into(),
        "uge" => (unsigned_a >= unsigned_b).into(),
        _ => return None,
    };
    Some(wrapped(result, node.ty.bits()))
}
