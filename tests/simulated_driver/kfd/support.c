/* Clocks, settings and fatal errors. */
#include "mock_kfd.h"

#include <stdarg.h>

void die(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("mock_kfd: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    fflush(NULL);
    abort();
}

uint64_t now_ns(clockid_t clock)
{
    struct timespec t;
    clock_gettime(clock, &t);
    return (uint64_t)t.tv_sec * NS_PER_SECOND + (uint64_t)t.tv_nsec;
}

uint64_t gpu_ticks(void) { return now_ns(CLOCK_BOOTTIME) / NS_PER_GPU_TICK; }

uint64_t env_number(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : fallback;
}
