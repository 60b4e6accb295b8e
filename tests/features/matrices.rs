//! Row-major matrices, their blocks and their tiles.

use std::ops::Range;

use aqlgraph::ErrorKind::{Aliasing, InvalidArgument, NodeFailed};
use aqlgraph::{Buffer, Graph, Grid, Matrix, NodeId, Result, Tile, TileMut, Workgroup};

use crate::common::Rng;
use crate::rig::*;

fn set(value: u32, mut tile: TileMut<u32>) {
    (0..tile.rows()).for_each(|row| tile.row_mut(row).fill(value));
}

#[test]
fn each_workgroup_gets_its_tile_and_edge_tiles_are_short() {
    fn transpose(wg: &Workgroup, from: Tile<u32>, mut to: TileMut<u32>) {
        assert_eq!([to.rows(), to.columns()], [wg.items_y().len(), wg.items().len()]);
        for (row, y) in wg.items_y().enumerate() {
            to.row_mut(row).iter_mut().zip(wg.items()).for_each(|(to, x)| *to = from.row(x)[y]);
        }
    }
    both_ways(|rig| {
        let (from, to) = (rig.device.adopt((0..35).collect())?, rig.device.zeros(9 * 8)?);
        let (source, target) = (from.matrix(5, 7)?, to.matrix(9, 8)?.block(1..8, 2..)?);
        let target = target.block(.., ..5)?;
        let (transpose, grid) =
            (rig.device.kernel("t", transpose)?, Grid::items_2d([5, 7], [2, 3]));
        rig.stream.kernel(&transpose, grid, (&source, target.tiles([3, 2])))?;
        let expected = (0..9 * 8).map(|at| match (at / 8, at % 8) {
            (row @ 1..8, column @ 2..7) => (column - 2) * 7 + row - 1,
            _ => 0,
        });
        assert_eq!(to.to_vec()?, Vec::from_iter(expected));
        Ok(())
    });
}

#[test]
fn wrong_shapes_are_refused() {
    once(|rig| {
        let (buffer, mut graph) = (rig.device.zeros::<u32>(24)?, rig.graph());
        refused(buffer.matrix(5, 5), InvalidArgument, "24 elements is not a matrix of 5 rows");
        refused(buffer.matrix(usize::MAX, 2), InvalidArgument, "is not a matrix");
        let matrix = buffer.matrix(4, 6)?;
        refused(matrix.block(2..5, ..), InvalidArgument, "2..5 is not within a matrix of 4 rows");
        refused(matrix.block(.., 1..)?.block(.., ..=5), InvalidArgument, "of 5 columns");

        let idle = rig.device.kernel("idle", |_: &Workgroup, _: TileMut<u32>| {})?;
        let mut add = |grid, tiles| graph.kernel(&idle, grid, (tiles,));
        refused(add(ONE, matrix.tiles([0, 2])), InvalidArgument, "tiles of 0 rows");
        refused(add(Grid::groups(5, 1), matrix.tiles([2, 2])), InvalidArgument, "has 6 tiles");
        refused(add(Grid::groups(2, 1), matrix.whole()), InvalidArgument, "has 2 workgroups");
        let transposed = Grid::groups_2d([2, 3], [1, 1]);
        refused(add(transposed, matrix.tiles([2, 2])), InvalidArgument, "3 tiles in a row");
        let uneven = Grid::items_2d([6, 4], [4, 2]);
        refused(add(uneven, matrix.tiles([2, 3])), InvalidArgument, "must be [3, 2]");
        add(ONE, matrix.tiles([usize::MAX; 2]))?;
        rig.run(&graph)
    });
}

#[test]
fn a_row_outside_a_tile_fails_the_launch() {
    once(|rig| {
        let matrix = rig.device.zeros::<u32>(9)?.matrix(3, 3)?;
        rig.stream.task("peek", |tile: Tile<u32>| _ = tile.row(2), (&matrix.block(..2, ..)?,))?;
        refused(rig.stream.synchronize(), NodeFailed, "row 2 is outside a tile of 2 rows");
        Ok(())
    });
}

#[test]
fn empty_blocks_keep_their_shapes_and_conflict_with_nothing() {
    once(|rig| {
        let matrix = rig.device.zeros::<u32>(9)?.matrix(3, 3)?;
        let look = |a: Tile<u32>, b: Tile<u32>, _: TileMut<u32>| {
            assert_eq!([a.rows(), a.row(2).len(), b.rows(), b.columns()], [3, 0, 0, 2]);
        };
        let (thin, flat) = (matrix.block(.., 3..)?, matrix.block(3.., 1..)?);
        rig.stream.task("look", look, (&thin, &flat, matrix.whole()))?;
        rig.stream.task("set", set, (1, flat.whole()))?;
        rig.stream.synchronize()
    });
}

