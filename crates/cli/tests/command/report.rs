//! `aqlgraph report`, on traces whose answers are known.

use serde_json::{Value, json};

use crate::traces::{Record, Trace};
use crate::{assert_line, stderr, stdout};

/// A fork and join that ran on one queue.
pub fn diamond() -> Trace {
    let records =
        [("a", 0, 0, 10, 10), ("short", 1, 0, 20, 20), ("long", 2, 0, 40, 40), ("a", 3, 0, 90, 10)];
    Trace::new(json!([[], [0], [0], [1, 2]]), &[(0, &records)])
}

/// The median launch's critical path, with each folded run in brackets.
pub fn path(report: &Value) -> String {
    fn join(steps: &Value) -> String {
        let each = steps.as_array().unwrap().iter().map(|step| match step["name"].as_str() {
            Some(name) => format!("{name}*{}", step["count"]),
            None => format!("({})", join(&step["steps"])),
        });
        Vec::from_iter(each).join(" ")
    }
    join(&report["graphs"][0]["median_launch"]["critical_path"])
}

#[test]
fn latency_is_split_into_parts_that_add_up() {
    let report = diamond().report(&[]);
    for line in [
        "kernel calls total mean p50 p99 share cores",
        "long 1 40.0 µs 40.0 µs 40.0 µs 40.0 µs 50.0% 1.00",
        "a 2 20.0 µs 10.0 µs 10.0 µs 10.0 µs 25.0%",
        "Graph 4: 4 nodes, 1 launch",
        "latency 100 µs",
        "critical path 60.0 µs 60.0%",
        "only other nodes 20.0 µs 20.0%",
        "no node running 10.0 µs 10.0%",
        "lost to launching 10.0 µs 10.0%",
        "Predicted speed-up over one core: 1.24x on 2,",
        "long 1 40.0 µs 40.0 µs 66.7%",
    ] {
        assert_line(&report, line);
    }
    assert_eq!(path(&diamond().json()), "a*1 long*1 a*1");
}

#[test]
fn shares_give_a_kernels_cores_and_each_workers_track() {
    let trace = diamond().with("long", "shares", json!([[0, 40, 40, 6], [1, 50, 30, 4]]));
    assert_line(&trace.report(&[]), "long 1 40.0 µs 40.0 µs 40.0 µs 40.0 µs 50.0% 1.75");
    assert_line(&trace.report(&[]), "work on all cores 110 µs");

    let folder = trace.folder();
    stdout(&mut folder.aqlgraph(&["report", "t.json", "--html", "t.html"]));
    let page = folder.read("t.html");
    let data = page.split_once("id=\"data\">").unwrap().1.split_once("</script>").unwrap().0;
    let tracks = &serde_json::from_str::<Value>(data).unwrap()["tracks"];
    assert_eq!(tracks[0]["workgroups"], json!([0, 0, 6, 0]));
    let second = ["title", "steps", "durations"].map(|key| &tracks[1][key]);
    assert_eq!(json!(second), json!(["worker 1", [50_000], [30_000]]));
}

#[test]
fn a_stalled_launch_shows_in_the_tail_and_can_be_opened() {
    let records =
        [(0, 10), (1000, 640), (2000, 10), (3000, 20)].map(|it| [("k", 0, 0, it.0, it.1)]);
    let trace = Trace::new(json!([[]]), &records.each_ref().map(|it| (it[0].3, &it[..])));
    let report = trace.report(&[]);
    assert_line(&report, "critical path 10.0 µs 100.0% 170 µs 640 µs");
    assert_line(&report, "Latency: p50 10.0 µs, p99 640 µs, max 640 µs (launch 2)");
    assert_line(&report, "28.3 µs 3 █");
    assert_line(&report, "80.0 µs 0");
    assert_line(&report, "640 µs 1 █");
    assert_eq!(trace.json()["graphs"][0]["slowest_launch"]["id"], 2);

    let slowest = trace.report(&["--launch", "slowest"]);
    assert_line(&slowest, "Critical path of launch 2, the slowest one");
    assert_line(&slowest, "k 1 640 µs");
    assert_line(&trace.report(&["--launch", "4"]), "k 1 20.0 µs");
    let error = stderr(&mut trace.folder().aqlgraph(&["report", "t.json", "--launch", "9"]), 1);
    assert!(error.contains("no launch 9"), "{error}");
}

#[test]
fn percentiles_are_by_rank() {
    let records: Vec<[Record; 1]> =
        (1..=200).map(|call| [("k", 0, 0, call * 1000, call)]).collect();
    let launches: Vec<_> = records.iter().map(|records| (0, &records[..])).collect();
    assert_line(
        &Trace::new(json!([[]]), &launches).report(&[]),
        "k 200 20.1 ms 100 µs 100 µs 198 µs 100.0%",
    );
}

