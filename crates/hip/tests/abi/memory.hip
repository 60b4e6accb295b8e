// Copies, fills, and allocation in a stream's order.
#include "common.h"

using Bytes = std::vector<unsigned char>;

static Bytes pattern(size_t length, int seed) {
    Bytes bytes(length);
    for (size_t at = 0; at < length; ++at) bytes[at] = at * 31 + at / 251 + seed;
    return bytes;
}

static Bytes read_all(const void* memory, size_t length) {
    Bytes bytes(length);
    CHECK_HIP(hipMemcpy(bytes.data(), memory, length, hipMemcpyDefault));
    return bytes;
}

enum Kind { Device, Pinned, Managed, Registered, Pageable };

static unsigned char* holding(Kind kind, const Bytes& bytes) {
    void* memory;
    if (kind == Device) CHECK_HIP(hipMalloc(&memory, bytes.size()));
    if (kind == Pinned) CHECK_HIP(hipHostMalloc(&memory, bytes.size()));
    if (kind == Managed) CHECK_HIP(hipMallocManaged(&memory, bytes.size()));
    if (kind >= Registered) CHECK_EQ(posix_memalign(&memory, 4096, bytes.size() + 4096), 0);
    if (kind == Registered) CHECK_HIP(hipHostRegister(memory, bytes.size(), 0));
    CHECK_HIP(hipMemcpy(memory, bytes.data(), bytes.size(), hipMemcpyDefault));
    return static_cast<unsigned char*>(memory);
}

// Runs `work` on the null stream, or captures it and launches that.
template <typename F> static void perform(bool as_graph, F work) {
    as_graph ? run(instantiate(captured(work))) : work(nullptr);
}

CASE(boxes_are_copied_between_all_kinds_of_memory) {
    const Bytes source = pattern(41 * 6 * 4, 1), guards = pattern(53 * 7 * 5, 2);
    Bytes expected = guards;
    for (int z = 0; z < 3; ++z) {
        for (int y = 0; y < 4; ++y) {
            std::memcpy(&expected[((z + 2) * 7 + y + 1) * 53 + 5],
                        &source[((z + 1) * 6 + y + 2) * 41 + 3], 37);
        }
    }
    for (Kind from : {Device, Pinned, Managed, Registered, Pageable}) {
        for (Kind to : {Device, Pinned, Managed, Registered, Pageable}) {
            for (bool as_graph : {false, true}) {
                hipMemcpy3DParms params = {};
                params.srcPtr = {holding(from, source), 41, 41, 6};
                params.dstPtr = {holding(to, guards), 53, 53, 7};
                params.srcPos = {3, 2, 1};
                params.dstPos = {5, 1, 2};
                params.extent = {37, 4, 3};
                params.kind = hipMemcpyDefault;
                perform(as_graph,
                        [&](hipStream_t on) { CHECK_HIP(hipMemcpy3DAsync(&params, on)); });
                CHECK(read_all(params.dstPtr.ptr, guards.size()) == expected);
            }
        }
    }
}

CASE(rows_are_copied_at_their_pitches) {
    const Bytes source = pattern(19 * 5, 1);
    unsigned char* memory;
    size_t pitch;
    CHECK_HIP(hipMallocPitch(reinterpret_cast<void**>(&memory), &pitch, 17, 5));
    CHECK_HIP(hipMemset(memory, 9, pitch * 5));
    CHECK_HIP(hipMemcpy2D(memory, pitch, source.data(), 19, 17, 5, hipMemcpyHostToDevice));
    Bytes expected(pitch * 5, 9);
    for (int y = 0; y < 5; ++y) std::memcpy(&expected[y * pitch], &source[y * 19], 17);
    CHECK(read_all(memory, pitch * 5) == expected);
}

