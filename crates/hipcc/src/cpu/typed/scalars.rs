//! Takes LLVM's types and constants apart into scalars.

use super::{Function, Kind, Type, Value};
use crate::cpu::ir::lexer::{bracketed, list};
use crate::cpu::ir::types::{Types, integer_bits, split_type};

/// A value of more scalars than this is not taken apart.
const MOST_SCALARS: usize = 256;
const REALS: [(&str, u32); 6] =
    [("half", 16), ("bfloat", 16), ("float", 32), ("double", 64), ("x86_fp80", 80), ("fp128", 128)];

/// One scalar within a value.
#[derive(Clone)]
pub struct Member {
    pub ty: Type,
    /// In memory.
    pub offset: u64,
    /// The indices that `extractvalue` needs.
    pub path: Vec<usize>,
    /// The type of the vector that the path leads to, and the position in that.
    pub element: Option<(String, usize)>,
}

pub fn scalar(ty: &[String]) -> Option<Type> {
    let [name] = ty else { return None };
    let real = REALS.iter().find(|(real, _)| real == name).map(|&(it, bits)| Type::Real(it, bits));
    let integer = integer_bits(name).map(|bits| Type::Integer(bits as u32));
    real.or(integer).or((name == "ptr").then_some(Type::Pointer))
}

pub fn members(types: &Types, ty: &[String]) -> Option<Vec<Member>> {
    if let Some(ty) = scalar(ty) {
        return Some(vec![Member { ty, offset: 0, path: Vec::new(), element: None }]);
    }
    let ty = types.resolved(ty)?;
    if ty == ["void"] {
        return Some(Vec::new());
    }
    let is_vector = ty[0] == "<" && ty[1] != "{";
    let mut all = Vec::new();
    for index in 0..types.member_count(ty).filter(|&count| count <= MOST_SCALARS)? {
        let offset = types.member_offset(ty, index)?;
        for mut member in members(types, types.member(ty, index)?)? {
            member.offset += offset;
            if is_vector {
                member.element = Some((ty.join(" "), index));
            } else {
                member.path.insert(0, index);
            }
            all.push(member);
        }
        (all.len() <= MOST_SCALARS).then_some(())?;
    }
    Some(all)
}

/// The scalars of a constant. One that mentions a symbol may be an expression.
pub fn constant(
    function: &mut Function,
    types: &Types,
    ty: &[String],
    text: &[String],
) -> Option<Vec<Value>> {
    if let Some(ty) = scalar(ty) {
        return Some(vec![scalar_constant(function, ty, &text.join(" "))]);
    }
    let members = members(types, ty)?;
    match text.first()?.as_str() {
        word @ ("zeroinitializer" | "undef" | "poison") => {
            Some(members.iter().map(|it| scalar_constant(function, it.ty, word)).collect())
        }
        "splat" => {
            let (ty, text) = split_type(bracketed(&text[1..]));
            Some(constant(function, types, ty, text)?.repeat(members.len()))
        }
        "<" if text[1] == "{" => constant(function, types, ty, bracketed(text)),
        "<" | "{" | "[" => {
            let elements = list(bracketed(text)).into_iter().map(split_type);
            let scalars = elements.map(|(ty, text)| constant(function, types, ty, text));
            Some(scalars.collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

fn scalar_constant(function: &mut Function, ty: Type, text: &str) -> Value {
    let number = match text {
        "poison" => return function.leaf(ty, Kind::Fixed("undef".to_owned())),
        "true" => Some(1),
        "false" | "zeroinitializer" => Some(0),
        _ => text.parse().ok(),
    };
    match number.filter(|_| ty.is_integer() && ty.bits() <= 64) {
        Some(number) => function.integer(ty, number),
        None => function.leaf(ty, Kind::Fixed(text.to_owned())),
    }
}
