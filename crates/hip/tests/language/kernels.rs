//! Every feature of the language, run on the CPU and compiled for GPUs.

use crate::support::{self, Program};

const SOURCE: &str = "language/program.hip";

/// Optimising the host's checks would take a third of the compilation.
static PROGRAM: Program = Program::new(&[SOURCE], &["-Xarch_host", "-O0"]);

support::cases!(PROGRAM:
    every_launch_syntax_converts_its_arguments,
    templates_are_kernels,
    lambdas_carry_their_captures,
    struct_arguments_keep_their_layout,
    a_grid_has_three_dimensions,
    launch_bounds_allow_their_block,
    occupancy_fits_shared_memory_that_grows_with_the_block,
    kernels_recurse_and_call_virtual_functions,
    constructors_and_destructors_need_not_be_inline,
    vectors_have_their_elements_as_data,
    clocks_advance_at_the_stated_rate,
    static_shared_memory_is_one_per_block,
    dynamic_shared_memory_lies_beside_static,
    barriers_count_and_combine,
    the_last_block_sees_what_the_others_fenced,
    device_variables_persist_and_are_reached_by_symbol,
    constant_variables_take_the_hosts_values,
    managed_variables_are_one_on_both_sides,
    warps_have_64_lanes,
    shuffles_stay_within_their_segment,
    shuffles_carry_any_type,
    only_the_lane_that_a_shuffle_reads_needs_a_value,
    votes_count_the_active_lanes,
    sync_forms_keep_to_their_mask,
    syncwarp_orders_a_warps_memory,
    integer_atomics_lose_no_update,
    float_atomics_lose_no_update,
    increments_and_decrements_wrap,
    atomics_work_on_shared_memory,
    blocks_and_grids_rank_their_threads,
    any_group_can_be_synchronised,
    tiles_shuffle_and_vote_among_themselves,
    coalesced_threads_are_the_active_ones,
    a_tile_of_a_bad_size_fails_the_launch,
    a_tile_reads_zero_past_the_end_of_its_block,
    bit_intrinsics_match_the_host,
    integer_arithmetic_does_not_overflow,
    dot_products_wrap_or_saturate,
    bits_are_reinterpreted,
    conversions_round_as_they_say,
    narrowing_rounds_once_and_as_it_says,
    every_half_widens_alike_on_both_sides,
    narrow_arithmetic_is_correctly_rounded,
    halves_are_arguments_and_travel_between_threads,
    halves_convert_and_compare_as_programs_expect,
    every_fp8_number_is_the_nearest_to_its_neighbourhood,
    fp8_types_saturate_and_pack,
    the_older_bfloat16_rounds_or_truncates,
    vector_operators_are_elementwise,
    vectors_are_updated_in_place,
    a_programs_own_vector_operators_win,
    complex_numbers_match_the_standard_ones,
    the_c_math_library_matches_the_host,
    hips_own_math_functions_match_their_definitions,
    fast_intrinsics_are_close,
    cpp_overloads_and_classification_work,
    math_functions_return_through_pointers,
    abort_fails_the_launch,
    memcpy_and_memset_take_any_length,
    new_and_delete_outlive_a_kernel,
    racing_streams_share_one_heap,
    single_questions_agree_with_the_properties,
    preferences_are_checked_and_change_nothing,
    the_limits_that_programs_raise_can_be_raised,
    driver_forms_allocate_and_name_errors,
    setting_a_context_replaces_the_current_one;
    elsewhere:
    printf_formats_its_arguments,
    printf_keeps_each_line_whole,
    printf_keeps_the_lanes_of_a_wave_apart,
    a_failed_assert_fails_the_launch,
);

mod stand_ins {
    use super::*;

    static PROGRAM: Program = Program::new(&["language/stand_ins.hip"], &["-O0"]);

    support::cases!(PROGRAM:
        a_programs_own_warp_functions_win,
        a_programs_own_atomics_win,
        a_programs_own_loads_win,
        a_programs_own_half_functions_win,
    );
}

#[test]
fn printf_formats_its_arguments() {
    assert_eq!(
        support::stdout(&mut PROGRAM.case("printf_formats_its_arguments")),
        "hip|  -42|0   |10000000000|z|2.50|1.000000e+100|  7|100%\nplain\n[]\n"
    );
}

#[test]
fn printf_keeps_each_line_whole() {
    let output = support::stdout(&mut PROGRAM.case("printf_keeps_each_line_whole"));
    let mut lines: Vec<_> = output.lines().collect();
    let mut expected: Vec<_> =
        (0..256).map(|i| format!("thread {} of block {}", i % 32, i / 32)).collect();
    lines.sort_unstable();
    expected.sort_unstable();
    assert_eq!(lines, expected);
}

#[test]
fn printf_keeps_the_lanes_of_a_wave_apart() {
    let line = |i: usize| format!("{} {i} beside {}\n", ["even", "odd"][i % 2], i ^ 1);
    let expected: String = (0..20).filter(|i| (i ^ 1) % 3 != 0).map(line).collect();
    let case = "printf_keeps_the_lanes_of_a_wave_apart";
    assert_eq!(support::stdout(&mut PROGRAM.case(case)), expected);
}

#[test]
fn a_failed_assert_fails_the_launch_and_says_where() {
    let outcome = PROGRAM.case("a_failed_assert_fails_the_launch").assert().success();
    let said = String::from_utf8_lossy(&outcome.get_output().stderr);
    assert!(said.contains("libc.hip:") && said.contains("threadIdx.x < limit"), "{said}");
    assert!(!said.contains("_Z"), "{said}");
}

/// A GPU without PCIe atomics refuses a kernel that prints, so a tile's check of its size must not.
#[test]
fn a_tile_sized_at_run_time_needs_no_service_on_a_gpu() {
    let Some(libraries) = support::device_libraries() else { return };
    let mut hipcc = support::hipcc();
    hipcc.args(["--cuda-device-only", "--offload-arch=gfx90a", "-S", "-x", "hip", "-", "-o", "-"]);
    hipcc.arg(format!("--rocm-device-lib-path={}", libraries.display()));
    let assembly = support::stdout(hipcc.write_stdin(
        "#include <hip/hip_cooperative_groups.h>
        using namespace cooperative_groups;
        __global__ void rank(int* n) { *n = tiled_partition(this_thread_block(), *n).size(); }",
    ));
    assert!(assembly.contains("s_trap") && !assembly.contains("hidden_hostcall_buffer"));
}

#[test]
fn the_manuals_loop_counts_its_steps() {
    let manual = include_str!("../../../../docs/hip-language.md");
    let example = manual.split("```").nth(1).and_then(|block| block.strip_prefix("cpp")).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("steps");
    let mut hipcc = support::hipcc();
    hipcc.args(support::STRICT).args(["-x", "hip", "-", "-o"]).arg(&program);
    hipcc.write_stdin(example).assert().success();
    assert_eq!(support::stdout(&mut support::command(program)), "111 steps\n");
}
