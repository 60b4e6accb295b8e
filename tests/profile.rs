//! Records and profilers.

mod common;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use aqlgraph::{Config, Device, ErrorKind, Graph, Grid, Lanes, NodeId, Profile, Workgroup};
use common::{Gate, Rng, within};

/// Runs `test` on devices that replay in each way.
fn on_each_device(test: fn(&Device)) {
    let small = || Config::new().indirect(false).queue_size(64).max_signals(16);
    for config in
        [Config::new().workers(2), Config::new().workers(1), small(), small().packet_capture(false)]
    {
        within(120, move || test(&Device::cpu_with(config).unwrap()));
    }
}

fn add(graph: &mut Graph, name: &str) -> NodeId {
    let kernel = graph.device().kernel(name, |_: &Workgroup| {}).unwrap();
    graph.kernel(&kernel, Grid::single(), ()).unwrap().id()
}

/// Each node is named by its index, and follows up to three of those just before it.
fn branching(device: &Device, nodes: usize) -> Graph {
    let (mut graph, mut ids, mut rng) = (Graph::new(device), Vec::new(), Rng::new(nodes as u64));
    for node in 0..nodes {
        ids.push(add(&mut graph, &node.to_string()));
        for _ in 0..rng.below(4).min(node) {
            graph.add_edge(ids[rng.range(node.saturating_sub(12)..node)], ids[node]).unwrap();
        }
    }
    graph
}

fn names(profile: &Profile) -> Vec<&str> {
    profile.records().map(|record| record.name()).collect()
}

fn records_per_launch(profile: &Profile) -> Vec<usize> {
    let mut counts = std::collections::BTreeMap::new();
    profile.records().for_each(|record| *counts.entry(record.launch()).or_default() += 1);
    counts.into_values().collect()
}

#[test]
fn every_replay_records_every_kernel_on_the_queue_where_it_ran() {
    on_each_device(|device| {
        let (graph, stream) = (branching(device, 100), device.stream().unwrap());
        let exec = graph.instantiate_with(4).unwrap();
        let plan = exec.plan().unwrap();
        let profiler = device.attach_profiler(1 << 20).unwrap();
        for _ in 0..30 {
            stream.launch(&exec).unwrap();
        }
        stream.synchronize().unwrap();
        let profile = profiler.detach().unwrap();
        assert_eq!((records_per_launch(&profile), profile.lost()), (vec![100; 30], 0));

        let by_node: HashMap<_, _> =
            profile.records().map(|r| ((r.launch(), r.node().unwrap()), r)).collect();
        assert_eq!(by_node.len(), 3000);
        for (&(launch, node), record) in &by_node {
            assert_eq!(record.name(), node.index().to_string());
            assert!(record.worker().unwrap() <= device.workers());
            for edge in graph.node(node).unwrap().edges_in() {
                assert!(by_node[&(launch, edge.from)].end_ns() <= record.start_ns());
            }
        }
        let launch = profile.records().next().unwrap().launch();
        let mut queues = Vec::new();
        for lane in plan.lanes() {
            queues
                .extend(lane.nodes().iter().map(|placed| by_node[&(launch, placed.node)].queue()));
        }
        queues.dedup();
        assert_eq!(queues.len(), 4, "one queue for each lane");
        assert_eq!(exec.plan().unwrap().lanes()[1].nodes(), plan.lanes()[1].nodes());
    });
}

#[test]
fn a_chosen_number_of_workers_admits_no_guest() {
    for workers in [1, 2] {
        within(120, move || {
            let device = Device::cpu_with(Config::new().workers(workers)).unwrap();
            let exec = branching(&device, 100).instantiate_with(4).unwrap();
            let (stream, profiler) =
                (device.stream().unwrap(), device.attach_profiler(1 << 20).unwrap());
            (0..30).for_each(|_| drop(stream.launch(&exec).unwrap()));
            stream.synchronize().unwrap();
            let profile = profiler.detach().unwrap();
            assert_eq!(profile.len(), 3000);
            assert!(profile.records().all(|record| record.worker().unwrap() < workers));
        });
    }
}

