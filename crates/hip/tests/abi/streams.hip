// Order within and between streams, events, host functions, and waits for values.
#include "common.h"

// Checks that work on `second` waits for earlier work on `first`.
static void expect_order(hipStream_t first, hipStream_t second) {
    int *word = on_device(), *seen = pinned();
    Gate gate;
    gate.hold(first);
    put(word, 7, first);
    copy(seen, word, second);
    settle();
    CHECK_ERROR(hipStreamQuery(second), hipErrorNotReady);
    gate.open();
    CHECK_HIP(hipStreamSynchronize(second));
    CHECK_EQ(*seen, 7);
}

static void expect_no_order(hipStream_t first, hipStream_t second) {
    int* word = pinned();
    Gate gate;
    gate.hold(first);
    put(word, 7, second);
    CHECK_HIP(hipStreamSynchronize(second));
    CHECK_EQ(*word, 7);
    gate.open();
    CHECK_HIP(hipDeviceSynchronize());
}

CASE(the_null_stream_and_blocking_streams_follow_each_other) {
    for (hipStream_t stream : {new_stream(), hipStreamPerThread}) {
        for (int round = 0; round < 2; ++round) {
            expect_order(stream, nullptr);
            expect_order(nullptr, stream);
        }
    }
}

CASE(other_streams_are_independent) {
    expect_no_order(new_stream(hipStreamNonBlocking), nullptr);
    expect_no_order(nullptr, new_stream(hipStreamNonBlocking));
    expect_no_order(new_stream(), new_stream());
    expect_no_order(hipStreamPerThread, new_stream());
}

CASE(a_graph_on_the_null_stream_orders_blocking_streams) {
    int *word = on_device(), *seen = pinned();
    hipStream_t first = new_stream(), second = new_stream();
    hipGraphExec_t nothing = instantiate(new_graph());
    Gate gate;
    gate.hold(first);
    put(word, 7, first);
    CHECK_HIP(hipGraphLaunch(nothing, nullptr));
    copy(seen, word, second);
    settle();
    gate.open();
    CHECK_HIP(hipStreamSynchronize(second));
    CHECK_EQ(*seen, 7);
}

CASE(waiting_for_the_null_stream_waits_for_blocking_streams) {
    int* word = pinned();
    hipStream_t stream = new_stream();
    Gate gate;
    gate.hold(stream);
    put(word, 7, stream);
    CHECK_ERROR(hipStreamQuery(nullptr), hipErrorNotReady);
    pthread_t opener = start_thread([&] { settle(), gate.open(); });
    CHECK_HIP(hipStreamSynchronize(nullptr));
    CHECK_EQ(*word, 7);
    join(opener);
}

CASE(each_thread_has_a_stream_that_outlives_it) {
    int* words = pinned(2);
    Gate gate;
    join(start_thread([&] { gate.hold(hipStreamPerThread), put(words, 1, hipStreamPerThread); }));
    join(start_thread([&] {
        CHECK_HIP(hipMemset_spt(words + 1, 2, 1));
        CHECK_HIP(hipStreamSynchronize_spt(nullptr));
    }));
    CHECK_EQ(words[0], 0);
    CHECK_EQ(words[1], 2);
    gate.open();
    CHECK_HIP(hipDeviceSynchronize());
    CHECK_EQ(words[0], 1);
}

CASE(the_streams_of_ended_threads_are_released) {
    int* word = on_device();
    const auto use = [=] { CHECK_HIP(hipMemsetAsync_spt(word, 1, 4, nullptr)); };
    // Without the wait, a stalled worker would keep many streams alive at once.
    const auto round = [=](int) {
        join(start_thread(use));
        CHECK_HIP(hipDeviceSynchronize());
    };
    CHECK(growth_over(2000, round) < 1 << 20);
}

CASE(a_threads_last_destructor_may_wait) {
    static Counter calls{0};
    static const auto wait_long = [](void*) {
        CHECK_HIP(hipLaunchHostFunc(hipStreamPerThread, [](void*) { settle(), ++calls; }, nullptr));
        CHECK_HIP(hipStreamSynchronize(hipStreamPerThread));
    };
    join(start_thread([] {
        wait_long(nullptr);
        // Destructors run in the order of their keys, and only key 0 is left below the library's.
        pthread_key_t key = 0;
        while (key == 0) CHECK_EQ(pthread_key_create(&key, wait_long), 0);
        CHECK_EQ(pthread_setspecific(key, &calls), 0);
    }));
    CHECK_EQ(calls.load(), 2);
}

