//! Variables, modules and shared libraries.

use crate::support::{self, Program};

static PROGRAM: Program = Program::new(&["abi/code.hip"], &["-O0"]);
static MODULE: Program = Program::new(&["abi/loadable.hip"], &["--genco"]);
static LIBRARY: Program = Program::new(&["abi/loadable.hip"], &["-shared", "-fPIC"]);

support::cases! {
    PROGRAM:
        variables_are_copied_by_calls_and_by_nodes,
        both_sides_see_a_managed_variable;
    elsewhere:
        static_constructors_and_destructors_launch,
        each_load_of_a_module_has_its_own_variables,
        launches_and_graphs_keep_an_unloaded_modules_code,
        a_library_is_opened_afresh_each_time,
        a_copy_in_flight_keeps_a_closed_librarys_variable,
}

#[test]
fn static_constructors_and_destructors_launch() {
    PROGRAM.case("static_constructors_and_destructors_launch").assert().success().stdout("right");
}

#[test]
fn each_load_of_a_module_has_its_own_variables() {
    let mut command = PROGRAM.case("each_load_of_a_module_has_its_own_variables");
    command.env("MODULE", MODULE.path()).assert().success();
}

#[test]
fn launches_and_graphs_keep_an_unloaded_modules_code() {
    let mut command = PROGRAM.case("launches_and_graphs_keep_an_unloaded_modules_code");
    command.env("MODULE", MODULE.path()).assert().success();
}

#[test]
fn a_library_is_opened_afresh_each_time() {
    let mut command = PROGRAM.case("a_library_is_opened_afresh_each_time");
    command.env("LIBRARY", LIBRARY.path()).assert().success();
}

#[test]
fn a_copy_in_flight_keeps_a_closed_librarys_variable() {
    let mut command = PROGRAM.case("a_copy_in_flight_keeps_a_closed_librarys_variable");
    command.env("LIBRARY", LIBRARY.path()).assert().success();
}
