//! Writes the code of one region.

use std::collections::{BTreeSet, HashMap};

use super::Plan;
use super::code::{Code, effect, value, vector};
use super::edges::Exit;
use super::frame::Frame;
use super::outline::Outlined;
use crate::cpu::analysis::pattern::{STRIP, WAVE};
use crate::cpu::analysis::uniformity::Shape;
use crate::cpu::typed::{I32, Kind, Value};

/// The most nodes of a region that gets a second version. Masks cost a longer one little.
const MOST_VERSIONED: usize = 16;
const MOST_VERSIONED_IN_LOOP: usize = 40;
/// The bits of a strip whose lanes are known to be all active.
const FULL: &str = "-1";

/// What has been computed for one strip, and may be used from here on.
#[derive(Clone, Default)]
pub(super) struct Strip {
    /// Its first lane, as an `i64`.
    pub first: String,
    /// Its active lanes, as an `i8`. In a loop, there is one at least.
    pub bits: String,
    /// It is known not to overlap the next strip's vectors.
    pub is_aligned: bool,
    pub mask: Option<String>,
    /// Its active lanes for which each condition is true.
    pub votes: HashMap<Value, String>,
    /// Values in the first lane, which need not be active.
    pub scalars: HashMap<Value, String>,
    pub vectors: HashMap<Value, String>,
    /// The addresses that it has prefetched ahead of.
    pub prefetched: BTreeSet<Value>,
    /// The results of the latest node with several.
    pub parts: Vec<String>,
}

impl Strip {
    pub fn is_full(&self) -> bool {
        self.bits == FULL
    }
}

pub(super) struct Writer<'a> {
    pub plan: &'a Plan<'a>,
    pub frame: &'a mut Frame,
    pub region: usize,
    /// The wave's active lanes, as an `i64`.
    pub lanes: &'a str,
    /// Runs before the strips.
    pub setup: Code,
    pub code: Code,
    pub uniforms: HashMap<Value, String>,
    pub strip: Strip,
    pub is_unrolled: bool,
    /// Conditions, and the lanes for which each is true, as far as the strips have got.
    pub votes: Vec<Value>,
    pub sums: Vec<String>,
}

/// Also returns the way out, if the region is its block's last. Later regions must be written
/// first, since that shows which values they need.
pub(super) fn write(
    plan: &Plan,
    frame: &mut Frame,
    outlined: &mut Outlined,
    region: usize,
    lanes: &str,
) -> (Code, Exit) {
    let [setup, code] = ["%$s", "%$r"].map(|prefix| Code::new(&format!("{prefix}{region}")));
    let (uniforms, strip, votes, sums) = Default::default();
    let is_unrolled = plan.regions[region].is_unrolled;
    Writer { plan, frame, region, lanes, setup, code, uniforms, strip, is_unrolled, votes, sums }
        .write(outlined)
}

