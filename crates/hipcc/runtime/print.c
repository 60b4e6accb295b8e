// Device printf. Clang turns each call into a run of calls that append its arguments.
#include "runtime.h"

#include <stdio.h>
#include <string.h>

enum { MAX_PRINTED = 256 };

// No work-item waits in the middle of a run.
static _Thread_local struct {
    uint32_t count, next;
    uint64_t values[MAX_PRINTED];
} printed;

static uint64_t next_value(void) {
    return printed.next < printed.count ? printed.values[printed.next++] : 0;
}

// Prints the conversion that starts at `*format`, and moves past it.
static int print_conversion(FILE* to, const char** format) {
    const char *start = *format, *at = start + 1;
    char spec[96] = "%";
    size_t length = 1;
    for (; *at && strchr("-+ #'.*0123456789", *at) && length < 64; at++) {
        int star = *at == '*' ? (int)next_value() : 0;
        if (*at != '*')
            spec[length++] = *at;
        else if (star < 0 && at[-1] == '.')
            length--; // A negative precision is as good as none.
        else
            length += sprintf(spec + length, "%d", star);
    }
    bool is_wide = false;
    for (; *at && strchr("hlLqjzt", *at) && length < 80; at++) {
        if (*at == 'h')
            spec[length++] = 'h';
        else
            is_wide = true;
    }
    char conversion = *at;
    *format = at + (conversion != 0);
    if (conversion == '%') return fprintf(to, "%%");
    if (!conversion || !strchr("diouxXcspaAeEfFgG", conversion))
        return fprintf(to, "%.*s", (int)(*format - start), start);
    is_wide = is_wide && strchr("diouxX", conversion);
    sprintf(spec + length, "%s%c", is_wide ? "ll" : "", conversion);
    union {
        uint64_t bits;
        double real;
        void* pointer;
    } value = {next_value()};
    if (strchr("aAeEfFgG", conversion)) return fprintf(to, spec, value.real);
    if (strchr("sp", conversion)) return fprintf(to, spec, value.pointer);
    return is_wide ? fprintf(to, spec, value.bits) : fprintf(to, spec, (int)value.bits);
}

static int print_all(FILE* to) {
    printed.next = 0;
    const char* format = (const char*)next_value();
    if (!format || printed.count > MAX_PRINTED) return -1;
    int length = 0;
    flockfile(to);
    while (*format) {
        size_t plain = strcspn(format, "%");
        length += fwrite(format, 1, plain, to);
        format += plain;
        if (*format) length += print_conversion(to, &format);
    }
    fflush(to);
    funlockfile(to);
    return length;
}

// Returns `stream`, or after the last values, what printf returns.
OUTLINE uint64_t aql_print(uint64_t stream, const uint64_t* values, uint32_t count, bool is_last) {
    for (uint32_t at = 0; at < count; at++, printed.count++)
        printed.values[printed.count % MAX_PRINTED] = values[at];
    if (!is_last) return stream;
    if (stream == 2) guard.has_complained = true;
    int length = print_all(stream == 2 ? stderr : stdout);
    printed.count = 0;
    return length;
}

OUTLINE uint64_t aql_print_string(uint64_t stream, const char* text, bool is_last) {
    return aql_print(stream, &(uint64_t){(uintptr_t)text}, 1, is_last);
}

OUTLINE uint64_t aql_print_values(uint64_t stream, uint32_t count, uint64_t a, uint64_t b,
                                  uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g,
                                  bool is_last) {
    return aql_print(stream, (uint64_t[]){a, b, c, d, e, f, g}, count, is_last);
}

uint64_t __ockl_printf_begin(uint64_t version) { return (void)version, 1; }
uint64_t __ockl_fprintf_stdout_begin(void) { return 1; }
uint64_t __ockl_fprintf_stderr_begin(void) { return 2; }

#define APPENDERS(printf)                                                                          \
    uint64_t __ockl_##printf##_append_string_n(uint64_t stream, const char* text, uint64_t length, \
                                               uint32_t is_last) {                                 \
        return (void)length, aql_print_string(stream, text, is_last);                              \
    }                                                                                              \
    uint64_t __ockl_##printf##_append_args(uint64_t stream, uint32_t count, uint64_t a,            \
                                           uint64_t b, uint64_t c, uint64_t d, uint64_t e,         \
                                           uint64_t f, uint64_t g, uint32_t is_last) {             \
        return aql_print_values(stream, count, a, b, c, d, e, f, g, is_last);                      \
    }
APPENDERS(printf)
APPENDERS(fprintf)
