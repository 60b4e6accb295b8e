//! Variables, modules and shared libraries.

use crate::support::{self, Program};

static PROGRAM: Program = Program::new(&["abi/code.hip"], &["-O0"]);
static MODULE: Program = Program::new(&["abi/loadable.hip"], &["--genco"]);
static EMPTY: Program = Program::new(&["abi/no_kernels.hip"], &["--genco"]);
static LIBRARY: Program = Program::new(&["abi/loadable.hip"], &["-shared", "-fPIC"]);

support::cases! {
    PROGRAM:
        variables_are_copied_by_calls_and_by_nodes,
        every_form_reaches_a_variable,
        both_sides_see_a_managed_variable;
    elsewhere:
        static_constructors_and_destructors_launch,
        each_load_of_a_module_has_its_own_variables,
        modules_hold_no_file_descriptors,
        a_module_may_have_no_kernels,
        launches_and_graphs_keep_an_unloaded_modules_code,
        a_copy_in_flight_keeps_an_unloaded_modules_variable,
        a_library_is_opened_afresh_each_time,
        a_copy_in_flight_keeps_a_closed_librarys_variable,
}

#[test]
fn static_constructors_and_destructors_launch() {
    PROGRAM.case("static_constructors_and_destructors_launch").assert().success().stdout("right");
}

/// Makes a test of each case, which finds the file's path in the variable of the same name.
macro_rules! cases_that_load {
    ($file:ident: $($case:ident,)+) => {$(
        #[test]
        fn $case() {
            PROGRAM.case(stringify!($case)).env(stringify!($file), $file.path()).assert().success();
        }
    )+};
}

cases_that_load! {
    MODULE:
        each_load_of_a_module_has_its_own_variables,
        modules_hold_no_file_descriptors,
        launches_and_graphs_keep_an_unloaded_modules_code,
        a_copy_in_flight_keeps_an_unloaded_modules_variable,
}

cases_that_load! {
    LIBRARY:
        a_library_is_opened_afresh_each_time,
        a_copy_in_flight_keeps_a_closed_librarys_variable,
}

mod loader {
    use super::{MODULE, Program};

    static PROGRAM: Program = Program::new(&["abi/loader.hip"], &["-O0", "-rdynamic"]);
    static HOOK: Program = Program::new(&["abi/hook.c"], &["-shared", "-fPIC"]);

    #[test]
    fn no_call_deadlocks_with_a_constructor() {
        let cases = crate::support::stdout(&mut crate::support::command(PROGRAM.path()));
        assert_eq!(cases.lines().count(), 4);
        for case in cases.lines() {
            let mut command = PROGRAM.case(case);
            command.env("HOOK", HOOK.path()).env("MODULE", MODULE.path()).assert().success();
        }
    }
}

cases_that_load! {
    EMPTY:
        a_module_may_have_no_kernels,
}
