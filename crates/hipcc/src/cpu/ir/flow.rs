//! Blocks, and the control flow between them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::Reversed;

use super::{Instruction, ir};

#[derive(Clone, Debug)]
pub struct Block {
    /// With its `%`. Empty for an entry block that has no name.
    pub label: String,
    pub code: Vec<Instruction>,
}

/// The blocks of a function, or of a part of one that is entered at the first and left by `ret`.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub blocks: Vec<Block>,
}

/// Makes names that a module does not have yet.
#[derive(Default)]
pub struct Names(u32);

impl Names {
    pub fn number(&mut self) -> u32 {
        self.0 += 1;
        self.0
    }

    pub fn local(&mut self, hint: &str) -> String {
        format!("%aql.{hint}.{}", self.number())
    }
}

impl Block {
    pub fn new(label: &str, code: impl IntoIterator<Item = Instruction>) -> Self {
        Self { label: label.to_owned(), code: code.into_iter().collect() }
    }

    pub fn terminator(&self) -> &Instruction {
        self.code.last().expect("a block has a terminator")
    }

    pub fn terminator_mut(&mut self) -> &mut Instruction {
        self.code.last_mut().expect("a block has a terminator")
    }

    pub fn phi_count(&self) -> usize {
        self.code.iter().take_while(|instruction| instruction.is_phi()).count()
    }

    pub fn insert_after_phis(&mut self, code: impl IntoIterator<Item = Instruction>) {
        let at = self.phi_count();
        self.code.splice(at..at, code);
    }

    pub fn insert_before_terminator(&mut self, code: impl IntoIterator<Item = Instruction>) {
        let at = self.code.len() - 1;
        self.code.splice(at..at, code);
    }
}

impl Body {
    /// Code that no pass will change, one instruction or label to a line. Only what mentions a symbol
    /// or calls is cut into tokens, which saves most of the time and memory that a long body takes.
    pub fn finished(text: &str) -> Self {
        let mut blocks = Vec::new();
        for line in text.lines() {
            if let Some(label) = line.strip_suffix(':') {
                blocks.push(Block::new(&format!("%{label}"), []));
                continue;
            }
            let whole = || Instruction {
                result: None,
                tokens: vec![line.to_owned()],
                metadata: Vec::new(),
            };
            let instruction = if line.contains('@') || line.contains("call ") {
                Instruction::parse(line)
            } else {
                whole()
            };
            blocks.last_mut().expect("a label comes first").code.push(instruction);
        }
        Self { blocks }
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.code)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flat_map(|block| &mut block.code)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Instruction) -> bool) {
        self.blocks.iter_mut().for_each(|block| block.code.retain(&mut keep));
    }

    pub fn definitions(&self) -> HashMap<&str, &Instruction> {
        self.instructions().filter_map(|it| Some((it.result.as_deref()?, it))).collect()
    }

    /// Adds to `values` all that are computed from them.
    pub fn spread(&self, values: &mut HashSet<String>) {
        let mut users = HashMap::<&str, Vec<&String>>::new();
        for instruction in self.instructions() {
            instruction
                .locals()
                .for_each(|it| users.entry(it).or_default().extend(&instruction.result));
        }
        let mut pending = Vec::from_iter(values.iter().cloned());
        while let Some(value) = pending.pop() {
            let users = users.get(value.as_str()).into_iter().flatten();
            pending.extend(
                users.filter(|user| values.insert(user.to_string())).map(|it| it.to_string()),
            );
        }
    }

    /// Replaces uses of values or blocks.
    pub fn substitute(&mut self, names: &HashMap<String, String>) {
        for token in self.instructions_mut().flat_map(|instruction| &mut instruction.tokens) {
            if let Some(name) = names.get(token) {
                token.clone_from(name);
            }
        }
    }

    /// Makes it go on at `label` where it returned.
    pub fn continue_at(&mut self, label: &str) {
        for exit in self.instructions_mut().filter(|instruction| instruction.opcode() == "ret") {
            *exit = ir!("br label {label}");
        }
    }

    /// Leads the edges from the blocks `from` to the block `to` through a new, last block.
    pub fn split_edges(&mut self, from: &[usize], to: usize, names: &mut Names) -> &mut Block {
        let (target, label) = (self.blocks[to].label.clone(), names.local("edge"));
        let sources: Vec<_> = from.iter().map(|&block| self.blocks[block].label.clone()).collect();
        from.iter().for_each(|&block| self.blocks[block].terminator_mut().rename(&target, &label));
        let mut code = Vec::new();
        for phi in self.blocks[to].code.iter_mut().take_while(|instruction| instruction.is_phi()) {
            let (moved, mut kept): (Vec<_>, Vec<_>) =
                phi.incoming().into_iter().partition(|(_, block)| sources.contains(block));
            let mut value = moved[0].0.clone();
            if moved.iter().any(|(other, _)| *other != value) {
                value = names.local("merged");
                code.push(Instruction::phi(&value, phi.operand_type(), &moved));
            }
            kept.push((value, label.clone()));
            *phi = Instruction::phi(phi.name(), phi.operand_type(), &kept);
        }
        code.push(ir!("br label {target}"));
        self.blocks.push_mut(Block { label, code })
    }

    /// Moves the instructions of `block` from `at` on to a new, last block that follows it.
    pub fn split_block(&mut self, block: usize, at: usize, names: &mut Names) {
        let (old, label) = (self.blocks[block].label.clone(), names.local("rest"));
        let code = self.blocks[block].code.split_off(at);
        self.blocks[block].code.push(ir!("br label {label}"));
        self.blocks.push(Block::new(&label, code));
        self.instructions_mut().filter(|it| it.is_phi()).for_each(|phi| phi.rename(&old, &label));
    }
}