CASE(a_thread_that_ends_mid_capture_frees_the_others) {
    join(start_thread([] { begin_capture(hipStreamPerThread); }));
    CHECK_EQ(read(on_device()), 0);
    CHECK_HIP(hipDeviceSynchronize());
}

CASE(a_wait_is_for_the_record_of_its_time) {
    int *word = on_device(), *seen = pinned();
    hipStream_t first = new_stream(), second = new_stream(), idle = new_stream();
    hipEvent_t event = new_event();
    Gate gate;
    gate.hold(first);
    put(word, 7, first);
    CHECK_HIP(hipEventRecord(event, first));
    CHECK_ERROR(hipEventQuery(event), hipErrorNotReady);
    CHECK_HIP(hipStreamWaitEvent(second, event, 0));
    CHECK_HIP(hipEventRecord(event, idle));
    CHECK_HIP(hipEventSynchronize(event));
    CHECK_HIP(hipEventDestroy(event));
    copy(seen, word, second);
    settle();
    gate.open();
    CHECK_HIP(hipStreamSynchronize(second));
    CHECK_EQ(*seen, 7);
}

CASE(events_time_what_is_between_them) {
    hipEvent_t start = new_event(), stop = new_event();
    float forwards, backwards;
    CHECK_ERROR(hipEventElapsedTime(&forwards, start, stop), hipErrorInvalidHandle);
    Gate gate;
    CHECK_HIP(hipEventRecord(start, nullptr));
    CHECK_HIP(hipEventSynchronize(start));
    gate.hold(nullptr);
    CHECK_HIP(hipEventRecord(stop, nullptr));
    CHECK_ERROR(hipEventElapsedTime(&forwards, start, stop), hipErrorNotReady);
    settle();
    gate.open();
    CHECK_HIP(hipEventSynchronize(stop));
    CHECK_HIP(hipEventElapsedTime(&forwards, start, stop));
    CHECK_HIP(hipEventElapsedTime(&backwards, stop, start));
    CHECK(forwards > 0);
    CHECK_EQ(backwards, -forwards);
}

