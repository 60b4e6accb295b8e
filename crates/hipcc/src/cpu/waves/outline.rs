//! Makes a function of each unrolled region. The same few recur in all kernels, and are long.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use super::code::{Code, value};
use crate::cpu::ir::lexer::statements;

/// What the kernels of a module share.
#[derive(Default)]
pub struct Outlined {
    /// Each function's parameters and code, with its number.
    numbers: HashMap<String, usize>,
    pub text: String,
}

impl Outlined {
    /// Writes a call in place of `region`, which has no branches. Returns the names that its
    /// `votes` have then. `types` has the scalars that it may use, and all else is a pointer.
    pub(super) fn call(
        &mut self,
        code: &mut Code,
        region: Code,
        lanes: &str,
        types: &HashMap<String, String>,
        votes: &[String],
    ) -> Vec<String> {
        let (result, mut whole) = (format!("[{} x i64]", votes.len()), "poison".to_owned());
        let mut text = region.text;
        for (at, vote) in votes.iter().enumerate() {
            _ = writeln!(text, "%aql.votes.{at} = insertvalue {result} {whole}, i64 {vote}, {at}");
            whole = format!("%aql.votes.{at}");
        }
        _ = writeln!(text, "ret {result} {whole}");

        let mut code_lines = statements(&text).expect("generated IR is well formed");
        let defined = BTreeSet::from_iter(code_lines.iter().map(|line| line[0].clone()));
        let (mut names, mut outer) =
            (HashMap::from([(lanes.to_owned(), "%lanes".to_owned())]), Vec::new());
        for token in code_lines.iter_mut().flatten().filter(|token| token.starts_with('%')) {
            let own = format!("%v{}", names.len());
            let name = names.entry(token.clone()).or_insert_with(|| {
                let ty = types.get(token).map_or("ptr", String::as_str);
                outer.extend((!defined.contains(token)).then(|| (ty, own.clone(), token.clone())));
                own
            });
            token.clone_from(name);
        }
        let params: String = outer.iter().map(|(ty, name, _)| format!(", {ty} {name}")).collect();
        let body: String = code_lines.iter().map(|line| line.join(" ") + "\n").collect();
        let count = self.numbers.len();
        let number = *self.numbers.entry(format!("{params}\n{body}")).or_insert(count);
        let name = format!("@aql.region.{number}");
        if number == count {
            // Most waves are whole, and need no masks.
            let whole = body.replace("%lanes", "-1").replace("%v", "%w");
            let aliases = outer
                .iter()
                .map(|(ty, name, _)| format!("%w{} = bitcast {ty} {name} to {ty}\n", &name[2..]));
            _ = writeln!(
                self.text,
                "define internal {result} {name}(i64 %lanes{params}) noinline nounwind {{
                start:
                    %is_whole = icmp eq i64 %lanes, -1
                    br i1 %is_whole, label %whole, label %part
                whole:\n{}{whole}
                part:\n{body}}}",
                aliases.collect::<String>()
            );
        }
        code.declarations.extend(region.declarations);
        let arguments: String =
            outer.iter().map(|(ty, _, value)| format!(", {ty} {value}")).collect();
        let all = value!(code, "call {result} {name}(i64 {lanes}{arguments})");
        (0..votes.len()).map(|at| value!(code, "extractvalue {result} {all}, {at}")).collect()
    }
}
