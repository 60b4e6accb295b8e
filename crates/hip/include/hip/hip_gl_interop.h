/* Sharing with OpenGL. These calls return hipErrorNotSupported. */
#pragma once

#include "detail/api_interop.h"

typedef enum hipGLDeviceList {
  hipGLDeviceListAll = 1,
  hipGLDeviceListCurrentFrame = 2,
  hipGLDeviceListNextFrame = 3,
} hipGLDeviceList;

__AQLGRAPH_BEGIN_C

hipError_t hipGLGetDevices(unsigned* count, int* devices, unsigned capacity, hipGLDeviceList);
hipError_t hipGraphicsGLRegisterBuffer(hipGraphicsResource**, unsigned buffer, unsigned flags);
hipError_t hipGraphicsGLRegisterImage(hipGraphicsResource**, unsigned image, unsigned target,
                                      unsigned flags);

__AQLGRAPH_END_C
