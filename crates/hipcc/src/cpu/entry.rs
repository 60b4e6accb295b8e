//! Writes the function that the engine calls, and gives a kernel the form that its runner expects.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::analysis::conditions::{Condition, Known};
use super::exports::Kernel;
use super::ir::lexer::tokens;
use super::ir::{Function, ir};

/// What the engine aligns a dispatch's arguments to.
const ARGUMENTS_ALIGN: u64 = 16;
/// Where a dispatch packet has the workgroup's size.
const GROUP_SIZE_OFFSET: usize = 4;

/// One way to run a kernel.
pub struct Run {
    pub symbol: String,
    /// A function of the support code, and its last argument.
    pub runner: &'static str,
    pub setting: String,
    /// It may fail, or use the heap.
    pub is_guarded: bool,
}

impl Run {
    fn code(&self, label: &str) -> String {
        let (Self { symbol, runner, setting, .. }, why) = (self, format!("%{label}.why"));
        let arguments = format!("ptr %batch, ptr {symbol}, i64 {setting}");
        match self.is_guarded {
            true => format!(
                "{label}:\n{why} = call ptr @aql_run_guarded({arguments}, ptr {runner})\nret ptr {why}\n"
            ),
            false => format!("{label}:\ncall void {runner}({arguments})\nret ptr null\n"),
        }
    }
}

/// Defines `symbol`. It does nothing without a `usual` run, and takes the `fallback` for a launch
/// that does not meet all of its conditions.
pub fn define(
    symbol: &str,
    kernel: &Kernel,
    usual: Option<&Run>,
    fallback: Option<(&Run, &BTreeSet<Condition>)>,
) -> String {
    let check = fallback.map(|(run, conditions)| check(kernel, conditions) + &run.code("fallback"));
    let usual = usual.map_or("ret ptr null\n".to_owned(), |run| run.code("usual"));
    format!(
        "define internal ptr {symbol}(ptr %batch) nounwind {{\n{}{usual}}}\n",
        check.unwrap_or_default()
    )
}

fn check(kernel: &Kernel, conditions: &BTreeSet<Condition>) -> String {
    let (mut text, mut count) = ("start:\n".to_owned(), 0);
    let mut value = |operation: String| {
        count += 1;
        _ = writeln!(text, "%v{count} = {operation}");
        format!("%v{count}")
    };
    let (packet, second) = (
        value("load ptr, ptr %batch".to_owned()),
        value("getelementptr ptr, ptr %batch, i64 1".to_owned()),
    );
    let (arguments, mut holds) = (value(format!("load ptr, ptr {second}")), "true".to_owned());
    for condition in conditions {
        let mut sum = condition.constant.to_string();
        for &(factor, known) in &condition.terms {
            let (start, offset, bits) = match known {
                Known::Argument { param, offset, bits } => {
                    (&arguments, kernel.params[param].offset + offset, bits)
                }
                Known::Size(axis) => (&packet, (GROUP_SIZE_OFFSET + 2 * axis) as u64, 16),
            };
            let address = value(format!("getelementptr i8, ptr {start}, i64 {offset}"));
            let number = value(format!("load i{bits}, ptr {address}, align 1"));
            let number = value(format!("zext i{bits} {number} to i128"));
            // With the top bit set, it would matter whether the kernel takes it as signed.
            let is_natural = value(format!("icmp ult i128 {number}, {}", 1_u64 << (bits - 1)));
            holds = value(format!("and i1 {holds}, {is_natural}"));
            let term = value(format!("mul i128 {number}, {factor}"));
            sum = value(format!("add i128 {sum}, {term}"));
        }
        let is_met = value(format!("icmp sge i128 {sum}, 0"));
        holds = value(format!("and i1 {holds}, {is_met}"));
    }
    text + &format!("br i1 {holds}, label %usual, label %fallback\n")
}

/// Gives `function` the type `Body` of `runtime/runtime.h`.
pub fn unpack_arguments(function: &mut Function, kernel: &Kernel) {
    let mut code = Vec::new();
    for (tokens, param) in function.params.iter().zip(&kernel.params) {
        let name = tokens.last().expect("a parameter has a name");
        let (size, align) = (param.layout.size, param.layout.align);
        let address = format!("%aql.argument.{}", code.len());
        code.push(ir!("{address} = getelementptr i8, ptr %aql.arguments, i64 {}", param.offset));
        match &param.by_value {
            Some(ty) => code.push(ir!("{name} = load {ty}, ptr {address}, align 1")),
            None if align <= ARGUMENTS_ALIGN => {
                code.push(ir!("{name} = bitcast ptr {address} to ptr"))
            }
            None => code.extend([
                ir!("{name} = alloca [{size} x i8], align {align}"),
                ir!("call void @aql_copy(ptr {name}, ptr {address}, i64 {size})"),
            ]),
        }
    }
    function.body.blocks[0].insert_after_phis(code);
    // LLVM may then read a struct in place, instead of from each work-item's copy.
    function.params = ["%aql.place", "%aql.arguments"]
        .map(|it| tokens(&format!("ptr noalias readonly {it}")))
        .into();
    // Each copy would be optimised anew.
    function.attributes.retain(|attribute| !attribute.contains("inline"));
    function.attributes.push("noinline".to_owned());
}
