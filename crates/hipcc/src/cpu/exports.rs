//! The kernels and variables that the host may ask a source for.

use anyhow::{Context, Result};

use super::ir::lexer::{bare, bracketed, unescaped};
use super::ir::types::{Layout, Types, alignment, split_type};
use super::ir::{Function, Module};

/// What a block may have without `__launch_bounds__`.
pub const MAX_ITEMS: u64 = 1024;
pub const MAX_SHARED_BYTES: u64 = 64 << 10;

pub struct Exports {
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
}

pub struct Kernel {
    /// In clang's IR.
    pub symbol: String,
    pub params: Vec<Param>,
    pub max_items: u64,
}

pub struct Param {
    /// The same as on a GPU.
    pub offset: u64,
    pub layout: Layout,
    /// Its type, unless the kernel takes the argument's address.
    pub by_value: Option<String>,
}

pub struct Variable {
    /// In clang's IR.
    pub symbol: String,
    pub size: u64,
}

impl Exports {
    pub fn of(source: &Module) -> Result<Self> {
        let is_kernel = |function: &Function| {
            function.is_defined() && function.qualifiers.iter().any(|it| it == "amdgpu_kernel")
        };
        let kernels = source.functions.iter().filter(|(_, function)| is_kernel(function));
        let kernels = kernels.map(|(symbol, function)| {
            let kernel = Kernel::new(symbol, function, &source.types);
            kernel.with_context(|| format!("cannot lay out the arguments of {}", readable(symbol)))
        });
        let variables = source.globals.iter().filter(|(symbol, global)| {
            // Clang 16 marks only the variables that are not constant.
            let is_visible = global.is("externally_initialized") || global.is("protected");
            is_visible && source.defines(symbol) && !symbol.starts_with("@_ZT")
        });
        let variables = variables.map(|(symbol, global)| {
            let layout = source.types.layout(&global.ty);
            let layout = layout.with_context(|| format!("cannot lay out {}", readable(symbol)))?;
            Ok(Variable { symbol: symbol.clone(), size: layout.size })
        });
        Ok(Self {
            kernels: kernels.collect::<Result<_>>()?,
            variables: variables.collect::<Result<_>>()?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty() && self.variables.is_empty()
    }

    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        let kernels = self.kernels.iter().map(|kernel| kernel.symbol.as_str());
        kernels.chain(self.variables.iter().map(|variable| variable.symbol.as_str()))
    }
}

impl Kernel {
    /// For each parameter, whether the kernel takes the argument's address.
    pub fn by_reference(&self) -> Vec<bool> {
        self.params.iter().map(|param| param.by_value.is_none()).collect()
    }

    fn new(symbol: &str, function: &Function, types: &Types) -> Option<Self> {
        let mut end = 0_u64;
        let params = function.params.iter().map(|param| {
            let (ty, attributes) = split_type(param);
            let referenced = attributes.iter().position(|token| token == "byref");
            let layout = match referenced {
                Some(at) => {
                    let layout = types.layout(bracketed(&attributes[at + 1..]))?;
                    Layout { align: alignment(attributes).unwrap_or(layout.align), ..layout }
                }
                None => types.layout(ty)?,
            };
            let offset = end.next_multiple_of(layout.align);
            end = offset + layout.size;
            Some(Param { offset, layout, by_value: referenced.is_none().then(|| ty.join(" ")) })
        });
        let bounds = function.attribute("amdgpu-flat-work-group-size");
        let bound = bounds.and_then(|bounds| bounds.split_once(',')?.1.parse().ok());
        Some(Self {
            symbol: symbol.to_owned(),
            params: params.collect::<Option<_>>()?,
            max_items: bound.map_or(MAX_ITEMS, |bound: u64| bound.min(MAX_ITEMS)),
        })
    }
}

/// A symbol as the user wrote it, in backquotes.
pub fn readable(symbol: &str) -> String {
    let name = unescaped(bare(symbol));
    let is_mangled = name.starts_with(b"_Z");
    let parsed = cpp_demangle::Symbol::new(&name).ok().filter(|_| is_mangled);
    let demangled = parsed.and_then(|symbol| symbol.demangle().ok());
    format!("`{}`", demangled.unwrap_or_else(|| String::from_utf8_lossy(&name).into_owned()))
}
