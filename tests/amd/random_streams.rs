//! Random calls on several streams give what they would if each were waited for.

use aqlgraph::{Buffer, Config, Device, Result, raw};

use crate::harness;
use crate::rig::{Rig, compile, gpu_test, mixed, over, processor};

/// Long enough for a copy engine. Kernels use only the start.
const LEN: usize = 4200;
const MIXED: usize = 64;

fn run(seed: u64, code: &[u8], calls: usize) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let config = Config::new().queues(rng.usize(1..=4)).queue_size(64 << rng.u32(0..3));
    let config = config.max_batch_size([4, 40, 1000][rng.usize(..3)]).max_signals(16);
    let rig = Rig::of(Device::amd_with(0, config)?, code)?;
    let device = &rig.device;
    let streams = (0..4).map(|_| device.stream()).collect::<Result<Vec<_>>>()?;
    let events = [device.event()?, device.event()?];
    let make = |nth| if nth == 0 { device.host_zeros(LEN) } else { device.zeros(LEN) };
    let buffers = (0..4).map(make).collect::<Result<Vec<Buffer<u32>>>>()?;
    let starts = buffers.iter().map(|it| it.slice(..MIXED)).collect::<Result<Vec<_>>>()?;
    let mut model = vec![[0u32; MIXED]; buffers.len()];

    // It adds 1 to two buffers on two lanes, between a wait and a record if it has event nodes.
    let exec_with = |has_events: bool| {
        let mut graph = rig.graph();
        let adds = [rig.add(&mut graph, &starts[2], 1)?, rig.add(&mut graph, &starts[3], 1)?];
        if has_events {
            let (wait, record) = (graph.wait_event(&events[0])?, graph.record_event(&events[1])?);
            for add in adds {
                graph.add_edge(wait, add).and(graph.add_edge(add, record))?;
            }
        }
        graph.instantiate_with(2)
    };
    let execs = [exec_with(false)?, exec_with(true)?];

    let mut profiler = None;
    for call in 0..calls {
        let (stream, event) = (&streams[rng.usize(..4)], &events[rng.usize(..2)]);
        let (to, salt) = (rng.usize(..4), rng.u32(..));
        let from = (to + rng.usize(1..4)) % 4;
        match rng.u32(0..20) {
            0..7 => {
                let args = (starts[to].whole(), &starts[from], MIXED as u32, salt);
                stream.kernel(&rig.mix, over(&starts[to]), args)?;
                model[to] = std::array::from_fn(|i| mixed(model[to][i], model[from][i], salt));
            }
            7 | 8 => {
                stream.copy(&buffers[to], &buffers[from])?;
                model[to] = model[from];
            }
            9..12 => {
                let exec = &execs[rng.usize(..2)];
                if rng.bool() {
                    raw::wait_for_room(stream)?;
                    assert!(raw::try_launch_unticketed(stream, exec)?);
                } else {
                    drop(stream.launch(exec)?)
                }
                model[2..].iter_mut().flatten().for_each(|value| *value = value.wrapping_add(1));
            }
            12 | 13 => stream.record_event(event)?,
            14 | 15 => stream.wait_event(event)?,
            16 if rng.bool() => event.wait()?,
            16 => {
                stream.host("set", move |all: &mut [u32]| all.fill(salt), (starts[to].whole(),))?;
                model[to] = [salt; MIXED];
            }
            17 => {
                starts[to].slice(..16)?.write(&[salt; 16])?;
                model[to][..16].fill(salt);
            }
            18 => assert_eq!(starts[to].to_vec()?, model[to], "seed {seed}, call {call}"),
            _ if rng.u32(0..4) > 0 => drop(profiler.take()),
            _ => profiler = Some(device.attach_profiler(1000)?),
        }
    }
    streams.iter().try_for_each(|stream| stream.synchronize())?;
    for (start, expected) in starts.iter().zip(model) {
        assert_eq!(start.to_vec()?, expected, "seed {seed}");
    }
    Ok(())
}

fn run_seeds(seeds: std::ops::Range<u64>, calls: usize) -> Result<()> {
    let code = compile(&[&format!("--offload-arch={}", processor(&Device::amd(0)?))]);
    seeds.into_iter().try_for_each(|seed| run(seed, &code, calls))
}

gpu_test!(
    with_barrier_value_packets["MOCK_KFD_KERNEL_NS" = "30000", "MOCK_KFD_SEED" = "1", "MOCK_KFD_LOG" = ""],
    run_seeds(0..12, 400)
);

gpu_test!(
    without_them["MOCK_KFD_GFX" = "110000", "MOCK_KFD_KERNEL_NS" = "30000", "MOCK_KFD_SEED" = "2", "MOCK_KFD_LOG" = ""],
    run_seeds(12..24, 400)
);

#[test]
fn on_the_emulator_with_its_caches() -> Result<()> {
    match harness::on_emulator(
        "gfx1100",
        &[("MOCK_KFD_KERNEL_NS", "30000"), ("MOCK_KFD_SEED", "3")],
    ) {
        Some(_) => run_seeds(24..30, 300),
        None => Ok(()),
    }
}
