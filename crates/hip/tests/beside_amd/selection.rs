//! Which device is behind the library, and what a program is told when it has no code for it.

use std::process::Command;

use crate::setup;

/// What a case prints to its two outputs, with `AQLGRAPH_DEVICE` set to `device` if not empty.
fn run(mut command: Command, case: &str, device: &str) -> [String; 2] {
    command.arg(case).env_remove("AQLGRAPH_DEVICE");
    let output = command.envs((!device.is_empty()).then_some(("AQLGRAPH_DEVICE", device))).output();
    let output = output.unwrap();
    [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
}

#[test]
fn a_gpu_is_taken_when_there_is_one_unless_the_cpu_is_asked_for() {
    let Some((driver, program)) = setup() else { return };
    for (device, target) in [("", "gfx90a"), ("amd", "gfx90a"), ("cpu", "gfx90c")] {
        let [out, err] = run(driver.command(program), "device", device);
        assert!(out.starts_with(target) && err.is_empty(), "{device}: {out}{err}");
    }
    let [_, err] = run(driver.command(program), "device", "gpu");
    assert!(err.contains("AQLGRAPH_DEVICE") && err.contains("\"gpu\""), "{err}");
}

#[test]
fn without_a_visible_gpu_the_cpu_is_taken_unless_a_gpu_is_asked_for() {
    let Some((driver, program)) = setup() else { return };
    // With no driver, and then with one.
    for preload in ["".into(), driver.file("libmock_kfd.so")] {
        let hidden = || {
            let mut command = driver.command(program);
            command.env("LD_PRELOAD", &preload).env("HIP_VISIBLE_DEVICES", "-1");
            command
        };
        assert_eq!(run(hidden(), "device", ""), ["gfx90c\n", ""]);
        let [_, err] = run(hidden(), "device", "amd");
        assert!(err.contains("hipErrorNoDevice"), "{err}");
    }
}

#[test]
fn a_program_with_no_code_for_the_gpu_is_told_how_to_rebuild() {
    let Some((driver, program)) = setup() else { return };
    let mut command = driver.command(program);
    command.env("MOCK_KFD_GFX", "100300");
    let [out, err] = run(command, "launch", "");
    assert_eq!(out, "hipErrorNoBinaryForGpu\n");
    for words in ["gfx1100, gfx90a, gfx942", "--offload-arch=gfx1030", "AQLGRAPH_DEVICE=cpu"] {
        assert!(err.contains(words), "{err}");
    }
}
