// Memory that is shared, or that goes, on the CPU device, where the process's size shows it.
#include <sys/mman.h>

#include "kernels.h"

constexpr size_t MIB = 1 << 20;

static size_t graph_bytes(hipGraphMemAttributeType attribute) {
    size_t bytes;
    CHECK_HIP(hipDeviceGetGraphMemAttribute(0, attribute, &bytes));
    return bytes;
}

// Counts the pages of `scratch` whose first word is not `expected`.
static __global__ void count_wrong(const int* scratch, size_t bytes, int expected, int* wrong) {
    for (size_t at = 0; at < bytes / 4; at += 1024) *wrong += scratch[at] != expected;
}

// Fills scratch of each of these sizes, calls `between`, and then checks the scratch.
template <typename F>
static hipGraphExec_t user_of(std::vector<size_t> sizes, int value, int* wrong, F between) {
    return instantiate(captured([&](hipStream_t stream) {
        std::vector<int*> blocks;
        for (size_t bytes : sizes) {
            CHECK_HIP(hipMallocAsync(&blocks.emplace_back(), bytes, stream));
            CHECK_HIP(hipMemsetD32Async(blocks.back(), value, bytes / 4, stream));
        }
        between(stream);
        for (size_t nth = 0; nth < sizes.size(); ++nth) {
            count_wrong<<<1, 1, 0, stream>>>(blocks[nth], sizes[nth], value, wrong);
            CHECK_HIP(hipFreeAsync(blocks[nth], stream));
        }
    }));
}

static hipGraphExec_t user_of(std::vector<size_t> sizes, int value, int* wrong) {
    return user_of(sizes, value, wrong, [](hipStream_t) {});
}

CASE(graphs_that_run_in_turn_share_their_backing) {
    int* wrong = pinned();
    const std::vector<size_t> shapes[] = {{20 * MIB}, {3 * MIB + 4, 16 * MIB}, {9 * MIB, 9 * MIB}};
    std::vector<hipGraphExec_t> execs;
    for (int nth = 0; nth < 9; ++nth) execs.push_back(user_of(shapes[nth % 3], nth + 1, wrong));
    hipStream_t streams[] = {new_stream(), new_stream()};
    const long before = resident_bytes();
    for (size_t nth = 0; nth < execs.size(); ++nth) run(execs[nth], streams[nth % 2]);
    Gate gate;
    gate.hold(streams[0]);
    for (hipGraphExec_t exec : execs) CHECK_HIP(hipGraphLaunch(exec, streams[0]));
    gate.open();
    CHECK_EQ(read(wrong), 0);
    CHECK(graph_bytes(hipGraphMemAttrReservedMemHigh) <= 40 * MIB);
    CHECK(resident_bytes() - before <= long(48 * MIB));
}

CASE(a_graph_keeps_its_backing_while_it_runs) {
    int* wrong = pinned();
    // Each launch of `paused` stops between its fill and its check, until it is let through.
    static Counter arrivals{0}, let_through{0};
    const auto pause = [](void*) { await([nth = ++arrivals] { return let_through >= nth; }); };
    hipGraphExec_t paused = user_of({20 * MIB}, 2, wrong, [&](hipStream_t stream) {
        CHECK_HIP(hipLaunchHostFunc(stream, pause, nullptr));
    });
    hipStream_t first = new_stream(), second = new_stream();
    // A move out of `paused` waits behind `late` until that graph is running on another stream.
    Gate late;
    CHECK_HIP(hipGraphLaunch(paused, first));
    late.hold(first);
    CHECK_HIP(hipGraphLaunch(user_of({20 * MIB}, 1, wrong), first));
    CHECK_HIP(hipGraphLaunch(paused, second));
    let_through = 1;
    await([] { return arrivals == 2; });
    late.open();
    run(user_of({40 * MIB}, 3, wrong), first);
    let_through = 2;
    CHECK_EQ(read(wrong), 0);
}

