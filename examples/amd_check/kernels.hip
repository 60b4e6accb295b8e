// The kernels of amd_check. They need no headers, and all but the last no device libraries.
#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))

static DEVICE unsigned item()
{
    return __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
           __builtin_amdgcn_workitem_id_x();
}

KERNEL add(unsigned *data, unsigned count, unsigned amount)
{
    if (item() < count)
        data[item()] += amount;
}

KERNEL mix(unsigned *out, const unsigned *in, unsigned count, unsigned salt)
{
    if (item() < count)
        out[item()] = out[item()] * 31 + (in[item()] ^ salt);
}

// Reverses the numbers of each workgroup's items by way of private and dynamic shared memory, and
// adds a million for each workgroup of the grid, which is a hidden argument.
KERNEL positions(unsigned *out, unsigned)
{
    extern __attribute__((shared)) unsigned numbers[];
    const unsigned lane = __builtin_amdgcn_workitem_id_x();
    const unsigned groups = *(const unsigned *)__builtin_amdgcn_implicitarg_ptr();
    volatile unsigned own[64];
    own[lane % 64] = item();
    numbers[lane] = own[lane % 64];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    out[item()] = groups * 1000000 + numbers[__builtin_amdgcn_workgroup_size_x() - 1 - lane];
}

static DEVICE __attribute__((noinline)) unsigned sum_down(unsigned depth, unsigned base)
{
    volatile unsigned own[8];
    own[depth % 8] = base + depth;
    return depth ? sum_down(depth - 1, base) + own[depth % 8] : 0;
}

KERNEL recurse(unsigned *out, unsigned depth) { out[item()] = sum_down(depth, item()); }

KERNEL count_in_float(float *sum, unsigned)
{
    __hip_atomic_fetch_add(sum, 1.0f, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// About 4 us for each nap.
KERNEL nap(unsigned long naps)
{
    while (naps--)
        __builtin_amdgcn_s_sleep(127);
}

// These two take the address of a word of the host's. They need no atomics on the bus.
KERNEL set_word(unsigned long word) { __atomic_store_n((unsigned *)word, 1, __ATOMIC_RELEASE); }

KERNEL await_word(unsigned long word)
{
    while (!__atomic_load_n((unsigned *)word, __ATOMIC_ACQUIRE))
        __builtin_amdgcn_s_sleep(1);
}

// Tells the device that `meet` does not need the GPU's own barrier.
extern "C" DEVICE __attribute__((used)) void __aqlgraph_grid_barrier() {}

KERNEL trap(unsigned long) { __builtin_trap(); }

// Each workgroup is counted in the word that a cooperative launch gives its grid's barrier, and waits
// a few seconds for the rest. Those that saw all arrive add 1 to `met`.
KERNEL meet(unsigned *met, unsigned groups)
{
    constexpr unsigned OPENING = 0x10000;
    if (__builtin_amdgcn_workitem_id_x() == 0) {
        unsigned *word = ((unsigned *const *)__builtin_amdgcn_implicitarg_ptr())[11] + 8;
        const unsigned before = __atomic_fetch_add(word, 1, __ATOMIC_RELAXED);
        if (before % OPENING == groups - 1)
            __atomic_fetch_add(word, OPENING - groups, __ATOMIC_RELAXED);
        for (unsigned naps = 0; naps < 1000000; naps++) {
            if (__atomic_load_n(word, __ATOMIC_RELAXED) / OPENING != before / OPENING) {
                __atomic_fetch_add(met, 1, __ATOMIC_RELAXED);
                break;
            }
            __builtin_amdgcn_s_sleep(127);
        }
    }
    __builtin_amdgcn_s_barrier();
}

#ifdef HAS_DEVICE_LIBRARIES
extern "C" DEVICE int printf(const char *, ...);
extern "C" DEVICE unsigned long __ockl_dm_alloc(unsigned long bytes);
extern "C" DEVICE void __ockl_dm_dealloc(unsigned long address);

// Each work-item prints an empty string, and passes its number through a block of the heap.
KERNEL call_host(unsigned *out, unsigned words)
{
    volatile unsigned *block = (unsigned *)__ockl_dm_alloc(words * 4);
    block[words - 1] = item() + 1;
    out[item()] = block[words - 1] + printf("%.0s", "unseen");
    __ockl_dm_dealloc((unsigned long)block);
}
#endif
