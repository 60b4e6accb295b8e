//! Writes the wave's way from block to block.
//!
//! Each [`Stop`] has a variable with the lanes that wait there. A block takes its lanes, adds them
//! to those of its edges' stops, and goes to the first stop that may have any.

use std::collections::BTreeSet;

use super::Plan;
use super::code::{Code, effect, value};
use super::edges::Exit;
use super::frame::{Frame, Sizes, wave};
use super::outline::Outlined;
use super::strips;
use crate::cpu::analysis::divergence::Stop;
use crate::cpu::analysis::pattern::{STRIP, WAVE};

/// Why the function returns, as in `runtime/wave_loop.c`.
#[derive(Clone, Copy)]
enum Status {
    Finished,
    AtBarrier,
    Spinning,
}

const FINISH: &str = "%aql.finish";

fn label(stop: Stop) -> String {
    format!("%aql.{}.{}", if stop.is_back_edge { "again" } else { "block" }, stop.block)
}

fn variable(stop: Stop) -> String {
    format!("{}.waiting", label(stop))
}

fn first(stops: impl IntoIterator<Item = Stop>) -> String {
    stops.into_iter().min().map_or(FINISH.to_owned(), label)
}

struct Control<'a> {
    plan: &'a Plan<'a>,
    code: Code,
    /// Where the function goes on after each return.
    resumptions: Vec<String>,
    /// The most variables that a return saves.
    most_saved: usize,
}

/// Returns the function's blocks, the declarations that they need, and their memory.
pub(super) fn write(plan: &Plan, outlined: &mut Outlined) -> (String, BTreeSet<String>, Sizes) {
    let mut frame = Frame::default();
    let lanes = |block: usize| format!("{}.lanes", label(Stop::start(block)));
    let regions = plan.regions.iter().enumerate().rev();
    let written = Vec::from_iter(
        regions.map(|(at, it)| strips::write(plan, &mut frame, outlined, at, &lanes(it.block))),
    );

    let mut control =
        Control { plan, code: Code::new("%aql.control"), resumptions: Vec::new(), most_saved: 0 };
    let mut is_first = true;
    for (region, (code, exit)) in plan.regions.iter().zip(written.into_iter().rev()) {
        if std::mem::replace(&mut is_first, region.is_last) {
            control.enter(Stop::start(region.block));
        }
        control.code.append(code);
        if region.is_last {
            control.leave(region.block, &exit);
        }
    }
    control.code.start(FINISH);
    effect!(control.code, "ret i32 {}", Status::Finished as u32);

    let mut start = Code::new("%aql.start");
    start.start("%aql.start");
    let sizes = frame.lay_out(plan, 8 * control.most_saved as u64, &mut start);
    control.begin(&mut start);
    start.append(control.code);
    (start.text, start.declarations, sizes)
}