#[test]
fn names_nodes_and_times_stay_paired_around_a_disabled_node() {
    on_each_device(|device| {
        let mut graph = Graph::new(device);
        let join = graph.empty().unwrap();
        let nodes = [2, 50, 8, 16].map(|millis: u64| {
            let nap = device.kernel(&millis.to_string(), move |_: &Workgroup| {
                thread::sleep(Duration::from_millis(millis))
            });
            let node = graph.kernel(&nap.unwrap(), Grid::single(), ()).unwrap().id();
            graph.add_edge(node, join).unwrap();
            (node, millis)
        });
        let mut exec = graph.instantiate_with(2).unwrap();
        exec.set_enabled(nodes[1].0, false).unwrap();
        let profile = device.stream().unwrap().profile(&exec).unwrap();
        assert_eq!(profile.len(), 3);
        for (node, millis) in [nodes[0], nodes[2], nodes[3]] {
            let record = profile.records().find(|record| record.node() == Some(node)).unwrap();
            assert_eq!(record.name(), millis.to_string());
            // The clock's rate is measured, so it may be slightly off.
            assert!(record.duration() > Duration::from_millis(millis).mul_f64(0.99));
        }
    });
}

#[test]
fn each_kind_of_node_gives_one_record_however_many_packets_it_has() {
    on_each_device(|device| {
        let (mut graph, stream) = (Graph::new(device), device.stream().unwrap());
        let (a, b) = (device.zeros::<u8>(1 << 20).unwrap(), device.zeros(1 << 20).unwrap());
        let fill = graph.fill(&a.slice(3..(1 << 20) - 5).unwrap(), 7).unwrap();
        assert!(graph.instantiate().unwrap().plan().unwrap().packet_count() > 2);
        graph.set_name(fill, "unaligned").unwrap();
        graph.copy(&b, &a).unwrap();
        graph.host("look", |_: &mut [u8]| {}, (b.whole(),)).unwrap();
        let wide = device.kernel("wide", |_: &Workgroup, part: &mut [u8]| part.fill(1)).unwrap();
        graph.kernel(&wide, Grid::items(1 << 20, 256), (b.chunks(256),)).unwrap();
        graph.record_event(&device.event().unwrap()).unwrap();

        let profile = stream.profile(&graph.instantiate().unwrap()).unwrap();
        let seen: Vec<_> =
            profile.records().map(|r| (r.name(), r.label(), r.worker().is_some())).collect();
        assert_eq!(
            seen,
            [
                ("fill", "unaligned", true),
                ("copy", "copy", true),
                ("look", "look", false),
                ("wide", "wide", true)
            ]
        );
        assert_eq!(profile.records().last().unwrap().grid(), Grid::items(1 << 20, 256));
    });
}

#[test]
fn a_loop_gives_a_record_for_each_pass() {
    on_each_device(|device| {
        let (left, mut body) = (device.zeros::<u32>(1).unwrap(), Graph::new(device));
        let step = device.kernel("step", |_: &Workgroup, left: &mut [u32]| left[0] -= 1).unwrap();
        body.kernel(&step, Grid::single(), (left.whole(),)).unwrap();
        add(&mut body, "beside");
        let mut graph = Graph::new(device);
        graph.fill(&left, 3000).unwrap();
        graph.while_loop(&left, &body).unwrap();
        let profile = device.stream().unwrap().profile(&graph.instantiate().unwrap()).unwrap();
        assert_eq!(records_per_launch(&profile), [1 + 2 * 3000]);
        assert_eq!(names(&profile).iter().filter(|&&name| name == "step").count(), 3000);
    });
}

#[test]
fn an_updated_node_goes_by_its_new_kernel_after_the_exec_is_gone() {
    on_each_device(|device| {
        let [old, new] =
            ["old", "new"].map(|name| device.kernel(name, |_: &Workgroup| {}).unwrap());
        let (mut graph, stream) = (Graph::new(device), device.stream().unwrap());
        let node = graph.kernel(&old, Grid::single(), ()).unwrap();
        let mut exec = graph.instantiate().unwrap();
        let profiler = device.attach_profiler(8).unwrap();
        stream.launch(&exec).unwrap();
        exec.set_kernel(node, &new, Grid::single(), ()).unwrap();
        stream.run(&exec).unwrap();
        drop((exec, graph, old, new));
        assert_eq!(names(&profiler.detach().unwrap()), ["old", "new"]);
    });
}

