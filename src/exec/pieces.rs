//! Cuts one region of a graph into *pieces*: each node that stands alone, and blocks of the others.
//!
//! A block begins and ends as a whole. So that this makes no lone node wait for anything that it
//! has no path from, two nodes share a block only if they have the same lone ancestors and the same
//! lone descendants. Along an edge the first set can only grow and the second only shrink, so the
//! pieces form no cycle.

use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashMap;

use crate::plan::Dag;

/// A set with more runs than this is replaced by a new member that stands for it. That keeps the
/// work linear. It may cut a block that could have been one, which costs only a little time.
const MOST_RUNS: usize = 32;

/// A piece with no work is left out if it has at most this many inputs, which its successors take.
const MOST_INHERITED: usize = 8;

/// What a vertex is, to the cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It only passes order on.
    Virtual,
    Packets,
    Lone,
}

pub(super) struct Pieces {
    /// Each piece's vertices, in order. Every edge leads to a later piece.
    pub vertices: Vec<Vec<u32>>,
    /// With no edge twice.
    pub dag: Dag,
}

impl Pieces {
    /// Every edge of `dag` leads to a higher vertex.
    pub fn of(dag: &Dag, roles: &[Role]) -> Self {
        let count = dag.len() as u32;
        let ancestors = Sets::of_lone_vertices(dag, roles, 0..count);
        let descendants = Sets::of_lone_vertices(&dag.reversed(), roles, (0..count).rev());
        let (mut vertices, mut blocks) = (Vec::<Vec<u32>>::new(), HashMap::new());
        let piece_of = |vertex: usize| {
            let new = vertices.len();
            let piece = match roles[vertex] {
                Role::Lone => new,
                _ => *blocks.entry((ancestors[vertex], descendants[vertex])).or_insert(new),
            };
            vertices.resize_with(new.max(piece + 1), Vec::new);
            vertices[piece].push(vertex as u32);
            piece as u32
        };
        let pieces: Vec<u32> = (0..dag.len()).map(piece_of).collect();
        let edges = dag.edges().map(|(from, to)| (pieces[from as usize], pieces[to as usize]));
        let dag = Dag::from_edges(vertices.len(), edges.filter(|(from, to)| from != to));
        Self::sorted(vertices, &dag, roles)
    }

    /// Sorts the pieces, and leaves out those that have no work.
    fn sorted(mut vertices: Vec<Vec<u32>>, dag: &Dag, roles: &[Role]) -> Self {
        let mut sorted = Self { vertices: Vec::new(), dag: Dag::with_capacity(dag.len()) };
        // What to follow in order to follow each piece, among those that are kept.
        let mut ends: Vec<Vec<u32>> = vec![Vec::new(); dag.len()];
        for piece in dag.topological_order() {
            let before = dag.of(piece).iter().flat_map(|&before| &ends[before as usize]);
            let mut inputs: Vec<u32> = before.copied().collect();
            inputs.sort_unstable();
            inputs.dedup();
            let own = std::mem::take(&mut vertices[piece as usize]);
            let has_work = own.iter().any(|&vertex| roles[vertex as usize] != Role::Virtual);
            if has_work || inputs.len() > MOST_INHERITED {
                sorted.dag.push(inputs.into_iter());
                inputs = vec![sorted.vertices.len() as u32];
                sorted.vertices.push(own);
            }
            ends[piece as usize] = inputs;
        }
        sorted
    }
}

/// Sorted ranges that do not touch.
type Runs = Rc<[Range<u32>]>;

/// Sets of lone vertices, each with a number. Set 0 is empty.
struct Sets {
    runs: Vec<Runs>,
    numbers: HashMap<Runs, u32>,
    members: u32,
}

