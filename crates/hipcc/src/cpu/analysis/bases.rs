//! What each pointer is derived from.

use std::collections::BTreeSet;

use crate::cpu::ir::Module;
use crate::cpu::ir::lexer::tokens;
use crate::cpu::retarget::is_shared;
use crate::cpu::typed::{Function, Kind, Type, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    /// A local variable, or the table of a shuffle.
    Private,
    Shared(String),
    Variable(String),
    /// The function's parameter at this position.
    Parameter(usize),
    /// A kernel's own copy of the struct that is its argument at this position.
    Argument(usize),
    /// A pointer that was read from memory, at this offset from some address in `origin`.
    Loaded {
        origin: Box<Base>,
        offset: i64,
    },
    Anything,
}

pub type BaseSet = BTreeSet<Base>;

impl Base {
    /// The base of a pointer that is read through this one.
    pub fn loaded(&self, offset: i64) -> Self {
        match self {
            // The kernel itself put it there.
            Self::Private | Self::Shared(_) | Self::Anything => Self::Anything,
            Self::Loaded { origin, .. } => {
                let origin = match **origin {
                    Self::Argument(at) => Box::new(Self::Parameter(at)),
                    _ => origin.clone(),
                };
                Self::Loaded { origin, offset }
            }
            _ => Self::Loaded { origin: Box::new(self.clone()), offset },
        }
    }

    /// The host cannot pass a kernel an address in shared memory.
    fn may_be_shared(&self) -> bool {
        match self {
            Self::Shared(_) | Self::Anything => true,
            Self::Loaded { origin, .. } => !matches!(**origin, Self::Argument(_)),
            _ => false,
        }
    }

    /// Whether lanes keep in step for accesses through the two.
    fn is_ordered_with(&self, other: &Self, has_shared: bool) -> bool {
        match (self, other) {
            (Self::Private | Self::Argument(_), _) | (_, Self::Private | Self::Argument(_)) => {
                false
            }
            (Self::Anything, _) | (_, Self::Anything) => true,
            (Self::Shared(_), Self::Shared(_)) => self == other,
            _ => self == other || has_shared && self.may_be_shared() && other.may_be_shared(),
        }
    }

    fn may_overlap(&self, other: &Self) -> bool {
        let is_known =
            |base: &Self| matches!(base, Self::Private | Self::Shared(_) | Self::Argument(_));
        let is_unknown = |base: &Self| base.may_be_shared() && !is_known(base);
        self == other
            || is_unknown(self)
            || is_unknown(other)
            || !is_known(self) && !is_known(other)
    }
}

pub fn are_ordered(a: &BaseSet, b: &BaseSet, has_shared: bool) -> bool {
    a.iter().any(|a| b.iter().any(|b| a.is_ordered_with(b, has_shared)))
}

/// Whether the two can be the same memory at all, which matters for one lane's own order.
pub fn may_overlap(a: &BaseSet, b: &BaseSet) -> bool {
    a.iter().any(|a| b.iter().any(|b| a.may_overlap(b)))
}

pub struct Bases(Vec<BaseSet>);

impl std::ops::Index<Value> for Bases {
    type Output = BaseSet;

    fn index(&self, value: Value) -> &BaseSet {
        &self.0[value.index()]
    }
}

impl Bases {
    /// `by_reference` says which parameters are a kernel's struct arguments.
    pub fn of(function: &Function, module: &Module, by_reference: &[bool]) -> Self {
        let mut this = Self(vec![BaseSet::new(); function.values().len()]);
        for value in function.values() {
            let text = match &function[value].kind {
                Kind::Fixed(text) | Kind::Shared(text) => text,
                Kind::Variables(_) => {
                    this.0[value.index()].insert(Base::Private);
                    continue;
                }
                _ => continue,
            };
            let symbols = tokens(text).into_iter().filter(|token| token.starts_with('@'));
            this.0[value.index()].extend(symbols.map(|symbol| match module.globals.get(&symbol) {
                Some(global) if is_shared(global) => Base::Shared(symbol),
                _ => Base::Variable(symbol),
            }));
        }
        for (at, &param) in function.params.iter().enumerate() {
            let is_copy = by_reference.get(at) == Some(&true);
            let base = if is_copy { Base::Argument(at) } else { Base::Parameter(at) };
            this.0[param.index()].extend((function[param].ty == Type::Pointer).then_some(base));
        }
        loop {
            let mut has_changed = false;
            for block in &function.blocks {
                for &value in &block.code {
                    has_changed |= this.extend(value, this.infer(function, value));
                }
                for &(phi, value) in block.edges.iter().flat_map(|edge| &edge.moves) {
                    has_changed |= this.extend(phi, this[value].clone());
                }
            }
            if !has_changed {
                return this;
            }
        }
    }

    pub fn is_private(&self, pointer: Value) -> bool {
        self[pointer].len() == 1 && self[pointer].contains(&Base::Private)
    }

    fn extend(&mut self, value: Value, mut bases: BaseSet) -> bool {
        let all = &mut self.0[value.index()];
        let before = all.len();
        all.append(&mut bases);
        all.len() > before
    }

    fn infer(&self, function: &Function, value: Value) -> BaseSet {
        let node = &function[value];
        let of_inputs =
            || node.inputs.iter().flat_map(|&it| self[it].iter().cloned()).collect::<BaseSet>();
        match &node.kind {
            Kind::Variable { .. } | Kind::Publish => [Base::Private].into(),
            Kind::Offset { .. } => match (&function[node.inputs[0]].kind, &self[node.inputs[0]]) {
                // An address that is made by adding to null.
                (Kind::Fixed(_), bases) if bases.is_empty() => [Base::Anything].into(),
                (_, bases) => bases.clone(),
            },
            Kind::Cast("inttoptr") => [Base::Anything].into(),
            Kind::Load { .. } if node.ty == Type::Pointer => {
                let address = &function[node.inputs[0]];
                let last_step =
                    matches!(address.kind, Kind::Offset { .. }).then(|| address.inputs[1]);
                let offset = last_step.and_then(|it| function.constant(it)).unwrap_or(0);
                self[node.inputs[0]].iter().map(|base| base.loaded(offset)).collect()
            }
            Kind::Widen => of_inputs(),
            _ if node.is_pure() && node.ty == Type::Pointer => of_inputs(),
            _ => (node.ty == Type::Pointer).then_some(Base::Anything).into_iter().collect(),
        }
    }
}