/// A random block of a random matrix in `buffer`, and a bit for each of its elements.
fn random_block(
    buffer: &Buffer<u32>,
    rng: &mut Rng,
    pitches: &[usize],
) -> Result<(Matrix<u32>, u128)> {
    let (start, pitch) = (rng.below(2) * rng.below(8), *rng.pick(pitches));
    let rows = (buffer.len() - start) / pitch;
    let mut part = |len: usize| -> Range<usize> {
        let first = rng.below(len);
        first..rng.range(first..len) + 1
    };
    let (down, across) = (part(rows), part(pitch));
    let bits = down.clone().flat_map(|row| across.clone().map(move |x| start + row * pitch + x));
    let bits = bits.map(|element| 1 << element).sum();
    let matrix = buffer.slice(start..start + rows * pitch)?.matrix(rows, pitch)?;
    Ok((matrix.block(down, across)?, bits))
}

/// For each of `nodes`, a bit for each one from which `edges` lead to it.
fn ancestors(nodes: &[NodeId], edges: &[(NodeId, NodeId)]) -> Vec<u32> {
    let place = |id| nodes.iter().position(|&node| node == id).unwrap();
    let mut all = vec![0; nodes.len()];
    for &(from, to) in nodes.iter().flat_map(|_| edges) {
        all[place(to)] |= all[place(from)] | 1 << place(from);
    }
    all
}

/// The pairs of nodes that a plan with a lane for each branch puts in order.
fn planned_edges(graph: &Graph) -> Result<Vec<(NodeId, NodeId)>> {
    let mut edges = Vec::new();
    for lane in graph.instantiate_with(0)?.plan()?.lanes() {
        edges.extend(lane.nodes().windows(2).map(|pair| (pair[0].node, pair[1].node)));
        edges.extend(
            lane.nodes().iter().flat_map(|to| to.waits.iter().map(|&from| (from, to.node))),
        );
    }
    Ok(edges)
}

#[test]
fn edges_and_aliasing_go_by_rectangles() {
    once(|rig| {
        let buffer = rig.device.zeros::<u32>(128)?;
        let pair = rig.device.kernel("pair", |_: &Workgroup, _: Tile<u32>, _: TileMut<u32>| {})?;
        for seed in 0..600 {
            let (rng, mut graph) = (&mut Rng::new(seed), rig.graph());
            let pitches: &[usize] = [&[8][..], &[3], &[5, 8, 12]][seed as usize % 3];
            let (mut nodes, mut uses, mut expected) = (vec![], Vec::<(u128, u128)>::new(), vec![]);
            for _ in 0..rng.range(2..10) {
                let (from, read) = random_block(&buffer, rng, pitches)?;
                let (to, written) = random_block(&buffer, rng, pitches)?;
                let added = graph.kernel(&pair, ONE, (&from, to.whole()));
                if read & written != 0 {
                    refused(added, Aliasing, "overlap");
                    continue;
                }
                let conflicts = |&(r, w): &(u128, u128)| (r | w) & written != 0 || w & read != 0;
                let earlier = (0..uses.len()).filter(|&node| conflicts(&uses[node]));
                expected.push(earlier.fold(0, |all, node| all | expected[node] | 1 << node));
                uses.push((read, written));
                nodes.push(added?.id());
            }
            let listed = Vec::from_iter(graph.edges().iter().map(|edge| (edge.from, edge.to)));
            assert_eq!(ancestors(&nodes, &listed), expected, "seed {seed}");
            let planned = ancestors(&nodes, &planned_edges(&graph)?);
            assert!(
                planned.iter().zip(expected).all(|(has, needs)| needs & !has == 0),
                "seed {seed}"
            );
        }
        Ok(())
    });
}

#[test]
fn a_block_that_is_moved_onto_another_is_ordered_after_it() {
    both_ways(|rig| {
        let (buffer, mut graph) = (rig.device.zeros::<u32>(4)?, rig.graph());
        let matrix = buffer.matrix(2, 2)?;
        let (left, right) = (matrix.block(.., ..1)?, matrix.block(.., 1..)?);
        let slowly =
            |value: u32, tile: TileMut<u32>| (std::thread::sleep(GLANCE), set(value, tile)).1;
        graph.task("first", slowly, (1, left.whole()))?;
        let second = graph.task("second", set, (2, right.whole()))?;
        let mut exec = graph.instantiate_with(2)?;
        assert_eq!(exec.plan()?.lanes().len(), 2);
        exec.set_arg::<1, _>(second, left.whole())?;
        rig.stream.run(&exec)?;
        assert_eq!(buffer.to_vec()?, [2, 0, 2, 0]);
        Ok(())
    });
}

#[test]
fn a_failure_poisons_its_rectangle_until_that_is_rewritten() {
    both_ways(|rig| {
        let buffer = rig.device.zeros::<u32>(4)?;
        let matrix = buffer.matrix(2, 2)?;
        let (left, right) = (matrix.block(.., ..1)?, matrix.block(.., 1..)?);
        rig.stream.task("fail", |_: TileMut<u32>| Err("no"), (left.whole(),))?;
        refused(rig.stream.synchronize(), NodeFailed, "no");
        assert_eq!(buffer.slice(1..2)?.to_vec()?, [0]);
        rig.stream.task("beside", set, (2, right.whole()))?;
        refused(buffer.slice(2..3)?.to_vec(), NodeFailed, "no");
        rig.stream.task("again", set, (1, left.whole()))?;
        assert_eq!(buffer.to_vec()?, [1, 2, 1, 2]);
        Ok(())
    });
}