CASE(fills_keep_within_their_boxes) {
    const Bytes guards = pattern(2048, 3);
    Bytes expected = guards;
    std::memset(&expected[3], 1, 101);
    for (int at = 0; at < 33; ++at) std::memcpy(&expected[130 + 2 * at], "\2\3", 2);
    for (int at = 0; at < 21; ++at) std::memcpy(&expected[260 + 4 * at], "\4\5\6\7", 4);
    for (int y = 0; y < 5; ++y) std::memset(&expected[513 + y * 23], 8, 19);
    for (int y = 0; y < 3 * 6; ++y) std::memset(&expected[1025 + y * 29], 9, y % 6 < 4 ? 18 : 0);
    for (Kind kind : {Device, Pinned, Managed, Registered}) {
        for (bool as_graph : {false, true}) {
            unsigned char* memory = holding(kind, guards);
            perform(as_graph, [=](hipStream_t stream) {
                CHECK_HIP(hipMemsetAsync(memory + 3, 0x701, 101, stream));
                CHECK_HIP(hipMemsetD16Async(memory + 130, 0x0302, 33, stream));
                CHECK_HIP(hipMemsetD32Async(memory + 260, 0x07060504, 21, stream));
                CHECK_HIP(hipMemset2DAsync(memory + 513, 23, 8, 19, 5, stream));
                CHECK_HIP(hipMemset3DAsync({memory + 1025, 29, 29, 6}, 9, {18, 4, 3}, stream));
            });
            CHECK(read_all(memory, guards.size()) == expected);
        }
    }
}

CASE(an_unaligned_fill_replays_after_much_other_work) {
    Bytes expected = pattern(4096, 4);
    unsigned char *memory = holding(Device, expected), *other = holding(Device, expected);
    hipGraphExec_t exec = instantiate(captured(
        [=](hipStream_t stream) { CHECK_HIP(hipMemsetAsync(memory + 5, 1, 3001, stream)); }));
    for (int nth = 0; nth < 2000; ++nth) CHECK_HIP(hipMemsetAsync(other + nth, nth, 40, nullptr));
    run(exec);
    std::memset(&expected[5], 1, 3001);
    CHECK(read_all(memory, 4096) == expected);
}

CASE(a_pageable_source_may_be_reused_at_once) {
    hipStream_t stream = new_stream();
    for (size_t length : {size_t(100), size_t(1) << 20, (size_t(1) << 20) + 1}) {
        const Bytes original = pattern(length, 5);
        Bytes source = original;
        unsigned char* memory = on_device<unsigned char>(length);
        Gate gate;
        gate.hold(stream);
        // A copy that is too large to stage waits for the stream.
        const bool waits = length > 1 << 20;
        pthread_t opener = start_thread([&] { waits ? settle(), gate.open() : void(); });
        CHECK_HIP(hipMemcpyAsync(memory, source.data(), length, hipMemcpyHostToDevice, stream));
        CHECK_EQ(gate.is_open.load(), waits);
        std::memset(source.data(), 0, length);
        gate.open();
        CHECK(read_all(memory, length) == original);
        join(opener);
    }
}

CASE(copies_on_the_host_follow_the_stream) {
    int *first = pinned(), *second = pinned(), pageable = 0;
    hipStream_t stream = new_stream();
    Gate gate;
    gate.hold(stream);
    put(first, 7, stream);
    CHECK_HIP(hipMemcpyAsync(second, first, 4, hipMemcpyHostToHost, stream));
    pthread_t opener = start_thread([&] { settle(), gate.open(); });
    CHECK_HIP(hipMemcpyAsync(&pageable, second, 4, hipMemcpyHostToHost, stream));
    CHECK_EQ(pageable, 7);
    join(opener);

    const auto store_late = [](void* word) { settle(), *static_cast<int*>(word) = 8; };
    CHECK_HIP(hipLaunchHostFunc(stream, store_late, &pageable));
    CHECK_HIP(hipMemcpyAsync(first, &pageable, 4, hipMemcpyHostToHost, stream));
    CHECK_EQ(read(first), 8);
}

