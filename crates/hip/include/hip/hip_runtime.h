/* All of HIP: the host interface, and under a HIP compiler the kernel language. */
#pragma once

/* Programs count on getting these from here. */
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __cplusplus
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <tuple>
#endif

#include "channel_descriptor.h"
#include "detail/textures.h"
#include "hip_runtime_api.h"
#include "hip_vector_types.h"
#include "library_types.h"

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(variable) variable

#ifdef __HIP__
#include "device_functions.h"

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_DYNAMIC_SHARED_ATTRIBUTE

/* Two steps, so that one macro may stand for several arguments, and HIP_KERNEL_NAME for commas. */
#define hipLaunchKernelGGL(kernel, ...) __AQLGRAPH_LAUNCH((kernel), __VA_ARGS__)
#define __AQLGRAPH_LAUNCH(kernel, grid, block, sharedBytes, stream, ...) \
  do {                                                                   \
    kernel<<<(grid), (block), (sharedBytes), (stream)>>>(__VA_ARGS__);   \
  } while (0)
#endif
