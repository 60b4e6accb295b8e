//! Writes the code of one region, and gets each value in the form that a use needs.

use std::collections::{BTreeSet, HashMap};

use super::Plan;
use super::code::{Code, effect, numbers, value, vector};
use super::frame::{self, ARRAY_LENGTH, Frame, stored, wave};
use crate::cpu::analysis::divergence::Stop;
use crate::cpu::analysis::uniformity::{STRIP, Shape, WAVE};
use crate::cpu::typed::{Edge, I1, I32, Kind, Type, Value};

/// For each byte, a vector with all ones where that has a one.
pub const MASKS: &str = "@aql_strip_masks";

/// What has been computed for one strip, and may be used from here on.
#[derive(Clone, Default)]
pub(super) struct Strip {
    /// Its first lane, as an `i64`.
    pub first: String,
    /// Its active lanes, as an `i8`. In a loop, there is one at least.
    pub bits: String,
    mask: Option<String>,
    /// Values in the first lane, which need not be active.
    pub scalars: HashMap<Value, String>,
    pub vectors: HashMap<Value, String>,
    /// The results of the latest node with several.
    pub parts: Vec<String>,
}

pub(super) struct Writer<'a> {
    pub plan: &'a Plan<'a>,
    pub frame: &'a mut Frame,
    region: usize,
    /// The wave's active lanes, as an `i64`.
    lanes: &'a str,
    /// Runs before the strips.
    pub setup: Code,
    pub code: Code,
    pub uniforms: HashMap<Value, String>,
    pub strip: Strip,
    is_unrolled: bool,
    /// The lanes for which each condition is true, as far as the strips have got.
    votes: Vec<(Value, String)>,
}

/// The way out of a block.
pub(super) struct Exit {
    /// For each edge, the lanes that take it.
    pub lanes: Vec<String>,
    /// For each edge, whether it is taken, if the lanes go together.
    pub conditions: Option<Vec<String>>,
}

/// Also returns the way out, if the region is its block's last. Later regions must be written
/// first, since that shows which values they need.
pub(super) fn write(plan: &Plan, frame: &mut Frame, region: usize, lanes: &str) -> (Code, Exit) {
    let [setup, code] = ["once", "each"].map(|part| Code::new(&format!("%aql.{part}.{region}")));
    let (uniforms, strip, votes) = Default::default();
    let is_unrolled = plan.regions[region].is_unrolled;
    Writer { plan, frame, region, lanes, setup, code, uniforms, strip, is_unrolled, votes }.write()
}