#[test]
fn a_graph_beyond_the_signal_cap_and_the_ring_is_recorded_whole() {
    on_each_device(|device| {
        let stream = device.stream().unwrap();
        for lanes in [Lanes::Auto, Lanes::AtMost(1), Lanes::AtMost(4), Lanes::Overlapped] {
            let exec = branching(device, 5000).instantiate_with(lanes).unwrap();
            // Leaves the rings part of the way round.
            stream.run(&exec).unwrap();
            let profile = stream.profile(&exec).unwrap();
            let mut nodes: Vec<_> =
                profile.records().map(|record| record.node().unwrap().index()).collect();
            nodes.sort_unstable();
            assert_eq!(nodes, (0..5000).collect::<Vec<_>>());
        }
    });
}

#[test]
fn signals_stay_bounded_over_many_profiled_replays() {
    within(300, || {
        let device = Device::cpu_with(Config::new().indirect(false).max_signals(4096)).unwrap();
        let (exec, stream) =
            (branching(&device, 6).instantiate_with(2).unwrap(), device.stream().unwrap());
        let (sender, counts) = channel();
        let profiler = device
            .attach_lossless_profiler(move |batch| sender.send(batch.len()).unwrap())
            .unwrap();
        for _ in 0..100_000 {
            stream.run(&exec).unwrap();
        }
        profiler.detach().unwrap();
        assert_eq!(counts.iter().sum::<usize>(), 600_000);
        assert!((1..=64).contains(&device.stats().unwrap().peak_signals));
    });
}

#[test]
fn profilers_come_and_go_while_another_thread_replays() {
    on_each_device(|device| {
        let [theirs, ours] = [30, 20].map(|nodes| branching(device, nodes).instantiate().unwrap());
        let (stream, is_over) = (device.stream().unwrap(), Arc::new(AtomicBool::new(false)));
        let (other_stream, stop) = (device.stream().unwrap(), Arc::clone(&is_over));
        let replayer = thread::spawn(move || {
            // Relaxed, with no partner: the flag carries no data.
            while !stop.load(Ordering::Relaxed) {
                other_stream.run(&theirs).unwrap();
            }
        });
        for _ in 0..100 {
            let (sender, batches) = channel();
            let lossless = device
                .attach_lossless_profiler(move |batch| sender.send(batch.clone()).unwrap())
                .unwrap();
            let lossy = device.attach_profiler(usize::MAX).unwrap();
            let own = stream.profile(&ours).unwrap();
            assert_eq!(own.len(), 20);
            let launch = own.records().next().unwrap().launch();
            let count =
                |batch: Profile| batch.records().filter(|record| record.launch() == launch).count();
            assert_eq!(count(lossy.detach().unwrap()), 20);
            lossless.detach().unwrap();
            assert_eq!(batches.iter().map(count).sum::<usize>(), 20);
        }
        is_over.store(true, Ordering::Relaxed);
        replayer.join().unwrap();
    });
}

#[test]
fn a_slow_reader_loses_records_and_is_told_how_many() {
    on_each_device(|device| {
        let (exec, stream) =
            (branching(device, 40).instantiate().unwrap(), device.stream().unwrap());
        let profiler = device.attach_profiler(100).unwrap();
        for (launches, expected) in [(10, (100, 300)), (2, (80, 0))] {
            (0..launches).for_each(|_| stream.run(&exec).unwrap());
            let batch = profiler.read(Duration::MAX).unwrap();
            assert_eq!((batch.len(), batch.lost()), expected);
        }
        assert!(profiler.read(Duration::from_millis(1)).unwrap().is_empty());
        assert_eq!(device.attach_profiler(0).unwrap_err().kind(), ErrorKind::InvalidArgument);
    });
}

#[test]
fn a_slow_callback_holds_launches_back_and_loses_nothing() {
    on_each_device(|device| {
        let (exec, stream) =
            (branching(device, 500).instantiate().unwrap(), device.stream().unwrap());
        let (gate, (sender, counts)) = (Gate::new(), channel());
        let held = gate.clone();
        let profiler = device.attach_lossless_profiler(move |batch| {
            held.wait();
            sender.send(batch.len()).unwrap();
        });
        let last = (0..100).map(|_| stream.launch(&exec).unwrap()).last().unwrap();
        gate.await_arrivals(1);
        assert_eq!(
            last.wait_timeout(Duration::from_millis(300)).unwrap_err().kind(),
            ErrorKind::TimedOut
        );
        gate.open();
        last.wait().unwrap();
        profiler.unwrap().detach().unwrap();
        assert_eq!(counts.iter().sum::<usize>(), 50_000);
    });
}

