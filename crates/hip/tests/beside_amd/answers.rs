//! What calls return, which is what AMD's library of the same version returns.

use crate::assert_same_output;

#[test]
fn error_codes_have_amds_names() {
    assert_same_output("error_names", &[], 72);
}

#[test]
fn structs_and_enums_come_back_as_from_amds_library() {
    assert_same_output("structs", &[], 41);
}

#[test]
fn bad_calls_get_amds_error_codes() {
    assert_same_output("bad_calls", &[], 54);
}
