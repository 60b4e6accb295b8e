//! Fills whose number of packets depends on their alignment.

use aqlgraph::Lanes;

use crate::heap::bytes_allocated_by;
use crate::rig::*;

#[test]
fn a_fill_that_outgrows_its_slots_needs_no_new_plan() {
    const FILLS: usize = 200;
    for first_len in [0, 100, 101] {
        both_ways(move |rig| {
            let (buffer, mut graph) = (rig.device.zeros::<u32>(FILLS * 128)?, rig.graph());
            let part = |n: usize, skip: usize, len: usize| {
                buffer.slice(n * 128 + skip..n * 128 + skip + len).unwrap()
            };
            let fills: Vec<_> =
                (0..FILLS).map(|n| graph.fill(&part(n, 0, first_len), 1).unwrap()).collect();
            let mut exec = graph.instantiate()?;
            let one_plan = bytes_allocated_by(|| graph.instantiate().map(drop))?;
            let updates = bytes_allocated_by(|| {
                (0..FILLS).try_for_each(|n| exec.set_fill(fills[n], &part(n, 1, 100), 0x0102_0304))
            })?;
            assert!(updates < 20 * one_plan, "{updates} bytes, where a plan takes {one_plan}");
            rig.stream.run(&exec)?;
            let expected = [&[0][..], &[0x0102_0304; 100], &[0; 27]].concat();
            assert_eq!(buffer.to_vec()?, expected.repeat(FILLS));
            Ok(())
        });
    }
}

#[test]
fn the_parts_of_a_fill_overlap_only_where_lanes_do() {
    both_ways(|rig| {
        let (buffer, mut graph) = (rig.device.zeros(1000)?, rig.graph());
        graph.fill(&buffer.slice(3..998)?, 7u8)?;
        for (lanes, bits) in
            [(Lanes::Overlapped, [true, false, false, true]), (1.into(), [true; 4])]
        {
            let plan = graph.instantiate_with(lanes)?.plan()?;
            let packets = plan.lanes()[0].packets().iter();
            assert_eq!(packets.map(|packet| packet.header().barrier()).collect::<Vec<_>>(), bits);
        }
        Ok(())
    });
}
