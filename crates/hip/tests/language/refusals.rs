//! What cannot work is refused when it is compiled, in plain words.

use crate::support;

/// Compiles `code`, which must fail with all the `messages`.
#[track_caller]
fn assert_refused(code: &str, messages: &[&str]) {
    let directory = tempfile::tempdir().unwrap();
    let object = directory.path().join("refused.o");
    let mut hipcc = support::hipcc();
    hipcc.args(["-c", "-x", "hip", "-", "-o"]).arg(&object);
    let said = support::stderr_of_failure(
        hipcc.write_stdin(format!("#include <hip/hip_runtime.h>\n{code}")),
    );
    for message in messages {
        assert!(said.contains(message), "{message:?} is not in:\n{said}");
    }
    assert!(!object.exists());
}

#[test]
fn textures_and_surfaces_in_kernels() {
    assert_refused(
        "texture<float, 2> reference;
        __global__ void sample(hipTextureObject_t t, hipSurfaceObject_t s) {
            surf2Dwrite(1.0f, s, 0, 0);
            tex2D<float4>(t, 0.5f, 0.5f);
        }",
        &[
            "'surf2Dwrite<float, float, __hip_surface *&, int, int>' is unavailable: aqlgraph does",
            "is unavailable: aqlgraph does not support textures",
        ],
    );
}

#[test]
fn groups_and_masks_that_do_not_fit_the_device() {
    assert_refused(
        "#include <hip/hip_cooperative_groups.h>
        using namespace cooperative_groups;
        __global__ void wide_tile() { tiled_partition<128>(this_thread_block()); }
        __global__ void short_mask(int* x) { *x = __shfl_sync(0xffffffff, *x, 0); }
        __global__ void unit(int* x) { *x = __smid(); }",
        &[
            "a tile's size must be a power of two, and at most warpSize",
            "a mask must be a 64-bit integer",
            "aqlgraph does not number compute units",
        ],
    );
}

#[test]
fn inline_gpu_assembly() {
    assert_refused(
        r#"__global__ void one(int* x) { asm volatile("v_mov_b32 %0, 1" : "=v"(*x)); }"#,
        &["assembly"],
    );
}
