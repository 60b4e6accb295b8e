// They need no headers and no device libraries.
#define KERNEL extern "C" __attribute__((global)) void

static __attribute__((device)) unsigned item()
{
    return __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
           __builtin_amdgcn_workitem_id_x();
}

KERNEL store_at(unsigned long address) { *(unsigned *)address = 1; }

KERNEL load_at(unsigned *out, unsigned long address) { *out = *(unsigned *)address; }

KERNEL store_shared(unsigned index)
{
    extern __attribute__((shared)) unsigned numbers[];
    ((volatile unsigned *)numbers)[index] = 1;
}

KERNEL store_private(unsigned index)
{
    volatile unsigned own[8];
    own[index] = 1;
}

// Element 0 counts the workgroups, and the others list them as they come.
KERNEL queue_up(unsigned *order)
{
    order[1 + __atomic_fetch_add(order, 1, __ATOMIC_RELAXED)] = __builtin_amdgcn_workgroup_id_x();
}

// Each workgroup adds 1, and waits until the sum is `goal`.
KERNEL meet(unsigned long address, unsigned goal)
{
    __atomic_fetch_add((unsigned *)address, 1, __ATOMIC_RELEASE);
    while (__atomic_load_n((unsigned *)address, __ATOMIC_ACQUIRE) < goal)
        __builtin_amdgcn_s_sleep(1);
}

KERNEL mix(unsigned *out, const unsigned *in, unsigned salt)
{
    out[item()] = out[item()] * 31 + (in[item()] ^ salt);
}
