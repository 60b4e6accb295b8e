//! The check that the owner of a GPU runs.

#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../examples/amd_check/main.rs"]
mod amd_check;

use crate::rig::gpu_test;

gpu_test!(passes_where_the_kernels_do_their_work["MOCK_KFD_LOG" = ""], {
    amd_check::check_gpu(0).unwrap();
    Ok(())
});

gpu_test!(fails_where_they_do_not ["MOCK_KFD_LOG" = "", "MOCK_KFD_HOOK" = ""], {
    assert_eq!(amd_check::check_gpu(0).unwrap_err().to_string(), "9 of 9 checks failed");
    Ok(())
});
