//! Refuses device code that could not run on the CPU, or would run wrongly.

use anyhow::{Result, bail, ensure};

use super::exports::{Exports, readable};
use super::ir::lexer::{bare, tokens};
use super::ir::types::Types;
use super::ir::{Instruction, Module};
use super::retarget::{holds_shared_address, host_symbol, source_symbol};

/// The address of a `__shared__` variable is not known before a block runs.
pub fn shared_addresses(source: &Module, exports: &Exports) -> Result<()> {
    for symbol in source.reachable(exports.symbols()) {
        ensure!(
            !holds_shared_address(source, symbol) || source.globals[symbol].is("private"),
            "the initial value of {} has the address of a `__shared__` variable, which differs \
             from block to block; assign it in the kernel",
            readable(symbol)
        );
    }
    Ok(())
}

/// LLVM puts an `i128` at a multiple of 8 for a GPU, and of 16 for the host. Clang's padding hides
/// that, except under `#pragma pack(8)`.
pub fn packed_int128(source: &Module) -> Result<()> {
    if source.target.iter().flatten().any(|layout| layout.contains("-i128:128")) {
        return Ok(());
    }
    let mut on_gpu = source.types.clone();
    for ty in on_gpu.0.values_mut() {
        let halved =
            |it: &String| if it == "i128" { tokens("[2 x i64]") } else { vec![it.clone()] };
        *ty = ty.iter().flat_map(halved).collect();
    }
    for name in on_gpu.0.keys() {
        let size = |types: &Types| types.layout(std::slice::from_ref(name)).map(|it| it.size);
        ensure!(
            size(&on_gpu) == size(&source.types),
            "`{}` holds an `__int128` that is packed to 8 bytes, which cannot work on the CPU; \
             use `__attribute__((packed))`",
            bare(name).replacen('.', " ", 1)
        );
    }
    Ok(())
}

/// On a GPU, an address in shared or private memory fits in 32 bits.
pub fn short_addresses(source: &Module, exports: &Exports) -> Result<()> {
    let is_from_number = |it: &Instruction| {
        it.opcode() == "inttoptr"
            && matches!(&it.tokens[..], [.., space, _] if space == "3" || space == "5")
    };
    for symbol in source.reachable(exports.symbols()) {
        let function = source.functions.get(symbol);
        ensure!(
            !function.is_some_and(|it| it.body.instructions().any(is_from_number)),
            "{} makes a pointer to shared or private memory from a 32-bit number, which cannot \
             work on the CPU",
            readable(symbol)
        );
    }
    Ok(())
}

/// Looks at `module` after inlining, when code that can never run is gone. `source` tells which
/// function the user should look at.
pub fn unresolved(module: &Module, source: &Module, exports: &Exports) -> Result<()> {
    ensure!(
        !source.has("@llvm.global_ctors") && !source.has("@llvm.global_dtors"),
        "device code has a constructor or destructor function, which the CPU device does not run"
    );
    for export in exports.symbols() {
        let blame = |mentions: &dyn Fn(&Instruction) -> bool| {
            let reachable = source.reachable([export]);
            let culprit = reachable.into_iter().find(|&symbol| {
                source.functions.get(symbol).is_some_and(|it| it.body.instructions().any(mentions))
            });
            match culprit.filter(|&culprit| culprit != export) {
                Some(culprit) => {
                    format!("{}, reached from {},", readable(culprit), readable(export))
                }
                None => readable(export),
            }
        };
        let root = host_symbol(export);
        for symbol in module.reachable([root.as_str()]) {
            let original = source_symbol(symbol);
            if let Some(problem) = problem(symbol, &original, module, source) {
                bail!("{} {problem}", blame(&|it| it.tokens.contains(&original)));
            }
            let code =
                module.functions.get(symbol).into_iter().flat_map(|it| it.body.instructions());
            if let Some(text) = code.filter_map(assembly).next() {
                let culprit = blame(&|instruction| assembly(instruction) == Some(text));
                bail!("{culprit} has inline GPU assembly, which cannot run on the CPU: {text}");
            }
        }
    }
    Ok(())
}

/// The text of inline assembly, unless it only restrains the compiler.
fn assembly(instruction: &Instruction) -> Option<&str> {
    let constraints = instruction.callee().filter(|_| instruction.has("asm"))?;
    let text = instruction.tokens.iter().find(|token| token.starts_with('"'))?;
    let is_empty = text == "\"\"" && ["\"\"", "\"~{memory}\""].contains(&constraints);
    (!is_empty).then_some(text)
}

fn problem(symbol: &str, original: &str, module: &Module, source: &Module) -> Option<String> {
    let name = bare(original);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if starts(&["llvm.read_register", "llvm.write_register"]) {
        return Some("uses a GPU's register, which the CPU does not have".to_owned());
    } else if starts(&["llvm.va_start"]) {
        return Some("takes a variable number of arguments, which only `printf` can".to_owned());
    } else if module.defines(symbol) || host_symbol(original) != symbol || !source.has(original) {
        // The last two are the support code's needs.
        return None;
    }
    Some(if starts(&["__ockl_image_", "llvm.amdgcn.image."]) {
        "uses a texture or a surface, which cannot work on the CPU".to_owned()
    } else if let Some(intrinsic) = name.strip_prefix("llvm.amdgcn.") {
        format!("uses the GPU instruction `amdgcn.{intrinsic}`, which cannot run on the CPU")
    } else if starts(&["__ockl_", "__ocml_"]) {
        format!("calls `{name}` of AMD's device library, which cannot run on the CPU")
    } else if starts(&["llvm."]) {
        return None;
    } else {
        let name = readable(original);
        format!(
            "uses {name}, which this source does not define. Move the definition to a header, or \
             compile every source with -fgpu-rdc"
        )
    })
}