CASE(records_leave_nothing_behind) {
    hipEvent_t event = new_event();
    hipStream_t stream = new_stream();
    const auto record = [=](int nth) {
        CHECK_HIP(hipEventRecord(event, stream));
        if (nth % 100 == 0) CHECK_HIP(hipEventSynchronize(event));
    };
    CHECK(growth_over(10'000, record) < 512 << 10);
}

CASE(callbacks_run_once_each_in_order) {
    static int calls;
    static hipStream_t stream = new_stream();
    const auto callback = [](hipStream_t own, hipError_t status, void* nth) {
        CHECK(own == stream && status == hipSuccess);
        CHECK_EQ(calls++, reinterpret_cast<intptr_t>(nth));
    };
    for (intptr_t nth = 0; nth < 1000; ++nth) {
        CHECK_HIP(hipStreamAddCallback(stream, callback, reinterpret_cast<void*>(nth), 0));
        if (nth % 50 < 49) continue;
        CHECK_HIP(hipStreamSynchronize(stream));
        CHECK_EQ(calls, nth + 1);
    }
}

CASE(a_host_function_that_would_wait_is_refused) {
    static int* word = on_device();
    static hipStream_t stream = new_stream();
    const auto waits = [](void* calls) {
        int value;
        CHECK_ERROR(hipStreamSynchronize(stream), hipErrorIllegalState);
        CHECK_ERROR(hipDeviceSynchronize(), hipErrorIllegalState);
        CHECK_ERROR(hipMemcpy(&value, word, 4, hipMemcpyDefault), hipErrorIllegalState);
        CHECK_ERROR(hipFree(word), hipErrorIllegalState);
        CHECK_ERROR(hipStreamDestroy(stream), hipErrorIllegalState);
        CHECK_ERROR(hipDeviceReset(), hipErrorIllegalState);
        count(calls);
    };
    Counter calls{0};
    CHECK_HIP(hipLaunchHostFunc(stream, waits, &calls));
    CHECK_HIP(hipStreamSynchronize(stream));
    CHECK_EQ(calls.load(), 1);
    CHECK_HIP(hipFree(word));
}

CASE(destroying_a_stream_or_freeing_waits_for_the_work) {
    for (bool frees : {false, true}) {
        int *word = on_device(), *seen = pinned();
        hipStream_t stream = new_stream(hipStreamNonBlocking);
        Gate gate;
        gate.hold(stream);
        put(word, 7, stream);
        copy(seen, word, stream);
        pthread_t opener = start_thread([&] { settle(), gate.open(); });
        CHECK_HIP(frees ? hipFree(word) : hipStreamDestroy(stream));
        CHECK_EQ(*seen, 7);
        join(opener);
    }
}

CASE(a_stream_waits_for_a_value) {
    const struct {
        unsigned test, value, mask, unmet, met;
    } rows[] = {
        {hipStreamWaitValueGte, 5, ~0u, 4, 6},
        {hipStreamWaitValueEq, 5, 0xF, 6, 0xF5},
        {hipStreamWaitValueAnd, 6, ~0u, 9, 2},
        {hipStreamWaitValueNor, 0xC, 0xF, 3, 1},
    };
    hipStream_t waiter = new_stream(), writer = new_stream();
    for (int* word : {on_device(), pinned()}) {
        for (const auto& row : rows) {
            CHECK_HIP(hipStreamWriteValue32(writer, word, row.unmet, 0));
            CHECK_HIP(hipStreamSynchronize(writer));
            CHECK_HIP(hipStreamWaitValue32(waiter, word, row.value, row.test, row.mask));
            settle();
            CHECK_ERROR(hipStreamQuery(waiter), hipErrorNotReady);
            CHECK_HIP(hipStreamWriteValue32(writer, word, row.met, 0));
            CHECK_HIP(hipDeviceSynchronize());
        }
    }
}

CASE(wide_values_use_all_their_bits) {
    uint64_t *word = pinned<uint64_t>(), high = 1ull << 40;
    hipStream_t stream = new_stream();
    CHECK_HIP(hipStreamWaitValue64(stream, word, high, hipStreamWaitValueGte, ~0ull));
    CHECK_HIP(hipStreamWriteValue64(stream, word, 3 * high + 1, 0));
    __atomic_store_n(word, high - 1, __ATOMIC_RELEASE);
    settle();
    CHECK_ERROR(hipStreamQuery(stream), hipErrorNotReady);
    __atomic_store_n(word, high, __ATOMIC_RELEASE);
    CHECK_HIP(hipStreamSynchronize(stream));
    CHECK_EQ(*word, 3 * high + 1);
    CHECK_ERROR(hipStreamWriteValue64(stream, &high, 1, 0), hipErrorInvalidValue);
    CHECK_ERROR(hipStreamWaitValue64(stream, word, 0, 9, 0), hipErrorInvalidValue);
}

CASE(many_threads_use_everything_at_once) {
    on_threads(8, [](int thread) {
        for (int round = 0; round < 20; ++round) {
            const int value = thread * 100 + round;
            hipStream_t stream = new_stream(round % 2);
            int *word = on_device(), *pooled;
            hipGraph_t graph = captured([&](hipStream_t capturing) {
                int* scratch;
                CHECK_HIP(hipMallocAsync(&scratch, 4096, capturing));
                put(scratch, value, capturing);
                copy(word, scratch, capturing);
                CHECK_HIP(hipFreeAsync(scratch, capturing));
            });
            hipGraphExec_t exec = instantiate(graph);
            CHECK_HIP(hipGraphLaunch(exec, stream));
            CHECK_HIP(hipGraphExecDestroy(exec));
            CHECK_HIP(hipGraphDestroy(graph));
            CHECK_HIP(hipMallocAsync(&pooled, 4, stream));
            copy(pooled, word, stream);
            follow(hipStreamPerThread, stream);
            CHECK_HIP(hipStreamSynchronize(hipStreamPerThread));
            CHECK_EQ(read(pooled), value);
            CHECK_HIP(hipFreeAsync(pooled, stream));
            CHECK_HIP(hipDeviceGraphMemTrim(0));
            CHECK_HIP(hipStreamDestroy(stream));
            CHECK_HIP(hipFree(word));
        }
    });
}
