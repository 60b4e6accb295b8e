//! `aqlgraph report`, on traces whose answers are known.

use serde_json::{Value, json};

use crate::{Folder, assert_line, stderr, stdout};

/// A record's name, node, queue, and start and duration in microseconds.
type Record<'a> = (&'a str, u32, u32, u32, u32);

/// A trace of one graph on one stream. Each launch has its time of submission.
fn trace(predecessors: Value, launches: &[(u32, &[Record])]) -> String {
    let nodes = predecessors.as_array().unwrap().len();
    let mut events = vec![
        json!({"ph": "M", "name": "aqlgraph_format", "args": {"version": 1}}),
        json!({"ph": "M", "name": "aqlgraph_graph", "args": {"graph": 4, "nodes": nodes, "predecessors": predecessors}}),
    ];
    for (launch, (submitted, records)) in (1..).zip(launches) {
        events.push(json!({"ph": "i", "name": "launch", "ts": submitted, "args": {"launch": launch, "graph": 4}}));
        events.extend(records.iter().rev().map(|&(name, node, queue, start, duration)| {
            json!({"ph": "X", "name": name, "cat": "kernel", "tid": queue, "ts": start, "dur": duration,
                   "args": {"launch": launch, "node": node, "queue": queue, "grid": [64, 2, 1]}})
        }));
    }
    json!({"traceEvents": events}).to_string()
}

fn report(trace: &str) -> String {
    stdout(&mut Folder::with("t.json", trace).aqlgraph(&["report", "t.json"]))
}

/// A fork and join that ran on one queue.
fn diamond() -> String {
    let records =
        [("a", 0, 0, 10, 10), ("short", 1, 0, 20, 20), ("long", 2, 0, 40, 40), ("a", 3, 0, 90, 10)];
    trace(json!([[], [0], [0], [1, 2]]), &[(0, &records)])
}

#[test]
fn latency_is_split_into_critical_path_waits_and_launching() {
    let report = report(&diamond());
    for line in [
        "kernel calls total mean p50 p99 share",
        "long 1 40.0 µs 40.0 µs 40.0 µs 40.0 µs 50.0%",
        "a 2 20.0 µs 10.0 µs 10.0 µs 10.0 µs 25.0%",
        "Graph 4: 4 nodes, 1 launch",
        "latency 100 µs",
        "critical path 60.0 µs 60.0%",
        "lost to waits 30.0 µs 30.0%",
        "lost to launching 10.0 µs 10.0%",
        "Best speed-up with more cores: 1.33x",
        "a → long → a",
    ] {
        assert_line(&report, line);
    }
}

/// The first release wrote this trace. It stands for those that users keep, so never edit it.
#[test]
fn a_trace_of_version_1_is_read() {
    let folder = Folder::with("t.json", include_str!("trace-version1.json"));
    let mut command = folder.aqlgraph(&["report", "t.json", "--csv", "t.csv", "--html", "t.html"]);
    let report = stdout(&mut command);
    for line in [
        "scale<\"f32\"> 6 781 µs 130 µs 78.7 µs 205 µs 80.8%",
        "save 3 109 µs",
        "copy 1 1.06 µs",
        "Graph 16: 5 nodes, 3 launches",
        "critical path 261 µs",
        "lost to launching 78.2 µs",
        "fill → slow branch → join → save",
    ] {
        assert_line(&report, line);
    }
    assert!(stderr(&mut command, 0).contains("lost 1 record"));
    let row = r#"KERNEL_DISPATCH,7,0,0,0,2,12,"scale<""f32"">",1,14932885,14981619,0,0,0,0,0,64,1,1,128,1,1"#;
    assert_line(&folder.read("t.csv"), row);
    assert!(folder.read("t.html").contains("slow branch"));
}

#[test]
fn a_stalled_launch_moves_the_mean_but_not_the_median() {
    let records = [10, 10, 70].map(|duration| [("k", 0, 0, 100 * duration, duration)]);
    let launches = records.each_ref().map(|records| (records[0].3, &records[..]));
    assert_line(&report(&trace(json!([[]]), &launches)), "critical path 10.0 µs 100.0% 30.0 µs");
}

#[test]
fn percentiles_are_by_rank() {
    let records: Vec<[Record; 1]> =
        (1..=200).map(|call| [("k", 0, 0, call * 1000, call)]).collect();
    let launches: Vec<_> = records.iter().map(|records| (0, &records[..])).collect();
    assert_line(
        &report(&trace(json!([[]]), &launches)),
        "k 200 20.1 ms 100 µs 100 µs 198 µs 100.0%",
    );
}

