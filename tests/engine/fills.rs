//! Fills and copies at every alignment change their own bytes and no others.

use aqlgraph::bytemuck::{self, Pod};
use aqlgraph::{Device, Graph, Result};

use crate::support::{device, test};

/// In bytes: around one aligned unit, where a fill is first split, and over several workgroups.
const LENGTHS: [usize; 9] = [0, 1, 15, 17, 255, 256, 257, 1001, 150_001];

fn check_fill_and_copy<T: Pod>(device: &Device) -> Result<()> {
    let size = size_of::<T>();
    let pattern: Vec<u8> = (0..size).map(|n| (n % 199) as u8 + 1).collect();
    let stream = device.stream()?;
    for bytes in LENGTHS {
        let len = bytes.div_ceil(size);
        for start in (0..17).step_by(if bytes > 2000 { 7 } else { 1 }) {
            let [filled, copied] = [device.zeros::<T>(len + 40)?, device.zeros(len + 40)?];
            let (target, mut graph) = (filled.slice(start..start + len)?, Graph::new(device));
            graph.fill(&target, bytemuck::pod_read_unaligned(&pattern))?;
            graph.copy(&copied.slice(3..3 + len)?, &target)?;
            stream.run(&graph.instantiate()?)?;
            for (buffer, start) in [(filled, start), (copied, 3)] {
                let mut expected = vec![0; buffer.len() * size];
                expected[start * size..][..len * size].copy_from_slice(&pattern.repeat(len));
                let is_right = buffer.with(|all| bytemuck::cast_slice::<T, u8>(all) == expected)?;
                assert!(is_right, "{len} elements of {size} bytes from element {start}");
            }
        }
    }
    Ok(())
}

#[test]
fn elements_that_divide_an_aligned_unit() {
    test(|| {
        let device = device(2, true)?;
        check_fill_and_copy::<u8>(&device)?;
        check_fill_and_copy::<u16>(&device)?;
        check_fill_and_copy::<u64>(&device)?;
        check_fill_and_copy::<[u8; 16]>(&device)
    });
}

#[test]
fn elements_of_odd_sizes() {
    test(|| {
        let device = device(2, false)?;
        check_fill_and_copy::<[u8; 3]>(&device)?;
        check_fill_and_copy::<[u32; 3]>(&device)?;
        check_fill_and_copy::<[u8; 33]>(&device)?;
        check_fill_and_copy::<[u8; 4095]>(&device)
    });
}

#[test]
fn an_unaligned_fill_owns_three_packets_whose_arguments_outlast_other_work() {
    test(|| {
        let device = device(2, true)?;
        let (mut graph, stream) = (Graph::new(&device), device.stream()?);
        let (buffer, other) = (device.zeros(1000)?, device.zeros(1000)?);
        graph.fill(&buffer.slice(3..998)?, 7u8)?;
        let exec = graph.instantiate()?;
        assert_eq!((exec.plan()?.packet_count(), exec.plan()?.barrier_count()), (4, 1));
        (0..1000).try_for_each(|n| stream.fill(&other.slice(n..)?, 9u8))?;
        stream.run(&exec)?;
        assert_eq!(buffer.to_vec()?, [&[0; 3][..], &[7; 995], &[0; 2]].concat());
        Ok(())
    });
}
