//! The findings that `aqlgraph report` leads with.

use serde_json::json;

use crate::traces::{Record, Trace};

/// Each finding's kind, name and microseconds at stake.
fn findings(trace: &Trace) -> Vec<String> {
    let report = trace.json();
    let listed = report["findings"].as_array().unwrap().iter().map(|finding| {
        let [kind, name] = ["kind", "name"].map(|key| finding[key].as_str().unwrap());
        format!("{kind} {name} {:.0}", finding["at_stake_ns"].as_f64().unwrap() / 1e3)
    });
    listed.collect()
}

fn chain() -> Trace {
    Trace::serial(json!([[], [0]]), &[("big", 0, 950), ("small", 1, 50)])
}

#[test]
fn a_dear_kernel_of_one_workgroup_is_named_first() {
    assert_eq!(findings(&chain()), ["one_workgroup big 950"]);
    let report = chain().report(&[]);
    let second = report.lines().nth(1).unwrap();
    assert!(second.starts_with("- 950 µs (95.0%): `big` has one workgroup"), "{report}");
    assert!(findings(&chain().with_groups("big", 2)).is_empty());
}

#[test]
fn a_kernel_on_fibers_is_named() {
    let described =
        json!({"ph": "M", "name": "aqlgraph_kernel", "args": {"kernel": 7, "fibers": true}});
    let trace = chain().with_groups("big", 2).with("big", "kernel", json!(7)).with_event(described);
    assert_eq!(findings(&trace), ["fibers big 950"]);
}

#[test]
fn a_stall_is_measured_against_its_own_nodes_median() {
    let trace = |third: u32| {
        let records: Vec<[Record; 2]> = (0..)
            .step_by(10_000)
            .zip([10, 10, third, 10, 10])
            .map(|(at, took)| [("k", 0, 0, at, took), ("k", 1, 0, at + took, 1000)])
            .collect();
        let launches = Vec::from_iter(records.iter().map(|records| (records[0].3, &records[..])));
        Trace::new(json!([[], [0]]), &launches).with_groups("k", 2)
    };
    assert!(findings(&trace(90)).is_empty());
    assert_eq!(findings(&trace(3010)), ["stall k 3000"]);
    assert!(
        trace(3010).report(&[]).contains("launch 3: it took 3.01 ms, and its median is 10.0 µs")
    );
}

#[test]
fn branches_on_one_lane_are_pointed_out_if_workers_were_there() {
    let nodes = Vec::from_iter((0..20).map(|node| ("k", node, 1000)));
    let trace = |workers: u32, is_tuned: bool| {
        (Trace::serial(json!(vec![[0; 0]; 20]), &nodes))
            .with("aqlgraph_graph", "name", json!("fan"))
            .with("aqlgraph_graph", "workers", json!(workers))
            .with("aqlgraph_graph", "tuned", json!(is_tuned))
    };
    assert_eq!(findings(&trace(2, true)), ["one_lane Graph `fan` 9998"]);
    assert!(trace(2, true).report(&[]).contains("The tuner kept that plan"));
    assert!(trace(2, false).report(&[]).contains("Its plan is fixed"));
    assert!(findings(&trace(1, true)).is_empty());
}

#[test]
fn time_without_any_node_is_pointed_out() {
    let records = [("a", 0, 0, 0, 10), ("host", 1, 0, 990, 10)];
    assert_eq!(findings(&Trace::new(json!([[], [0]]), &[(0, &records)])), ["idle Graph 4 980"]);
}
