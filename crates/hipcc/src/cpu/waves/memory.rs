//! Writes a strip's loads and stores.
//!
//! Addresses with a pattern need only the first, and neighbouring ones one instruction. If
//! that turns out not to hold, the support code makes the access. Other addresses take an
//! instruction each, with inactive lanes led to a spare place: the processor's own gathers are no
//! faster.

use super::code::{USUALLY, effect, suffix, value, vector};
use super::frame;
use super::lanewise::{load_lanes, spaced, store_lanes};
use super::strips::Writer;
use crate::cpu::analysis::bases::Base;
use crate::cpu::analysis::pattern::{Pattern, STRIP};
use crate::cpu::typed::{I1, I32, Kind, Node, Type, Value};

/// Keeps LLVM from moving a volatile access, which has no vector form.
const COMPILER_FENCE: &str = r#"fence syncscope("singlethread") seq_cst"#;
const PREFETCH_DISTANCE: u64 = 4096;

/// What each lane moves: `count` neighbouring elements.
#[derive(Clone, Copy)]
struct Access {
    address: Value,
    ty: Type,
    count: usize,
    /// The memory has room for a whole strip, and no other thread uses it.
    is_private: bool,
}

impl Access {
    fn bytes(self) -> i64 {
        self.ty.bytes() as i64 * self.count as i64
    }

    fn is_dense(self, pattern: Pattern) -> bool {
        self.count == 1 && pattern == Pattern::linear(self.bytes())
    }
}

/// Addresses that have a pattern, if all `checks` are true.
struct Patterned {
    first: String,
    pattern: Pattern,
    checks: Vec<String>,
}