impl Control<'_> {
    fn begin(&self, code: &mut Code) {
        effect!(code, "%aql.spare = alloca [16 x i8], align 16");
        effect!(code, "%aql.table = alloca [{} x i32], align 32", WAVE + STRIP);
        let function = self.plan.function;
        let latches =
            function.loops.iter().map(|it| Stop { block: *it.blocks.end(), is_back_edge: true });
        for stop in (0..function.blocks.len()).map(Stop::start).chain(latches) {
            effect!(code, "{} = alloca i64", variable(stop));
            effect!(code, "store i64 0, ptr {}", variable(stop));
        }
        let [resume, step, lanes] =
            [wave::RESUME, wave::STEP, wave::LANES].map(|it| code.displaced("%aql.wave", it));
        effect!(code, "%aql.step = load i64, ptr {step}");
        let beyond = value!(code, "shl i64 1, %aql.step");
        effect!(code, "%aql.strip_lanes = add i64 {beyond}, -1");
        let has_strips = value!(code, "icmp eq i64 %aql.step, {STRIP}");
        effect!(code, "%aql.whole_wave = sext i1 {has_strips} to i64");
        let (resume, fresh) = (value!(code, "load i64, ptr {resume}"), code.name());
        let cases = self
            .resumptions
            .iter()
            .enumerate()
            .map(|(at, it)| format!("i64 {}, label {it}", at + 1));
        effect!(code, "switch i64 {resume}, label {fresh} [{}]", Vec::from_iter(cases).join(" "));
        code.start(&fresh);
        let lanes = value!(code, "load i64, ptr {lanes}");
        effect!(code, "store i64 {lanes}, ptr {}", variable(Stop::start(0)));
        effect!(code, "br label {}", label(Stop::start(0)));
    }

    /// Takes the lanes that wait at `stop`, or goes on if there are none.
    fn enter(&mut self, stop: Stop) {
        let (state, name, code) =
            (&self.plan.uniformity.divergence[stop], label(stop), &mut self.code);
        code.start(&name);
        effect!(code, "{name}.lanes = load i64, ptr {}", variable(stop));
        effect!(code, "store i64 0, ptr {}", variable(stop));
        if state.may_be_empty {
            let has_lanes = value!(code, "icmp ne i64 {name}.lanes, 0");
            effect!(
                code,
                "br i1 {has_lanes}, label {name}.run, label {}",
                first(state.waiting.iter().copied())
            );
            code.start(&format!("{name}.run"));
        }
    }

    fn arrive(&mut self, stop: Stop, lanes: &str) {
        let mut lanes = lanes.to_owned();
        if self.plan.uniformity.divergence[stop].merges {
            let earlier = value!(self.code, "load i64, ptr {}", variable(stop));
            lanes = value!(self.code, "or i64 {earlier}, {lanes}");
        }
        effect!(self.code, "store i64 {lanes}, ptr {}", variable(stop));
    }

    fn leave(&mut self, at: usize, exit: &Exit) {
        let (block, divergence) =
            (&self.plan.function.blocks[at], &self.plan.uniformity.divergence);
        let stops = Vec::from_iter(block.edges.iter().map(|edge| Stop::of(at, edge)));
        let with_waiting = |taken: &[Stop]| {
            divergence[Stop::start(at)].waiting.iter().chain(taken).copied().collect()
        };
        let status = block.ends_at_barrier.then_some(Status::AtBarrier);
        match exit.conditions.as_ref().filter(|_| stops.len() > 1) {
            Some(conditions) => {
                for (edge, stop) in stops.iter().enumerate() {
                    let [taken, next] = [(); 2].map(|()| self.code.name());
                    let is_last = edge + 1 == stops.len();
                    if !is_last {
                        effect!(
                            self.code,
                            "br i1 {}, label {taken}, label {next}",
                            conditions[edge]
                        );
                        self.code.start(&taken);
                    }
                    self.arrive(*stop, &exit.lanes[edge]);
                    self.go_on(&with_waiting(&[*stop]), None);
                    (!is_last).then(|| self.code.start(&next));
                }
            }
            None => {
                stops.iter().zip(&exit.lanes).for_each(|(&stop, lanes)| self.arrive(stop, lanes));
                self.go_on(&with_waiting(&stops), status);
            }
        }
        if let Some(cycle) = self.plan.function.loops.iter().find(|cycle| *cycle.blocks.end() == at)
        {
            let (end, header) =
                (Stop { block: at, is_back_edge: true }, Stop::start(*cycle.blocks.start()));
            self.enter(end);
            self.arrive(header, &format!("{}.lanes", label(end)));
            if cycle.spins {
                self.code.location.clone_from(&self.plan.location);
                self.code.call("void", "", "@aql_polled", &[]);
            }
            let stops = divergence[end].waiting.iter().copied().chain([header]).collect();
            self.go_on(&stops, cycle.spins.then_some(Status::Spinning));
        }
    }

    /// Goes to the first of `stops`. With a status, it returns, and goes there at the next call.
    fn go_on(&mut self, stops: &BTreeSet<Stop>, status: Option<Status>) {
        if let Some(status) = status {
            let code = &mut self.code;
            let saved = |code: &mut Code, at: usize| {
                code.displaced("%aql.wave", wave::FRAME + 8 * at as u64)
            };
            for (at, &stop) in stops.iter().enumerate() {
                let (lanes, place) =
                    (value!(code, "load i64, ptr {}", variable(stop)), saved(code, at));
                effect!(code, "store i64 {lanes}, ptr {place}");
            }
            let (resume, resumption) = (code.displaced("%aql.wave", wave::RESUME), code.name());
            effect!(code, "store i64 {}, ptr {resume}", self.resumptions.len() + 1);
            effect!(code, "ret i32 {}", status as u32);
            code.start(&resumption);
            for (at, &stop) in stops.iter().enumerate() {
                let place = saved(code, at);
                let lanes = value!(code, "load i64, ptr {place}");
                effect!(code, "store i64 {lanes}, ptr {}", variable(stop));
            }
            self.resumptions.push(resumption);
            self.most_saved = self.most_saved.max(stops.len());
        }
        effect!(self.code, "br label {}", first(stops.iter().copied()));
    }
}