#[test]
fn more_cores_do_not_help_a_chain_and_queueing_is_not_launching() {
    let first = [("a", 0, 0, 2, 10), ("b", 1, 0, 20, 10)];
    let queued = [("a", 0, 0, 32, 10), ("b", 1, 0, 50, 10)];
    let report = Trace::new(json!([[], [0]]), &[(0, &first), (1, &queued)]).report(&[]);
    assert_line(&report, "Predicted speed-up over one core: 1.00x on 2, 1.00x on 4");
    assert_line(&report, "lost to launching 2.00 µs");
}

#[test]
fn the_critical_path_passes_through_nodes_without_records() {
    let records = [("first", 0, 0, 0, 10), ("aside", 4, 1, 0, 15), ("last", 3, 0, 10, 10)];
    let trace = Trace::new(json!([[], [0], [1], [2], []]), &[(0, &records)]);
    assert_eq!(path(&trace.json()), "first*1 last*1");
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
    let trace = Trace::new(json!([[], [0], [0], [1, 2], []]), &[(0, &records)]);
    assert_eq!(path(&trace.json()), "init*1 (y*3 test*3)");
    for line in
        ["critical path 95.0 µs 100.0%", "3 times: 3 90.0 µs 30.0 µs", "y 3 60.0 µs 20.0 µs"]
    {
        assert_line(&trace.report(&[]), line);
    }
}

/// A chain with a node for each letter, which takes as many microseconds as its place.
fn chain(names: &str) -> Trace {
    let edges = (0..names.len()).map(|node| Vec::from_iter(node.checked_sub(1)));
    let nodes = (0..names.len()).map(|node| (&names[node..=node], node as u32, node as u32));
    Trace::serial(json!(Vec::from_iter(edges)), &Vec::from_iter(nodes))
}

#[test]
fn repeats_fold_inside_repeats() {
    assert_eq!(path(&chain("sabcbcddabcbcddab").json()), "s*1 (a*2 (b*4 c*4) d*4) a*1 b*1");
}

#[test]
fn a_long_path_shows_its_dearest_steps() {
    let report = chain("abcdefghijklmnopqrstuvwxyz").report(&[]);
    assert_line(&report, "(10 cheaper steps) 10 45.0 µs");
    assert_line(&report, "k 1 10.0 µs 10.0 µs 3.1%");
}

#[test]
fn names_stay_text_in_every_output() {
    let name = "=1+\"a\",\n</script><img src=x>\u{1b}[2J";
    let folder = (Trace::new(json!([[]]), &[(0, &[(name, 0, 3, 1, 200)])]))
        .with("aqlgraph_graph", "name", json!(name))
        .folder();
    let report =
        stdout(&mut folder.aqlgraph(&["report", "t.json", "--html", "t.html", "--csv", "t.csv"]));
    assert_line(&report, r#"=1+"a",\n</script><img src=x>\u{1b}[2J 1"#);

    assert!(!report.contains('\u{1b}'));

    let page = folder.read("t.html");
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img"));
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!page.contains("://"), "the page must work offline");

    let text = folder.read("t.csv");
    let mut csv = csv::Reader::from_reader(text.as_bytes());
    let row: std::collections::HashMap<String, String> = csv.deserialize().next().unwrap().unwrap();
    for column in ["Kernel_Name", "Label", "Graph_Name"] {
        assert_eq!(row[column], format!("'{name}"));
    }
    let columns = ["Queue_Id", "Correlation_Id", "Start_Timestamp", "End_Timestamp", "Grid_Size_Y"];
    assert_eq!(columns.map(|column| &row[column]), ["3", "1", "1000", "201000", "2"]);
}

#[test]
fn the_csv_has_labels_registers_and_segments() {
    let resources =
        json!({"kernel": 7, "shared_bytes": 512, "private_bytes": 16, "registers": [24, 4, 32]});
    let folder = (diamond()
        .with_event(json!({"ph": "M", "name": "aqlgraph_kernel", "args": resources})))
    .with("long", "kernel", json!(7))
    .with("long", "label", json!("left"))
    .with("long", "dynamic_shared_bytes", json!(100))
    .folder();
    stdout(&mut folder.aqlgraph(&["report", "t.json", "--csv", "t.csv"]));
    let row = "KERNEL_DISPATCH,0,0,0,0,3,7,long,1,40000,80000,612,16,24,4,32,64,2,1,64,2,1,left,";
    assert_line(&folder.read("t.csv"), row);
}
