// Kernels for their metadata. The simulated driver runs none: rig.rs does their work.
#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))

template <typename T> static DEVICE T hidden(int offset)
{
    return *(const T *)((const char *)__builtin_amdgcn_implicitarg_ptr() + offset);
}

static DEVICE unsigned item()
{
    return __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
           __builtin_amdgcn_workitem_id_x();
}

__attribute__((device, used)) unsigned table[4] = {10, 20, 30, 40};

KERNEL note(unsigned) {}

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

// It has 1,000 bytes of shared memory of its own, dynamic shared memory, and a private array.
KERNEL segments(unsigned char tag, double scale, unsigned *out)
{
    __attribute__((shared)) volatile unsigned fixed[250];
    extern __attribute__((shared)) volatile unsigned dynamic[];
    volatile unsigned local[100];
    local[tag] = fixed[item()] + dynamic[item()];
    *out = local[item()] * scale + hidden<unsigned>(0);
}

static DEVICE unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) ^ fibonacci(n - 2) * 3; }

KERNEL recursive(unsigned *out) { *out = fibonacci(*out); }

KERNEL takes_heap(unsigned long *out) { *out = hidden<unsigned long>(96); }

KERNEL takes_hostcalls(unsigned long *out) { *out = hidden<unsigned long>(80); }

KERNEL takes_grid_sync(unsigned long *out) { *out = hidden<unsigned long>(88); }

struct alignas(256) Wide {
    unsigned value;
};

KERNEL takes_wide(Wide wide, unsigned *out) { *out = wide.value; }

#ifdef CALLS_THE_HOST
extern "C" __attribute__((device, used)) void __ockl_hostcall_internal() {}
#endif
