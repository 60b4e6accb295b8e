//! Takes what is particular to a GPU out of clang's IR.

mod assembly;

use std::collections::HashMap;

use super::exports::{Exports, MAX_SHARED_BYTES};
use super::ir::lexer::{Tokens, bare, group_length, tokens};
use super::ir::{Function, Global, Instruction, Module, ir};

/// Starts the name of each of the source's symbols, so that none is taken for the C library's:
/// a device `malloc` would bind to itself.
const PREFIX: &str = "hip.";
/// What all `extern __shared__` arrays stand for.
pub const DYNAMIC_SHARED: &str = "@aql.dynamic_shared";

const KEPT_ATTRIBUTES: [&str; 7] =
    ["alwaysinline", "noinline", "noreturn", "nounwind", "cold", "inlinehint", "convergent"];
/// LLVM's own intrinsics that the support code replaces.
#[rustfmt::skip]
const REPLACED: [&str; 9] = [
    "amdgcn.", "trap", "debugtrap", "ubsantrap", "readcyclecounter", "readsteadycounter", "exp.f32",
    "exp2.f32", "log.f32",
];
const LOCAL_SCOPES: [&str; 3] = ["\"singlethread", "\"wavefront", "\"workgroup"];

/// What a symbol of the source is called after retargeting.
pub fn host_symbol(symbol: &str) -> String {
    match bare(symbol).strip_prefix("llvm.") {
        Some(name) if !REPLACED.iter().any(|prefix| name.starts_with(prefix)) => symbol.to_owned(),
        // Profilers and debuggers demangle these. `_Zn` and `_Zd` are `new` and `delete`.
        None if symbol.starts_with("@_Z") && !symbol[3..].starts_with(['n', 'd']) => {
            symbol.to_owned()
        }
        _ if symbol.starts_with("@\"") => format!("@\"{PREFIX}{}", &symbol[2..]),
        _ => format!("@{PREFIX}{}", &symbol[1..]),
    }
}

/// The inverse of [`host_symbol`].
pub fn source_symbol(symbol: &str) -> String {
    if bare(symbol).starts_with(PREFIX) {
        symbol.replacen(PREFIX, "", 1)
    } else {
        symbol.to_owned()
    }
}

pub fn is_shared(global: &Global) -> bool {
    global.is("thread_local")
}

fn is_shared_in_source(global: &Global) -> bool {
    global.qualifiers.windows(3).any(|it| it == ["addrspace", "(", "3"])
}

/// Whether `symbol` is a variable whose initial value mentions a `__shared__` one.
pub fn holds_shared_address(source: &Module, symbol: &str) -> bool {
    let is_shared = |other| source.globals.get(other).is_some_and(is_shared_in_source);
    source.globals.contains_key(symbol) && source.references(symbol).any(is_shared)
}

/// Clang copies a local array's initial value from a constant. Shared memory is the worker's own, so
/// its addresses are no constants here, and each function builds such a value for itself.
fn build_tables_locally(module: &mut Module) {
    let tables = module.globals.keys().filter(|symbol| holds_shared_address(module, symbol));
    for (nth, symbol) in tables.cloned().collect::<Vec<_>>().into_iter().enumerate() {
        let Global { ty, value, .. } = &module.globals[&symbol];
        let (ty, value, local) = (ty.join(" "), value.join(" "), format!("%aql.table.{nth}"));
        for body in module.functions.values_mut().map(|function| &mut function.body) {
            if body.instructions().any(|it| it.tokens.contains(&symbol)) {
                body.instructions_mut().for_each(|it| it.rename(&symbol, &local));
                let code = [ir!("{local} = alloca {ty}"), ir!("store {ty} {value}, ptr {local}")];
                body.blocks[0].insert_after_phis(code);
            }
        }
    }
}

/// `mov_dpp` arrives as an update of no value. A lane without a source may then get anything, and
/// zero takes the least work.
fn define_moves(instruction: &mut Instruction) {
    if instruction.calls_intrinsic("amdgcn.update.dpp") {
        let old = instruction.arguments()[0];
        if let [ty, value] = old
            && ["poison", "undef"].contains(&value.as_str())
        {
            let pattern = instruction.arguments()[1..5].join(&",".to_owned()).join(" ");
            let callee = instruction.callee().expect("it is a call");
            instruction.tokens =
                ir!("call {ty} {callee}({ty} zeroinitializer, {pattern}, i1 true)").tokens;
        }
    }
}

/// Only the exports stay visible, so that the rest is dropped once it has been inlined.
pub fn retarget(mut module: Module, exports: &Exports) -> Module {
    module.globals.retain(|symbol, _| !symbol.starts_with("@llvm."));
    build_tables_locally(&mut module);
    let symbols = module.globals.keys().chain(module.functions.keys());
    let mut names: HashMap<_, _> = symbols.map(|it| (it.clone(), host_symbol(it))).collect();

    for (symbol, global) in &mut module.globals {
        let is_shared = is_shared_in_source(global);
        if is_shared && global.value.is_empty() {
            names.insert(symbol.clone(), DYNAMIC_SHARED.to_owned());
            global.ty = tokens(&format!("[{MAX_SHARED_BYTES} x i8]"));
            global.trailer = vec![tokens("align 256")];
        }
        let is_exported = exports.variables.iter().any(|variable| variable.symbol == *symbol);
        retarget_global(global, is_shared, is_exported);
    }
    for variable in &exports.variables {
        // On a GPU, the runtime points a managed variable's handle at its storage.
        let handle = variable.symbol.strip_suffix(".managed");
        if let Some(handle) = handle.and_then(|handle| module.globals.get_mut(handle)) {
            handle.value = vec![variable.symbol.clone()];
        }
    }

    let is_uniform =
        |function: &Function| function.attribute("uniform-work-group-size") == Some("true");
    let has_whole_groups = module.functions.values().any(is_uniform);
    if has_whole_groups && module.has("@__ockl_get_local_size") {
        let whole_size = host_symbol("@__ockl_get_enqueued_local_size");
        names.insert("@__ockl_get_local_size".to_owned(), whole_size);
    }

    for function in module.functions.values_mut() {
        keep_portable_attributes(function);
        function.body.instructions_mut().for_each(define_moves);
        let linkage = function.is_defined().then_some("internal");
        let extension = function.qualifiers.iter().filter(|it| it.ends_with("ext"));
        function.qualifiers =
            linkage.map(String::from).into_iter().chain(extension.cloned()).collect();
    }
    module.edit_tokens(retarget_tokens);
    assembly::translate(&mut module);
    for kernel in &exports.kernels {
        let function = module.functions.get_mut(&kernel.symbol).expect("a kernel is a function");
        function.qualifiers = tokens("hidden");
    }
    module.rename(&names);
    module
}

