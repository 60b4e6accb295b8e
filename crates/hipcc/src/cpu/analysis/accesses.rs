//! The memory that a function reads and writes, itself or in what it calls.

use std::collections::{BTreeMap, BTreeSet};

use super::bases::{Base, BaseSet, Bases};
use crate::cpu::effects::Effects;
use crate::cpu::ir::Module;
use crate::cpu::typed::{self, Atomic, Effect, Function, Kind, Value};

#[derive(Clone)]
pub struct Access {
    pub node: Value,
    /// Its address and size, if both are known.
    pub range: Option<(Value, u64)>,
    pub bases: BaseSet,
    pub writes: bool,
    pub atomic: Option<Atomic>,
    /// It stands for any number of accesses in a function that `node` calls.
    pub is_in_callee: bool,
}

/// The accesses that `value` itself makes.
pub fn own(function: &Function, bases: &Bases, value: Value) -> Vec<Access> {
    let node = &function[value];
    let access = |input: usize, bytes: Option<u64>, writes: bool, atomic: Option<Atomic>| Access {
        node: value,
        range: bytes.map(|bytes| (node.inputs[input], bytes)),
        bases: bases[node.inputs[input]].clone(),
        writes,
        atomic,
        is_in_callee: false,
    };
    let (bytes, writes) = match &node.kind {
        Kind::Load { .. } => (node.ty.bytes(), false),
        Kind::Store { .. } => (function[node.inputs[1]].ty.bytes(), true),
        Kind::LoadWords(words) => (4 * *words as u64, false),
        Kind::StoreWords => (4 * (node.inputs.len() as u64 - 1), true),
        Kind::Serial(serial) if !matches!(serial.effect, Effect::Calls(_)) => {
            return serial
                .touches
                .iter()
                .map(|it| access(it.input, it.bytes, it.writes, it.atomic))
                .collect();
        }
        _ => return Vec::new(),
    };
    vec![access(0, Some(bytes), writes, None)]
}

/// A base in a function's own terms, whether it is written, and whether atomically.
type Summary = BTreeSet<(Base, bool, bool)>;

/// What the functions that could not be inlined do.
pub struct Callees {
    summaries: BTreeMap<String, Summary>,
    /// Those that may be called through a pointer, with their number of parameters.
    indirect: Vec<(String, usize)>,
}

impl Callees {
    pub fn of(module: &Module, effects: &Effects, is_kernel: impl Fn(&str) -> bool) -> Self {
        let defined =
            module.functions.iter().filter(|(symbol, it)| it.is_defined() && !is_kernel(symbol));
        let (mut summaries, mut indirect, mut lowered) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (symbol, source) in defined {
            let mut summary = Summary::new();
            match typed::lower(source, module, effects) {
                Ok(function) => lowered.push((symbol, Bases::of(&function, module, &[]), function)),
                Err(_) => _ = summary.insert((Base::Anything, true, false)),
            }
            summaries.insert(symbol.clone(), summary);
            if effects.is_address_taken(symbol) {
                indirect.push((symbol.clone(), source.params.len()));
            }
        }
        let mut this = Self { summaries, indirect };
        let size = |this: &Self| this.summaries.values().map(Summary::len).sum::<usize>();
        loop {
            let before = size(&this);
            for (symbol, bases, function) in &lowered {
                let all =
                    function.code().flat_map(|(_, value)| this.accesses(function, bases, value));
                let each = |it: Access| {
                    it.bases.into_iter().map(move |base| (base, it.writes, it.atomic.is_some()))
                };
                let found: Summary =
                    all.flat_map(each).filter(|(base, ..)| *base != Base::Private).collect();
                this.summaries.entry((*symbol).clone()).or_default().extend(found);
            }
            if size(&this) == before {
                return this;
            }
        }
    }

    /// The accesses of `value`, with those of the function that it calls.
    pub fn accesses(&self, function: &Function, bases: &Bases, value: Value) -> Vec<Access> {
        let node = &function[value];
        let Kind::Serial(serial) = &node.kind else { return own(function, bases, value) };
        let Effect::Calls(callee) = &serial.effect else { return own(function, bases, value) };
        let alike = self
            .indirect
            .iter()
            .filter(|(_, params)| callee.is_none() && *params == serial.touches.len());
        let callees = callee.iter().chain(alike.map(|(symbol, _)| symbol));
        let summary: BTreeSet<_> =
            callees.filter_map(|it| self.summaries.get(it)).flatten().collect();
        let passed = |base: &Base| match base {
            &Base::Parameter(at) => bases[node.inputs[serial.touches[at].input]].clone(),
            _ => [base.clone()].into(),
        };
        let translate = |(base, writes, is_atomic): &(Base, bool, bool)| Access {
            node: value,
            range: None,
            bases: match base {
                Base::Loaded { origin, offset } => {
                    passed(origin).iter().map(|it| it.loaded(*offset)).collect()
                }
                _ => passed(base),
            },
            writes: *writes,
            atomic: is_atomic.then_some(Atomic::Update),
            is_in_callee: true,
        };
        summary.into_iter().map(translate).collect()
    }
}
