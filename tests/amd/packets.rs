//! What the simulated driver would forgive: fence scopes, barrier bits, sizes and alignment.

use std::collections::{HashMap, HashSet};

use aqlgraph::{Config, ErrorKind, Grid, Lanes, Result, raw};

use crate::log::{Logged, headers, logged};
use crate::rig::{Rig, compile, gpu_test, notes, paused, undisturbed};

/// A queue's first dispatch, or its first after the host has written the GPU's memory.
const FIRST: &str = "dispatch 1 system agent";
const NEXT: &str = "dispatch 1 agent agent";
const WIDEST: &str = "dispatch 1 system system";
const NO_OP: &str = "barrier_and 1 none none";
const CLOSING: &str = "barrier_and 1 system system";

gpu_test!(only_a_closing_and_what_follows_the_hosts_writes_have_system_scope, {
    undisturbed(|| {
        let rig = Rig::new()?;
        let (a, b, mut graph) = (rig.device.zeros(4)?, rig.device.host_zeros(4)?, rig.graph());
        let first = rig.add(&mut graph, &a, 1)?;
        rig.add(&mut graph, &a, 2)?;
        graph.copy(&b, &a)?;
        graph.fill(&a, 0)?;
        let mut exec = graph.instantiate()?;
        rig.stream.run(&exec)?;
        let packets = logged(|| rig.stream.run(&exec))?;
        assert_eq!(headers(&packets), [NEXT, NEXT, NEXT, NEXT, CLOSING]);
        let has_signal: Vec<_> =
            packets.iter().map(|packet| packet.address("signal") != 0).collect();
        assert_eq!(has_signal, [false, false, false, false, true]);

        // Whichever dispatch comes first must see what a copy engine wrote.
        exec.set_enabled(first, false)?;
        a.write(&[1; 4])?;
        assert_eq!(
            headers(&logged(|| rig.stream.run(&exec))?),
            [NO_OP, FIRST, NEXT, NEXT, CLOSING]
        );
        a.write(&[2; 4])?;
        let plain = || {
            (0..2).try_for_each(|_| rig.stream.kernel(&rig.note, Grid::single(), (0,)))?;
            rig.stream.synchronize()
        };
        assert_eq!(headers(&logged(plain)?), [FIRST, NEXT, CLOSING]);
        Ok(())
    })
});

gpu_test!(a_host_node_lies_after_fences_of_system_scope, {
    let rig = Rig::new()?;
    let (cell, mut graph) = (rig.device.host_zeros(1)?, rig.graph());
    rig.add(&mut graph, &cell, 1)?;
    graph.host("double", |cell: &mut [u32]| cell[0] *= 2, (cell.whole(),))?;
    rig.add(&mut graph, &cell, 5)?;
    let exec = graph.instantiate()?;
    let packets = logged(|| rig.stream.run(&exec))?;
    assert_eq!(headers(&packets), [FIRST, CLOSING, NEXT, CLOSING, CLOSING]);
    assert_eq!(cell.to_vec()?, [7]);
    Ok(())
});

gpu_test!(all_fences_have_system_scope_on_request["AMD_OPT_FLUSH" = "0"], {
    let rig = Rig::new()?;
    let mut graph = rig.chain(2)?;
    graph.fill(&rig.device.zeros(1)?, 1u8)?;
    let exec = graph.instantiate_with(1)?;
    assert_eq!(headers(&logged(|| rig.stream.run(&exec))?), [WIDEST, WIDEST, WIDEST, CLOSING]);
    Ok(())
});

gpu_test!(every_dispatch_acquires_at_system_scope_on_gfx12["MOCK_KFD_GFX" = "120001"], {
    let rig = Rig::new()?;
    let (a, b, mut graph) = (rig.device.zeros(4)?, rig.device.zeros(4)?, rig.graph());
    rig.add(&mut graph, &a, 1)?;
    rig.add(&mut graph, &a, 2)?;
    graph.copy(&b, &a)?;
    graph.fill(&a, 0)?;
    let exec = graph.instantiate()?;
    assert_eq!(headers(&logged(|| rig.stream.run(&exec))?), [FIRST, FIRST, FIRST, FIRST, CLOSING]);
    Ok(())
});

