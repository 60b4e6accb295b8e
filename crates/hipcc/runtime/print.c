// Device printf. Clang turns each call into a run of calls that append its arguments.
#include "runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// What a run passes from call to call is one of these, until it has a `Message`.
enum { LOST, TO_STDOUT, TO_STDERR };

// The lanes of a wave take turns at each call of a run, so each run has its own.
typedef struct {
    FILE* to;
    uint32_t count, next;
    uint64_t values[];
} Message;

static uint64_t next_value(Message* message) {
    return message->next < message->count ? message->values[message->next++] : 0;
}

// Prints the conversion that starts at `*format`, and moves past it.
static int print_conversion(Message* message, const char** format) {
    FILE* to = message->to;
    const char *start = *format, *at = start + 1;
    char spec[96] = "%";
    size_t length = 1;
    for (; *at && strchr("-+ #'.*0123456789", *at) && length < 64; at++) {
        int star = *at == '*' ? (int)next_value(message) : 0;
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
    } value = {next_value(message)};
    if (strchr("aAeEfFgG", conversion)) return fprintf(to, spec, value.real);
    // As on AMD's GPUs.
    if (conversion == 's' && !value.pointer) value.pointer = "";
    if (strchr("sp", conversion)) return fprintf(to, spec, value.pointer);
    return is_wide ? fprintf(to, spec, value.bits) : fprintf(to, spec, (int)value.bits);
}

static int print_all(Message* message) {
    FILE* to = message->to;
    const char* format = (const char*)next_value(message);
    if (!format) return -1;
    int length = 0;
    flockfile(to);
    while (*format) {
        size_t plain = strcspn(format, "%");
        length += fwrite(format, 1, plain, to);
        format += plain;
        if (*format) length += print_conversion(message, &format);
    }
    fflush(to);
    funlockfile(to);
    return length;
}

// Returns what the run's next call takes or, after the last values, what printf returns.
OUTLINE uint64_t aql_print(uint64_t run, const uint64_t* values, uint32_t count, bool is_last) {
    Message* old = run > TO_STDERR ? (Message*)(uintptr_t)run : NULL;
    Message head = old ? *old : (Message){.to = run == TO_STDERR ? stderr : stdout};
    size_t bytes = sizeof head + (head.count + count) * sizeof *values;
    Message* message = run == LOST ? NULL : realloc(old, bytes);
    if (!message) return free(old), is_last ? (uint64_t)-1 : LOST;
    *message = head;
    for (uint32_t at = 0; at < count; at++) message->values[message->count++] = values[at];
    if (!is_last) return (uintptr_t)message;
    if (head.to == stderr) guard.has_complained = true;
    int length = print_all(message);
    free(message);
    return length;
}

OUTLINE uint64_t aql_print_string(uint64_t run, const char* text, bool is_last) {
    return aql_print(run, &(uint64_t){(uintptr_t)text}, 1, is_last);
}

OUTLINE uint64_t aql_print_values(uint64_t run, uint32_t count, uint64_t a, uint64_t b,
                                  uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g,
                                  bool is_last) {
    return aql_print(run, (uint64_t[]){a, b, c, d, e, f, g}, count, is_last);
}

uint64_t __ockl_printf_begin(uint64_t version) { return (void)version, TO_STDOUT; }
uint64_t __ockl_fprintf_stdout_begin(void) { return TO_STDOUT; }
uint64_t __ockl_fprintf_stderr_begin(void) { return TO_STDERR; }

#define APPENDERS(printf)                                                                          \
    uint64_t __ockl_##printf##_append_string_n(uint64_t run, const char* text, uint64_t length,    \
                                               uint32_t is_last) {                                 \
        return (void)length, aql_print_string(run, text, is_last);                                 \
    }                                                                                              \
    uint64_t __ockl_##printf##_append_args(uint64_t run, uint32_t count, uint64_t a,               \
                                           uint64_t b, uint64_t c, uint64_t d, uint64_t e,         \
                                           uint64_t f, uint64_t g, uint32_t is_last) {             \
        return aql_print_values(run, count, a, b, c, d, e, f, g, is_last);                         \
    }
APPENDERS(printf)
APPENDERS(fprintf)