pub struct Loop {
    pub header: usize,
    /// With those of inner loops.
    pub blocks: BTreeSet<usize>,
}

/// A body's control-flow graph, over the positions of its blocks.
pub struct Flow {
    graph: DiGraphMap<usize, ()>,
    positions: HashMap<String, usize>,
    /// Each block before those that it leads to, except along back edges, and each loop in one run.
    /// Otherwise they are in the source's order.
    pub order: Vec<usize>,
    /// Each before those within it.
    pub loops: Vec<Loop>,
    returns: Vec<usize>,
}

/// Where every `ret` leads.
pub const EXIT: usize = usize::MAX;

impl Flow {
    pub fn of(body: &Body) -> Self {
        let blocks = || body.blocks.iter().enumerate();
        let positions: HashMap<_, _> = blocks().map(|(at, it)| (it.label.clone(), at)).collect();
        let mut graph = DiGraphMap::new();
        for (at, block) in blocks() {
            graph.add_node(at);
            graph.extend(block.terminator().successors().map(|label| (at, positions[label])));
        }
        let returns = blocks().filter(|(_, block)| block.terminator().opcode() == "ret");
        let returns = returns.map(|(at, _)| at).collect();
        let mut flow = Self { graph, positions, order: Vec::new(), loops: Vec::new(), returns };
        flow.arrange(&(0..body.blocks.len()).collect(), None);
        flow
    }

    /// Orders `blocks`, which are the whole body or the loop that `header` starts.
    fn arrange(&mut self, blocks: &BTreeSet<usize>, header: Option<usize>) {
        let mut inner = DiGraphMap::<usize, ()>::new();
        for &from in blocks {
            inner.add_node(from);
            let stays = |to: &usize| blocks.contains(to) && Some(*to) != header;
            inner.extend(self.successors(from).filter(stays).map(|to| (from, to)));
        }
        for component in components_in_order(&inner) {
            let first = component[0];
            if component.len() == 1 && !inner.contains_edge(first, first) {
                self.order.push(first);
                continue;
            }
            let blocks = BTreeSet::from_iter(component);
            let is_entered = |&at: &usize| self.predecessors(at).any(|it| !blocks.contains(&it));
            let header = blocks.iter().copied().find(is_entered).unwrap_or(first);
            self.loops.push(Loop { header, blocks: blocks.clone() });
            self.arrange(&blocks, Some(header));
        }
    }