gpu_test!(each_lane_acquires_once_and_every_signal_has_a_waiter, {
    let rig = Rig::new()?;
    let exec = rig.fan(2..18)?.instantiate_with(4)?;
    let packets = logged(|| rig.stream.run(&exec))?;
    let mut lanes = HashMap::<&str, Vec<&Logged>>::new();
    packets.iter().for_each(|packet| lanes.entry(packet.get("q")).or_default().push(packet));
    assert_eq!(lanes.len(), 4);
    for lane in lanes.values() {
        let dispatches: Vec<_> =
            lane.iter().filter(|p| p.is_dispatch()).map(|p| p.header()).collect();
        assert!(dispatches[0] == FIRST && dispatches[1..].iter().all(|header| header == NEXT));
    }
    let (closing, rest) = packets.split_last().unwrap();
    assert_eq!(closing.header(), CLOSING);
    assert!(rest.iter().all(|packet| packet.is_dispatch() || packet.header() == NO_OP));
    let dropped: HashSet<_> = rest.iter().map(|p| p.get("signal")).filter(|&s| s != "0").collect();
    assert_eq!(dropped, packets.iter().flat_map(Logged::deps).collect());
    assert!(!dropped.is_empty());
    Ok(())
});

gpu_test!(one_overlapped_queue_clears_the_barrier_bit_between_siblings, {
    let rig = Rig::new()?;
    let exec = rig.fan(2..5)?.instantiate_with(Lanes::Overlapped)?;
    let packets = logged(|| rig.stream.run(&exec))?;
    let bits: String = packets.iter().map(|packet| packet.get("barrier")).collect();
    assert_eq!(bits, "110011");
    Ok(())
});

/// With kernels whose last workgroup may be short.
fn with_short_groups(flags: &[&str]) -> Result<Rig> {
    let code = compile(&[&["--offload-arch=gfx90a", "-fno-offload-uniform-block"], flags].concat());
    Rig::of(aqlgraph::Device::amd(0)?, &code)
}

gpu_test!(a_lone_short_workgroup_is_shrunk_and_a_later_one_needs_a_kernel_that_expects_it, {
    let rig = Rig::new()?;
    // SAFETY: nothing runs it.
    let segments = unsafe { rig.module.kernel::<(u8, f64, &mut [u32])>("segments", |_, _| true)? };
    let out = rig.device.zeros(1)?;
    let launch = |grid| rig.stream.kernel(&segments, grid, (1, 1.0, out.whole()));
    let packet = &logged(|| launch(Grid::items_2d([100, 4], [256, 2])))?[0];
    assert_eq!([packet.get("grid"), packet.get("wg")], ["100,4,1", "100,2,1"]);
    let [count, size, remainder] = [(24, 4), (36, 2), (42, 2)].map(|(at, n)| packet.arg(at, n));
    assert_eq!([count, size, remainder], [1, 100, 0]);

    for ragged in [Grid::items(1000, 256), Grid::items_2d([100, 5], [256, 2])] {
        let error = launch(ragged).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().contains("-fno-offload-uniform-block"), "{error}");
    }
    Ok(())
});