impl Sets {
    /// For each vertex, a number for the lone vertices that lead to it. Equal numbers mean equal
    /// sets. `order` is topological.
    fn of_lone_vertices(dag: &Dag, roles: &[Role], order: impl Iterator<Item = u32>) -> Vec<u32> {
        let mut sets = Self { runs: vec![Rc::default()], numbers: HashMap::new(), members: 0 };
        // A lone vertex's set includes itself.
        let (mut numbers, mut inputs) = (vec![0; dag.len()], Vec::new());
        for vertex in order {
            inputs.clear();
            inputs.extend(dag.of(vertex).iter().map(|&before| numbers[before as usize]));
            inputs.retain(|&set| set != 0);
            inputs.sort_unstable();
            inputs.dedup();
            numbers[vertex as usize] = match (roles[vertex as usize], &inputs[..]) {
                (Role::Lone, _) => {
                    let itself = sets.new_member();
                    sets.union(&inputs, Some(itself))
                }
                (_, []) => 0,
                (_, &[only]) => only,
                _ => sets.union(&inputs, None),
            };
        }
        numbers
    }

    fn new_member(&mut self) -> Range<u32> {
        self.members += 1;
        self.members - 1..self.members
    }

    fn union(&mut self, sets: &[u32], extra: Option<Range<u32>>) -> u32 {
        let all = sets.iter().flat_map(|&set| self.runs[set as usize].iter().cloned());
        let mut runs: Vec<Range<u32>> = all.chain(extra).collect();
        runs.sort_unstable_by_key(|run| run.start);
        runs.dedup_by(|next, last| {
            (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some()
        });
        if let Some(&known) = self.numbers.get(&runs[..]) {
            return known;
        }
        let (runs, number) = (Runs::from(runs), self.runs.len() as u32);
        self.numbers.insert(Rc::clone(&runs), number);
        let runs = if runs.len() > MOST_RUNS { Rc::new([self.new_member()]) } else { runs };
        self.numbers.insert(Rc::clone(&runs), number);
        self.runs.push(runs);
        number
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each vertex, which others lead to it.
    fn closure(dag: &Dag) -> Vec<Vec<bool>> {
        let mut before = vec![vec![false; dag.len()]; dag.len()];
        for (from, to) in dag.edges() {
            let (earlier, rest) = before.split_at_mut(to as usize);
            rest[0].iter_mut().zip(&earlier[from as usize]).for_each(|(own, its)| *own |= its);
            rest[0][from as usize] = true;
        }
        before
    }

    #[test]
    fn a_lone_vertex_is_ordered_with_just_what_it_has_a_path_to() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..200 {
            // The large ones have sets of too many runs.
            let count = if round % 20 == 0 { 500 } else { rng.usize(1..30) };
            let (mut dag, fan_in) = (Dag::with_capacity(count), rng.u32(2..12));
            for vertex in 0..count as u32 {
                let inputs = rng.u32(..fan_in).min(vertex);
                dag.push((0..inputs).map(|_| rng.u32(..vertex)));
            }
            let all = [Role::Virtual, Role::Packets, Role::Lone];
            let roles: Vec<Role> = (0..count).map(|_| all[rng.usize(..3)]).collect();
            let pieces = Pieces::of(&dag, &roles);
            let (paths, ordered) = (closure(&dag), closure(&pieces.dag));
            let placed = (pieces.vertices.iter().enumerate())
                .flat_map(|(piece, own)| own.iter().map(move |&vertex| (vertex as usize, piece)));
            let placed: Vec<_> = placed.filter(|at| roles[at.0] != Role::Virtual).collect();
            assert_eq!(placed.len(), roles.iter().filter(|&&role| role != Role::Virtual).count());
            for &(from, first) in &placed {
                for &(to, second) in placed.iter().filter(|at| at.1 != first) {
                    let has_lone = roles[from] == Role::Lone || roles[to] == Role::Lone;
                    let (path, order) = (paths[to][from], ordered[second][first]);
                    assert!(path == order || order && !has_lone, "round {round}: {from} to {to}");
                }
            }
        }
    }

    #[test]
    fn edges_that_others_imply_cut_no_block() {
        let roles = [Role::Lone, Role::Lone, Role::Packets, Role::Packets, Role::Packets];
        let edges = [(0, 1), (1, 2), (2, 3), (0, 3), (1, 4)];
        let pieces = Pieces::of(&Dag::from_edges(roles.len(), edges.into_iter()), &roles);
        assert_eq!(pieces.vertices, [vec![0], vec![1], vec![2, 3, 4]]);
    }
}
