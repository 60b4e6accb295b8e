//! `aqlgraph plan`.

use serde_json::Value;

use crate::{DIAMOND, Folder, assert_line, stderr, stdout};

fn plan(dot: &str, options: &[&str]) -> String {
    stdout(Folder::with("g.dot", dot).aqlgraph(&["plan", "g.dot"]).args(options))
}

fn json(dot: &str, queues: &str) -> Value {
    serde_json::from_str(&plan(dot, &["--queues", queues, "--format", "json"])).unwrap()
}

fn steps(plan: &Value) -> impl Iterator<Item = &Value> {
    plan["lanes"].as_array().unwrap().iter().flat_map(|lane| lane.as_array().unwrap())
}

#[test]
fn the_json_plan_names_nodes_by_their_ids() {
    let plan = json(DIAMOND, "2");
    let mut nodes: Vec<_> = steps(&plan).map(|step| step["node"].as_str().unwrap()).collect();
    nodes.sort_unstable();
    assert_eq!(nodes, ["a", "b", "c", "d"]);
    let waits: Vec<_> = steps(&plan).flat_map(|step| step["waits"].as_array().unwrap()).collect();
    assert!(waits.len() == 2 && waits.contains(&&Value::from("a")), "{waits:?}");
    assert_eq!(plan["length"], 42.0);
    assert_eq!(json(DIAMOND, "1")["length"], 62.0);
}

#[test]
fn costs_steer_the_planner() {
    let plan = json("digraph { a; b; c; d; e; f; heavy [cost=6] }", "2");
    assert_eq!(plan["length"], 6.0);
}

#[test]
fn text_and_packets_show_each_lane() {
    let text = plan(DIAMOND, &["--queues", "2"]);
    assert_line(&text, "4 nodes and 4 edges make 2 lanes, 2 waits and 7 packets (3 barriers).");
    assert_line(
        &text,
        "By the stated costs it takes 42; the limit is 42 (critical path 42, total cost 62).",
    );
    assert_line(&text, "1 40 c (long)");
    let packets = plan(DIAMOND, &["--queues", "2", "--format", "packets"]);
    assert_line(&packets, "node c: dispatch");
    assert_eq!(packets.lines().count(), 2 + 7);
}

#[test]
fn our_own_dot_loads_as_it_is() {
    let dot = r#"digraph { a [label="\"q\", <b>&amp;amp;\n\\N {|} \\" cost=2.5]; a -> {b c} -> d; c [cost=9] }"#;
    let exported = plan(dot, &["--queues", "2", "--format", "dot"]);
    let summary = |plan: &Value| {
        let steps = steps(plan).map(|step| ["name", "cost", "start"].map(|key| step[key].clone()));
        steps.collect::<Vec<_>>()
    };
    let original = summary(&json(dot, "2"));
    assert_eq!(original[0][0], "\"q\", <b>&amp;\n\\N {|} \\");
    assert_eq!(summary(&json(&exported, "2")), original);
}

#[test]
fn an_empty_graph_has_a_plan() {
    assert_line(&plan("digraph {}", &[]), "0 nodes and 0 edges");
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let folder = Folder::with("g.stg", "2\n0 1 0\n1 1 1 7\n");
    for command in ["plan", "run"] {
        let error = stderr(&mut folder.aqlgraph(&[command, "g.stg"]), 1);
        assert_eq!(error, "error: g.stg: line 3: task 1 has the unknown predecessor 7\n");
        assert!(
            stderr(&mut folder.aqlgraph(&[command, "none.dot"]), 1)
                .contains("cannot read none.dot")
        );
    }
}
