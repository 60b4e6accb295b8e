//! Chrome traces, CSV and DOT.

mod common;

use std::collections::{BTreeSet, HashMap};

use aqlgraph::{Device, Graph, Grid, Profile, Workgroup};
use common::{Rng, within};
use serde_json::Value;

const AWKWARD: &str = "=SUM(\"a\",1)\n<b>&amp;\\N\u{1b}é";

fn events(profile: &Profile) -> Vec<Value> {
    let mut json = Vec::new();
    profile.write_trace(&mut json).unwrap();
    serde_json::from_slice(&json).unwrap()
}

fn of_phase<'a>(events: &'a [Value], phase: &'a str) -> impl Iterator<Item = &'a Value> {
    events.iter().filter(move |event| event["ph"] == phase)
}

fn nanos(micros: &Value) -> u64 {
    (micros.as_f64().unwrap() * 1e3).round() as u64
}

/// The nodes at the ends of each arrow: those of the records that the ends lie in.
fn arrows(events: &[Value]) -> BTreeSet<(usize, usize)> {
    let node_at = |end: &Value| {
        let mut around = of_phase(events, "X").filter(|record| {
            let start = nanos(&record["ts"]);
            record["tid"] == end["tid"]
                && (start..start + nanos(&record["dur"])).contains(&nanos(&end["ts"]))
        });
        around.next().unwrap()["args"]["node"].as_u64().unwrap() as usize
    };
    let head_of =
        |tail: &Value| of_phase(events, "f").find(|head| head["id"] == tail["id"]).unwrap();
    of_phase(events, "s").map(|tail| (node_at(tail), node_at(head_of(tail)))).collect()
}

/// Takes long enough for any clock to tell its start from its end.
fn nap(_: &Workgroup) {
    std::thread::sleep(std::time::Duration::from_micros(1));
}

#[test]
fn a_trace_has_an_event_for_each_record_and_an_arrow_for_each_wait() {
    within(120, || {
        let device = Device::cpu().unwrap();
        let (nap, stream) = (device.kernel("nap", nap).unwrap(), device.stream().unwrap());
        for seed in 0..20 {
            let (mut graph, mut nodes, mut rng) = (Graph::new(&device), Vec::new(), Rng::new(seed));
            for node in 0..60 {
                let kernel =
                    |graph: &mut Graph| graph.kernel(&nap, Grid::single(), ()).map(Into::into);
                nodes.push(if rng.one_in(6) { graph.empty() } else { kernel(&mut graph) }.unwrap());
                for _ in 0..rng.below(4).min(node) {
                    graph.add_edge(nodes[rng.below(node)], nodes[node]).unwrap();
                }
            }
            let exec = graph.instantiate_with(4).unwrap();
            let profile = stream.profile(&exec).unwrap();
            let events = events(&profile);

            let tracks: HashMap<_, _> =
                (events.iter().filter(|event| event["name"] == "thread_name"))
                    .map(|event| (&event["tid"], &event["args"]["name"]))
                    .collect();
            assert_eq!(of_phase(&events, "X").count(), profile.len());
            for (event, record) in of_phase(&events, "X").zip(profile.records()) {
                assert_eq!(*tracks[&event["tid"]], format!("queue {}", record.queue()));
                assert_eq!(nanos(&event["ts"]), record.start_ns());
                assert_eq!(nanos(&event["dur"]), record.end_ns() - record.start_ns());
            }
            let plan = exec.plan().unwrap();
            let placed = plan.lanes().iter().flat_map(|lane| lane.nodes());
            let waits =
                placed.flat_map(|p| p.waits.iter().map(|wait| (wait.index(), p.node.index())));
            assert_eq!(arrows(&events), waits.collect(), "seed {seed}");
        }
    });
}

#[test]
fn names_stay_text() {
    within(60, || {
        let device = Device::cpu().unwrap();
        let mut graph = Graph::new(&device);
        graph.kernel(&device.kernel(AWKWARD, nap).unwrap(), Grid::items(600, 200), ()).unwrap();
        let profile = device.stream().unwrap().profile(&graph.instantiate().unwrap()).unwrap();
        assert_eq!(of_phase(&events(&profile), "X").next().unwrap()["name"], AWKWARD);
        assert!(graph.to_dot().contains(r#"label="=SUM(\"a\",1)\n<b>&amp;amp;\\N\\u{1b}é""#));

        let mut text = Vec::new();
        profile.write_csv(&mut text).unwrap();
        let mut csv = csv::Reader::from_reader(&text[..]);
        let rows: Vec<HashMap<String, String>> = csv.deserialize().map(Result::unwrap).collect();
        let ([row], Some(record)) = (&rows[..], profile.records().next()) else {
            panic!("{rows:?}")
        };
        assert_eq!(row["Kernel_Name"], format!("'{AWKWARD}"));
        let columns = [
            "Correlation_Id",
            "Start_Timestamp",
            "End_Timestamp",
            "Workgroup_Size_X",
            "Grid_Size_X",
        ];
        let expected = [record.launch(), record.start_ns(), record.end_ns(), 200, 600];
        assert_eq!(columns.map(|column| row[column].parse::<u64>().unwrap()), expected);
    });
}

#[test]
fn dot_and_traces_put_a_body_between_its_conditional_and_what_follows() {
    within(60, || {
        let device = Device::cpu().unwrap();
        let (flag, mut body) = (device.zeros(1).unwrap(), Graph::new(&device));
        body.fill(&device.zeros(1).unwrap(), 1u8).unwrap();
        let mut graph = Graph::new(&device);
        graph.fill(&flag, 1).unwrap();
        let conditional = graph.if_then(&flag, &body).unwrap();
        let after = graph.empty().unwrap();
        graph.add_edge(conditional, after).unwrap();

        let dot = graph.to_dot();
        let edges: Vec<_> = dot.lines().map(str::trim).filter(|line| line.contains("->")).collect();
        assert_eq!(
            edges,
            [
                "n0 -> n1 [style=dashed inferred=true];",
                "n1 -> n2;",
                "n1 -> n4;",
                "n2 -> n4;",
                "n4 -> n3;"
            ]
        );
        let events =
            events(&device.stream().unwrap().profile(&graph.instantiate().unwrap()).unwrap());
        let described = events.iter().find(|event| event["name"] == "aqlgraph_graph").unwrap();
        assert_eq!(
            described["args"]["predecessors"],
            serde_json::json!([[], [0], [1], [4], [1, 2]])
        );
    });
}
