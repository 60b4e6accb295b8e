//! Each of our fences is needed: with any kind of them narrowed, the emulator's caches give a wrong
//! result.
//!
//! A test runs its scenario once to learn which kinds it has, and then once with each narrowed. So a
//! new fence that does nothing fails a test, and one that is removed needs no change here.

use std::collections::BTreeSet;
use std::{env, fs};

use aqlgraph::raw::{self, Memory, MemoryKind, Region, Work};
use aqlgraph::{Buffer, Graph, Grid, Kernel, Lanes, Result, Stream};

use crate::harness::{SimulatedDriver, again, is_inside, succeed};
use crate::rig::{Rig, code, drain};

/// The compiled kernels, so that each run need not compile them.
const CODE: &str = "AQLGRAPH_TEST_CODE";

const LEN: usize = 1024;
const ROUNDS: u32 = 8;

/// A queue's first dispatch has this, since loading code has written the GPU's memory.
const AFTER_A_HOST_COPY: &[&str] = &["system acquire of mix", "system acquire of aqlgraph_"];

/// `spare` are the beginnings of kinds that the scenario cannot help having, and that another one needs.
fn needs_every_fence(spare: &[&str], scenario: fn(&Rig) -> Result<()>) {
    if is_inside() {
        let rig = Rig::new(0, &fs::read(env::var_os(CODE).unwrap()).unwrap()).unwrap();
        return scenario(&rig).unwrap();
    }
    let Some(driver) = SimulatedDriver::get() else { return };
    let folder = tempfile::tempdir().unwrap();
    let [image, log] = ["code", "fences"].map(|name| folder.path().join(name));
    fs::write(&image, code()).unwrap();
    let run = || {
        let mut command = again(driver);
        command.envs(driver.emulator("gfx90a")).env(CODE, &image);
        command
    };
    succeed(run().env("MOCK_KFD_FENCES", &log));
    let log = fs::read_to_string(log).unwrap();
    let is_spare =
        |kind: &str| spare.iter().chain(AFTER_A_HOST_COPY).any(|it| kind.starts_with(it));
    let kinds: BTreeSet<_> = log.lines().filter(|kind| !is_spare(kind)).collect();
    // That is how a failed test exits, and a timeout or the emulator's own limit does not.
    let fails =
        |kind| run().env("MOCK_KFD_NARROW", kind).output().unwrap().status.code() == Some(101);
    let idle: Vec<_> = kinds.iter().copied().filter(|&kind| !fails(kind)).collect();
    assert!(
        idle.is_empty() && !kinds.is_empty(),
        "of {kinds:#?}, nothing shows a need for {idle:#?}"
    );
}

fn address(pinned: &Buffer<u32>) -> Result<u64> {
    pinned.with(|words| words.as_ptr().addr() as u64)
}

/// Two pinned buffers, which the host reads and writes with no packet, and what they should hold.
struct Pair {
    mix: Kernel<(&'static mut [u32], &'static [u32], u32)>,
    /// By addresses, since work on a pinned buffer gets a barrier of its own.
    untracked: Kernel<(u64, u64, u32)>,
    buffers: [Buffer<u32>; 2],
    expected: [u32; 2],
}

/// Three steps, so that the last may meet on some compute unit what the first read there.
const STEPS: [[usize; 2]; 3] = [[0, 1], [1, 0], [0, 1]];
const GRID: Grid = Grid::groups(LEN / 64, 64);

fn after_steps(mut values: [u32; 2]) -> [u32; 2] {
    STEPS.iter().for_each(|&[out, input]| {
        values[out] = values[out].wrapping_mul(31).wrapping_add(values[input] ^ 5)
    });
    values
}

impl Pair {
    fn new(rig: &Rig) -> Result<Self> {
        let buffers = [rig.device.host_zeros(LEN)?, rig.device.host_zeros(LEN)?];
        Ok(Self { mix: rig.kernel("mix"), untracked: rig.kernel("mix"), buffers, expected: [0; 2] })
    }

    fn add_steps(&self, graph: &mut Graph) -> Result<()> {
        STEPS.iter().try_for_each(|&[out, input]| {
            graph
                .kernel(&self.mix, GRID, (self.buffers[out].whole(), &self.buffers[input], 5))
                .map(drop)
        })
    }

    fn addresses(&self) -> Result<[u64; 2]> {
        Ok([address(&self.buffers[0])?, address(&self.buffers[1])?])
    }

    fn launch_steps(&self, stream: &Stream, at: [u64; 2], steps: &[[usize; 2]]) -> Result<()> {
        steps.iter().try_for_each(|&[out, input]| {
            stream.kernel(&self.untracked, GRID, (at[out], at[input], 5))
        })
    }