    pub fn position(&self, label: &str) -> usize {
        self.positions[label]
    }

    pub fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbors(block)
    }

    pub fn predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbors_directed(block, petgraph::Incoming)
    }

    /// The blocks at which ways that have parted meet, or a loop is left, if one of those ways
    /// passes a marked block.
    pub fn meetings_after(&self, is_marked: impl Fn(usize) -> bool) -> BTreeSet<usize> {
        let dominators = simple_fast(&self.graph, 0);
        let follows_mark = |&block: &usize| {
            let mut seen: HashSet<_> = dominators.immediate_dominator(block).into_iter().collect();
            let mut pending = Vec::from_iter(self.predecessors(block));
            while let Some(earlier) = pending.pop() {
                if seen.insert(earlier) {
                    if is_marked(earlier) {
                        return true;
                    }
                    pending.extend(self.predecessors(earlier));
                }
            }
            false
        };
        let is_header = |block: &usize| self.loops.iter().any(|cycle| cycle.header == *block);
        let joins = self.order.iter().copied().filter(|it| !is_header(it)).filter(follows_mark);
        let marked = self.loops.iter().filter(|it| it.blocks.iter().copied().any(&is_marked));
        let exits = marked.flat_map(|Loop { blocks, .. }| {
            blocks.iter().flat_map(|&it| self.successors(it)).filter(|it| !blocks.contains(it))
        });
        joins.chain(exits).collect()
    }

    /// The blocks that jump back to the header.
    pub fn latches(&self, cycle: &Loop) -> Vec<usize> {
        self.predecessors(cycle.header).filter(|block| cycle.blocks.contains(block)).collect()
    }

    pub fn innermost_loop(&self, block: usize) -> Option<&Loop> {
        self.loops.iter().rfind(|cycle| cycle.blocks.contains(&block))
    }

    pub fn is_once_in_each_pass(&self, block: usize, cycle: &Loop) -> bool {
        let dominators = simple_fast(&self.graph, cycle.header);
        let follows = |&latch: &usize| {
            dominators.dominators(latch).is_some_and(|mut all| all.any(|it| it == block))
        };
        self.innermost_loop(block).is_some_and(|inner| inner.header == cycle.header)
            && self.latches(cycle).iter().all(follows)
    }

    /// A block that cannot reach [`EXIT`] has none, and does not count for the others.
    pub fn post_dominators(&self) -> Dominators<usize> {
        let mut graph = self.graph.clone();
        graph.add_node(EXIT);
        graph.extend(self.returns.iter().map(|&block| (block, EXIT)));
        simple_fast(Reversed(&graph), EXIT)
    }
}

/// The strongly connected components, each before those that it leads to, and else the one with
/// the lowest block first.
fn components_in_order(graph: &DiGraphMap<usize, ()>) -> Vec<Vec<usize>> {
    let with_lowest = |blocks: Vec<usize>| Some((*blocks.iter().min()?, blocks));
    let mut components: BTreeMap<_, _> =
        kosaraju_scc(graph).into_iter().filter_map(with_lowest).collect();
    let members = components.iter().flat_map(|(&id, all)| all.iter().map(move |&it| (it, id)));
    let ids: HashMap<_, _> = members.collect();
    let mut entries = HashMap::<usize, usize>::new();
    for (_, to, ()) in graph.all_edges().filter(|(from, to, ())| ids[from] != ids[to]) {
        *entries.entry(ids[&to]).or_default() += 1;
    }
    let mut ready: BTreeSet<_> =
        components.keys().copied().filter(|it| !entries.contains_key(it)).collect();
    let mut ordered = Vec::new();
    while let Some((id, blocks)) = ready.pop_first().and_then(|id| components.remove_entry(&id)) {
        let next = blocks.iter().flat_map(|&block| graph.neighbors(block)).map(|it| ids[&it]);
        for next in next.filter(|&next| next != id) {
            entries.entry(next).and_modify(|left| *left -= 1);
            ready.extend((entries[&next] == 0).then_some(next));
        }
        ordered.push(blocks);
    }
    ordered
}
