//! Environment variables and the builder methods that override them.
//!
//! Setting a variable in a threaded process is unsound, so each case runs `probe` in a new one.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::process::Command;

use aqlgraph::{Config, Device, ErrorKind, Graph, Lanes, Result};

use crate::common::within;
use crate::support::{add_counters, test};

struct Variable {
    name: &'static str,
    /// What a device's `Debug` output calls it.
    field: &'static str,
    /// With two workers.
    default: &'static str,
    /// Another value, and how that is shown.
    other: (&'static str, &'static str),
    /// How 0 is shown, if it is allowed.
    zero: Option<&'static str>,
    /// Sets the default.
    method: fn(Config) -> Config,
}

const fn variable(
    (name, field): (&'static str, &'static str),
    default: &'static str,
    other: (&'static str, &'static str),
    zero: Option<&'static str>,
    method: fn(Config) -> Config,
) -> Variable {
    Variable { name, field, default, other, zero, method }
}

#[rustfmt::skip]
const VARIABLES: [Variable; 12] = [
    variable((LANES, "graph_queues"), "None", ("3", "Some(3)"), Some("Some(0)"), |c| c.graph_queues(5)),
    variable((ASYNC, "async_queue"), "false", ("1", "true"), Some("false"), |c| c.async_queue(false)),
    variable(("DEBUG_CLR_GRAPH_PACKET_CAPTURE", "packet_capture"), "true", ("0", "false"), Some("false"), |c| c.packet_capture(true)),
    variable(("DEBUG_HIP_BLOCK_SYNC", "block_sync"), "50", ("7", "7"), Some("0"), |c| c.block_sync(50)),
    variable(("DEBUG_CLR_MAX_BATCH_SIZE", "max_batch_size"), "1000", ("1", "1"), None, |c| c.max_batch_size(1000)),
    variable(("AQLGRAPH_DRAIN_INTERVAL", "drain_interval"), "50", ("2", "2"), None, |c| c.drain_interval(50)),
    variable((FIRST_SIGNALS, "signal_pool_size"), "64", ("9", "9"), None, |c| c.signal_pool_size(64)),
    variable((MAX_SIGNALS, "max_signals"), "4094", ("99", "99"), None, |c| c.max_signals(4094)),
    variable((RING, "queue_size"), "2048", ("64", "64"), None, |c| c.queue_size(2048)),
    variable((QUEUES, "queues"), "16", ("6", "6"), None, |c| c.queues(16)),
    variable((WORKERS, "workers"), "2", ("5", "5"), None, |c| c.workers(2)),
    variable(("AQLGRAPH_INDIRECT", "indirect"), "true", ("0", "false"), Some("false"), |c| c.indirect(true)),
];

const LANES: &str = "DEBUG_HIP_FORCE_GRAPH_QUEUES";
const ASYNC: &str = "DEBUG_HIP_FORCE_ASYNC_QUEUE";
const FIRST_SIGNALS: &str = "ROC_SIGNAL_POOL_SIZE";
const MAX_SIGNALS: &str = "AQLGRAPH_MAX_SIGNALS";
const RING: &str = "ROC_AQL_QUEUE_SIZE";
const QUEUES: &str = "GPU_MAX_HW_QUEUES";
const WORKERS: &str = "AQLGRAPH_WORKERS";

/// Asks `probe` to call every builder method.
const OVERRIDE: &str = "PROBE_OVERRIDES";
const BRANCHES: usize = 10;

fn describe(device: &Device) -> Result<String> {
    let (mut graph, counts) = (Graph::new(device), device.zeros(BRANCHES)?);
    add_counters(&mut graph, &counts)?;
    let (exec, signals) = (graph.instantiate()?, device.stats()?.pooled_signals);
    let plan = exec.plan()?;
    device.stream()?.run(&exec)?;
    assert_eq!(counts.to_vec()?, [1; BRANCHES]);
    let overlaps = plan.lanes()[0].packets().iter().filter(|p| !p.header().barrier()).count();
    let forced = graph.instantiate_with(Lanes::AtMost(2))?.plan()?.lanes().len();
    let lanes = plan.lanes().len();
    Ok(format!(
        "lanes: {lanes}, overlaps: {overlaps}, forced: {forced}, signals: {signals}, {device:?}"
    ))
}

/// Whatever the environment says, there is a device that works or an error about a setting.
#[test]
fn probe() {
    test(|| {
        let device = match std::env::var_os(OVERRIDE) {
            Some(_) => Device::cpu_with(VARIABLES.iter().fold(Config::new(), |c, v| (v.method)(c))),
            None => Device::cpu(),
        };
        match device {
            Ok(device) => println!("probed {}", describe(&device)?),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::InvalidSetting);
                println!("refused {error}");
            }
        }
        Ok(())
    });
}