    /// Gives the steps a new input each round, and checks their results.
    fn rounds(&mut self, mut run_steps: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        for round in 1..=ROUNDS {
            self.buffers[1].write(&[round; LEN])?;
            run_steps(self)?;
            self.expected = after_steps([self.expected[0], round]);
            for (buffer, value) in self.buffers.iter().zip(self.expected) {
                assert!(buffer.to_vec()? == [value; LEN], "round {round}");
            }
        }
        Ok(())
    }
}

#[test]
fn plain_launches() {
    needs_every_fence(&[], |rig| {
        Pair::new(rig)?.rounds(|pair| {
            pair.launch_steps(&rig.stream, pair.addresses()?, &STEPS)?;
            rig.stream.synchronize()
        })
    });
}

/// Each record invalidates its queue's caches before a kernel could meet a stale line.
#[test]
fn plain_launches_on_two_streams_with_events() {
    needs_every_fence(&["agent acquire"], |rig| {
        let (streams, event) = ([&rig.stream, &rig.device.stream()?], rig.device.event()?);
        Pair::new(rig)?.rounds(|pair| {
            let at = pair.addresses()?;
            for (stream, steps) in streams.into_iter().zip([&STEPS[..2], &STEPS[2..]]) {
                stream.wait_event(&event)?;
                pair.launch_steps(stream, at, steps)?;
                stream.record_event(&event)?;
            }
            event.wait()
        })
    });
}

/// The kernels use only the GPU's memory, so this is about the barriers around the copy engine's work.
#[test]
fn copy_engines_in_a_stream() {
    needs_every_fence(&[], |rig| {
        let own = Rows::new(rig, MemoryKind::Device)?;
        let (stage, size) = (rig.device.host_zeros::<u32>(8 * LEN)?, [8 * LEN * 4, 1, 1]);
        let staged = Region {
            address: address(&stage)? as usize,
            kind: Some(MemoryKind::Pinned),
            ..own.at(0)
        };
        // SAFETY: both are that long, and outlast the copies.
        let copy = |ends| unsafe { Work::copy(&rig.device, ends, size, None) }?.submit(&rig.stream);
        let (pair, at) =
            (Pair::new(rig)?, [0, LEN * 4].map(|offset| own.at(offset).address as u64));
        for round in 1..=ROUNDS {
            stage.write(&[round; 8 * LEN])?;
            copy([own.at(0), staged])?;
            pair.launch_steps(&rig.stream, at, &STEPS)?;
            copy([staged, own.at(0)])?;
            rig.stream.synchronize()?;
            assert!(stage.to_vec()?[..LEN] == [after_steps([round; 2])[0]; LEN], "round {round}");
        }
        Ok(())
    });
}

#[test]
fn a_graph_with_two_lanes() {
    needs_every_fence(&[], |rig| {
        let (mut pairs, mut graph) = ([Pair::new(rig)?, Pair::new(rig)?], Graph::new(&rig.device));
        pairs.iter().try_for_each(|pair| pair.add_steps(&mut graph))?;
        let exec = graph.instantiate_with(Lanes::AtMost(2))?;
        pairs[0].rounds(|_| rig.stream.run(&exec))?;
        pairs[1].expected = (0..ROUNDS).fold([0; 2], |values, _| after_steps(values));
        pairs[1].rounds(|_| rig.stream.run(&exec))
    });
}

/// Only the host nodes look, so this is about the barriers before those.
#[test]
fn host_nodes() {
    needs_every_fence(&[], |rig| {
        let (pair, mut graph, mut expected) = (Pair::new(rig)?, Graph::new(&rig.device), [0; 2]);
        for round in 1..=ROUNDS {
            pair.add_steps(&mut graph)?;
            let values = after_steps(expected);
            let look = move |out: &[u32], input: &mut [u32]| {
                assert!(*out == [values[0]; LEN] && *input == [values[1]; LEN], "round {round}");
                input.fill(round);
            };
            graph.host("look", look, (&pair.buffers[0], pair.buffers[1].whole()))?;
            expected = [values[0], round];
        }
        rig.stream.run(&graph.instantiate()?)
    });
}

/// Rows of bytes in the host's or the GPU's memory, for the built-in kernels.
struct Rows(Memory, MemoryKind);

impl Rows {
    const PITCH: usize = 256;
    const COUNT: usize = 1024;

    fn new(rig: &Rig, kind: MemoryKind) -> Result<Self> {
        Ok(Self(Memory::new(&rig.device, kind, Self::PITCH * Self::COUNT, 256)?, kind))
    }

    fn at(&self, offset: usize) -> Region {
        Region { address: self.0.address() + offset, pitch: [Self::PITCH, 0], kind: Some(self.1) }
    }

