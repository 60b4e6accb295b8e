//! Code objects and what their kernels need: targets, services, the heap, argument memory.

use std::process::Command;
use std::sync::Barrier;

use aqlgraph::raw::{self, RawKernel};
use aqlgraph::{Config, Device, ErrorKind, Graph, Grid, Result, Workgroup};

use crate::harness::{repository, succeed};
use crate::log::logged;
use crate::mutate;
use crate::rig::{Rig, compile, gpu_test, notes, paused, placement, processor};

/// Runs a fill, a copy, and a kernel that is compiled for `target`.
fn runs_code_for(expected: &str, target: &str) -> Result<()> {
    let device = Device::amd(0)?;
    assert_eq!(processor(&device), expected);
    let rig = Rig::of(
        device,
        &compile(&[&format!("--offload-arch={target}"), "-mcode-object-version=6"]),
    )?;
    let (a, b, mut graph) = (rig.device.zeros(100)?, rig.device.zeros(100)?, rig.graph());
    graph.fill(&a, 2)?;
    rig.add(&mut graph, &a, 3)?;
    graph.copy(&b, &a)?;
    rig.stream.run(&graph.instantiate()?)?;
    assert_eq!(b.to_vec()?, [5; 100]);
    Ok(())
}

gpu_test!(
    gfx906_runs_generic_code["MOCK_KFD_GFX" = "90006"],
    runs_code_for("gfx906", "gfx9-generic")
);
gpu_test!(gfx908_runs_its_own["MOCK_KFD_GFX" = "90008"], runs_code_for("gfx908", "gfx908:xnack-"));
gpu_test!(
    gfx1012_runs_generic_code["MOCK_KFD_GFX" = "100102"],
    runs_code_for("gfx1012", "gfx10-1-generic")
);
gpu_test!(
    gfx1151_runs_generic_code["MOCK_KFD_GFX" = "110501"],
    runs_code_for("gfx1151", "gfx11-generic")
);
gpu_test!(
    gfx1201_runs_generic_code["MOCK_KFD_GFX" = "120001"],
    runs_code_for("gfx1201", "gfx12-generic")
);

gpu_test!(what_the_device_cannot_run_is_refused_by_name["MOCK_KFD_NO_ATOMICS" = "1"], {
    let rig = Rig::new()?;
    let refused = |error: aqlgraph::Error, kind, words: [&str; 2]| {
        assert!(
            error.kind() == kind && words.iter().all(|w| error.to_string().contains(w)),
            "{error:?}"
        );
    };
    let kernel = |name| RawKernel::new(&rig.module, name).err().expect(name);
    refused(kernel("takes_hostcalls"), ErrorKind::Unsupported, ["`takes_hostcalls`", "printf"]);
    let cooperate = |name, groups| {
        let (kernel, grid) = (RawKernel::new(&rig.module, name)?, Grid::groups(groups, 64));
        let args = vec![0; kernel.layout().explicit_bytes()];
        // SAFETY: it does not run.
        unsafe { raw::Work::kernel(&rig.device, &kernel, grid.cooperative(true), &args) }.map(drop)
    };
    let wave_sync = cooperate("takes_grid_sync", 1).unwrap_err();
    refused(wave_sync, ErrorKind::Unsupported, ["`takes_grid_sync`", "global wave sync"]);
    cooperate("note", 256)?;
    refused(cooperate("note", 257).unwrap_err(), ErrorKind::LimitExceeded, ["257", "holds 256"]);
    refused(kernel("takes_wide"), ErrorKind::LimitExceeded, ["`takes_wide`", "256"]);
    refused(kernel("absent"), ErrorKind::NotFound, ["`absent`", "no kernel"]);

    let rust = rig.device.kernel("ours", |_: &Workgroup| ()).unwrap_err();
    refused(rust, ErrorKind::Unsupported, ["`ours`", "Rust"]);
    refused(
        rig.graph().task("chore", || (), ()).unwrap_err(),
        ErrorKind::Unsupported,
        ["`chore`", "Rust"],
    );
    refused(
        rig.stream.task("chore", || (), ()).unwrap_err(),
        ErrorKind::Unsupported,
        ["`chore`", "Rust"],
    );

    let load = |code: &[u8]| rig.device.load(code).unwrap_err();
    refused(
        load(&compile(&["--offload-arch=gfx1030"])),
        ErrorKind::NotFound,
        ["gfx1030", "--offload-arch=gfx90a"],
    );
    refused(load(b"not code"), ErrorKind::InvalidCode, ["neither", "code object"]);
    Ok(())
});

