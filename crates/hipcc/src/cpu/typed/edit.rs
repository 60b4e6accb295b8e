//! Changes a function's code.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Flags, Function, I64, Kind, Type, Value};

impl Function {
    /// Replaces all uses of the keys of `names`, and removes their nodes.
    pub fn substitute(&mut self, names: &HashMap<Value, Value>) {
        let replace = |value: &mut Value| {
            while let Some(&other) = names.get(value) {
                *value = other;
            }
        };
        self.nodes.iter_mut().flat_map(|node| &mut node.inputs).for_each(replace);
        for block in &mut self.blocks {
            block.phis.retain(|phi| !names.contains_key(phi));
            block.code.retain(|value| !names.contains_key(value));
            for edge in &mut block.edges {
                replace(&mut edge.condition);
                edge.moves.retain(|(phi, _)| !names.contains_key(phi));
                edge.moves.iter_mut().for_each(|(_, value)| replace(value));
            }
        }
    }

    /// Removes what has no effect and no use.
    pub fn remove_unused(&mut self) {
        let mut sources = HashMap::<Value, Vec<Value>>::new();
        for &(phi, value) in self.edges().flat_map(|(_, edge)| &edge.moves) {
            sources.entry(phi).or_default().push(value);
        }
        let has_effect = |value: &Value| match &self[*value].kind {
            Kind::Load { is_volatile } => *is_volatile,
            Kind::Store { .. } | Kind::StoreWords | Kind::Serial(_) | Kind::Fence(_) => true,
            _ => false,
        };
        let mut pending: Vec<_> = self.code().map(|(_, value)| value).filter(has_effect).collect();
        pending.extend(self.edges().map(|(_, edge)| edge.condition));
        let mut is_used = vec![false; self.nodes.len()];
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut is_used[value.index()], true) {
                pending.extend(
                    self[value].inputs.iter().chain(sources.get(&value).into_iter().flatten()),
                );
            }
        }
        for block in &mut self.blocks {
            block.phis.retain(|phi| is_used[phi.index()]);
            block.code.retain(|value| is_used[value.index()]);
            block.edges.iter_mut().for_each(|it| it.moves.retain(|(phi, _)| is_used[phi.index()]));
        }
    }

    /// Computes each pure value once in a block.
    pub fn merge_duplicates(&mut self) {
        let (mut names, mut firsts) = (HashMap::new(), HashMap::new());
        for (block, value) in self.code().filter(|&(_, value)| self[value].is_pure()) {
            let node = &self[value];
            let inputs = Vec::from_iter(node.inputs.iter().map(|it| *names.get(it).unwrap_or(it)));
            let first = *firsts
                .entry((block, node.ty, format!("{:?}", node.kind), inputs))
                .or_insert(value);
            names.extend((first != value).then_some((value, first)));
        }
        self.substitute(&names);
    }

    /// Rebuilds each block's code. `edit` appends what is to stand in a node's place.
    pub fn rewrite(&mut self, mut edit: impl FnMut(&mut Cursor, Value)) {
        for at in 0..self.blocks.len() {
            let old = std::mem::take(&mut self.blocks[at].code);
            let mut cursor = Cursor { function: self, block: at, location: None };
            for value in old {
                cursor.location.clone_from(&cursor.function[value].location);
                edit(&mut cursor, value);
            }
        }
    }
}

/// Appends nodes to a block.
pub struct Cursor<'a> {
    pub function: &'a mut Function,
    pub block: usize,
    pub location: Option<Rc<str>>,
}

impl Cursor<'_> {
    pub fn keep(&mut self, value: Value) {
        self.function.blocks[self.block].code.push(value);
    }

    pub fn add(&mut self, ty: Type, kind: Kind, inputs: &[Value]) -> Value {
        let value = self.function.add(ty, kind, inputs);
        self.function[value].location.clone_from(&self.location);
        self.keep(value);
        value
    }

    pub fn binary(&mut self, opcode: &'static str, left: Value, right: Value) -> Value {
        let kind = Kind::Arithmetic { opcode, flags: Flags::default() };
        self.add(self.function[left].ty, kind, &[left, right])
    }

    pub fn with_number(&mut self, opcode: &'static str, left: Value, right: i64) -> Value {
        if right == 0 && matches!(opcode, "shl" | "lshr" | "add") {
            return left;
        }
        let right = self.function.integer(self.function[left].ty, right);
        self.binary(opcode, left, right)
    }

    pub fn cast(&mut self, opcode: &'static str, value: Value, ty: Type) -> Value {
        if self.function[value].ty == ty {
            value
        } else {
            self.add(ty, Kind::Cast(opcode), &[value])
        }
    }

    pub fn offset(&mut self, pointer: Value, index: Value, scale: i64) -> Value {
        self.add(Type::Pointer, Kind::Offset { scale, length: None }, &[pointer, index])
    }

    pub fn displaced(&mut self, pointer: Value, bytes: i64) -> Value {
        let bytes = Some(bytes).filter(|&it| it != 0).map(|it| self.function.integer(I64, it));
        bytes.map_or(pointer, |bytes| self.offset(pointer, bytes, 1))
    }

    /// The bits of `whole` from `shift` on, as a `ty`.
    pub fn extract(&mut self, whole: Value, shift: u32, ty: Type) -> Value {
        let shifted = self.with_number("lshr", whole, shift.into());
        let part = self.cast("trunc", shifted, Type::Integer(ty.bits()));
        self.cast(if ty == Type::Pointer { "inttoptr" } else { "bitcast" }, part, ty)
    }

    /// The bits of `parts` as one integer, the first lowest.
    pub fn concatenate(&mut self, parts: &[Value]) -> Value {
        let whole = Type::Integer(parts.iter().map(|&part| self.function[part].ty.bits()).sum());
        let (mut result, mut shift) = (None, 0);
        for &part in parts {
            let ty = self.function[part].ty;
            let opcode = if ty == Type::Pointer { "ptrtoint" } else { "bitcast" };
            let bits = self.cast(opcode, part, Type::Integer(ty.bits()));
            let wide = self.cast("zext", bits, whole);
            let placed = self.with_number("shl", wide, shift);
            result = Some(result.map_or(placed, |lower| self.binary("or", lower, placed)));
            shift += i64::from(ty.bits());
        }
        result.expect("there is a part")
    }
}
