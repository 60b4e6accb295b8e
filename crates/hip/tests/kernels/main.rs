//! How device code runs on the CPU: loops, fibers, the support code, refusals and loading.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod as_on_a_gpu;
mod declared;
mod lockstep;
mod progress;
mod random;
#[path = "../support/mod.rs"]
mod support;

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use aqlgraph::{Device, ErrorKind};
use support::{Program, command, compile, hipcc, stderr_of_failure, stdout, test_file};

static PROGRAM: Program = Program::new(
    &[
        "kernels/loops.hip",
        "kernels/waves.hip",
        "kernels/lockstep.hip",
        "kernels/support.hip",
        "kernels/loading.hip",
    ],
    &[],
);

support::cases!(PROGRAM:
    guarded_accesses_stay_off_the_next_page,
    guards_flip_and_indices_wrap_within_a_row,
    joined_workgroups_keep_their_ids,
    a_grid_stride_loop_makes_each_threads_passes,
    values_cross_barriers_in_loops,
    each_thread_has_its_own_arrays,
    shared_memory_decides_how_often_a_barrier_is_passed,
    a_barrier_outranks_restrict_and_types,
    a_threads_own_accesses_keep_their_order,
    a_threads_passes_stay_in_order_when_it_runs_alone,
    what_no_thread_runs_cannot_trap,
    atomics_and_retries_need_no_fibers,
    a_barrier_may_follow_a_return_or_be_in_a_callee,
    lanes_part_at_a_branch_and_meet_after_it,
    no_lane_starts_a_loops_next_pass_early,
    lanes_meet_in_calls_and_recursion,
    the_wave_builtins_work,
    volatile_accesses_and_fences_keep_a_wave_in_step,
    a_wave_may_spin_for_a_later_one,
    lanes_of_a_wave_share_a_lock,
    lanes_that_leave_a_loop_early_wait_for_the_rest,
    lanes_that_skip_a_wait_are_held_up_by_it,
    threads_of_a_block_wait_out_a_delay_together,
    a_wave_scans_without_barriers,
    all_lanes_read_a_struct_before_any_writes,
    lanes_that_write_one_place_write_it_together,
    lanes_that_keep_to_their_own_elements_pay_nothing,
    rows_that_overlap_at_a_launch_are_in_lockstep,
    no_optimisation_hides_another_lanes_store,
    an_index_may_wrap_within_a_wave,
    inactive_lanes_touch_no_memory,
    a_wave_runs_what_has_no_vector_form,
    stacks_fit_the_kernels_variables,
    the_descriptor_has_a_gpus_layout_and_the_kernels_limits,
    sizes_come_from_the_packet_and_the_hidden_arguments,
    a_trap_fails_the_launch,
    the_heap_and_virtual_calls_work_across_kernels,
    vectors_need_no_alignment,
    conversions_saturate_and_shift_counts_wrap,
    a_threads_fiber_stack_goes_with_it,
    functions_that_libm_lacks_are_accurate;
    elsewhere: prints_formats, prints_whole_lines, an_assertion_fails_the_launch,
    modules_leave_no_files_and_no_stale_kernels, the_last_workgroups_may_be_cut_short
);

#[test]
fn prints_formats() {
    let formatted = " 1.50|-7  |  9|ab|-1099511627776|8589934592|1|z|0xff|%|1.000000e+100\n";
    let expected =
        format!("42 addrspace(1) @llvm.trap \"#0\" ; }}\n{formatted}{} late\n", formatted.len());
    assert_eq!(stdout(&mut PROGRAM.case("prints_formats")), expected);
}

#[test]
fn prints_whole_lines() {
    let output = stdout(&mut PROGRAM.case("prints_whole_lines"));
    let expected = (0..64 * 32).map(|item| format!("{} and {}", item / 32, item % 32));
    assert_eq!(output.lines().map(String::from).collect::<HashSet<_>>(), expected.collect());
}

#[test]
fn an_assertion_fails_the_launch() {
    let run = PROGRAM.case("an_assertion_fails_the_launch").assert().success();
    let stderr = String::from_utf8_lossy(&run.get_output().stderr);
    assert!(stderr.contains("support.hip:") && stderr.contains("`i != 70' failed"), "{stderr}");
}

