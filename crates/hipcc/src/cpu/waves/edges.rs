//! Writes the end of a block: which lanes take each edge, and the values that they bring along.

use super::code::{effect, value, vector};
use super::frame;
use super::strips::Writer;
use crate::cpu::analysis::divergence::Stop;
use crate::cpu::analysis::uniformity::Shape;
use crate::cpu::typed::{Edge, I1, Value};

/// The way out of a block.
pub(super) struct Exit {
    /// For each edge, the lanes that take it.
    pub lanes: Vec<String>,
    /// For each edge, whether it is taken, if the lanes go together.
    pub conditions: Option<Vec<String>>,
}

impl Writer<'_> {
    /// Counts the strip's votes, and gives phis their values.
    pub fn finish_strip(&mut self, edges: &[Edge]) {
        for at in 0..self.votes.len() {
            let bits = self.bits_where(self.votes[at]);
            let wide = value!(self.code, "zext i8 {bits} to i64");
            let placed = value!(self.code, "shl i64 {wide}, {}", self.strip.first);
            self.sums[at] = value!(self.code, "or i64 {}, {placed}", self.sums[at]);
        }
        // A back edge overwrites phis that the other edges may read.
        let block = self.plan.regions[self.region].block;
        let (back, forward): (Vec<_>, Vec<_>) = edges.iter().partition(|edge| edge.to <= block);
        forward.into_iter().chain(back).for_each(|edge| self.take(edge, edges.len() > 1));
    }

    /// The strip's active lanes for which `condition` is true.
    fn bits_where(&mut self, condition: Value) -> String {
        if let Some(known) = self.strip.votes.get(&condition) {
            return known.clone();
        }
        let (function, node) = (self.plan.function, &self.plan.function[condition]);
        let is_negation = node.opcode() == "xor" && function.constant(node.inputs[1]) == Some(-1);
        let bits = if is_negation && self.strip.votes.contains_key(&node.inputs[0]) {
            value!(self.code, "xor i8 {}, {}", self.strip.votes[&node.inputs[0]], self.strip.bits)
        } else if !self.is_unrolled && self.plan.uniformity.shape(condition) != Shape::Varying {
            let scalar = self.scalar(condition);
            value!(self.code, "select i1 {scalar}, i8 {}, i8 0", self.strip.bits)
        } else {
            let (ty, all) = (vector(I1), self.vector(condition));
            // Inactive lanes may hold poison.
            let all = value!(self.code, "freeze {ty} {all}");
            let bits = value!(self.code, "bitcast {ty} {all} to i8");
            value!(self.code, "and i8 {bits}, {}", self.strip.bits)
        };
        self.strip.votes.insert(condition, bits.clone());
        bits
    }

    /// Gives the phis at the end of `edge` their values, in the lanes that take it.
    fn take(&mut self, edge: &Edge, is_conditional: bool) {
        let (plan, is_back) = (self.plan, edge.to <= self.plan.regions[self.region].block);
        let moves =
            Vec::from_iter(edge.moves.iter().filter(|it| !plan.uniformity.is_uniform(it.0)));
        if moves.is_empty() {
            return;
        }
        // What follows a loop that all lanes leave together may read its phis.
        let is_together = is_conditional && plan.uniformity.is_uniform(edge.condition);
        // Otherwise the other lanes have no value there, or no use for it.
        let keeps_others = match is_back {
            true if self.is_unrolled => is_together,
            true => !self.strip.is_aligned,
            false => plan.uniformity.divergence[Stop::start(edge.to)].merges,
        };
        let (outside, mut skip) = (self.strip.clone(), None);
        if is_together || is_conditional && (keeps_others || !is_back) {
            let bits = self.bits_where(edge.condition);
            if !self.is_unrolled {
                let ([taken, after], is_taken) =
                    ([(); 2].map(|()| self.code.name()), value!(self.code, "icmp ne i8 {bits}, 0"));
                effect!(self.code, "br i1 {is_taken}, label {taken}, label {after}");
                self.code.start(&taken);
                skip = Some(after);
            }
            if self.is_unrolled || !is_together {
                (self.strip.bits, self.strip.mask) = (bits, None);
            }
        }
        let is_vector = |phi: Value| plan.uniformity.shape(phi) == Shape::Varying;
        let get = |&&(phi, value): &&(Value, Value)| {
            if is_vector(phi) { self.vector(value) } else { self.scalar(value) }
        };
        let values = Vec::from_iter(moves.iter().map(get));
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
    pub fn exit(&mut self, edges: &[Edge], votes: Option<Vec<String>>) -> Exit {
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
}
