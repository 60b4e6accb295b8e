//! Graphviz DOT: nodes with a `label` and a `cost`, and the edges between them.

use anyhow::{Context, Result, anyhow, bail};
use graphviz_rust::dot_structures::{Attribute, EdgeTy, Graph, GraphAttributes, Id, Stmt, Vertex};
use hashbrown::HashMap;

use super::child_graphs::{self, Cluster};
use super::dot_spelling::{NO_NODE, respell};
use super::{Listing, Task, parse_cost};

/// How much of the offending line a syntax error quotes.
const QUOTED_CHARS: usize = 80;

pub fn parse(text: &str) -> Result<Listing> {
    let graph =
        graphviz_rust::parse(&respell(text)?).map_err(|report| syntax_error(text, &report))?;
    let Graph::DiGraph { stmts, .. } = graph else {
        bail!("the graph is undirected: write `digraph`");
    };
    let mut reader = Reader::default();
    reader.scope(&stmts, Vec::new())?;
    child_graphs::inline(reader.listing, &reader.clusters)
}

/// The parser's report begins ` --> LINE:COLUMN` and quotes the respelled text; quote the user's.
fn syntax_error(text: &str, report: &str) -> anyhow::Error {
    let number = report.split(|c: char| !c.is_ascii_digit()).find_map(|n| n.parse::<usize>().ok());
    let line = number.and_then(|number| Some((number, text.lines().nth(number.checked_sub(1)?)?)));
    match line {
        Some((number, line)) => {
            let quoted: String = line.trim().chars().take(QUOTED_CHARS).collect();
            anyhow!("line {number}: DOT syntax error at `{quoted}`")
        }
        None => anyhow!("line {}: DOT syntax error: the file ends early", text.lines().count()),
    }
}

#[derive(Default)]
struct Reader {
    listing: Listing,
    index_of: HashMap<String, usize>,
    clusters: Vec<Cluster>,
}

impl Reader {
    /// Reads a graph's or subgraph's statements, and returns the nodes that they mention.
    fn scope<'a>(
        &mut self,
        statements: &'a [Stmt],
        mut defaults: Vec<&'a Attribute>,
    ) -> Result<Vec<usize>> {
        let mut members = Vec::new();
        let mut label = None;
        for statement in statements {
            match statement {
                Stmt::Node(node) => {
                    let task = self.task(&node.id.0, &defaults)?;
                    self.describe(task, &node.attributes)?;
                    members.push(task);
                }
                Stmt::Edge(edge) => {
                    let ends = match &edge.ty {
                        EdgeTy::Pair(from, to) => vec![from, to],
                        EdgeTy::Chain(ends) => ends.iter().collect(),
                    };
                    let mut from = Vec::new();
                    for end in ends {
                        let to = match end {
                            Vertex::N(node) if spelling(&node.0) == NO_NODE => Vec::new(),
                            Vertex::N(node) => vec![self.task(&node.0, &defaults)?],
                            Vertex::S(group) => self.scope(&group.stmts, defaults.clone())?,
                        };
                        self.listing.join(&from, &to)?;
                        members.extend(&to);
                        from = to;
                    }
                }
                Stmt::Subgraph(group) => {
                    members.extend(self.scope(&group.stmts, defaults.clone())?)
                }
                Stmt::GAttribute(GraphAttributes::Node(attributes)) => {
                    for attribute in attributes {
                        defaults.retain(|earlier| earlier.0 != attribute.0);
                        defaults.push(attribute);
                    }
                }
                Stmt::Attribute(Attribute(key, value)) if unquote(key) == "label" => {
                    label = Some(unquote(value));
                }
                Stmt::Attribute(_) | Stmt::GAttribute(_) => {}
            }
        }
        members.sort_unstable();
        members.dedup();
        if let Some(label) = label {
            self.clusters.push(Cluster { label, members: members.clone() });
        }
        Ok(members)
    }

    /// Finds a node, or makes it with the defaults in force where it is first mentioned.
    fn task(&mut self, id: &Id, defaults: &[&Attribute]) -> Result<usize> {
        let id = unquote(id);
        if let Some(&task) = self.index_of.get(&id) {
            return Ok(task);
        }
        let task = self.listing.tasks.len();
        self.index_of.insert(id.clone(), task);
        self.listing.tasks.push(Task { name: id.clone(), id, cost: 1.0 });
        self.describe(task, defaults.iter().copied())?;
        Ok(task)
    }

    fn describe<'a>(
        &mut self,
        task: usize,
        attributes: impl IntoIterator<Item = &'a Attribute>,
    ) -> Result<()> {
        let task = &mut self.listing.tasks[task];
        for Attribute(key, value) in attributes {
            // An empty value is how Graphviz writes one that is not set.
            match (unquote(key).as_str(), unquote(value).as_str()) {
                ("label", "") => task.name = task.id.clone(),
                ("label", label) => task.name = label_text(label, &task.id),
                ("cost", "") => task.cost = 1.0,
                ("cost", cost) => {
                    task.cost = parse_cost(cost).with_context(|| format!("node {}", task.id))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn spelling(id: &Id) -> &str {
    let (Id::Html(text) | Id::Escaped(text) | Id::Plain(text) | Id::Anonymous(text)) = id;
    text
}

/// Undoes the only two escapes that the language has: a quote, and a continued line.
fn unquote(id: &Id) -> String {
    let text = spelling(id);
    let inside = text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text);
    let parts = inside.split("\\\\").map(|part| part.replace("\\\"", "\"").replace("\\\n", ""));
    parts.collect::<Vec<_>>().join("\\\\")
}

/// The text that Graphviz would draw for a label.
fn label_text(label: &str, id: &str) -> String {
    let label = html_escape::decode_html_entities(label);
    let mut text = String::new();
    let mut chars = label.chars();
    while let Some(c) = chars.next() {
        match if c == '\\' { chars.next() } else { None } {
            Some('n' | 'l' | 'r') => text.push('\n'),
            Some('N') => text.push_str(id),
            escaped => text.push(escaped.unwrap_or(c)),
        }
    }
    text
}
