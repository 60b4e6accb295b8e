//! Checks of results. Each repeats its work with new values, so that a stale cache or a missing wait
//! shows.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use aqlgraph::raw::{self, Memory, MemoryKind, Region, Work};
use aqlgraph::{Config, Graph, Grid, Lanes};

use super::gpu::{Gpu, compare, over};

const LEN: usize = 20_000;

fn mix(out: &mut [u32], input: &[u32], salt: u32) {
    out.iter_mut()
        .zip(input)
        .for_each(|(out, x)| *out = out.wrapping_mul(31).wrapping_add(x ^ salt));
}

pub fn fills_and_copies(gpu: &Gpu) -> Result<()> {
    let source: Vec<u8> = (0..300_000u32).map(|n| (n % 251) as u8).collect();
    let (from, to) = (gpu.device.upload(&source)?, gpu.device.zeros(source.len())?);
    let (pinned, mut expected) = (gpu.device.host_zeros(source.len())?, vec![0; source.len()]);
    for (round, len) in [1, 17, 255, 4099, 65_536, 140_001].into_iter().enumerate() {
        let (filled, copied) = (3 * round..3 * round + len, 150_000 + round..150_000 + round + len);
        gpu.stream.fill(&to.slice(filled.clone())?, round as u8 + 1)?;
        gpu.stream.copy(&to.slice(copied.clone())?, &from.slice(7..7 + len)?)?;
        gpu.stream.copy(&pinned, &to)?;
        expected[filled].fill(round as u8 + 1);
        expected[copied].copy_from_slice(&source[7..7 + len]);
        compare(&to.to_vec()?, &expected)?;
        compare(&pinned.to_vec()?, &expected)?;
    }
    Ok(())
}

pub fn pitched(gpu: &Gpu) -> Result<()> {
    const PITCH: usize = 101;
    let mut found = vec![0u8; 2000 * PITCH];
    let memory = Memory::new(&gpu.device, MemoryKind::Device, found.len(), 16)?;
    let at = |x| Region {
        address: memory.address() + x,
        pitch: [PITCH, 1000 * PITCH],
        kind: Some(MemoryKind::Device),
    };
    // SAFETY: all boxes are within the memory, and the copy's two are apart.
    unsafe {
        raw::copy(&gpu.device, memory.address(), found.as_ptr() as usize, found.len())?;
        Work::fill(at(1), [38, 1000, 2], &[1, 2])?.submit(&gpu.stream)?;
        Work::copy(&gpu.device, [at(50), at(2)], [37, 1000, 2], None)?.submit(&gpu.stream)?;
        gpu.stream.synchronize()?;
        raw::copy(&gpu.device, found.as_mut_ptr() as usize, memory.address(), found.len())?;
    }
    let byte = |x: usize| match x {
        1..39 | 50..87 => 2 - x as u8 % 2,
        _ => 0,
    };
    compare(&found, &(0..PITCH).map(byte).collect::<Vec<_>>().repeat(2000))
}

pub fn positions(gpu: &Gpu) -> Result<()> {
    let out = gpu.device.zeros(300 * 256)?;
    gpu.run("positions", over(&out).with_shared_bytes(1024), &out, 0)?;
    compare(
        &out.to_vec()?,
        &(0..300 * 256).map(|item| 300_000_000 + (item ^ 255)).collect::<Vec<_>>(),
    )
}

/// The kernel needs more private memory than any before it, so ROCr must find that for its queue.
pub fn recursion(gpu: &Gpu) -> Result<()> {
    let out = gpu.device.zeros(1024)?;
    gpu.run("recurse", over(&out), &out, 8)?;
    compare(&out.to_vec()?, &(0..1024).map(|item| 8 * item + 36).collect::<Vec<_>>())
}

