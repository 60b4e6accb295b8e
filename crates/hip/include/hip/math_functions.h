// The math library. Clang supplies it, and hip_common.h includes that.
#pragma once

#include "hip_runtime.h"