impl Writer<'_> {
    fn write(mut self, outlined: &mut Outlined) -> (Code, Exit) {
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
                (!this.is_unrolled).then(|| this.locate(Some(value)));
                let sources = matches!(function[value].kind, Kind::Permute(_))
                    .then(|| this.offers(value, strips));
                this.for_each(strips, |this, at| {
                    this.each(value, sources.as_deref(), at);
                    wanted.contains(&value).then(|| this.export(value));
                });
            }
            this.for_each(strips, |this, _| this.finish_strip(edges));
        };
        self.sums = vec!["0".to_owned(); conditions.len()];
        self.votes = conditions;
        let most = if self.is_in_loop() { MOST_VERSIONED_IN_LOOP } else { MOST_VERSIONED };
        match region.code.len() {
            0 if self.votes.is_empty() && !has_moves => {}
            _ if self.is_unrolled => self.unrolled(work, outlined),
            size if size <= most && !region.is_rare => self.versioned(work),
            _ => {
                // The loop's phis need the name of the block before it.
                let start = self.code.name();
                effect!(self.code, "br label {start}");
                self.code.start(&start);
                self.looped(work, false);
            }
        }

        let mut votes = std::mem::take(&mut self.sums).into_iter();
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

    pub fn is_in_loop(&self) -> bool {
        let block = self.plan.regions[self.region].block;
        self.plan.function.loops.iter().any(|cycle| cycle.blocks.contains(&block))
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

    fn unrolled(&mut self, work: impl Fn(&mut Self, &mut [Strip]), outlined: &mut Outlined) {
        let outside = std::mem::replace(&mut self.code, Code::new("%aql.outlined"));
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
        let region = std::mem::replace(&mut self.code, outside);
        let types = self
            .uniforms
            .iter()
            .map(|(&value, name)| (name.clone(), self.plan.function[value].ty.to_string()));
        self.sums = outlined.call(&mut self.code, region, self.lanes, &types.collect(), &self.sums);
    }

    /// Writes the loop twice: without masks for a whole wave, and with them.
    fn versioned(&mut self, work: impl Fn(&mut Self, &mut [Strip])) {
        let [whole, part, after] = [(); 3].map(|()| self.code.name());
        let is_whole = value!(self.code, "icmp eq i64 {}, %aql.whole_wave", self.lanes);
        effect!(self.code, "br i1 {is_whole}, label {whole}, label {part}");
        let [(whole_sums, whole), (part_sums, part)] =
            [(whole, true), (part, false)].map(|(label, is_whole)| {
                self.code.start(&label);
                self.looped(&work, is_whole);
                effect!(self.code, "br label {after}");
                (self.sums.clone(), self.code.label.clone())
            });
        self.code.start(&after);
        let merge =
            |(a, b): (&String, String)| value!(self.code, "phi i64 [{a}, {whole}], [{b}, {part}]");
        self.sums = whole_sums.iter().zip(part_sums).map(merge).collect();
    }

    /// Loops over the strips that have active lanes.
    fn looped(&mut self, work: impl Fn(&mut Self, &mut [Strip]), is_whole: bool) {
        let before = self.code.label.clone();
        let [head, body, latch, after, rest, first] = [(); 6].map(|()| self.code.name());
        let sums = Vec::from_iter(self.votes.iter().map(|_| self.code.name()));
        self.sums.clone_from(&sums);
        let code = &mut self.code;
        effect!(code, "br label {head}");
        code.start(&head);
        effect!(code, "{first} = phi i64 [0, {before}], [{first}.next, {latch}]");
        sums.iter()
            .for_each(|sum| effect!(code, "{sum} = phi i64 [0, {before}], [{sum}.next, {latch}]"));
        let mut strip = Strip {
            first: first.clone(),
            bits: FULL.to_owned(),
            is_aligned: is_whole,
            ..Strip::default()
        };
        let mut is_active = "true".to_owned();
        if !is_whole {
            effect!(code, "{rest} = phi i64 [{}, {before}], [{rest}.next, {latch}]", self.lanes);
            let own = value!(code, "and i64 {rest}, %aql.strip_lanes");
            strip.bits = value!(code, "trunc i64 {own} to i8");
            is_active = value!(code, "icmp ne i64 {own}, 0");
        }
        effect!(code, "br i1 {is_active}, label {body}, label {latch}");
        code.start(&body);
        work(self, &mut [strip]);

        let (end, code) = (self.code.label.clone(), &mut self.code);
        effect!(code, "br label {latch}");
        code.start(&latch);
        for (lanes, sum) in self.sums.iter_mut().zip(&sums) {
            effect!(code, "{sum}.next = phi i64 [{sum}, {head}], [{lanes}, {end}]");
            *lanes = format!("{sum}.next");
        }
        let has_more = if is_whole {
            effect!(code, "{first}.next = add nuw nsw i64 {first}, {STRIP}");
            value!(code, "icmp ne i64 {first}.next, {WAVE}")
        } else {
            effect!(code, "{first}.next = add nuw nsw i64 {first}, %aql.step");
            effect!(code, "{rest}.next = lshr i64 {rest}, %aql.step");
            value!(code, "icmp ne i64 {rest}.next, 0")
        };
        effect!(code, "br i1 {has_more}, label {head}, label {after}");
        code.start(&after);
    }

    /// Runs a node that is uniform.
    fn once(&mut self, value: Value) {
        let node = &self.plan.function[value];
        let result = match &node.kind {
            Kind::Fence(text) => return text.iter().for_each(|text| self.setup.effect(text)),
            Kind::Shared(symbol) => {
                self.setup.call("ptr", "", "@llvm.threadlocal.address.p0", &[("ptr", symbol)])
            }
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
}
