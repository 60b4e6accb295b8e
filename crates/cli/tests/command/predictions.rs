//! The speed-ups that `aqlgraph report` predicts.

use serde_json::json;

use crate::traces::Trace;

#[track_caller]
fn assert_speed_ups(trace: &Trace, expected: [f64; 4]) {
    let speed_up = &trace.json()["graphs"][0]["speed_up"];
    let found = ["2", "4", "8", "16"].map(|cores| speed_up[cores].as_f64().unwrap());
    let is_near = found.iter().zip(expected).all(|(found, it)| (found / it - 1.0).abs() < 0.01);
    assert!(is_near, "{found:?} is not {expected:?}");
}

fn chain() -> Trace {
    Trace::serial(json!([[], [0]]), &[("wide", 0, 8000), ("sum", 1, 2000)])
}

#[test]
fn a_chain_gains_what_its_grids_allow() {
    assert_speed_ups(&chain(), [1.0; 4]);
    assert_speed_ups(&chain().with_groups("wide", 1024), [10. / 6., 10. / 4., 10. / 3., 4.0]);
    assert_speed_ups(&chain().with_groups("wide", 5), [10. / 6.8, 10. / 5.2, 10. / 3.6, 10. / 3.6]);
}

#[test]
fn short_dispatches_are_not_shared() {
    let trace = Trace::serial(json!([[], [0]]), &[("k", 0, 3), ("k", 1, 3)]);
    assert_speed_ups(&trace.with_groups("k", 64), [1.0; 4]);
}

#[test]
fn a_trace_of_two_workers_predicts_as_one_of_one_does() {
    let trace = Trace::serial(json!([[], [0]]), &[("wide", 0, 4000), ("sum", 1, 2000)])
        .with_groups("wide", 1024)
        .with("wide", "shares", json!([[0, 0, 4000, 512], [1, 0, 4000, 512]]));
    assert_speed_ups(&trace, [10. / 6., 10. / 4., 10. / 3., 4.0]);
}

#[test]
fn branches_are_scheduled_with_the_longest_path_first() {
    let nodes = [("k", 0, 1000), ("k", 1, 1000), ("k", 2, 1000), ("k", 3, 1000), ("k", 4, 2000)];
    assert_speed_ups(&Trace::serial(json!([[], [], [], [], [3]]), &nodes), [2.0; 4]);
    let three = Trace::serial(json!([[], [], []]), &nodes[..3]);
    assert_speed_ups(&three, [1.5, 3.0, 3.0, 3.0]);
}

#[test]
fn a_host_function_takes_no_worker_and_its_hand_over_stays() {
    let beside = [("wide", 0, 0, 0, 8000), ("host", 1, 0, 0, 2000)];
    let trace = Trace::new(json!([[], []]), &[(0, &beside)]).with_groups("wide", 1024);
    assert_speed_ups(&trace, [2.0, 4.0, 4.0, 4.0]);
    let after = [("wide", 0, 0, 0, 8000), ("host", 1, 0, 9000, 1000)];
    let trace = Trace::new(json!([[], [0]]), &[(0, &after)]).with_groups("wide", 1024);
    assert_speed_ups(&trace, [10. / 6., 10. / 4., 10. / 3., 4.0]);
}

#[test]
fn passes_do_not_overlap_but_independent_loops_do() {
    // Nodes 0 and 2 are loops around 1 and 3, and end at 4 and 5.
    let edges = json!([[], [0], [], [2], [0, 1], [2, 3]]);
    let nodes = [1, 1, 1, 3, 3, 3].map(|node| ("k", node, 1000));
    let trace =
        Trace::serial(edges, &nodes).with("aqlgraph_graph", "bodies", json!([[1, 2], [3, 4]]));
    assert_speed_ups(&trace, [2.0; 4]);
}

#[test]
fn an_outer_pass_waits_for_all_of_the_one_before() {
    // The loop 0 holds the conditional 1, with 2 inside it, and then 3. They end at 4 and 5.
    let edges = json!([[], [0], [1], [5], [0, 3], [1, 2]]);
    let nodes = [2, 2, 3, 2, 3, 3, 2, 2, 3].map(|node| ("k", node, 1000));
    let trace =
        Trace::serial(edges, &nodes).with("aqlgraph_graph", "bodies", json!([[1, 4], [2, 3]]));
    assert_speed_ups(&trace, [1.0; 4]);
}

#[test]
fn a_gpus_work_gets_no_prediction() {
    let report = chain().with("wide", "gpu", json!(true)).json();
    assert!(report["graphs"][0]["speed_up"].is_null() && report["kernels"][0]["cores"].is_null());
}

#[test]
fn a_stall_is_not_taken_for_work() {
    let passes = [1000, 1000, 90_000, 1000].map(|took| [("k", 0, took), ("k", 1, 1000)]);
    assert_speed_ups(&Trace::serial(json!([[], []]), passes.as_flattened()), [2.0; 4]);
}
