//! Made-up traces, whose answers are known.

use serde_json::{Value, json};

use crate::{Folder, stdout};

/// A record's name, node, queue, and start and duration in microseconds.
pub type Record<'a> = (&'a str, u32, u32, u32, u32);

/// A trace of one graph on one stream.
pub struct Trace(Vec<Value>);

impl Trace {
    /// Each launch has its time of submission. Each record has one workgroup, and its queue's worker.
    pub fn new(predecessors: Value, launches: &[(u32, &[Record])]) -> Self {
        let nodes = predecessors.as_array().unwrap().len();
        let mut events = vec![
            json!({"ph": "M", "name": "aqlgraph_format", "args": {"version": 1, "records_shares": true}}),
            json!({"ph": "M", "name": "aqlgraph_graph", "args": {"graph": 4, "nodes": nodes, "predecessors": predecessors}}),
        ];
        for (launch, (submitted, records)) in (1..).zip(launches) {
            events.push(json!({"ph": "i", "name": "launch", "ts": submitted, "args": {"launch": launch, "graph": 4}}));
            events.extend(records.iter().rev().map(|&(name, node, queue, start, duration)| {
                json!({"ph": "X", "name": name, "cat": if name == "host" { "host" } else { "kernel" },
                       "tid": queue, "ts": start, "dur": duration,
                       "args": {"launch": launch, "node": node, "queue": queue, "worker": queue,
                                "grid": [64, 2, 1], "workgroup": [64, 2, 1]}})
            }));
        }
        Self(events)
    }

    /// One launch, in which these nodes ran one after another for so many microseconds.
    pub fn serial(predecessors: Value, nodes: &[(&str, u32, u32)]) -> Self {
        let mut now = 0;
        let records = nodes.iter().map(|&(name, node, duration)| {
            now += duration;
            (name, node, 0, now - duration, duration)
        });
        Self::new(predecessors, &[(0, &Vec::from_iter(records))])
    }

    /// Sets an argument of the events that have this name.
    pub fn with(mut self, name: &str, key: &str, value: Value) -> Self {
        let named = self.0.iter_mut().filter(|event| event["name"] == name);
        named.for_each(|event| event["args"][key] = value.clone());
        self
    }

    pub fn with_groups(self, name: &str, groups: u32) -> Self {
        self.with(name, "grid", json!([64 * groups, 2, 1]))
    }

    pub fn with_event(mut self, event: Value) -> Self {
        self.0.push(event);
        self
    }

    pub fn text(&self) -> String {
        json!({"traceEvents": self.0}).to_string()
    }

    pub fn folder(&self) -> Folder {
        Folder::with("t.json", &self.text())
    }

    pub fn report(&self, options: &[&str]) -> String {
        stdout(self.folder().aqlgraph(&["report", "t.json"]).args(options))
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.report(&["--json"])).unwrap()
    }
}
