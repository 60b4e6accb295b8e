//! Random graphs, with kernels that take random times, equal a serial run.

use std::ops::Range;

use aqlgraph::{Buffer, Config, Device, Graph, Lanes, NodeId, Result};

use crate::common::Rng;
use crate::rig::{Rig, compile, gpu_test, mixed, over, processor};

const BUFFERS: usize = 6;
const LEN: usize = 400;

type Memory = Vec<Vec<u32>>;
type Place = (usize, Range<usize>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Mix,
    Fill,
    Copy,
    /// Mixes on the host.
    Host,
    /// Mixes if the first element of the source is 0.
    Unless,
}

#[derive(Clone, Debug)]
struct Op {
    kind: Kind,
    target: Place,
    source: Place,
    value: u32,
    is_enabled: bool,
}

impl Op {
    fn random(rng: &mut Rng, may_use_host: bool) -> Self {
        let kind = match rng.below(16) {
            0 if may_use_host => Kind::Host,
            1 if may_use_host => Kind::Unless,
            2..5 => Kind::Fill,
            5..8 => Kind::Copy,
            _ => Kind::Mix,
        };
        let (len, target) = (rng.range(1..150), rng.below(BUFFERS));
        let source = (target + rng.range(1..BUFFERS)) % BUFFERS;
        let [target, source] = [target, source].map(|buffer| {
            let start = rng.below(LEN - len);
            (buffer, start..start + len)
        });
        Self { kind, target, source, value: rng.below(3) as u32, is_enabled: true }
    }

    fn run_serially(&self, memory: &mut Memory) {
        let source = memory[self.source.0][self.source.1.clone()].to_vec();
        let target = &mut memory[self.target.0][self.target.1.clone()];
        match self.kind {
            _ if !self.is_enabled => {}
            Kind::Fill => target.fill(self.value),
            Kind::Copy => target.copy_from_slice(&source),
            Kind::Unless if source[0] != 0 => {}
            _ => mix(target, &source, self.value),
        }
    }

    fn add_to(&self, rig: &Rig, graph: &mut Graph, buffers: &[Buffer<u32>]) -> Result<NodeId> {
        let slice = |(buffer, range): &Place| buffers[*buffer].slice(range.clone());
        let (target, source) = (slice(&self.target)?, slice(&self.source)?);
        let args = (target.whole(), &source, target.len() as u32, self.value);
        match self.kind {
            Kind::Mix => graph.kernel(&rig.mix, over(&target), args).map(Into::into),
            Kind::Fill => graph.fill(&target, self.value),
            Kind::Copy => graph.copy(&target, &source),
            Kind::Host => {
                graph.host("mix", mix, (target.whole(), &source, self.value)).map(Into::into)
            }
            Kind::Unless => {
                let mut body = rig.graph();
                body.kernel(&rig.mix, over(&target), args)?;
                graph.if_else(&source.slice(..1)?, &rig.graph(), &body)
            }
        }
    }
}

fn mix(out: &mut [u32], input: &[u32], salt: u32) {
    out.iter_mut().zip(input).for_each(|(out, &input)| *out = mixed(*out, input, salt));
}

/// Launches a random graph on two streams without waiting, with updates in between.
fn check(rig: &Rig, lanes: Lanes, seed: u64) -> Result<()> {
    let mut rng = Rng::new(seed);
    let mut memory: Memory =
        (0..BUFFERS).map(|_| (0..LEN).map(|_| rng.below(2) as u32).collect()).collect();
    let mut buffers =
        memory.iter().map(|data| rig.device.upload(data)).collect::<Result<Vec<_>>>()?;
    buffers[0] = rig.device.host_zeros(LEN)?;
    buffers[0].write(&memory[0])?;

    let may_use_host = rng.one_in(2);
    let mut ops: Vec<Op> =
        (0..rng.range(1..120)).map(|_| Op::random(&mut rng, may_use_host)).collect();
    let edges: Vec<_> = (1..ops.len()).step_by(9).map(|to| (rng.below(to), to)).collect();
    let build = |ops: &[Op]| -> Result<_> {
        let mut graph = rig.graph();
        let nodes = ops
            .iter()
            .map(|op| op.add_to(rig, &mut graph, &buffers))
            .collect::<Result<Vec<_>>>()?;
        edges.iter().try_for_each(|&(from, to)| graph.add_edge(nodes[from], nodes[to]))?;
        Ok((graph, nodes))
    };
    let (graph, nodes) = build(&ops)?;
    let (mut exec, other) = (graph.instantiate_with(lanes)?, rig.device.stream()?);
    for _ in 0..5 {
        if rng.one_in(3) { &other } else { &rig.stream }.launch(&exec)?;
        ops.iter().for_each(|op| op.run_serially(&mut memory));

        let nth = rng.below(ops.len());
        if rng.one_in(2) && matches!(ops[nth].kind, Kind::Mix | Kind::Fill | Kind::Copy) {
            ops[nth].is_enabled ^= true;
            exec.set_enabled(nodes[nth], ops[nth].is_enabled)?;
        } else if rng.one_in(2) {
            ops[nth] = Op {
                kind: ops[nth].kind,
                is_enabled: ops[nth].is_enabled,
                ..Op::random(&mut rng, false)
            };
            exec.update(&build(&ops)?.0)?;
        }
    }
    for (buffer, expected) in buffers.iter().zip(&memory) {
        assert!(buffer.to_vec()? == *expected, "seed {seed}, {lanes:?}, {:?}", rig.device);
    }
    Ok(())
}

fn equal_a_serial_run(first_seed: u64) -> Result<()> {
    let code = compile(&[&format!("--offload-arch={}", processor(&Device::amd(0)?))]);
    let configs = [
        Config::new(),
        Config::new().queues(2).queue_size(64).packet_capture(false),
        Config::new().queue_size(64).max_signals(4),
    ];
    let mut seeds = first_seed..;
    for config in configs {
        let rig = Rig::of(Device::amd_with(0, config)?, &code)?;
        let profiler = rig.device.attach_profiler(1)?;
        check(&rig, Lanes::AtMost(4), seeds.next().unwrap())?;
        drop(profiler);
        for lanes in
            [Lanes::Auto, Lanes::AtMost(0), Lanes::AtMost(2), Lanes::AtMost(4), Lanes::Overlapped]
        {
            seeds.by_ref().take(3).try_for_each(|seed| check(&rig, lanes, seed))?;
        }
    }
    Ok(())
}

gpu_test!(with_barrier_value_packets ["MOCK_KFD_KERNEL_NS" = "15000", "MOCK_KFD_SEED" = "1", "MOCK_KFD_LOG" = ""],
    equal_a_serial_run(0));

gpu_test!(without_barrier_value_packets ["MOCK_KFD_KERNEL_NS" = "15000", "MOCK_KFD_SEED" = "2", "MOCK_KFD_LOG" = "",
    "MOCK_KFD_GFX" = "110000"], equal_a_serial_run(1000));

gpu_test!(with_arguments_in_device_memory ["MOCK_KFD_KERNEL_NS" = "15000", "MOCK_KFD_SEED" = "3", "MOCK_KFD_LOG" = "",
    "MOCK_KFD_GFX" = "90402", "MOCK_KFD_SMALL_BAR" = "0"], equal_a_serial_run(2000));
