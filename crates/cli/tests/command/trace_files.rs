//! Which files `aqlgraph report` opens, and what it says of the rest.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;

use crate::report::{diamond, path};
use crate::traces::Trace;
use crate::{Folder, assert_line, stderr, stdout};

/// The first release wrote this trace. It stands for those that users keep, so never edit it.
#[test]
fn a_trace_of_version_1_is_read() {
    let folder = Folder::with("t.json", include_str!("trace-version1.json"));
    let mut command = folder.aqlgraph(&["report", "t.json", "--csv", "t.csv", "--html", "t.html"]);
    let report = stdout(&mut command);
    for line in [
        "scale<\"f32\"> 6 781 µs 130 µs 78.7 µs 205 µs 80.8% -",
        "save 3 109 µs",
        "copy 1 1.06 µs",
        "Graph 16: 5 nodes, 3 launches",
        "critical path 261 µs",
        "lost to launching 78.2 µs",
    ] {
        assert_line(&report, line);
    }
    assert!(stderr(&mut command, 0).contains("lost 1 record"));
    let row = r#"KERNEL_DISPATCH,7,0,0,0,2,12,"scale<""f32"">",1,14932885,14981619,0,0,0,0,0,64,1,1,128,1,1"#;
    assert_line(&folder.read("t.csv"), row);
    assert!(folder.read("t.html").contains("slow branch"));
    let json = stdout(&mut folder.aqlgraph(&["report", "t.json", "--json"]));
    assert_eq!(path(&serde_json::from_str(&json).unwrap()), "fill*1 slow branch*1 join*1 save*1");
}

#[test]
fn a_trace_cut_anywhere_reports_what_came_before() {
    let whole = Trace::serial(json!([[], [0]]), &[("größe", 0, 1), ("kept", 1, 1)]).text();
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
        ("", "not an aqlgraph trace: it is empty"),
        ("digraph {}", "not an aqlgraph trace: line 1"),
        ("{}", "not an aqlgraph trace: it has neither"),
        (
            r#"{"traceEvents": [{"ph": "X", "pid": "Spans", "ts": 1}]}"#,
            "another tool's Chrome trace",
        ),
        (r#"[{"ph": "X", "name": "k", "ts": 1, "dur": 1}]"#, "another tool's Chrome trace"),
        ("\"Kind\",\"Start_Timestamp\"\n", "a CSV table"),
        (&diamond().with_event(json!({"ph": "X", "ts": -1, "dur": 1})).text(), "`ts`"),
        (&diamond().with("aqlgraph_format", "version", json!(2)).text(), "version 2"),
        (&Trace::new(json!([[7]]), &[]).text(), "an edge from a node that it lacks"),
    ] {
        let error = stderr(&mut Folder::with("t.json", content).aqlgraph(&["report", "t.json"]), 1);
        assert!(error.contains("t.json") && error.contains(reason), "{error}");
    }
}

#[test]
fn an_output_never_replaces_the_trace() {
    let folder = diamond().folder();
    assert!(
        stderr(&mut folder.aqlgraph(&["report", "t.json", "--csv", "./t.json"]), 1)
            .contains("being read")
    );
    assert_eq!(folder.read("t.json"), diamond().text());
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(text).unwrap();
    packed.finish().unwrap()
}

#[test]
fn a_gzipped_trace_opens_whole_or_cut_short_but_a_bomb_does_not() {
    let folder = Folder::with("t.gz", "");
    let report = |bytes: &[u8]| {
        std::fs::write(folder.0.path().join("t.gz"), bytes).unwrap();
        folder.aqlgraph(&["report", "t.gz"])
    };
    assert_eq!(stdout(&mut report(&gzip(diamond().text().as_bytes()))), diamond().report(&[]));
    let packed = gzip(include_bytes!("trace-version1.json"));
    assert!(stderr(&mut report(&packed[..packed.len() / 2]), 0).contains("cut short"));
    let bomb = [gzip(b"["), gzip(&[b' '; 1 << 20]).repeat(10_000)].concat();
    assert!(stderr(&mut report(&bomb), 1).contains("over 200 times its size"));
}

#[test]
fn a_program_without_a_device_leaves_a_trace_without_records() {
    let report = stdout(&mut Folder::with("t.json", "[\n]\n").aqlgraph(&["report", "t.json"]));
    assert_eq!(report, "The trace holds no records.\n");
}

#[test]
fn many_launches_through_many_empty_nodes_are_not_all_followed() {
    let edges = Vec::from_iter((0..100_000u32).map(|node| Vec::from_iter(node.checked_sub(1))));
    let records = Vec::from_iter((0..2000).map(|launch| [("k", 99_999, 0, 10 * launch, 1)]));
    let launches = Vec::from_iter(records.iter().map(|records| (0, &records[..])));
    let report = Trace::new(json!(edges), &launches).json();
    assert!(report["warnings"][0].as_str().unwrap().contains("are left out"));
    assert_eq!((path(&report), &report["kernels"][0]["calls"]), ("k*1".to_owned(), &json!(2000)));
}
