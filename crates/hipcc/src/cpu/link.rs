//! Copies what a module needs from the support code.

use std::collections::HashMap;

use anyhow::Result;

use super::ir::lexer::{bare, tokens};
use super::ir::{Body, Function, Module};
use super::retarget::{keep_portable_attributes, source_symbol};

/// Starts the names of the support functions that stay calls until the kernels have been analysed.
const PRIMITIVE: &str = "@aql_";
/// Parts of the names of all that `math.c` defines.
const MATH: [&str; 13] = [
    "__ocml_", "fdot2", ".rcp", ".rsq", ".sqrt", ".ldexp", ".frexp", ".exp", ".log", ".sin",
    ".cos", ".fmed3", ".cvt",
];

pub fn needs_math(source: &Module) -> bool {
    let declared = source.functions.iter().filter(|(_, function)| !function.is_defined());
    let mut names = declared.map(|(symbol, _)| symbol);
    names.any(|name| MATH.iter().any(|part| name.contains(part)))
}

pub struct Support(Module);

impl Support {
    pub fn parse(text: &str) -> Result<Self> {
        let mut module = Module::parse(text)?;
        let types =
            module.types.0.keys().map(|name| (name.clone(), format!("%aql.{}", bare(name))));
        let names: HashMap<_, _> = types.collect();
        module.rename(&names);
        Ok(Self(module))
    }

    /// Defines the intrinsics and library functions that `module` declares, and gives it the
    /// host's target. What the support code lacks stays declared.
    pub fn link_library(&self, module: &mut Module) -> Result<()> {
        module.target.clone_from(&self.0.target);
        let mut names = HashMap::new();
        let mut adapters = String::new();
        for (symbol, declared) in module.functions.iter().filter(|(_, it)| !it.is_defined()) {
            match self.implementation(symbol, declared) {
                Some((found, defined)) if defined.signature() == declared.signature() => {
                    names.insert(symbol.clone(), found);
                }
                Some((found, defined)) => adapters += &adapter(symbol, declared, &found, defined),
                None => {}
            }
        }
        module.functions.retain(|symbol, _| !names.contains_key(symbol));
        module.rename(&names);
        module.add(&adapters)?;
        self.copy_missing(module, false);
        Ok(())
    }

    /// Defines the primitives, and readies all functions for the host's compiler.
    pub fn link_primitives(&self, module: &mut Module) {
        module.functions.retain(|symbol, _| !symbol.starts_with(PRIMITIVE));
        self.copy_missing(module, true);
        for function in module.functions.values_mut().filter(|function| function.is_defined()) {
            // By now the code itself says which lanes go together.
            function.attributes.retain(|attribute| attribute != "convergent");
            // Fibers push without warning, and a large frame must not skip the guard page.
            function.attributes.extend(tokens(r#"noredzone uwtable "probe-stack"="inline-asm""#));
            if function.qualifiers.first().is_some_and(|qualifier| qualifier == "hidden") {
                function.qualifiers = tokens("internal");
            }
        }
    }

    fn implementation(&self, symbol: &str, declared: &Function) -> Option<(String, &Function)> {
        let symbol = source_symbol(symbol);
        let is_intrinsic = symbol.starts_with("@llvm.");
        if !is_intrinsic && !symbol.starts_with("@__") {
            return None;
        }
        let mut name = symbol.as_str();
        loop {
            let candidate = name.replace('.', "_");
            let function = self.0.functions.get(&candidate).filter(|it| it.is_defined());
            if let Some(function) = function.filter(|function| fits(declared, function)) {
                return Some((candidate, function));
            }
            // Overloads end in types, such as `.i32` and `.p0`.
            let (stem, suffix) = name.rsplit_once('.')?;
            suffix.strip_prefix(['i', 'f', 'p'])?.parse::<u32>().ok()?;
            name = stem;
        }
    }

    fn copy_missing(&self, module: &mut Module, defines_primitives: bool) {
        module.types.0.extend(self.0.types.0.clone());
        let symbols = module.functions.keys().chain(module.globals.keys());
        let mentioned = symbols.flat_map(|symbol| module.references(symbol));
        let mut pending: Vec<_> =
            mentioned.filter(|it| !module.has(it)).map(String::from).collect();
        while let Some(symbol) = pending.pop() {
            if module.has(&symbol) {
                continue;
            }
            if let Some(function) = self.0.functions.get(&symbol) {
                let copy = if symbol.starts_with(PRIMITIVE) && !defines_primitives {
                    declaration(&symbol, function)
                } else {
                    portable(function)
                };
                module.functions.insert(symbol.clone(), copy);
            } else if let Some(global) = self.0.globals.get(&symbol) {
                let mut copy = global.clone();
                if copy.is("thread_local") {
                    // As for shared memory: other work-items change it.
                    copy.qualifiers = tokens("hidden thread_local(localdynamic) global");
                } else if !copy.value.is_empty() && !copy.is("private") && !copy.is("internal") {
                    copy.qualifiers.insert(0, "internal".to_owned());
                }
                module.globals.insert(symbol.clone(), copy);
            }
            pending.extend(module.references(&symbol).map(String::from));
        }
    }
}

/// C passes a vector of four bytes as an integer.
fn fits(declared: &Function, defined: &Function) -> bool {
    let (declared, defined) = (declared.signature(), defined.signature());
    let is_packed = |ty: &str| ["< 2 x half >", "< 2 x i16 >", "< 4 x i8 >"].contains(&ty);
    declared.len() == defined.len()
        && declared.iter().zip(&defined).all(|(a, b)| a == b || (is_packed(a) && b == "i32"))
}

/// Defines `symbol` as a call to `callee`, whose types it [`fits`].
fn adapter(symbol: &str, declared: &Function, callee: &str, defined: &Function) -> String {
    let (outer, inner) = (declared.signature(), defined.signature());
    let each = |part: &dyn Fn(usize) -> String| (1..outer.len()).map(part).collect::<Vec<_>>();
    let params = each(&|at| format!("{} %a{at}", outer[at])).join(", ");
    let casts = each(&|at| format!("%b{at} = bitcast {} %a{at} to {}\n", outer[at], inner[at]));
    let arguments = each(&|at| format!("{} %b{at}", inner[at])).join(", ");
    let (outer, inner, casts) = (&outer[0], &inner[0], casts.concat());
    format!(
        "define internal {outer} {symbol}({params}) {{
           {casts}%r = call {inner} {callee}({arguments})
           %s = bitcast {inner} %r to {outer}
           ret {outer} %s
         }}\n"
    )
}

fn portable(function: &Function) -> Function {
    let mut copy = function.clone();
    if copy.is_defined() {
        keep_portable_attributes(&mut copy);
        copy.attributes.push("convergent".to_owned());
        copy.qualifiers.retain(|qualifier| qualifier.ends_with("ext"));
        copy.qualifiers.insert(0, "internal".to_owned());
        copy.body.instructions_mut().for_each(|instruction| instruction.metadata.clear());
    }
    copy
}

fn declaration(symbol: &str, function: &Function) -> Function {
    let mut copy = Function { body: Body::default(), ..function.clone() };
    copy.qualifiers.retain(|qualifier| qualifier.ends_with("ext"));
    copy.attributes.retain(|attribute| ["noreturn", "cold"].contains(&attribute.as_str()));
    copy.attributes.extend(tokens(match symbol {
        super::place::PLACE | super::place::LANE => "nounwind willreturn speculatable memory(none)",
        // Merging two calls from different branches would make one wave of two.
        _ => "nounwind convergent nomerge",
    }));
    copy
}
