//! One instruction, and the questions that the passes ask of it.

use std::fmt;

use super::lexer::{Tokens, bracketed, list, outermost, tokens};
use super::types::{Types, split_type};

/// An instruction from a format string.
macro_rules! ir {
    ($($format:tt)*) => { $crate::cpu::ir::Instruction::parse(&format!($($format)*)) };
}
pub(crate) use ir;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub result: Option<String>,
    /// From the opcode on.
    pub tokens: Tokens,
    /// Attachments such as `!dbg !7`.
    pub metadata: Vec<Tokens>,
}

/// The words that may follow the value within an operand.
pub const AFTER_VALUE: [&str; 8] =
    ["to", "syncscope", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];
#[rustfmt::skip]
const CASTS: [&str; 13] = [
    "trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "ptrtoint",
    "ptrtoaddr", "inttoptr", "bitcast",
];
const DIVISIONS: [&str; 4] = ["udiv", "sdiv", "urem", "srem"];
/// Their result has the type of their first operand.
#[rustfmt::skip]
const ARITHMETIC: [&str; 18] = [
    "add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "fneg", "fadd", "fsub", "fmul",
    "fdiv", "frem", "freeze", "insertvalue", "insertelement",
];
const SELECTIONS: [&str; 7] =
    ["icmp", "fcmp", "select", "getelementptr", "extractvalue", "extractelement", "shufflevector"];
#[rustfmt::skip]
const PURE_INTRINSICS: [&str; 30] = [
    "smin", "smax", "umin", "umax", "abs", "ctlz", "cttz", "ctpop", "fshl", "fshr", "fabs", "fma",
    "fmuladd", "minnum", "maxnum", "sqrt", "floor", "ceil", "trunc", "rint", "copysign", "sin",
    "cos", "exp", "exp2", "log", "log2", "pow", "expect", "threadlocal",
];

impl Instruction {
    pub fn parse(text: &str) -> Self {
        Self::new(tokens(text))
    }

    pub fn new(mut tokens: Tokens) -> Self {
        let has_result = tokens.get(1).is_some_and(|token| token == "=");
        let result = has_result.then(|| tokens.drain(..2).next()).flatten();
        if matches!(tokens[0].as_str(), "tail" | "musttail" | "notail") {
            tokens.remove(0);
        }
        let is_attachment = |&(at, token): &(usize, &str)| {
            token == "," && tokens.get(at + 1).is_some_and(|next| next.starts_with('!'))
        };
        let end = outermost(&tokens).find(is_attachment).map_or(tokens.len(), |(at, _)| at);
        let metadata = list(&tokens.split_off(end)).into_iter().map(<[_]>::to_vec).collect();
        // A call has the attributes of its callee, and those that it adds are the GPU's.
        // `noundef` would forbid computing a result that nobody may want.
        tokens.retain(|token| !is_attribute_group(token) && token != "noundef");
        Self { result, tokens, metadata }
    }

    pub fn opcode(&self) -> &str {
        &self.tokens[0]
    }

    /// The result's name, or nothing.
    pub fn name(&self) -> &str {
        self.result.as_deref().unwrap_or_default()
    }

    pub fn has(&self, keyword: &str) -> bool {
        outermost(&self.tokens).any(|(_, token)| token == keyword)
    }

    pub fn operands(&self) -> Vec<&[String]> {
        list(&self.tokens[1..])
    }

    /// The value of an operand that is a name or a number. Of a constant expression, its end.
    pub fn value(&self, operand: usize) -> &str {
        let Some(operand) = self.operands().get(operand).copied() else { return "" };
        let end = outermost(operand).find(|(_, token)| AFTER_VALUE.contains(token));
        &operand[end.map_or(operand.len(), |(at, _)| at) - 1]
    }

    /// The type of the first operand.
    pub fn operand_type(&self) -> &[String] {
        split_type(&self.tokens[1..]).0
    }

    /// The names of values, blocks and types that it mentions.
    pub fn locals(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().map(String::as_str).filter(|token| token.starts_with('%'))
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        for token in self.tokens.iter_mut().filter(|token| *token == from) {
            to.clone_into(token);
        }
    }

    fn arguments_at(&self) -> Option<usize> {
        let brackets = (self.opcode() == "call").then(|| outermost(&self.tokens))?;
        brackets.filter(|&(_, token)| token == "(").map(|(at, _)| at).last()
    }

    /// A function, a value, or the constraints of inline assembly.
    pub fn callee(&self) -> Option<&str> {
        Some(&self.tokens[self.arguments_at()? - 1])
    }

    pub fn calls(&self, function: &str) -> bool {
        self.callee() == Some(function)
    }

    pub fn calls_intrinsic(&self, prefix: &str) -> bool {
        let name = self.callee().and_then(|callee| callee.strip_prefix("@llvm."));
        name.is_some_and(|name| name.starts_with(prefix))
    }

    pub fn arguments(&self) -> Vec<&[String]> {
        self.arguments_at().map(|at| list(bracketed(&self.tokens[at..]))).unwrap_or_default()
    }

    /// The address that it reads or writes.
    pub fn address(&self) -> Option<&str> {
        match self.opcode() {
            "load" | "store" => Some(self.value(1)),
            "atomicrmw" | "cmpxchg" => Some(self.value(0)),
            _ => None,
        }
    }

    pub fn is_plain(&self, opcode: &str) -> bool {
        self.opcode() == opcode && !self.has("volatile") && !self.has("atomic")
    }

    pub fn is_phi(&self) -> bool {
        self.opcode() == "phi"
    }