impl Writer<'_> {
    pub fn load(&mut self, node: &Node) -> Vec<String> {
        let (ty, count) =
            if let Kind::LoadWords(count) = node.kind { (I32, count) } else { (node.ty, 1) };
        let access = Access {
            address: node.inputs[0],
            ty,
            count,
            is_private: self.plan.bases.is_private(node.inputs[0]),
        };
        self.fence_if_volatile(node);
        let results = match self.patterned(access) {
            Some(addresses) => self.load_patterned(access, addresses),
            None => {
                let addresses = self.lane_addresses(access);
                load_lanes(&mut self.code, access.ty, access.count, &addresses)
            }
        };
        self.fence_if_volatile(node);
        results
    }

    pub fn store(&mut self, node: &Node) {
        let (address, ty) = (node.inputs[0], self.plan.function[node.inputs[1]].ty);
        let access = Access {
            address,
            ty,
            count: node.inputs.len() - 1,
            is_private: self.plan.bases.is_private(address),
        };
        let values = Vec::from_iter(node.inputs[1..].iter().map(|&input| self.vector(input)));
        self.fence_if_volatile(node);
        match self.patterned(access) {
            Some(addresses) => self.store_patterned(access, addresses, &values),
            None => {
                let addresses = self.lane_addresses(access);
                store_lanes(&mut self.code, ty, &addresses, &values);
            }
        }
        self.fence_if_volatile(node);
    }

    fn fence_if_volatile(&mut self, node: &Node) {
        if matches!(node.kind, Kind::Load { is_volatile: true } | Kind::Store { is_volatile: true })
        {
            self.code.effect(COMPILER_FENCE);
        }
    }

    fn patterned(&mut self, access: Access) -> Option<Patterned> {
        let mut checks = Vec::new();
        if let Some(pattern) = self.plan.recompute.pattern(access.address) {
            return Some(Patterned {
                first: self.first_of(access.address, &mut checks),
                pattern,
                checks,
            });
        }
        let guess = self.plan.guesses.shape(access.address).pattern();
        let pattern = guess
            .filter(|&it| access.count == 1 && (it == Pattern::FLAT || access.is_dense(it)))?;
        let (ty, all) = (vector(Type::Pointer), self.vector(access.address));
        let all = value!(self.code, "freeze {ty} {all}");
        let at =
            self.code.call("i8", "", "@llvm.cttz.i8", &[("i8", &self.strip.bits), ("i1", "true")]);
        let (own, at) = (
            value!(self.code, "extractelement {ty} {all}, i8 {at}"),
            value!(self.code, "zext i8 {at} to i64"),
        );
        let back = value!(self.code, "mul i64 {at}, {}", -pattern.0[1]);
        let first = self.code.displaced(&own, back);
        let expected = self.progression(Type::Pointer, &first, pattern);
        let differs = value!(self.code, "icmp ne {ty} {all}, {expected}");
        let differs = value!(self.code, "bitcast {} {differs} to i8", vector(I1));
        let active = value!(self.code, "and i8 {differs}, {}", self.strip.bits);
        checks.push(value!(self.code, "icmp eq i8 {active}, 0"));
        Some(Patterned { first, pattern, checks })
    }

    /// In a loop, each wave uses only a part of each row, which the processor takes for no stream.
    fn prefetch(&mut self, access: Access, first: &str) {
        let is_far = |base: &Base| matches!(base, Base::Parameter(_) | Base::Loaded { .. });
        if self.is_in_loop()
            && self.plan.bases[access.address].iter().all(is_far)
            && self.strip.prefetched.insert(access.address)
        {
            let ahead = self.code.displaced(first, PREFETCH_DISTANCE);
            self.code.call(
                "void",
                "",
                "@llvm.prefetch.p0",
                &[("ptr", &ahead), ("i32", "0"), ("i32", "3"), ("i32", "1")],
            );
        }
    }

    fn is_full(&mut self) -> String {
        if self.strip.is_full() {
            "true".to_owned()
        } else {
            value!(self.code, "icmp eq i8 {}, -1", self.strip.bits)
        }
    }

    fn load_patterned(
        &mut self,
        access: Access,
        Patterned { first, pattern, mut checks }: Patterned,
    ) -> Vec<String> {
        let (ty, all) = (access.ty, vector(access.ty));
        let is_dense = access.is_dense(pattern);
        is_dense.then(|| self.prefetch(access, &first));
        let is_masked = is_dense && ty.bits() >= 32 && !access.is_private && !self.strip.is_full();
        if !(is_masked || pattern == Pattern::FLAT || is_dense && access.is_private) {
            checks.push(self.is_full());
        }
        let fast = |this: &mut Self| {
            if is_masked {
                let (name, mask) =
                    (format!("@llvm.masked.load.v{STRIP}{}.p0", suffix(ty)), this.mask());
                let arguments = [
                    ("ptr", &*first),
                    ("i32", "1"),
                    (&vector(I1), &mask),
                    (&all, "zeroinitializer"),
                ];
                vec![this.code.call(&all, "", &name, &arguments)]
            } else if is_dense {
                vec![value!(this.code, "load {all}, ptr {first}, align 1")]
            } else {
                let addresses = spaced(&mut this.code, &first, pattern);
                load_lanes(&mut this.code, access.ty, access.count, &addresses)
            }
        };
        self.choose(&checks, ty, fast, |this| {
            let arrays = this.move_slowly("@aql_gather", access, &[]);
            arrays.iter().map(|array| frame::read(&mut this.code, ty, true, array)).collect()
        })
    }

    fn store_patterned(
        &mut self,
        access: Access,
        Patterned { first, pattern, mut checks }: Patterned,
        values: &[String],
    ) {
        let (ty, all) = (access.ty, vector(access.ty));
        let (is_dense, is_one_place) =
            (access.is_dense(pattern), pattern == Pattern::FLAT && access.count == 1);
        if !(is_one_place || is_dense && (ty.bits() >= 32 || access.is_private)) {
            checks.push(self.is_full());
        }
        let whole = |this: &mut Self, value: &str| {
            effect!(this.code, "store {all} {value}, ptr {first}, align 1");
            Vec::new()
        };
        let masked = |this: &mut Self| {
            let (name, mask) =
                (format!("@llvm.masked.store.v{STRIP}{}.p0", suffix(ty)), this.mask());
            this.code.call(
                "void",
                "",
                &name,
                &[(&all, &values[0]), ("ptr", &first), ("i32", "1"), (&vector(I1), &mask)],
            );
            Vec::new()
        };
        let fast = |this: &mut Self| {
            if is_one_place {
                // As on a GPU, the highest lane wins.
                let above = this.code.call(
                    "i8",
                    "",
                    "@llvm.ctlz.i8",
                    &[("i8", &this.strip.bits), ("i1", "true")],
                );
                let at = value!(this.code, "sub i8 {}, {above}", STRIP - 1);
                let last = value!(this.code, "extractelement {all} {}, i8 {at}", values[0]);
                effect!(this.code, "store {ty} {last}, ptr {first}, align 1");
            } else if is_dense && access.is_private {
                let old = value!(this.code, "load {all}, ptr {first}, align 1");
                let new = this.blend(ty, &values[0], &old);
                whole(this, &new);
            } else if is_dense && ty.bits() >= 32 {
                // A masked store is slow on AMD's processors.
                let is_full = this.is_full();
                this.choose(&[is_full], ty, |this| whole(this, &values[0]), masked);
            } else if is_dense {
                whole(this, &values[0]);
            } else {
                let addresses = spaced(&mut this.code, &first, pattern);
                store_lanes(&mut this.code, ty, &addresses, values);
            }
            Vec::new()
        };
        self.choose(&checks, ty, fast, |this| {
            this.move_slowly("@aql_scatter", access, values);
            Vec::new()
        });
    }

    /// Calls the support code with `values`, and returns the arrays that it read or wrote.
    fn move_slowly(&mut self, callee: &str, access: Access, values: &[String]) -> Vec<String> {
        let addresses = self.vector(access.address);
        let mut arrays = self.spill(&[vec![Type::Pointer], vec![access.ty; access.count]].concat());
        let table = arrays.remove(0);
        frame::write(&mut self.code, Type::Pointer, true, &table, &addresses);
        values
            .iter()
            .zip(&arrays)
            .for_each(|(it, array)| frame::write(&mut self.code, access.ty, true, array, it));
        let bits = value!(self.code, "zext i8 {} to i32", self.strip.bits);
        let (bytes, count) = (access.ty.bytes().to_string(), access.count.to_string());
        self.code.call(
            "void",
            "",
            callee,
            &[("ptr", &table), ("i32", &bits), ("i32", &bytes), ("i32", &count)],
        );
        arrays
    }

    /// Runs `usual` if all `checks` are true, and else `rare`. Each gives vectors of `ty`.
    fn choose(
        &mut self,
        checks: &[String],
        ty: Type,
        usual: impl FnOnce(&mut Self) -> Vec<String>,
        rare: impl FnOnce(&mut Self) -> Vec<String>,
    ) -> Vec<String> {
        let Some(holds) = checks
            .iter()
            .filter(|&it| it != "true")
            .cloned()
            .reduce(|a, b| value!(self.code, "and i1 {a}, {b}"))
        else {
            return usual(self);
        };
        let [first, second, after] = [(); 3].map(|()| self.code.name());
        effect!(self.code, "br i1 {holds}, label {first}, label {second}, {USUALLY}");
        let (usual, first) = self.branch(&first, &after, usual);
        let (rare, second) = self.branch(&second, &after, rare);
        self.code.start(&after);
        usual
            .iter()
            .zip(rare)
            .map(|(a, b)| value!(self.code, "phi {} [{a}, {first}], [{b}, {second}]", vector(ty)))
            .collect()
    }

    /// Writes the code from `start` that goes on at `after`. Also returns its last block.
    fn branch(
        &mut self,
        start: &str,
        after: &str,
        write: impl FnOnce(&mut Self) -> Vec<String>,
    ) -> (Vec<String>, String) {
        let outside = self.strip.clone();
        self.code.start(start);
        let results = write(self);
        effect!(self.code, "br label {after}");
        self.strip = outside;
        (results, self.code.label.clone())
    }

    fn lane_addresses(&mut self, access: Access) -> Vec<String> {
        let (all, spare) =
            (self.vector(access.address), self.setup.splat(Type::Pointer, "%aql.spare"));
        let safe = self.blend(Type::Pointer, &all, &spare);
        (0..STRIP)
            .map(|at| {
                value!(self.code, "extractelement {} {safe}, i32 {at}", vector(Type::Pointer))
            })
            .collect()
    }
}
