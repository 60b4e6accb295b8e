//! As much of LLVM's textual IR as the passes need. The rest passes through as tokens.

mod flow;
mod instruction;
pub mod lexer;
pub mod types;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use anyhow::{Context, Result};

pub use self::flow::{Block, Body, Flow, Loop, Names};
pub(crate) use self::instruction::ir;
pub use self::instruction::{AFTER_VALUE, Instruction};
use self::lexer::{Tokens, bracketed, group_length, list, outermost};
use self::types::{Types, split_type};

/// Symbols are named with their `@`.
#[derive(Clone, Default)]
pub struct Module {
    /// The triple and the data layout.
    pub target: Vec<Tokens>,
    pub types: Types,
    pub globals: BTreeMap<String, Global>,
    pub functions: BTreeMap<String, Function>,
    pub metadata: Vec<Tokens>,
}

/// A variable or an alias.
#[derive(Clone)]
pub struct Global {
    /// Linkage and the like, up to and with `global`, `constant` or `alias`.
    pub qualifiers: Tokens,
    pub ty: Tokens,
    /// Empty in a declaration.
    pub value: Tokens,
    /// The alignment and attachments.
    pub trailer: Vec<Tokens>,
}

#[derive(Clone)]
pub struct Function {
    /// Linkage, calling convention and the result's attributes.
    pub qualifiers: Tokens,
    pub result: Tokens,
    pub params: Vec<Tokens>,
    pub attributes: Tokens,
    /// Its `!dbg` attachment.
    pub debug: Option<String>,
    /// Empty in a declaration.
    pub body: Body,
}

impl Module {
    pub fn parse(text: &str) -> Result<Self> {
        let mut module = Self::default();
        module.add(text)?;
        Ok(module)
    }

    /// Calls functions by their own names. A constructor that is not inline also has an alias.
    pub fn resolve_aliases(&mut self) {
        let target = |symbol: &String| {
            self.globals.get(symbol).filter(|global| global.is("alias"))?.value.last()
        };
        let names = self.globals.keys().filter_map(|alias| {
            let last = std::iter::successors(target(alias), |&next| target(next)).last()?;
            self.functions.contains_key(last).then(|| (alias.clone(), last.clone()))
        });
        let names: HashMap<_, _> = names.collect();
        self.globals.retain(|symbol, _| !names.contains_key(symbol));
        self.rename(&names);
    }

    /// Adds what `text` declares and defines, in place of any symbols of the same names.
    pub fn add(&mut self, text: &str) -> Result<()> {
        let mut groups = HashMap::new();
        let mut statements = lexer::statements(text)?.into_iter();
        while let Some(tokens) = statements.next() {
            let unreadable = || format!("cannot read `{}`", tokens.join(" "));
            match tokens[0].as_str() {
                "target" => self.target.push(tokens),
                "attributes" if tokens.len() > 3 => {
                    groups.insert(tokens[1].clone(), bracketed(&tokens[3..]).to_vec());
                }
                "declare" | "define" => {
                    let (name, mut function) = Function::parse(&tokens).with_context(unreadable)?;
                    if tokens[0] == "define" {
                        function.body = parse_body(&mut statements).with_context(unreadable)?;
                    }
                    self.functions.insert(name, function);
                }
                name if name.starts_with('@') => {
                    let global = Global::parse(&tokens).with_context(unreadable)?;
                    self.globals.insert(name.to_owned(), global);
                }
                name if name.starts_with('%') && tokens.len() > 3 => {
                    self.types.0.insert(name.to_owned(), tokens[3..].to_vec());
                }
                name if name.starts_with('!') => self.metadata.push(tokens),
                // The source's name, and comdats, which mean nothing once all is internal.
                name if name == "source_filename" || name.starts_with('$') => {}
                "module" => anyhow::bail!("assembly outside a function cannot run on the CPU"),
                _ => anyhow::bail!(unreadable()),
            }
        }
        for function in self.functions.values_mut() {
            if let Some(group) = function.attributes.first().and_then(|name| groups.get(name)) {
                function.attributes.clone_from(group);
            }
        }
        Ok(())
    }

