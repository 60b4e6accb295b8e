//! Runs what has no vector form for one active lane after another.

use std::collections::HashMap;

use super::code::{Code, effect, value};
use super::frame::{self, ARRAY_LENGTH, stored, wave};
use super::strips::Writer;
use crate::cpu::analysis::pattern::STRIP;
use crate::cpu::typed::{Serial, Type, Value};

/// Writes the code of `serial` for one lane, and returns its results.
pub(super) fn instance(code: &mut Code, serial: &Serial, inputs: &[String]) -> Vec<String> {
    let mut names: HashMap<_, _> =
        inputs.iter().enumerate().map(|(at, it)| (Serial::input(at), it.clone())).collect();
    for instruction in &serial.code {
        let tokens =
            instruction.tokens.iter().map(|token| names.get(token).unwrap_or(token).as_str());
        let operation = Vec::from_iter(tokens).join(" ");
        match &instruction.result {
            Some(result) => _ = names.insert(result.clone(), code.value(&operation)),
            None => code.effect(&operation),
        }
    }
    serial.outputs.iter().map(|(_, name)| names[name].clone()).collect()
}

impl Writer<'_> {
    /// Room for a vector of each of `types`, until the next call.
    pub fn spill(&mut self, types: &[Type]) -> Vec<String> {
        let mut end = 0;
        let room = |&ty: &Type| {
            let start = end;
            end += stored(ty).bytes() * STRIP as u64;
            self.code.displaced("%aql.spill", start)
        };
        let addresses = types.iter().map(room).collect();
        self.frame.spill_bytes = self.frame.spill_bytes.max(end);
        addresses
    }

    pub fn serial(&mut self, serial: &Serial, inputs: &[Value]) {
        let plan = self.plan;
        let types = inputs.iter().map(|&input| plan.function[input].ty);
        let arrays = self.spill(&Vec::from_iter(types.chain(serial.outputs.iter().map(|it| it.0))));
        let (input_arrays, output_arrays) = arrays.split_at(inputs.len());
        let mut scalars = Vec::new();
        for (&input, array) in inputs.iter().zip(input_arrays) {
            let is_same = plan.uniformity.shape(input).is_flat();
            scalars.push(is_same.then(|| self.scalar(input)));
            if !is_same {
                let vector = self.vector(input);
                frame::write(&mut self.code, plan.function[input].ty, true, array, &vector);
            }
        }

        let code = &mut self.code;
        let (before, [head, after, rest]) = (code.label.clone(), [(); 3].map(|()| code.name()));
        effect!(code, "br label {head}");
        code.start(&head);
        effect!(code, "{rest} = phi i8 [{}, {before}], [{rest}.next, {head}]", self.strip.bits);
        let at = code.call("i8", "", "@llvm.cttz.i8", &[("i8", &rest), ("i1", "true")]);
        let at = value!(code, "zext i8 {at} to i64");
        let element = |code: &mut Code, ty: Type, array: &str| {
            value!(code, "getelementptr {}, ptr {array}, i64 {at}", stored(ty))
        };
        let own = inputs.iter().zip(input_arrays).zip(scalars).map(|((&input, array), scalar)| {
            let (ty, address) =
                (plan.function[input].ty, element(code, plan.function[input].ty, array));
            scalar.unwrap_or_else(|| frame::read(code, ty, false, &address))
        });
        let own = Vec::from_iter(own);
        if serial.needs_place {
            let lane = value!(code, "add i64 {at}, {}", self.strip.first);
            let [x, y, z] = [0, 1, 2].map(|axis| {
                let ids = code.displaced("%aql.wave", wave::ITEMS + 4 * ARRAY_LENGTH * axis);
                let address = value!(code, "getelementptr i32, ptr {ids}, i64 {lane}");
                value!(code, "load i32, ptr {address}")
            });
            code.call(
                "void",
                "",
                "@aql_enter_item",
                &[("ptr", "%aql.place"), ("i32", &x), ("i32", &y), ("i32", &z)],
            );
        }
        for ((result, (ty, _)), array) in
            instance(code, serial, &own).iter().zip(&serial.outputs).zip(output_arrays)
        {
            let address = element(code, *ty, array);
            frame::write(code, *ty, false, &address, result);
        }
        let lower = value!(code, "add i8 {rest}, -1");
        effect!(code, "{rest}.next = and i8 {rest}, {lower}");
        let has_more = value!(code, "icmp ne i8 {rest}.next, 0");
        effect!(code, "br i1 {has_more}, label {head}, label {after}");
        code.start(&after);
        let outputs = serial.outputs.iter().zip(output_arrays);
        self.strip.parts =
            outputs.map(|((ty, _), array)| frame::read(code, *ty, true, array)).collect();
    }
}
