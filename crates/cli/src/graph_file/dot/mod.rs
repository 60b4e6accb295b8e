//! Graphviz DOT: nodes with a `label` and a `cost`, and the edges between them.
//!
//! It is read in one pass, with no syntax tree, so that time and memory follow the file's size.

mod child_graphs;
mod label;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use hashbrown::HashMap;

use self::label::Label;
use self::tokens::{Kind, Tokens};
use super::{Listing, Task, parse_cost};

/// The reader recurses into subgraphs.
const MAX_NESTING: usize = 200;
const DEFAULT_COST: f64 = 1.0;

pub fn parse(text: &str) -> Result<Listing> {
    let mut reader = Reader {
        tokens: Tokens::new(text)?,
        listing: Listing::of_file(text),
        name: Cow::default(),
        tasks: HashMap::new(),
        mentions: Vec::new(),
        subgraphs: vec![Subgraph::default()],
        named: HashMap::new(),
    };
    reader.graph()?;
    let Reader { listing, mentions, subgraphs, .. } = reader;
    let by_label: HashMap<&str, &Subgraph> =
        subgraphs.iter().filter_map(|group| Some((group.label.as_deref()?, group))).collect();
    child_graphs::inline(listing, |label| Some(by_label.get(label)?.mentions(&mentions)))
}

#[derive(Clone, Default)]
struct Attributes {
    cost: Option<f64>,
    label: Option<Label>,
}

impl Attributes {
    fn or(&self, other: &Self) -> Self {
        let label = self.label.as_ref().or(other.label.as_ref()).cloned();
        Self { cost: self.cost.or(other.cost), label }
    }
}

/// The graph itself is one too. One that is named again in the same place is the same subgraph.
#[derive(Default)]
struct Subgraph<'a> {
    /// What its own `node` statements set.
    defaults: Attributes,
    label: Option<Cow<'a, str>>,
    /// Its parts of [`Reader::mentions`], one for each body that has any.
    bodies: Vec<Range<usize>>,
}

impl Subgraph<'_> {
    /// Its nodes, with repeats.
    fn mentions(&self, all: &[usize]) -> Vec<usize> {
        self.bodies.iter().flat_map(|body| &all[body.clone()]).copied().collect()
    }
}

/// Where a statement stands.
struct Scope {
    subgraph: usize,
    depth: usize,
    /// What the subgraphs around it set for new nodes.
    inherited: Attributes,
}

/// What stands between arrows.
enum Operand {
    /// A part of [`Reader::mentions`].
    Nodes(Range<usize>),
    Subgraph(usize),
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    listing: Listing,
    name: Cow<'a, str>,
    tasks: HashMap<Cow<'a, str>, usize>,
    /// A task for each time that the file names one.
    mentions: Vec<usize>,
    subgraphs: Vec<Subgraph<'a>>,
    /// Subgraphs, by their parents and names.
    named: HashMap<(usize, Cow<'a, str>), usize>,
}

impl<'a> Reader<'a> {
    fn graph(&mut self) -> Result<()> {
        self.tokens.take(Kind::Strict)?;
        ensure!(
            self.tokens.kind != Kind::Graph,
            "line {}: the graph is undirected: write `digraph`, and `->` for its edges",
            self.tokens.line()
        );
        if !self.tokens.take(Kind::Digraph)? {
            return Err(self.tokens.expected("`digraph`"));
        }
        if self.tokens.is_at_id() {
            self.name = self.tokens.id("a name")?;
        }
        self.body(&Scope { subgraph: 0, depth: 0, inherited: Attributes::default() })?;
        ensure!(
            !matches!(self.tokens.kind, Kind::Strict | Kind::Graph | Kind::Digraph),
            "line {}: a second graph begins, and a file may hold only one",
            self.tokens.line()
        );
        if self.tokens.kind == Kind::End { Ok(()) } else { Err(self.tokens.expected("no more")) }
    }

