/* char1 to double4. Vectors of 1, 2 and 4 elements are aligned to their size, and those of 3 to
 * their element. In C++ they have elementwise operators. */
#pragma once

#include "hip_common.h"

#ifdef __cplusplus
#include "detail/vector_template.h"

#define __AQLGRAPH_VECTOR_TYPES(name, T) \
  typedef HIP_vector_type<T, 1> name##1; \
  typedef HIP_vector_type<T, 2> name##2; \
  typedef HIP_vector_type<T, 3> name##3; \
  typedef HIP_vector_type<T, 4> name##4;
#define __AQLGRAPH_MAKE(Vector, parameters, ...) \
  __AQLGRAPH_ANYWHERE constexpr Vector make_##Vector parameters { return Vector(__VA_ARGS__); }
#else
/* clang-format off */
#define __AQLGRAPH_VECTOR_TYPES(name, T)                             \
  typedef struct { T x; } name##1;                                   \
  typedef struct __align__(2 * sizeof(T)) { T x, y; } name##2;       \
  typedef struct { T x, y, z; } name##3;                             \
  typedef struct __align__(4 * sizeof(T)) { T x, y, z, w; } name##4;
/* clang-format on */
#define __AQLGRAPH_MAKE(Vector, parameters, ...)  \
  static inline Vector make_##Vector parameters { \
    Vector vector = {__VA_ARGS__};                \
    return vector;                                \
  }
#endif

/* clang-format off */
#define __AQLGRAPH_VECTORS(name, T)                          \
  __AQLGRAPH_VECTOR_TYPES(name, T)                           \
  __AQLGRAPH_MAKE(name##1, (T x), x)                         \
  __AQLGRAPH_MAKE(name##2, (T x, T y), x, y)                 \
  __AQLGRAPH_MAKE(name##3, (T x, T y, T z), x, y, z)         \
  __AQLGRAPH_MAKE(name##4, (T x, T y, T z, T w), x, y, z, w)
/* clang-format on */

__AQLGRAPH_VECTORS(char, char)
__AQLGRAPH_VECTORS(uchar, unsigned char)
__AQLGRAPH_VECTORS(short, short)
__AQLGRAPH_VECTORS(ushort, unsigned short)
__AQLGRAPH_VECTORS(int, int)
__AQLGRAPH_VECTORS(uint, unsigned)
__AQLGRAPH_VECTORS(long, long)
__AQLGRAPH_VECTORS(ulong, unsigned long)
__AQLGRAPH_VECTORS(longlong, long long)
__AQLGRAPH_VECTORS(ulonglong, unsigned long long)
__AQLGRAPH_VECTORS(float, float)
__AQLGRAPH_VECTORS(double, double)

#undef __AQLGRAPH_VECTORS
#undef __AQLGRAPH_MAKE
#undef __AQLGRAPH_VECTOR_TYPES
