// The HIP kernels, by their names.
#pragma once

#include "peer.h"

#include <hip/hip_runtime.h>

using Kernels = std::map<std::string, void (*)(const float*, const float*, float*, int)>;

extern const Kernels WARP_KERNELS;