    /// The last byte of a box of `size`, in the host's memory.
    fn last_byte(&self, offset: usize, size: [usize; 3]) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.at(offset).end(size).unwrap() - 1)
    }
}

/// Two values pass, one after the other, through the same place in the GPU's memory.
fn copies(rig: &Rig, size: [usize; 3]) -> Result<()> {
    let (middle, pinned) =
        (Rows::new(rig, MemoryKind::Device)?, || Rows::new(rig, MemoryKind::Pinned));
    let (ends, mut graph, mut last) =
        ([[pinned()?, pinned()?], [pinned()?, pinned()?]], Graph::new(&rig.device), None);
    for [to, from] in
        ends.iter().flat_map(|[source, target]| [[&middle, source], [target, &middle]])
    {
        // SAFETY: the boxes are within the rows, which outlast the launches.
        let node = unsafe { Work::copy(&rig.device, [to.at(0), from.at(0)], size, None)? }
            .add_to(&mut graph)?;
        last.replace(node).map(|last| graph.add_edge(last, node)).transpose()?;
    }
    let exec = graph.instantiate()?;
    for round in 0..2 * ROUNDS as u8 {
        let values = [2 * round + 1, 2 * round + 2];
        // SAFETY: the bytes are the host's, and no launch is running when they are used.
        unsafe {
            ends.iter()
                .zip(values)
                .for_each(|([source, _], value)| *source.last_byte(0, size) = value);
            rig.stream.run(&exec)?;
            assert_eq!(ends.each_ref().map(|[_, target]| *target.last_byte(0, size)), values);
        }
    }
    Ok(())
}

#[test]
fn copies_in_one_row() {
    needs_every_fence(&[], |rig| copies(rig, [1000, 1, 1]));
}

#[test]
fn pitched_copies() {
    needs_every_fence(&[], |rig| copies(rig, [100, 10, 1]));
}

/// A fill reads only its arguments. Their blocks are reused, and no barrier invalidates the caches of a
/// launch's second queue.
fn fills(rig: &Rig, offset: usize, size: [usize; 3]) -> Result<()> {
    let targets = [Rows::new(rig, MemoryKind::Pinned)?, Rows::new(rig, MemoryKind::Pinned)?];
    // SAFETY: the boxes are within the rows, which outlast the launches.
    let fill =
        |nth: usize, value: u8| unsafe { Work::fill(targets[nth].at(offset), size, &[value]) };
    let mut graph = Graph::new(&rig.device);
    let nodes = [fill(0, 0)?.add_to(&mut graph)?, fill(1, 0)?.add_to(&mut graph)?];
    let mut exec = graph.instantiate_with(Lanes::AtMost(2))?;
    for value in 1..=200 {
        (0..2).try_for_each(|nth| fill(nth, value)?.set_in_exec(&mut exec, nodes[nth]))?;
        rig.stream.run(&exec)?;
        // SAFETY: the bytes are the host's, and no launch is running.
        let found = unsafe { targets.each_ref().map(|rows| *rows.last_byte(offset, size)) };
        assert_eq!(found, [value; 2]);
    }
    Ok(())
}

/// The arguments are not in the L2, so nothing else is stale.
const BARRIERS_ACQUIRE: &[&str] = &["system acquire of a barrier"];

#[test]
fn aligned_fills() {
    needs_every_fence(BARRIERS_ACQUIRE, |rig| fills(rig, 0, [1024, 1, 1]));
}

#[test]
fn unaligned_fills() {
    needs_every_fence(BARRIERS_ACQUIRE, |rig| fills(rig, 1, [7, 1, 1]));
}

/// A kernel has read one word of a line, and no barrier has followed it, when a copy engine writes the next.
#[test]
fn a_launch_after_the_hosts_copy() {
    needs_every_fence(&["agent ", "system acquire of a barrier"], |rig| {
        let (line, out) =
            (Memory::new(&rig.device, MemoryKind::Device, 64, 64)?, rig.device.host_zeros(1)?);
        let (load, to) = (rig.kernel::<(u64, u64)>("load_at"), address(&out)?);
        for round in 1..=ROUNDS {
            rig.stream.kernel(&load, Grid::single(), (to, line.address() as u64))?;
            drain();
            // SAFETY: no kernel uses that word meanwhile.
            unsafe {
                raw::copy(
                    &rig.device,
                    line.address() + 4,
                    (&raw const round).expose_provenance(),
                    4,
                )?
            };
            rig.stream.kernel(&load, Grid::single(), (to, line.address() as u64 + 4))?;
            rig.stream.synchronize()?;
            assert_eq!(out.to_vec()?, [round]);
        }
        Ok(())
    });
}
