// A module in version 1 of the descriptor's format, which every release must go on reading.
// It stands for programs that are already built, so it must not follow a change of the format.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct batch {
    const void *packet, *arguments;
    uint32_t first, end;
    void* (*stack)(size_t bytes);
};

static int answer_value = 1;

static const char* answer(const struct batch* batch) {
    int* out;
    memcpy(&out, batch->arguments, sizeof out);
    ((char*)batch->stack(100000))[-100000] = 1;
    *out = answer_value * (batch->end - batch->first);
    return NULL;
}

// saxpy(float a, const float* x, float* y, unsigned n)
static const char* saxpy(const struct batch* batch) {
    struct {
        float a;
        const float* x;
        float* y;
        uint32_t n;
    } args;
    uint16_t size;
    memcpy(&args, batch->arguments, 28);
    memcpy(&size, (const char*)batch->packet + 4, sizeof size);
    if (args.a < 0) return "on a negative factor";
    for (uint32_t i = batch->first * size; i < batch->end * size && i < args.n; ++i)
        args.y[i] += args.a * args.x[i];
    return NULL;
}

static const uint32_t params[][3] = {{0, 8, 1}};
static const uint32_t saxpy_params[][3] = {{0, 4, 0}, {8, 8, 1}, {16, 8, 1}, {24, 4, 0}};

static const struct {
    const char* name;
    const char* (*entry)(const struct batch*);
    const void* params;
    uint32_t param_count, shared_bytes, private_bytes, max_items, schedule, reserved;
} kernels[] = {{"answer", answer, params, 1, 0, 0, 1024, 0, 0},
               {"saxpy", saxpy, saxpy_params, 4, 1024, 0, 256, 0, 0}};

static const struct {
    const char* name;
    void* address;
    uint64_t size;
} variables[] = {{"answer_value", &answer_value, sizeof answer_value}};

const struct {
    uint32_t version, kernel_count, variable_count, reserved;
    const void *kernels, *variables;
    const char* cpu_features;
} SYMBOL = {VERSION, 2, 1, 0, kernels, variables, FEATURES};