#[test]
fn modules_come_and_go_and_may_have_short_workgroups() {
    let first = compile(&["kernels/module.hip"], &["--genco", "-DANSWER=1"]);
    // This one also shows that code for a debugger and for the oldest processors works.
    let flags = ["--genco", "-DANSWER=2", "-g", "-O0", "-march=x86-64"];
    let second = compile(&["kernels/module.hip"], &flags);
    for case in
        ["modules_leave_no_files_and_no_stale_kernels", "the_last_workgroups_may_be_cut_short"]
    {
        PROGRAM.case(case).env("FIRST", &first).env("SECOND", &second).assert().success();
    }
    let mut unoptimized = PROGRAM.case("the_last_workgroups_may_be_cut_short");
    unoptimized.env("FIRST", &second).assert().success();
}

#[test]
fn what_cannot_run_is_refused_by_name() {
    let directory = tempfile::tempdir().unwrap();
    let build = |choice: &str| {
        let mut command = hipcc();
        command.args(["--genco", "-D", choice]).arg(test_file("kernels/refused.hip"));
        command.arg("-o").arg(directory.path().join("out"));
        command
    };
    let helper = "`helper(int*)`, reached from `kernel(int*)`,";
    for (choice, subject, reason) in [
        ("ASSEMBLY", helper, "inline GPU assembly"),
        ("INSTRUCTION", helper, "s.getreg"),
        ("TEXTURE", helper, "texture"),
        ("FUNCTION", helper, "`elsewhere(float)`, which this source does not define"),
        ("VARIABLE", helper, "`elsewhere`, which this source does not define"),
        ("TABLE", "`helper(int*)::table`", "address of a `__shared__` variable"),
        ("PACKED", "`struct Tight`", "`__int128` that is packed"),
        ("ADDRESS", "`helper(int*)`", "from a 32-bit number"),
        ("SHARED", "`kernel(int*)`", "65540 bytes of shared memory"),
    ] {
        let stderr = stderr_of_failure(&mut build(choice));
        assert!(stderr.contains(subject) && stderr.contains(reason), "{choice}: {stderr}");
    }
    build("UNREACHED").assert().success();
}

#[test]
fn the_support_code_compiles_without_warnings() {
    let source = support::repository().join("crates/hipcc/runtime/runtime.c");
    let mut check = hipcc();
    check.args(support::STRICT).args(["-fsyntax-only", "-DNEEDS_MATH", "-x", "c"]).arg(source);
    check.assert().success();
}

/// `AQLGRAPH_TEST_SEED` chooses other kernels.
#[test]
fn loops_change_no_result() {
    const KERNELS: usize = 16;
    let seed = std::env::var("AQLGRAPH_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let directory = tempfile::tempdir().unwrap();
    let [source, program] = ["random.hip", "random"].map(|name| directory.path().join(name));
    fs::write(&source, random::program(seed, KERNELS)).unwrap();
    let [plain, looped] = ["-O0", "-O3"].map(|level| {
        let mut build = hipcc();
        build.args([level, "-w", "-I"]).arg(test_file("")).arg("-I").arg(test_file("support"));
        build.arg(&source).arg("-o").arg(&program).assert().success();
        stdout(command(&program).arg("all"))
    });
    let with_loops = |output: &str| output.lines().filter(|line| line.ends_with(" 1")).count();
    assert!(with_loops(&plain) == 0 && with_loops(&looped) >= KERNELS / 2, "{looped}");
    let results = |output: &str| -> Vec<String> {
        output.lines().map(|line| line.rsplit_once(' ').unwrap().0.to_owned()).collect()
    };
    assert_eq!(results(&looped), results(&plain));
}

/// `AQLGRAPH_TEST_SEED` chooses other kernels, and `AQLGRAPH_TEST_KERNELS` more.
#[test]
fn lanes_compute_what_a_masked_interpreter_does() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (seed, count) = (number("AQLGRAPH_TEST_SEED", 1), number("AQLGRAPH_TEST_KERNELS", 42));
    let suite = lockstep::Suite::new(seed, count as usize, &lockstep::Theme::ALL);
    let directory = tempfile::tempdir().unwrap();
    let [source, program] = ["random.hip", "random"].map(|name| directory.path().join(name));
    fs::write(&source, suite.source()).unwrap();
    let expected = suite.output();
    for (level, schedules) in [("-O3", &["loops", "waves", "fibers"][..]), ("-O0", &["fibers"])] {
        let mut build = hipcc();
        build.args([level, "-w", "--report-schedules", "-I"]).arg(test_file(""));
        let built = build.arg(&source).arg("-o").arg(&program).assert().success();
        let report = String::from_utf8_lossy(&built.get_output().stderr);
        assert!(schedules.iter().all(|it| report.contains(&format!("`: {it}"))), "{report}");
        assert_eq!(stdout(&mut command(&program)), expected, "{level}:\n{report}");
    }
}