/// What `probe` reports, by name, with two workers and only these variables; or its error.
fn probe_with<V: AsRef<OsStr>>(variables: &[(&str, V)]) -> Result<HashMap<String, String>, String> {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "settings::probe", "--nocapture"]);
    VARIABLES.iter().for_each(|variable| _ = command.env_remove(variable.name));
    command.env(WORKERS, "2").envs(variables.iter().map(|(name, value)| (name, value)));
    let output = within(150, move || command.output().unwrap());
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    let after = |word| text.split_once(word).map(|(_, rest)| rest.lines().next().unwrap());
    let Some(report) = after("probed ") else { return Err(after("refused ").unwrap().into()) };
    let fields = report.split([',', '{', '}']).filter_map(|field| field.split_once(':'));
    Ok(fields.map(|(name, value)| (name.trim().into(), value.trim().into())).collect())
}

#[track_caller]
fn assert_reports(variables: &[(&str, &str)], expected: &[(&str, &str)]) {
    let report = probe_with(variables).unwrap();
    for (name, value) in expected {
        assert_eq!(report[*name], *value, "{name} with {variables:?}");
    }
}

#[track_caller]
fn assert_refused(name: &str, value: &str, accepts: &str) {
    let error = probe_with(&[(name, value)]).unwrap_err();
    assert!([name, value, accepts].iter().all(|part| error.contains(part)), "{error}");
}

#[test]
fn unset_and_empty_variables_give_the_defaults() {
    let defaults = VARIABLES.map(|variable| (variable.field, variable.default));
    assert_reports(&[], &defaults);
    let empty = VARIABLES.map(|v| (v.name, if v.name == WORKERS { "2" } else { "" }));
    assert_reports(&empty, &defaults);
    let cores = std::thread::available_parallelism().unwrap().to_string();
    assert_reports(&[(WORKERS, "")], &[("workers", &cores)]);
}

#[test]
fn each_variable_sets_its_own_setting() {
    for Variable { name, field, other: (value, shown), .. } in VARIABLES {
        assert_reports(&[(name, value)], &[(field, shown)]);
    }
}

#[test]
fn a_switch_may_be_spelled_out() {
    assert_reports(&[(ASYNC, "True")], &[("async_queue", "true")]);
    assert_reports(&[("AQLGRAPH_INDIRECT", "false")], &[("indirect", "false")]);
    assert_refused(QUEUES, "true", "a whole number");
}

#[test]
fn a_malformed_value_names_the_variable_and_what_it_accepts() {
    for Variable { name, default, .. } in VARIABLES {
        let accepts = match default {
            "true" | "false" => "0 or 1",
            _ if name == RING => "a power of two from 64",
            _ => "a whole number from",
        };
        for value in ["many", "-1", "99999999999999999999999"] {
            assert_refused(name, value, accepts);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_value_that_is_not_unicode_is_malformed() {
    let value: &OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"4\xff");
    assert!(probe_with(&[(QUEUES, value)]).unwrap_err().contains(QUEUES));
}

#[test]
fn zero_is_refused_unless_it_has_a_meaning() {
    for Variable { name, field, zero, .. } in VARIABLES {
        match zero {
            Some(shown) => assert_reports(&[(name, "0")], &[(field, shown)]),
            None => assert_refused(name, "0", "must be"),
        }
    }
}

#[test]
fn a_value_out_of_range_is_refused() {
    assert_refused(ASYNC, "2", "0 or 1");
    assert_refused(RING, "32", "from 64");
    assert_refused(RING, "100", "a power of two");
    assert_refused(MAX_SIGNALS, "3", "from 4");
    assert_refused(WORKERS, "1000000", "from 1 to");
    let error = Device::cpu_with(Config::new().queue_size(100)).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidSetting && error.to_string().contains(RING));
}

#[test]
fn lanes_are_clamped_to_the_pool_and_first_signals_to_the_cap() {
    let most = usize::MAX.to_string();
    assert_reports(&[(LANES, "3")], &[("lanes", "3")]);
    assert_reports(&[(LANES, "0")], &[("lanes", &BRANCHES.to_string())]);
    assert_reports(&[(LANES, "0"), (QUEUES, "4")], &[("lanes", "4")]);
    assert_reports(&[(LANES, &most), (QUEUES, "4")], &[("lanes", "4")]);
    assert_reports(&[(QUEUES, "1")], &[("lanes", "1"), ("forced", "1")]);
    assert_reports(&[(FIRST_SIGNALS, "9")], &[("signals", "9")]);
    assert_reports(&[(MAX_SIGNALS, "4")], &[("signals", "4")]);
    assert_reports(&[(FIRST_SIGNALS, &most)], &[("signals", "4094")]);
}

#[test]
fn the_async_queue_overrides_lanes_and_instantiate_with_overrides_both() {
    let overlaps = (BRANCHES - 1).to_string();
    let expected = [("lanes", "1"), ("overlaps", &*overlaps), ("forced", "2")];
    assert_reports(&[(ASYNC, "1"), (LANES, "4")], &expected);
}

#[test]
fn builder_methods_override_the_environment_even_where_it_is_malformed() {
    let expected =
        VARIABLES.map(|v| (v.field, if v.name == LANES { "Some(5)" } else { v.default }));
    for variables in [VARIABLES.map(|v| (v.name, v.other.0)), VARIABLES.map(|v| (v.name, "many"))] {
        assert_reports(&[&variables[..], &[(OVERRIDE, "1")]].concat(), &expected);
    }
}
