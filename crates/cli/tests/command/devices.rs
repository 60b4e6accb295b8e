//! `aqlgraph devices`.

#[path = "../../../../tests/simulated_driver/harness.rs"]
mod simulated_driver;

use std::fs;

use assert_cmd::Command;

use crate::{AQLGRAPH, Folder, assert_line, stderr, stdout};
use simulated_driver::SimulatedDriver;

const CPU: &str = "cpu_cores_count 8\nsimd_count 0\ngfx_target_version 0\ndevice_id 0\n";
const OLD_CPU: &str = "cpu_cores_count 8\nsimd_count 0\nvendor_id 0\ndevice_id 0\n";
const OLD_VEGA: &str = "cpu_cores_count 0\nsimd_count 256\nvendor_id 4098\ndevice_id 26720\n";
const OLD_UNKNOWN: &str = "cpu_cores_count 0\nsimd_count 256\nvendor_id 4098\ndevice_id 1\n";

fn gpu(version: &str) -> String {
    format!("simd_count 416\ngfx_target_version {version}\nvendor_id 4098\ndevice_id 29711\n")
}

fn topology(nodes: &[(&str, &str)]) -> Folder {
    let folder = Folder::with("generation_id", "1\n");
    for (name, properties) in nodes {
        let node = folder.0.path().join("nodes").join(name);
        fs::create_dir_all(&node).unwrap();
        fs::write(node.join("properties"), properties).unwrap();
    }
    folder
}

fn targets(folder: &Folder) -> Command {
    let mut command = folder.aqlgraph(&["devices", "--targets", "--topology", "."]);
    command.env_remove("ROCM_TARGET_LST").env_remove("HSA_OVERRIDE_GFX_VERSION");
    command
}

#[test]
fn targets_come_in_numeric_node_order_with_repeats_and_no_cpu() {
    let [a, b, c] = ["90010", "90402", "110002"].map(gpu);
    let folder = topology(&[("10", &c), ("0", CPU), ("2", &a), ("9", &b), ("3", &a)]);
    // A build is for every GPU, whichever this process may use.
    let output = targets(&folder).env("HIP_VISIBLE_DEVICES", "0").assert();
    output.success().stdout("gfx90a\ngfx90a\ngfx942\ngfx1102\n").stderr("");
}

#[test]
fn an_old_kernels_nodes_are_known_by_their_device_ids() {
    let folder = topology(&[("0", OLD_CPU), ("1", OLD_VEGA), ("2", OLD_UNKNOWN)]);
    assert_eq!(stdout(&mut targets(&folder)), "gfx900\n");
    assert!(stderr(&mut targets(&folder), 0).contains("2/properties: no GPU is known by"));
}

#[test]
fn damaged_nodes_are_skipped_and_named() {
    let damaged = ["", "x", "-1", "900", "90 010", "99999999999999999999999"].map(gpu);
    let resaved = format!("\u{feff}{}", gpu("\t100300").replace('\n', "\r\n"));
    let names = ["1", "2", "3", "4", "5", "6"];
    let mut nodes: Vec<_> = names.into_iter().zip(damaged.iter().map(String::as_str)).collect();
    nodes.extend([("7", ""), ("8", resaved.as_str()), ("notes", OLD_VEGA)]);
    let folder = topology(&nodes);
    fs::create_dir_all(folder.0.path().join("nodes/9/properties")).unwrap();
    fs::create_dir(folder.0.path().join("nodes/10")).unwrap();
    assert_eq!(stdout(&mut targets(&folder)), "gfx1030\n");
    assert_eq!(stderr(&mut targets(&folder), 0).matches("warning: skipped ./nodes/").count(), 9);
}

#[test]
fn a_topology_that_is_not_there_is_an_error() {
    assert!(stderr(&mut targets(&topology(&[])), 1).contains("cannot read ./nodes"));
    stderr(&mut topology(&[]).aqlgraph(&["devices", "--topology", "."]), 2);
}

