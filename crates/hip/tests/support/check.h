// Checks, and named cases. A file that includes this gets a `main`: `program CASE` runs one case,
// and `program` alone lists them all.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <type_traits>

namespace check {

struct Case {
    static inline const Case* last = nullptr;

    Case(const char* name, void (*run)()) : name(name), run(run), previous(last) { last = this; }

    const char* name;
    void (*run)();
    const Case* previous;
};

// Skips the exit handlers, which could wait for the work that the failed case left behind.
[[noreturn]] inline void fail(const char* file, int line, const std::string& message) {
    std::fprintf(stderr, "%s:%d: %s\n", file, line, message.c_str());
    std::fflush(nullptr);
    std::_Exit(1);
}

template <typename T> std::string show(const T& value) {
    std::ostringstream text;
    text.precision(17);
    if constexpr (std::is_enum_v<T> || (std::is_integral_v<T> && sizeof(T) == 1)) {
        text << static_cast<long long>(value);
    } else if constexpr (std::is_pointer_v<T> && !std::is_convertible_v<T, const char*>) {
        text << (const void*)value;
    } else {
        text << value;
    }
    return text.str();
}

// Integers are compared by value, whatever their signs.
template <typename A, typename B> bool equal(const A& a, const B& b) {
    if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) {
        return static_cast<__int128>(a) == static_cast<__int128>(b);
    } else {
        return a == b;
    }
}

template <typename A, typename B>
void expect_equal(const A& actual, const B& expected, const char* text, const char* file, int line) {
    if (!equal(actual, expected)) {
        fail(file, line, std::string(text) + " is " + show(actual) + ", not " + show(expected));
    }
}

inline void expect_near(double actual, double expected, double tolerance, const char* text,
                        const char* file, int line) {
    if (!(std::fabs(actual - expected) <= tolerance)) {
        fail(file, line, std::string(text) + " is " + show(actual) + ", not near " + show(expected));
    }
}

inline void expect_status(hipError_t actual, hipError_t expected, const char* text,
                          const char* file, int line) {
    if (actual != expected) {
        fail(file, line,
             std::string(text) + " gave " + hipGetErrorName(actual) + ", not " +
                 hipGetErrorName(expected));
    }
}

} // namespace check

#define CASE(name)                                                                                 \
    static void case_##name();                                                                     \
    static const check::Case registered_##name(#name, case_##name);                                \
    static void case_##name()

#define CHECK(...)                                                                                 \
    ((__VA_ARGS__) ? void() : check::fail(__FILE__, __LINE__, #__VA_ARGS__ " is false"))
#define CHECK_EQ(actual, ...)                                                                      \
    check::expect_equal((actual), (__VA_ARGS__), #actual, __FILE__, __LINE__)
#define CHECK_NEAR(actual, expected, tolerance)                                                    \
    check::expect_near((actual), (expected), (tolerance), #actual, __FILE__, __LINE__)
#define CHECK_HIP(...)                                                                             \
    check::expect_status((__VA_ARGS__), hipSuccess, #__VA_ARGS__, __FILE__, __LINE__)
#define CHECK_ERROR(call, error) check::expect_status((call), (error), #call, __FILE__, __LINE__)

#ifndef CHECK_WITHOUT_MAIN
// Weak, so that a program may spread its cases over several files.
__attribute__((weak)) int main(int argc, char** argv) {
    for (const check::Case* each = check::Case::last; each; each = each->previous) {
        if (argc == 1) {
            std::puts(each->name);
        } else if (std::strcmp(argv[1], each->name) == 0) {
            each->run();
            return 0;
        }
    }
    if (argc > 1) std::fprintf(stderr, "no case is named %s\n", argv[1]);
    return argc > 1 ? 2 : 0;
}
#endif
