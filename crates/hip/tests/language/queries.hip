// The host's lesser forms of common questions, which must agree with the main ones.
#include "language.h"

__global__ void __launch_bounds__(128) use_shared_memory(int* out) {
    __shared__ int slots[100];
    slots[threadIdx.x % 100] = *out;
    __syncthreads();
    *out = slots[*out];
}

CASE(single_questions_agree_with_the_properties) {
    hipDeviceProp_t properties;
    int major = -1, minor = -1, value = -1;
    CHECK_HIP(hipGetDeviceProperties(&properties, 0));
    CHECK_HIP(hipDeviceComputeCapability(&major, &minor, 0));
    CHECK(major == properties.major && minor == properties.minor);
    CHECK_ERROR(hipDeviceComputeCapability(&major, &minor, 1), hipErrorInvalidDevice);
    CHECK_HIP(hipChooseDevice(&value, &properties));
    CHECK_EQ(value, 0);
    CHECK_ERROR(hipChooseDevice(&value, nullptr), hipErrorInvalidValue);

    const auto function = (hipFunction_t)use_shared_memory;
    CHECK_HIP(hipFuncGetAttribute(&value, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
    CHECK_EQ(value, 128);
    CHECK_HIP(hipFuncGetAttribute(&value, HIP_FUNC_ATTRIBUTE_BINARY_VERSION, function));
    CHECK_EQ(value, 10 * major + minor);
    CHECK_HIP(
        hipFuncGetAttribute(&value, HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function));
    CHECK_EQ(value, properties.sharedMemPerBlock - 400);
    CHECK_ERROR(hipFuncGetAttribute(&value, HIP_FUNC_ATTRIBUTE_MAX, function),
                hipErrorInvalidValue);
}

CASE(preferences_are_checked_and_change_nothing) {
    hipFuncCache_t cache;
    hipSharedMemConfig banks;
    CHECK_HIP(hipDeviceSetCacheConfig(hipFuncCachePreferEqual));
    CHECK_HIP(hipDeviceSetSharedMemConfig(hipSharedMemBankSizeEightByte));
    CHECK_ERROR(hipDeviceSetSharedMemConfig(hipSharedMemConfig(3)), hipErrorInvalidValue);
    CHECK_HIP(hipDeviceGetCacheConfig(&cache));
    CHECK_HIP(hipDeviceGetSharedMemConfig(&banks));
    CHECK(cache == hipFuncCachePreferNone && banks == hipSharedMemBankSizeFourByte);
    int blocks;
    for (unsigned flags : {0, 1, 2}) {
        CHECK_ERROR(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
                        &blocks, use_shared_memory, 64, 0, flags),
                    flags < 2 ? hipSuccess : hipErrorInvalidValue);
    }
}

CASE(the_limits_that_programs_raise_can_be_raised) {
    for (hipLimit_t limit : {hipLimitStackSize, hipLimitMallocHeapSize}) {
        size_t bytes = 0;
        CHECK_HIP(hipDeviceSetLimit(limit, 16 << 10));
        CHECK_ERROR(hipDeviceSetLimit(limit, size_t(1) << 60), hipErrorInvalidValue);
        CHECK_HIP(hipDeviceGetLimit(&bytes, limit));
        CHECK(limit == hipLimitStackSize ? bytes == 16 << 10 : bytes > 16 << 10);
    }
    CHECK_ERROR(hipDeviceSetLimit(hipLimitRange, 1), hipErrorInvalidValue);
}

CASE(driver_forms_allocate_and_name_errors) {
    void* memory = nullptr;
    size_t pitch = 0, bytes = 0;
    CHECK_ERROR(hipMemAllocPitch(&memory, &pitch, 100, 3, 2), hipErrorInvalidValue);
    CHECK_HIP(hipMemAllocPitch(&memory, &pitch, 100, 3, 4));
    CHECK_HIP(hipMemPtrGetInfo(memory, &bytes));
    CHECK(pitch >= 100 && bytes == 3 * pitch);
    CHECK_ERROR(hipMemPtrGetInfo(&pitch, &bytes), hipErrorInvalidValue);
    CHECK_HIP(hipMemAllocHost(&memory, 8));
    CHECK_HIP(hipHostFree(memory));

    const char* text = nullptr;
    CHECK_HIP(hipDrvGetErrorName(hipErrorUnknown, &text));
    CHECK_EQ(std::string(text), "hipErrorUnknown");
    CHECK_HIP(hipDrvGetErrorString(hipErrorAssert, &text));
    CHECK_EQ(std::string(text), hipGetErrorString(hipErrorAssert));
    CHECK_ERROR(hipDrvGetErrorName(hipError_t(998), &text), hipErrorInvalidValue);
}

CASE(setting_a_context_replaces_the_current_one) {
    hipCtx_t first, second, current;
    hipDevice_t device = -1;
    CHECK_HIP(hipCtxCreate(&first, 0, 0));
    CHECK_HIP(hipCtxCreate(&second, 0, 0));
    CHECK_HIP(hipCtxSetCurrent(nullptr));
    CHECK_HIP(hipCtxGetCurrent(&current));
    CHECK_EQ(current, first);
    CHECK_HIP(hipCtxSetCurrent(second));
    CHECK_HIP(hipCtxGetDevice(&device));
    CHECK_HIP(hipCtxPopCurrent(&current));
    CHECK(current == second && device == 0);
    CHECK_ERROR(hipCtxPopCurrent(&current), hipErrorInvalidContext);
    CHECK_HIP(hipCtxDestroy(first));
    CHECK_ERROR(hipCtxSetCurrent(first), hipErrorInvalidContext);
}
