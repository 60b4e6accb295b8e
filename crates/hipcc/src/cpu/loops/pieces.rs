//! Divides a body into pieces that each work-item enters at one block and leaves at one.

use std::collections::BTreeSet;

use crate::cpu::ir::{Block, Body, Flow, Names, ir};

pub struct Piece {
    /// In [`Flow::order`], so from its head on.
    pub blocks: Vec<usize>,
    /// The last that every work-item passes. It leads only to `then`.
    pub last: usize,
    /// Holds just the branch to other pieces, and is not among `blocks`.
    pub then: usize,
}

/// A piece starts at each of `cuts`, and ends at each branch that decides whether a cut is
/// reached. Blocks are added to `body`. The pieces are in [`Flow::order`].
pub fn divide(body: &mut Body, cuts: &BTreeSet<usize>, names: &mut Names) -> Option<Vec<Piece>> {
    let flow = Flow::of(body);
    let deciding = deciding_branches(&flow, cuts)?;
    let mut heads = cuts.clone();
    heads.insert(0);
    for &branch in &deciding {
        for next in flow.successors(branch) {
            heads.insert(body.blocks.len());
            body.split_edges(&[branch], next, names);
        }
    }

    let flow = Flow::of(body);
    let owners = loop {
        match owners(&flow, &heads) {
            Ok(owners) => break owners,
            Err(junction) => heads.insert(junction),
        };
    };
    let heads_in_order = flow.order.iter().filter(|block| heads.contains(block));
    let pieces = heads_in_order.map(|&head| {
        let mut blocks: Vec<_> =
            flow.order.iter().copied().filter(|&it| owners[it] == head).collect();
        let exits = blocks.iter().flat_map(|&block| {
            let is_return = body.blocks[block].terminator().opcode() == "ret";
            let targets = flow.successors(block).filter(|next| heads.contains(next)).map(Some);
            targets.chain(is_return.then_some(None)).map(move |target| (block, target))
        });
        let (sources, targets): (Vec<_>, Vec<_>) = exits.unzip();
        let last = if deciding.contains(sources.first()?) {
            sources.iter().all(|&source| source == sources[0]).then_some(sources[0])?
        } else {
            targets.iter().all(|&target| target == targets[0]).then_some(())?;
            blocks.push(body.blocks.len());
            join_exits(body, &sources, targets[0], names);
            body.blocks.len() - 1
        };
        body.split_block(last, body.blocks[last].code.len() - 1, names);
        Some(Piece { blocks, last, then: body.blocks.len() - 1 })
    });
    pieces.collect()
}

/// Ways that end in a trap do not count: it ends the whole workgroup.
fn deciding_branches(flow: &Flow, cuts: &BTreeSet<usize>) -> Option<Vec<usize>> {
    let post_dominators = flow.post_dominators();
    let meeting = |block: usize| post_dominators.immediate_dominator(block);
    cuts.iter().chain(&[0]).try_for_each(|&block| meeting(block).map(drop))?;
    let decides = |&branch: &usize| {
        let ways = flow.successors(branch).filter(|&next| meeting(next).is_some());
        let mut pending: Vec<_> = ways.collect();
        let mut seen = BTreeSet::from_iter(meeting(branch));
        if pending.len() < 2 || cuts.is_empty() {
            return false;
        }
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                if cuts.contains(&block) {
                    return true;
                }
                pending.extend(flow.successors(block));
            }
        }
        false
    };
    Some(flow.order.iter().copied().filter(decides).collect())
}

/// The head that each block follows from, or the first block that follows from two.
fn owners(flow: &Flow, heads: &BTreeSet<usize>) -> Result<Vec<usize>, usize> {
    let mut owners = vec![usize::MAX; flow.order.len()];
    for &block in &flow.order {
        let earlier = flow.predecessors(block).map(|before| owners[before]).min();
        owners[block] = earlier.filter(|_| !heads.contains(&block)).unwrap_or(block);
    }
    let is_junction = |&&block: &&usize| {
        !heads.contains(&block) && flow.predecessors(block).any(|it| owners[it] != owners[block])
    };
    flow.order.iter().find(is_junction).map_or(Ok(owners.clone()), |&junction| Err(junction))
}

/// Makes `sources` reach `target`, or else return, through a new, last block.
fn join_exits(body: &mut Body, sources: &[usize], target: Option<usize>, names: &mut Names) {
    if let Some(target) = target {
        body.split_edges(sources, target, names);
        return;
    }
    let label = names.local("return");
    sources.iter().for_each(|&it| *body.blocks[it].terminator_mut() = ir!("br label {label}"));
    body.blocks.push(Block::new(&label, [ir!("ret void")]));
}
