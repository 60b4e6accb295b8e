//! What code that was written for a GPU takes for granted.

use crate::support::{self, Program};

static PROGRAM: Program = Program::new(&["kernels/builtins.hip", "kernels/lenient.hip"], &[]);

support::cases!(PROGRAM:
    the_host_and_the_macros_name_one_architecture,
    dpp_moves_by_every_pattern,
    dpp_leaves_masked_lanes_and_those_without_a_source,
    swizzles_rotate_and_reverse,
    a_permute_goes_to_the_highest_active_sender,
    bytes_are_picked_and_multiplied,
    assembly_that_only_loads_or_stores_works,
    exponentials_and_logarithms_are_within_their_ulps,
    no_division_traps,
    a_local_table_may_hold_shared_addresses,
    long_double_is_the_hosts,
    vectors_and_halves_alias_anything,
);
