// A shared library that waits for work while the loader opens and closes it, under its lock.
#include <hip/hip_runtime.h>

#include <cstdio>

static __global__ void say(char letter) {
    if (blockIdx.x == 0) printf("%c", letter);
}

static void say_and_wait(char letter) {
    say<<<64, 1>>>(letter);
    if (hipLaunchHostFunc(nullptr, [](void*) { std::putchar('.'); }, nullptr) ||
        hipDeviceSynchronize()) {
        std::putchar('!');
    }
}

static const struct Bookends {
    Bookends() { say_and_wait('o'); }
    ~Bookends() { say_and_wait('c'); }
} bookends;