#[test]
fn a_callback_that_waits_panics_or_detaches_itself_hangs_nothing() {
    on_each_device(|device| {
        let (exec, stream) =
            (branching(device, 500).instantiate().unwrap(), device.stream().unwrap());
        let other = device.stream().unwrap();
        let panicking =
            device.attach_lossless_profiler(move |_| other.synchronize().unwrap()).unwrap();
        let (slot, (sender, verdicts)) = (Arc::new(Mutex::new(None)), channel());
        let own = Arc::clone(&slot);
        let detaching = device.attach_lossless_profiler(move |_| {
            let verdict = own.lock().unwrap().take().map(aqlgraph::LosslessProfiler::detach);
            verdict.into_iter().for_each(|verdict| sender.send(verdict).unwrap());
        });
        *slot.lock().unwrap() = Some(detaching.unwrap());
        (0..100).for_each(|_| stream.run(&exec).unwrap());
        assert_eq!(verdicts.recv().unwrap().unwrap_err().kind(), ErrorKind::WouldDeadlock);
        let error = panicking.detach().unwrap_err().to_string();
        assert!(error.contains("callback panicked") && error.contains("WouldDeadlock"), "{error}");
    });
}

#[test]
fn a_failed_launch_records_only_what_ran() {
    on_each_device(|device| {
        let (mut graph, stream) = (Graph::new(device), device.stream().unwrap());
        let first = add(&mut graph, "first");
        let failing = graph.task("failing", || Err::<(), _>("no"), ()).unwrap();
        let skipped = add(&mut graph, "skipped");
        graph.add_edge(first, failing).and_then(|()| graph.add_edge(failing, skipped)).unwrap();
        let profiler = device.attach_profiler(8).unwrap();
        assert_eq!(
            stream.profile(&graph.instantiate().unwrap()).unwrap_err().kind(),
            ErrorKind::NodeFailed
        );
        assert_eq!(names(&profiler.detach().unwrap()), ["first", "failing"]);
    });
}

/// A graph whose one kernel cannot end until two workers have each run one of its workgroups.
fn shared_dispatch(device: &Device, groups: usize) -> Graph {
    let gate = Gate::new();
    let meet = move |wg: &Workgroup| {
        if [0, groups - 1].contains(&wg.index()) {
            gate.meet(2);
        }
    };
    let mut graph = Graph::new(device);
    graph.kernel(&device.kernel("meet", meet).unwrap(), Grid::items(groups, 1), ()).unwrap();
    graph
}

#[test]
fn a_shared_dispatch_has_a_share_for_each_worker() {
    within(60, || {
        let device = Device::cpu_with(Config::new().workers(2)).unwrap();
        let mut graph = shared_dispatch(&device, 64);
        add(&mut graph, "alone");
        graph.set_graph_name("pair");
        let exec = graph.instantiate_with(1).unwrap();
        let profile = device.stream().unwrap().profile(&exec).unwrap();
        let [shared, alone] =
            ["meet", "alone"].map(|name| profile.records().find(|it| it.name() == name).unwrap());
        assert!(profile.len() == 2 && alone.shares().is_empty());
        assert_eq!(alone.graph_name(), Some("pair"));

        let shares = shared.shares();
        assert_eq!(shares.iter().map(|share| share.workgroups()).sum::<usize>(), 64);
        assert!([0, 1].iter().all(|&worker| shares.iter().any(|it| it.worker() == worker)));
        for share in shares {
            let times = [shared.start_ns(), share.start_ns(), share.end_ns(), shared.end_ns()];
            assert!(times.is_sorted() && times[1] < times[2], "{share:?} of {shared:?}");
        }
        let mut trace = Vec::new();
        profile.write_trace(&mut trace).unwrap();
        let events: Vec<serde_json::Value> = serde_json::from_slice(&trace).unwrap();
        let listed = &events.iter().find(|it| it["name"] == "meet").unwrap()["args"]["shares"];
        assert_eq!(listed[1][3], shares[1].workgroups());
    });
}

#[test]
fn shares_do_not_count_against_a_profilers_capacity() {
    within(60, || {
        let device = Device::cpu_with(Config::new().workers(2)).unwrap();
        let (stream, profiler) = (device.stream().unwrap(), device.attach_profiler(2).unwrap());
        for _ in 0..3 {
            stream.run(&shared_dispatch(&device, 8).instantiate().unwrap()).unwrap();
        }
        let profile = profiler.detach().unwrap();
        assert_eq!((profile.len(), profile.lost()), (2, 1));
        assert!(profile.records().all(|record| record.shares().len() >= 2));
    });
}
