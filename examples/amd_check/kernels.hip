// The kernels of amd_check. They need no headers and no device libraries.
#define KERNEL extern "C" __attribute__((global)) void

static __attribute__((device)) unsigned item()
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
KERNEL positions(unsigned *out)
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
