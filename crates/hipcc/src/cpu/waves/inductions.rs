//! Makes a loop's counter that differs among lanes the sum of its start and a uniform counter.
//! The wave then steps one number, and not one for each strip.

use std::collections::HashMap;

use crate::cpu::analysis::uniformity::{Shape, Uniformity};
use crate::cpu::typed::{Flags, Function, Kind, Value};

pub fn share_counters(function: &mut Function, uniformity: &Uniformity) {
    let mut names = HashMap::new();
    for cycle in function.loops.clone() {
        let (header, latch) = (*cycle.blocks.start(), *cycle.blocks.end());
        let entry =
            (0..header).find(|&from| function.blocks[from].edges.iter().any(|it| it.to == header));
        let Some(entry) = entry else { continue };
        for phi in function.blocks[header].phis.clone() {
            let [Some(start), Some(next)] = [entry, latch].map(|from| source(function, from, phi))
            else {
                continue;
            };
            let step = function[next].clone();
            let is_sum = step.opcode() == "add" || matches!(step.kind, Kind::Offset { .. });
            let is_counter =
                is_sum && step.inputs[0] == phi && uniformity.is_uniform(step.inputs[1]);
            if !is_counter || !matches!(uniformity.shape(phi), Shape::Patterned(_)) {
                continue;
            }
            // If no part is negative, none wraps unless the whole does.
            let no_signed_wrap = matches!(&step.kind, Kind::Arithmetic { flags, .. } if flags.no_signed_wrap)
                && [start, step.inputs[1]].iter().all(|&it| uniformity.is_natural(function, it));
            let add = Kind::Arithmetic {
                opcode: "add",
                flags: Flags { no_signed_wrap, ..Flags::default() },
            };
            let ty = function[step.inputs[1]].ty;
            let (zero, counter) = (function.integer(ty, 0), function.add(ty, Kind::Phi, &[]));
            let stepped = function.add(ty, add.clone(), &[counter, step.inputs[1]]);
            let whole = function.add(
                step.ty,
                if step.opcode() == "add" { add } else { step.kind },
                &[start, counter],
            );
            function.blocks[header].phis.push(counter);
            function.blocks[header].code.insert(0, whole);
            function.blocks[latch].code.push(stepped);
            for (from, value) in [(entry, zero), (latch, stepped)] {
                let edges = function.blocks[from].edges.iter_mut().filter(|edge| edge.to == header);
                edges.for_each(|edge| edge.moves.push((counter, value)));
            }
            names.insert(phi, whole);
        }
    }
    function.substitute(&names);
}

fn source(function: &Function, from: usize, phi: Value) -> Option<Value> {
    let mut moves = function.blocks[from].edges.iter().flat_map(|edge| &edge.moves);
    moves.find(|it| it.0 == phi).map(|it| it.1)
}