CASE(sizes_that_do_not_fit_are_refused) {
    char *memory = on_device<char>(64), host[65] = {1};
    void* none = memory;
    size_t pitch;
    for (size_t huge : {SIZE_MAX, SIZE_MAX - 4096, SIZE_MAX / 2, size_t(1) << 50}) {
        CHECK_ERROR(hipMalloc(&none, huge), hipErrorOutOfMemory);
        CHECK(none == nullptr);
        CHECK_ERROR(hipHostMalloc(&none, huge), hipErrorOutOfMemory);
        CHECK_ERROR(hipMallocManaged(&none, huge), hipErrorOutOfMemory);
        CHECK_ERROR(hipMallocAsync(&none, huge, nullptr), hipErrorOutOfMemory);
        CHECK_ERROR(hipMallocPitch(&none, &pitch, huge, huge), hipErrorOutOfMemory);
        CHECK_ERROR(hipMemset(memory, 1, huge), hipErrorInvalidValue);
        CHECK_ERROR(hipMemsetD32(memory, 1, huge), hipErrorInvalidValue);
        CHECK_ERROR(hipMemset2D(memory, huge, 1, 1, huge), hipErrorInvalidValue);
        CHECK_ERROR(hipMemset3D({memory, 8, 8, huge}, 1, {1, 1, huge}), hipErrorInvalidValue);
        CHECK_ERROR(hipMemcpy(memory, host, huge, hipMemcpyDefault), hipErrorInvalidValue);
        CHECK_ERROR(hipMemcpy2D(memory, 8, host, 8, 8, huge, hipMemcpyDefault),
                    hipErrorInvalidValue);
    }
    CHECK_ERROR(hipMemset(memory + 1, 1, 64), hipErrorInvalidValue);
    CHECK_ERROR(hipMemcpy(memory, host, 65, hipMemcpyDefault), hipErrorInvalidValue);
    CHECK(read_all(memory, 64) == Bytes(64));
}

CASE(only_an_allocation_is_freed_and_only_once) {
    int *words = on_device(2), local;
    CHECK_ERROR(hipFree(words + 1), hipErrorInvalidValue);
    CHECK_ERROR(hipFree(&local), hipErrorInvalidValue);
    CHECK_ERROR(hipHostFree(words), hipErrorInvalidValue);
    CHECK_ERROR(hipHostUnregister(words), hipErrorHostMemoryNotRegistered);
    CHECK_HIP(hipFree(words));
    CHECK_ERROR(hipFree(words), hipErrorInvalidValue);
    CHECK_ERROR(hipFreeAsync(words, nullptr), hipErrorInvalidValue);
    CHECK_HIP(hipFree(nullptr));
}

static hipMemPool_t default_pool() {
    hipMemPool_t pool;
    CHECK_HIP(hipDeviceGetDefaultMemPool(&pool, 0));
    return pool;
}

static uint64_t pool_bytes(hipMemPoolAttr attribute) {
    uint64_t bytes;
    CHECK_HIP(hipMemPoolGetAttribute(default_pool(), attribute, &bytes));
    return bytes;
}

CASE(only_its_own_stream_reuses_memory_that_is_still_in_use) {
    hipStream_t stream = new_stream(), other = new_stream();
    int *seen = pinned(), *first, *elsewhere, *again;
    Gate gate;
    CHECK_HIP(hipMallocAsync(&first, 4096, stream));
    put(first, 7, stream);
    gate.hold(stream);
    copy(seen, first, stream);
    CHECK_HIP(hipFreeAsync(first, stream));
    CHECK_HIP(hipMemPoolTrimTo(default_pool(), 0));
    CHECK_HIP(hipMallocAsync(&elsewhere, 4096, other));
    put(elsewhere, 8, other);
    CHECK_HIP(hipStreamSynchronize(other));
    CHECK_HIP(hipMallocAsync(&again, 4096, stream));
    CHECK(elsewhere != first && again == first);
    gate.open();
    CHECK_EQ(read(seen), 7);
}

CASE(the_pool_keeps_memory_up_to_its_threshold) {
    void* memory;
    for (uint64_t threshold : {0, 1 << 20}) {
        CHECK_HIP(
            hipMemPoolSetAttribute(default_pool(), hipMemPoolAttrReleaseThreshold, &threshold));
        CHECK_HIP(hipMallocAsync(&memory, 1 << 20, nullptr));
        CHECK_EQ(pool_bytes(hipMemPoolAttrUsedMemCurrent), 1 << 20);
        CHECK_HIP(hipFreeAsync(memory, nullptr));
        CHECK_HIP(hipStreamSynchronize(nullptr));
        CHECK_EQ(pool_bytes(hipMemPoolAttrUsedMemCurrent), 0);
        CHECK_EQ(pool_bytes(hipMemPoolAttrReservedMemCurrent), threshold);
    }
    CHECK_HIP(hipMemPoolTrimTo(default_pool(), 0));
    CHECK_EQ(pool_bytes(hipMemPoolAttrReservedMemCurrent), 0);
    CHECK_EQ(pool_bytes(hipMemPoolAttrUsedMemHigh), 1 << 20);
}

