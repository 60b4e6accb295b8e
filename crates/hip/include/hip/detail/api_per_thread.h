/* The _spt functions, for which the null stream is the calling thread's own stream. Under
 * -fgpu-default-stream=per-thread, which defines the macro below, the plain names link to them. */
#pragma once

#include "api_arrays.h"
#include "api_graph.h"
#include "api_memory.h"
#include "api_stream.h"

#ifdef HIP_API_PER_THREAD_DEFAULT_STREAM
#define __AQLGRAPH_PRAGMA(text) _Pragma(#text)
#define __AQLGRAPH_PER_THREAD(name) \
  __AQLGRAPH_PRAGMA(redefine_extname name name##_spt) __typeof__(name) name##_spt
#else
#define __AQLGRAPH_PER_THREAD(name) __typeof__(name) name##_spt
#endif

__AQLGRAPH_BEGIN_C

__AQLGRAPH_PER_THREAD(hipEventRecord);
__AQLGRAPH_PER_THREAD(hipGetDriverEntryPoint);
__AQLGRAPH_PER_THREAD(hipGraphLaunch);
__AQLGRAPH_PER_THREAD(hipLaunchCooperativeKernel);
__AQLGRAPH_PER_THREAD(hipLaunchHostFunc);
__AQLGRAPH_PER_THREAD(hipLaunchKernel);
__AQLGRAPH_PER_THREAD(hipMemcpy);
__AQLGRAPH_PER_THREAD(hipMemcpy2D);
__AQLGRAPH_PER_THREAD(hipMemcpy2DAsync);
__AQLGRAPH_PER_THREAD(hipMemcpy2DFromArray);
__AQLGRAPH_PER_THREAD(hipMemcpy2DFromArrayAsync);
__AQLGRAPH_PER_THREAD(hipMemcpy2DToArray);
__AQLGRAPH_PER_THREAD(hipMemcpy2DToArrayAsync);
__AQLGRAPH_PER_THREAD(hipMemcpy3D);
__AQLGRAPH_PER_THREAD(hipMemcpy3DAsync);
__AQLGRAPH_PER_THREAD(hipMemcpyAsync);
__AQLGRAPH_PER_THREAD(hipMemcpyFromArray);
__AQLGRAPH_PER_THREAD(hipMemcpyFromSymbol);
__AQLGRAPH_PER_THREAD(hipMemcpyFromSymbolAsync);
__AQLGRAPH_PER_THREAD(hipMemcpyToSymbol);
__AQLGRAPH_PER_THREAD(hipMemcpyToSymbolAsync);
__AQLGRAPH_PER_THREAD(hipMemset);
__AQLGRAPH_PER_THREAD(hipMemset2D);
__AQLGRAPH_PER_THREAD(hipMemset2DAsync);
__AQLGRAPH_PER_THREAD(hipMemset3D);
__AQLGRAPH_PER_THREAD(hipMemset3DAsync);
__AQLGRAPH_PER_THREAD(hipMemsetAsync);
__AQLGRAPH_PER_THREAD(hipStreamAddCallback);
__AQLGRAPH_PER_THREAD(hipStreamBeginCapture);
__AQLGRAPH_PER_THREAD(hipStreamEndCapture);
__AQLGRAPH_PER_THREAD(hipStreamGetCaptureInfo);
__AQLGRAPH_PER_THREAD(hipStreamGetCaptureInfo_v2);
__AQLGRAPH_PER_THREAD(hipStreamGetFlags);
__AQLGRAPH_PER_THREAD(hipStreamGetPriority);
__AQLGRAPH_PER_THREAD(hipStreamIsCapturing);
__AQLGRAPH_PER_THREAD(hipStreamQuery);
__AQLGRAPH_PER_THREAD(hipStreamSynchronize);
__AQLGRAPH_PER_THREAD(hipStreamWaitEvent);

__AQLGRAPH_END_C

#undef __AQLGRAPH_PER_THREAD
