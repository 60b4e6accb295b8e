//! Windows, empty and growing grids, and what kernels return.

use std::num::ParseIntError;

use aqlgraph::ErrorKind::{Aliasing, InvalidArgument, NodeFailed};
use aqlgraph::{Grid, Window, Workgroup};

use crate::rig::*;

#[test]
fn a_window_is_its_chunk_and_halo_within_the_buffer() {
    fn ends(wg: &Workgroup, x: Window<u32>, out: &mut [[u32; 3]]) {
        let (first, last) = (x.range().start, x.range().end - 1);
        assert_eq!(x[x.range()], x[first..=last]);
        out[0] = [x[first], x[wg.items()][0], x[last]];
    }
    both_ways(|rig| {
        let x = rig.device.adopt((99..110).collect())?.slice(1..)?;
        let (ends, out) = (rig.device.kernel("ends", ends)?, rig.device.zeros(3)?);
        for (halo, expected) in [
            (0, [[100, 100, 103], [104, 104, 107], [108, 108, 109]]),
            (3, [[100, 100, 106], [101, 104, 109], [105, 108, 109]]),
            (usize::MAX, [[100, 100, 109], [100, 104, 109], [100, 108, 109]]),
        ] {
            rig.stream.kernel(&ends, Grid::items(10, 4), (x.windows(4, halo), out.chunks(1)))?;
            assert_eq!(out.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn an_index_outside_a_window_fails_the_launch() {
    type Peek = fn(Window<u8>);
    let cases: [(Peek, &str); 7] = [
        (|x| _ = x[2], "2 is outside"),
        (|x| _ = x[9], "9 is outside"),
        (|x| _ = &x[2..4], "2..4 is outside"),
        (|x| _ = &x[4..=9], "4..10 is outside"),
        (|x| _ = &x[4..], "4..12 is outside"),
        (|x| _ = &x[..4], "0..4 is outside"),
        (|x| _ = &x[..], "0..12 is outside this workgroup's window, which is 3..9"),
    ];
    once(move |rig| {
        let x = rig.device.zeros::<u8>(12)?;
        for (peek, words) in cases {
            let middle = move |wg: &Workgroup, x: Window<u8>| {
                if wg.index() == 1 {
                    peek(x);
                }
            };
            let middle = rig.device.kernel("middle", middle)?;
            rig.stream.kernel(&middle, Grid::items(12, 4), (x.windows(4, 1),))?;
            refused(rig.stream.synchronize(), NodeFailed, words);
        }
        Ok(())
    });
}

#[test]
fn windows_must_suit_the_grid_and_may_not_be_written() {
    once(|rig| {
        let (x, y, mut graph) = (rig.device.zeros(8)?, rig.device.zeros(8)?, rig.graph());
        let idle = rig.device.kernel("idle", |_: &Workgroup, _: Window<u8>, _: &mut [u8]| {})?;
        let mut add = |windows| graph.kernel(&idle, Grid::items(8, 4), (windows, y.chunks(4)));
        refused(add(x.windows(0, 1)), InvalidArgument, "chunks of 0 elements");
        refused(add(x.windows(2, 1)), InvalidArgument, "has 4 windows, but the grid has 2");
        refused(add(x.windows(5, 1)), InvalidArgument, "chunks of 5 elements");
        refused(add(y.windows(4, 0)), Aliasing, "overlap");
        Ok(())
    });
}

#[test]
fn a_grid_and_its_chunks_grow_and_shrink_together_down_to_nothing() {
    both_ways(|rig| {
        let (out, mut graph) = (rig.device.zeros(10)?, rig.graph());
        let none = out.slice(..0)?;
        let node = graph.kernel(&rig.store, Grid::items(0, 4), (9, none.chunks(4)))?;
        let mut exec = graph.instantiate()?;
        rig.stream.run(&exec)?;
        for (value, len) in [(1, 3), (2, 10), (3, 0), (4, 5), (5, 1), (6, 0)] {
            let part = out.slice(..len)?;
            exec.set_grid_and_args(node, Grid::items(len, 4), (value, part.chunks(4)))?;
            rig.stream.launch(&exec)?;
        }
        assert_eq!(out.to_vec()?, [5, 4, 4, 4, 4, 2, 2, 2, 2, 2]);
        Ok(())
    });
}

#[test]
fn an_empty_grid_runs_nothing_unless_that_would_leave_a_chunk_out() {
    both_ways(|rig| {
        let never = rig.device.kernel("never", |_: &Workgroup| panic!("it ran"))?;
        let ([cell], mut graph) = (rig.cells(), rig.graph());
        for grid in [Grid::items(0, 1), Grid::groups(0, 64), Grid::items_2d([4, 0], [1, 1])] {
            graph.kernel(&never, grid, ())?;
            rig.stream.kernel(&never, grid, ())?;
            rig.stream.kernel(&rig.store, grid, (1, cell.slice(..0)?.whole()))?;
            let left_out = graph.kernel(&rig.store, grid, (1, cell.whole()));
            refused(left_out, InvalidArgument, "has 1 chunks, but the grid has 0 workgroups");
        }
        rig.run(&graph)
    });
}

#[test]
fn a_kernel_s_error_fails_the_launch_and_can_be_downcast() {
    fn parse(wg: &Workgroup, text: &[u8], out: &mut [u32]) -> Result<(), ParseIntError> {
        out[0] = String::from_utf8_lossy(&text[wg.items()]).parse()?;
        Ok(())
    }
    both_ways(|rig| {
        let parse = rig.device.kernel("parse", parse)?;
        for (text, expected) in [("1234", Some(vec![12, 34])), ("12x4", None), ("x", None)] {
            let (bytes, grid) = (rig.device.upload(text.as_bytes())?, Grid::items(text.len(), 2));
            let out = rig.device.zeros(grid.group_count()[0])?;
            rig.stream.kernel(&parse, grid, (&bytes, out.chunks(1)))?;
            if let Err(error) = rig.stream.synchronize() {
                assert!(error.node_error().unwrap().is::<ParseIntError>(), "{error}");
            }
            assert_eq!(out.to_vec().ok(), expected);
        }
        Ok(())
    });
}

#[test]
fn a_task_can_be_disabled_and_keeps_its_state() {
    both_ways(|rig| {
        let ([out], mut graph, mut calls) = (rig.cells(), rig.graph(), 0);
        let count = move |out: &mut [u32]| (calls += 1, out[0] = calls).1;
        let node = graph.task("count", count, (out.whole(),))?;
        let mut exec = graph.instantiate()?;
        for (is_enabled, expected) in [(true, 1), (false, 1), (false, 1), (true, 2)] {
            exec.set_enabled(node, is_enabled)?;
            rig.stream.run(&exec)?;
            assert_eq!(value(&out), expected);
        }
        Ok(())
    });
}
