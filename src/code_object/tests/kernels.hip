// Kernels whose metadata has something of everything. They need no headers.
#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))

struct Triple {
    char tag;
    double values[2];
};

DEVICE int table[4] = {1, 2, 3, 4};
DEVICE int *cursor = table;

KERNEL bare() {}

KERNEL mixed(char flag, Triple triple, int *out)
{
    extern __attribute__((shared)) int dynamic[];
    out[__builtin_amdgcn_workgroup_size_x()] = flag + triple.tag + dynamic[*cursor];
}

extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 128))) void tiled(int *out)
{
    __attribute__((shared)) volatile int tile[100];
    volatile int own[50];
    own[out[0]] = tile[out[1]];
}

DEVICE __attribute__((noinline)) int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KERNEL recursive(int *out) { *out = fibonacci(*out); }
