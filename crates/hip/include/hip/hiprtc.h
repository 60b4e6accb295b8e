/* HIP's run-time compiler. aqlgraph has none: a file may include this header, and a call to one of
 * its functions is refused when it is compiled. */
#pragma once

#include <stddef.h>

#include "hip_common.h"

typedef enum hiprtcResult {
  HIPRTC_SUCCESS = 0,
  HIPRTC_ERROR_OUT_OF_MEMORY = 1,
  HIPRTC_ERROR_PROGRAM_CREATION_FAILURE = 2,
  HIPRTC_ERROR_INVALID_INPUT = 3,
  HIPRTC_ERROR_INVALID_PROGRAM = 4,
  HIPRTC_ERROR_INVALID_OPTION = 5,
  HIPRTC_ERROR_COMPILATION = 6,
  HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE = 7,
  HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION = 8,
  HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION = 9,
  HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID = 10,
  HIPRTC_ERROR_INTERNAL_ERROR = 11,
  HIPRTC_ERROR_LINKING = 100,
} hiprtcResult;

typedef struct _hiprtcProgram* hiprtcProgram;

#define __AQLGRAPH_NO_RTC  \
  __AQLGRAPH_REFUSE_CALLS( \
      "aqlgraph has no run-time compiler: build a module with aqlgraph-hipcc --genco")

__AQLGRAPH_BEGIN_C

__AQLGRAPH_NO_RTC const char* hiprtcGetErrorString(hiprtcResult result);
__AQLGRAPH_NO_RTC hiprtcResult hiprtcVersion(int* major, int* minor);
__AQLGRAPH_NO_RTC hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source,
                                                   const char* name, int headerCount,
                                                   const char* const* headers,
                                                   const char* const* headerNames);
__AQLGRAPH_NO_RTC hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program);
__AQLGRAPH_NO_RTC hiprtcResult hiprtcAddNameExpression(hiprtcProgram program, const char* name);
__AQLGRAPH_NO_RTC hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count,
                                                    const char* const* options);
__AQLGRAPH_NO_RTC hiprtcResult hiprtcGetLoweredName(hiprtcProgram program, const char* name,
                                                    const char** mangled);
__AQLGRAPH_NO_RTC hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* bytes);
__AQLGRAPH_NO_RTC hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log);
__AQLGRAPH_NO_RTC hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* bytes);
__AQLGRAPH_NO_RTC hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code);

__AQLGRAPH_END_C

#undef __AQLGRAPH_NO_RTC