    fn body(&mut self, scope: &Scope) -> Result<()> {
        ensure!(
            scope.depth <= MAX_NESTING,
            "line {}: subgraphs nest more than {MAX_NESTING} deep",
            self.tokens.line()
        );
        let first = self.mentions.len();
        self.tokens.expect('{')?;
        while !self.tokens.take(Kind::Symbol('}'))? {
            self.statement(scope)?;
            self.tokens.take(Kind::Symbol(';'))?;
        }
        let body = Some(first..self.mentions.len()).filter(|body| !body.is_empty());
        self.subgraphs[scope.subgraph].bodies.extend(body);
        Ok(())
    }

    fn statement(&mut self, scope: &Scope) -> Result<()> {
        let first = match self.tokens.kind {
            kind @ (Kind::Graph | Kind::Node | Kind::Edge) => {
                self.tokens.take(kind)?;
                return self.defaults(scope, kind);
            }
            Kind::Subgraph | Kind::Symbol('{') => self.subgraph(scope)?,
            _ => {
                let id = self.tokens.id("a statement or `}`")?;
                if self.tokens.kind == Kind::Symbol('=') {
                    let assignment = self.assignment(id)?;
                    self.describe_graph(scope, assignment);
                    return Ok(());
                }
                self.nodes(scope, id)?
            }
        };
        let mut operands = vec![first];
        while self.tokens.take(Kind::Arrow)? {
            operands.push(match self.tokens.kind {
                Kind::Subgraph | Kind::Symbol('{') => self.subgraph(scope)?,
                _ => self.tokens.id("a node").and_then(|id| self.nodes(scope, id))?,
            });
        }
        ensure!(
            self.tokens.kind != Kind::Link,
            "line {}: an edge needs a direction: write `->`",
            self.tokens.line()
        );
        let assignments = self.assignments()?;
        match &operands[..] {
            [Operand::Nodes(nodes)] => {
                let attributes = self.attributes(&assignments)?;
                for mention in nodes.clone() {
                    self.describe(self.mentions[mention], &attributes, nodes.len() > 1);
                }
            }
            [Operand::Subgraph(_)] => self.pass_over(&assignments, "a subgraph"),
            _ => {
                self.pass_over(&assignments, "an edge");
                self.join(&operands)?;
            }
        }
        Ok(())
    }

    /// Reads what follows the keyword `kind`.
    fn defaults(&mut self, scope: &Scope, kind: Kind) -> Result<()> {
        if self.tokens.kind != Kind::Symbol('[') {
            return Err(self.tokens.expected("`[` after a keyword, which needs quotes as a name"));
        }
        let assignments = self.assignments()?;
        match kind {
            Kind::Node => {
                let attributes = self.attributes(&assignments)?;
                let defaults = &mut self.subgraphs[scope.subgraph].defaults;
                *defaults = attributes.or(defaults);
            }
            Kind::Graph => assignments.into_iter().for_each(|it| self.describe_graph(scope, it)),
            _ => self.pass_over(&assignments, "an edge"),
        }
        Ok(())
    }

    fn subgraph(&mut self, parent: &Scope) -> Result<Operand> {
        let mut subgraph = self.subgraphs.len();
        if self.tokens.take(Kind::Subgraph)? && self.tokens.is_at_id() {
            let name = self.tokens.id("a name")?;
            subgraph = *self.named.entry((parent.subgraph, name)).or_insert(subgraph);
        }
        if subgraph == self.subgraphs.len() {
            self.subgraphs.push(Subgraph::default());
        }
        let inherited = self.defaults_in(parent);
        self.body(&Scope { subgraph, depth: parent.depth + 1, inherited })?;
        Ok(Operand::Subgraph(subgraph))
    }

    /// Reads the rest of a list of nodes that begins with `id`.
    fn nodes(&mut self, scope: &Scope, mut id: Cow<'a, str>) -> Result<Operand> {
        let first = self.mentions.len();
        loop {
            self.mention(scope, id);
            // A port and a compass point only say where on its node an edge is drawn.
            for _ in 0..2 {
                if self.tokens.take(Kind::Symbol(':'))? {
                    self.tokens.id("a port")?;
                }
            }
            if !self.tokens.take(Kind::Symbol(','))? {
                return Ok(Operand::Nodes(first..self.mentions.len()));
            }
            id = self.tokens.id("a node")?;
        }
    }

