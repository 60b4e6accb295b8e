//! Host calls and cooperative launches, beside AMD's HIP on the same emulator.

use crate::harness::{self, succeed};
use crate::{GPUS, Program, support};

fn program() -> Option<Program> {
    Program::new(&["on_gpu/services.hip"], &[])
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// Gives `check` what a case prints on each GPU with our library, and then with AMD's.
fn beside_amd(case: &str, check: impl Fn(&str, &str)) {
    let Some(program) = program() else { return };
    for gpu in GPUS {
        check(&succeed(&mut program.on(gpu, case)), &succeed(&mut program.on_amds_hip(gpu, case)));
    }
}

#[test]
fn printf_formats_as_amds_does() {
    beside_amd("formats", |ours, theirs| {
        assert_eq!(ours, theirs);
        assert!(ours.ends_with("lmn and then 9\n312, with no end of line"), "{ours}");
    });
}

#[test]
fn many_waves_print_at_once() {
    beside_amd("many_waves_print_at_once", |ours, theirs| {
        assert_eq!(sorted(ours), sorted(theirs));
        assert_eq!(ours.lines().count(), 6 * 150 + 2 * 70);
    });
}

#[test]
fn graphs_print_in_order_with_the_host() {
    beside_amd("graphs_print_in_order_with_the_host", |ours, theirs| {
        assert_eq!([ours, theirs], ["before\na0\nb1\na2\nb3\na4\nb5\nafter\n"; 2]);
    });
}

/// In conda-forge's build of AMD's HIP, the kernel that sets up the heap is only a trap.
#[test]
fn the_heap_grows_in_graphs() {
    let Some(program) = program() else { return };
    for gpu in GPUS {
        let case = "the_heap_grows_in_graphs";
        let theirs = harness::newer_rocm().map(|_| program.on_amds_hip(gpu, case));
        for mut run in theirs.into_iter().chain([program.on(gpu, case)]) {
            assert_eq!(succeed(&mut run), "512\n2048\n16\n(nil)\n");
        }
    }
}

/// AMD's library then ends the process, where ours returns `hipErrorAssert`.
#[test]
fn a_failed_assertion_prints_what_it_does_with_amds_library() {
    let Some(program) = program() else { return };
    for gpu in GPUS {
        let case = "an_assertion_fails_in_a_graph";
        let [ours, theirs] = [program.on(gpu, case), program.on_amds_hip(gpu, case)]
            .map(|mut run| run.output().unwrap());
        let said = [&ours, &theirs].map(|output| String::from_utf8_lossy(&output.stderr));
        assert!(ours.status.success() && ours.stdout.is_empty(), "{}", said[0]);
        let [ours, theirs] = said.each_ref().map(|said| said.lines().next().unwrap());
        assert_eq!(ours, theirs);
        assert!(ours.ends_with("Device-side assertion `threadIdx.x < limit' failed."), "{ours}");
    }
}

#[test]
fn cooperative_launches_take_turns() {
    let Some(program) = program() else { return };
    for gpu in GPUS {
        succeed(&mut program.on(gpu, "cooperative_launches_on_several_streams_take_turns"));
        let mut in_graph =
            program.on(gpu, "cooperative_nodes_take_turns_in_an_order_that_the_edges_allow");
        succeed(in_graph.env("DEBUG_HIP_FORCE_GRAPH_QUEUES", "4"));
    }
}

#[test]
fn warps_have_the_size_that_the_device_says() {
    let Some(program) = program() else { return };
    let case = "warps_have_the_size_that_the_device_says";
    assert_eq!(GPUS.map(|gpu| succeed(&mut program.on(gpu, case))), ["64\n", "32\n"]);
    assert_eq!(support::stdout(&mut program.on_cpu(case)), "64\n");
}

#[test]
fn a_refused_launch_says_so_at_once_and_fails_the_next_wait() {
    let Some(program) = program() else { return };
    let case = "a_refused_launch_fails_the_next_wait";
    let mut without_atomics = program.on(GPUS[0], case);
    without_atomics.env("MOCK_KFD_NO_ATOMICS", "1");
    for (mut run, cause) in
        [(without_atomics, "PCIe atomics"), (program.on("gfx1030", case), "gfx1030")]
    {
        let output = run.output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && output.stdout.is_empty(), "{said}");
        let (before, _) = said.split_once("launched\n").unwrap();
        assert!(before.contains("print_place") && before.contains(cause), "{said}");
    }
}

#[test]
fn a_buffer_ends_where_its_descriptor_says() {
    beside_amd("a_buffer_ends_where_its_descriptor_says", |ours, theirs| {
        assert_eq!([ours, theirs], ["32 22 24 13 "; 2]);
    });
}