#[test]
fn more_cores_do_not_help_a_chain_and_queueing_is_not_launching() {
    let first = [("a", 0, 0, 2, 10), ("b", 1, 0, 20, 10)];
    let queued = [("a", 0, 0, 32, 10), ("b", 1, 0, 50, 10)];
    let report = report(&trace(json!([[], [0]]), &[(0, &first), (1, &queued)]));
    assert_line(&report, "Best speed-up with more cores: 1.00x");
    assert_line(&report, "lost to launching 2.00 µs");
}

#[test]
fn the_critical_path_passes_through_nodes_without_records() {
    let records = [("first", 0, 0, 0, 10), ("aside", 4, 1, 0, 15), ("last", 3, 0, 10, 10)];
    assert_line(&report(&trace(json!([[], [0], [1], [2], []]), &[(0, &records)])), "first → last");
}

#[test]
fn each_pass_of_a_loop_follows_the_one_before() {
    let mut records = vec![("init", 0, 0, 0, 5), ("aside", 4, 2, 0, 50)];
    for start in [5, 35, 65] {
        records.extend([
            ("x", 1, 0, start, 10),
            ("y", 2, 1, start, 20),
            ("test", 3, 0, start + 20, 10),
        ]);
    }
    let report = report(&trace(json!([[], [0], [0], [1, 2], []]), &[(0, &records)]));
    assert_line(&report, "critical path 95.0 µs 100.0%");
    assert_line(&report, "init → y → test → y → test → y → test");
}

#[test]
fn names_stay_text_in_every_output() {
    let name = "=1+\"a\",\n</script><img src=x>\u{1b}[2J";
    let folder = Folder::with("t.json", &trace(json!([[]]), &[(0, &[(name, 0, 3, 1, 2)])]));
    let report =
        stdout(&mut folder.aqlgraph(&["report", "t.json", "--html", "t.html", "--csv", "t.csv"]));
    assert_line(&report, r#"=1+"a",\n</script><img src=x>\u{1b}[2J 1"#);

    let page = folder.read("t.html");
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img"));
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!page.contains("://"), "the page must work offline");

    let text = folder.read("t.csv");
    let mut csv = csv::Reader::from_reader(text.as_bytes());
    let row: std::collections::HashMap<String, String> = csv.deserialize().next().unwrap().unwrap();
    assert_eq!(row["Kernel_Name"], format!("'{name}"));
    let columns = ["Queue_Id", "Correlation_Id", "Start_Timestamp", "End_Timestamp", "Grid_Size_Y"];
    assert_eq!(columns.map(|column| &row[column]), ["3", "1", "1000", "3000", "2"]);
}

#[test]
fn a_trace_cut_anywhere_reports_what_came_before() {
    let whole = trace(json!([[], [0]]), &[(0, &[("größe", 0, 0, 0, 1), ("kept", 1, 0, 1, 1)])]);
    let folder = Folder::with("t.json", "");
    for cut in [whole.find('ö').unwrap() - 20, whole.find('ö').unwrap() + 1, whole.len() - 2] {
        std::fs::write(folder.0.path().join("t.json"), &whole.as_bytes()[..cut]).unwrap();
        assert!(stderr(&mut folder.aqlgraph(&["report", "t.json"]), 0).contains("cut short"));
        assert_line(&stdout(&mut folder.aqlgraph(&["report", "t.json"])), "kept 1");
    }
}

#[test]
fn what_is_not_a_trace_is_refused_with_the_reason() {
    for (content, reason) in [
        ("", "EOF"),
        ("digraph {}", "line 1"),
        ("{}", "traceEvents"),
        (r#"[{"ph": "X", "name": "k", "ts": -1, "dur": 1}]"#, "`ts`"),
        (&diamond().replace("\"version\":1", "\"version\":2"), "version 2"),
        (&trace(json!([[7]]), &[]), "an edge from a node that it lacks"),
    ] {
        let error = stderr(&mut Folder::with("t.json", content).aqlgraph(&["report", "t.json"]), 1);
        assert!(error.contains("t.json") && error.contains(reason), "{error}");
    }
}

#[test]
fn an_output_never_replaces_the_trace() {
    let folder = Folder::with("t.json", &diamond());
    assert!(
        stderr(&mut folder.aqlgraph(&["report", "t.json", "--csv", "./t.json"]), 1)
            .contains("being read")
    );
    assert_eq!(folder.read("t.json"), diamond());
}
