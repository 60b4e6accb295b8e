//! hipRTC and hipBLAS, as programs use them.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "../support/mod.rs"]
mod support;

mod hiprtc {
    use crate::support::{self, Program};

    static PROGRAM: Program = Program::new(&["libraries/hiprtc.cpp"], &["-O0", "-lhiprtc"]);

    support::cases!(PROGRAM:
        a_program_has_headers_options_and_lowered_names,
        a_fault_is_in_the_log_under_the_programs_name,
        relocatable_programs_are_linked,
    );
}

mod hipblas {
    use std::sync::LazyLock;

    use crate::support::{self, Program};

    /// Only ROCm's layout has hipBLAS.
    static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
        let rocm = support::prefix().join("lib/aqlgraph/rocm");
        let places = ["-I{}/include", "-L{}/lib", "-Wl,-rpath,{}/lib", "-lhipblas", "-O1"];
        let flags = places.map(|flag| &*flag.replace("{}", rocm.to_str().unwrap()).leak());
        Program::new(&["libraries/hipblas.cpp"], Vec::from(flags).leak())
    });

    support::cases!(PROGRAM:
        products_match_the_definition_across_tiles,
        narrow_products_are_summed_as_floats,
        a_zero_factor_hides_what_it_multiplies,
        triangular_systems_of_every_kind_are_solved,
        vectors_take_any_step,
        matrices_multiply_vectors,
        a_captured_solver_converges,
        bad_arguments_are_refused,
    );
}