pub fn short_workgroups(gpu: &Gpu) -> Result<()> {
    for items in [100, 1000] {
        let data = gpu.device.zeros(1024)?;
        gpu.stream.kernel(&gpu.add, Grid::items(items, 256), (data.whole(), 1024, 1))?;
        compare(&data.to_vec()?, &(0..1024).map(|at| u32::from(at < items)).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// The GPU's own instruction for this does nothing in fine-grained memory.
pub fn float_atomics(gpu: &Gpu) -> Result<()> {
    let sum = gpu.device.zeros(1)?;
    gpu.run("count_in_float", Grid::groups(4, 256), &sum, 0)?;
    compare(&sum.to_vec()?, &[1024f32.to_bits()])
}

/// Layers of four nodes, each of which reads a neighbour's result from the layer before.
pub fn branches(gpu: &Gpu) -> Result<()> {
    for lanes in [Lanes::AtMost(4), Lanes::Auto, Lanes::Overlapped] {
        let mut expected: Vec<Vec<u32>> = (0..8).map(|n| (n..n + LEN as u32).collect()).collect();
        let buffers =
            expected.iter().map(|data| gpu.device.upload(data)).collect::<Result<Vec<_>, _>>()?;
        let nodes = (0..24).map(|n| (n % 8, (n + 4) % 8 / 4 * 4 + (n + 1) % 4, n as u32));
        let mut graph = Graph::new(&gpu.device);
        for (out, input, salt) in nodes.clone() {
            gpu.mix(&mut graph, &buffers[out], &buffers[input], salt)?;
        }
        let exec = graph.instantiate_with(lanes)?;
        for _ in 0..4 {
            gpu.stream.launch(&exec)?;
            for (out, input, salt) in nodes.clone() {
                let [out, input] = expected.get_disjoint_mut([out, input])?;
                mix(out, input, salt);
            }
        }
        buffers
            .iter()
            .zip(&expected)
            .try_for_each(|(buffer, data)| compare(&buffer.to_vec()?, data))?;
    }
    Ok(())
}

pub fn updates(gpu: &Gpu) -> Result<()> {
    let (data, mut graph) = (gpu.device.zeros(300)?, Graph::new(&gpu.device));
    let node = gpu.add(&mut graph, &data, 0)?;
    let mut exec = graph.instantiate()?;
    for amount in 1..=3000 {
        exec.set_args(node, (data.whole(), 300, amount))?;
        gpu.stream.launch(&exec)?;
    }
    compare(&data.to_vec()?, &[3000 * 3001 / 2; 300])
}

/// Copies of this size go to a copy engine, which knows nothing of the GPU's caches.
pub fn copy_engines(gpu: &Gpu) -> Result<()> {
    let (pinned, own) = (gpu.device.host_zeros(LEN)?, gpu.device.zeros(LEN)?);
    for round in 1..=8 {
        pinned.write(&vec![1000 * round; LEN])?;
        gpu.stream.copy(&own, &pinned)?;
        gpu.stream.kernel(&gpu.add, over(&own), (own.whole(), LEN as u32, round))?;
        gpu.stream.copy(&pinned, &own)?;
        compare(&pinned.to_vec()?, &vec![1001 * round; LEN])?;
    }
    Ok(())
}

/// Each slot of the ring, and each block of arguments, is used again and again.
pub fn small_ring(gpu: &Gpu) -> Result<()> {
    let gpu = gpu.reopen(Config::new().queue_size(64))?;
    let data = gpu.device.zeros(64)?;
    for amount in 1..=3000 {
        gpu.stream.kernel(&gpu.add, over(&data), (data.whole(), 64, amount))?;
    }
    compare(&data.to_vec()?, &[3000 * 3001 / 2; 64])
}

/// The buffers are small, so that the GPU's caches keep them from one launch to the next.
pub fn inputs(gpu: &Gpu) -> Result<()> {
    let (own, pinned) = (gpu.device.zeros(256)?, gpu.device.host_zeros(256)?);
    let (out, mut graph) = (gpu.device.zeros(256)?, Graph::new(&gpu.device));
    (0..100).try_for_each(|salt| {
        [&own, &pinned].into_iter().try_for_each(|input| gpu.mix(&mut graph, &out, input, salt))
    })?;
    let (exec, mut expected) = (graph.instantiate()?, [0; 256]);
    for step in 1..=12 {
        let data = [[step; 256], [step * 1000; 256]];
        for (buffer, data) in [&own, &pinned].into_iter().zip(&data) {
            // By a kernel in the stream's order, or else by a copy engine or the host itself.
            if step % 2 == 0 { gpu.stream.upload(buffer, data) } else { buffer.write(data) }?;
        }
        gpu.stream.launch(&exec)?;
        (0..100).for_each(|salt| data.iter().for_each(|input| mix(&mut expected, input, salt)));
    }
    compare(&out.to_vec()?, &expected)
}

pub fn host_nodes(gpu: &Gpu) -> Result<()> {
    let (pinned, own) = (gpu.device.host_zeros(1000)?, gpu.device.zeros(1000)?);
    let ((sender, seen), mut graph) = (channel(), Graph::new(&gpu.device));
    gpu.add(&mut graph, &pinned, 1)?;
    let look = move |pinned: &mut [u32]| {
        pinned.iter_mut().for_each(|value| *value += 10);
        sender.send(pinned.iter().sum::<u32>() / 1000)
    };
    graph.host("look", look, (pinned.whole(),))?;
    graph.copy(&own, &pinned)?;
    let (exec, other) = (graph.instantiate()?, gpu.device.stream()?);
    for _ in 0..100 {
        gpu.stream.launch(&exec)?;
        other.kernel(&gpu.add, over(&own), (own.whole(), 1000, 100))?;
        other.copy(&pinned, &own)?;
    }
    compare(&pinned.to_vec()?, &[11_100; 1000])?;
    compare(
        &seen.try_iter().collect::<Vec<_>>(),
        &(0..100).map(|n| 111 * n + 11).collect::<Vec<_>>(),
    )
}

pub fn while_loop(gpu: &Gpu) -> Result<()> {
    let (left, total) = (gpu.device.upload(&[100u32])?, gpu.device.zeros(1000)?);
    let (mut body, mut graph) = (Graph::new(&gpu.device), Graph::new(&gpu.device));
    gpu.add(&mut body, &left, u32::MAX)?;
    gpu.add(&mut body, &total, 3)?;
    graph.while_loop(&left, &body)?;
    let ticket = gpu.stream.launch(&graph.instantiate()?)?;
    ticket.wait_timeout(Duration::from_secs(5)).inspect_err(|_| {
        _ = ticket.cancel().and_then(|()| ticket.wait());
    })?;
    compare(&total.to_vec()?, &[300; 1000])
}

pub fn times(gpu: &Gpu) -> Result<()> {
    let (data, mut graph) = (gpu.device.zeros(LEN)?, Graph::new(&gpu.device));
    (0..10).try_for_each(|_| gpu.add(&mut graph, &data, 1).map(drop))?;
    let (exec, start, end, began) =
        (graph.instantiate()?, gpu.device.event()?, gpu.device.event()?, Instant::now());
    gpu.stream.record_event(&start)?;
    let profile = gpu.stream.profile(&exec)?;
    gpu.stream.record_event(&end)?;
    end.wait()?;
    let (by_host, by_events) = (began.elapsed(), end.elapsed_since(&start)?);
    let in_kernels: Duration = profile.records().map(|record| record.duration()).sum();
    ensure!(
        profile.len() == 10
            && !in_kernels.is_zero()
            && in_kernels < by_events
            && by_events < by_host,
        "{} kernels took {in_kernels:?}, between events {by_events:?} apart, within {by_host:?}",
        profile.len()
    );
    compare(&data.to_vec()?, &vec![10; LEN])
}