gpu_test!(only_a_kernel_with_no_bound_on_its_stack_gets_the_devices_limit, {
    let rig = Rig::new()?;
    // SAFETY: nothing runs it.
    let recursive = unsafe { rig.module.kernel::<(&mut [u32],)>("recursive", |_, _| true)? };
    let out = rig.device.zeros(1)?;
    raw::set_stack_bytes(&rig.device, 4090)?;
    assert_eq!(
        raw::set_stack_bytes(&rig.device, 1 << 17).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
    assert_eq!(raw::stack_bytes(&rig.device), Some(4096));
    let packets = logged(|| {
        rig.stream.kernel(&recursive, Grid::single(), (out.whole(),))?;
        rig.stream.kernel(&rig.note, Grid::single(), (0,))
    })?;
    let stacks: Vec<_> =
        packets.iter().filter(|p| p.is_dispatch()).map(|p| p.get("scratch")).collect();
    assert_eq!(stacks, ["4096", "0"]);
    Ok(())
});

gpu_test!(a_dispatch_has_its_sizes_and_hidden_arguments_from_the_metadata, {
    let rig = with_short_groups(&[])?;
    let out = rig.device.zeros::<u32>(1)?;
    // SAFETY: nothing runs them.
    let (segments, recursive) = unsafe {
        let segments = rig.module.kernel::<(u8, f64, &mut [u32])>("segments", |_, _| true)?;
        (segments, rig.module.kernel::<(&mut [u32],)>("recursive", |_, _| true)?)
    };
    let grid = Grid::items_3d([1000, 7, 4], [64, 2, 4]).with_shared_bytes(512);
    let mut graph = rig.graph();
    graph.kernel(&segments, grid, (9, 0.5, out.whole()))?;
    graph.kernel(&recursive, Grid::single(), (out.whole(),))?;
    let mut exec = graph.instantiate()?;
    let packets = logged(|| {
        rig.stream.launch(&exec)?;
        rig.stream.kernel(&segments, grid, (9, 0.5, out.whole()))
    })?;
    for packet in [&packets[0], &packets[3]] {
        let fields = ["grid", "wg", "dims", "lds"].map(|field| packet.get(field));
        assert_eq!(fields, ["1000,7,4", "64,2,4", "3", "1512"]);
        assert!((400..500).contains(&packet.get("scratch").parse::<u32>().unwrap()));
        assert_eq!((packet.arg(0, 8), packet.arg(8, 8)), (9, 0.5f64.to_bits()));
        let hidden = |first: usize, bytes| {
            [0, 1, 2].map(|axis| packet.arg(24 + first + axis * bytes, bytes))
        };
        assert_eq!(hidden(0, 4), [15, 3, 1], "block counts");
        assert_eq!(hidden(12, 2), [64, 2, 4], "group sizes");
        assert_eq!(hidden(18, 2), [40, 1, 0], "remainders");
        assert_eq!(hidden(40, 8), [0; 3], "global offsets");
        assert_eq!((packet.arg(24 + 64, 2), packet.arg(24 + 120, 4)), (3, 512));
    }
    assert_eq!(packets[1].get("scratch"), "1024", "a stack of no known bound");

    // Blocks are aligned wherever they come from, and an update leaves the old one as it was.
    let mut blocks = HashSet::new();
    let mut changed = rig.graph();
    changed.kernel(&segments, Grid::items(8, 8), (1, 0.5, out.whole()))?;
    changed.kernel(&recursive, Grid::single(), (out.whole(),))?;
    let twice = logged(|| {
        paused(|| {
            rig.stream.launch(&exec)?;
            exec.update(&changed)?;
            rig.stream.launch(&exec).map(drop)
        })
    })?;
    assert_eq!(
        [&twice[0], &twice[3]].map(|p| (p.arg(0, 1), p.arg(24, 4), p.get("lds"))),
        [(9, 15, "1512"), (1, 1, "1000")]
    );
    blocks.extend(
        packets.iter().chain(&twice).filter(|p| p.is_dispatch()).map(|p| p.address("kernarg")),
    );
    assert!(blocks.len() == 4 && blocks.iter().all(|block| block % 128 == 0), "{blocks:x?}");
    Ok(())
});

gpu_test!(version_4_gets_its_own_hidden_arguments, {
    let rig = with_short_groups(&["-mcode-object-version=4"])?;
    // SAFETY: nothing runs it.
    let segments = unsafe { rig.module.kernel::<(u8, f64, &mut [u32])>("segments", |_, _| true)? };
    let out = rig.device.zeros(1)?;
    let packets =
        logged(|| rig.stream.kernel(&segments, Grid::items(100, 64), (1, 1.0, out.whole())))?;
    assert_eq!(&packets[0].get("args")[2 * 24..], "00".repeat(56));
    Ok(())
});

gpu_test!(a_graph_passes_through_a_small_ring_in_order["MOCK_KFD_KERNEL_NS" = "2000"], {
    let rig = Rig::with(Config::new().queue_size(64))?;
    let exec = rig.chain(1000)?.instantiate()?;
    rig.stream.launch(&exec)?;
    rig.stream.run(&exec)?;
    assert!(notes().into_iter().eq((0..1000).chain(0..1000)));
    Ok(())
});

gpu_test!(threads_that_share_two_small_rings_lose_no_packet["MOCK_KFD_LOG" = ""], {
    let rig = Rig::with(Config::new().queues(2).queue_size(64).max_signals(8))?;
    let replay = |first: u32| -> Result<()> {
        let (stream, exec) =
            (rig.device.stream()?, rig.fan(first..first + 9)?.instantiate_with(2)?);
        (0..50).try_for_each(|_| stream.launch(&exec).map(drop))?;
        stream.synchronize()
    };
    std::thread::scope(|scope| {
        let threads = [2, 11, 20, 29].map(|first| scope.spawn(move || replay(first)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    let mut runs = [0; 38];
    notes().into_iter().for_each(|id| runs[id as usize] += 1);
    assert!(runs[..2] == [200; 2] && runs[2..] == [50; 36], "{runs:?}");
    Ok(())
});
