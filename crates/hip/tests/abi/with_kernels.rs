//! Replays, failures and settings, on the CPU device.

use crate::support::{self, Command, Program};

static PROGRAM: Program = Program::new(
    &["abi/replay.hip", "abi/failures.hip", "abi/idioms.hip", "abi/sharing.hip"],
    &["-O0"],
);

support::cases! {
    PROGRAM:
        an_exec_edit_leaves_the_graph_alone,
        parameters_that_were_read_back_can_be_set_again,
        each_captured_graph_has_its_own_arguments,
        updates_take_no_more_memory,
        a_capture_and_an_update_for_each_token,
        threads_capture_on_side_streams_while_others_work,
        a_hundred_thousand_updates_take_no_more_memory,
        a_kernel_says_how_it_fits_the_device,
        kernel_nodes_keep_their_attributes,
        an_update_that_runs_out_of_memory_changes_nothing,
        an_update_reaches_only_later_launches,
        order_holds_through_a_disabled_node("DEBUG_HIP_FORCE_GRAPH_QUEUES" = "4"),
        each_replay_reads_its_own_step,
        a_host_node_sees_what_a_kernel_wrote,
        a_kernel_and_unconnected_host_nodes_meet,
        a_kernel_and_unconnected_host_nodes_meet_through_the_rings("AQLGRAPH_INDIRECT" = "0"),
        a_deep_graph_needs_little_stack,
        threads_share_one_small_ring(
            "AQLGRAPH_INDIRECT" = "0", "GPU_MAX_HW_QUEUES" = "1", "ROC_AQL_QUEUE_SIZE" = "64"
        ),
        launches_of_a_forked_exec_never_overlap(
            "AQLGRAPH_INDIRECT" = "0", "DEBUG_HIP_FORCE_GRAPH_QUEUES" = "2",
            "AQLGRAPH_MAX_SIGNALS" = "8"
        ),
        an_exec_costs_what_its_graph_holds,
        a_trim_returns_idle_graph_memory_to_the_system,
        graphs_that_run_in_turn_share_their_backing,
        a_graph_keeps_its_backing_while_it_runs,
        new_memory_replaces_a_stale_registration,
        a_host_function_may_free_any_number_of_blocks,
        mappings_share_memory_and_adjoin,
        every_form_of_launch_runs_its_kernel,
        timed_captures_leave_nothing_behind,
        a_refused_launch_records_no_event,
        an_idle_device_sleeps_and_wakes,
        streams_race_to_the_heap,
        a_host_function_may_exit,
        a_failure_sticks_until_a_reset,
        every_kind_of_wait_reports_a_failure,
        a_callback_after_a_failure_gets_the_error,
        a_bad_launch_is_refused_and_does_not_stick,
        launches_whose_arguments_throw_leave_later_ones_alone,
        a_launch_that_has_lost_its_configuration_is_refused,
        a_blocking_launch_returns_its_own_outcome("HIP_LAUNCH_BLOCKING" = "1"),
        the_check_names_the_node_that_uses_freed_memory("AQLGRAPH_CHECK" = "1"),
        the_check_refuses_work_on_streams_too("AQLGRAPH_CHECK" = "1"),
        the_check_accepts_all_that_is_valid("AQLGRAPH_CHECK" = "1"),
        the_check_follows_graph_memory("AQLGRAPH_CHECK" = "1"),
        the_check_finds_a_use_after_a_free_node("AQLGRAPH_CHECK" = "1"),
        a_child_may_use_the_device_only_if_its_parent_had_not;
    elsewhere:
        a_graph_built_in_any_order_gives_one_result,
        ten_replays_of_three_branches,
        a_forked_graph_replays_with_few_signals,
        a_thousand_kernels_take_turns,
        exit_with_work_in_flight,
        exit_with_work_that_never_ends,
        no_call_works_with_a_bad_setting,
}

#[test]
fn a_graph_built_in_any_order_gives_one_result_on_any_number_of_queues() {
    for (queues, indirect) in ["0", "1", "2", "4"].iter().flat_map(|q| [(q, "0"), (q, "1")]) {
        let mut command = PROGRAM.case("a_graph_built_in_any_order_gives_one_result");
        command.env("DEBUG_HIP_FORCE_GRAPH_QUEUES", queues).env("AQLGRAPH_INDIRECT", indirect);
        command.assert().success();
    }
}

#[test]
fn the_trace_and_the_log_have_each_kernel_that_ran() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let mut command = PROGRAM.case("ten_replays_of_three_branches");
    command.env("DEBUG_HIP_FORCE_GRAPH_QUEUES", "4").env("AMD_LOG_LEVEL", "3");
    let output = command.env("AQLGRAPH_TRACE", &path).assert().success();
    let log = String::from_utf8_lossy(&output.get_output().stderr).into_owned();
    for text in [std::fs::read_to_string(path).unwrap(), log] {
        let records = |name| text.lines().filter(|line| line.contains(name)).count();
        assert_eq!(["store", "increase", "forward"].map(records), [10, 30, 0], "{text}");
    }
}

/// Runs a case with every packet going through the rings. Counts the kernel's lines in its trace.
fn traced_through_rings(mut command: Command, kernel: &str) -> usize {
    let trace = tempfile::NamedTempFile::new().unwrap();
    command.env("AQLGRAPH_INDIRECT", "0").env("AQLGRAPH_TRACE", trace.path()).assert().success();
    std::fs::read_to_string(trace).unwrap().lines().filter(|line| line.contains(kernel)).count()
}

#[test]
fn replays_never_run_out_of_signals() {
    let replaying = |replays| {
        let mut command = PROGRAM.case("a_forked_graph_replays_with_few_signals");
        command.env("DEBUG_HIP_FORCE_GRAPH_QUEUES", "2").env("AQLGRAPH_MAX_SIGNALS", "4096");
        command.env("REPLAYS", replays);
        command
    };
    replaying("100000").env("AQLGRAPH_INDIRECT", "0").assert().success();
    assert_eq!(traced_through_rings(replaying("10000"), "increase"), 30_000);
}

#[test]
fn a_traced_graph_wraps_around_a_small_ring() {
    let mut command = PROGRAM.case("a_thousand_kernels_take_turns");
    command.env("ROC_AQL_QUEUE_SIZE", "64");
    assert_eq!(traced_through_rings(command, "take_turn"), 1000);
}

#[test]
fn work_in_flight_finishes_at_exit() {
    for _ in 0..200 {
        PROGRAM.case("exit_with_work_in_flight").assert().success().stdout("goodbye").stderr("");
    }
}

#[test]
fn work_that_never_ends_does_not_hang_the_exit() {
    PROGRAM.case("exit_with_work_that_never_ends").assert().success().stdout("");
}

#[test]
fn a_bad_setting_is_named_once() {
    for name in [
        "AQLGRAPH_DEVICE",
        "AQLGRAPH_CHECK",
        "HIP_LAUNCH_BLOCKING",
        "AQLGRAPH_WORKERS",
        "AQLGRAPH_CPU_DEVICES",
    ] {
        let output =
            PROGRAM.case("no_call_works_with_a_bad_setting").env(name, "yes").assert().success();
        let said = String::from_utf8_lossy(&output.get_output().stderr);
        assert!(said.lines().count() == 1 && said.contains(name) && said.contains("yes"), "{said}");
    }
}

#[test]
fn settings_may_have_spaces_and_capitals() {
    let mut command = PROGRAM.case("the_check_follows_graph_memory");
    command.env("AQLGRAPH_DEVICE", " CPU\r").env("AQLGRAPH_CHECK", "1 ").assert().success();
}
