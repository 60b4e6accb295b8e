/*
 * What each work-item of the built-in kernels does. It compiles for a GPU, through builtins.c, and
 * for the host, where the tests' hook runs it. The arguments are those of src/backend/builtin.rs.
 * After a change, run scripts/build-builtins.
 */
#pragma once
#include <stdint.h>

#ifdef __AMDGCN__
#define GLOBAL __attribute__((address_space(1)))
#define UNROLLED _Pragma("unroll")
#define AWAIT_LOAD(value) __asm__ volatile("" : "+v"(value))
#else
#define GLOBAL
#define UNROLLED
#define AWAIT_LOAD(value) (void)(value)
#endif

enum { GROUP_ITEMS = 256, GROUP_BYTES = 1 << 16, UNIT = 16 };

/* Sixteen bytes at any address. */
typedef uint64_t unit __attribute__((vector_size(UNIT), aligned(1), may_alias));

#define BYTE_AT(address) (*(GLOBAL uint8_t *)(address))
#define UNIT_AT(address) (*(GLOBAL unit *)(address))

struct transfer {
    uint64_t target, target_bytes, source, source_bytes;
};

struct pitched {
    uint64_t target, target_pitch[2], source, source_pitch[2], size[3], pattern;
};

struct heap {
    uint64_t control, slabs, slabs_end;
};

static inline uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

static inline uint64_t group_end(struct transfer t, uint64_t group)
{
    return least(t.target_bytes, (group + 1) * GROUP_BYTES);
}

static inline void fill_aligned_item(struct transfer t, uint64_t group, uint32_t item)
{
    const unit pattern = UNIT_AT(t.source);
    const uint64_t end = group_end(t, group);
    for (uint64_t at = group * GROUP_BYTES + item * UNIT; at < end; at += GROUP_ITEMS * UNIT)
        UNIT_AT(t.target + at) = pattern;
}

static inline void fill_item(struct transfer t, uint64_t group, uint32_t item)
{
    const uint64_t start = group * GROUP_BYTES, end = group_end(t, group);
    const uint32_t period = (uint32_t)t.source_bytes, phase = (uint32_t)(start % period);
    for (uint32_t at = item; start + at < end; at += GROUP_ITEMS)
        BYTE_AT(t.target + start + at) = BYTE_AT(t.source + (phase + at) % period);
}

/* Copies a unit, or the `left` bytes if they are fewer. */
static inline void copy_unit(uint64_t target, uint64_t source, uint64_t left)
{
    if (left >= UNIT)
        UNIT_AT(target) = UNIT_AT(source);
    else
        for (uint32_t at = 0; at < left; at++)
            BYTE_AT(target + at) = BYTE_AT(source + at);
}

/* All of a work-item's loads are in flight at once, since each may cross PCIe. */
static inline void copy_item(struct transfer t, uint64_t group, uint32_t item)
{
    enum { STRIDE = GROUP_ITEMS * UNIT, ITEM_UNITS = GROUP_BYTES / STRIDE };
    const uint64_t start = group * GROUP_BYTES, target = t.target + start, source = t.source + start;
    const uint32_t bytes = (uint32_t)(group_end(t, group) - start), whole = bytes / UNIT * UNIT;
    const uint32_t first = item * UNIT;
    if (item < bytes - whole)
        BYTE_AT(target + whole + item) = BYTE_AT(source + whole + item);
    unit units[ITEM_UNITS] = {0};
    UNROLLED
    for (uint32_t nth = 0; nth < ITEM_UNITS; nth++)
        if (first + nth * STRIDE < whole)
            units[nth] = UNIT_AT(source + (first + nth * STRIDE));
    /* Here, or each store would wait in its own branch, and so for the store before it too. */
    UNROLLED
    for (uint32_t nth = 0; nth < ITEM_UNITS; nth++)
        AWAIT_LOAD(units[nth]);
    UNROLLED
    for (uint32_t nth = 0; nth < ITEM_UNITS; nth++)
        if (first + nth * STRIDE < whole)
            UNIT_AT(target + (first + nth * STRIDE)) = units[nth];
}

/* A workgroup has as many whole rows as fit GROUP_BYTES, and at least one. */
static inline void pitched_item(struct pitched p, uint64_t group, uint32_t item)
{
    const uint64_t width = p.size[0], row_units = (width + UNIT - 1) / UNIT;
    const uint64_t group_rows = width < GROUP_BYTES ? GROUP_BYTES / (uint32_t)width : 1;
    const uint64_t first = group * group_rows;
    const uint64_t rows = least(group_rows, p.size[1] * p.size[2] - first);
    for (uint64_t nth = item; nth < rows * row_units; nth += GROUP_ITEMS) {
        const uint64_t down = rows == 1 ? 0 : (uint32_t)nth / (uint32_t)row_units;
        const uint64_t x = (nth - down * row_units) * UNIT;
        const uint64_t y = (first + down) % p.size[1], z = (first + down) / p.size[1];
        const uint64_t target = p.target + z * p.target_pitch[1] + y * p.target_pitch[0] + x;
        if (p.source)
            copy_unit(target, p.source + z * p.source_pitch[1] + y * p.source_pitch[0] + x, width - x);
        else if (width - x >= UNIT)
            UNIT_AT(target) = (unit){p.pattern, p.pattern};
        else
            for (uint32_t at = 0; at < width - x; at++)
                BYTE_AT(target + at) = (uint8_t)(p.pattern >> at % 8 * 8);
    }
}

/*
 * The control block of version 1 of ROCm's device heap is zero but for three addresses: the next
 * free initial slab, the end of those slabs, and their start. It takes one workgroup.
 */
static inline void init_heap_item(struct heap h, uint64_t group, uint32_t item)
{
    enum { CONTROL_BYTES = 128 << 10, NEXT = 108544, END = NEXT + 8, START = NEXT + 16 };
    (void)group;
    for (uint32_t at = item * 8; at < CONTROL_BYTES; at += GROUP_ITEMS * 8)
        *(GLOBAL uint64_t *)(h.control + at) =
            at == NEXT || at == START ? h.slabs : at == END ? h.slabs_end : 0;
}

#define FOR_EACH_BUILTIN(X) \
    X(fill_aligned, transfer) X(fill, transfer) X(copy, transfer) X(pitched, pitched) X(init_heap, heap)
