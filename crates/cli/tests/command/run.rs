//! `aqlgraph run`, which also serves as the unchanged program that the settings act on.

use serde_json::Value;

use crate::{DIAMOND, Folder, assert_line, stderr, stdout};

fn records(trace: &str) -> Vec<Value> {
    let events: Vec<Value> = serde_json::from_str(trace).unwrap();
    events.into_iter().filter(|event| event["ph"] == "X").collect()
}

#[test]
fn it_replays_exactly_so_often_with_each_node_computing_for_its_cost() {
    let folder = Folder::with("g.dot", DIAMOND);
    let mut run = folder.aqlgraph(&["run", "g.dot", "--launches", "7", "--unit-ns", "2000"]);
    let output = stdout(run.env("AQLGRAPH_TRACE", "t.json").env("AQLGRAPH_WORKERS", "1"));
    assert_line(&output, "7 launches on 1 worker");
    assert_line(&output, "limit 124 µs: the larger of the critical path (84.0 µs)");

    let records = records(&folder.read("t.json"));
    assert_eq!(records.len(), 4 * 7);
    let long: Vec<_> = records.iter().filter(|record| record["name"] == "long").collect();
    assert_eq!(long.len(), 7);
    assert!(long.iter().all(|record| record["dur"].as_f64().unwrap() > 79.0));
    assert_line(&stdout(&mut folder.aqlgraph(&["report", "t.json"])), "long 7");
}

#[test]
fn the_log_shows_each_packet_and_matches_the_records() {
    let folder = Folder::with("g.dot", DIAMOND);
    let log = |level: &str, indirect: &str| {
        let mut run = folder.aqlgraph(&["run", "g.dot", "--launches", "3", "--queues", "2"]);
        run.env("AQLGRAPH_TRACE", "t.json").env("AQLGRAPH_INDIRECT", indirect);
        stderr(run.env("AMD_LOG_LEVEL", level), 0)
    };
    assert_eq!(log("2", "1"), "");
    for indirect in ["0", "1"] {
        assert_eq!(log("3", indirect).lines().count(), 4 * 3);
        let log = log("4", indirect);
        for record in records(&folder.read("t.json")) {
            let (args, name) = (&record["args"], &record["name"]);
            let line = format!(
                "correlation_id={} queue={} name={name} dispatch",
                args["launch"], args["queue"]
            );
            assert_eq!(log.matches(&line).count(), 1, "{line} in {log}");
        }
        // Two waits and the closing barrier, and where they are used, two indirect packets.
        let others = if indirect == "1" { 5 } else { 3 };
        assert_eq!(log.lines().count(), (4 + others) * 3, "{log}");
    }
}

#[test]
fn dot_print_writes_each_exec_with_its_queues_and_waits() {
    let folder = Folder::with("g.dot", DIAMOND);
    stdout(
        folder.aqlgraph(&["run", "g.dot", "--queues", "2"]).env("DEBUG_HIP_GRAPH_DOT_PRINT", "1"),
    );
    let printed: Vec<_> = folder.names().into_iter().filter(|name| name != "g.dot").collect();
    let [name] = &printed[..] else { panic!("{printed:?}") };
    assert!(name.starts_with("graph_") && name.ends_with("_dot_print_1"));
    let dot = folder.read(name);
    assert_eq!((dot.matches("\"queue 1\"").count(), dot.matches("label=wait").count()), (1, 2));
    assert_line(&stdout(&mut folder.aqlgraph(&["plan", name])), "4 nodes and 4 edges");
}