CASE(waiting_for_an_event_trims_the_pool) {
    void* memory;
    hipEvent_t event = new_event();
    CHECK_HIP(hipMallocAsync(&memory, 4096, nullptr));
    CHECK_HIP(hipFreeAsync(memory, nullptr));
    CHECK_HIP(hipEventRecord(event, nullptr));
    CHECK_HIP(hipEventSynchronize(event));
    CHECK_EQ(pool_bytes(hipMemPoolAttrReservedMemCurrent), 0);
}

static void keep_all_in_the_pool() {
    uint64_t all = UINT64_MAX;
    CHECK_HIP(hipMemPoolSetAttribute(default_pool(), hipMemPoolAttrReleaseThreshold, &all));
}

CASE(a_step_that_is_repeated_takes_no_more_from_the_pool) {
    keep_all_in_the_pool();
    void* blocks[200];
    for (int step = 0; step < 5; ++step) {
        for (int nth = 0; nth < 200; ++nth)
            CHECK_HIP(hipMallocAsync(&blocks[nth], nth < 100 ? 4096 : 256, nullptr));
        for (void* block : blocks) CHECK_HIP(hipFreeAsync(block, nullptr));
    }
    CHECK_EQ(pool_bytes(hipMemPoolAttrReservedMemHigh), 100 * (4096 + 256));
}

CASE(outgrown_blocks_do_not_pile_up_in_the_pool) {
    keep_all_in_the_pool();
    for (int length = 1; length <= 100; ++length) {
        void* block;
        CHECK_HIP(hipMallocAsync(&block, length * 1024, nullptr));
        CHECK_HIP(hipFreeAsync(block, nullptr));
    }
    CHECK(pool_bytes(hipMemPoolAttrReservedMemHigh) <= 4 * 100 * 1024);
}

CASE(idle_pool_memory_gives_way_when_memory_runs_out) {
    size_t total;
    void* memory;
    keep_all_in_the_pool();
    CHECK_HIP(hipMallocAsync(&memory, 1 << 20, nullptr));
    CHECK_HIP(hipFreeAsync(memory, nullptr));
    CHECK_HIP(hipDeviceTotalMem(&total, 0));
    CHECK_ERROR(hipMalloc(&memory, total + 1), hipErrorOutOfMemory);
    CHECK_EQ(pool_bytes(hipMemPoolAttrReservedMemCurrent), 0);
}

CASE(ordinary_memory_freed_in_order_outlasts_its_work) {
    // Large enough to be unmapped when it goes.
    int *words = on_device(1 << 20), *seen = pinned();
    hipStream_t stream = new_stream();
    Gate gate;
    gate.hold(stream);
    put(words, 7, stream);
    copy(seen, words, stream);
    CHECK_HIP(hipFreeAsync(words, stream));
    gate.open();
    CHECK_EQ(read(seen), 7);
}

CASE(a_host_function_frees_more_than_a_stream_can_note) {
    static std::vector<int*> blocks;
    while (blocks.size() < 1000) blocks.push_back(pinned());
    blocks.push_back(on_device(1 << 20));
    static hipStream_t stream = new_stream();
    hipStream_t other = new_stream();
    int* seen = pinned();
    Gate gate;
    gate.hold(stream);
    put(blocks.back(), 7, stream);
    copy(seen, blocks.back(), stream);
    const auto free_all = [](void*) {
        for (int* block : blocks) CHECK_HIP(hipFreeAsync(block, stream));
    };
    CHECK_HIP(hipLaunchHostFunc(other, free_all, nullptr));
    CHECK_HIP(hipStreamSynchronize(other));
    gate.open();
    CHECK_EQ(read(seen), 7);
}
