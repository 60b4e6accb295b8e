// The support code for kernels on the CPU. See runtime.h.
#ifndef __x86_64__
#error "kernels can be compiled for the CPU only on x86-64"
#endif

#define _GNU_SOURCE

#include "dispatch.c"

#include "device.c"
#include "fibers.c"
#include "integers.c"
#include "print.c"
#include "progress.c"
#include "wave_loop.c"
#include "waves.c"

// Most of the time that this unit takes to compile.
#ifdef NEEDS_MATH
#include "elementary.c"
#include "math.c"
#endif