    /// The number after that of the last metadata node.
    pub fn unused_node(&self) -> usize {
        let numbers = self.metadata.iter().filter_map(|node| node[0][1..].parse::<usize>().ok());
        numbers.max().map_or(0, |last| last + 1)
    }

    pub fn has(&self, symbol: &str) -> bool {
        self.functions.contains_key(symbol) || self.globals.contains_key(symbol)
    }

    pub fn defines(&self, symbol: &str) -> bool {
        self.functions.get(symbol).is_some_and(Function::is_defined)
            || self.globals.get(symbol).is_some_and(|global| !global.value.is_empty())
    }

    /// The symbols that the definition of `symbol` mentions.
    pub fn references(&self, symbol: &str) -> impl Iterator<Item = &str> {
        let code = self.functions.get(symbol).into_iter().flat_map(|it| it.body.instructions());
        let value = self.globals.get(symbol).into_iter().flat_map(|global| &global.value);
        let tokens = code.flat_map(|instruction| &instruction.tokens).chain(value);
        tokens.map(String::as_str).filter(|token| token.starts_with('@'))
    }

    /// `roots`, and all that they mention, however indirectly.
    pub fn reachable<'a>(&'a self, roots: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(symbol) = pending.pop() {
            if found.insert(symbol) {
                pending.extend(self.references(symbol));
            }
        }
        found
    }

    /// Calls `edit` with every run of tokens that can mention a symbol or a type.
    pub fn edit_tokens(&mut self, mut edit: impl FnMut(&mut Tokens)) {
        self.types.0.values_mut().chain(&mut self.metadata).for_each(&mut edit);
        for global in self.globals.values_mut() {
            [&mut global.ty, &mut global.value].into_iter().for_each(&mut edit);
        }
        for function in self.functions.values_mut() {
            let code = function.body.instructions_mut().map(|instruction| &mut instruction.tokens);
            code.chain(&mut function.params).chain([&mut function.result]).for_each(&mut edit);
        }
    }

    /// Renames symbols and types.
    pub fn rename(&mut self, names: &HashMap<String, String>) {
        fn rekey<T>(map: &mut BTreeMap<String, T>, names: &HashMap<String, String>) {
            let renamed = |(name, it): (String, T)| (names.get(&name).cloned().unwrap_or(name), it);
            *map = std::mem::take(map).into_iter().map(renamed).collect();
        }
        rekey(&mut self.types.0, names);
        rekey(&mut self.globals, names);
        rekey(&mut self.functions, names);
        self.edit_tokens(|tokens| {
            for token in tokens.iter_mut().filter(|token| token.starts_with(['@', '%'])) {
                if let Some(name) = names.get(token) {
                    token.clone_from(name);
                }
            }
        });
    }
}

impl Global {
    fn parse(tokens: &[String]) -> Option<Self> {
        let kind = tokens.iter().position(|it| ["global", "constant", "alias"].contains(&&**it))?;
        let mut parts = list(&tokens[kind + 1..]).into_iter();
        let (ty, mut value) = split_type(parts.next()?);
        if tokens[kind] == "alias" {
            value = parts.next()?;
        }
        let trailer = parts.filter(|part| part[0] == "align" || part[0] == "!dbg");
        Some(Self {
            qualifiers: tokens.get(2..=kind)?.to_vec(),
            ty: ty.to_vec(),
            value: value.to_vec(),
            trailer: trailer.map(<[_]>::to_vec).collect(),
        })
    }

    pub fn is(&self, qualifier: &str) -> bool {
        self.qualifiers.iter().any(|token| token == qualifier)
    }
}