impl Writer<'_> {
    fn write(mut self) -> (Code, Exit) {
        let (plan, function) = (self.plan, self.plan.function);
        let region = &plan.regions[self.region];
        let edges = if region.is_last { &function.blocks[region.block].edges[..] } else { &[] };
        let wanted: BTreeSet<_> =
            region.setup.iter().chain(&region.code).filter(|&&it| self.frame.has(it)).collect();
        self.locate(region.setup.iter().chain(&region.code).next().copied());
        for &value in &region.setup {
            self.locate(Some(value));
            self.once(value);
        }

        let diverges = !edges.is_empty() && plan.uniformity.diverges(function, region.block);
        let ballots = region.code.iter().filter(|&&it| function[it].kind == Kind::Ballot);
        let voting = edges.iter().rev().skip(1).filter(|_| diverges).map(|edge| edge.condition);
        let conditions =
            Vec::from_iter(ballots.clone().map(|&it| function[it].inputs[0]).chain(voting));
        let has_moves =
            edges.iter().flat_map(|it| &it.moves).any(|it| !plan.uniformity.is_uniform(it.0));
        let work = |this: &mut Self, strips: &mut [Strip]| {
            for &value in region.code.iter().filter(|&&it| function[it].kind != Kind::Ballot) {
                this.locate(Some(value));
                let sources = matches!(function[value].kind, Kind::Permute(_))
                    .then(|| this.offers(value, strips));
                this.for_each(strips, |this, at| {
                    this.each(value, sources.as_deref(), at);
                    wanted.contains(&value).then(|| this.export(value));
                });
            }
            this.for_each(strips, |this, _| {
                this.vote();
                // A back edge overwrites phis that the other edges may read.
                let (back, forward): (Vec<_>, Vec<_>) =
                    edges.iter().partition(|it| it.to <= region.block);
                forward.into_iter().chain(back).for_each(|edge| this.take(edge, edges.len() > 1));
            });
        };
        self.votes = conditions.into_iter().map(|condition| (condition, "0".to_owned())).collect();
        if !region.code.is_empty() || !self.votes.is_empty() || has_moves {
            if self.is_unrolled { self.unrolled(work) } else { self.looped(work) }
        }

        let mut votes = std::mem::take(&mut self.votes).into_iter().map(|(_, lanes)| lanes);
        self.uniforms.extend(ballots.copied().zip(&mut votes));
        for &&value in wanted.iter().filter(|&&&it| plan.uniformity.is_uniform(it)) {
            let slot = self.frame.slot(value, self.region);
            effect!(
                self.code,
                "store {} {}, ptr {slot}, align 1",
                function[value].ty,
                self.uniforms[&value]
            );
        }
        let exit = self.exit(edges, diverges.then(|| votes.rev().collect()));
        self.setup.append(self.code);
        (self.setup, exit)
    }

    fn locate(&mut self, value: Option<Value>) {
        let function = self.plan.function;
        let own = value.and_then(|it| function[it].location.clone()).or(self.code.location.take());
        self.code.location = own.or(self.plan.location.clone());
        self.setup.location.clone_from(&self.code.location);
    }

    fn for_each(&mut self, strips: &mut [Strip], mut step: impl FnMut(&mut Self, usize)) {
        for (at, strip) in strips.iter_mut().enumerate() {
            std::mem::swap(&mut self.strip, strip);
            step(self, at);
            std::mem::swap(&mut self.strip, strip);
        }
    }

    fn unrolled(&mut self, work: impl FnOnce(&mut Self, &mut [Strip])) {
        let strip = |first: usize| {
            let rest = value!(self.code, "lshr i64 {}, {first}", self.lanes);
            Strip {
                first: first.to_string(),
                bits: value!(self.code, "trunc i64 {rest} to i8"),
                ..Strip::default()
            }
        };
        let mut strips = Vec::from_iter((0..WAVE).step_by(STRIP).map(strip));
        work(self, &mut strips);
    }

    /// Loops over the strips that have active lanes.
    fn looped(&mut self, work: impl FnOnce(&mut Self, &mut [Strip])) {
        let [before, head, body, latch, after, rest, first, bits] =
            [(); 8].map(|()| self.code.name());
        let sums = Vec::from_iter(self.votes.iter().map(|_| self.code.name()));
        self.votes.iter_mut().zip(&sums).for_each(|((_, lanes), sum)| lanes.clone_from(sum));
        let code = &mut self.code;
        effect!(code, "br label {before}");
        code.start(&before);
        effect!(code, "br label {head}");
        code.start(&head);
        effect!(code, "{rest} = phi i64 [{}, {before}], [{rest}.next, {latch}]", self.lanes);
        effect!(code, "{first} = phi i64 [0, {before}], [{first}.next, {latch}]");
        sums.iter()
            .for_each(|sum| effect!(code, "{sum} = phi i64 [0, {before}], [{sum}.next, {latch}]"));
        let own = value!(code, "and i64 {rest}, %aql.strip_lanes");
        effect!(code, "{bits} = trunc i64 {own} to i8");
        let is_active = value!(code, "icmp ne i64 {own}, 0");
        effect!(code, "br i1 {is_active}, label {body}, label {latch}");
        code.start(&body);
        work(self, &mut [Strip { first: first.clone(), bits, ..Strip::default() }]);

        let (end, code) = (self.code.label.clone(), &mut self.code);
        effect!(code, "br label {latch}");
        code.start(&latch);
        for ((_, lanes), sum) in self.votes.iter_mut().zip(&sums) {
            effect!(code, "{sum}.next = phi i64 [{sum}, {head}], [{lanes}, {end}]");
            *lanes = format!("{sum}.next");
        }
        effect!(code, "{rest}.next = lshr i64 {rest}, %aql.step");
        effect!(code, "{first}.next = add nuw nsw i64 {first}, %aql.step");
        let has_more = value!(code, "icmp ne i64 {rest}.next, 0");
        effect!(code, "br i1 {has_more}, label {head}, label {after}");
        code.start(&after);
    }

    /// Runs a node that is uniform.
    fn once(&mut self, value: Value) {
        let node = &self.plan.function[value];
        let result = match &node.kind {
            Kind::Fence(text) => return text.iter().for_each(|text| self.setup.effect(text)),
            Kind::Ballot => {
                let vote = self.uniform(node.inputs[0]);
                value!(self.setup, "select i1 {vote}, i64 {}, i64 0", self.lanes)
            }
            Kind::Publish => {
                let array = self.frame.slot(node.inputs[0], self.region);
                self.setup.call(
                    "void",
                    "",
                    "@aql_publish",
                    &[("ptr", "%aql.table"), ("ptr", &array), ("i64", self.lanes)],
                );
                "%aql.table".to_owned()
            }
            _ => {
                let inputs = self.scalar_inputs(value);
                super::arithmetic::scalar(
                    &mut self.setup,
                    self.plan.function,
                    value,
                    &inputs,
                    &mut self.strip.parts,
                )
            }
        };
        self.uniforms.insert(value, result);
    }

    /// Runs a node for the strip with the number `at`.
    fn each(&mut self, value: Value, sources: Option<&[String]>, at: usize) {
        if self.plan.uniformity.shape(value) != Shape::Varying {
            let result = self.compute_scalar(value);
            self.strip.scalars.insert(value, result);
            return;
        }
        let node = &self.plan.function[value];
        let result = match (&node.kind, sources) {
            (Kind::Permute(lanes), Some(sources)) => {
                self.permute(&lanes[at * STRIP..][..STRIP], sources)
            }
            (Kind::Widen, _) => self.vector(node.inputs[0]),
            (&Kind::Part(at), _) => self.strip.parts[at].clone(),
            (Kind::Serial(serial), _) => return self.serial(serial, &node.inputs),
            (Kind::Store { .. } | Kind::StoreWords, _) => return self.store(node),
            (Kind::Load { .. } | Kind::LoadWords(_), _) => {
                self.strip.parts = self.load(node);
                self.strip.parts[0].clone()
            }
            _ => self.compute_vector(value),
        };
        self.strip.vectors.insert(value, result);
    }

    /// The input of a permute in each strip, with 0 in inactive lanes.
    fn offers(&mut self, permute: Value, strips: &mut [Strip]) -> Vec<String> {
        let (input, mut offers) = (self.plan.function[permute].inputs[0], Vec::new());
        let ty = vector(I32);
        self.for_each(strips, |this, _| {
            let (own, mask) = (this.vector(input), this.whole_mask());
            let own = value!(this.code, "freeze {ty} {own}");
            offers.push(value!(this.code, "and {ty} {own}, {mask}"));
        });
        offers
    }

    fn permute(&mut self, lanes: &[usize], sources: &[String]) -> String {
        let (ty, mut result) = (vector(I32), "poison".to_owned());
        for (at, source) in
            sources.iter().enumerate().filter(|(at, _)| lanes.iter().any(|it| it / STRIP == *at))
        {
            let pick = |(own, lane): (usize, &usize)| {
                if lane / STRIP == at { STRIP + lane % STRIP } else { own }
            };
            result = self.code.shuffle(
                &ty,
                &result,
                source,
                &Vec::from_iter(lanes.iter().enumerate().map(pick)),
            );
        }
        result
    }

    fn vote(&mut self) {
        for at in 0..self.votes.len() {
            let bits = self.bits_where(self.votes[at].0);
            let wide = value!(self.code, "zext i8 {bits} to i64");
            let placed = value!(self.code, "shl i64 {wide}, {}", self.strip.first);
            self.votes[at].1 = value!(self.code, "or i64 {}, {placed}", self.votes[at].1);
        }
    }

    /// The strip's lanes for which `condition` is true. Unless it is unrolled, only active ones.
    fn bits_where(&mut self, condition: Value) -> String {
        if !self.is_unrolled && self.plan.uniformity.shape(condition) != Shape::Varying {
            let scalar = self.scalar(condition);
            return value!(self.code, "select i1 {scalar}, i8 {}, i8 0", self.strip.bits);
        }
        let (ty, all) = (vector(I1), self.vector(condition));
        // Inactive lanes may hold poison.
        let all = value!(self.code, "freeze {ty} {all}");
        let bits = value!(self.code, "bitcast {ty} {all} to i8");
        value!(self.code, "and i8 {bits}, {}", self.strip.bits)
    }

    /// Gives the phis at the end of `edge` their values, in the lanes that take it.
    fn take(&mut self, edge: &Edge, is_conditional: bool) {
        let (plan, block) = (self.plan, self.plan.regions[self.region].block);
        let moves =
            Vec::from_iter(edge.moves.iter().filter(|it| !plan.uniformity.is_uniform(it.0)));
        if moves.is_empty() {
            return;
        }
        let (outside, skip) =
            (self.strip.clone(), (is_conditional && !self.is_unrolled).then(|| self.code.name()));
        if is_conditional {
            (self.strip.bits, self.strip.mask) = (self.bits_where(edge.condition), None);
        }
        if let Some(skip) = &skip {
            let (taken, is_taken) =
                (self.code.name(), value!(self.code, "icmp ne i8 {}, 0", self.strip.bits));
            effect!(self.code, "br i1 {is_taken}, label {taken}, label {skip}");
            self.code.start(&taken);
        }
        let is_vector = |phi: Value| plan.uniformity.shape(phi) == Shape::Varying;
        let get = |&&(phi, value): &&(Value, Value)| {
            if is_vector(phi) { self.vector(value) } else { self.scalar(value) }
        };
        let values = Vec::from_iter(moves.iter().map(get));
        // Otherwise no lane has a value there yet, or will read one before it is written.
        let keeps_others =
            edge.to <= block || plan.uniformity.divergence[Stop::start(edge.to)].merges;
        for (&&(phi, _), mut value) in moves.iter().zip(values) {
            let (ty, address) = (plan.function[phi].ty, self.element(phi));
            if is_vector(phi) && keeps_others {
                let old = frame::read(&mut self.code, ty, true, &address);
                value = self.blend(ty, &value, &old);
            }
            frame::write(&mut self.code, ty, is_vector(phi), &address, &value);
        }
        if let Some(skip) = skip {
            effect!(self.code, "br label {skip}");
            self.code.start(&skip);
        }
        self.strip = outside;
    }

    /// Finishes the edges. `votes` has the lanes of all but the last, if they may part.
    fn exit(&mut self, edges: &[Edge], votes: Option<Vec<String>>) -> Exit {
        let conditions = votes
            .is_none()
            .then(|| Vec::from_iter(edges.iter().map(|it| self.uniform(it.condition))));
        let lanes = match votes {
            Some(mut lanes) => {
                let rest =
                    |rest: String, taken: &String| value!(self.code, "xor i64 {rest}, {taken}");
                lanes.push(lanes.iter().fold(self.lanes.to_owned(), rest));
                lanes
            }
            None => vec![self.lanes.to_owned(); edges.len()],
        };
        for (at, edge) in edges.iter().enumerate() {
            let start = self.plan.regions.partition_point(|region| region.block < edge.to);
            for &phi in
                self.plan.function.blocks[edge.to].phis.iter().filter(|_| start <= self.region)
            {
                // It lasts from pass to pass, even if it starts undefined.
                self.frame.slot(phi, start - 1);
            }
            for &(phi, value) in
                edge.moves.iter().filter(|it| self.plan.uniformity.is_uniform(it.0))
            {
                let is_taken = match &conditions {
                    Some(conditions) => conditions[at].clone(),
                    None => value!(self.code, "icmp ne i64 {}, 0", lanes[at]),
                };
                let (ty, new, slot) = (
                    self.plan.function[phi].ty,
                    self.uniform(value),
                    self.frame.slot(phi, self.region),
                );
                let old = value!(self.code, "load {ty}, ptr {slot}, align 1");
                let next = value!(self.code, "select i1 {is_taken}, {ty} {new}, {ty} {old}");
                effect!(self.code, "store {ty} {next}, ptr {slot}, align 1");
            }
        }
        Exit { lanes, conditions }
    }

    /// The strip's place in the array of `value`.
    fn element(&mut self, value: Value) -> String {
        let (ty, slot) =
            (stored(self.plan.function[value].ty), self.frame.slot(value, self.region));
        value!(self.code, "getelementptr {ty}, ptr {slot}, i64 {}", self.strip.first)
    }

    /// Lanes that are not active have no use for it, so theirs may be overwritten.
    fn export(&mut self, value: Value) {
        let is_vector = self.plan.uniformity.shape(value) == Shape::Varying;
        let result = if is_vector { self.vector(value) } else { self.scalar(value) };
        let address = self.element(value);
        frame::write(&mut self.code, self.plan.function[value].ty, is_vector, &address, &result);
    }

    pub fn uniform(&mut self, value: Value) -> String {
        if let Some(known) = self.uniforms.get(&value) {
            return known.clone();
        }
        let (ty, setup) = (self.plan.function[value].ty, &mut self.setup);
        let result = match &self.plan.function[value].kind {
            Kind::Constant(number) => return number.to_string(),
            Kind::Fixed(text) => return self.plan.shared.get(text).unwrap_or(text).clone(),
            Kind::Place(index) => {
                let address = setup.displaced("%aql.place", 4 * index);
                value!(setup, "load i32, ptr {address}")
            }
            Kind::Variables(offset) => {
                let address = setup.displaced("%aql.wave", wave::VARIABLES);
                let all = value!(setup, "load ptr, ptr {address}");
                setup.displaced(&all, offset)
            }
            _ => value!(setup, "load {ty}, ptr {}, align 1", self.frame.slot(value, self.region)),
        };
        self.uniforms.insert(value, result.clone());
        result
    }

    /// What a value that is not varying is in the strip's first lane.
    pub fn scalar(&mut self, value: Value) -> String {
        if self.plan.uniformity.is_uniform(value) {
            return self.uniform(value);
        }
        if let Some(known) = self.strip.scalars.get(&value) {
            return known.clone();
        }
        let result = match self.plan.function[value].kind {
            Kind::Lane => value!(self.code, "trunc i64 {} to i32", self.strip.first),
            Kind::Item(axis) => self.ids(axis, false),
            _ if self.plan.recompute.applies(value) => self.compute_scalar(value),
            _ => {
                let address = self.element(value);
                frame::read(&mut self.code, self.plan.function[value].ty, false, &address)
            }
        };
        self.strip.scalars.insert(value, result.clone());
        result
    }

    pub fn vector(&mut self, value: Value) -> String {
        if let Some(known) = self.strip.vectors.get(&value) {
            return known.clone();
        }
        let node = &self.plan.function[value];
        let result = match (self.plan.uniformity.shape(value), &node.kind) {
            (Shape::Uniform, _) => {
                let scalar = self.uniform(value);
                self.setup.splat(node.ty, &scalar)
            }
            (_, &Kind::Item(axis)) if self.is_unrolled => self.ids(axis, true),
            (_, Kind::Lane) if self.is_unrolled => {
                let first: usize = self.strip.first.parse().expect("it is a number");
                numbers("i32", first..first + STRIP)
            }
            (Shape::Strided(stride), _) if !self.is_unrolled => {
                let first = self.scalar(value);
                self.progression(node.ty, &first, stride)
            }
            _ if self.plan.recompute.applies(value) => self.compute_vector(value),
            _ => {
                let address = self.element(value);
                frame::read(&mut self.code, node.ty, true, &address)
            }
        };
        self.strip.vectors.insert(value, result.clone());
        result
    }

    pub fn progression(&mut self, ty: Type, first: &str, stride: i64) -> String {
        let steps = (0..STRIP as i64).map(|at| at * stride);
        if ty == Type::Pointer {
            return value!(
                self.code,
                "getelementptr i8, ptr {first}, <{STRIP} x i64> {}",
                numbers("i64", steps)
            );
        }
        let all = self.code.splat(ty, first);
        if stride == 0 {
            all
        } else {
            value!(self.code, "add {} {all}, {}", vector(ty), numbers(ty, steps))
        }
    }

    fn ids(&mut self, axis: usize, is_vector: bool) -> String {
        let array = self.code.displaced("%aql.wave", wave::ITEMS + 4 * ARRAY_LENGTH * axis as u64);
        let address = value!(self.code, "getelementptr i32, ptr {array}, i64 {}", self.strip.first);
        frame::read(&mut self.code, I32, is_vector, &address)
    }

    fn scalar_inputs(&mut self, value: Value) -> Vec<String> {
        let node = &self.plan.function[value];
        let inputs = node.inputs.iter().filter(|_| !matches!(node.kind, Kind::Part(_)));
        inputs.map(|&input| self.scalar(input)).collect()
    }

    fn compute_scalar(&mut self, value: Value) -> String {
        let inputs = self.scalar_inputs(value);
        super::arithmetic::scalar(
            &mut self.code,
            self.plan.function,
            value,
            &inputs,
            &mut self.strip.parts,
        )
    }

    /// The active lanes, as a vector whose elements are all ones or all zeros.
    fn whole_mask(&mut self) -> String {
        if self.strip.mask.is_none() {
            let (ty, index) =
                (vector(I32), value!(self.code, "zext i8 {} to i64", self.strip.bits));
            let address = value!(self.code, "getelementptr {ty}, ptr {MASKS}, i64 {index}");
            self.strip.mask = Some(value!(self.code, "load {ty}, ptr {address}"));
        }
        self.strip.mask.clone().unwrap_or_default()
    }

    pub fn mask(&mut self) -> String {
        let whole = self.whole_mask();
        value!(self.code, "icmp slt {} {whole}, zeroinitializer", vector(I32))
    }

    /// `active` in the active lanes, and `other` in the rest.
    pub fn blend(&mut self, ty: Type, active: &str, other: &str) -> String {
        let (mask, ty) = (self.mask(), vector(ty));
        value!(self.code, "select {} {mask}, {ty} {active}, {ty} {other}", vector(I1))
    }
}

/// The definition of [`MASKS`].
pub fn masks() -> String {
    let ty = vector(I32);
    let row = |bits: u32| {
        format!("{ty} {}", numbers("i32", (0..STRIP).map(|at| -i64::from(bits >> at & 1))))
    };
    format!(
        "{MASKS} = private constant [256 x {ty}] [{}]\n",
        Vec::from_iter((0..256).map(row)).join(", ")
    )
}