    /// A phi's values, each with the block that it comes from.
    pub fn incoming(&self) -> Vec<(String, String)> {
        let pairs = list(split_type(&self.tokens[1..]).1).into_iter().map(bracketed).map(list);
        pairs.map(|pair| (pair[0].join(" "), pair[1].join(" "))).collect()
    }

    pub fn phi(name: &str, ty: &[String], incoming: &[(String, String)]) -> Self {
        let pairs = incoming.iter().map(|(value, block)| format!("[{value}, {block}]"));
        ir!("{name} = phi {} {}", ty.join(" "), pairs.collect::<Vec<_>>().join(", "))
    }

    pub fn successors(&self) -> impl Iterator<Item = &str> {
        self.tokens.windows(2).filter(|pair| pair[0] == "label").map(|pair| pair[1].as_str())
    }

    /// Says where a variable lives, for a debugger.
    pub fn is_debug_record(&self) -> bool {
        self.opcode().starts_with("#dbg_") || self.calls_intrinsic("dbg.")
    }

    /// Its result follows from its operands, and it has no effect but, if it divides, a trap.
    pub fn is_pure(&self) -> bool {
        let intrinsic = self.callee().and_then(|callee| callee.strip_prefix("@llvm."));
        let stem = intrinsic.and_then(|name| name.split('.').next());
        [&CASTS[..], &DIVISIONS, &ARITHMETIC, &SELECTIONS]
            .iter()
            .any(|opcodes| opcodes.contains(&self.opcode()))
            || stem.is_some_and(|stem| PURE_INTRINSICS.contains(&stem))
    }

    /// It may run where the program would not have run it.
    pub fn is_harmless(&self) -> bool {
        let may_trap = DIVISIONS.contains(&self.opcode())
            && !self.value(1).parse::<u64>().is_ok_and(|divisor| divisor > 0);
        self.is_pure() && !may_trap
    }

    pub fn result_type(&self, types: &Types) -> Option<Tokens> {
        let (operands, first) = (self.operands(), self.operand_type());
        let vector_of = |shape: &[String], element: &str| match shape {
            [open, count, ..] if open == "<" => tokens(&format!("<{count} x {element}>")),
            _ => tokens(element),
        };
        Some(match self.opcode() {
            "icmp" | "fcmp" => vector_of(first, "i1"),
            "alloca" | "getelementptr" => tokens("ptr"),
            "select" | "atomicrmw" => split_type(operands[1]).0.to_vec(),
            "cmpxchg" => tokens(&format!("{{ {}, i1 }}", split_type(operands[1]).0.join(" "))),
            "extractelement" => types.member(first, 0)?.to_vec(),
            "shufflevector" => vector_of(operands[2], &types.member(first, 0)?.join(" ")),
            "extractvalue" => {
                let member = |ty, index: &&[String]| types.member(ty, index[0].parse().ok()?);
                operands[1..].iter().try_fold(first, member)?.to_vec()
            }
            "load" | "phi" | "call" => first.to_vec(),
            opcode if ARITHMETIC.contains(&opcode) || DIVISIONS.contains(&opcode) => first.to_vec(),
            opcode if CASTS.contains(&opcode) => {
                let (to, _) = outermost(&self.tokens).find(|&(_, token)| token == "to")?;
                self.tokens[to + 1..].to_vec()
            }
            _ => return None,
        })
    }
}

pub(super) fn is_attribute_group(token: &str) -> bool {
    token.strip_prefix('#').is_some_and(|number| number.parse::<u32>().is_ok())
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(result) = &self.result {
            write!(f, "{result} = ")?;
        }
        f.write_str(&self.tokens.join(" "))?;
        self.metadata.iter().try_for_each(|attachment| write!(f, ", {}", attachment.join(" ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_the_type_of_each_result() {
        let types = Types([("%s".into(), tokens("{ i8, [2 x float] }"))].into());
        for (text, expected) in [
            ("icmp ult <4 x i32> %a, %b", "< 4 x i1 >"),
            ("add nuw nsw i64 %a, 1", "i64"),
            ("zext nneg i32 %a to i64", "i64"),
            ("select fast i1 %c, half %a, half %b", "half"),
            ("extractvalue %s %a, 1, 0", "float"),
            ("call noundef range(i32 0, 4) i8 @f(i64 1) #3, !dbg !1", "i8"),
            ("cmpxchg weak ptr %p, i16 %a, i16 %b monotonic monotonic, align 2", "{ i16 , i1 }"),
            ("shufflevector <2 x i8> %a, <2 x i8> %b, <3 x i32> zeroinitializer", "< 3 x i8 >"),
        ] {
            assert_eq!(ir!("%r = {text}").result_type(&types).unwrap().join(" "), expected);
        }
    }

    #[test]
    fn finds_callees_addresses_and_incoming_values() {
        assert!(ir!("%r = tail call i32 (ptr, ...) @f(ptr align(4) %p)").calls("@f"));
        let load = ir!("%r = load atomic i32, ptr %p syncscope(\"a\") acquire, align 4");
        assert_eq!(load.address(), Some("%p"));
        let phi = ir!("%r = phi [1 x i8] [ [i8 1], %a ], [ %v, %b ]");
        assert_eq!(phi.incoming(), [("[ i8 1 ]".into(), "%a".into()), ("%v".into(), "%b".into())]);
    }

    #[test]
    fn only_division_by_a_positive_constant_is_harmless() {
        let harmless = ["2", "0", "-1", "%d"].map(|by| ir!("%r = sdiv i32 %a, {by}").is_harmless());
        assert_eq!(harmless, [true, false, false, false]);
    }
}
