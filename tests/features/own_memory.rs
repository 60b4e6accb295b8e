//! Buffers over memory that the program already has, and casts.

use std::sync::Arc;

use aqlgraph::ErrorKind::{Aliasing, InvalidArgument};
use aqlgraph::Shared;

use crate::rig::*;

#[test]
fn kernels_read_wrapped_memory_in_place() {
    both_ways(|rig| {
        let weights = Arc::<[u32]>::from([1, 2, 3]);
        let (wrapped, out) = (rig.device.wrap(Arc::clone(&weights))?, rig.device.zeros(2)?);
        let place = |x: &[u32], at: &mut [usize]| at[0] = x.as_ptr().addr();
        let at = rig.device.zeros(1)?;
        rig.stream.task("place", place, (&wrapped, at.whole()))?;
        rig.stream.kernel(&rig.add, ONE, (10, &wrapped.slice(1..)?, out.whole()))?;
        assert_eq!((at.to_vec()?[0], out.to_vec()?), (weights.as_ptr().addr(), vec![12, 13]));
        assert_eq!(wrapped.into_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn the_owner_lives_for_as_long_as_a_launch_uses_it_and_no_longer() {
    both_ways(|rig| {
        let (weights, [out], mut graph) = (Arc::<[u32]>::from([5]), rig.cells(), rig.graph());
        graph.kernel(&rig.add, ONE, (1, &rig.device.wrap(Arc::clone(&weights))?, out.whole()))?;
        let flag = rig.hold()?;
        rig.stream.launch(&graph.instantiate()?)?;
        drop(graph);
        assert_eq!(Arc::strong_count(&weights), 2);
        flag.set(1)?;
        rig.stream.synchronize()?;
        assert_eq!(value(&out), 6);
        eventually(|| Arc::strong_count(&weights) == 1);
        Ok(())
    });
}

#[test]
fn nothing_can_write_a_read_only_buffer() {
    once(|rig| {
        let (wrapped, [cell], mut graph) = (rig.device.wrap(vec![7u32])?, rig.cells(), rig.graph());
        let words = "read-only";
        refused(graph.kernel(&rig.store, ONE, (1, wrapped.whole())), InvalidArgument, words);
        refused(graph.task("t", |_: Shared<u32>| {}, (&wrapped,)), InvalidArgument, words);
        let matrix = wrapped.matrix(1, 1)?;
        let tile = |_: aqlgraph::TileMut<u32>| {};
        refused(graph.host("h", tile, (matrix.whole(),)), InvalidArgument, words);
        refused(graph.fill(&wrapped.cast::<u8>()?.slice(1..)?, 0), InvalidArgument, words);
        refused(graph.copy(&wrapped, &cell), InvalidArgument, words);
        refused(rig.stream.upload(&wrapped, &[1]), InvalidArgument, words);
        refused(wrapped.write(&[1]), InvalidArgument, words);
        refused(wrapped.with_mut(|_| ()), InvalidArgument, words);
        let node = graph.kernel(&rig.store, ONE, (1, cell.whole()))?;
        let mut exec = graph.instantiate()?;
        refused(exec.set_arg::<1, _>(node, wrapped.whole()), InvalidArgument, words);
        assert_eq!(value(&wrapped), 7);
        Ok(())
    });
}

#[test]
fn an_owner_that_was_lent_mutably_ends_with_what_was_written() {
    /// Its elements are inside it, so they would move with it.
    struct Reporter([u32; 2], Log);
    impl AsMut<[u32]> for Reporter {
        fn as_mut(&mut self) -> &mut [u32] {
            &mut self.0
        }
    }
    impl Drop for Reporter {
        fn drop(&mut self) {
            self.0.iter().for_each(|&element| self.1.push(element));
        }
    }
    both_ways(|rig| {
        let log = Log::default();
        let wrapped = rig.device.wrap_mut(Reporter([1, 2], log.clone()))?;
        rig.stream.kernel(
            &rig.add,
            ONE,
            (10, &wrapped.slice(..1)?, wrapped.slice(1..)?.whole()),
        )?;
        drop(wrapped);
        rig.stream.synchronize()?;
        eventually(|| log.entries() == [1, 11]);
        Ok(())
    });
}

#[test]
fn a_cast_checks_size_and_alignment() {
    once(|rig| {
        let bytes = rig.device.upload(&[1u32, 2, 3, 4])?.cast::<u8>()?;
        assert_eq!(bytes.slice(4..)?.cast::<[u32; 3]>()?.to_vec()?, [[2, 3, 4]]);
        assert_eq!(bytes.slice(4..)?.cast::<u32>()?.slice(1..2)?.to_vec()?, [3]);
        refused(bytes.slice(..6)?.cast::<u32>(), InvalidArgument, "6 bytes are no whole number");
        refused(bytes.slice(2..6)?.cast::<u32>(), InvalidArgument, "not aligned to the 4 bytes");
        refused(bytes.cast::<()>(), InvalidArgument, "zero-sized");
        refused(rig.device.wrap(vec![(); 3]), InvalidArgument, "zero-sized");
        assert_eq!(rig.device.wrap(Vec::<u8>::new())?.cast::<u64>()?.with(<[u64]>::len)?, 0);

        let mut graph = rig.graph();
        let scratch = graph.scratch::<u8>(16)?;
        refused(scratch.slice(1..9)?.cast::<u64>(), InvalidArgument, "not aligned");
        let aligned = |x: &[u64]| assert!(x.as_ptr().is_aligned() && x.len() == 1);
        graph.task("aligned", aligned, (&scratch.slice(8..)?.cast()?,))?;
        rig.run(&graph)
    });
}

#[test]
fn a_cast_is_the_same_memory_to_edges_and_to_the_aliasing_check() {
    both_ways(|rig| {
        let (words, mut graph) = (rig.device.zeros::<u32>(2)?, rig.graph());
        let (bytes, mixed) = (words.cast::<u8>()?, |_: &[u8], _: &mut [u32]| {});
        refused(
            graph.task("t", mixed, (&bytes.slice(3..5)?, words.slice(1..)?.whole())),
            Aliasing,
            "",
        );
        graph.fill(&bytes.slice(4..)?, 1)?;
        graph.copy(&words.slice(..1)?, &words.slice(1..)?)?;
        assert_eq!(graph.edges().len(), 1);
        rig.run(&graph)?;
        assert_eq!(words.to_vec()?, [0x0101_0101; 2]);
        Ok(())
    });
}

#[test]
fn an_adopted_vector_comes_back_only_as_its_own_type() {
    once(|rig| {
        let data = vec![1u32, 2];
        let at = data.as_ptr().addr();
        let there_and_back = rig.device.adopt(data)?.cast::<u8>()?.cast::<u32>()?;
        let data = there_and_back.into_vec()?;
        assert_eq!(data.as_ptr().addr(), at);
        let less_aligned = rig.device.adopt(data)?.cast::<[u8; 4]>()?;
        let copy = less_aligned.into_vec()?;
        assert!(copy.as_ptr().addr() != at && copy == [1u32, 2].map(u32::to_ne_bytes));
        Ok(())
    });
}