#[test]
fn the_report_says_why_also_with_debugging_information() {
    let directory = tempfile::tempdir().unwrap();
    let mut build = hipcc();
    build
        .args(["--genco", "-g", "-march=x86-64", "--report-schedules", "-I"])
        .arg(test_file("support"));
    build.arg(test_file("kernels/waves.hip")).arg("-o").arg(directory.path().join("out"));
    let report = String::from_utf8(build.assert().success().get_output().stderr.clone()).unwrap();
    for line in [
        "`passes`: waves, since it has warp functions",
        "`calls`: fibers, since threads wait for each other in `descend(int)`, which cannot be inlined",
        "`watch_then_lock`: fibers, since its lanes spin on a lock",
    ] {
        assert!(report.lines().any(|it| it == line), "{report}");
    }
}

#[test]
fn a_debugger_shows_where_a_kernel_crashed() {
    let mut gdb = command("gdb");
    gdb.args(["-nx", "-batch", "-ex", "run", "-ex", "print answer"]);
    let output = stdout(gdb.arg(compile(&["kernels/crash.hip"], &["-g", "-O0"])));
    assert!(output.contains("crash.hip:6") && output.contains("$1 = 42"), "{output}");
}

/// Builds `version1.c` with these values for its macros.
fn stored_module(
    directory: &tempfile::TempDir,
    symbol: &str,
    version: u32,
    features: &str,
) -> PathBuf {
    let path = directory.path().join("module.so");
    let mut build = command("cc");
    build.args(support::STRICT).args(["-shared", "-fPIC"]).arg(test_file("kernels/version1.c"));
    build.arg(format!("-DSYMBOL={symbol}")).arg(format!("-DVERSION={version}"));
    build.arg(format!("-DFEATURES=\"{features}\"")).arg("-o").arg(&path).assert().success();
    path
}

#[test]
fn reads_version_1_of_the_descriptor() {
    let directory = tempfile::tempdir().unwrap();
    let stored = stored_module(&directory, "aqlgraph_module", 1, "");
    let second =
        compile(&["kernels/module.hip"], &["--genco", "-DANSWER=2", "-g", "-O0", "-march=x86-64"]);
    let mut case = PROGRAM.case("modules_leave_no_files_and_no_stale_kernels");
    case.env("FIRST", stored).env("SECOND", second).assert().success();
}

#[test]
fn code_for_another_release_or_processor_is_refused() {
    let (directory, device) = (tempfile::tempdir().unwrap(), Device::cpu().unwrap());
    for (symbol, version, features, kind, words) in [
        ("aqlgraph_module", 3, "", ErrorKind::InvalidCode, "version 3"),
        ("aqlgraph_module", 1, " avx9", ErrorKind::NotFound, "needs avx9"),
        ("other", 1, "", ErrorKind::InvalidCode, "aqlgraph-hipcc"),
    ] {
        let image = fs::read(stored_module(&directory, symbol, version, features)).unwrap();
        // SAFETY: it is the test's own code.
        let error = unsafe { device.load(&image).unwrap().kernel::<()>("answer", |_, ()| true) }
            .unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    }
}
