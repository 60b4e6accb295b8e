//! The check that the owner of a GPU runs.

#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../examples/amd_check/main.rs"]
mod amd_check;

use crate::harness;

fn passes_on(processor: &str, seed: &str) {
    let clang = harness::newer_clang();
    let variables = [("AQLGRAPH_CLANG", clang.to_str().unwrap()), ("MOCK_KFD_SEED", seed)];
    if harness::on_emulator(processor, &variables).is_some() {
        amd_check::check_gpu(0).unwrap();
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