// The program frees registered memory, and the system gives the same addresses to the library.
CASE(new_memory_replaces_a_stale_registration) {
    constexpr size_t BYTES = 64 * MIB;
    CHECK_HIP(hipStreamSynchronize(nullptr));
    int overlaps = 0;
    for (int form = 0; form < 3; ++form) {
        char* stale = static_cast<char*>(
            mmap(nullptr, 8 * BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        CHECK_HIP(hipHostRegister(stale, 8 * BYTES, 0));
        CHECK_EQ(munmap(stale, 8 * BYTES), 0);
        // Smaller gaps are filled first.
        for (bool is_inside = false; !is_inside; overlaps += is_inside) {
            int* words = nullptr;
            if (form == 0) CHECK_HIP(hipMalloc(&words, BYTES));
            if (form == 1) CHECK_HIP(hipMallocAsync(&words, BYTES, nullptr));
            if (form == 2) words = add_allocation(new_graph(), {}, BYTES).address;
            is_inside = (char*)words + BYTES > stale && (char*)words < stale + 8 * BYTES;
            hipPointerAttribute_t attributes;
            CHECK_HIP(hipPointerGetAttributes(&attributes, words));
            CHECK_EQ(attributes.type, hipMemoryTypeDevice);
            store<<<1, 1>>>(words, 7);
            CHECK_EQ(read(words), 7);
        }
    }
    CHECK_EQ(overlaps, 3);
}

CASE(a_host_function_may_free_any_number_of_blocks) {
    static std::vector<int*> blocks;
    static hipStream_t busy = new_stream();
    while (blocks.size() < 1000) blocks.push_back(pinned());
    blocks.push_back(on_device(16 << 20));
    const long before = resident_bytes();
    Gate gate;
    gate.hold(busy);
    const auto free_all = [](void* gate) {
        for (int* block : blocks) CHECK_HIP(hipFreeAsync(block, busy));
        static_cast<Gate*>(gate)->open();
    };
    CHECK_HIP(hipLaunchHostFunc(new_stream(), free_all, &gate));
    await([=] { return before - resident_bytes() > long(32 * MIB); });
}

CASE(mappings_share_memory_and_adjoin) {
    hipMemAllocationProp properties = {};
    properties.type = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    const hipMemAccessDesc grant = {properties.location, hipMemAccessFlagsProtReadWrite};
    hipMemGenericAllocationHandle_t handle, again;
    size_t page, before, after;
    char* base;
    CHECK_HIP(hipMemGetInfo(&before, nullptr));
    CHECK_HIP(hipMemGetAllocationGranularity(&page, &properties, hipMemAllocationGranularityMinimum));
    CHECK_HIP(hipMemAddressReserve((void**)&base, size_t(1) << 40, 1 << 30, nullptr, 0));
    CHECK_EQ(uintptr_t(base) % (1 << 30), 0);
    CHECK_HIP(hipMemCreate(&handle, page, &properties, 0));
    for (char* at : {base, base + page}) CHECK_HIP(hipMemMap(at, page, 0, handle, 0));
    CHECK_ERROR(hipMemMap(base, page, 0, handle, 0), hipErrorInvalidValue);
    CHECK_ERROR(hipMemMap(base - page, page, 0, handle, 0), hipErrorInvalidValue);
    CHECK_HIP(hipMemRelease(handle));
    CHECK_HIP(hipMemSetAccess(base, 2 * page, &grant, 1));
    unsigned long long access;
    CHECK_HIP(hipMemGetAccess(&access, &grant.location, base + page));
    CHECK_EQ(access, hipMemAccessFlagsProtReadWrite);

    CHECK_HIP(hipMemset(base, 1, 2 * page));
    CHECK_ERROR(hipMemset(base, 1, 2 * page + 1), hipErrorInvalidValue);
    store<<<1, 1>>>((int*)base, 7);
    CHECK_EQ(read(base + page), 7);
    CHECK_HIP(hipMemRetainAllocationHandle(&again, base));
    CHECK_ERROR(hipMemUnmap(base, 3 * page), hipErrorInvalidValue);
    CHECK_HIP(hipMemUnmap(base, 2 * page));
    CHECK_HIP(hipMemMap(base + 9 * page, page, 0, again, 0));
    CHECK_EQ(read(base + 9 * page), 7);
    CHECK_HIP(hipMemRelease(again));
    CHECK_ERROR(hipMemRelease(again), hipErrorInvalidValue);
    CHECK_HIP(hipMemAddressFree(base, size_t(1) << 40));
    CHECK_HIP(hipMemGetInfo(&after, nullptr));
    CHECK_EQ(after, before);
}