gpu_test!(damage_that_the_parser_lets_through_does_not_crash_rocr["MOCK_KFD_LOG" = ""], {
    let code = compile(&["--offload-arch=gfx90a", "--no-gpu-bundle-output"]);
    let (device, rounds, mut found) = (Device::amd(0)?, mutate::rounds(600), 0);
    for seed in 0..rounds as u64 {
        let image = mutate::mutated(&mut fastrand::Rng::with_seed(seed), &code);
        // SAFETY: none of it runs.
        if let Ok(module) = unsafe { raw::load(&device, &image) } {
            let has_kernel = RawKernel::new(&module, "add").is_ok();
            found += usize::from(has_kernel && raw::variable(&module, "table").is_ok());
        }
    }
    assert!(rounds / 10 < found && found < rounds * 9 / 10, "{found} were loaded");
    Ok(())
});

gpu_test!(
    an_unoptimised_kernel_runs_without_the_services_that_it_lists["MOCK_KFD_NO_ATOMICS" = "1"],
    {
        let rig = Rig::of(Device::amd(0)?, &compile(&["--offload-arch=gfx90a", "-O0"]))?;
        let packets = logged(|| rig.stream.kernel(&rig.note, Grid::single(), (7,)))?;
        let note = packets.iter().rfind(|packet| packet.is_dispatch()).unwrap();
        let [hostcalls, grid_sync, heap, device_queue, completion, queue] =
            [80, 88, 96, 104, 112, 200].map(|offset| note.arg(8 + offset, 8));
        assert_eq!([hostcalls, grid_sync, device_queue, completion], [0; 4]);
        assert!(heap != 0 && queue != 0);
        assert_eq!(notes(), [7]);
        Ok(())
    }
);

gpu_test!(an_unoptimised_kernel_that_calls_the_host_needs_atomics["MOCK_KFD_NO_ATOMICS" = "1"], {
    let code = compile(&["--offload-arch=gfx90a", "-O0", "-DCALLS_THE_HOST"]);
    assert_eq!(Rig::of(Device::amd(0)?, &code).err().unwrap().kind(), ErrorKind::Unsupported);
    Ok(())
});

gpu_test!(
    the_heap_is_initialised_once_before_the_kernels_of_racing_streams
        ["MOCK_KFD_KERNEL_NS" = "200000"],
    {
        let rig = Rig::with(Config::new().heap_size(3 << 20))?;
        let outs = [rig.device.host_zeros::<u64>(1)?, rig.device.host_zeros(1)?];
        let mut execs = Vec::new();
        let capture = logged(|| {
            // SAFETY: it writes one element.
            let kernel = unsafe { rig.module.kernel::<(&mut [u64],)>("takes_heap", |_, _| true)? };
            outs.iter().try_for_each(|out| {
                let mut graph = rig.graph();
                graph.kernel(&kernel, Grid::single(), (out.whole(),))?;
                graph.instantiate().map(|exec| execs.push(exec))
            })
        })?;
        assert!(capture.is_empty(), "{capture:?}");

        let (start, device) = (Barrier::new(2), &rig.device);
        let packets = logged(|| {
            let race = |exec| {
                let stream = device.stream()?;
                start.wait();
                stream.launch(exec)
            };
            let tickets = paused(|| {
                std::thread::scope(|s| {
                    [&execs[0], &execs[1]]
                        .map(|e| s.spawn(move || race(e)))
                        .map(|t| t.join().unwrap())
                })
            });
            tickets.into_iter().try_for_each(|ticket| ticket?.wait())?;
            rig.stream.run(&execs[0])
        })?;
        // The barrier after the initialisation has passed before either kernel starts.
        let sizes: Vec<_> = packets.iter().map(|packet| packet.get("wg")).collect();
        assert_eq!(sizes[..2], ["256,1,1", ""]);
        assert_eq!(
            sizes[2..].iter().filter(|size| !size.is_empty()).collect::<Vec<_>>(),
            [&"1,1,1"; 3]
        );

        let heap = outs[0].to_vec()?[0];
        assert_eq!(outs[1].to_vec()?, [heap]);
        let mut control = vec![1u64; (128 << 10) / 8];
        // SAFETY: the control block is that long.
        unsafe { raw::copy(device, control.as_mut_ptr() as usize, heap as usize, 128 << 10)? };
        let slabs: Vec<u64> = control.drain(108_544 / 8..108_568 / 8).collect();
        assert!(
            slabs[0] != 0
                && slabs[0].is_multiple_of(2 << 20)
                && control.iter().all(|&word| word == 0)
        );
        assert_eq!(slabs[1..], [slabs[0] + (4 << 20), slabs[0]]);
        Ok(())
    }
);

