// A module in version 1 of the descriptor's format, which every release must go on reading.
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

static const uint32_t params[][3] = {{0, 8, 1}};

static const struct {
    const char* name;
    const char* (*entry)(const struct batch*);
    const void* params;
    uint32_t param_count, shared_bytes, private_bytes, max_items, schedule, reserved;
} kernels[] = {{"answer", answer, params, 1, 0, 0, 1024, 0, 0}};

static const struct {
    const char* name;
    void* address;
    uint64_t size;
} variables[] = {{"answer_value", &answer_value, sizeof answer_value}};

const struct {
    uint32_t version, kernel_count, variable_count, reserved;
    const void *kernels, *variables;
    const char* cpu_features;
} SYMBOL = {VERSION, 1, 1, 0, kernels, variables, FEATURES};
