// Conversions with a stated rounding, and reinterpretations of bits.
#pragma once

#include "rounding.h"

// clang-format off
#define __AQLGRAPH_CONVERSION(mode, name, From, how, To) \
  __AQLGRAPH_DEVICE To name##_##mode(From x) { return __aqlgraph::how<To>(x, __aqlgraph::mode); }
#define __AQLGRAPH_CONVERSIONS(...) __AQLGRAPH_EACH_ROUNDING(__AQLGRAPH_CONVERSION, __VA_ARGS__)

__AQLGRAPH_CONVERSIONS(__float2int, float, toInteger, int)
__AQLGRAPH_CONVERSIONS(__float2uint, float, toInteger, unsigned)
__AQLGRAPH_CONVERSIONS(__float2ll, float, toInteger, long long)
__AQLGRAPH_CONVERSIONS(__float2ull, float, toInteger, unsigned long long)
__AQLGRAPH_CONVERSIONS(__double2int, double, toInteger, int)
__AQLGRAPH_CONVERSIONS(__double2uint, double, toInteger, unsigned)
__AQLGRAPH_CONVERSIONS(__double2ll, double, toInteger, long long)
__AQLGRAPH_CONVERSIONS(__double2ull, double, toInteger, unsigned long long)
__AQLGRAPH_CONVERSIONS(__int2float, int, toFloat, float)
__AQLGRAPH_CONVERSIONS(__uint2float, unsigned, toFloat, float)
__AQLGRAPH_CONVERSIONS(__ll2float, long long, toFloat, float)
__AQLGRAPH_CONVERSIONS(__ull2float, unsigned long long, toFloat, float)
__AQLGRAPH_CONVERSIONS(__double2float, double, toFloat, float)
__AQLGRAPH_CONVERSIONS(__ll2double, long long, toFloat, double)
__AQLGRAPH_CONVERSIONS(__ull2double, unsigned long long, toFloat, double)

#undef __AQLGRAPH_CONVERSIONS
#undef __AQLGRAPH_CONVERSION
// clang-format on

__AQLGRAPH_DEVICE double __int2double_rn(int x) { return x; }
__AQLGRAPH_DEVICE double __uint2double_rn(unsigned x) { return x; }

__AQLGRAPH_DEVICE int __float_as_int(float x) { return __aqlgraph::bitCast<int>(x); }
__AQLGRAPH_DEVICE unsigned __float_as_uint(float x) { return __aqlgraph::bitCast<unsigned>(x); }
__AQLGRAPH_DEVICE float __int_as_float(int x) { return __aqlgraph::bitCast<float>(x); }
__AQLGRAPH_DEVICE float __uint_as_float(unsigned x) { return __aqlgraph::bitCast<float>(x); }
__AQLGRAPH_DEVICE long long __double_as_longlong(double x) {
  return __aqlgraph::bitCast<long long>(x);
}
__AQLGRAPH_DEVICE double __longlong_as_double(long long x) {
  return __aqlgraph::bitCast<double>(x);
}
__AQLGRAPH_DEVICE int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
__AQLGRAPH_DEVICE int __double2loint(double x) { return int(__double_as_longlong(x)); }
__AQLGRAPH_DEVICE double __hiloint2double(int high, int low) {
  return __aqlgraph::bitCast<double>(1ull * unsigned(high) << 32 | unsigned(low));
}
