// A module whose kernels have all been left out, as by a build option.
#include <hip/hip_runtime.h>
