//! Cases that need no kernel of their own, so that they also run on the simulated AMD driver.

use crate::harness::{SimulatedDriver, succeed};
use crate::support::{self, Program};

static PROGRAM: Program = Program::new(
    &[
        "abi/capture.hip",
        "abi/driver_style.hip",
        "abi/forms.hip",
        "abi/graph_memory.hip",
        "abi/graphs.hip",
        "abi/habits.hip",
        "abi/handles.hip",
        "abi/memory.hip",
        "abi/streams.hip",
    ],
    &["-O0"],
);

/// Where the host cannot touch the GPU's memory.
fn run_on_amd(case: &str, variables: &[(&str, &str)]) {
    let Some(driver) = SimulatedDriver::get() else { return };
    let mut command = driver.command(PROGRAM.path());
    command.env("MOCK_KFD_HOOK", driver.file("libhook.so")).env("MOCK_KFD_SMALL_BAR", "1");
    succeed(command.env("AQLGRAPH_DEVICE", "amd").envs(variables.iter().copied()).arg(case));
}

#[test]
fn registered_memory_may_be_named_by_a_device_address_that_differs() {
    run_on_amd("registered_memory_may_be_named_by_its_device_address", &[("HSA_USE_SVM", "0")]);
}

macro_rules! on_both_devices {
    ($($case:ident,)+) => {
        support::cases!(PROGRAM: $($case),+);

        mod on_amd {
            $(
                #[test]
                fn $case() {
                    super::run_on_amd(stringify!($case), &[]);
                }
            )+
        }
    };
}

on_both_devices! {
    the_device_says_which_hardware_it_is,
    the_profiler_switches_name_the_command,
    nothing_runs_before_the_launch,
    the_modes_say_whose_calls_spoil_a_capture,
    only_a_relaxed_capture_ends_on_another_thread,
    a_fork_and_a_join_make_a_diamond,
    threads_add_branches_to_one_capture,
    a_branch_must_be_joined,
    two_captures_cannot_merge,
    waiting_or_using_the_null_stream_spoils_a_capture,
    destroying_its_stream_ends_a_capture,
    a_capture_adds_to_a_given_graph,
    a_free_node_joins_a_graph_under_capture,
    a_capture_goes_on_after_its_last_node_is_destroyed,
    captured_work_of_no_bytes_adds_no_node,
    a_captured_copy_reads_its_source_at_each_launch,
    an_allocation_keeps_its_address_and_its_backing,
    memory_is_reused_only_after_its_free_node,
    a_relaunch_needs_its_memory_freed,
    a_relaunch_waits_for_the_graph_that_frees_its_memory,
    an_allocation_outlasts_the_launch_of_a_destroyed_exec,
    an_update_brings_the_new_graphs_allocations,
    a_user_object_goes_with_its_last_reference,
    a_user_object_outlives_clones_parents_execs_and_launches,
    an_update_releases_the_old_objects_after_their_launch,
    a_replaced_child_releases_its_objects,
    a_destructor_may_use_the_graph_that_released_it,
    an_empty_graph_keeps_the_streams_order,
    a_graph_may_end_in_any_node,
    bad_edges_change_nothing,
    graphs_nest_up_to_the_limit,
    event_nodes_order_graphs_on_two_streams,
    branches_follow_what_an_earlier_node_wrote,
    a_loop_runs_until_its_condition_is_zero,
    a_condition_must_be_the_devices_memory,
    fills_and_host_nodes_change_in_an_exec,
    a_copy_in_an_exec_moves_between_kinds_of_memory,
    an_exec_changes_while_its_launch_waits_for_room,
    a_disabled_node_stays_so_through_updates,
    a_child_changes_in_the_graph_and_in_an_exec,
    copies_of_one_node_change_apart_in_an_exec,
    a_refused_update_leaves_the_exec_whole,
    a_launch_that_reads_back_to_pageable_memory_waits,
    a_fill_inside_an_allocation_waits,
    the_same_memory_may_be_registered_again,
    registered_memory_may_be_named_by_its_device_address,
    an_event_with_no_record_is_reported_before_one_that_is_pending,
    a_copy_onto_itself_and_several_flags_are_refused,
    bad_streams_are_refused,
    bad_events_are_refused,
    bad_graphs_are_refused,
    bad_nodes_are_refused,
    bad_execs_are_refused,
    bad_handles_of_other_kinds_are_refused,
    the_last_error_stays_with_its_thread_until_it_is_taken,
    a_reset_makes_streams_events_and_memory_stale,
    boxes_are_copied_between_all_kinds_of_memory,
    rows_are_copied_at_their_pitches,
    fills_keep_within_their_boxes,
    an_unaligned_fill_replays_after_much_other_work,
    a_pageable_source_may_be_reused_at_once,
    copies_on_the_host_follow_the_stream,
    sizes_that_do_not_fit_are_refused,
    only_an_allocation_is_freed_and_only_once,
    only_its_own_stream_reuses_memory_that_is_still_in_use,
    the_pool_keeps_memory_up_to_its_threshold,
    waiting_for_an_event_trims_the_pool,
    a_step_that_is_repeated_takes_no_more_from_the_pool,
    outgrown_blocks_do_not_pile_up_in_the_pool,
    idle_pool_memory_gives_way_when_memory_runs_out,
    ordinary_memory_freed_in_order_outlasts_its_work,
    a_host_function_frees_more_than_a_stream_can_note,
    the_null_stream_and_blocking_streams_follow_each_other,
    other_streams_are_independent,
    a_graph_on_the_null_stream_orders_blocking_streams,
    waiting_for_the_null_stream_waits_for_blocking_streams,
    each_thread_has_a_stream_that_outlives_it,
    the_streams_of_ended_threads_are_released,
    a_threads_last_destructor_may_wait,
    a_thread_that_ends_mid_capture_frees_the_others,
    a_wait_is_for_the_record_of_its_time,
    events_time_what_is_between_them,
    records_leave_nothing_behind,
    callbacks_run_once_each_in_order,
    a_host_function_that_would_wait_is_refused,
    destroying_a_stream_or_freeing_waits_for_the_work,
    a_stream_waits_for_a_value,
    wide_values_use_all_their_bits,
    many_threads_use_everything_at_once,
    every_form_of_copy_and_fill_writes_its_bytes,
    the_per_thread_forms_do_not_use_the_null_stream,
    the_per_thread_forms_capture,
    every_form_of_node_is_added_and_changed,
    nodes_give_back_what_they_were_given,
    an_array_keeps_a_box,
    streams_and_memory_say_what_they_are,
    hints_about_managed_memory_are_checked,
    the_hosts_memory_comes_in_pages,
    a_graph_is_drawn_to_a_file,
    what_is_not_there_is_refused,
    functions_are_found_by_name,
    a_pointer_has_attributes,
    advice_is_kept_page_by_page,
    a_pool_of_ones_own_has_a_limit_and_outlasts_its_handle,
    rows_go_through_arrays,
    a_batch_writes_and_waits_in_order,
    value_calls_are_captured,
    waiting_for_values_takes_no_host_thread,
    external_events_become_nodes,
    a_recapture_may_interleave_its_streams_otherwise,
    counts_follow_every_edit,
}
