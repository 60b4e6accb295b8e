//! The check that the owner of a GPU runs.

#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../examples/amd_check/main.rs"]
mod amd_check;

use crate::harness;

fn passes_on(processor: &str, seed: &str) {
    skips_on(processor, ("MOCK_KFD_SEED", seed), 0);
}

fn skips_on(processor: &str, variable: (&str, &str), skipped: usize) {
    let (clang, libraries) = (harness::newer_clang(), harness::device_libraries());
    let variables = [
        ("AQLGRAPH_CLANG", clang.to_str().unwrap()),
        ("HIP_DEVICE_LIB_PATH", libraries.to_str().unwrap()),
        variable,
    ];
    if harness::on_emulator(processor, &variables).is_some() {
        assert_eq!(amd_check::check_gpu(0).unwrap(), skipped);
    }
}

/// The device then has one queue, and no calls to the host.
#[test]
fn a_bus_without_atomics() {
    skips_on("gfx906", ("MOCK_KFD_NO_ATOMICS", "1"), 3);
}

/// With no emulator and no hook, the driver completes each dispatch and runs nothing.
#[test]
fn every_check_fails_where_kernels_do_nothing() {
    let libraries = harness::device_libraries();
    if harness::inside(&[("HIP_DEVICE_LIB_PATH", libraries.to_str().unwrap())]).is_some() {
        assert_eq!(amd_check::check_gpu(0).unwrap_err().to_string(), "21 of 21 checks failed");
    }
}

macro_rules! passes_on {
    ($($processor:ident with seed $seed:literal),+) => {
        $(
            #[test]
            fn $processor() {
                passes_on(stringify!($processor), stringify!($seed));
            }
        )+
    };
}

#[test]
fn gfx950_where_rocr_knows_it() {
    match harness::newer_rocm() {
        Some(_) => passes_on("gfx950", "3"),
        None if harness::on_emulator("gfx950", &[]).is_some() => {
            assert_eq!(aqlgraph::raw::gpus().unwrap().len(), 0, "this ROCr has learnt of it")
        }
        None => {}
    }
}

passes_on!(
    gfx90a with seed 1,
    gfx942 with seed 2,
    gfx1030 with seed 4,
    gfx1100 with seed 5,
    gfx1200 with seed 6
);
