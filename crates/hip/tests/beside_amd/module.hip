// Needs no headers, so that it builds for every version of code object.
extern "C" __attribute__((global)) void ragged(unsigned, int value, int* out) {
    extern __attribute__((shared)) int dynamic[];
    out[__builtin_amdgcn_workgroup_size_x()] = dynamic[value];
}
