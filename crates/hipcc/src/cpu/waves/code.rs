//! Writes LLVM's instructions as text.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};
use std::rc::Rc;

use crate::cpu::analysis::pattern::STRIP;
use crate::cpu::typed::Type;

/// Writes an instruction, and gives the name of its result.
macro_rules! value {
    ($code:expr, $($format:tt)*) => {{
        let operation = format!($($format)*);
        $code.value(&operation)
    }};
}
/// Writes an instruction that has no result, or names its own.
macro_rules! effect {
    ($code:expr, $($format:tt)*) => {{
        let instruction = format!($($format)*);
        $code.effect(&instruction)
    }};
}
pub(super) use {effect, value};

/// Marks a branch whose second way is rare.
pub const USUALLY: &str = r#"!prof !{!"branch_weights", i32 2000, i32 1}"#;

pub fn vector(ty: Type) -> String {
    format!("<{STRIP} x {ty}>")
}

/// A constant vector, without its type.
pub fn numbers(ty: impl Display, numbers: impl IntoIterator<Item = impl Display>) -> String {
    let elements: Vec<_> = numbers.into_iter().map(|number| format!("{ty} {number}")).collect();
    format!("<{}>", elements.join(", "))
}

/// How an overloaded intrinsic's name ends.
pub fn suffix(ty: Type) -> String {
    match ty {
        Type::Real("bfloat", _) => "bf16".to_owned(),
        Type::Real(_, bits) => format!("f{bits}"),
        Type::Pointer => "p0".to_owned(),
        _ => ty.to_string(),
    }
}

#[derive(Default)]
pub struct Code {
    pub text: String,
    /// The block that is being written.
    pub label: String,
    /// The `!dbg` attachment of what is written.
    pub location: Option<Rc<str>>,
    pub declarations: BTreeSet<String>,
    /// No other code's names start with it.
    prefix: String,
    count: usize,
}

impl Code {
    pub fn new(prefix: &str) -> Self {
        Self { prefix: prefix.to_owned(), ..Self::default() }
    }

    pub fn name(&mut self) -> String {
        self.count += 1;
        format!("{}.{}", self.prefix, self.count)
    }

    pub fn value(&mut self, operation: &str) -> String {
        let name = self.name();
        self.effect(&format!("{name} = {operation}"));
        name
    }

    pub fn effect(&mut self, instruction: &str) {
        self.text += instruction;
        self.location.iter().for_each(|location| _ = write!(self.text, ", !dbg {location}"));
        self.text.push('\n');
    }

    pub fn start(&mut self, label: &str) {
        _ = writeln!(self.text, "{}:", &label[1..]);
        label.clone_into(&mut self.label);
    }

    pub fn append(&mut self, mut other: Self) {
        self.text += &other.text;
        self.declarations.append(&mut other.declarations);
        if !other.label.is_empty() {
            self.label = other.label;
        }
    }

    /// Calls an intrinsic or the support code. Each argument is a type and a value.
    pub fn call(
        &mut self,
        result: &str,
        flags: &str,
        callee: &str,
        arguments: &[(&str, &str)],
    ) -> String {
        let types: Vec<_> = arguments.iter().map(|(ty, _)| *ty).collect();
        self.declarations.insert(format!("declare {result} {callee}({})", types.join(", ")));
        let arguments: Vec<_> =
            arguments.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        let call = format!("call {flags} {result} {callee}({})", arguments.join(", "));
        if result == "void" {
            self.effect(&call);
            return String::new();
        }
        self.value(&call)
    }

    pub fn splat(&mut self, ty: Type, scalar: &str) -> String {
        if !scalar.starts_with('%') {
            return numbers(ty, [scalar; STRIP]);
        }
        let vector = vector(ty);
        let first = value!(self, "insertelement {vector} poison, {ty} {scalar}, i32 0");
        value!(
            self,
            "shufflevector {vector} {first}, {vector} poison, <{STRIP} x i32> zeroinitializer"
        )
    }

    pub fn shuffle(&mut self, ty: &str, a: &str, b: &str, picks: &[usize]) -> String {
        value!(
            self,
            "shufflevector {ty} {a}, {ty} {b}, <{} x i32> {}",
            picks.len(),
            numbers("i32", picks)
        )
    }

    pub fn displaced(&mut self, pointer: &str, bytes: impl Display) -> String {
        value!(self, "getelementptr i8, ptr {pointer}, i64 {bytes}")
    }
}