#[test]
fn the_override_replaces_each_gpus_version() {
    let folder = topology(&[("0", CPU), ("1", &gpu("100301")), ("2", OLD_UNKNOWN)]);
    for (value, target) in [("10.3.0", "gfx1030\n"), ("9.0.10", "gfx90a\n")] {
        let output = targets(&folder).env("HSA_OVERRIDE_GFX_VERSION", value).assert();
        output.success().stdout(target.repeat(2)).stderr("");
    }
    for bad in ["10.3", "9.0.a", "64.0.0", "9.256.0", "9.0.0.0"] {
        let mut command = targets(&folder);
        assert_eq!(stdout(command.env("HSA_OVERRIDE_GFX_VERSION", bad)), "gfx000\ngfx000\n");
        assert!(stderr(&mut command, 0).contains(&format!("HSA_OVERRIDE_GFX_VERSION is {bad:?}")));
    }
}

#[test]
fn a_target_list_comes_first_unless_it_names_nothing() {
    let folder = topology(&[("1", &gpu("90010"))]);
    let mut command = targets(&folder);
    command.env("ROCM_TARGET_LST", "list").env("HSA_OVERRIDE_GFX_VERSION", "9.0.6");
    assert!(stderr(&mut command, 0).contains("ignored the target list list"));

    let write = |text: &str| fs::write(folder.0.path().join("list"), text).unwrap();
    write("# gfx803\ngfx\n");
    assert_eq!(stdout(&mut command), "gfx906\n");
    write(
        "\u{feff}gfx942:xnack-\r\n\r\n GFX90A # ours\ngfx10-3-generic\ngfx9-generic\ngfx900-fast",
    );
    assert_eq!(stdout(&mut command), "gfx942\ngfx90a\ngfx10-3-generic\ngfx9-generic\ngfx900\n");
}

fn devices_on(driver: &SimulatedDriver) -> Command {
    let mut command = Command::from_std(driver.command(AQLGRAPH));
    command.arg("devices").env("MOCK_KFD_GFX", "90402");
    command.env_remove("HIP_VISIBLE_DEVICES").env_remove("CUDA_VISIBLE_DEVICES");
    command
}

#[test]
fn the_cpu_is_listed_and_then_the_visible_gpus() {
    let alone = stdout(topology(&[]).aqlgraph(&["devices"]).env("AQLGRAPH_WORKERS", "3"));
    assert_line(&alone, "cpu cpu 3");
    let Some(driver) = SimulatedDriver::get() else { return };
    let listed = stdout(&mut devices_on(driver));
    assert_line(&listed, "amd 0 gfx942:sramecc-:xnack- 8 16.0 GiB Mock GPU (GPU-0000000000000001)");
    for (hip, cuda, gpus) in [("1", "", 0), ("", "-1", 0), ("GPU-0000000000000001,0", "-1", 1)] {
        let mut command = devices_on(driver);
        let listed =
            stdout(command.env("HIP_VISIBLE_DEVICES", hip).env("CUDA_VISIBLE_DEVICES", cuda));
        assert_eq!(listed.matches("amd ").count(), gpus, "{hip:?}, {cuda:?}:\n{listed}");
    }
}

#[test]
fn the_gpu_is_opened_only_when_nothing_else_names_one() {
    let Some(driver) = SimulatedDriver::get() else { return };
    // A real one on the bus would be found first.
    let has_real_gpu = !stdout(&mut targets(&topology(&[("0", CPU)]))).is_empty();
    for (node, target, opens) in [(gpu("90010"), "gfx90a\n", false), (CPU.into(), "gfx942\n", true)]
    {
        if opens && has_real_gpu {
            continue;
        }
        let folder = topology(&[("0", &node)]);
        let mut command = devices_on(driver);
        command.args(["--targets", "--topology", "."]).current_dir(&folder.0);
        // The driver starts its log when it is first opened.
        assert_eq!(stdout(command.env("MOCK_KFD_LOG", "log")), target);
        assert_eq!(folder.names().contains(&"log".into()), opens);
    }
}

#[test]
fn opening_is_retried_while_the_driver_is_out_of_resources() {
    let Some(driver) = SimulatedDriver::get() else { return };
    // More failures than are put down to a race.
    assert_line(&stdout(devices_on(driver).env("MOCK_KFD_BUSY_OPENS", "15")), "amd 0 gfx942");
}
