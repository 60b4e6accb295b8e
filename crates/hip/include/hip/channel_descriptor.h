/* The channel formats of C++ types. */
#pragma once

#include "hip_runtime_api.h"
#include "hip_vector_types.h"

#ifdef __cplusplus
namespace __aqlgraph {

template <class T>
struct Channels : Channels<HIP_vector_type<T, 1>> {};

template <class T, unsigned count>
struct Channels<HIP_vector_type<T, count>> {
  static hipChannelFormatDesc format() {
    if (!std::is_arithmetic<T>::value || sizeof(T) > 4)
      return {0, 0, 0, 0, hipChannelFormatKindNone};
    const int bits = int(8 * sizeof(T));
    return {bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 3 ? bits : 0,
            std::is_floating_point<T>::value ? hipChannelFormatKindFloat
            : std::is_signed<T>::value       ? hipChannelFormatKindSigned
                                             : hipChannelFormatKindUnsigned};
  }
};

}  // namespace __aqlgraph

template <class T>
hipChannelFormatDesc hipCreateChannelDesc() {
  return __aqlgraph::Channels<T>::format();
}

inline hipChannelFormatDesc hipCreateChannelDescHalf() {
  return {16, 0, 0, 0, hipChannelFormatKindFloat};
}
inline hipChannelFormatDesc hipCreateChannelDescHalf1() { return hipCreateChannelDescHalf(); }
inline hipChannelFormatDesc hipCreateChannelDescHalf2() {
  return {16, 16, 0, 0, hipChannelFormatKindFloat};
}
inline hipChannelFormatDesc hipCreateChannelDescHalf4() {
  return {16, 16, 16, 16, hipChannelFormatKindFloat};
}
#endif
