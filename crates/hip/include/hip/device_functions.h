// The functions that kernels call, other than the math library, which is clang's.
#pragma once

#include "hip_common.h"

#ifdef __HIP__
#include "detail/device_atomics.h"
#include "detail/device_block.h"
#include "detail/device_conversions.h"
#include "detail/device_integers.h"
#include "detail/device_libc.h"
#include "detail/device_warp.h"
#endif
