//! Finds types among tokens, and lays them out in memory.

use std::collections::BTreeMap;

use super::lexer::{Tokens, bracketed, group_length, list, outermost};

/// A module's named types.
#[derive(Clone, Default)]
pub struct Types(pub BTreeMap<String, Tokens>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

/// The width of an integer type.
pub fn integer_bits(token: &str) -> Option<u64> {
    token.strip_prefix('i')?.parse().ok()
}

fn scalar_bits(token: &str) -> Option<u64> {
    match token {
        "half" | "bfloat" => Some(16),
        "float" => Some(32),
        "double" | "ptr" => Some(64),
        "fp128" | "x86_fp80" => Some(128),
        _ => integer_bits(token),
    }
}

/// The first type in `tokens`, past any flags and attributes, and what follows it.
pub fn split_type(tokens: &[String]) -> (&[String], &[String]) {
    let starts_type = |token: &str| {
        token == "void" || token.starts_with(['%', '<', '[', '{']) || scalar_bits(token).is_some()
    };
    let start = outermost(tokens).find(|(_, token)| starts_type(token));
    let tokens = &tokens[start.map_or(tokens.len(), |(at, _)| at)..];
    tokens.split_at(group_length(tokens))
}

/// The number after an outermost `align`.
pub fn alignment(tokens: &[String]) -> Option<u64> {
    let (at, _) = outermost(tokens).find(|&(_, token)| token == "align")?;
    tokens.get(at + 1)?.parse().ok()
}

impl Types {
    /// The type of an aggregate's member.
    pub fn member<'a>(&'a self, ty: &'a [String], index: usize) -> Option<&'a [String]> {
        match ty.first()?.as_str() {
            "{" => list(bracketed(ty)).get(index).copied(),
            "<" if ty[1] == "{" => self.member(bracketed(ty), index),
            "[" | "<" => bracketed(ty).get(2..),
            name => self.member(self.0.get(name)?, index),
        }
    }

    /// What a named type stands for, or any other type itself.
    pub fn resolved<'a>(&'a self, ty: &'a [String]) -> Option<&'a [String]> {
        if ty.first()?.starts_with('%') { self.resolved(self.0.get(&ty[0])?) } else { Some(ty) }
    }

    /// How many members a [resolved](Self::resolved) aggregate or vector has.
    pub fn member_count(&self, ty: &[String]) -> Option<usize> {
        match ty.first()?.as_str() {
            "{" => Some(list(bracketed(ty)).len()),
            "<" if ty[1] == "{" => self.member_count(bracketed(ty)),
            _ => ty.get(1)?.parse().ok(),
        }
    }

    /// Where a member of a [resolved](Self::resolved) aggregate or vector starts.
    pub fn member_offset(&self, ty: &[String], index: usize) -> Option<u64> {
        let (members, most_align) = match ty.first()?.as_str() {
            "{" => (bracketed(ty), u64::MAX),
            "<" if ty[1] == "{" => (bracketed(bracketed(ty)), 1),
            _ => return Some(self.layout(self.member(ty, 0)?)?.size * index as u64),
        };
        let (mut start, mut end) = (0, 0_u64);
        for member in list(members).get(..=index)? {
            let member = self.layout(member)?;
            start = end.next_multiple_of(member.align.min(most_align));
            end = start + member.size;
        }
        Some(start)
    }

    /// The layout on a GPU, which clang makes the same as on the host.
    pub fn layout(&self, ty: &[String]) -> Option<Layout> {
        let inner = bracketed(ty);
        let natural = |bits: u64| bits.div_ceil(8).next_power_of_two();
        Some(match ty.first()?.as_str() {
            "{" => self.record(inner, u64::MAX)?,
            "<" if ty[1] == "{" => self.record(bracketed(inner), 1)?,
            "<" => {
                let size = natural(inner[0].parse::<u64>().ok()? * scalar_bits(&inner[2])?);
                Layout { size, align: size }
            }
            "[" => {
                let element = self.layout(&inner[2..])?;
                Layout { size: element.size.checked_mul(inner[0].parse().ok()?)?, ..element }
            }
            name if name.starts_with('%') => self.layout(self.0.get(name)?)?,
            scalar => {
                let size = natural(scalar_bits(scalar)?);
                Layout { size, align: size.min(16) }
            }
        })
    }

    fn record(&self, members: &[String], most_align: u64) -> Option<Layout> {
        let (mut size, mut align) = (0_u64, 1);
        for member in list(members) {
            let member = self.layout(member)?;
            size = size.next_multiple_of(member.align.min(most_align)) + member.size;
            align = align.max(member.align.min(most_align));
        }
        Some(Layout { size: size.next_multiple_of(align), align })
    }
}

#[cfg(test)]
mod tests {
    use super::super::lexer::tokens;
    use super::*;

    #[test]
    fn lays_out_aggregates() {
        let types = Types([("%s".into(), tokens("{ i8, double, i16 }"))].into());
        let layout = |text| types.layout(&tokens(text)).map(|it| (it.size, it.align));
        assert_eq!(layout("[2 x %s]"), Some((48, 8)));
        assert_eq!(layout("<{ i8, %s }>"), Some((25, 1)));
        assert_eq!(layout("<3 x float>"), Some((16, 16)));
        assert_eq!(layout("i1"), Some((1, 1)));
        assert_eq!(layout("{}"), Some((0, 1)));
        assert_eq!(layout("%unknown"), None);
    }

    #[test]
    fn finds_a_type_after_attributes() {
        let tokens = tokens("noundef range(i32 0, 9) align 4 <2 x i8> @f");
        assert_eq!(split_type(&tokens).0.join(" "), "< 2 x i8 >");
    }
}
