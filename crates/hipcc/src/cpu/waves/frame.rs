//! The memory in which values pass from one region to another.
//!
//! What must outlast a barrier or a spin is in the wave's own *frame*. The rest is in *scratch*,
//! which all waves share, or if it is uniform, in registers.

use std::collections::BTreeMap;

use super::Plan;
use super::code::{Code, effect, value, vector};
use crate::cpu::analysis::pattern::{STRIP, WAVE};
use crate::cpu::analysis::uniformity::Shape;
use crate::cpu::typed::{I1, I32, Type, Value};

/// The layout of `Wave` in `runtime/wave_loop.c`.
pub mod wave {
    pub const RESUME: u64 = 0;
    pub const STEP: u64 = 8;
    pub const LANES: u64 = 16;
    pub const VARIABLES: u64 = 24;
    pub const ITEMS: u64 = 32;
    pub const FRAME: u64 = ITEMS + 3 * 4 * super::ARRAY_LENGTH;
}

/// A strip may start at the last lane.
pub const ARRAY_LENGTH: u64 = (WAVE + STRIP) as u64;
const ARRAY_ALIGN: u64 = 32;

/// A place for one value: a scalar if it is uniform, and else an array with an element for each
/// lane. That of a value with a pattern is right only at each strip's first lane.
struct Slot {
    /// When it is first and last used. Region `r` runs at `2r`, and the wave may stop at `2r + 1`.
    start: usize,
    end: usize,
}

#[derive(Default)]
pub struct Frame {
    slots: BTreeMap<Value, Slot>,
    /// What one instruction needs, at most, to take its vectors apart.
    pub spill_bytes: u64,
}

pub struct Sizes {
    pub frame: u64,
    pub scratch: u64,
}

#[derive(Default)]
struct Area {
    bytes: u64,
    /// The size and offset of each slot, and when its latest tenant ends.
    slots: Vec<(u64, u64, usize)>,
}

impl Area {
    /// Slots must come in the order in which they start.
    fn place(&mut self, bytes: u64, slot: &Slot) -> u64 {
        if let Some(free) = self.slots.iter_mut().find(|it| it.0 == bytes && it.2 < slot.start) {
            free.2 = slot.end;
            return free.1;
        }
        self.slots.push((bytes, self.bytes, slot.end));
        self.bytes += bytes;
        self.bytes - bytes
    }
}

impl Frame {
    /// The address of the slot of `value`, which `region` uses.
    pub fn slot(&mut self, value: Value, region: usize) -> String {
        let time = 2 * region;
        let slot = self.slots.entry(value).or_insert(Slot { start: time, end: time });
        slot.start = slot.start.min(time);
        slot.end = slot.end.max(time);
        format!("%aql.slot.{}", value.index())
    }

    pub fn has(&self, value: Value) -> bool {
        self.slots.contains_key(&value)
    }

    /// Defines the slots' addresses. The wave's frame has `reserved` bytes for others at its start.
    pub fn lay_out(self, plan: &Plan, reserved: u64, code: &mut Code) -> Sizes {
        let start_of =
            |block: usize| 2 * plan.regions.partition_point(|region| region.block < block);
        let end_of = |block: usize| start_of(block + 1) - 1;
        let (blocks, loops) = (&plan.function.blocks, &plan.function.loops);
        let barriers = (0..blocks.len()).filter(|&at| blocks[at].ends_at_barrier);
        let spins = loops.iter().filter(|cycle| cycle.spins).map(|cycle| *cycle.blocks.end());
        let stops: Vec<_> = barriers.chain(spins).map(end_of).collect();
        let loops = Vec::from_iter(
            loops.iter().map(|it| (start_of(*it.blocks.start()), end_of(*it.blocks.end()))),
        );

        let mut slots = Vec::from_iter(self.slots);
        for (_, slot) in &mut slots {
            // What enters or leaves a loop must last through all of it.
            for &(start, end) in loops.iter().rev() {
                if slot.start <= end && start <= slot.end && (slot.start < start || slot.end > end)
                {
                    *slot = Slot { start: slot.start.min(start), end: slot.end.max(end) };
                }
            }
        }
        slots.sort_by_key(|(_, slot)| slot.start);
        let mut frame = Area { bytes: reserved.next_multiple_of(ARRAY_ALIGN), slots: Vec::new() };
        let mut scratch = Area::default();
        for (value, slot) in slots {
            let (name, ty) = (format!("%aql.slot.{}", value.index()), plan.function[value].ty);
            let is_uniform = plan.uniformity.shape(value) == Shape::Uniform;
            let length = if is_uniform { 1 } else { ARRAY_LENGTH };
            let bytes = (length * stored(ty).bytes()).next_multiple_of(ARRAY_ALIGN);
            if stops.iter().any(|stop| (slot.start..=slot.end).contains(stop)) {
                let offset = wave::FRAME + frame.place(bytes, &slot);
                effect!(code, "{name} = getelementptr i8, ptr %aql.wave, i64 {offset}");
            } else if is_uniform {
                effect!(code, "{name} = alloca {ty}");
            } else {
                effect!(
                    code,
                    "{name} = getelementptr i8, ptr %aql.scratch, i64 {}",
                    scratch.place(bytes, &slot)
                );
            }
        }
        effect!(code, "%aql.spill = alloca [{} x i8], align 64", self.spill_bytes.max(1));
        Sizes { frame: frame.bytes, scratch: scratch.bytes }
    }
}

/// The type of an array's elements. A truth value has all its bits alike, as a vector's mask does.
pub fn stored(ty: Type) -> Type {
    match ty {
        I1 => I32,
        _ if ty.is_native() => ty,
        _ => Type::Integer(ty.bits().next_power_of_two().max(8)),
    }
}

fn shaped(ty: Type, is_vector: bool) -> String {
    if is_vector { vector(ty) } else { ty.to_string() }
}

/// Reads an element of an array, or a vector of them.
pub fn read(code: &mut Code, ty: Type, is_vector: bool, address: &str) -> String {
    let [own, kept, bits] =
        [ty, stored(ty), Type::Integer(ty.bits())].map(|it| shaped(it, is_vector));
    let loaded = value!(code, "load {kept}, ptr {address}, align 1");
    match ty {
        I1 => value!(code, "icmp slt {kept} {loaded}, zeroinitializer"),
        _ if own == kept => loaded,
        _ if bits == kept => value!(code, "bitcast {bits} {loaded} to {own}"),
        _ => {
            let cut = value!(code, "trunc {kept} {loaded} to {bits}");
            value!(code, "bitcast {bits} {cut} to {own}")
        }
    }
}

pub fn write(code: &mut Code, ty: Type, is_vector: bool, address: &str, value: &str) {
    let [own, kept, bits] =
        [ty, stored(ty), Type::Integer(ty.bits())].map(|it| shaped(it, is_vector));
    let value = match ty {
        _ if own == kept => value.to_owned(),
        _ if bits == kept => value!(code, "bitcast {own} {value} to {bits}"),
        _ => {
            let whole = value!(code, "bitcast {own} {value} to {bits}");
            value!(code, "sext {bits} {whole} to {kept}")
        }
    };
    effect!(code, "store {kept} {value}, ptr {address}, align 1");
}
