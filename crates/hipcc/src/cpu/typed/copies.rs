//! Removes the local variables that only hold a copy, which LLVM's SROA leaves in memory.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Function, Kind, Type, Value};

/// The pointer that `address` is derived from, and its distance from that if that is constant.
pub fn origin(function: &Function, mut address: Value) -> (Value, Option<i64>) {
    let mut distance = Some(0_i64);
    while let Kind::Offset { scale, .. } = function[address].kind {
        let step = function.constant(function[address].inputs[1]).map(|it| it.wrapping_mul(scale));
        distance = distance.zip(step).map(|(distance, step)| distance.wrapping_add(step));
        address = function[address].inputs[0];
    }
    (address, distance)
}

/// What is done with a variable whose address goes nowhere else.
#[derive(Default)]
pub struct Uses {
    pub loads: Vec<Value>,
    pub stores: Vec<Value>,
    /// The long copies that fill it.
    pub copies: Vec<Value>,
}

pub fn plain_variables(function: &Function) -> BTreeMap<Value, Uses> {
    let is_variable = |value: &Value| matches!(function[*value].kind, Kind::Variable { .. });
    let variables = function.code().map(|(_, value)| value).filter(is_variable);
    let mut all: BTreeMap<_, _> = variables.map(|value| (value, Uses::default())).collect();
    for (_, value) in function.code() {
        let node = &function[value];
        for (at, &input) in node.inputs.iter().enumerate() {
            let variable = origin(function, input).0;
            let Some(uses) = all.get_mut(&variable) else { continue };
            match (&node.kind, at) {
                (Kind::Offset { .. }, 0) => {}
                (Kind::Load { .. }, 0) => uses.loads.push(value),
                (Kind::Store { .. }, 0) => uses.stores.push(value),
                _ if copy(function, value).is_some_and(|(to, _)| to == input) => {
                    uses.copies.push(value)
                }
                _ => _ = all.remove(&variable),
            }
        }
    }
    for &(_, value) in function.edges().flat_map(|(_, edge)| &edge.moves) {
        all.remove(&origin(function, value).0);
    }
    all
}

/// Where a `memcpy`, or a store of what has been loaded, writes and reads.
fn copy(function: &Function, value: Value) -> Option<(Value, Value)> {
    let node = &function[value];
    match &node.kind {
        Kind::Serial(serial) if serial.code.iter().any(|it| it.calls_intrinsic("memcpy")) => {
            Some((node.inputs[serial.touches[0].input], node.inputs[serial.touches[1].input]))
        }
        Kind::Store { .. } => {
            let source = &function[node.inputs[1]];
            matches!(source.kind, Kind::Load { .. }).then(|| (node.inputs[0], source.inputs[0]))
        }
        _ => None,
    }
}

/// `arguments` are pointers to what never changes.
pub fn remove_copies(function: &mut Function, arguments: &[Value]) {
    forward_stores(function);
    let (mut removed, mut sources) = (HashSet::new(), HashMap::new());
    for (variable, uses) in plain_variables(function) {
        let writes = || uses.stores.iter().chain(&uses.copies).copied();
        let source = |write: Value| {
            let (to, from) = copy(function, write)?;
            let (argument, start) = origin(function, from);
            Some((argument, start? - origin(function, to).1?))
                .filter(|_| arguments.contains(&argument))
        };
        let only_source = writes().map(source).reduce(|a, b| a.filter(|_| a == b)).flatten();
        if uses.loads.is_empty() || only_source.is_some() {
            removed.extend(writes());
            sources.extend(only_source.map(|source| (variable, source)));
        }
    }
    let mut names = HashMap::new();
    function.rewrite(|cursor, value| match sources.get(&value) {
        Some(&(argument, start)) => _ = names.insert(value, cursor.displaced(argument, start)),
        None if removed.contains(&value) => {}
        None => cursor.keep(value),
    });
    function.substitute(&names);
    function.remove_unused();
}

/// Gives a load the value that its block has stored there.
fn forward_stores(function: &mut Function) {
    let (plain, mut names) = (plain_variables(function), HashMap::new());
    for block in &function.blocks {
        let mut contents = HashMap::<Value, Vec<(i64, Type, Value)>>::new();
        for &value in &block.code {
            let node = &function[value];
            let Some((variable, offset)) = node.inputs.first().map(|&it| origin(function, it))
            else {
                continue;
            };
            if !plain.get(&variable).is_some_and(|uses| uses.copies.is_empty()) {
                continue;
            }
            let known = contents.entry(variable).or_default();
            match (&node.kind, offset) {
                (Kind::Load { is_volatile: false }, Some(offset)) => {
                    let stored = known.iter().find(|it| (it.0, it.1) == (offset, node.ty));
                    names.extend(stored.map(|it| (value, it.2)));
                }
                (Kind::Store { .. }, Some(offset)) => {
                    let ty = function[node.inputs[1]].ty;
                    known.retain(|it| {
                        it.0 + it.1.bytes() as i64 <= offset || offset + ty.bytes() as i64 <= it.0
                    });
                    known.push((offset, ty, node.inputs[1]));
                }
                (Kind::Store { .. }, None) => known.clear(),
                _ => {}
            }
        }
    }
    function.substitute(&names);
    function.remove_unused();
}