/// The flushes that instantiating 100 kernels, launching them, and updating them all take.
fn flushes(config: Config) -> Result<[u64; 3]> {
    let rig = Rig::with(config)?;
    let mut before = 0;
    let mut more = || {
        rig.device
            .stats()
            .map(|s| s.kernarg_flushes - std::mem::replace(&mut before, s.kernarg_flushes))
    };
    let build = |id| -> Result<Graph> {
        let mut graph = rig.graph();
        (0..100).try_for_each(|_| rig.note(&mut graph, id).map(drop)).map(|()| graph)
    };
    let mut exec = build(1)?.instantiate()?;
    let instantiation = more()?;
    rig.stream.run(&exec)?;
    let launch = more()?;
    exec.update(&build(2)?)?;
    rig.stream.run(&exec)?;
    assert_eq!(notes(), [[1; 100], [2; 100]].concat());
    Ok([instantiation, launch, more()?])
}

gpu_test!(gfx942_flushes_arguments_once_a_graph_or_update ["MOCK_KFD_GFX" = "90402", "MOCK_KFD_SMALL_BAR" = "0"], {
    assert_eq!(flushes(Config::new())?, [1, 0, 1]);
    assert_eq!(flushes(Config::new().device_kernargs(false))?, [0; 3]);
    Ok(())
});

gpu_test!(gfx942_keeps_arguments_on_the_host_without_a_large_bar["MOCK_KFD_GFX" = "90402"], {
    assert_eq!(flushes(Config::new().device_kernargs(true))?, [0; 3]);
    Ok(())
});

gpu_test!(gfx942_needs_no_flush_over_xgmi ["MOCK_KFD_GFX" = "90402", "MOCK_KFD_SMALL_BAR" = "0",
    "MOCK_KFD_XGMI" = "1"], {
    assert_eq!(flushes(Config::new())?, [0; 3]);
    Ok(())
});

gpu_test!(any_gpu_with_a_large_bar_holds_a_graphs_arguments ["MOCK_KFD_GFX" = "100300",
    "MOCK_KFD_SMALL_BAR" = "0"], {
    assert_eq!(flushes(Config::new())?, [1, 0, 1]);
    assert_eq!(flushes(Config::new().hdp_flush(true))?, [1, 0, 1]);
    let rig = Rig::new()?;
    let exec = rig.chain(1)?.instantiate()?;
    let mut packets = logged(|| {
        rig.stream.run(&exec)?;
        rig.stream.kernel(&rig.note, Grid::single(), (0,))
    })?;
    packets.retain(|packet| packet.is_dispatch());
    let [replayed, once] = [0, 1].map(|nth| placement(packets[nth].address("kernarg") as usize));
    assert_eq!([replayed.is_on_gpu, once.is_on_gpu], [true, false]);
    Ok(())
});

#[test]
fn the_read_back_is_a_load_in_optimised_code() {
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=lib", "-O", "--emit=asm=-"]);
    let assembly = succeed(rustc.arg(repository().join("src/backend/amd/read_back.rs")));
    let is_instruction = |line: &&str| line.starts_with('\t') && !line.starts_with("\t.");
    let shape = |line: &str| match line {
        _ if line.contains("(%rdi),") => "load".to_owned(),
        _ if line.ends_with("(%rdi)") => "store".to_owned(),
        _ => line.trim().to_owned(),
    };
    let instructions: Vec<_> = assembly.lines().filter(is_instruction).map(shape).collect();
    assert_eq!(instructions, ["load", "sfence", "store", "mfence", "load", "retq"]);
}