impl Function {
    fn parse(tokens: &[String]) -> Option<(String, Self)> {
        let (name, _) = outermost(tokens).find(|(_, token)| token.starts_with('@'))?;
        // A declaration's attachment comes first, and is dropped.
        let head = tokens[1..name].iter().skip_while(|token| token.starts_with('!'));
        let head: Tokens = head.cloned().collect();
        let result = split_type(&head).0;
        let params = &tokens[name + 1..];
        let tail = &params[group_length(params)..];
        let function = Self {
            qualifiers: head[..head.len() - result.len()].to_vec(),
            result: result.to_vec(),
            params: list(bracketed(params)).into_iter().map(<[_]>::to_vec).collect(),
            attributes: tail
                .iter()
                .filter(|it| instruction::is_attribute_group(it))
                .cloned()
                .collect(),
            debug: tail.iter().skip_while(|token| *token != "!dbg").nth(1).cloned(),
            body: Body::default(),
        };
        Some((tokens[name].clone(), function))
    }

    pub fn is_defined(&self) -> bool {
        !self.body.blocks.is_empty()
    }

    /// The value of an attribute such as `"target-cpu"="gfx900"`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        let is_key = |it: &&[String]| it[0].trim_matches('"') == key && it[1] == "=";
        Some(self.attributes.windows(3).find(is_key)?[2].trim_matches('"'))
    }

    /// The types of the result and of each parameter.
    pub fn signature(&self) -> Vec<String> {
        let params = self.params.iter().map(|param| split_type(param).0.join(" "));
        [self.result.join(" ")].into_iter().chain(params).collect()
    }
}

fn parse_body(statements: &mut impl Iterator<Item = Tokens>) -> Option<Body> {
    let mut blocks = Vec::new();
    loop {
        let tokens = statements.next()?;
        if tokens[0] == "}" {
            return Some(Body { blocks });
        } else if let Some(label) = tokens[0].strip_suffix(':') {
            blocks.push(Block::new(&format!("%{label}"), []));
        } else if let Some(block) = blocks.last_mut() {
            block.code.push(Instruction::new(tokens));
        } else {
            blocks.push(Block::new("", [Instruction::new(tokens)]));
        }
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target.iter().try_for_each(|line| writeln!(f, "{}", line.join(" ")))?;
        for (name, ty) in &self.types.0 {
            writeln!(f, "{name} = type {}", ty.join(" "))?;
        }
        for (name, global) in &self.globals {
            let comma = if global.is("alias") { "," } else { "" };
            let [qualifiers, ty, value] =
                [&global.qualifiers, &global.ty, &global.value].map(|tokens| tokens.join(" "));
            write!(f, "{name} = {qualifiers} {ty}{comma} {value}")?;
            global.trailer.iter().try_for_each(|part| write!(f, ", {}", part.join(" ")))?;
            writeln!(f)?;
        }
        for (name, function) in &self.functions {
            let keyword = if function.is_defined() { "define" } else { "declare" };
            let [qualifiers, result, attributes] =
                [&function.qualifiers, &function.result, &function.attributes]
                    .map(|it| it.join(" "));
            let params: Vec<_> = function.params.iter().map(|param| param.join(" ")).collect();
            write!(
                f,
                "{keyword} {qualifiers} {result} {name}({}) {attributes}",
                params.join(", ")
            )?;
            if function.is_defined() {
                function.debug.iter().try_for_each(|node| write!(f, " !dbg {node}"))?;
                write!(f, " {{\n{}}}", function.body)?;
            }
            writeln!(f)?;
        }
        self.metadata.iter().try_for_each(|line| writeln!(f, "{}", line.join(" ")))
    }
}

impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for block in &self.blocks {
            block.label.strip_prefix('%').iter().try_for_each(|label| writeln!(f, "{label}:"))?;
            block.code.iter().try_for_each(|instruction| writeln!(f, "  {instruction}"))?;
        }
        Ok(())
    }
}
