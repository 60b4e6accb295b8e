//! Writes nodes that work lane by lane, for a scalar or for a vector.

use super::code::{Code, effect, suffix, value, vector};
use super::serial;
use super::strips::Writer;
use crate::cpu::analysis::pattern::STRIP;
use crate::cpu::analysis::uniformity::Shape;
use crate::cpu::typed::{Function, I1, Kind, Node, Type, Value};

/// Writes `value` for one lane. A node with several results leaves them in `parts`.
pub(super) fn scalar(
    code: &mut Code,
    function: &Function,
    value: Value,
    inputs: &[String],
    parts: &mut Vec<String>,
) -> String {
    let node = &function[value];
    let types = Vec::from_iter(node.inputs.iter().map(|&input| function[input].ty.to_string()));
    let volatile = |is_volatile: &bool| if *is_volatile { "volatile" } else { "" };
    match &node.kind {
        Kind::Load { is_volatile } => {
            return value!(
                code,
                "load {} {}, ptr {}, align 1",
                volatile(is_volatile),
                node.ty,
                inputs[0]
            );
        }
        Kind::Store { is_volatile } => {
            effect!(
                code,
                "store {} {} {}, ptr {}, align 1",
                volatile(is_volatile),
                types[1],
                inputs[1],
                inputs[0]
            );
        }
        Kind::Serial(serial) => *parts = serial::instance(code, serial, inputs),
        Kind::Part(at) => return parts[*at].clone(),
        _ => return pure(code, node, &node.ty.to_string(), &types, inputs),
    }
    String::new()
}

/// No flag says that integers do not wrap: they may in inactive lanes.
fn pure(code: &mut Code, node: &Node, ty: &str, types: &[String], inputs: &[String]) -> String {
    let typed = |at: usize| format!("{} {}", types[at], inputs[at]);
    match &node.kind {
        Kind::Arithmetic { opcode, flags } => {
            value!(code, "{opcode} {} {ty} {}", flags.fast_math, inputs.join(", "))
        }
        Kind::Compare { opcode, predicate } => {
            value!(code, "{opcode} {predicate} {}, {}", typed(0), inputs[1])
        }
        Kind::Cast(opcode) => value!(code, "{opcode} {} to {ty}", typed(0)),
        Kind::Select => value!(code, "select {}, {}, {}", typed(0), typed(1), typed(2)),
        Kind::Offset { scale, .. } => {
            value!(code, "getelementptr [{scale} x i8], {}, {}", typed(0), typed(1))
        }
        Kind::Intrinsic { stem, flags } => {
            let length = if ty.starts_with('<') { format!("v{STRIP}") } else { String::new() };
            let arguments =
                Vec::from_iter(types.iter().zip(inputs).map(|(ty, it)| (ty.as_str(), it.as_str())));
            code.call(
                ty,
                &flags.fast_math,
                &format!("@llvm.{stem}.{length}{}", suffix(node.ty)),
                &arguments,
            )
        }
        kind => unreachable!("{kind:?} is not pure"),
    }
}

impl Writer<'_> {
    pub fn compute_vector(&mut self, value: Value) -> String {
        let function = self.plan.function;
        let node = &function[value];
        let (mut types, mut inputs) = (Vec::new(), Vec::new());
        for (at, &input) in node.inputs.iter().enumerate() {
            let ty = function[input].ty;
            let stays_scalar = match node.kind {
                Kind::Intrinsic { .. } => ty != node.ty,
                Kind::Select => at == 0 && self.plan.uniformity.shape(input) == Shape::Uniform,
                _ => false,
            };
            types.push(if stays_scalar { ty.to_string() } else { vector(ty) });
            inputs.push(if stays_scalar { self.uniform(input) } else { self.vector(input) });
        }
        let divides = ["udiv", "sdiv", "urem", "srem"].contains(&node.opcode());
        if divides && function.constant(node.inputs[1]).is_none_or(|it| it == -1) {
            if node.ty.bits() <= 32 && node.ty != I1 {
                return divide(&mut self.code, node, &inputs);
            }
            let ones = self.code.splat(node.ty, "1");
            inputs[1] = self.blend(node.ty, &inputs[1], &ones);
        }
        pure(&mut self.code, node, &vector(node.ty), &types, &inputs)
    }

    /// What a 64-bit value with a [pattern](super::recompute::Recompute::pattern) is in the strip's
    /// first lane. The pattern holds if all of `checks` are true.
    pub fn first_of(&mut self, value: Value, checks: &mut Vec<String>) -> String {
        if self.plan.uniformity.shape(value) != Shape::Varying {
            return self.scalar(value);
        }
        let (function, node) = (self.plan.function, &self.plan.function[value]);
        let inputs = Vec::from_iter(node.inputs.iter().map(|&input| self.first_of(input, checks)));
        if let (Kind::Cast(opcode), Some(pattern)) =
            (&node.kind, self.plan.recompute.pattern(value))
        {
            let (sign, lowest, highest): (_, i64, i64) = match *opcode {
                "sext" => ("s", i32::MIN.into(), i32::MAX.into()),
                _ => ("u", 0, u32::MAX.into()),
            };
            for (test, end, offset) in
                [("ge", lowest, pattern.lowest()), ("le", highest, pattern.highest())]
            {
                let bound = (end - offset) as i32;
                checks
                    .extend((offset != 0).then(|| {
                        value!(self.code, "icmp {sign}{test} i32 {}, {bound}", inputs[0])
                    }));
            }
        }
        scalar(&mut self.code, function, value, &inputs, &mut Vec::new())
    }
}

/// The processor divides no vectors of integers. A quotient of doubles is exact enough to be cut
/// to the right integer, and cannot trap.
fn divide(code: &mut Code, node: &Node, inputs: &[String]) -> String {
    let (ty, real, sign) = (vector(node.ty), vector(Type::Real("double", 64)), &node.opcode()[..1]);
    let [dividend, divisor] =
        [0, 1].map(|at| value!(code, "{sign}itofp {ty} {} to {real}", inputs[at]));
    let exact = value!(code, "fdiv {real} {dividend}, {divisor}");
    let quotient = value!(code, "fpto{sign}i {real} {exact} to {ty}");
    if node.opcode().ends_with("div") {
        return quotient;
    }
    let whole = value!(code, "mul {ty} {quotient}, {}", inputs[1]);
    value!(code, "sub {ty} {}, {whole}", inputs[0])
}
