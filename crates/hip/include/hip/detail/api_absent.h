/* Functions that the library lacks. Each is declared so that a call to it is refused with advice,
 * while a program that only mentions it in unused helpers still compiles. */
#pragma once

#include "api_launch.h"
#include "api_memory.h"

#define __AQLGRAPH_ABSENT(advice) __AQLGRAPH_REFUSE_CALLS("aqlgraph lacks this function: " advice)

__AQLGRAPH_BEGIN_C

__AQLGRAPH_ABSENT("use hipMalloc3DArray")
hipError_t hipMallocArray(hipArray_t* array, const hipChannelFormatDesc* format, size_t width,
                          size_t height __AQLGRAPH_DEFAULT(0),
                          unsigned flags __AQLGRAPH_DEFAULT(hipArrayDefault));

__AQLGRAPH_ABSENT("use hipMalloc3DArray")
hipError_t hipArray3DCreate(hipArray_t* array, const HIP_ARRAY3D_DESCRIPTOR* shape);

__AQLGRAPH_ABSENT("use hipFreeArray")
hipError_t hipArrayDestroy(hipArray_t array);

__AQLGRAPH_ABSENT("use hipMemcpy2D")
hipError_t hipMemcpyParam2D(const hip_Memcpy2D* copy);

__AQLGRAPH_ABSENT("use hipMemcpy2DAsync")
hipError_t hipMemcpyParam2DAsync(const hip_Memcpy2D* copy,
                                 hipStream_t stream __AQLGRAPH_DEFAULT(0));

__AQLGRAPH_ABSENT("use the pool of hipDeviceGetDefaultMemPool")
hipError_t hipMemPoolCreate(hipMemPool_t* pool, const hipMemPoolProps* properties);

__AQLGRAPH_ABSENT("use the pool of hipDeviceGetDefaultMemPool")
hipError_t hipMemPoolDestroy(hipMemPool_t pool);

__AQLGRAPH_ABSENT("use hipPointerGetAttributes")
hipError_t hipPointerGetAttribute(void* value, hipPointer_attribute attribute,
                                  hipDeviceptr_t address);

__AQLGRAPH_END_C

#undef __AQLGRAPH_ABSENT
