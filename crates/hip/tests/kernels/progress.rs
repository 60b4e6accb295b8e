//! Blocks that wait for each other, for other streams or for the host.

use crate::support::Program;

static PROGRAM: Program = Program::new(&["kernels/progress.hip"], &[]);

macro_rules! with_any_number_of_workers {
    ($($case:ident),+ $(,)?) => {
        $(
            #[test]
            fn $case() {
                for workers in ["1", "2", "3"] {
                    let mut case = PROGRAM.case(stringify!($case));
                    case.env("AQLGRAPH_WORKERS", workers).assert().success();
                }
            }
        )+

        #[test]
        fn every_case_has_a_test() {
            PROGRAM.assert_cases(&[$(stringify!($case)),+]);
        }
    };
}

with_any_number_of_workers!(
    a_block_may_wait_for_an_earlier_one,
    a_grid_that_the_occupancy_allows_is_resident,
    polling_kernels_starve_no_copy_fill_or_kernel,
    a_polling_kernel_starves_no_stream_that_shares_its_queue,
    any_number_of_polling_kernels_leave_a_queue_clear,
    a_node_that_is_updated_to_a_polling_kernel_starves_no_stream,
    kernels_on_two_streams_take_turns,
    a_failure_ends_the_blocks_that_wait_for_it,
    a_cooperative_grid_passes_its_barriers_together,
    a_graph_keeps_its_cooperative_nodes_so,
    only_a_cooperative_launch_has_a_grid_barrier,
    results_do_not_depend_on_the_threads_floating_point_state,
    a_thread_with_a_small_stack_may_wait_for_a_kernel,
);
