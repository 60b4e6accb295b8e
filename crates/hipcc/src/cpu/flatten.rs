//! Makes the copy of a module that is analysed and vectorised: all that can be is inlined in it.

use std::collections::HashMap;

use anyhow::Result;

use super::ir::lexer::{Tokens, bracketed};
use super::ir::{Module, Names};
use super::retarget::source_symbol;
use super::tools::Tools;

/// A function that would have more instructions than this, with all that it calls, stays a call.
const MOST_INLINED: usize = 50_000;

/// Leaves each loop one back edge. LLVM might make two loops of one with `continue`, and lanes
/// would then not meet at the end of each pass.
pub fn join_back_edges(module: &mut Module) {
    let mut names = Names::default();
    for body in module.functions.values_mut().map(|function| &mut function.body) {
        let (mut positions, mut latches) = (HashMap::new(), vec![Vec::new(); body.blocks.len()]);
        for (at, block) in body.blocks.iter().enumerate() {
            positions.insert(block.label.as_str(), at);
            let earlier = block.terminator().successors().filter_map(|label| positions.get(label));
            earlier.for_each(|&header| latches[header].push(at));
        }
        for (header, latches) in latches.iter().enumerate().filter(|(_, it)| it.len() > 1) {
            let hints = latches.iter().flat_map(|&at| {
                let metadata = &mut body.blocks[at].terminator_mut().metadata;
                Vec::from_iter(metadata.extract_if(.., |attachment| attachment[0] == "!llvm.loop"))
            });
            let hint = hints.last();
            body.split_edges(latches, header, &mut names).terminator_mut().metadata.extend(hint);
        }
    }
}

/// The copy's code may be moved into `module`, which gets the declarations and the debugging
/// information for that.
pub fn flatten(module: &mut Module, tools: &Tools) -> Result<Module> {
    let (mut copy, mut sizes) = (module.clone(), HashMap::new());
    for (symbol, function) in copy.functions.iter_mut().filter(|(_, it)| it.is_defined()) {
        let is_users = symbol.starts_with("@_Z") || source_symbol(symbol) != *symbol;
        let is_outline = !is_users && function.attributes.iter().any(|it| it == "noinline");
        if !is_outline && inlined_size(module, symbol, &mut sizes) <= MOST_INLINED {
            function.attributes.retain(|attribute| !attribute.contains("inline"));
            function.attributes.push("alwaysinline".to_owned());
        }
    }
    let mut flat = tools.flatten(&copy)?;
    for (symbol, function) in flat.functions.iter().filter(|(_, it)| !it.is_defined()) {
        module.functions.entry(symbol.clone()).or_insert_with(|| function.clone());
    }
    if tools.optimizes() && flat.functions.values().any(|function| function.debug.is_some()) {
        move_metadata(&mut flat, module);
    }
    Ok(flat)
}

/// More than [`MOST_INLINED`] if it calls itself.
fn inlined_size<'a>(
    module: &'a Module,
    symbol: &'a str,
    sizes: &mut HashMap<&'a str, usize>,
) -> usize {
    if let Some(&size) = sizes.get(symbol) {
        return size;
    }
    sizes.insert(symbol, usize::MAX);
    let mut size = 0_usize;
    for instruction in
        module.functions.get(symbol).into_iter().flat_map(|it| it.body.instructions())
    {
        let callee = instruction.callee().filter(|callee| module.defines(callee));
        let is_running = callee.is_some_and(|callee| sizes.get(callee) == Some(&usize::MAX));
        let own = callee.map_or(1, |callee| inlined_size(module, callee, sizes));
        size += if is_running {
            MOST_INLINED + 1
        } else if own > MOST_INLINED {
            1
        } else {
            own
        };
    }
    sizes.insert(symbol, size);
    size
}

/// Numbers the nodes of `flat` after those of `module`, and adds them to that.
fn move_metadata(flat: &mut Module, module: &mut Module) {
    let first = module.unused_node();
    let renumber = |token: &mut String| {
        if let Some(number) = token.strip_prefix('!').and_then(|it| it.parse::<usize>().ok()) {
            *token = format!("!{}", first + number);
        }
    };
    for function in flat.functions.values_mut() {
        function.debug.iter_mut().for_each(renumber);
        function
            .body
            .instructions_mut()
            .flat_map(|it| &mut it.metadata)
            .flatten()
            .for_each(renumber);
    }
    for mut node in std::mem::take(&mut flat.metadata) {
        node.iter_mut().for_each(renumber);
        let same_name = |it: &&mut Tokens| it[0] == node[0];
        match node[0].as_str() {
            "!llvm.dbg.cu" => {
                let units = module.metadata.iter_mut().find(same_name).expect("both have one");
                let end = units.len() - 1;
                units.splice(
                    end..end,
                    [",".to_owned()].into_iter().chain(bracketed(&node[3..]).to_vec()),
                );
            }
            name if name[1..].parse::<usize>().is_ok() => module.metadata.push(node),
            _ => {}
        }
    }
}
