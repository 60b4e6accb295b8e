/* HIP 6's host interface, for C and C++. docs/hip-api.md says how each function behaves. */
#pragma once

#include <string.h>

#include "detail/api_arrays.h"
#include "detail/api_batches.h"
#include "detail/api_device.h"
#include "detail/api_errors.h"
#include "detail/api_graph.h"
#include "detail/api_launch.h"
#include "detail/api_linking.h"
#include "detail/api_memory.h"
#include "detail/api_per_thread.h"
#include "detail/api_stream.h"
#include "detail/api_textures.h"
#include "detail/api_virtual_memory.h"
#include "hip_version.h"

#if defined(__cplusplus) && !defined(__HIP_DISABLE_CPP_FUNCTIONS__)
#include "detail/api_overloads.h"
#endif