pub fn keep_portable_attributes(function: &mut Function) {
    function.attributes.retain(|attribute| KEPT_ATTRIBUTES.contains(&attribute.as_str()));
}

fn retarget_global(global: &mut Global, is_shared: bool, is_exported: bool) {
    // AMD's headers declare `threadIdx` and its kin as weak objects that hold nothing.
    if is_shared || global.is("extern_weak") {
        global.value = tokens("zeroinitializer");
    }
    global.qualifiers = tokens(match global.qualifiers.last().map(String::as_str) {
        // Not internal, or LLVM would conclude that a barrier cannot change it.
        _ if is_shared => "hidden thread_local(localdynamic) global",
        _ if global.value.is_empty() => "external global",
        Some("alias") => "internal alias",
        _ if is_exported => "hidden externally_initialized global",
        Some("constant") => "internal constant",
        _ => "internal global",
    });
}

fn retarget_tokens(statement: &mut Tokens) {
    let mut at = 0;
    while let Some(token) = statement.get(at) {
        let with_brackets = || at..at + 1 + group_length(&statement[at + 1..]);
        let is =
            |offset: usize, text: &str| statement.get(at + offset).is_some_and(|it| it == text);
        let (range, replacement) = match token.as_str() {
            "addrspace" | "byref" => (with_brackets(), ""),
            "," if is(1, "addrspace") => (at..at + 1, ""),
            "addrspacecast" => (at..at + 1, "bitcast"),
            // `__restrict__` speaks of one work-item, and others write across a barrier.
            "noalias" | "immarg" => (at..at + 1, ""),
            // A workgroup runs on one thread.
            "syncscope" if LOCAL_SCOPES.iter().any(|it| statement[at + 2].starts_with(it)) => {
                (with_brackets(), "syncscope(\"singlethread\")")
            }
            "syncscope" => (with_brackets(), ""),
            // A debugger's way into another address space.
            "DW_OP_constu" if is(4, "DW_OP_swap") && is(6, "DW_OP_xderef") => {
                (at..at + 7 + usize::from(is(7, ",")), "")
            }
            _ => {
                at += 1;
                continue;
            }
        };
        let replacement = tokens(replacement);
        at += replacement.len();
        statement.splice(range, replacement);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retargeted(text: &str) -> String {
        let module = Module::parse(text).unwrap();
        let exports = Exports::of(&module).unwrap();
        retarget(module, &exports).to_string().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn address_spaces_go_but_strings_stay() {
        let text = retargeted(
            r#"@s = private addrspace(4) constant [22 x i8] c"addrspace(1) @malloc #0"
            define void @malloc() #0 {
              %1 = alloca i8, align 1, addrspace(5)
              %2 = addrspacecast ptr addrspace(5) %1 to ptr
              ret void
            }
            attributes #0 = { noinline memory(none) "target-cpu"="gfx900" }"#,
        );
        assert!(text.contains(r#"c"addrspace(1) @malloc #0""#), "{text}");
        let function = "define internal void @hip.malloc() noinline { \
            %1 = alloca i8 , align 1 %2 = bitcast ptr %1 to ptr ret void }";
        assert!(text.ends_with(function), "{text}");
    }

    #[test]
    fn only_scopes_within_a_workgroup_become_one_thread() {
        let text = retargeted(
            r#"define void @f() {
              fence syncscope("workgroup-one-as") release
              fence syncscope("agent") acquire
            }"#,
        );
        assert!(
            text.contains(r#"fence syncscope ( "singlethread" ) release fence acquire"#),
            "{text}"
        );
    }

    #[test]
    fn dynamic_shared_arrays_are_one() {
        let text = retargeted(
            "@a = external addrspace(3) global [0 x i32], align 4
            @b = external addrspace(3) global [0 x double], align 8
            @p = addrspace(1) global [2 x ptr] [ptr @a, ptr @b]",
        );
        assert_eq!(text.matches(DYNAMIC_SHARED).count(), 3, "{text}");
        assert_eq!(text.matches("thread_local").count(), 1, "{text}");
    }

    #[test]
    fn names_map_there_and_back() {
        for (source, host) in [
            ("@sinf", "@hip.sinf"),
            ("@\"a b\"", "@\"hip.a b\""),
            ("@_Z1fv", "@_Z1fv"),
            ("@_Znwm", "@hip._Znwm"),
            ("@llvm.trap", "@hip.llvm.trap"),
            ("@llvm.sqrt.f32", "@llvm.sqrt.f32"),
        ] {
            assert_eq!(
                (host_symbol(source).as_str(), source_symbol(host).as_str()),
                (host, source)
            );
        }
    }
}