    /// Finds a node, or makes it with the defaults in force.
    fn mention(&mut self, scope: &Scope, id: Cow<'a, str>) {
        let new = self.listing.tasks.len();
        let task = *self.tasks.entry(id.clone()).or_insert(new);
        self.mentions.push(task);
        if task == new {
            let id = id.into_owned();
            self.listing.tasks.push(Task { name: id.clone(), id, cost: DEFAULT_COST });
            self.describe(task, &self.defaults_in(scope), true);
        }
    }

    fn defaults_in(&self, scope: &Scope) -> Attributes {
        self.subgraphs[scope.subgraph].defaults.or(&scope.inherited)
    }

    fn join(&mut self, operands: &[Operand]) -> Result<()> {
        let mut from = Vec::new();
        for operand in operands {
            let mentions = match operand {
                Operand::Nodes(nodes) => self.mentions[nodes.clone()].to_vec(),
                Operand::Subgraph(subgraph) => self.subgraphs[*subgraph].mentions(&self.mentions),
            };
            let joined = self.listing.distinct(mentions).and_then(|to| {
                self.listing.join(&from, &to)?;
                Ok(to)
            });
            from = joined.with_context(|| format!("line {}", self.tokens.line_passed()))?;
        }
        Ok(())
    }

    fn describe(&mut self, task: usize, attributes: &Attributes, is_shared: bool) {
        let task = &mut self.listing.tasks[task];
        task.cost = attributes.cost.unwrap_or(task.cost);
        if let Some(label) = &attributes.label {
            task.name = label.text(&task.id, &self.name, is_shared);
        }
    }

    fn describe_graph(&mut self, scope: &Scope, assignment: Assignment<'a>) {
        if assignment.is("label") {
            self.subgraphs[scope.subgraph].label = Some(assignment.value);
        } else {
            self.pass_over(&[assignment], "a graph");
        }
    }

    /// Warns of the first cost that is given to something other than a node.
    fn pass_over(&mut self, assignments: &[Assignment], owner: &str) {
        let cost = assignments.iter().find(|it| it.is("cost") && !it.value.is_empty());
        if let (Some(cost), None) = (cost, &self.listing.warning) {
            let line = self.tokens.line_at(cost.offset);
            self.listing.warning =
                Some(format!("line {line}: the cost of {owner} is ignored: only nodes have one"));
        }
    }

    fn attributes(&self, assignments: &[Assignment]) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        for assignment @ Assignment { value, offset, .. } in assignments {
            if assignment.is("label") {
                attributes.label = Some(Label::new(value));
            } else if assignment.is("cost") {
                // An empty value is how Graphviz writes one that is not set.
                let cost = if value.is_empty() { Ok(DEFAULT_COST) } else { parse_cost(value) };
                let line = || format!("line {}", self.tokens.line_at(*offset));
                attributes.cost = Some(cost.with_context(line)?);
            }
        }
        Ok(attributes)
    }

    /// Reads any number of lists in square brackets.
    fn assignments(&mut self) -> Result<Vec<Assignment<'a>>> {
        let mut assignments = Vec::new();
        while self.tokens.take(Kind::Symbol('['))? {
            while !self.tokens.take(Kind::Symbol(']'))? {
                let key = self.tokens.id("an attribute or `]`")?;
                assignments.push(self.assignment(key)?);
                if !self.tokens.take(Kind::Symbol(','))? {
                    self.tokens.take(Kind::Symbol(';'))?;
                }
            }
        }
        Ok(assignments)
    }

    fn assignment(&mut self, key: Cow<'a, str>) -> Result<Assignment<'a>> {
        self.tokens.expect('=')?;
        Ok(Assignment { key, offset: self.tokens.start, value: self.tokens.id("a value")? })
    }
}

struct Assignment<'a> {
    key: Cow<'a, str>,
    value: Cow<'a, str>,
    /// Where the value is in the text.
    offset: usize,
}

impl Assignment<'_> {
    /// Graphviz tells `Cost` from `cost`, but whoever typed the first meant the second.
    fn is(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }
}
