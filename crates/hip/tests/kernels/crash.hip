// A kernel that stores through a null pointer, for a debugger to look at.
#include <hip/hip_runtime.h>

__global__ void store(int* to) {
    volatile int answer = 42;
    *to = answer;
}

int main() {
    store<<<1, 1>>>(nullptr);
    return hipDeviceSynchronize();
}
